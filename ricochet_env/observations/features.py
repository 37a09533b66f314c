"""The `"features"` observation: the planes, and what each robot can do by itself."""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.observations.lone_robot import (
    Scratch,
    distances_from_robot,
    distances_to_goal,
    survey_board,
)
from ricochet_env.observations.planes import PLANES
from ricochet_env.rules.moves import ROBOTS
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, State

FEATURES = (
    *PLANES,
    *(f"landing_{robot}" for robot in ROBOTS),
    *(f"distance_{robot}" for robot in ROBOTS),
    "goal_distance",
)
"""The name of each plane."""

FAR = 15
"""Stands for this many moves or more, or never."""

_LANDING = FEATURES.index("landing_red")
FIRST_DISTANCE = FEATURES.index("distance_red")
_GOAL_DISTANCE = FEATURES.index("goal_distance")


class GoalMaps(NamedTuple):
    """The last `goal_distance` of some rows of a batch, and all that it depends on. No move changes that."""

    distances: np.ndarray
    grids: np.ndarray
    tasks: np.ndarray

    @staticmethod
    def empty(rows: int, cells: int) -> "GoalMaps":
        distances, grids = np.zeros((2, rows, cells), np.uint8)
        return GoalMaps(distances, grids, np.full(rows, -1))


@inline
def _take_over(known: GoalMaps, row: int, grid: np.ndarray, state: State) -> bool:
    """Give a row to this board and goal. Returns whether it had others."""
    task = 2 * widen(state.goal) + state.barriers_stop
    for color in range(MAX_ROBOTS):
        task = 2 * task + may_finish(state, color)
    last_grid, changes = known.grids[row], np.uint8(known.tasks[row] != task)
    for cell in range(len(grid)):
        changes = np.uint8(changes | last_grid[cell] ^ grid[cell])
        last_grid[cell] = grid[cell]
    known.tasks[row] = task
    return changes != 0


@kernel
def write_features(
    grids: np.ndarray,
    trial: np.ndarray,
    scratch: Scratch,
    known: GoalMaps,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the planes that `write_planes` leaves. `trial` is room for one STATE."""
    cells = out.shape[2]
    for index in range(len(states)):
        trial[0] = states[index]  # The search moves its robot about.
        state, planes, row = trial[0], out[index], index % len(known.tasks)
        grid, to_goal, finishers = grids[state.board], known.distances[row], 0
        has_barriers, is_new = survey_board(grid, state, scratch), _take_over(known, row, grid, state)
        for cell in range(cells * is_new):
            to_goal[cell] = FAR
        for color in range(MAX_ROBOTS):
            distances, landings = planes[FIRST_DISTANCE + color], planes[_LANDING + color]
            if (
                is_new and may_finish(state, color) and (has_barriers or not finishers)
            ):  # Else all slide alike.
                finishers += 1
                distances_to_goal(grid, state, color, FAR, distances, scratch)
                for cell in range(cells):
                    to_goal[cell] = min(to_goal[cell], distances[cell])
            if state.cells[color] == ABSENT:
                for cell in range(cells):
                    distances[cell] = FAR
            else:
                distances_from_robot(grid, state, color, FAR, distances, scratch)
            for cell in range(cells):
                landings[cell] = distances[cell] == np.uint8(1)
        for cell in range(cells):
            planes[_GOAL_DISTANCE, cell] = to_goal[cell]
