import copy
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from small_networks import Awkward, Prefers, flat
from torch import nn

from ricochet_agents import evaluate, load_agent
from ricochet_agents.checkpoints import load_network, load_scorer, save_checkpoint
from ricochet_agents.network import PlanesNetwork
from ricochet_agents.network.readout import PLANE_COUNT, ROBOT_PLANES, at_robots
from ricochet_agents.network.recurrent import RecurrentNet
from ricochet_agents.network.resnet import ResNet
from ricochet_agents.network.transformer import AxialTransformer
from ricochet_agents.training import dqn, imitation, ppo
from ricochet_agents.training.task import Task
from ricochet_env import Board, Puzzle, PuzzleGenerator, RicochetError, deal_many, solve
from ricochet_env.cli import main
from ricochet_env.observations import PLANES, encode
from ricochet_env.rules import ROBOTS, pack
from ricochet_env.rules.play import landings

SAMPLE = Path(__file__).parents[1] / "data/planes-checkpoint-v1"
MIXED = PuzzleGenerator(size=(range(4, 12), range(4, 12)), robots=range(1, 6), walls="random", check=False)
SHORT_RUNS = [
    (imitation, {"steps": 60, "episodes": 32}),
    (ppo, {"steps": 32, "num_envs": 4, "rollout_steps": 4, "batch_size": 16}),
    (dqn, {"steps": 32, "num_envs": 4, "max_episode_steps": 3, "batch_size": 8, "val_steps": 32}),
    (
        dqn,
        {"steps": 32, "num_envs": 4, "max_episode_steps": 3, "batch_size": 8, "val_steps": 32, "her": True},
    ),
]


def moves_of(result, name):
    return [list(map(str, episode.moves)) for episode in result.episodes[name]]


def test_logits_go_by_action_number_and_repeats_are_avoided():
    puzzle = Puzzle(Board.build(4, 4), {"green": (1, 1), "silver": (0, 0)}, ("silver", (3, 3)))
    net = Prefers(0, 0, 0, 0, 9, 2, 1, 8)  # Silver goes north, or else west, east, south.
    assert moves_of(evaluate({"n": net}, [puzzle]), "n") == [["silver:E", "silver:S"]]
    repeating = evaluate({"n": net}, [puzzle], avoid_repeats=False, max_moves=3)
    assert moves_of(repeating, "n") == [["silver:E", "silver:W", "silver:E"]]


def test_each_board_is_played_at_its_own_size_unless_one_is_given():
    puzzles, net = MIXED.sample(6), Prefers(*[0] * 20)
    evaluate(net, puzzles, max_moves=1, regret_effort=0, timeout=0.1)
    assert net.shapes == {(21, p.board.rows, p.board.cols) for p in puzzles if not p.solved}
    net.shapes.clear()
    PlanesNetwork(net, size=(11, 12)).score(pack(puzzles))
    assert net.shapes == {(21, 11, 12)}


def test_a_module_that_takes_puzzles_is_still_asked_with_them():
    class Called(nn.Module):
        def forward(self, position):
            return solve(position).moves

    class Acting(Prefers):
        def act(self, p):
            return solve(p).moves[0]

    result = evaluate({"called": Called(), "acting": Acting(0)}, "mini", count=5)
    assert result["called"]["optimal"]["value"] == result["acting"]["optimal"]["value"] == 1


def test_evaluating_leaves_a_module_as_it_was():
    net = Awkward()
    net(torch.zeros(2, 21, 8, 8))
    net.drop.eval()
    before = copy.deepcopy(net.state_dict())
    assert not evaluate({"n": net}, "mini", count=3, max_moves=3)["n"]["errors"]
    torch.testing.assert_close(net.state_dict(), before)
    assert net.norm.training and not net.drop.training


@pytest.mark.parametrize("make", [flat, Awkward])
@pytest.mark.parametrize(("method", "keywords"), SHORT_RUNS)
def test_every_method_trains_the_module_itself_saves_it_and_goes_on(method, keywords, make, tmp_path):
    settings, net = method.Settings(variant="mini", val_puzzles=2, **keywords), make()
    net(torch.zeros(2, 21, 8, 8))
    before = copy.deepcopy(next(net.parameters()))
    first = method.train(settings, tmp_path, network=net)
    assert first.network is net and not torch.equal(next(net.parameters()).cpu(), before)
    torch.testing.assert_close(
        load_network(tmp_path, make).state_dict(), net.state_dict(), check_device=False
    )
    result = evaluate({"saved": tmp_path, "own": net}, "mini", count=3, max_moves=4, network=make)
    assert moves_of(result, "saved") == moves_of(result, "own") and not result["own"]["errors"]

    fresh = make()
    assert method.train(settings, tmp_path, network=fresh).metrics == []
    torch.testing.assert_close(fresh.state_dict(), net.state_dict())
    longer = method.train(settings.overridden(steps=3 * settings.steps), tmp_path, network=make)
    assert longer.history[0] == first.history[0] and longer.metrics[0]["step"] > first.step
    with pytest.raises(RicochetError, match="another run: its network"):
        method.train(longer.settings, tmp_path, network="resnet")


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (imitation, {"steps": 8000, "episodes": 256}),
        (ppo, {"steps": 4000, "max_episode_steps": 3}),
        (dqn, {"steps": 6000, "max_episode_steps": 3}),
        (dqn, {"steps": 4000, "max_episode_steps": 3, "reward": "sparse"}),
    ],
)
def test_a_plain_module_learns_with_every_method(method, keywords, tmp_path):
    torch.manual_seed(0)
    net, puzzles = flat(4, 4), PuzzleGenerator(size=4, robots=1, walls="random")
    settings = method.Settings(puzzles=puzzles, max_length=1, val_puzzles=100, **keywords)
    before = evaluate({"n": net}, Task(settings).validation)["n"]["optimal"]["value"]
    assert method.train(settings, tmp_path, network=net).history[-1]["val/optimal"] > max(0.6, before + 0.2)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda: flat(actions=4), r"logits of shape \(4, 8\) for 2 robots.*\(4, 4\)"),
        (lambda: flat(side=16), r"fails on input of shape \(4, 21, 8, 8\)"),
        (lambda: 3, "expected a torch.nn.Module"),
        (lambda depth: flat(), "needs depth"),
        ("resnet:depth=3", "unknown key"),
        ("transformer:heads=3", "heads must be even"),
        ("nowhere.py:make", "cannot be loaded"),
        ("vgg", "expected routes, wishes, resnet, transformer, recurrent"),
    ],
)
def test_an_unfit_network_is_refused_before_anything_is_written(network, message, tmp_path):
    with pytest.raises(RicochetError, match=message):
        imitation.train(imitation.Settings(variant="mini"), tmp_path / "run", network=network)
    assert not (tmp_path / "run").exists()


def test_the_commands_take_a_factory_and_a_checkpoint_never_imports_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_net.py").write_text(
        "from torch import nn\n\ndef make(channels, rows, cols, actions):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(channels * rows * cols, actions))\n"
    )
    flags = "--puzzles generate:size=5..6,robots=2 --max-length 3 --steps 9 --episodes 16 --val-puzzles 2"
    assert not main(f"train imitation --out run --network own_net.py:make {flags}".split())
    del sys.modules["own_net"]
    play = "evaluate run --puzzles generate:size=5,robots=1 --count 3 --json"
    assert main(play.split()) == 2 and "--network file.py:factory" in capsys.readouterr().err
    description = json.loads(Path("run/checkpoint.json").read_text())
    forged = shutil.copytree("run", tmp_path / "forged") / "checkpoint.json"
    forged.write_text(json.dumps(description | {"network": "own_net.py:make"}))
    with pytest.raises(RicochetError, match="network"):
        load_agent(forged)
    assert "own_net" not in sys.modules

    assert not main([*play.split(), "--network", "own_net.py:make"])  # The 5×5 boards are padded to 6×6.
    assert json.loads(capsys.readouterr().out)["agents"][0]["errors"] == 0


@pytest.mark.parametrize("kind", [ResNet, AxialTransformer, RecurrentNet])
def test_a_reference_network_plays_any_board_and_loads_by_itself(kind, tmp_path):
    net, batch = kind(width=8), pack(MIXED.sample(20) + PuzzleGenerator(32, 5, check=False).sample(1))
    scores, distances = PlanesNetwork(net).score(batch)
    assert (np.isfinite(scores) == (landings(batch) >= 0)).all() and np.isfinite(distances).all()
    assert np.allclose(PlanesNetwork(net).score(batch.take([7]))[0], scores[7], atol=1e-5)
    save_checkpoint(tmp_path, net)
    assert np.allclose(load_scorer(tmp_path, device="cpu")(batch)[0], scores, atol=1e-5)

    # Nothing in it is tied to the CPU, or looks at a tensor's values.
    logits, value = net.train().to("meta")(torch.empty(3, 21, 9, 13, device="meta"))
    assert (logits.shape, value.shape) == ((3, 20), (3,))


def test_the_readout_finds_the_robots_in_the_order_of_the_actions():
    assert len(PLANES) == PLANE_COUNT and PLANES[ROBOT_PLANES] == tuple(f"robot_{name}" for name in ROBOTS)
    puzzle = Puzzle(Board.build(3, 4), {"silver": (0, 1), "green": (2, 3)}, ("green", (0, 0)))
    cell_numbers = torch.arange(12.0).view(1, 1, 3, 4)
    found = at_robots(cell_numbers, torch.from_numpy(encode(pack([puzzle]))).float())
    assert found.flatten().tolist() == [11, 1, 0, 0, 0]


def test_a_stored_recurrent_network_scores_as_it_did_and_can_think_longer():
    batch, expected = (
        pack(deal_many(8, 0, "mini", split="all")),
        json.loads((SAMPLE / "expected.json").read_text()),
    )
    assert np.allclose(np.exp(load_scorer(SAMPLE)(batch)[0][:, :8]), expected, atol=1e-3)
    assert isinstance(load_network(SAMPLE, flat), RecurrentNet)  # As when it is evaluated beside a flat one.
    with pytest.raises(RicochetError, match="holds a RecurrentNet, not a Sequential"):
        load_network(SAMPLE, flat())
    assert (load_network(SAMPLE).steps, load_network(SAMPLE, "recurrent:steps=9").steps) == (2, 9)
    assert not np.allclose(
        np.exp(load_scorer(SAMPLE, "recurrent:steps=9")(batch)[0][:, :8]), expected, atol=1e-3
    )


def test_a_description_cannot_ask_for_a_huge_network(tmp_path):
    description = shutil.copytree(SAMPLE, tmp_path / "run") / "checkpoint.json"
    changes = {"network": "resnet", "options": {"width": 1024, "blocks": 1024}}
    description.write_text(json.dumps(json.loads(description.read_text()) | changes))
    with pytest.raises(RicochetError, match="does not fit"):
        load_network(description)
