"""The network's input: what each robot can do by itself. No part of it moves two robots.

A puzzle has one *view* for each robot that may finish, in which that robot has slot 0. A *token* is
a cell and a heading, `4 * cell + heading`: a place where a robot could stop against a blocker ahead.
"""

from typing import NamedTuple

import numpy as np

from ricochet_agents.network.maps import (
    ANY_HELPER,
    ROBOTS_STANDING,
    WALLS_ALONE,
    Maps,
    link_slides,
    measure_from,
    measure_to_goal,
)
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.play import landing
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, BOTH_AXES, MAX_ROBOTS, Batch, State

FAR = 12
"""Stands for this many moves or more, or never."""

TOKEN_FEATURES = 24
_TOKEN_DISTANCES = 18
ACTION_FEATURES = 10

_SILVER = MAX_ROBOTS - 1


class Views(NamedTuple):
    puzzle: np.ndarray
    """int64 (views,): the puzzle's row in the batch."""
    colors: np.ndarray
    """int64 (views, 5): each slot's colour."""
    cells: np.ndarray
    """int64 (views, 5): each slot's cell, or -1."""
    landings: np.ndarray
    """int64 (views, 5, 4): where each move ends, or -1."""
    tokens: np.ndarray
    """int8 (views, tokens, TOKEN_FEATURES): distances less FAR / 2, then flags of 0 or 8."""
    actions: np.ndarray
    """float32 (views, 5, 4, ACTION_FEATURES)."""
    maps: Maps
    cols: int


class _Distances(NamedTuple):
    """One view's scratch tables."""

    resting: np.ndarray  # (robots, 2, cells + 1): moves to rest on a cell
    passing: np.ndarray  # (robots, 2, tokens + 1): moves to be sliding over a token
    to_goal: np.ndarray  # (axes, 2, cells + 1): the finisher's moves from a cell to the goal
    queue: np.ndarray


@inline
def _pool_helpers(table: np.ndarray, at: int) -> tuple[int, int, int, int]:
    """The least entry on each map, the second-best helper's entry, and the best helper's slot."""
    alone = standing = FAR
    best = second = FAR << 3
    for slot in range(1, MAX_ROBOTS):
        one, other = (
            table[slot, WALLS_ALONE, np.uint16(at)] + 0,
            table[slot, ROBOTS_STANDING, np.uint16(at)] + 0,
        )
        alone, standing, ranked = min(alone, one), min(standing, other), min(one, other) << 3 | slot
        best, second = min(best, ranked), min(second, max(best, ranked))
    return alone, standing, second >> 3, best & 7


@helper
def _write_tokens(
    grid: np.ndarray,
    cols: int,
    axes: int,
    found: _Distances,
    stop: np.ndarray,
    blocker: np.ndarray,
    out: np.ndarray,
) -> None:
    resting, passing, to_goal = found.resting, found.passing, found.to_goal
    size = len(grid)
    for cell in range(size):
        here_alone, here_standing, _, _ = _pool_helpers(resting, cell)
        finisher_here = min(resting[0, 0, cell], resting[0, 1, cell])
        for heading in range(4):
            token, ahead = 4 * cell + heading, cell + offset(heading, cols)
            if grid[cell] >> heading & 1 or (grid[cell] | grid[ahead]) & BARRIER:
                ahead = size
            blocker[token] = ahead
            row, beyond = out[token], np.uint16(ahead)
            # Only a robot that comes straight here can still owe a turn for certain.
            used = axes | axis_of(heading) if passing[0, WALLS_ALONE, token] == 1 else BOTH_AXES
            for which in range(2):
                row[which], row[2 + which] = passing[0, which, token], resting[0, which, beyond]
                row[4 + which] = to_goal[used, which, cell]
            row[6], row[7], row[8], mover = _pool_helpers(passing, token)
            row[9], row[10], row[11], rester = _pool_helpers(resting, ahead)
            row[12], row[13] = finisher_here, min(here_alone, here_standing)
            row[14] = to_goal[BOTH_AXES, WALLS_ALONE, beyond]
            row[15] = to_goal[BOTH_AXES, WALLS_ALONE, np.uint16(stop[WALLS_ALONE, token])]
            row[16] = passing[0, WALLS_ALONE, token ^ 2]
            row[17] = min(passing[0, WALLS_ALONE, token ^ 1], passing[0, WALLS_ALONE, token ^ 3])
            row[18], row[19] = mover == rester, ahead == size
            row[20], row[21], row[22], row[23] = row[2] == 0, row[9] == 0, finisher_here == 0, here_alone == 0
            for index in range(TOKEN_FEATURES):
                row[index] = row[index] - FAR // 2 if index < _TOKEN_DISTANCES else 8 * row[index]


@helper
def _write_actions(
    grid: np.ndarray, state: State, axes: int, views: Views, view: int, to_goal: np.ndarray
) -> None:
    start = views.cells[view, 0]
    for slot in range(MAX_ROBOTS):
        cell = views.cells[view, slot]
        for direction in range(4):
            end = max(landing(grid, state, 4 * views.colors[view, slot] + direction), -1)
            views.landings[view, slot, direction] = end
            row = views.actions[view, slot, direction]
            row[:] = 0
            if end < 0:
                continue
            row[0] = slot == 0
            row[1] = end != views.maps.stop[view, slot, WALLS_ALONE, 4 * cell + direction]
            row[2] = to_goal[axes, WALLS_ALONE, start] != to_goal[BOTH_AXES, WALLS_ALONE, start]
            row[3] = slot == 0 and not axes & axis_of(direction)
            for which in range(2):
                now = to_goal[axes, which, start] + 0
                row[4 + which] = now / 4 - 1.5
                if slot == 0:
                    after = to_goal[axes | axis_of(direction), which, end] + 0
                    row[6 + which], row[8 + which] = after / 4 - 1.5, after < now


@kernel
def _write_views(grids: np.ndarray, states: np.ndarray, views: Views, found: _Distances) -> None:
    maps = views.maps
    for view in range(len(views.puzzle)):
        state = states[views.puzzle[view]]
        grid = grids[state.board]
        found.resting[:] = FAR
        found.passing[:] = FAR
        found.to_goal[:] = FAR
        for slot in range(MAX_ROBOTS + 1):
            color = _SILVER if slot == ANY_HELPER else views.colors[view, slot]
            cell = ABSENT if slot == ANY_HELPER else views.cells[view, slot]
            onward, stop = maps.onward[view, slot], maps.stop[view, slot]
            if slot == ANY_HELPER or cell != ABSENT:
                link_slides(grid, state, color, cell, maps.order[view, slot], onward, stop)
            for which in range(2 * (cell != ABSENT)):
                measure_from(
                    cell,
                    onward[which],
                    stop[which],
                    found.resting[slot, which],
                    found.passing[slot, which],
                    found.queue,
                )
        axes = state.axes[views.colors[view, 0]] + 0 if state.must_turn else BOTH_AXES
        for which in range(2):
            measure_to_goal(state.goal + 0, axes, maps.stop[view, 0, which], found.to_goal, which)
        _write_tokens(
            grid, views.cols, axes, found, maps.stop[view, 0], maps.blocker[view], views.tokens[view]
        )
        _write_actions(grid, state, axes, views, view, found.to_goal)


def make_views(batch: Batch) -> Views:
    rows, cols = (int(batch.states[side].max()) for side in ("rows", "cols"))
    grids, states = pad_batch(batch, rows, cols)
    goal_robot, everyone = states["goal_robot"][:, None], np.arange(MAX_ROBOTS)
    may_finish = ((goal_robot == everyone) | (goal_robot == ANY_ROBOT)) & (states["cells"] != ABSENT)
    puzzle, finisher = map(np.ascontiguousarray, np.nonzero(may_finish))
    colors = np.argsort(everyone != finisher[:, None], axis=1, kind="stable")
    count, size, slots = len(puzzle), rows * cols, MAX_ROBOTS + 1
    views = Views(
        puzzle,
        colors,
        states["cells"][puzzle[:, None], colors].astype(np.int64),
        np.empty((count, MAX_ROBOTS, 4), np.int64),
        np.empty((count, 4 * size, TOKEN_FEATURES), np.int8),
        np.empty((count, MAX_ROBOTS, 4, ACTION_FEATURES), np.float32),
        Maps(
            np.empty((count, slots, 4 * size), np.int16),
            np.empty((count, slots, 2, 4 * size), np.int16),
            np.empty((count, slots, 2, 4 * size), np.int16),
            np.empty((count, 4 * size), np.int16),
        ),
        cols,
    )
    found = _Distances(
        np.empty((MAX_ROBOTS, 2, size + 1), np.uint8),
        np.empty((MAX_ROBOTS, 2, 4 * size + 1), np.uint8),
        np.empty((BOTH_AXES + 1, 2, size + 1), np.uint8),
        np.empty(size, np.int64),
    )
    _write_views(np.require(grids, np.uint8, ["C", "W"]), np.ascontiguousarray(states), views, found)
    return views
