"""Goal-conditioned observations: the goal is taken out of the observation and given beside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ricochet_env.jit.compiling import kernel
from ricochet_env.observations.encoder import NAMES
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import ANY_ROBOT, BOTH_AXES, MAX_ROBOTS


def goal_size(rows: int, cols: int) -> int:
    """A goal is three 0/1 parts in a row: which robots, which row, and which column."""
    return MAX_ROBOTS + rows + cols


def reaches(achieved_goal: Any, desired_goal: Any) -> Any:
    """Whether goals, or batches of them, overlap in all three parts."""
    return (np.asarray(achieved_goal) * np.asarray(desired_goal)).sum(axis=-1) == 3


class GoalSplitter:
    def __init__(self, observation: str, rows: int, cols: int) -> None:
        self._hidden = np.flatnonzero([name.startswith("goal") for name in NAMES[observation]])
        self._size = goal_size(rows, cols)

    def __call__(self, observations: np.ndarray, states: np.ndarray) -> dict[str, np.ndarray]:
        """Takes over `observations`, a batch, and blanks the goal in it."""
        observations[:, self._hidden] = 0
        achieved, desired = (np.zeros((len(states), self._size), np.uint8) for _ in range(2))
        _write_goals(states, achieved, desired)
        return {"achieved_goal": achieved, "desired_goal": desired, "observation": observations}


@kernel
def _write_goals(states: np.ndarray, achieved: np.ndarray, desired: np.ndarray) -> None:
    for index in range(len(states)):
        state = states[index]
        # The achieved goal follows the goal's robot. For the vortex: the one on it, or else the first.
        followed = -1
        for color in range(MAX_ROBOTS):
            if may_finish(state, color):
                desired[index, color] = 1
                if followed < 0 or state.cells[color] == state.goal:
                    followed = color
        achieved[index, followed] = not state.must_turn or state.axes[followed] == BOTH_AXES
        for goals, cell in ((achieved, state.cells[followed]), (desired, state.goal)):
            goals[index, MAX_ROBOTS + cell // state.cols] = 1
            goals[index, MAX_ROBOTS + state.rows + cell % state.cols] = 1


def with_goal(parts: Mapping[str, Any], observation: str, rows: int) -> np.ndarray:
    """A batch of goal-conditioned observations as plain ones, each with its `desired_goal`."""
    whole, desired = np.array(parts["observation"]), np.asarray(parts["desired_goal"]) > 0
    row, col = np.nonzero(desired[:, MAX_ROBOTS:])[1].reshape(-1, 2).T
    finishers, names, col = desired[:, :MAX_ROBOTS], NAMES[observation], col - rows
    if observation == "state":
        robot = np.where(finishers.sum(axis=1) == 1, finishers.argmax(axis=1), ANY_ROBOT)
        whole[:, names.index("goal_row") : names.index("goal_robot") + 1] = np.column_stack([row, col, robot])
    else:
        whole[np.arange(len(whole)), names.index("goal_cell"), row, col] = 1
        robots = whole[:, names.index("robot_red") :][:, :MAX_ROBOTS]
        whole[:, names.index("goal_robot")] = (robots * finishers[:, :, None, None]).sum(axis=1)
    return whole
