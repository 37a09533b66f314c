import hashlib
import json

import numpy as np
import pytest

from ricochet_env import RicochetError, solve_many
from ricochet_env.datasets import SUITES, load_suite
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


@pytest.mark.parametrize("name", DIGESTS)
def test_a_suite_is_fixed_on_test_boards_and_has_true_optima(name):
    puzzles, hard = load_suite(name), name.startswith("hard")
    content = json.dumps([(puzzle.to_dict(), puzzle.metadata["length"]) for puzzle in puzzles])
    assert hashlib.sha256(content.encode()).hexdigest()[:16] == DIGESTS[name]
    assert len(set(puzzles)) == (200 if hard else 1000)
    variant = "classic" if hard else name.partition("-")[0]
    assert {puzzle.board for puzzle in puzzles} <= set(variant_boards(variant, "test"))
    for puzzle in puzzles:
        assert len(puzzle.metadata["solution"]) == puzzle.metadata["length"] >= (12 if hard else 1)
        assert puzzle.play_all(puzzle.metadata["solution"]).solved
    sample = puzzles[::10]
    assert [s.length for s in solve_many(sample)] == [puzzle.metadata["length"] for puzzle in sample]


def test_names():
    assert set(SUITES) == {*DIGESTS, *VARIANTS, "hard"}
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
