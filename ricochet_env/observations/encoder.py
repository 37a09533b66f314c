"""Choosing an observation by name, and writing it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ricochet_env.jit.compiling import entry_point
from ricochet_env.observations.features import FAR, FEATURES, FIRST_DISTANCE, GoalMaps, write_features
from ricochet_env.observations.integers import (
    STATE_FIELDS,
    UNNAMED,
    cell_coordinates,
    face_grids,
    state_bounds,
    write_integers,
)
from ricochet_env.observations.lone_robot import Scratch
from ricochet_env.observations.padding import pad_checked_batch
from ricochet_env.observations.planes import PLANES, write_planes
from ricochet_env.rules import checks
from ricochet_env.rules.batches import Batch, check_batch
from ricochet_env.rules.state import MAX_SIDE, STATE

NAMES = {"planes": PLANES, "features": FEATURES, "state": STATE_FIELDS}
"""What each observation holds along its first axis."""

OBSERVATIONS = tuple(NAMES)


def bounds(observation: str, rows: int, cols: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest observation. They also give its shape and dtype."""
    if observation == "state":
        return state_bounds(rows, cols)
    high = np.ones((len(NAMES[observation]), rows, cols), np.uint8)
    high[FIRST_DISTANCE:] = FAR
    return np.zeros_like(high), high


class Encoder:
    """Writes one kind of observation for states on the given grids, which all have `rows` × `cols` cells.

    It is for states that we made ourselves, and checks nothing. `encode` is the way in for all others.
    `episodes` is how many states keep their place in the batch from call to call. It affects only the speed.
    """

    def __init__(self, observation: str, grids: np.ndarray, rows: int, cols: int, episodes: int = 1) -> None:
        grids = np.require(grids, np.uint8, ["C", "W"])
        depth = len(NAMES[observation])
        self._names = np.full((len(grids) if observation == "state" else 0, 4), UNNAMED, np.int16)
        self._shape: tuple[int, ...]
        self._kernel_shape: tuple[int, ...]
        self._dtype: type
        if observation == "state":
            self._shape, self._kernel_shape, self._dtype = (depth,), (depth,), np.int16
            lookups = face_grids(), self._names, cell_coordinates(rows, cols)
            self._kernels = [self._bind(write_integers, grids, *lookups)]
        else:
            self._shape, self._kernel_shape, self._dtype = (depth, rows, cols), (depth, rows * cols), np.uint8
            self._kernels = [self._bind(write_planes, grids)]
        if observation == "features":
            room = np.empty(1, STATE), Scratch.empty(), GoalMaps.empty(episodes, rows * cols)
            self._kernels.append(self._bind(write_features, grids, *room))

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """A new array with the observation of each state. `states` must be contiguous."""
        out = self._empty(len(states))
        for write in self._kernels:
            write(states, out)
        return out.reshape(len(states), *self._shape)

    def watch(self, states: np.ndarray) -> Callable[[], np.ndarray]:
        """A quick function that gives a new observation of the only state in `states`, as it then is."""
        out = self._empty(1)
        kernels, shaped = self._kernels, out.reshape(self._shape)

        def observe() -> np.ndarray:
            for write in kernels:
                write(states, out)
            return shaped.copy()

        return observe

    def forget_board(self, board: int) -> None:
        """Call this after changing a row of the grids."""
        self._names[board : board + 1] = UNNAMED

    def _empty(self, count: int) -> np.ndarray:
        return np.empty((count, *self._kernel_shape), self._dtype)

    def _bind(self, kernel: Any, *lookups: Any) -> Callable[[np.ndarray, np.ndarray], None]:
        return partial(entry_point(kernel, *lookups, np.empty(1, STATE), self._empty(1)), *lookups)


def encode(batch: Batch, observation: str = "planes", size: tuple[int, int] | None = None) -> np.ndarray:
    """The observation of each packed puzzle, just as an environment gives it.

    Boards smaller than `size`, by default the batch's largest, are padded with closed cells.
    """
    observation = checks.choice("observation", observation, OBSERVATIONS)
    batch = check_batch(batch)
    rows, cols = (int(batch.states[side].max(initial=2)) for side in ("rows", "cols"))
    if size is not None:
        rows = checks.integer("size: rows", size[0], rows, MAX_SIDE)
        cols = checks.integer("size: cols", size[1], cols, MAX_SIDE)
    grids, states = pad_checked_batch(batch, rows, cols)
    return Encoder(observation, grids, rows, cols)(states)
