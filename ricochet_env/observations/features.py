"""The `"features"` observation: the planes, and what each robot can do by itself."""

import numpy as np

from ricochet_env.observations.lone_robot import (
    Scratch,
    distances_from_robot,
    distances_to_goal,
    survey_board,
)
from ricochet_env.observations.planes import PLANES
from ricochet_env.rules.jit import kernel
from ricochet_env.rules.moves import ROBOTS
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS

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


@kernel
def write_features(
    grids: np.ndarray, trial: np.ndarray, scratch: Scratch, states: np.ndarray, out: np.ndarray
) -> None:
    """Fill the planes that `write_planes` leaves. `trial` is room for one STATE."""
    cells = out.shape[2]
    for index in range(len(states)):
        trial[0] = states[index]  # The search moves its robot about.
        state, planes = trial[0], out[index]
        grid, to_goal, finishers = grids[state.board], planes[_GOAL_DISTANCE], 0
        has_barriers = survey_board(grid, state, scratch)
        for cell in range(cells):
            to_goal[cell] = FAR
        for color in range(MAX_ROBOTS):
            distances, landings = planes[FIRST_DISTANCE + color], planes[_LANDING + color]
            if may_finish(state, color) and (has_barriers or not finishers):  # Else all slide alike.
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
