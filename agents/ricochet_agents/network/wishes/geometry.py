"""The network's input: what each robot can do by itself. No part of it moves two robots.

A puzzle has one *view* for each robot that may finish. There that robot, the *finisher*, has slot 0,
and the others are *helpers*. A *token* is a cell and a heading, `4 * cell + heading`: a place where a
robot could stop against a blocker on the cell ahead. Each distance is counted in moves, on two maps:
`_walls` means by walls alone, and `_robots` with the other robots standing still.

To add an input, add its name to `TOKEN` or `ACTION`, and one line that sets it to `_write_tokens` or
`_write_actions`. The layers take their widths from here. Then train anew, as old weights will not fit.
"""

from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.network.wishes.maps import (
    ANY_HELPER,
    ROBOTS_STANDING,
    WALLS_ALONE,
    Maps,
    link_slides,
    measure_from,
    measure_to_goal,
)
from ricochet_env.jit.bits import has_bit, move_code, opposite, widen
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import check_batch
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.play import landing
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, BOTH_AXES, MAX_ROBOTS, State

FAR = 12
"""Stands for this many moves or more, or never."""

FINISHER = 0
"""The slot of the robot that is to reach the goal."""


def _record(kind: type, *names: str) -> np.dtype:
    return np.dtype([(name, kind) for name in names])


TOKEN = _record(
    np.int8,
    # Distances, each written through `_distance`.
    "finisher_passes_walls",  # until the finisher slides over the token
    "finisher_passes_robots",
    "finisher_blocks_walls",  # until the finisher rests on the cell ahead
    "finisher_blocks_robots",
    "to_goal_walls",  # for the finisher, from a stop on the token to the goal
    "to_goal_robots",
    "helper_passes_walls",  # until the nearest helper slides over the token
    "helper_passes_robots",
    "second_helper_passes",  # the same for the next nearest, on its better map
    "helper_blocks_walls",  # until the nearest helper rests on the cell ahead
    "helper_blocks_robots",
    "second_helper_blocks",
    "finisher_rests",  # until the finisher rests on the token's own cell, on the better map
    "helper_rests",
    "ahead_to_goal",  # for the finisher, from the cell ahead to the goal
    "slide_end_to_goal",  # and from where a slide from the token ends
    "finisher_passes_back",  # until the finisher slides over the cell the opposite way
    "finisher_passes_across",  # or at a right angle
    # Flags, each written through `_flag`.
    "same_helper",  # the helper that passes soonest is also the one that blocks soonest
    "cannot_be_blocked",  # the token faces a wall, or a barrier is on its cell or ahead
    "finisher_ahead",
    "helper_ahead",
    "finisher_here",
    "helper_here",
)
"""The inputs of one token."""

ACTION = _record(
    np.float32,
    "by_finisher",
    "bumps",  # a robot ends the slide early
    "owes_turn",  # the finisher's way to the goal is longer because it must still turn
    "new_axis",  # the finisher moves along an axis that it still owes
    "to_goal_walls",  # the finisher's distance to the goal now
    "to_goal_robots",
    "after_walls",  # and after the move, if it is the finisher's
    "after_robots",
    "nearer_walls",  # whether that is less
    "nearer_robots",
)
"""The inputs of one move. All are 0 for an illegal one."""

TOKEN_FEATURES, ACTION_FEATURES = len(TOKEN.fields or ()), len(ACTION.fields or ())
TOKEN_SCALE = 0.25
"""The network multiplies a token's inputs by this."""

_SILVER = MAX_ROBOTS - 1  # No barrier has its colour, so it stands for a helper of any colour.
_SLOT_BITS = 3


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
    """int8 (views, tokens, TOKEN_FEATURES). `tokens.view(TOKEN)[..., 0]` has them by name."""
    actions: np.ndarray
    """float32 (views, 5, 4, ACTION_FEATURES). `actions.view(ACTION)[..., 0]` has them by name."""
    maps: Maps
    cols: int


class _Distances(NamedTuple):
    """One view's distances, all uint8. One past the last cell or token stands for none, and is FAR."""

    resting: np.ndarray
    """(slots, 2 maps, cells + 1): a robot's moves until it rests on a cell."""
    passing: np.ndarray
    """(slots, 2 maps, tokens + 1): a robot's moves until it is sliding over a token."""
    to_goal: np.ndarray
    """(axes used so far, 2 maps, cells + 1): the finisher's moves from a cell to the goal."""
    queue: np.ndarray
    """int64 (cells,): room for the searches."""


class _NearestHelper(NamedTuple):
    walls: int
    """The least distance of any helper by walls alone."""
    robots: int
    """And with the robots standing."""
    second: int
    """The distance of the second nearest helper, on its better map."""
    slot: int


@inline
def _distance(moves: int) -> int:
    """A token's distance, centred on 0."""
    return widen(moves) - FAR // 2


@inline
def _flag(is_set: bool) -> int:
    """A token's flag, about as large as its distances."""
    return 8 * is_set


@inline
def _action_distance(moves: int) -> float:
    return _distance(moves) * TOKEN_SCALE


@inline
def _nearest_helper(distances: np.ndarray, place: int) -> _NearestHelper:
    """The helpers' least entries for one cell or token of `resting` or `passing`."""
    at = np.uint16(place)  # An unsigned index spares Numba's test for a negative one.
    walls = robots = FAR
    # A rank holds a distance above a slot, so the least rank tells both.
    best = second = FAR << _SLOT_BITS
    for slot in range(FINISHER + 1, MAX_ROBOTS):
        by_walls, by_robots = (
            widen(distances[slot, WALLS_ALONE, at]),
            widen(distances[slot, ROBOTS_STANDING, at]),
        )
        walls, robots = min(walls, by_walls), min(robots, by_robots)
        rank = min(by_walls, by_robots) << _SLOT_BITS | slot
        best, second = min(best, rank), min(second, max(best, rank))
    return _NearestHelper(walls, robots, second >> _SLOT_BITS, best % (1 << _SLOT_BITS))


@subroutine
def _write_tokens(
    grid: np.ndarray, axes: int, found: _Distances, views: Views, view: int, out: np.ndarray
) -> None:
    """Fill `out`, which is TOKEN (tokens,). `axes` are those that the finisher has used."""
    rests, passes, to_goal = found.resting[FINISHER], found.passing[FINISHER], found.to_goal
    slide_ends, blockers = views.maps.stop[view, FINISHER, WALLS_ALONE], views.maps.blocker[view]
    no_cell = len(grid)
    for cell in range(len(grid)):
        resting_helper = _nearest_helper(found.resting, cell)
        finisher_rests = min(rests[WALLS_ALONE, cell], rests[ROBOTS_STANDING, cell])
        for heading in range(4):
            token, ahead = 4 * cell + heading, cell + offset(heading, views.cols)
            faces_wall = has_bit(grid[cell], heading)
            if faces_wall or (grid[cell] | grid[ahead]) & BARRIER:
                ahead = no_cell
            blockers[token] = ahead
            beyond, slide_end = np.uint16(ahead), np.uint16(slide_ends[token])
            mover, blocker = _nearest_helper(found.passing, token), _nearest_helper(found.resting, ahead)
            # Only a robot that comes straight here can still owe a turn for certain.
            used = axes | axis_of(heading) if passes[WALLS_ALONE, token] == 1 else BOTH_AXES
            back, left, right = (
                passes[WALLS_ALONE, 4 * cell + opposite(heading)],
                passes[WALLS_ALONE, 4 * cell + (heading + 3) % 4],
                passes[WALLS_ALONE, 4 * cell + (heading + 1) % 4],
            )

            inputs = out[token]
            inputs.finisher_passes_walls = _distance(passes[WALLS_ALONE, token])
            inputs.finisher_passes_robots = _distance(passes[ROBOTS_STANDING, token])
            inputs.finisher_blocks_walls = _distance(rests[WALLS_ALONE, beyond])
            inputs.finisher_blocks_robots = _distance(rests[ROBOTS_STANDING, beyond])
            inputs.to_goal_walls = _distance(to_goal[used, WALLS_ALONE, cell])
            inputs.to_goal_robots = _distance(to_goal[used, ROBOTS_STANDING, cell])
            inputs.helper_passes_walls = _distance(mover.walls)
            inputs.helper_passes_robots = _distance(mover.robots)
            inputs.second_helper_passes = _distance(mover.second)
            inputs.helper_blocks_walls = _distance(blocker.walls)
            inputs.helper_blocks_robots = _distance(blocker.robots)
            inputs.second_helper_blocks = _distance(blocker.second)
            inputs.finisher_rests = _distance(finisher_rests)
            inputs.helper_rests = _distance(min(resting_helper.walls, resting_helper.robots))
            inputs.ahead_to_goal = _distance(to_goal[BOTH_AXES, WALLS_ALONE, beyond])
            inputs.slide_end_to_goal = _distance(to_goal[BOTH_AXES, WALLS_ALONE, slide_end])
            inputs.finisher_passes_back = _distance(back)
            inputs.finisher_passes_across = _distance(min(left, right))
            inputs.same_helper = _flag(mover.slot == blocker.slot)
            inputs.cannot_be_blocked = _flag(ahead == no_cell)
            inputs.finisher_ahead = _flag(rests[WALLS_ALONE, beyond] == 0)
            inputs.helper_ahead = _flag(blocker.walls == 0)
            inputs.finisher_here = _flag(finisher_rests == 0)
            inputs.helper_here = _flag(resting_helper.walls == 0)


@subroutine
def _write_actions(
    grid: np.ndarray, state: State, axes: int, to_goal: np.ndarray, views: Views, view: int, out: np.ndarray
) -> None:
    """Fill the view's landings, and `out`, which is ACTION (slots, 4) and starts as zeros."""
    start = views.cells[view, FINISHER]
    now_walls, now_robots = to_goal[axes, WALLS_ALONE, start], to_goal[axes, ROBOTS_STANDING, start]
    for slot in range(MAX_ROBOTS):
        cell = views.cells[view, slot]
        for direction in range(4):
            end = max(landing(grid, state, move_code(views.colors[view, slot], direction)), -1)
            views.landings[view, slot, direction] = end
            if end < 0:
                continue
            inputs = out[slot, direction]
            inputs.by_finisher = slot == FINISHER
            inputs.bumps = end != views.maps.stop[view, slot, WALLS_ALONE, 4 * cell + direction]
            inputs.owes_turn = now_walls != to_goal[BOTH_AXES, WALLS_ALONE, start]
            inputs.to_goal_walls = _action_distance(now_walls)
            inputs.to_goal_robots = _action_distance(now_robots)
            if slot == FINISHER:
                used = axes | axis_of(direction)
                after_walls, after_robots = (
                    to_goal[used, WALLS_ALONE, end],
                    to_goal[used, ROBOTS_STANDING, end],
                )
                inputs.new_axis = used != axes
                inputs.after_walls = _action_distance(after_walls)
                inputs.after_robots = _action_distance(after_robots)
                inputs.nearer_walls = after_walls < now_walls
                inputs.nearer_robots = after_robots < now_robots


@subroutine
def _measure(grid: np.ndarray, state: State, axes: int, views: Views, view: int, found: _Distances) -> None:
    """Fill the view's maps, and every distance on them."""
    maps = views.maps
    found.resting[:] = FAR
    found.passing[:] = FAR
    found.to_goal[:] = FAR
    for slot in range(MAX_ROBOTS + 1):
        color = _SILVER if slot == ANY_HELPER else views.colors[view, slot]
        cell = ABSENT if slot == ANY_HELPER else views.cells[view, slot]
        onward, stop = maps.onward[view, slot], maps.stop[view, slot]
        if slot == ANY_HELPER or cell != ABSENT:
            link_slides(grid, state, color, cell, maps.order[view, slot], onward, stop)
        for which in range(0 if cell == ABSENT else 2):
            resting, passing = found.resting[slot, which], found.passing[slot, which]
            measure_from(cell, onward[which], stop[which], resting, passing, found.queue)
    for which in range(2):
        measure_to_goal(widen(state.goal), axes, maps.stop[view, FINISHER, which], found.to_goal, which)


@kernel
def _write_views(
    grids: np.ndarray, states: np.ndarray, views: Views, found: _Distances, tokens: Any, actions: Any
) -> None:
    for view in range(len(views.puzzle)):
        state = states[views.puzzle[view]]
        grid = grids[state.board]
        axes = widen(state.axes[views.colors[view, FINISHER]]) if state.must_turn else BOTH_AXES
        _measure(grid, state, axes, views, view, found)
        _write_tokens(grid, axes, found, views, view, tokens[view])
        _write_actions(grid, state, axes, found.to_goal, views, view, actions[view])


def make_views(batch: Batch) -> Views:
    """The input for a batch. Smaller boards are padded to the largest."""
    batch = check_batch(batch)
    rows, cols = (int(batch.states[side].max()) for side in ("rows", "cols"))
    grids, states = pad_batch(batch, rows, cols)
    views, size = _blank_views(states, rows, cols), rows * cols
    found = _Distances(
        resting=np.empty((MAX_ROBOTS, 2, size + 1), np.uint8),
        passing=np.empty((MAX_ROBOTS, 2, 4 * size + 1), np.uint8),
        to_goal=np.empty((BOTH_AXES + 1, 2, size + 1), np.uint8),
        queue=np.empty(size, np.int64),
    )
    by_name = views.tokens.view(TOKEN)[..., 0], views.actions.view(ACTION)[..., 0]
    _write_views(
        np.require(grids, np.uint8, ["C", "W"]), np.ascontiguousarray(states), views, found, *by_name
    )
    return views


def _blank_views(states: np.ndarray, rows: int, cols: int) -> Views:
    """A view for each robot that may finish, with its robots in their slots and room for the rest."""
    goal_robot, everyone = states["goal_robot"][:, None], np.arange(MAX_ROBOTS)
    may_finish = ((goal_robot == everyone) | (goal_robot == ANY_ROBOT)) & (states["cells"] != ABSENT)
    puzzle, finisher = map(np.ascontiguousarray, np.nonzero(may_finish))
    colors = np.argsort(everyone != finisher[:, None], axis=1, kind="stable")
    count, tokens, slots = len(puzzle), 4 * rows * cols, MAX_ROBOTS + 1
    return Views(
        puzzle=puzzle,
        colors=colors,
        cells=states["cells"][puzzle[:, None], colors].astype(np.int64),
        landings=np.empty((count, MAX_ROBOTS, 4), np.int64),
        tokens=np.zeros((count, tokens, TOKEN_FEATURES), np.int8),
        actions=np.zeros((count, MAX_ROBOTS, 4, ACTION_FEATURES), np.float32),
        maps=Maps(
            order=np.empty((count, slots, tokens), np.int16),
            onward=np.empty((count, slots, 2, tokens), np.int16),
            stop=np.empty((count, slots, 2, tokens), np.int16),
            blocker=np.empty((count, tokens), np.int16),
        ),
        cols=cols,
    )
