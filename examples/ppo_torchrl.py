"""A few thousand steps of PPO in TorchRL, on short Mini puzzles. It shows the wiring, and learns little."""

import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.data import Binary
from torchrl.envs import DTypeCastTransform, GymEnv, default_info_dict_reader
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss

torch.manual_seed(0)
env = GymEnv(
    "ricochet_env:RicochetRobots-Mini-v0", categorical_action_encoding=True, reward="shaped", max_length=3
)
env.set_info_dict_reader(default_info_dict_reader(["action_mask"], [Binary(8, dtype=torch.int8)]))
env = env.append_transform(DTypeCastTransform(torch.uint8, torch.float32, in_keys=["observation"]))
env = env.append_transform(DTypeCastTransform(torch.int8, torch.bool, in_keys=["action_mask"]))
env.set_seed(0)


def network(outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(21, 16, 3, padding=1), nn.ReLU(), nn.Flatten(-3), nn.Linear(16 * 8 * 8, outputs)
    )


actor = ProbabilisticActor(
    TensorDictModule(network(8), ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
loss = ClipPPOLoss(actor, ValueOperator(network(1), ["observation"]), normalize_advantage=True)
optimizer = torch.optim.Adam(loss.parameters(), 1e-3)

for batch in Collector(env, actor, frames_per_batch=512, total_frames=4096):
    with torch.no_grad():
        loss.value_estimator(batch)
    for _ in range(4):
        parts = loss(batch)
        optimizer.zero_grad()
        (parts["loss_objective"] + parts["loss_critic"] + parts["loss_entropy"]).backward()
        optimizer.step()
    print(f"mean reward {batch['next', 'reward'].mean():.3f}")
