"""Where one robot can get while no other moves."""

import numpy as np

from ricochet_env.rules.bits import opposite, widen
from ricochet_env.rules.jit import subroutine
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of, slide
from ricochet_env.rules.state import BARRIER, State

_AXES_SHIFT = 10  # A queue entry is a cell, with the axes used on the way there above it.
_CELL_MASK = (1 << _AXES_SHIFT) - 1


@subroutine
def distances_from_robot(
    grid: np.ndarray, state: State, color: int, far: int, distances: np.ndarray, queue: np.ndarray
) -> int:
    """The moves that a robot needs to rest on each cell, or `far`. The others stand still and block it.

    Returns the axes that one of its shortest ways to the goal uses, or 0 if that is `far`.
    """
    for cell in range(len(distances)):
        distances[cell] = far
    start = queue[0] = state.cells[color]
    distances[start] = 0
    head, tail, goal_axes = 0, 1, 0
    while head < tail:
        at = state.cells[color] = queue[head] & _CELL_MASK
        for direction in range(4):
            end = slide(grid, state.cols, state.cells, color, direction, state.barriers_stop)
            if end >= 0 and distances[end] > distances[at] + 1:
                distances[end] = distances[at] + 1
                axes = queue[head] >> _AXES_SHIFT | axis_of(direction)
                queue[tail] = end | axes << _AXES_SHIFT
                tail += 1
                if end == state.goal:
                    goal_axes = axes
        head += 1
    state.cells[color] = start
    return goal_axes


@subroutine
def distances_to_goal(
    grid: np.ndarray, state: State, color: int, far: int, distances: np.ndarray, queue: np.ndarray
) -> None:
    """The moves that a robot needs from each cell to the goal on an otherwise empty board, or `far`."""
    for cell in range(len(distances)):
        distances[cell] = far
    queue[0] = state.goal
    distances[state.goal] = 0
    head, tail = 0, 0 if grid[state.goal] & BARRIER else 1
    while head < tail:
        end = widen(queue[head])
        head += 1
        for arrival in range(4):
            if advance(grid, state.cols, end, arrival, color, state.barriers_stop)[0] != BLOCKED:
                continue
            # Slides are reversible: every cell on the way back is one move from `end`.
            at, heading = advance(grid, state.cols, end, opposite(arrival), color, state.barriers_stop)
            while at != BLOCKED:
                if not grid[at] & BARRIER and distances[at] > distances[end] + 1:
                    distances[at] = distances[end] + 1
                    queue[tail] = at
                    tail += 1
                at, heading = advance(grid, state.cols, at, heading, color, state.barriers_stop)
