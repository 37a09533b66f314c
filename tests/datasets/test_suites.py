import hashlib
import itertools
import json
from collections import Counter

import numpy as np
import pytest

from ricochet_env import RicochetError, solve_many, sweep
from ricochet_env.datasets import SUITES, VALIDATION_SUITES, load_suite, move_limits
from ricochet_env.generation import generated_split
from ricochet_env.rules import SYMMETRIES, VARIANTS, variant_boards

# Published scores refer to these puzzles and optima. A change needs a new version of the suite.
DIGESTS = {
    "classic-v1": "c5c9d370df769b2a",
    "silver-v1": "358c174b75dbec70",
    "barriers-v1": "04860c3341adc831",
    "full-v1": "71f9b8a8ec0ea77e",
    "mini-v1": "b7ec06015578c55b",
    "hard-v1": "004100f6869971f7",
}
HARD_DIGESTS = {
    "long-v1": "483d18e3cbd2bf04",
    "long-val-v1": "bf8baa5568ca2894",
    "anywhere-v1": "357d287760c1f281",
    "anywhere-val-v1": "7c8c4404fd0b8d51",
    "walls-v1": "08d8c8ef4d353de0",
    "walls-val-v1": "fdaabc78014f9a02",
    "large-v1": "081f5fd85df9ae2c",
    "large-val-v1": "1defe856495e7572",
    "maze-v1": "361e3b388d1d6e73",
    "maze-val-v1": "b571a3a00dabeb15",
}
LADDER_DIGESTS = {"ladder-v1": "770a626a59aa073e", "ladder-val-v1": "72ad40a0a78e45d3"}
BOARD_DIGESTS = {
    "board-easy-v1": "7b60f4c7010c1507",
    "board-medium-v1": "eddd9825363a28c7",
    "board-long-v1": "333c077e3f175d50",
}


def digest(puzzles):
    content = json.dumps([(puzzle.to_dict(), puzzle.metadata["length"]) for puzzle in puzzles])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_suite_is_fixed_on_test_boards_and_has_true_optima(name):
    puzzles, hard = load_suite(name), name.startswith("hard")
    assert digest(puzzles) == DIGESTS[name]
    assert len(set(puzzles)) == (200 if hard else 1000)
    variant = "classic" if hard else name.partition("-")[0]
    assert {puzzle.board for puzzle in puzzles} <= set(variant_boards(variant, "test"))
    for puzzle in puzzles:
        assert len(puzzle.metadata["solution"]) == puzzle.metadata["length"] >= (12 if hard else 1)
        assert puzzle.play_all(puzzle.metadata["solution"]).solved
    sample = puzzles[::10]
    assert [s.length for s in solve_many(sample)] == [puzzle.metadata["length"] for puzzle in sample]


@pytest.mark.parametrize("name", BOARD_DIGESTS)
def test_the_starts_on_one_board_are_fixed(name):
    assert digest(load_suite(name)) == BOARD_DIGESTS[name]


@pytest.mark.parametrize("name", HARD_DIGESTS)
def test_a_hard_suite_is_fixed_and_spread_over_the_boards_of_its_split(name):
    puzzles, kind, split = load_suite(name), name.partition("-")[0], "val" if "-val" in name else "test"
    assert digest(puzzles) == HARD_DIGESTS[name] and len(puzzles) >= 300
    boards = {puzzle.board for puzzle in puzzles}
    assert len({min(wall_images(board)) for board in boards}) >= 30
    if kind in ("long", "anywhere"):
        assert boards <= set(variant_boards("classic", split))
    else:
        assert set(map(generated_split, boards)) == {split}
    shortest, longest = {"long": (17, 25), "maze": (25, 80)}.get(kind, (1, 49))
    for puzzle, limit in zip(puzzles, move_limits(name), strict=True):
        length = puzzle.metadata["length"]
        assert shortest <= length <= longest and limit == (2 * length if kind == "maze" else 50)
        assert (
            len(puzzle.metadata["solution"]) == length and puzzle.play_all(puzzle.metadata["solution"]).solved
        )
    for first, second in itertools.combinations(puzzles, 2):
        if first.goal.cell == second.goal.cell and first.board == second.board:
            assert len(set(first.robots.values()) & set(second.robots.values())) <= 1


@pytest.mark.parametrize("name", LADDER_DIGESTS)
def test_a_ladder_has_equally_many_puzzles_of_each_length(name):
    puzzles = load_suite(name)
    assert digest(puzzles) == LADDER_DIGESTS[name] and len(set(puzzles)) == 1000
    assert Counter(puzzle.metadata["length"] for puzzle in puzzles) == dict.fromkeys(range(1, 21), 50)
    assert {puzzle.board for puzzle in puzzles} <= set(
        variant_boards("classic", "val" if "-val" in name else "test")
    )
    for puzzle in puzzles:
        assert len(puzzle.metadata["solution"]) == puzzle.metadata["length"]
        assert puzzle.play_all(puzzle.metadata["solution"]).solved
    rungs = {puzzle.metadata["length"]: puzzle for puzzle in puzzles if puzzle.metadata["length"] <= 16}
    assert [each.length for each in solve_many(rungs.values())] == list(rungs)


def test_the_hard_suites_have_true_optima():
    """Those that were swept are solved here, and one that was solved is swept."""
    for name in ("long", "maze"):
        easiest = sorted(load_suite(name), key=lambda puzzle: puzzle.metadata["length"])[:3]
        assert [each.length for each in solve_many(easiest)] == [p.metadata["length"] for p in easiest]
    puzzle = next(puzzle for puzzle in load_suite("anywhere") if puzzle.metadata["length"] == 12)
    assert sweep(puzzle).length(puzzle) == 12


def test_names():
    assert {*SUITES, *VALIDATION_SUITES} == {
        spelling
        for name in (*DIGESTS, *HARD_DIGESTS, *LADDER_DIGESTS)
        for spelling in (name, name.removesuffix("-v1"))
    }
    assert load_suite("Hard") == load_suite("hard-v1")
    with pytest.raises(RicochetError, match="suite: expected one of classic"):
        load_suite("classic-v2")


def wall_images(board):
    """A board's walls under the eight symmetries, drawn on a grid of double size."""
    cells = np.frombuffer(board.grid, np.uint8).reshape(board.rows, board.cols)
    picture = np.zeros((2 * board.rows + 1, 2 * board.cols + 1), bool)
    picture[:-1:2, 1::2], picture[2::2, 1::2] = cells & 1, cells & 4
    picture[1::2, :-1:2], picture[1::2, 2::2] = cells & 8, cells & 2
    return [
        np.packbits(np.rot90(side, turns)).tobytes() for side in (picture, picture.T) for turns in range(4)
    ]


def test_no_board_is_in_two_splits_under_any_symmetry():
    """Walls alone are compared, so other targets or barriers could not hide a match. All variants count."""
    shapes = {
        split: {
            min(wall_images(board))
            for board in {board for variant in VARIANTS for board in variant_boards(variant, split)}
        }
        for split in ("train", "val", "test")
    }
    assert not shapes["train"] & shapes["val"]
    assert not shapes["train"] & shapes["test"]
    assert not shapes["val"] & shapes["test"]
    board = variant_boards("barriers", "test")[0]
    assert all(min(wall_images(symmetry.board(board))) in shapes["test"] for symmetry in SYMMETRIES)
