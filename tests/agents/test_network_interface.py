"""The same weights behave alike however they are given, and every network can learn any reward."""

import copy
import sys
import types
from unittest import mock

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from small_networks import OnState, linear
from stable_baselines3 import DQN
from torch import nn

from ricochet_agents import evaluate, load_agent
from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import build_network, hardware
from ricochet_agents.network.planes import as_network
from ricochet_agents.network.routes import gpu
from ricochet_agents.policies import RicochetPolicy, RicochetQPolicy
from ricochet_agents.records import Size
from ricochet_agents.training import dqn, imitation, ppo, pqn
from ricochet_env import PuzzleGenerator, RicochetError, deal_many, make_sb3_env
from ricochet_env.cli import main
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import pack

BRIEF = {"variant": "mini", "steps": 64, "val_puzzles": 2}
TINY = "routes:rounds=1,width=8,action_width=8"


def compiled(module):
    return torch.compile(module, backend="eager")


@pytest.mark.parametrize(
    ("method", "make"), [(ppo, lambda: build_network(TINY)), (imitation, OnState), (pqn, linear)]
)
@pytest.mark.parametrize("trained_as", [lambda module: module, compiled, nn.DataParallel])
def test_weights_play_alike_by_path_and_in_any_wrapper(method, make, trained_as, tmp_path):
    net = make()
    attributes = set(vars(net))
    method.train(
        method.Settings(**BRIEF | {"num_envs": 4} if method is not imitation else BRIEF),
        tmp_path,
        network=trained_as(net),
    )
    puzzles = PuzzleGenerator(size=6, robots=2).sample(4)  # Smaller than in training, so they are padded.
    expected = load_agent(tmp_path, network=make).scorer(pack(puzzles))
    assert expected[1].any() == (method is imitation)
    loaded = load_network(tmp_path, nn.DataParallel(make()))
    for module in net, copy.deepcopy(net), compiled(net), loaded:
        np.testing.assert_allclose(
            np.column_stack(load_agent(module).scorer(pack(puzzles))), np.column_stack(expected), atol=1e-5
        )
    assert set(vars(net)) - attributes <= {"_is_torch_compile", "_compiled_call_impl"}


@pytest.mark.parametrize(
    "name", [TINY, "wishes:rounds=1,width=8,action_width=8", "resnet:width=4,blocks=1", "mlp:width=8"]
)
def test_every_network_can_have_q_values_of_any_sign(name):
    """A shaped return can be as great as the cap."""
    network, batch = as_network(build_network(name)), pack(deal_many(2, 0, "mini"))
    optimizer = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(100):
        best = network.q_values(network(batch)).amax(1)
        optimizer.zero_grad()
        (best - 3).square().mean().backward()
        optimizer.step()
    assert best.tolist() == pytest.approx([3, 3], abs=0.5)


def test_the_default_design_learns_the_sparse_rewards_values(tmp_path):
    settings = pqn.Settings(
        variant="mini",
        reward="sparse",
        steps=2048,
        max_length=3,
        val_puzzles=50,
        network="routes:rounds=1,width=8",
    )
    run = pqn.train(settings, tmp_path)
    output = run.model.predict(pack(open_puzzles(variant="mini").sample(50, max_length=3)))
    assert output.value.max() > 0 and abs(run.history[-1]["val/value_bias"]) < 0.5


@pytest.mark.parametrize("method", [pqn, dqn])
def test_a_value_head_on_the_state_is_trained_and_diagnosed(method, tmp_path, capsys):
    net = OnState()
    before = net.value.weight.clone()
    method.train(method.Settings(**BRIEF | {"steps": 512}, num_envs=8), tmp_path, network=net)
    assert not torch.equal(before, net.value.weight)
    assert not main(["diagnose", str(tmp_path), "--network", "small_networks:OnState", "--count", "30"])
    assert "Q against the true values, on 30 states" in capsys.readouterr().out


def with_rate(rate):
    class Net(nn.Linear):
        def forward(self, planes):
            return super().forward(nn.functional.dropout(planes.flatten(1), rate, self.training))

    return Net(21 * 64, 8)


def detached():
    class Net(nn.Linear):
        def forward(self, planes):
            return nn.functional.linear(planes.flatten(1), self.weight, self.bias.detach())

    return Net(21 * 64, 8)


def test_a_change_that_only_training_shows_is_another_network(tmp_path):
    settings = imitation.Settings(**BRIEF, episodes=20)
    imitation.train(settings, tmp_path / "a", network=with_rate(0.0))
    assert imitation.train(settings, tmp_path / "a", network=with_rate(0.0)).metrics == []
    for changed in with_rate(0.5).eval(), detached().eval():
        before = copy.deepcopy(changed.state_dict())
        with pytest.raises(RicochetError, match="has changed"):
            imitation.train(settings, tmp_path / "a", network=changed)
        torch.testing.assert_close(changed.state_dict(), before)
        assert not changed.training
    for name, rate in ("b", 0.0), ("c", 0.5):
        imitation.train(settings.overridden(seed=ord(name)), tmp_path / name, network=with_rate(rate))
    result = evaluate({name: tmp_path / name for name in "abc"}, count=2, network=with_rate(0.0))
    assert [group["agents"] for group in result.summary["groups"]] == [["a", "b"]]


def test_a_refused_start_leaves_the_module_as_it_was(tmp_path):
    imitation.train(imitation.Settings(**BRIEF), tmp_path / "a", network=linear)
    net = linear()
    before = copy.deepcopy(net.state_dict())
    with pytest.raises(RicochetError, match="buffer_size"):
        dqn.train(dqn.Settings(**BRIEF, init=tmp_path / "a", buffer_size=1), tmp_path / "b", network=net)
    torch.testing.assert_close(net.state_dict(), before)


def test_a_new_sb3_policy_gets_routes_and_a_target_of_its_own():
    env, net = make_sb3_env("RicochetRobots-Mini-v0"), build_network(TINY)
    assert MaskablePPO(RicochetPolicy, env).policy.features_extractor.network.shape.design == "routes"
    policy = DQN(RicochetQPolicy, env, buffer_size=1, policy_kwargs={"network": net, "in_place": True}).policy
    assert (
        policy.q_net.features_extractor.network is net is not policy.q_net_target.features_extractor.network
    )


def test_ppo_bootstraps_as_sb3_does_and_only_once():
    def rewards(callback):
        env = make_sb3_env("RicochetRobots-Mini-v0", 4, max_episode_steps=2)
        model = MaskablePPO(
            RicochetPolicy, env, n_steps=4, batch_size=16, seed=0, policy_kwargs={"network": TINY}
        )
        return model.learn(1, callback).rollout_buffer.rewards

    assert (rewards(None) != -1).any()
    np.testing.assert_allclose(rewards(ppo.Bootstrapping()), rewards(None), atol=0.02)


@pytest.mark.parametrize("agent", ["pretrained", "wishes"])
def test_our_designs_play_and_learn_under_autocast_and_a_float64_default(agent, tmp_path):
    def scores():
        torch.manual_seed(0)
        network = load_network(agent) if agent == "pretrained" else build_network(agent)
        return np.exp(load_agent(network).scorer(pack(deal_many(8, 0)))[0])

    expected = scores()
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_allclose(scores(), expected, atol=1e-5)
    torch.set_default_dtype(torch.float64)
    try:
        found = scores()
        for method in imitation, pqn:
            assert method.train(method.Settings(**BRIEF, network=TINY), tmp_path / method.__name__).step == 64
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_allclose(found, expected, atol=1e-5 if agent == "pretrained" else 0.5)


@pytest.fixture
def a_gpu(monkeypatch):
    """A mock of one that can run the kernel, with its compiler."""
    succeeds = mock.Mock(return_value=(0, 1))
    library = mock.Mock(
        **dict.fromkeys(
            (
                "nvrtcCreateProgram",
                "nvrtcCompileProgram",
                "nvrtcGetCUBINSize",
                "nvrtcGetCUBIN",
                "cuModuleLoadData",
                "cuModuleGetFunction",
                "cuFuncSetAttribute",
            ),
            succeeds,
        )
    )
    monkeypatch.setitem(sys.modules, "cuda.bindings", types.SimpleNamespace(nvrtc=library, driver=library))
    monkeypatch.setitem(sys.modules, "cuda", types.SimpleNamespace())
    card = types.SimpleNamespace(shared_memory_per_block_optin=227 * 1024)
    monkeypatch.setattr(hardware, "pick_device", lambda name: torch.device("cuda:0"))
    for name, answer in {
        "get_device_properties": card,
        "get_device_capability": (9, 0),
        "is_bf16_supported": True,
    }.items():
        monkeypatch.setattr(torch.cuda, name, mock.Mock(return_value=answer))
    monkeypatch.setattr(torch.cuda, "device", mock.MagicMock())
    caches = [
        each for module in (gpu, hardware) for each in vars(module).values() if hasattr(each, "cache_clear")
    ]
    for cache in caches:
        cache.cache_clear()
    yield types.SimpleNamespace(library=library, card=card, patch=monkeypatch)
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda gpu: None, None),
        (lambda gpu: gpu.patch.setitem(sys.modules, "cuda.bindings", None), "cuda-bindings"),
        (
            lambda gpu: setattr(gpu.library, "nvrtcCompileProgram", lambda *_: ("INVALID_OPTION",)),
            "INVALID_OPTION",
        ),
        (
            lambda gpu: setattr(
                gpu.library, "nvrtcCreateProgram", mock.Mock(side_effect=RuntimeError("libnvrtc"))
            ),
            "libnvrtc",
        ),
        (lambda gpu: gpu.patch.setattr(torch.version, "hip", "6.2"), "NVIDIA"),
        (lambda gpu: setattr(gpu.card, "shared_memory_per_block_optin", 64 * 1024), "shared memory"),
    ],
)
def test_auto_takes_the_cpu_where_a_gpu_would_be_slow_and_says_so_once(spoil, cause, a_gpu, caplog):
    spoil(a_gpu)
    chosen = [hardware.quickest_device(build_network(TINY), Size(32, 32, 4), True).type for _ in range(2)]
    assert chosen == ["cpu" if cause else "cuda"] * 2
    assert [cause in record.message for record in caplog.records] == ([True] if cause else [])


def test_training_and_playing_ask_which_device_is_quickest(a_gpu, tmp_path):
    a_gpu.patch.setitem(sys.modules, "cuda.bindings", None)
    assert imitation.train(imitation.Settings(**BRIEF, network=TINY), tmp_path).device.type == "cpu"
    a_gpu.patch.setattr(torch.cuda, "is_available", lambda: True)
    (played,) = evaluate("pretrained", "mini", count=2).summary["agents"]
    assert (played["device"], played["solved"]["value"]) == ("cpu", 1)
