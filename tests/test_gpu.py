"""What only a GPU can show. Where there is one, the other tests train and play on it too."""

import copy
import json

import numpy as np
import pytest
import torch

from ricochet_agents import evaluate
from ricochet_agents.checkpoints import load_network
from ricochet_agents.training import dqn, imitation, ppo, pqn, self_taught
from ricochet_env import RicochetError
from ricochet_env.datasets import load_suite
from ricochet_env.functional import torch_env
from ricochet_env.rules import pack

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

BRIEF = {"variant": "mini", "val_puzzles": 4, "network": "routes:rounds=1,width=8,action_width=8"}


@pytest.mark.parametrize("suite", ["long-val", "maze-val"])
def test_pretrained_scores_as_on_the_cpu(suite):
    batch = pack(load_suite(suite)[:100])
    (scores, distances), (on_gpu, distances_on_gpu) = (
        load_network("pretrained").to(device).score(batch) for device in ("cpu", "cuda")
    )
    assert (np.isinf(scores) == np.isinf(on_gpu)).all()
    assert np.abs(np.exp(scores) - np.exp(on_gpu)).sum(1).mean() < 0.1
    assert np.abs(distances_on_gpu / distances - 1).mean() < 0.02


@pytest.mark.parametrize("method", [imitation, ppo, dqn, pqn, self_taught])
def test_a_run_moves_between_the_gpu_and_the_cpu(method, tmp_path):
    step = 0
    for device in "cuda", "cpu", "cuda":
        run = method.train(method.Settings(**BRIEF, steps=step + 300, device=device), tmp_path)
        assert (
            run.step > step and json.loads((tmp_path / "config.json").read_text())["device"][:2] == device[:2]
        )
        step = run.step
    assert evaluate(tmp_path, "mini", count=5, device="cpu").summary["agents"][0]["errors"] == 0


class OnlyOnGpu(torch.nn.Linear):
    def __init__(self, scale=1):
        super().__init__(21 * 64, 8)
        self.scale = scale

    def forward(self, planes):
        return self.scale * super().forward(planes.cuda().flatten(1))


def test_a_change_is_noticed_in_code_that_no_cpu_can_run(tmp_path):
    settings = imitation.Settings(variant="mini", val_puzzles=4, steps=300)
    for _ in range(2):
        imitation.train(settings, tmp_path, network=OnlyOnGpu().cuda())
    with pytest.raises(RicochetError, match="has changed"):
        imitation.train(settings, tmp_path, network=OnlyOnGpu(scale=3).cuda())


@pytest.mark.parametrize("network", ["routes", "wishes", "resnet", "transformer", "recurrent", "scan", "mlp"])
def test_a_seed_fixes_the_weights_with_deterministic_algorithms(network, tmp_path):
    torch.use_deterministic_algorithms(True)
    try:
        for name in "ab":
            settings = imitation.Settings(**BRIEF | {"network": network}, steps=600, episodes=100)
            imitation.train(settings, tmp_path / name)
    finally:
        torch.use_deterministic_algorithms(False)
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in "ab"}) == 1


@pytest.mark.parametrize("method", [imitation, ppo, dqn, pqn, self_taught])
def test_the_gpu_can_be_the_default_device(method, tmp_path):
    torch.set_default_device("cuda")
    try:
        method.train(method.Settings(**BRIEF, steps=1200), tmp_path)
        result = evaluate([tmp_path, "pretrained"], "mini", count=5, nodes=10)
    finally:
        torch.set_default_device(None)
    assert [(each["device"], each["errors"]) for each in result.summary["agents"]] == [("cuda:0", 0)] * 2


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_torch_step_never_waits_for_the_gpu_and_compiles(mode):
    envs = torch_env(None, 64, "cuda", mode, variant="mini", levels=20, max_episode_steps=3, reward="shaped")
    envs.reset(seed=0)
    step = torch.compile(copy.deepcopy(envs).step, fullgraph=True)
    for actions in torch.randint(8, (12, 64), device="cuda"):
        torch.cuda.set_sync_debug_mode("error")
        try:
            expected = envs.step(actions)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.testing.assert_close(step(actions), expected)
