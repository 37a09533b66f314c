import gc
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ricochet_env import Board, Puzzle, RicochetError, deal_many, optimal_moves, save, solve
from ricochet_env.cli import main
from ricochet_env.datasets import LabelLoader, iter_labelled, label, labelling, read_labels
from ricochet_env.files import write_atomically
from ricochet_env.rules import MOVES, VARIANTS, variant_boards

SAMPLE = Path(__file__).parents[1] / "data" / "labels-v1"
UNSOLVABLE = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)), metadata={"id": "<never>"})
SOLVED = Puzzle(Board.build(2, 5), {"blue": (0, 0)}, ("blue", (0, 0)), metadata={"id": 7})


def puzzle_of(row):
    return Puzzle.from_dict(json.loads(row["puzzle"]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_rows_are_the_dealt_puzzles_with_true_labels(tmp_path, variant):
    counts = label(tmp_path, 25, seed=3, variant=variant, split="val", shard_size=10)
    rows = pq.read_table(tmp_path).to_pylist()
    assert counts == {"puzzles": 25, "rows": 25, "shards": 3, "optimal": 25, "unsolvable": 0, "limit": 0}
    assert list(map(puzzle_of, rows)) == deal_many(25, 3, variant, split="val")
    for row in rows:
        puzzle = puzzle_of(row)
        assert row["length"] == len(row["solution"]) == solve(puzzle).length
        assert puzzle.play_all(row["solution"]).solved
        assert row["optimal_moves"] == [str(move) for move in optimal_moves(puzzle)]
        assert row["optimal_moves"] == [str(m) for m in MOVES if row["optimal_mask"] >> m.code & 1]


def test_command_deals_from_the_train_split_and_pandas_reads_it(tmp_path, capsys):
    assert main(["label", "--variant", "Mini", "--count", "30", "--seed", "1", "--out", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert "puzzles 30" in out and "30/30" in err
    frame = pd.read_parquet(tmp_path)
    assert list(frame["index"]) == list(range(30))
    assert {puzzle_of(row).board for _, row in frame.iterrows()} <= set(variant_boards("mini", "train"))


def test_states_on_and_beside_the_path(tmp_path):
    label(tmp_path / "near", 12, variant="full", max_length=5, states="near")
    label(tmp_path / "path", 12, variant="full", max_length=5, states="path")
    rows = read_labels(tmp_path / "near").to_pylist()
    assert [row for row in rows if row["kind"] != "near"] == read_labels(tmp_path / "path").to_pylist()
    starts = {row["index"]: row for row in rows if row["kind"] == "start"}
    assert len(rows) == sum(2 * start["length"] for start in starts.values())
    for row in rows:
        start, state, step = starts[row["index"]], puzzle_of(row), row["step"]
        on_path = puzzle_of(start).play_all(start["solution"][:step])
        assert row["length"] == solve(state).length
        if row["kind"] == "near":
            before = puzzle_of(start).play_all(start["solution"][: step - 1])
            others = [move for move in before.legal_moves() if str(move) != start["solution"][step - 1]]
            assert state in map(before.play, others)
        else:
            assert state == on_path and row["length"] == start["length"] - step


def test_rows_depend_on_the_seed_but_not_on_workers_shard_size_or_count(tmp_path):
    def rows(name, count=40, **options):
        label(tmp_path / name, count, variant="mini", min_length=6, max_length=8, states="near", **options)
        return read_labels(tmp_path / name).to_pylist()

    expected = rows("one", workers=1, shard_size=7)
    assert sorted(row["index"] for row in expected if row["kind"] == "start") == list(range(40))
    assert {row["length"] for row in expected if row["kind"] == "start"} == {6, 7, 8}
    assert rows("three", workers=3, shard_size=7) == expected
    assert rows("whole") == expected
    assert rows("fewer", 10) == [row for row in expected if row["index"] < 10]
    assert rows("other", seed=1) != expected


def test_puzzles_at_the_limit_are_kept_and_marked(tmp_path):
    counts = label(tmp_path / "all", 60, effort=300, states="path")
    rows = [row for row in read_labels(tmp_path / "all").to_pylist() if row["kind"] == "start"]
    assert len(rows) == 60 and counts["limit"] > 0 and counts["optimal"] > 0
    for row in rows:
        if row["status"] == "limit":
            assert (row["length"], row["solution"], row["optimal_moves"]) == (None, [], [])
            assert row["lower_bound"] <= solve(puzzle_of(row)).length
    ranged = label(tmp_path / "ranged", 20, effort=300, min_length=9)
    assert ranged["puzzles"] == 20 and ranged["limit"] > 0


def test_own_file(tmp_path):
    puzzles = [UNSOLVABLE, SOLVED, *deal_many(5, 0, "mini")]
    save(puzzles, tmp_path / "own.jsonl")
    assert main(["label", "--puzzles", str(tmp_path / "own.jsonl"), "--out", str(tmp_path / "all")]) == 0
    rows = read_labels(tmp_path / "all").to_pylist()
    assert list(iter_labelled(tmp_path / "all")) == puzzles
    assert [(row["id"], row["status"], row["length"]) for row in rows[:2]] == [
        ("<never>", "unsolvable", None),
        ("7", "optimal", 0),
    ]
    label(tmp_path / "some", puzzles=puzzles, min_length=1, shard_size=2, states="path")
    assert list(iter_labelled(tmp_path / "some")) == puzzles[2:]
    with pytest.raises(RicochetError, match=r"other settings \(puzzles_sha256"):
        label(tmp_path / "all", puzzles=puzzles[::-1])


def test_a_range_that_cannot_be_met_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("ricochet_env.puzzles.deals.Deals._tries", 500)
    with pytest.raises(RicochetError, match="max_length=1: none of"):
        label(tmp_path, 50, variant="full", max_length=1)  # Turning takes two moves.
    assert label(tmp_path, 50, variant="full", max_length=3)["puzzles"] == 50


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({}, "count"),
        ({"count": 0}, "count"),
        ({"count": 5, "seed": -1}, "seed"),
        ({"count": 5, "variant": "huge"}, "variant"),
        ({"count": 5, "states": "all"}, "states"),
        ({"count": 5, "workers": 0}, "workers"),
        ({"count": 5, "min_length": 99}, "min_length"),
        ({"count": 5, "min_length": 5, "max_length": 4}, "min_length"),
        ({"puzzles": []}, "puzzles"),
        ({"puzzles": "no-such-file"}, "no-such-file"),
        ({"puzzles": [SOLVED], "variant": "mini"}, "variant"),
    ],
)
def test_bad_settings_name_the_field_and_write_nothing(tmp_path, options, field):
    with pytest.raises(RicochetError, match=field):
        label(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_memory_does_not_grow_from_shard_to_shard(tmp_path, monkeypatch):
    held = []

    def write(path, content):
        write_atomically(path, content)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes())

    monkeypatch.setattr(labelling, "write_atomically", write)
    tracemalloc.start()
    try:
        label(tmp_path, 2400, max_length=3, shard_size=200, workers=1)
    finally:
        tracemalloc.stop()
    # The median ignores one-off growth, such as that of a cache. A kept row would take 70 bytes or more.
    assert len(held) == 12 and np.median(np.diff(held)) < 200 * 35


def test_the_first_format_still_opens_and_a_newer_one_is_refused(tmp_path):
    puzzles = list(iter_labelled(SAMPLE))
    assert len(puzzles) == 4
    assert all(puzzle.play_all(puzzle.metadata["solution"]).solved for puzzle in puzzles)
    assert list(next(iter(LabelLoader(SAMPLE, shuffle=False)))["length"]) == [
        puzzle.metadata["length"] for puzzle in puzzles
    ]
    manifest = shutil.copytree(SAMPLE, tmp_path / "new") / "_manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 3}))
    with pytest.raises(RicochetError, match="newer release"):
        read_labels(manifest.parent)
