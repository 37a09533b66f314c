"""The network as Stable-Baselines3 policies. They take the "planes" or "features" observation."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import ILLEGAL, Network, Shape
from ricochet_env.observations import PLANES, decode_planes
from ricochet_env.rules import Batch, RicochetError
from ricochet_env.rules.play import MAX_MOVES
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BOTH_AXES, MAX_ROBOTS

_VALUE_FEATURES = 64


class RicochetExtractor(BaseFeaturesExtractor):
    """Gives 20 log-probabilities by action number, the estimated distance, and features of the position.

    `network` is a `Network` to copy, a `Shape`, or a checkpoint's path.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], network: Network | Shape | str | None = None
    ) -> None:
        planes = (
            observation_space["observation"]
            if isinstance(observation_space, spaces.Dict)
            else observation_space
        )
        if len(planes.shape or ()) != 3:
            raise RicochetError("observation: this policy needs 'planes' or 'features'")
        if isinstance(network, Network):
            network = copy.deepcopy(network)
        else:
            network = Network(network) if isinstance(network, Shape | None) else load_network(network)
        super().__init__(observation_space, MAX_MOVES + 1 + network.shape.action_width)
        self.network = network

    def forward(self, observations: Tensor | dict[str, Tensor]) -> Tensor:
        batch = _decode(observations)
        output = self.network(batch)
        present_first = np.argsort(batch.states["cells"] == ABSENT, axis=1, kind="stable")
        codes = (4 * present_first[:, :, None] + np.arange(4)).reshape(-1, MAX_MOVES)
        by_action = output.logits.gather(1, torch.from_numpy(codes).to(output.logits.device))
        return torch.cat([by_action, output.distance[:, None], output.summary], 1)


def _decode(observations: Tensor | dict[str, Tensor]) -> Batch:
    if not isinstance(observations, dict):
        return decode_planes(observations[:, : len(PLANES)].to("cpu", torch.uint8).numpy())
    # The goal-conditioned environment gives the goal apart: which robots, which row, which column.
    batch = _decode(observations["observation"])
    rows, cols = observations["observation"].shape[-2:]
    robots, row, col = np.split(
        observations["desired_goal"].cpu().numpy(), [MAX_ROBOTS, MAX_ROBOTS + rows], axis=1
    )
    batch.states["goal"] = row.argmax(1) * cols + col.argmax(1)
    batch.states["goal_robot"] = np.where(robots.sum(1) == 1, robots.argmax(1), ANY_ROBOT)
    planes, everyone = observations["observation"].flatten(2).cpu().numpy(), np.arange(len(robots))[:, None]
    vertical, horizontal = (
        planes[everyone, PLANES.index(name), batch.states["cells"]]
        for name in ("used_vertical", "used_horizontal")
    )
    batch.states["axes"] = np.minimum(vertical + 2 * horizontal, BOTH_AXES)
    return batch


class _Logits(nn.Module):
    def __init__(self, actions: int) -> None:
        super().__init__()
        self.actions = actions

    def forward(self, features: Tensor) -> Tensor:
        return features[:, : self.actions]


class _Value(nn.Sequential):
    def __init__(self, features: int) -> None:
        width = features - MAX_MOVES - 1
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, _VALUE_FEATURES), nn.ReLU(), nn.Linear(_VALUE_FEATURES, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features[:, MAX_MOVES + 1 :])


class _QValues(_Logits):
    """Duelling form: the best move is worth minus the distance, and the others less by their logits."""

    def forward(self, features: Tensor) -> Tensor:
        logits = super().forward(features)
        # An illegal action wastes exactly one step.
        shortfall = torch.where(logits > ILLEGAL, logits - logits.amax(1, keepdim=True), -1)
        return shortfall - features[:, MAX_MOVES, None]


def _with_network(keywords: dict[str, Any]) -> dict[str, Any]:
    """SB3's keywords for our extractor. It passes them back in when it loads a saved policy."""
    extractor = {"network": keywords.pop("network", None)}
    return {
        "features_extractor_class": RicochetExtractor,
        "features_extractor_kwargs": extractor,
        "net_arch": [],
    } | keywords


class RicochetPolicy(MaskableActorCriticPolicy):
    """For MaskablePPO. `policy_kwargs={"network": ...}` takes what `RicochetExtractor` does."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **_with_network(keywords))

    def _build(self, lr_schedule: Any) -> None:
        assert isinstance(self.action_space, spaces.Discrete)
        self._build_mlp_extractor()
        self.action_net = _Logits(int(self.action_space.n))
        self.value_net = _Value(self.features_dim)  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]


class RicochetQPolicy(DQNPolicy):
    """For DQN with the step reward, also on the goal-conditioned environment. It takes `network` too."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **_with_network(keywords))

    def make_q_net(self) -> QNetwork:
        q_net = super().make_q_net()
        q_net.q_net = nn.Sequential(_QValues(int(q_net.action_space.n)))
        return q_net
