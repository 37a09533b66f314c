"""Which split a generated board belongs to."""

import numpy as np

from ricochet_env.rules import SPLITS, Board
from ricochet_env.rules.chance import scramble
from ricochet_env.rules.jit import kernel, subroutine
from ricochet_env.rules.state import EAST, SOUTH

_TRAIN, _VAL, _TEST = map(SPLITS.index, ("train", "val", "test"))


@subroutine
def split_number(grid: np.ndarray, rows: int, cols: int, sums: np.ndarray) -> int:
    """An index into SPLITS: a tenth of all boards each for validation and test. `sums` is 8 uint64 to spare.

    It hashes the walls as each of the eight symmetries sees them and adds those up, so that a board and
    its mirror image share a split. A board without walls is for training.
    """
    for view in range(8):
        sums[view] = 0
    for row in range(rows):
        for col in range(cols):
            east = grid[row * cols + col] >> EAST & 1 and col < cols - 1
            south = grid[row * cols + col] >> SOUTH & 1 and row < rows - 1
            for side in range(0 if east else 1, 2 if south else 1):
                # The wall's middle, in half cells from each border.
                top, left = 2 * row + 1 + side, 2 * col + 2 - side
                for view in range(4):
                    down = (2 * rows - top if view & 1 else top) << 8 | rows
                    across = (2 * cols - left if view & 2 else left) << 8 | cols
                    sums[view] += scramble(np.uint64(down << 16 | across))
                    sums[view + 4] += scramble(np.uint64(across << 16 | down))
    total = np.uint64(0)
    for view in range(8):
        total += scramble(sums[view])
    tenth = np.int64(scramble(total) % np.uint64(10))
    return _TEST if tenth == 9 else _VAL if tenth == 8 else _TRAIN


@kernel
def _split_number(grid: np.ndarray, rows: int, cols: int, sums: np.ndarray) -> int:
    return split_number(grid, rows, cols, sums)


def generated_split(board: Board) -> str:
    """The only split in which a `PuzzleGenerator` can make up this board's walls, turned or mirrored."""
    grid = np.frombuffer(bytearray(board.grid), np.uint8)
    return SPLITS[_split_number(grid, board.rows, board.cols, np.empty(8, np.uint64))]
