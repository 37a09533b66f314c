"""A pool of solved puzzles as plain arrays, which is all that the array code knows of the game."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from ricochet_env.envs.engine import step_limit
from ricochet_env.envs.limits import DefaultLimit
from ricochet_env.envs.settings import Settings, read_settings
from ricochet_env.envs.stepping import SLOT
from ricochet_env.envs.suppliers import make_supplier, open_source
from ricochet_env.functional.rails import lay_rails
from ricochet_env.observations import PLANES, STATE_FIELDS
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.puzzles import PuzzleList
from ricochet_env.puzzles.ranges import LengthRange, moves_allowed
from ricochet_env.rules import ROBOTS, Batch, Puzzle, RicochetError, checks
from ricochet_env.rules.play import landings
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, COLOR_SHIFT, MAX_ROBOTS
from ricochet_env.solver.jobs import NOT_FOUND

DEFAULT_LEVELS = 10_000
ROBOT_FIELDS = ("row", "col", "axes")
_CHOICES = {"observation": ("planes", "state"), "reward": ("step", "sparse"), "labels": ("start", "none")}
_LEFT_OUT = (
    "puzzles",
    "goal_conditioned",
    "gamma",
    "shaping_cap",
    "render_mode",
    "rounds",
    "optimal_actions",
)
_KEYWORDS = (*(name for name in Settings._fields if name not in _LEFT_OUT), "max_episode_steps")
_MOST_STEPS = 2**31 - 1
_CHUNK = 1024

Array = Any
"""Of NumPy, JAX or torch."""


class Layout(NamedTuple):
    """What is fixed when the step is compiled."""

    observation: str
    reward: str
    max_steps: int
    rows: int
    cols: int
    robots: int
    has_barriers: bool
    has_must_turn: bool

    def spaces(self) -> tuple[Box, Discrete]:
        low, high = bounds(self.observation, self.rows, self.cols)
        return Box(low, high, dtype=low.dtype.type), Discrete(4 * self.robots)


class Tables(NamedTuple):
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
    """int32 (levels, robots): each robot's row of `rails` and `cell_at`."""
    fixed_row: Array
    """int32 (levels,): its row of `fixed`."""
    # Shared between levels:
    rails: Array
    cell_at: Array
    fixed: Array
    """What no move changes: `"state"` without its robots, or the board's planes and then the rules'."""
    # Constants, so that they are on the same device:
    counting: Array
    offsets: Array
    axis_bits: Array
    field_colors: Array
    """For each integer of `"state"`: the robot that it is about, or MAX_ROBOTS."""
    field_shifts: Array
    """Likewise 8 times its index in ROBOT_FIELDS."""


def open_pool(puzzles: Any, keywords: dict[str, Any]) -> tuple[Tables, Layout, list[Puzzle]]:
    keywords = dict(checks.fields("keywords", keywords, (), _KEYWORDS))
    max_steps = keywords.pop("max_episode_steps", None)
    for name, choices in _CHOICES.items():
        checks.choice(name, keywords.get(name, choices[0]), choices)
    settings = read_settings(keywords)
    if puzzles is not None and "variant" in keywords:
        raise RicochetError("variant: it says what to deal, so it cannot go with puzzles")
    source = open_source(settings, puzzles)
    if settings.levels is None and not isinstance(source, PuzzleList):
        settings = settings._replace(levels=DEFAULT_LEVELS)
    supplier = make_supplier(settings, source, LengthRange.checked(settings.min_length, settings.max_length))

    slots = np.zeros(len(supplier.supply.levels), SLOT)
    slots["level"] = supplier.supply.levels
    batch = Batch(supplier.grids, supplier.supply.puzzles[slots["level"]])
    lengths = np.full(batch.size, NOT_FOUND) if settings.labels == "none" else supplier.lengths(batch, slots)
    max_steps = min(step_limit(max_steps, DefaultLimit(moves_allowed(supplier.longest()))), _MOST_STEPS)
    layout = Layout(
        *(settings.observation, settings.reward, max_steps, supplier.rows, supplier.cols, supplier.robots),
        has_barriers=bool((batch.grids & BARRIER).any()),
        has_must_turn=bool(batch.states["must_turn"].any()),
    )
    return _tables(batch, lengths, layout), layout, [supplier.source[level] for level in slots["level"]]


def _tables(batch: Batch, lengths: np.ndarray, layout: Layout) -> Tables:
    states, level = batch.states, np.arange(batch.size)[:, None]
    order = np.argsort(states["cells"] == ABSENT, axis=1, kind="stable")[:, : layout.robots]
    cells, goal_robot = states["cells"][level, order], states["goal_robot"][:, None]
    ends = landings(batch).reshape(-1, MAX_ROBOTS, 4)[level, order]
    rail_row, rails, cell_at = _rails(batch, order, layout.cols)
    fixed_row, fixed = _fixed_parts(batch, layout)
    fields = {
        f"{robot}_{name}": (color, 8 * byte)
        for color, robot in enumerate(ROBOTS)
        for byte, name in enumerate(ROBOT_FIELDS)
    }
    field_colors, field_shifts = zip(
        *(fields.get(name, (MAX_ROBOTS, 0)) for name in STATE_FIELDS), strict=True
    )
    integers = {
        "cells": cells,
        "axes": states["axes"][level, order],
        "landings": np.maximum(ends, ABSENT),
        "colors": np.where(cells == ABSENT, ABSENT, order),
        "goal": states["goal"],
        "optimal_length": lengths,
        "rail_row": rail_row,
        "fixed_row": fixed_row,
        "counting": np.arange(max(layout.rows * layout.cols, 4 * MAX_ROBOTS)),
        "offsets": [offset(direction, layout.cols) for direction in range(4)],
        "field_colors": field_colors,
        "field_shifts": field_shifts,
        "axis_bits": [axis_of(direction) for direction in range(4)],
    }
    return Tables(
        **{name: np.array(values, np.int32) for name, values in integers.items()},
        may_finish=(cells != ABSENT) & ((goal_robot == order) | (goal_robot == ANY_ROBOT)),
        must_turn=states["must_turn"].copy(),
        rails=rails,
        cell_at=cell_at,
        fixed=fixed,
    )


def _rails(batch: Batch, colors: np.ndarray, cols: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row for each way to slide on each board. A colour without a barrier slides as silver does."""
    grids, states = batch
    own_barriers = [(grids & BARRIER > 0) & (grids >> COLOR_SHIFT == color) for color in range(MAX_ROBOTS)]
    has_own, boards = np.stack([each.any(axis=1) for each in own_barriers], 1), states["board"][:, None]
    kinds = np.where(has_own[boards, colors], colors, MAX_ROBOTS - 1)
    shape = len(grids), MAX_ROBOTS, 2
    ways = np.ravel_multi_index((boards, kinds, states["barriers_stop"][:, None].astype(int)), shape)
    distinct, rows = np.unique(ways, return_inverse=True)
    board, kind, stop = np.unravel_index(distinct, shape)
    return rows.reshape(ways.shape), *lay_rails(grids[board], cols, kind, stop.astype(bool))


def _fixed_parts(batch: Batch, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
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
    return rows, np.concatenate(parts).reshape(len(firsts), len(kept), -1)
