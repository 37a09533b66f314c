"""No default trains on a test board, validates on a trained one, or tests on training puzzles."""

import json

import numpy as np
import pytest

from ricochet_agents import evaluate
from ricochet_agents.checkpoints import load_network
from ricochet_agents.training import imitation
from ricochet_agents.training.task import Task
from ricochet_env import PuzzleGenerator, RicochetError, deal, deal_many, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import load_suite, take_puzzles
from ricochet_env.puzzles.splits import board_keys, splits_of
from ricochet_env.rules import SYMMETRIES

BRIEF = {"network": "resnet:width=4,blocks=1", "steps": 20, "episodes": 10, "val_puzzles": 20}
MINI = deal_many(300, 0, "mini", split="all")
TWO_BOARDS = [
    symmetry.puzzle(deal(seed, "mini", split="train")) for seed in (0, 1) for symmetry in SYMMETRIES
]


def any_mini(random):
    return deal(int(random.integers(2**31)), "mini", split="all")


def one_of_two(random):
    return TWO_BOARDS[random.integers(len(TWO_BOARDS))]


@pytest.mark.parametrize(
    "keywords",
    [
        {"variant": "mini"},
        {"variant": "classic,full"},
        {"puzzles": MINI},
        {"puzzles": TWO_BOARDS},
        {"puzzles": "long-train"},
        {"puzzles": "long-val"},
        {"puzzles": "generate:size=5,robots=2"},
        {"puzzles": "generate:size=5,robots=2,split=val"},
        {"puzzles": "generate:size=5,robots=2,split=none"},
        {"puzzles": any_mini},
        {"puzzles": one_of_two},
        {"variant": "mini", "validation": MINI},
        {"puzzles": MINI[:200], "validation": MINI[100:]},
        {"puzzles": any_mini, "validation": MINI},
        {"puzzles": "generate:size=4,robots=2", "validation": "generate:size=4,robots=2,split=train"},
    ],
)
def test_training_and_validation_share_no_board_and_have_no_test_board(keywords):
    task = Task(imitation.Settings(val_puzzles=40, **keywords))
    trained, validated = task.train.draw(np.arange(1500, dtype=np.uint64)).batch, task.validation.drawn.batch
    assert (
        validated.size and not set(board_keys(trained)) & set(board_keys(validated)) and not task.shares_board
    )
    assert set(splits_of(trained)) <= set(task.record.training_splits) <= {"train", "val"}
    assert set(splits_of(validated)) == set(task.record.validation_splits) <= {"train", "val"}


def test_a_run_says_how_many_puzzles_it_leaves_out(caplog):
    Task(imitation.Settings(puzzles=[*deal_many(30, 0, "mini", split="train"), *load_suite("mini")[:7]]))
    assert "7 of 37 puzzles are on test boards" in caplog.text


@pytest.mark.parametrize(
    "keywords",
    [
        {"puzzles": "mini"},
        {"puzzles": sweep(deal(0, "mini", split="test"))},
        {"puzzles": "generate:size=5,robots=2,split=test"},
        {"variant": "mini", "validation": "mini"},
    ],
)
def test_test_boards_take_a_flag_which_the_run_records(keywords, tmp_path):
    with pytest.raises(RicochetError, match="--allow-test-boards"):
        imitation.train(imitation.Settings(**BRIEF, **keywords), tmp_path)
    imitation.train(imitation.Settings(**BRIEF, **keywords, allow_test_boards=True), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["settings"]["allow_test_boards"] and any(
        "test" in seen for seen in config["splits"].values()
    )


def test_validation_on_one_board_is_named_for_what_it_is(tmp_path, capsys):
    text = "sweep:" + json.dumps(deal(0, "mini", split="train").to_dict())
    flags = ["--network", BRIEF["network"], "--steps", "20", "--val-puzzles", "5", "--out", str(tmp_path)]
    assert not main(["train", "imitation", "--puzzles", text, *flags])
    assert "on the training board" in capsys.readouterr().out
    with pytest.raises(RicochetError, match="all of its boards are trained on"):
        Task(imitation.Settings(puzzles=TWO_BOARDS, validation=TWO_BOARDS))


@pytest.mark.parametrize(
    ("network", "design", "fitted"), [(None, "routes", (7, 0.5)), ("resnet", None, (1, 0))]
)
def test_the_defaults_suit_the_network(network, design, fitted, tmp_path):
    settings = imitation.train(
        imitation.Settings(**BRIEF | {"network": network}, variant="mini"), tmp_path
    ).settings
    assert (settings.focus_length, settings.own_moves) == fitted
    assert not design or load_network(tmp_path).shape.design == design


@pytest.mark.parametrize("source", ["generate:size=6,robots=2", PuzzleGenerator(6, 2)])
def test_evaluate_plays_a_generators_test_boards_unless_told(source):
    result = evaluate("random", source, count=20, regret_effort=0)
    assert result.summary["splits"] == {"test": 20} and "20 on test boards" in str(result)
    for result in (
        evaluate("random", source, split="train", count=5),
        evaluate("random", PuzzleGenerator(6, 2, split="train"), count=5),
    ):
        assert "By their boards' split: 5 train." in str(result)


@pytest.mark.parametrize("source", [any_mini, sweep(deal(0, "mini", split="train"))])
def test_evaluate_does_not_replay_the_first_draws_of_a_source_without_splits(source):
    played = evaluate("random", source, count=20, regret_effort=0).puzzles
    assert not set(played) & set(take_puzzles(source, 20))
    assert evaluate("random", source, count=20, seed=0, regret_effort=0).puzzles == take_puzzles(source, 20)


def test_runs_of_one_variant_play_its_suite(tmp_path):
    imitation.train(imitation.Settings(**BRIEF, variant="mini"), tmp_path)
    assert evaluate([tmp_path, "random"], count=3).puzzles == load_suite("mini")[:3]
    assert evaluate([tmp_path], count=3, split="val").puzzles == deal_many(3, 0, "mini", split="val")
    assert evaluate("random", count=3).puzzles == load_suite("classic")[:3]


def test_suites_in_a_list_keep_their_lengths_and_limits():
    plans = {puzzle: puzzle.metadata["solution"] for name in ("maze", "long") for puzzle in load_suite(name)}
    result = evaluate({"perfect": plans.get}, ["maze", "long"], timeout=0)
    assert result["perfect"]["optimal"]["value"] == 1 and result.summary["puzzles"] == 633
    assert result.source == "maze-v1 and long-v1" and result.exam.limits[-1] == 50
