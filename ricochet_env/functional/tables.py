"""A pool of solved puzzles as plain arrays, which is all that the array code knows of the game."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from ricochet_env.envs.returns import Returns
from ricochet_env.functional.exact import FAR, Array, Swept, positions_of
from ricochet_env.functional.rails import lay_rails
from ricochet_env.observations import PLANES, STATE_FIELDS
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.rules import ROBOTS, Batch
from ricochet_env.rules.play import landings
from ricochet_env.rules.sliding import axis_of
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, COLOR_SHIFT, MAX_ROBOTS
from ricochet_env.solver.jobs import NO_SOLUTION

ROBOT_FIELDS = ("row", "col", "axes")
LONGEST_VALUED = 4094
_CHUNK = 1024
_LEAST_ROOM = 2048


class Statics(NamedTuple):
    """What is fixed when the step is compiled."""

    observation: str
    returns: Returns
    labels: str
    rows: int
    cols: int
    robots: int
    has_barriers: bool
    has_must_turn: bool
    lookup: bool
    """Whether the length of every position is at hand."""
    draws_positions: bool
    """Whether a reset draws from all the positions of a sweep."""
    solves_levels: bool
    no_levels: str | None
    """Why no level can be made in compiled code."""

    def shape(self) -> tuple[int, ...]:
        """Of an observation. Not a property, which torch 2.8 cannot compile on a named tuple."""
        return (len(STATE_FIELDS),) if self.observation == "state" else (len(PLANES), self.rows, self.cols)

    def spaces(self) -> tuple[Box, Discrete]:
        low, high = bounds(self.observation, self.rows, self.cols)
        return Box(low, high, dtype=low.dtype.type), Discrete(4 * self.robots)


class Pool(NamedTuple):
    """Robots are in action order, and a puzzle with fewer has ABSENT in the others' places."""

    # For each level:
    cells: Array
    """int32 (levels, robots)."""
    axes: Array
    landings: Array
    """int32 (levels, robots, 4)."""
    colors: Array
    may_finish: Array
    must_turn: Array
    goal: Array
    optimal_length: Array
    rail_row: Array
    """int32 (levels, robots): each robot's row of `rails`."""
    fixed_row: Array
    lengths_row: Array
    # Shared between levels:
    rails: Array
    fixed: Array
    """What no move changes: `"state"` without its robots, or the board's planes and then the rules'."""
    lengths: Array
    """int16 (rows, positions), unless there is a sweep or no look-up."""


class WallSettings(NamedTuple):
    """A generator's settings for random walls. They are arrays, so that others need no compiling."""

    ranges: Array
    """(4, 2): the least and the greatest rows, columns, robots and density."""
    square: Array
    anywhere: Array
    vortex: Array
    split: Array
    rules: Array
    """`must_turn` and `barriers_stop`."""
    lengths: Array
    """The least and the greatest optimal length that will do."""


class Tables(NamedTuple):
    pool: Pool
    swept: Swept | None
    recipe: WallSettings | None
    max_steps: Array
    length_range: Array
    worth: Array
    """float32: an action's Q* before shaping, by the length after it. The last is for -1."""
    # Constants, so that they are on the same device:
    counting: Array
    one_hot: Array
    """uint8 (1 + cells, cells): an empty plane, and one for each cell."""
    axis_bits: Array
    field_colors: Array
    """For each integer of `"state"`: the robot that it is about, or MAX_ROBOTS."""
    field_shifts: Array
    """Likewise 8 times its index in ROBOT_FIELDS."""

    def map(self, convert: Callable[[np.ndarray], Array]) -> "Tables":
        def converted(part: Array) -> Array:
            return type(part)(*map(convert, part)) if isinstance(part, tuple) else convert(part)

        return Tables._make(None if part is None else converted(part) for part in self)


def constants(layout: Statics) -> dict[str, np.ndarray]:
    fields = {
        f"{robot}_{name}": (color, 8 * byte)
        for color, robot in enumerate(ROBOTS)
        for byte, name in enumerate(ROBOT_FIELDS)
    }
    colors, shifts = zip(*(fields.get(name, (MAX_ROBOTS, 0)) for name in STATE_FIELDS), strict=True)
    integers = {
        "counting": np.arange(4 * MAX_ROBOTS),
        "axis_bits": [axis_of(direction) for direction in range(4)],
        "field_colors": colors,
        "field_shifts": shifts,
    }
    cells = layout.rows * layout.cols
    plain = layout.returns._replace(reward="step") if layout.returns.reward == "shaped" else layout.returns
    worth = plain.of_actions(np.ones(1), np.append(np.arange(LONGEST_VALUED + 1), -1)[None])[0]
    return {name: np.array(each, np.int32) for name, each in integers.items()} | {
        "worth": worth.astype(np.float32),
        "one_hot": np.eye(1 + cells, cells, -1, np.uint8),
    }


def make_pool(batch: Batch, optima: np.ndarray, layout: Statics, solves: bool) -> Pool:
    states, level = batch.states, np.arange(batch.size)[:, None]
    order = np.argsort(states["cells"] == ABSENT, axis=1, kind="stable")[:, : layout.robots]
    cells, goal_robot = states["cells"][level, order], states["goal_robot"][:, None]
    may_finish = (cells != ABSENT) & ((goal_robot == order) | (goal_robot == ANY_ROBOT))
    rail_row, rails = _rails(batch, order, layout)
    fixed_row, fixed = _fixed_parts(batch, layout)
    lengths_row, lengths = (
        _all_lengths(batch, cells != ABSENT, may_finish, layout) if solves else (level[:, 0], None)
    )
    integers = {
        "cells": cells,
        "axes": states["axes"][level, order],
        "landings": np.maximum(landings(batch).reshape(-1, MAX_ROBOTS, 4)[level, order], ABSENT),
        "colors": np.where(cells == ABSENT, ABSENT, order),
        "goal": states["goal"],
        "optimal_length": optima,
        "rail_row": rail_row,
        "fixed_row": fixed_row,
        "lengths_row": lengths_row,
    }
    return Pool(
        **{name: np.array(values, np.int32) for name, values in integers.items()},
        may_finish=may_finish,
        must_turn=states["must_turn"].copy(),
        rails=rails,
        fixed=fixed,
        lengths=np.zeros((1, 0), np.int16) if lengths is None else lengths,
    )


def _with_room(rows: np.ndarray, most: int) -> np.ndarray:
    """So that like pools have equal shapes, however many of their puzzles happen to share a board."""
    count = min(most, max(_LEAST_ROOM, 1 << (len(rows) - 1).bit_length()))
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]), rows.dtype)])


def _rails(batch: Batch, colors: np.ndarray, layout: Statics) -> tuple[np.ndarray, np.ndarray]:
    """One row for each way to slide on each board. A colour without a barrier slides as silver does."""
    grids, states = batch
    own_barriers = [(grids & BARRIER > 0) & (grids >> COLOR_SHIFT == color) for color in range(MAX_ROBOTS)]
    has_own, boards = np.stack([each.any(axis=1) for each in own_barriers], 1), states["board"][:, None]
    kinds = np.where(has_own[boards, colors], colors, MAX_ROBOTS - 1)
    shape = len(grids), MAX_ROBOTS, 2
    ways = np.ravel_multi_index((boards, kinds, states["barriers_stop"][:, None].astype(int)), shape)
    distinct, rows = np.unique(ways, return_inverse=True)
    board, kind, stop = np.unravel_index(distinct, shape)
    rails = lay_rails(grids[board], layout.cols, kind, stop.astype(bool))
    most = ways.size if layout.has_barriers else batch.size
    return rows.reshape(ways.shape), _with_room(rails, most).reshape(-1, 2, 4)


def _fixed_parts(batch: Batch, layout: Statics) -> tuple[np.ndarray, np.ndarray]:
    """They are cut from the native environment's own observations."""
    encode, states = Encoder(layout.observation, batch.grids, layout.rows, layout.cols), batch.states
    if layout.observation == "state":
        bare = states.copy()
        bare["cells"], bare["axes"] = ABSENT, 0
        return np.arange(batch.size), encode(bare)
    games = 4 * states["board"].astype(int) + 2 * states["must_turn"] + states["barriers_stop"]
    _, firsts, rows = np.unique(games, return_index=True, return_inverse=True)
    kept = [*range(PLANES.index("robot_red")), *range(PLANES.index("must_turn"), len(PLANES))]
    parts = [encode(states[firsts[at : at + _CHUNK]])[:, kept] for at in range(0, len(firsts), _CHUNK)]
    return rows, _with_room(np.concatenate(parts).reshape(len(firsts), len(kept), -1), batch.size)


def _all_lengths(
    batch: Batch, present: np.ndarray, finishes: np.ndarray, layout: Statics
) -> tuple[np.ndarray, np.ndarray]:
    states, positions = batch.states, (layout.rows * layout.cols) ** layout.robots
    games = np.column_stack([states["board"], states["goal"], present, finishes])
    _, firsts, rows = np.unique(games, axis=0, return_index=True, return_inverse=True)
    lengths = np.zeros((batch.size, positions), np.int16)
    for row, level in enumerate(firsts):
        grid = batch.grids[states["board"][level]].reshape(layout.rows, layout.cols)
        found, successors = positions_of(np, grid, present[level], finishes[level], states["goal"][level])
        while (found != lengths[row]).any():
            lengths[row] = found
            for after in successors:
                np.minimum(found, found.take(after) + 1, out=found)
    lengths[lengths == FAR] = NO_SOLUTION
    return rows.ravel(), lengths
