"""One robot's slides as links, and distances along them.

Each slot has two *maps*: by walls alone, and with the other robots standing still.
"""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import opposite, widen
from ricochet_env.jit.compiling import subroutine
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of
from ricochet_env.rules.state import BARRIER, BOTH_AXES, MAX_ROBOTS, State

ANY_HELPER = MAX_ROBOTS
"""An extra slot for a helper of no particular colour or place."""
WALLS_ALONE, ROBOTS_STANDING = range(2)


class Maps(NamedTuple):
    """Slides as links. One past the last token or cell stands for none."""

    order: np.ndarray
    """int16 (views, slots, tokens): each token after the one that it leads to."""
    onward: np.ndarray
    """int16 (views, slots, 2, tokens): the next token of a slide."""
    stop: np.ndarray
    """int16 (views, slots, 2, tokens): the cell where a move ends."""
    blocker: np.ndarray
    """int16 (views, tokens): the cell of a blocker that would stop a robot on the token."""


@subroutine
def link_slides(
    grid: np.ndarray,
    state: State,
    color: int,
    own: int,
    order: np.ndarray,
    onward: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Fill one slot's maps. `own` is the cell of the robot that moves, which does not block it.

    Slides that circle or end on a barrier are left out.
    """
    size, cols = len(grid), widen(state.cols)
    onward[:] = 4 * size
    stop[:] = size
    order[:] = 4 * size
    count = 0
    for end in range(size):
        for arrival in range(4):
            if (
                grid[end] & BARRIER
                or advance(grid, cols, end, arrival, color, state.barriers_stop)[0] != BLOCKED
            ):
                continue
            # Slides are reversible, so walking back from a dead end meets every token that leads to it.
            order[count] = token = 4 * end + arrival
            count += 1
            cell, back, standing_end = end, opposite(arrival), end
            while True:
                taken = False
                for other in range(MAX_ROBOTS):
                    taken |= state.cells[other] == cell
                taken &= cell != own
                setting_off = opposite(back)
                cell, back = advance(grid, cols, cell, back, color, state.barriers_stop)
                if cell == BLOCKED:
                    break
                order[count] = before = 4 * cell + setting_off
                count += 1
                onward[WALLS_ALONE, before] = token
                if taken:
                    standing_end = cell
                else:
                    onward[ROBOTS_STANDING, before] = token
                if end != cell:
                    stop[WALLS_ALONE, before] = end
                if standing_end != cell and not grid[standing_end] & BARRIER:
                    stop[ROBOTS_STANDING, before] = standing_end
                token = before


@subroutine
def measure_from(
    start: int,
    onward: np.ndarray,
    stop: np.ndarray,
    resting: np.ndarray,
    passing: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Breadth-first search on one map: lower `resting` (cells + 1,) and `passing` (tokens + 1,) from FAR."""
    resting[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        cost = resting[cell] + 1
        for first in range(4 * cell, 4 * cell + 4):
            token, end = onward[first], stop[first]
            while token < len(onward) and passing[token] > cost:
                passing[token] = cost
                token = onward[token]
            if end < len(resting) - 1 and resting[end] > cost:
                resting[end], queue[tail] = cost, end
                tail += 1


@subroutine
def measure_to_goal(goal: int, used: int, stop: np.ndarray, to_goal: np.ndarray, which: int) -> None:
    """Lower `to_goal[:, which]` from FAR until nothing changes, for each set of axes from `used` up."""
    to_goal[BOTH_AXES, which, goal] = 0
    for axes in range(BOTH_AXES, used - 1, -1):
        changed = True
        while changed:
            changed = False
            for cell in range(len(stop) // 4):
                best = widen(to_goal[axes, which, cell])
                for direction in range(4):
                    end = np.uint16(stop[4 * cell + direction])
                    best = min(best, to_goal[axes | axis_of(direction), which, end] + 1)
                changed |= best != to_goal[axes, which, cell]
                to_goal[axes, which, cell] = best
