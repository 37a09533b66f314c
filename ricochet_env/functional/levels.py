"""Levels with random walls, made, changed and solved in compiled JAX code."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ricochet_env.functional import exact
from ricochet_env.functional.exact import Array
from ricochet_env.functional.hashing import board_name, split_number
from ricochet_env.functional.rails import LANDING_BITS, LANDING_MASK
from ricochet_env.functional.tables import Pool, Statics, WallSettings
from ricochet_env.observations import PLANES
from ricochet_env.puzzles.building import ANY_SPLIT, MILLION, TRIES
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, EAST, MAX_ROBOTS, NORTH, SOUTH, WALLS, WEST
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND


class Level(NamedTuple):
    """A puzzle as arrays. A cell is `row * cols + col`, by the columns of the environment."""

    grid: Array
    """uint8 (rows, cols): bits 0 to 3 are the walls N, E, S, W. Closed cells pad a smaller board."""
    size: Array
    """int32 (2,): the board's own rows and columns."""
    cells: Array
    """int32 (robots,): by colour, or -1 for an absent robot."""
    goal: Array
    goal_robot: Array
    """0 to 4 for a colour, and 5 for any."""
    optimal_length: Array
    """-1 if it is unsolvable, and -2 if the environment does not solve its levels."""
    lengths: Array
    """int16 (cells ** robots,): of every position, if the environment needs them, and otherwise empty."""

    @property
    def finishes(self) -> Array:
        return (self.cells >= 0) & (
            (self.goal_robot == jnp.arange(len(self.cells))) | (self.goal_robot == ANY_ROBOT)
        )


def one_by_one(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under `vmap` every loop runs as long as the batch's longest, which only a GPU can afford."""

    @functools.wraps(function)
    def call(layout: Statics, *arguments: Any) -> Any:
        bound = functools.partial(function, layout)
        return (jax.custom_batching.sequential_vmap(bound) if jax.default_backend() == "cpu" else bound)(
            *arguments
        )

    return jax.jit(call, static_argnums=0)


@one_by_one
def sample_level(layout: Statics, recipe: WallSettings, key: Array) -> Level:
    def solved(key: Array) -> tuple[Level, Array]:
        level = solve_level(layout, _first_fit(lambda key: _propose(layout, recipe, key), key))
        length = level.optimal_length
        return level, (recipe.lengths[0] <= length) & (length <= recipe.lengths[1])

    return _first_fit(solved, key)


@one_by_one
def mutate_level(layout: Statics, recipe: WallSettings, key: Array, level: Level, changes: Array) -> Level:
    def change(number: Array, old: Level) -> Level:
        def propose(key: Array) -> tuple[Level, Array]:
            new = _changed(old, key)
            differs = (
                (new.grid != level.grid).any() | (new.cells != level.cells).any() | (new.goal != level.goal)
            )
            return new, differs & _fits(recipe, new)

        return _first_fit(propose, jax.random.fold_in(key, number))

    return solve_level(layout, jax.lax.fori_loop(0, changes, change, _bare(level)))


@one_by_one
def solve_level(layout: Statics, level: Level) -> Level:
    if not layout.solves_levels:
        return _bare(level)
    lengths = _all_lengths(level)
    optimum = lengths[exact.position_in(jnp, level.cells, level.grid.size)].astype(jnp.int32)
    return level._replace(optimal_length=optimum, lengths=lengths if layout.lookup else lengths[:0])


def pool_of(layout: Statics, recipe: WallSettings, level: Level) -> Pool:
    """A level is played as the only puzzle of a pool."""
    grid, (rows, cols), zero = level.grid.astype(jnp.int32), level.grid.shape, jnp.int32(0)
    if layout.observation == "state":
        goal = *divmod(level.goal, cols), level.goal_robot
        fixed = jnp.array(
            [*[ABSENT] * 2 * MAX_ROBOTS, *goal, *[0] * MAX_ROBOTS, *recipe.rules, *board_name(grid)],
            jnp.int16,
        )
    else:
        walls = [grid.ravel() >> side & 1 for side in range(4)]
        blank = walls[0] * 0
        fixed = jnp.array(
            [*walls, *[blank] * (PLANES.index("robot_red") - 4), *(blank + rule for rule in recipe.rules)],
            jnp.uint8,
        )

    row, col = jnp.indices((rows, cols))
    down, across = col * (rows + 1) + row, row * (cols + 1) + col
    places = 1 + jnp.stack([2 * grid.size - down, across, down, 2 * grid.size - across], -1)
    here, runs = (1 + row * cols + col)[..., None], jnp.stack(exact.rooms(jnp, grid), -1)
    steps = jnp.array([[[offset(side, cols) for side in range(4)]]])
    rails = jnp.stack(
        [places << LANDING_BITS | here - steps & LANDING_MASK, runs << LANDING_BITS | here + runs * steps], -2
    )

    colors = jnp.arange(len(level.cells), dtype=jnp.int32)
    own = {
        "cells": level.cells,
        "axes": colors * 0,
        "landings": jnp.zeros((len(colors), 4), jnp.int32),
        "colors": jnp.where(level.cells < 0, ABSENT, colors),
        "may_finish": level.finishes,
        "must_turn": recipe.rules[0] > 0,
        "goal": level.goal,
        "optimal_length": level.optimal_length if layout.labels != "none" else zero + NOT_FOUND,
        "rail_row": colors * 0,
        "fixed_row": zero,
        "lengths_row": zero,
        "fixed": fixed,
        "lengths": level.lengths,
    }
    return Pool(
        rails=rails.reshape(-1, 2, 4).astype(jnp.int32),
        **{name: jnp.asarray(each)[None] for name, each in own.items()},
    )


def _all_lengths(level: Level) -> Array:
    first, successors = exact.positions_of(jnp, level.grid, level.cells >= 0, level.finishes, level.goal)

    def try_move(lengths: Array, after: Array) -> tuple[Array, None]:
        return jnp.minimum(lengths, lengths.at[after].get(mode="promise_in_bounds") + 1), None

    def try_all(pair: tuple[Array, Array]) -> tuple[Array, Array]:
        return jax.lax.scan(try_move, pair[0], successors.astype(jnp.uint32))[0], pair[0]

    lengths = jax.lax.while_loop(lambda pair: (pair[0] != pair[1]).any(), try_all, (first, first - 1))[0]
    return jnp.where(lengths == exact.FAR, NO_SOLUTION, lengths)


def _first_fit(propose: Callable[[Array], tuple[Level, Array]], key: Array) -> Level:
    """The generator has shown on the host that a fit is not too rare, so the limit is only a safeguard."""

    def again(last: Any) -> Any:
        return *propose(jax.random.fold_in(key, last[2])), last[2] + 1

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(propose, key))
    last: Any = jax.lax.while_loop(lambda last: ~last[1] & (last[2] < 100 * TRIES), again, (*blank, 0))
    return last[0]


def _bare(level: Level) -> Level:
    return level._replace(optimal_length=jnp.int32(NOT_FOUND), lengths=jnp.zeros(0, jnp.int16))


def _inner_edges(shape: tuple[int, ...], size: Array) -> Array:
    """bool (2, rows, cols): where a wall can be, to the east of a cell and to its south."""
    row, col = jnp.indices(shape)
    return jnp.stack([(row < size[0]) & (col < size[1] - 1), (row < size[0] - 1) & (col < size[1])])


def _grid_of(walls: Array) -> Array:
    """From the walls to the east and to the south, those of the border included."""
    east, south = walls.astype(jnp.uint8)
    return east << EAST | south << SOUTH | jnp.roll(east, 1, 1) << WEST | jnp.roll(south, 1, 0) << NORTH


def _pick(allowed: Array, lot: Array) -> Array:
    """The flat index of one that is allowed, by a random number."""
    counts = allowed.ravel().cumsum(dtype=jnp.int32)
    return (counts <= lot % jnp.maximum(counts[-1], 1)).sum(dtype=jnp.int32)


def _lots(key: Array, count: int) -> Array:
    return (jax.random.bits(key, (count,), jnp.uint32) >> 1).astype(jnp.int32)


def _free_cells(grid: Array, taken: Array) -> Array:
    return (grid.ravel() != WALLS) & (jnp.arange(grid.size)[:, None] != taken[None]).all(1)


def _propose(layout: Statics, recipe: WallSettings, key: Array) -> tuple[Level, Array]:
    shape, ranges = (layout.rows, layout.cols), recipe.ranges
    lots = _lots(key, 7 + layout.robots + 2 * layout.rows * layout.cols)
    rows, cols, robots, density = ranges[:, 0] + lots[:4] % (ranges[:, 1] - ranges[:, 0] + 1)
    size = jnp.stack([rows, jnp.where(recipe.square, rows, cols)])
    inner = _inner_edges(shape, size)
    count = (inner.sum(dtype=jnp.int32) * density + MILLION // 2) // MILLION
    # The edges with the lowest lots get the walls. Each one's own number breaks ties.
    noise = lots[-inner.size :] >> 12 << 11 | jnp.arange(inner.size)
    noise = jnp.where(inner, noise.reshape(inner.shape), 2**30)
    grid = _grid_of(~inner | (noise < jnp.sort(noise.ravel())[count]))

    in_corner = (grid & (1 << NORTH | 1 << SOUTH) > 0) & (grid & (1 << EAST | 1 << WEST) > 0)
    taken = _pick((in_corner | recipe.anywhere) & (grid != WALLS), lots[4])[None]
    for robot in range(layout.robots):
        taken = jnp.append(
            taken, jnp.where(robot < robots, _pick(_free_cells(grid, taken), lots[7 + robot]), ABSENT)
        )
    goal_robot = jnp.where(lots[5] % MILLION < recipe.vortex, ANY_ROBOT, lots[6] % robots)
    level = _bare(Level(grid, size, taken[1:], taken[0], goal_robot, None, None))
    return level, _fits(recipe, level)


def _changed(level: Level, key: Array) -> Level:
    """A robot or the goal moves to a free cell, or a wall comes or goes."""
    lots, grid = _lots(key, 4), level.grid
    part, cell = lots[0] % 3, _pick(_free_cells(grid, jnp.append(level.cells, level.goal)), lots[1])
    moves = (part == 0) & (jnp.arange(len(level.cells)) == _pick(level.cells >= 0, lots[2]))
    walls = jnp.stack([grid >> EAST & 1, grid >> SOUTH & 1]) > 0
    edge = _pick(_inner_edges(grid.shape, level.size) & (walls == (lots[2] & 1 > 0)), lots[3])
    toggles = (part == 2) & (jnp.arange(walls.size) == edge).reshape(walls.shape)
    return level._replace(
        grid=_grid_of(walls ^ toggles),
        cells=jnp.where(moves, cell, level.cells),
        goal=jnp.where(part == 1, cell, level.goal),
    )


def _fits(recipe: WallSettings, level: Level) -> Array:
    """Whether the goal and the robots found open cells, and the board is in the split."""
    pieces = jnp.append(level.cells, level.goal)
    stand = (pieces < 0) | (jnp.append(level.grid.ravel(), jnp.uint8(WALLS))[pieces] != WALLS)
    return stand.all() & (
        (recipe.split == ANY_SPLIT) | (recipe.split == split_number(level.grid, level.size))
    )
