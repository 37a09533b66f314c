"""`examples/pqn_jax.py`, which users copy."""

import shutil
import sys
from pathlib import Path

import pytest

from ricochet_agents import run_track, verify_result
from ricochet_agents.training import load_curves
from ricochet_env import deal, sweep
from ricochet_env.cli.train import Method


@pytest.fixture
def method(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Method(str(Path(__file__).parents[2] / "examples/pqn_jax.py"))


def test_seeds_learn_together_and_go_on_when_one_is_behind(method, tmp_path):
    swept = sweep(deal(1, "mini"))

    def train(steps):
        sizes = {"num_envs": 256, "width": 64, "val_puzzles": 128, "val_steps": 102_400}
        return method.train(method.kind(puzzles=swept, steps=steps, num_seeds=2, **sizes), tmp_path / "a")

    train(102_400)
    shutil.rmtree(tmp_path / "a/seed-1")
    runs = train(204_800)
    assert [(run.first_step, run.step, run.record.steps) for run in runs] == [
        (102_400, 204_800, 204_800),
        (0, 204_800, 204_800),
    ]
    first, second = (run.history[-1] for run in runs)
    assert first["val/value_error"] != second["val/value_error"]
    assert all(scores["val/optimal"] > 0.7 and scores["val/value_error"] < 0.8 for scores in (first, second))
    assert load_curves(tmp_path / "a")["group"].nunique() == 1


def test_it_enters_one_board_with_its_values(method, tmp_path):
    settings = method.kind(
        puzzles="sweep:board-easy", track="one-board", steps=16_384, width=8, val_puzzles=32
    )
    (run,) = method.train(settings, tmp_path)
    result = run_track("one-board", run.agent, run=run, suites=["board-easy"])
    found = verify_result(result)["board-easy-v1"]
    assert not found["self_declared"] and found["value_error"]["value"] > 1 and run.record.reported
