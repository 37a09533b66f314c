"""Which board is which, however it is turned or mirrored, and which split it belongs to."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules import SPLITS, Batch, Board, variant_boards
from ricochet_env.rules.batches import distinct_boards, stack_grids
from ricochet_env.rules.board import STANDARD_SIDE
from ricochet_env.rules.chance import scramble
from ricochet_env.rules.mini import MINI_SIDE
from ricochet_env.rules.state import EAST, SOUTH, WALLS

ALL = "all"
"""As a split: all three."""

_VARIANT_OF_SIDE = {STANDARD_SIDE: "full", MINI_SIDE: "mini"}


@subroutine
def board_key(grid: np.ndarray, rows: int, cols: int, sums: np.ndarray) -> np.uint64:
    """A board's identity: the sum of its walls' hashes as each of the eight symmetries sees them.

    Barriers and targets have no part in it, and all boards without walls are one. `sums` is scratch.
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
    return total


@inline
def hashed_split(key: Any) -> Any:
    """For a key or an array, an index into SPLITS. Eight in ten are train, as is a board without walls."""
    tenth = np.int64(scramble(key) % np.uint64(10))
    return (tenth > 7) * (tenth - 7)


@kernel
def _write_keys(grids: np.ndarray, boards: np.ndarray, sums: np.ndarray, keys: np.ndarray) -> None:
    for index in range(len(keys)):
        keys[index] = board_key(grids[boards[index, 0]], boards[index, 1], boards[index, 2], sums)


def _keys(grids: np.ndarray, boards: list[tuple[int, int, int]]) -> np.ndarray:
    keys = np.empty(len(boards), np.uint64)
    _write_keys(grids, np.array(boards, np.int64).reshape(-1, 3), np.empty(8, np.uint64), keys)
    return keys


def keys_of(boards: Sequence[Board]) -> np.ndarray:
    """uint64 (boards,)."""
    sizes = [(row, board.rows, board.cols) for row, board in enumerate(boards)]
    return _keys(stack_grids(board.grid for board in boards), sizes)


def board_keys(batch: Batch) -> np.ndarray:
    """uint64 (puzzles,): equal where two puzzles share a board."""
    boards, indices = distinct_boards(batch.states)
    return _keys(batch.grids, boards)[indices]


@functools.cache
def _variant_splits(variant: str) -> dict[int, int]:
    by_split = (keys_of(variant_boards(variant, split)).tolist() for split in SPLITS)
    return {key: number for number, keys in enumerate(by_split) for key in keys}


def _split_numbers(keys: np.ndarray, sides: Iterable[int]) -> np.ndarray:
    numbers = hashed_split(keys)
    for side in _VARIANT_OF_SIDE.keys() & set(sides):
        listed = _variant_splits(_VARIANT_OF_SIDE[side])
        numbers = np.fromiter(map(listed.get, keys.tolist(), numbers.tolist()), np.int64)
    return numbers


def splits_of(batch: Batch) -> np.ndarray:
    """str (puzzles,): `split_of` each puzzle's board."""
    return np.array(SPLITS)[_split_numbers(board_keys(batch), batch.states["rows"].tolist())]


def split_of(board: Board) -> str:
    """A board's split. A variant's boards have theirs, turned or mirrored too; others get one by a hash."""
    return SPLITS[_split_numbers(keys_of([board]), [board.rows])[0]]


def is_real_game(batch: Batch) -> bool:
    """Whether all the puzzles are on real boards, with the goal in a corner as a target is."""
    walls = batch.grids[batch.states["board"], batch.states["goal"]] & WALLS
    return (
        bool((np.bitwise_count(walls) >= 2).all())
        and set(board_keys(batch).tolist()) <= _variant_splits("full").keys()
    )


def generated_split(board: Board) -> str:
    """The only split in which a `PuzzleGenerator` can make up this board's walls, turned or mirrored."""
    return SPLITS[hashed_split(keys_of([board]))[0]]


class Boards(NamedTuple):
    """The boards of some splits, less those with certain keys."""

    splits: tuple[str, ...] = SPLITS
    left_out: frozenset[int] = frozenset()

    def hold(self, batch: Batch) -> np.ndarray:
        """bool (puzzles,)."""
        # NumPy 2.0's own choice of method overflows on such large keys.
        held = ~np.isin(board_keys(batch), np.fromiter(self.left_out, np.uint64), kind="sort")
        return held if self.splits == SPLITS else held & np.isin(splits_of(batch), self.splits)

    def __str__(self) -> str:
        return f"{' or '.join(self.splits)} boards" + (" that are not held out" if self.left_out else "")


ANY_BOARD = Boards()
