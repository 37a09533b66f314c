"""Labels from sweeps are checked against the solver."""

import json
import threading
from collections import Counter

import pandas as pd
import pyarrow.parquet as pq
import pytest

from ricochet_env import (
    Board,
    Puzzle,
    RicochetError,
    Sweep,
    action_values,
    deal,
    deal_many,
    optimal_moves,
    solve,
    sweep,
)
from ricochet_env.cli import main
from ricochet_env.datasets import iter_labelled, label, labelling, read_labels, shared_goals
from ricochet_env.puzzles import split_of
from ricochet_env.rules import MOVES, SYMMETRIES

MINI = deal(0, "mini")
NEVER = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))


def puzzle_of(row):
    return Puzzle.from_dict(json.loads(row["puzzle"]))


def assert_true(rows):
    for row in rows:
        puzzle = puzzle_of(row)
        assert row["length"] == solve(puzzle).length
        assert row["robot_cells"] == list(puzzle.cells) and row["grid"] == puzzle.board.grid
        assert len(row["solution"]) == (row["length"] or 0)
        assert puzzle.play_all(row["solution"]).solved == (row["status"] == "optimal")
        assert row["optimal_moves"] == [str(move) for move in optimal_moves(puzzle)]
        if "move_values" in row:
            values = action_values(puzzle)
            expected = [values.get(move, 0) for move in MOVES]
            assert row["move_values"] == [-1 if value is None else value for value in expected]


@pytest.fixture
def swept(monkeypatch):
    """The puzzles that get swept."""
    puzzles, real = [], Sweep.__init__
    monkeypatch.setattr(Sweep, "__init__", lambda self, p, *more: puzzles.append(p) or real(self, p, *more))
    return puzzles


def test_each_goal_is_swept_once_and_gives_its_share(tmp_path, swept):
    counts = label(tmp_path, 23, variant="mini", split="val", per_goal=5, states="near", shard_size=7)
    goals = deal_many(5, 0, "mini", split="val")
    assert Counter(swept) == Counter(goals) and (counts["puzzles"], counts["shards"]) == (23, 3)
    rows = read_labels(tmp_path).to_pylist()
    assert {row["kind"] for row in rows} == {"start", "path", "near"}
    assert rows == pq.read_table(tmp_path).to_pylist()
    for row in rows:
        puzzle, goal = puzzle_of(row), goals[row["index"] // 5]
        assert (puzzle.board, puzzle.goal, split_of(puzzle.board)) == (goal.board, goal.goal, "val")
    assert_true(rows)


@pytest.mark.parametrize("spread", [False, True])
def test_rows_depend_on_the_seed_but_not_on_workers_shard_size_or_count(tmp_path, spread):
    def rows(name, count=90, **options):
        label(tmp_path / name, count, variant="mini", per_goal=20, spread=spread, states="near", **options)
        return read_labels(tmp_path / name).to_pylist()

    expected = rows("one", workers=1, shard_size=1)
    assert rows("three", workers=3, shard_size=40) == rows("whole") == expected
    assert rows("fewer", 25) == [row for row in expected if row["index"] < 25]
    assert rows("other", seed=1) != expected
    (tmp_path / "one/shard-000002.parquet").unlink()
    assert rows("one") == expected


def test_positions_are_drawn_evenly_or_spread_over_the_lengths(tmp_path):
    counts = sweep(MINI).counts
    label(tmp_path / "even", puzzles=[MINI], per_goal=20_000)
    drawn = Counter(read_labels(tmp_path / "even")["length"].to_pylist())
    for length, count in enumerate(counts):
        assert drawn[length] / 20_000 == pytest.approx(count / sum(counts[1:]) if length else 0, abs=0.015)
    label(tmp_path / "spread", puzzles=[MINI], per_goal=600, spread=True, min_length=2)
    puzzles = list(iter_labelled(tmp_path / "spread"))
    taken = Counter(puzzle.metadata["length"] for puzzle in puzzles)
    assert len(set(puzzles)) == 600 and sorted(taken) == list(range(2, len(counts)))
    assert all(n == counts[length] or n >= max(taken.values()) - 1 for length, n in taken.items())


def test_a_goal_without_such_positions_gives_way_or_gives_nothing(tmp_path):
    longest = [sweep(puzzle).longest for puzzle in deal_many(6, 0, "mini", split="train")]
    assert min(longest) < max(longest)
    label(tmp_path / "dealt", 12, variant="mini", per_goal=2, min_length=max(longest))
    lengths = read_labels(tmp_path / "dealt")["length"].to_pylist()
    assert len(lengths) == 12 and min(lengths) >= max(longest)
    label(tmp_path / "own", puzzles=[NEVER, MINI], per_goal=3, min_length=2, shard_size=3, what_if=True)
    assert read_labels(tmp_path / "own")["index"].to_pylist() == [3, 4, 5]
    with pytest.raises(RicochetError, match="min_length: none of 300 goals"):
        label(tmp_path / "none", 1, puzzles=sweep(MINI), per_goal=1, min_length=99)


def test_a_sweep_gives_move_values_and_maps(tmp_path):
    whole = sweep(MINI)
    label(tmp_path, 15, puzzles=whole, states="path", what_if=True, barriers="stop")
    rows = read_labels(tmp_path).to_pylist()
    assert "move_values" in rows[0] and {puzzle_of(row).rules.barriers for row in rows} == {"stop"}
    assert_true(rows)
    assert [row["what_if"] for row in rows] == whole.what_if(map(puzzle_of, rows)).reshape(
        len(rows), -1
    ).tolist()


def test_the_command(tmp_path):
    flags = "--variant mini --count 6 --per-goal 3 --spread --what-if --move-values --out"
    assert main(["label", *flags.split(), str(tmp_path)]) == 0
    frame = pd.read_parquet(tmp_path)
    assert list(frame["length"]) == [1, 2, 3, 1, 2, 3] and {"move_values", "what_if"} <= set(frame)


@pytest.mark.parametrize("rules", [{"variant": "full"}, {"variant": "barriers", "barriers": "stop"}])
def test_move_values_by_search(tmp_path, rules):
    label(tmp_path, 5, max_length=4, states="near", move_values=True, **rules)
    assert_true(read_labels(tmp_path).to_pylist())


def test_move_values_at_a_limit_and_without_a_plan(tmp_path):
    label(tmp_path / "never", puzzles=[NEVER], move_values=True)
    assert read_labels(tmp_path / "never")["move_values"].to_pylist() == [[0, -1, -1, 0] + [0] * 16]
    label(tmp_path / "limit", 10, move_values=True, effort=100)
    rows = read_labels(tmp_path / "limit").to_pylist()
    assert any(-2 in row["move_values"] for row in rows)
    for row in rows:
        assert all(
            row["move_values"][move.code] in (v, -2) for move, v in action_values(puzzle_of(row)).items()
        )
    label(tmp_path / "plain", 1)
    with pytest.raises(RicochetError, match="labelled without move_values"):
        read_labels(tmp_path / "plain", ["move_values"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variant": "silver", "per_goal": 5}, "five robots.*move_values"),
        ({"variant": "barriers", "per_goal": 5}, "barriers.*Leave per_goal out"),
        ({"must_turn": True, "per_goal": 5}, "must_turn"),
        ({"puzzles": "generate:size=20", "per_goal": 5}, "20×20"),
        ({"puzzles": [MINI, deal(0, "silver")], "per_goal": 5}, "five robots"),
        ({"puzzles": "classic", "per_goal": 5}, "test suite"),
        ({"per_goal": 0}, "per_goal"),
        ({"per_goal": 10**7}, "per_goal"),
        ({"spread": True}, "spread: .* per_goal"),
        ({"what_if": True}, "what_if: .* per_goal"),
    ],
)
def test_what_cannot_be_swept_is_refused_before_any_work(tmp_path, options, words, swept):
    with pytest.raises(RicochetError, match=words):
        label(tmp_path / "out", 10, **options)
    assert not swept and not (tmp_path / "out").exists()


def test_no_more_sweeps_run_at_once_than_fit_in_memory(tmp_path, monkeypatch):
    threads, real = set(), Sweep.__init__
    monkeypatch.setattr(
        Sweep, "__init__", lambda *given: threads.add(threading.current_thread()) or real(*given)
    )
    monkeypatch.setattr(labelling, "free_memory", lambda: 1000)
    label(tmp_path, 8, variant="mini", per_goal=2, shard_size=2, workers=4)
    assert len(threads) == 1


@pytest.fixture(scope="module")
def long_list():
    """Long puzzles of two goals, turned every way, among short ones of other goals."""
    groups = []
    for seed in (1, 2):
        whole = sweep(
            deal(seed).replace(
                robots=dict(list(deal(seed).robots.items())[:3]), goal=("red", deal(seed).goal.cell)
            )
        )
        groups.append([SYMMETRIES[k % 8].puzzle(p) for k, p in enumerate(whole.sample(whole.longest, 16))])
    puzzles = [puzzle for trio in zip(*groups, deal_many(16, 0, "mini"), strict=True) for puzzle in trio]
    return [puzzle.replace(metadata={"id": number}) for number, puzzle in enumerate(puzzles)]


def test_long_puzzles_that_share_a_goal_share_a_sweep(tmp_path, long_list, swept):
    settings = {"puzzles": long_list, "states": "near", "move_values": True}
    label(tmp_path / "small", **settings, shard_size=5)
    assert len(swept) == 2
    assert [(p, p.metadata["id"]) for p in iter_labelled(tmp_path / "small")] == [
        (p, p.metadata["id"]) for p in long_list
    ]
    rows = read_labels(tmp_path / "small").to_pylist()
    assert [row["index"] for row in rows] == sorted(row["index"] for row in rows)
    assert_true(rows[::23])
    label(tmp_path / "whole", **settings)
    assert read_labels(tmp_path / "whole").to_pylist() == rows
    assert not list(tmp_path.glob("*/.swept*"))


def test_a_stopped_run_keeps_its_sweeps_unless_they_are_damaged(tmp_path, long_list, swept, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(shared_goals, "WINDOW", 40)
    settings = {"puzzles": long_list, "states": "near", "shard_size": 7, "workers": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(labelling, "make_shard", interrupt)
        label(tmp_path / "stopped", **settings)
    kept = sorted(tmp_path.glob("stopped/.swept*/*"))
    assert len(kept) == len(swept) == 2
    kept[0].write_bytes(kept[0].read_bytes()[:-9])
    label(tmp_path / "stopped", **settings)
    assert len(swept) == 3
    label(tmp_path / "whole", **settings)
    assert read_labels(tmp_path / "stopped") == read_labels(tmp_path / "whole")
