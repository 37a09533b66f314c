"""Straight slides as bit scans. A slide that meets a barrier is left to `rules.sliding`.

*Stops* is an int64 array (4, MAX_SIDE). For each direction and each column or row along it, it has a bit for
each cell beyond which a slide does not simply go on: before a wall or a robot, or on a barrier.
"""

import numpy as np

from ricochet_env.jit.bits import highest_bit, lowest_bit, widen
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.state import BARRIER, EAST, MAX_SIDE, NORTH, SOUTH, WEST


@subroutine
def find_stops(grid: np.ndarray, rows: int, cols: int, stops: np.ndarray) -> bool:
    """For a board without robots. Returns whether it has a barrier."""
    for col in range(cols):
        stops[SOUTH, col] = 0
    contents = 0
    for row in range(rows):
        east = 0
        for col in range(cols):
            content = widen(grid[np.uint64(row * cols + col)])
            east |= (content >> EAST & 1) << col
            stops[SOUTH, np.uint64(col)] |= (content >> SOUTH & 1) << row
            contents |= content
        # A wall has two sides, so the stops to the west and north follow from the others.
        stops[EAST, row], stops[WEST, row] = east, east << 1 | 1
    for col in range(cols):
        stops[NORTH, col] = stops[SOUTH, col] << 1 | 1
    for cell in range(rows * cols if contents & BARRIER else 0):
        if grid[cell] & BARRIER:
            row, col = cell // cols, cell % cols
            for direction in range(4):
                stops[direction, row if direction & 1 else col] |= 1 << (col if direction & 1 else row)
    return contents & BARRIER != 0


@inline
def copy_stops(source: np.ndarray, stops: np.ndarray) -> None:
    for direction in range(4):
        for line in range(MAX_SIDE):
            stops[direction, line] = source[direction, line]


@inline
def add_robot(stops: np.ndarray, row: int, col: int) -> None:
    stops[NORTH, col] |= 2 << row
    stops[SOUTH, col] |= 1 << row >> 1
    stops[WEST, row] |= 2 << col
    stops[EAST, row] |= 1 << col >> 1


@inline
def run_end(stops: np.ndarray, row: int, col: int, direction: int) -> tuple[int, int]:
    """The row and column of the first stop from a cell on, which may be that cell."""
    line, along = (row, col) if direction & 1 else (col, row)
    bits = widen(stops[direction, np.uint64(line)])
    if direction == EAST or direction == SOUTH:  # noqa: SIM109
        along += lowest_bit(bits >> along)
    else:
        along = highest_bit(bits & (2 << along) - 1)
    return (row, along) if direction & 1 else (along, col)
