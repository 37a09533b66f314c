"""Puzzles as plain arrays, the form in which kernels see them.

A *grid* is one byte per cell, row by row. Bits 0-3 are the walls to the N, E, S and W, bits 4-5
the barrier's slant (0 for none), and bits 6-7 its colour. A *cell* is `row * cols + col`.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ricochet_env.rules.errors import PuzzleError

NORTH, EAST, SOUTH, WEST = range(4)
WALLS = 0b1111
SLASH = 1 << 4
BACKSLASH = 2 << 4
BARRIER = SLASH | BACKSLASH
COLOR_SHIFT = 6
BARRIER_COLOR = 3 << COLOR_SHIFT

MAX_ROBOTS = 5
MAX_SIDE = 32
MAX_CELLS = MAX_SIDE * MAX_SIDE
ABSENT = -1
ANY_ROBOT = 5

VERTICAL, HORIZONTAL, BOTH_AXES = 1, 2, 3

NO_CHECKSUM = 0

# The fields leave no gap, since NumPy fills gaps with garbage: equal states have equal bytes.
STATE = np.dtype(
    [
        ("board", np.int32),  # a row of the batch's grids
        ("cells", np.int16, MAX_ROBOTS),  # by colour; ABSENT where there is no such robot
        ("goal", np.int16),
        ("goal_robot", np.uint8),  # a colour, or ANY_ROBOT
        ("axes", np.uint8, MAX_ROBOTS),  # by colour; 0 unless must_turn is on and the robot may finish
        ("rows", np.uint8),
        ("cols", np.uint8),
        ("barriers_stop", np.bool_),
        ("must_turn", np.bool_),
        ("checksum", np.uint16),  # of the grid that the state was made for, or NO_CHECKSUM
    ],
    align=True,
)

# One STATE element. Kernels read its fields as attributes, which NumPy's types cannot express.
State: TypeAlias = Any


class Batch(NamedTuple):
    """Many puzzles, which may share boards.

    It is a pair of arrays, so `len` and slices see those two. Use `size`, `take` and `join` for the puzzles.
    """

    grids: np.ndarray
    """uint8 (boards, cells), padded to the largest board."""
    states: np.ndarray
    """STATE (puzzles,)."""

    @property
    def size(self) -> int:
        """The number of puzzles."""
        return len(self.states)

    def take(self, rows: Any) -> "Batch":
        """Copies of some puzzles, chosen by an index, a slice, a list or a mask. The grids are shared."""
        try:
            states = self.states[rows]
        except (IndexError, KeyError, ValueError) as error:
            raise PuzzleError(f"rows: {error}") from None
        if states.dtype != self.states.dtype:
            raise PuzzleError("rows: expected an index, a slice, a list of indices or a mask")
        return Batch(self.grids, np.asarray(states).flatten())

    @staticmethod
    def join(batches: "Iterable[Batch]") -> "Batch":
        """The puzzles of several batches, in order. Each board in use is stored once, as `pack` does."""
        from ricochet_env.rules.batches import join_batches  # That module is built on this one.

        return join_batches(batches)
