"""Puzzles as plain arrays, the form in which kernels see them.

A *grid* is one byte per cell, row by row. Bits 0-3 are the walls to the N, E, S and W, bits 4-5
the barrier's slant (0 for none), and bits 6-7 its colour. A *cell* is `row * cols + col`.
"""

from typing import Any, TypeAlias

import numpy as np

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
