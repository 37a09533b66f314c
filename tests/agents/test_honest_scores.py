"""No score flatters a failure, no run passes for another, and devices are the user's choice."""

import json
import logging
import time

import numba
import numpy as np
import pytest
import torch
from small_networks import flat
from stable_baselines3 import PPO
from torch import nn

from ricochet_agents import ScorerAgent, evaluate, load_agent, run_track
from ricochet_agents.checkpoints import load_network
from ricochet_agents.training import dqn, imitation, ppo
from ricochet_env import Board, Puzzle, RicochetError, deal, make_sb3_env, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import load_suite
from ricochet_env.puzzles import open_puzzles
from ricochet_env.solver import solve_batch

BRIEF = {"variant": "mini", "steps": 100, "val_puzzles": 5}


@pytest.mark.parametrize("effort", [0, 3_000_000])
def test_giving_up_costs_the_most_regret(effort):
    plans = {p: p.metadata["solution"] for p in load_suite("mini") if p.metadata["length"] <= 2}
    result = evaluate(
        {"quitter": plans.get, "heuristic": "heuristic"}, "mini", count=200, regret_effort=effort
    )
    quitter = result["quitter"]
    assert quitter["regret"]["value"] == pytest.approx(1 - quitter["solved"]["value"])
    assert quitter["regret"]["low"] > result["heuristic"]["regret"]["high"]
    assert f"left out of 'extra moves': {quitter['lost']} by quitter" in str(result)


def test_stopping_after_good_moves_is_not_free():
    plans = {p: p.metadata["solution"][:-1] for p in load_suite("mini")}
    assert evaluate({"almost": plans.get}, "mini", count=50)["almost"]["regret"]["value"] > 0.8


def test_puzzles_that_the_solver_passes_over_are_counted():
    hard = load_suite("hard")[0].replace(metadata=None)
    listed = open_puzzles([deal(3, "mini"), hard, hard, deal(4, "mini"), hard]).changed(effort=300)
    result = evaluate("random", listed, min_length=1, count=2, regret_effort=0)
    assert result.summary["passed_over"] == 2 and "within its effort: 2." in str(result)
    assert evaluate("random", "generate:effort=30", count=20, regret_effort=0).summary["passed_over"] > 0
    assert evaluate("random", "generate:size=5", count=20, regret_effort=0).summary["passed_over"] == 0


def test_optimal_solves_all_whose_length_is_stored():
    swept = sweep(deal(0, "mini", split="train"))
    for puzzles in ("maze", "long-train", swept):
        assert evaluate("optimal", puzzles, count=3, timeout=0)["optimal"]["optimal"]["value"] == 1


def exact(batch):
    return solve_batch(batch).distance


@pytest.mark.parametrize("scorer", [exact, lambda batch: (np.zeros((batch.size, 20)), exact(batch))])
@pytest.mark.parametrize("beam", [None, 2])
def test_exact_values_alone_play_optimally(scorer, beam):
    result = evaluate([ScorerAgent(scorer, "exact", beam)], "mini", count=50)
    assert result["exact"]["optimal"]["value"] == 1 and "scores children" in str(result)


def test_scoring_children_is_a_search():
    with pytest.raises(RicochetError, match="no search"):
        run_track("rewards", ScorerAgent(exact), suites=["mini"])


def test_every_kind_of_agent_has_the_rule_against_repeats():
    model = PPO("MlpPolicy", make_sb3_env("RicochetRobots-Mini-v0"), policy_kwargs={"net_arch": []})
    agents = {"sb3": model, "module": flat(), "function": lambda puzzle: np.arange(8.0), "ours": "heuristic"}
    assert all(each["avoid_repeats"] for each in evaluate(agents, "mini", count=5).summary["agents"])


class Mine(nn.Module):
    def __init__(self, activation=torch.relu, dropout=0.0):
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(21 * 64, 16), nn.Dropout(dropout), nn.Linear(16, 8)
        self.activation = activation

    def forward(self, planes):
        return self.last(self.drop(self.activation(self.first(planes.flatten(1)))))


@pytest.mark.parametrize("method", [imitation, ppo, dqn])
def test_other_code_on_the_same_layers_is_another_run(method, tmp_path, caplog):
    settings = method.Settings(**BRIEF)
    method.train(settings, tmp_path, network=Mine())
    stored = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for changed in (Mine(nn.functional.gelu), Mine(dropout=0.1)):
        with pytest.raises(RicochetError, match=r"holds another run.*has changed"):
            method.train(settings, tmp_path, network=changed)
    with pytest.raises(RicochetError, match="code has changed"):
        evaluate(tmp_path, network=Mine(torch.tanh))
    assert load_network(tmp_path, Mine(torch.tanh), same_code=False).activation is torch.tanh
    with caplog.at_level(logging.WARNING):
        again = method.train(settings, tmp_path, network=Mine())
    assert "is finished, so nothing is trained" in caplog.text and again.first_step == again.step
    assert all(path.read_bytes() == content for path, content in stored.items())


def test_a_finished_run_says_so_on_the_command_line(tmp_path, capsys):
    command = f"train imitation --variant mini --steps 50 --val-puzzles 5 --network resnet --out {tmp_path}"
    for says in (False, True):
        assert not main(command.split())
        assert ("nothing trained" in capsys.readouterr().out) == says


def test_compiling_is_not_training_time(tmp_path, monkeypatch):
    late = [0.0]
    monotonic = time.monotonic
    for clock in ("time.monotonic", "numba.core.event.timer"):
        monkeypatch.setattr(clock, lambda: monotonic() + late[0])

    def slow_to_compile():
        pass

    @numba.extending.overload(slow_to_compile)
    def _():
        late[0] += 10_000
        return lambda: None

    class Compiles(Mine):
        kernel = staticmethod(numba.njit(lambda: slow_to_compile()))

        def forward(self, planes):
            if self.training:
                self.kernel()
            return super().forward(planes)

    run = imitation.train(imitation.Settings(**BRIEF, minutes=60, episodes=20), tmp_path, network=Compiles())
    assert late[0] and run.step == 100 and run.seconds < 10_000


@pytest.mark.parametrize("method", [imitation, ppo, dqn])
def test_a_default_device_elsewhere_breaks_nothing(method, tmp_path):
    torch.set_default_device("meta")  # Like a GPU's, its tensors do not mix with NumPy's or the CPU's.
    try:
        network = "routes:rounds=1,width=8,action_width=8"
        method.train(method.Settings(**BRIEF | {"steps": 400}, device="CPU", network=network), tmp_path)
        result = evaluate([tmp_path, "pretrained", "heuristic"], "mini", count=5, device="cpu")
    finally:
        torch.set_default_device(None)
    assert [(each["device"], each["errors"]) for each in result.summary["agents"]] == [
        ("cpu", 0),
        ("cpu", 0),
        (None, 0),
    ]
    assert json.loads((tmp_path / "config.json").read_text())["device"] == "cpu"


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta"])
def test_a_device_that_cannot_be_used_is_named(device, tmp_path, capsys):
    with pytest.raises(RicochetError, match=f"device: .*{device}"):
        load_agent("pretrained", device=device)
    out = str(tmp_path / "out")
    for command in (
        "evaluate pretrained",
        f"benchmark open pretrained --out {out}",
        f"train ppo --out {out}",
    ):
        assert main([*command.split(), "--device", device]) == 2 and device in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_plain_tuples_and_dicts_make_a_board():
    parts = {"walls": [(1, 1, "S")], "barriers": [[2, 2, "/", "red"]], "targets": [(0, 1, "red", "circle")]}
    board = Board.build(4, 4, **parts)
    assert (board.walls, board.barriers, board.targets) == tuple((tuple(each[0]),) for each in parts.values())
    assert Board.build(**board.to_dict()) == board
    for wrong in ([(1, 1)], [5], "NE", 7):
        with pytest.raises(RicochetError, match=r"board\.walls"):
            Board.build(4, 4, wrong)


def test_a_file_of_prompts_holds_puzzles(tmp_path, capsys):
    path = str(tmp_path / "prompts.jsonl")
    assert not main(["deal", "--prompts", "--chat", "-n", "3", "--variant", "mini", "--out", path])
    with open(path) as file:
        asked = [Puzzle.from_dict(json.loads(json.loads(line)["puzzle"])) for line in file]
    assert evaluate("optimal", path).puzzles == asked
    assert not main(["convert", str(tmp_path)]) and len(capsys.readouterr().out.splitlines()) == 3
