import hashlib
import json
import pickle

import naive
import numpy as np
import pytest
from env_helpers import odd_puzzles

from ricochet_env import Board, Puzzle, PuzzleGenerator, RicochetError, deal, mine, mutate, solve
from ricochet_env.generation import generated_split
from ricochet_env.rules import SPLITS, SYMMETRIES, variant_boards


def corner_cells(board):
    return {
        cell
        for cell in np.ndindex(board.rows, board.cols)
        if all(any(board.has_wall(cell, side) for side in axis) for axis in ("NS", "EW"))
    }


@pytest.mark.parametrize("walls", ["corners", "random"])
@pytest.mark.parametrize("goal", ["corner", "anywhere"])
@pytest.mark.parametrize(
    "rules", [{}, {"barrier_count": range(1, 4), "barriers": "stop"}, {"barrier_count": 2, "must_turn": True}]
)
def test_small_puzzles_have_their_length_by_the_naive_rules(walls, goal, rules):
    generator = PuzzleGenerator((range(4, 7), range(4, 6)), range(1, 4), walls, goal, **rules)
    puzzles = generator.sample(30, seed=1)
    for puzzle in puzzles:
        assert naive.Game(puzzle.to_dict()).shortest() == puzzle.metadata["length"] > 0
        assert Puzzle.from_dict(puzzle.to_dict()) == puzzle
        assert puzzle.rules == (rules.get("barriers", "deflect"), rules.get("must_turn", False))
        assert bool(puzzle.board.barriers) == bool(rules)
    assert {len(puzzle.robots) for puzzle in puzzles} == {1, 2, 3}
    assert {puzzle.board.rows for puzzle in puzzles} == {4, 5, 6}
    assert all(p.goal.cell in corner_cells(p.board) for p in puzzles) == (goal == "corner")


@pytest.mark.parametrize("walls", ["corners", "random"])
def test_every_size_gives_valid_puzzles_in_every_split(walls):
    for size in [*range(4, 33), (4, 32), (32, 5), (9, 13)]:
        for split in SPLITS:
            for puzzle in PuzzleGenerator(size, 5, walls, split=split, barrier_count=2, check=False).sample(
                2
            ):
                assert Puzzle.from_dict(puzzle.to_dict()) == puzzle and not puzzle.solved
                assert np.array_equal((puzzle.board.rows, puzzle.board.cols), np.broadcast_to(size, 2))
                assert (len(puzzle.robots), len(puzzle.board.barriers)) == (5, 2)


def test_walls_come_as_asked():
    for puzzle in PuzzleGenerator(walls="random", density=0.35, check=False).sample(5):
        assert sum(len(wall.sides) for wall in puzzle.board.walls) == 168
    for puzzle in PuzzleGenerator(check=False).sample(5):
        assert sum(len(wall.sides) for wall in puzzle.board.walls) == 2 * 17 + 8 + 12
    sizes = {(p.board.rows, p.board.cols) for p in PuzzleGenerator(range(5, 8), check=False).sample(50)}
    assert sizes == {(5, 5), (6, 6), (7, 7)}
    assert {p.goal.robot for p in PuzzleGenerator(6, vortex=1).sample(9)} == {"any"}


def test_real_faces_keep_their_splits_and_targets():
    for variant, count in (("classic", 0), ("barriers", range(2, 9))):
        boards = set(variant_boards(variant, "test"))
        for puzzle in PuzzleGenerator(walls="faces", split="test", barrier_count=count, check=False).sample(
            40
        ):
            targets = {(t.color, (t.row, t.col)) for t in puzzle.board.targets}
            assert puzzle.board in boards and puzzle.board.faces and puzzle.goal in targets
            assert not {cell for _, cell in targets} & set(puzzle.robots.values())


@pytest.mark.parametrize(("walls", "size"), [("corners", 4), ("random", 4), ("corners", (4, 5))])
def test_splits_share_no_walls_even_turned_or_mirrored(walls, size):
    seen = {}
    for split in SPLITS:
        for puzzle in PuzzleGenerator(size, 2, walls, split=split, check=False).sample(300):
            assert generated_split(puzzle.board) == split
            for symmetry in SYMMETRIES:
                assert seen.setdefault(symmetry.board(puzzle.board), split) == split


def test_a_seed_gives_the_same_puzzles_on_every_machine():
    generator = PuzzleGenerator(size=(9, 13), robots=3, walls="random", goal="anywhere", split="train")
    puzzles = generator.sample(20, seed=0)
    assert generator.sample(5, seed=0) == puzzles[:5] and not set(generator.sample(20, seed=1)) & set(puzzles)
    puzzles += [*PuzzleGenerator(barrier_count=3).sample(5), mutate(puzzles[0], 0, changes=9)]
    digest = hashlib.sha256(json.dumps([p.to_dict(metadata=True) for p in puzzles]).encode()).hexdigest()
    assert digest[:16] == "52518edb88298cea"


def test_a_length_range_and_an_effort_filter():
    generator = PuzzleGenerator(8, 2)
    assert {solve(p).length for p in generator.sample(30, min_length=5, max_length=6)} == {5, 6}
    easy = PuzzleGenerator(goal="anywhere", effort=100).sample(30)
    assert np.mean([p.metadata["length"] for p in easy]) < np.mean(
        [p.metadata["length"] for p in PuzzleGenerator(goal="anywhere").sample(30)]
    )


def test_the_text_form_and_replace():
    generator = PuzzleGenerator(
        (range(5, 9), 7),
        range(2, 4),
        "random",
        split=None,
        density=(0.1, 0.3),
        vortex=0.5,
        must_turn=True,
        check=False,
    )
    assert PuzzleGenerator.parse(str(generator)) == pickle.loads(pickle.dumps(generator)) == generator
    assert PuzzleGenerator.parse("Generate: size=9X13, Barrier-Count=1..2,").sample(2) == PuzzleGenerator(
        (9, 13), barrier_count=range(1, 3)
    ).sample(2)
    assert generator.replace(split="val") != generator == generator.replace(split="val").replace(split=None)
    for text, message in [
        ("generate:sise=4", "unknown setting"),
        ("generate:size=big", "size"),
        ("generate:robots=1,robots=2", "twice"),
    ]:
        with pytest.raises(RicochetError, match=message):
            PuzzleGenerator.parse(text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 3}, "size"),
        ({"size": (8, 33)}, "size"),
        ({"size": range(9, 5)}, "size"),
        ({"robots": 6}, "robots"),
        ({"robots": (2, 3)}, "robots: .*range"),
        ({"walls": "maze"}, "walls"),
        ({"walls": "faces", "size": 8}, "16×16"),
        ({"walls": "faces", "barrier_count": 3}, "barrier_count"),
        ({"barriers": 4}, "barrier_count"),
        ({"density": float("nan")}, "density"),
        ({"size": 4, "barrier_count": 12}, "room"),
        ({"walls": "random", "density": 0, "split": "test"}, "split"),
        ({"size": 4, "robots": 1, "effort": 1}, "effort"),
    ],
)
def test_settings_that_cannot_be_met_are_named(settings, message):
    with pytest.raises(RicochetError, match=message):
        PuzzleGenerator(**settings).sample(1000, min_length=30)


def test_mutants_are_valid_seeded_and_differ_in_one_part():
    parts = {
        "robots": lambda p: p.cells,
        "goal": lambda p: p.goal,
        "walls": lambda p: p.board.walls,
        "barriers": lambda p: p.board.barriers,
    }
    for seed, puzzle in enumerate(
        PuzzleGenerator(range(5, 9), barrier_count=2, split="val", check=False).sample(12)
    ):
        for part in parts:
            mutant = mutate(puzzle, seed, parts=[part])
            assert [name for name, read in parts.items() if read(mutant) != read(puzzle)] == [part]
            assert mutant == mutate(puzzle, seed, parts=[part]) == Puzzle.from_dict(mutant.to_dict())
            assert generated_split(mutant.board) == "val"
    for puzzle in odd_puzzles(40, 0):
        if len(puzzle.board.grid) - len(puzzle.robots) - len(puzzle.board.barriers) < 2:
            continue  # With the goal, there is no free cell to move anything to.
        mutant = mutate(puzzle, np.random.default_rng(0), changes=3)
        assert Puzzle.from_dict(mutant.to_dict()) == mutant != puzzle and not mutant.solved
    with pytest.raises(RicochetError, match=r"^parts"):
        mutate(deal(0), parts=["barriers"])


def test_mining_climbs_where_no_sweep_applies():
    start = deal(1, "full", split="all")
    found = mine(start, 400, length=12)
    assert found.board == start.board and found == mine(start, 400, length=12)
    assert solve(start).length < 9 and solve(found).length == found.metadata["length"] >= 12
    assert found.play_all(found.metadata["solution"]).solved
    with pytest.raises(RicochetError, match="solvable"):
        mine(Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1))), 5, parts=["robots"])
