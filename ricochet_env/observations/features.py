"""The `"features"` observation: the planes, and what each robot can do by itself."""

import numpy as np

from ricochet_env.observations.lone_robot import distances_from_robot, distances_to_goal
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
    grids: np.ndarray, scratch: np.ndarray, queue: np.ndarray, states: np.ndarray, out: np.ndarray
) -> None:
    """Fill the planes that `write_planes` leaves. `scratch` is one STATE, `queue` an int16 per cell."""
    cells = out.shape[2]
    for index in range(len(states)):
        scratch[0] = states[index]  # The search moves its robot about.
        state, planes = scratch[0], out[index]
        grid = grids[state.board]
        to_goal = planes[_GOAL_DISTANCE]
        for cell in range(cells):
            to_goal[cell] = FAR
        for color in range(MAX_ROBOTS):
            distances, landings = planes[FIRST_DISTANCE + color], planes[_LANDING + color]
            if may_finish(state, color):
                distances_to_goal(grid, state, color, FAR, distances, queue)
                for cell in range(cells):
                    to_goal[cell] = min(to_goal[cell], distances[cell])
            if state.cells[color] == ABSENT:
                for cell in range(cells):
                    distances[cell] = FAR
            else:
                distances_from_robot(grid, state, color, FAR, distances, queue)
            for cell in range(cells):
                landings[cell] = distances[cell] == 1
