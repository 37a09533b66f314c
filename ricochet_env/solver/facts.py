"""What holds for some, and for every, shortest plan of a puzzle."""

import itertools
from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import direction_of, opposite, robot_of, widen
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.rules.batches import Batch, check_batch, with_checksums
from ricochet_env.rules.errors import RicochetError
from ricochet_env.rules.sliding import BLOCKED, advance
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, EAST, MAX_ROBOTS, NORTH, SOUTH, WALLS, WEST, State
from ricochet_env.solver.batch import check_limits, run_jobs, solve_batch
from ricochet_env.solver.jobs import (
    DEFAULT_MEMORY_MB,
    LIMIT,
    NO_SOLUTION,
    NOT_FOUND,
    OPTIMAL,
    UNSOLVABLE,
    Limits,
    new_jobs,
)
from ricochet_env.solver.plans import layers

_STOPS, _SLIDES, _BLOCKS = _FLAGS = 1, 2, 4
_ALL_FLAGS = sum(_FLAGS)
_PUZZLES_AT_ONCE = 256


class Cells(NamedTuple):
    """bool (puzzles, robots, rows, cols), with the robots in the order of `Puzzle.robots`."""

    some: np.ndarray
    """In at least one shortest plan."""
    every: np.ndarray
    """In all of them, though maybe not at the same move."""


class PlanFacts(NamedTuple):
    """Facts about all shortest plans. A puzzle with a negative length has no cells."""

    length: np.ndarray
    """int64: the optimum; or -1 if the puzzle is unsolvable, and -2 if a limit came first."""
    fewest_robots: np.ndarray
    """int64: as `fewest_robots` gives it."""
    stops: Cells
    """Where one of the robot's moves ends."""
    slides: Cells
    """What it passes between the start and the end of a move."""
    blocks: Cells
    """Where it stands when another robot's move ends against it, with no wall between."""


def plan_facts(
    batch: Batch,
    max_length: int | None = None,
    *,
    effort: int | None = None,
    threads: int | None = 1,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> PlanFacts:
    """Where each robot stops, slides and blocks, in some and in every shortest plan.

    The limits are those of `solve_batch`, and hold for each position on a plan. Smaller boards and fewer
    robots are padded with False.
    """
    batch = check_batch(batch)
    longest, limits, threads = check_limits(max_length, None, effort, threads, memory_mb)
    rows, cols = (int(batch.states[side].max(initial=0)) for side in ("rows", "cols"))
    robots = int((batch.states["cells"] != ABSENT).sum(axis=1).max(initial=0))
    some, every = np.zeros((2, batch.size, robots, rows, cols), np.uint8)
    lengths = np.empty(batch.size, np.int64)
    for first in range(0, batch.size, _PUZZLES_AT_ONCE):
        part = slice(first, first + _PUZZLES_AT_ONCE)
        lengths[part] = _mark_plans(batch.take(part), longest, limits, threads, some[part], every[part])
    some[lengths < 0] = every[lengths < 0] = 0
    fewest = fewest_robots(batch, lengths, effort=effort, threads=threads, memory_mb=memory_mb)
    return PlanFacts(lengths, fewest, *(Cells(some & flag != 0, every & flag != 0) for flag in _FLAGS))


def _mark_plans(
    batch: Batch, longest: int, limits: Limits, threads: int, some: np.ndarray, every: np.ndarray
) -> np.ndarray:
    """Fill in each cell's flags, and return the lengths."""
    lengths = np.zeros(batch.size, np.int64)
    on_every_way, scratch = np.zeros_like(every), np.empty_like(every[0])  # for each position of a layer
    every[:] = _ALL_FLAGS
    for moves_made, layer in enumerate(layers(batch, longest, limits, threads)):
        status, owners = layer.jobs["status"], layer.owners
        won = (status == OPTIMAL) & (layer.jobs["length"] == 0)
        np.bitwise_and.at(every, owners[won], on_every_way[won])
        lengths[owners[won]] = moves_made
        lengths[owners[status == UNSOLVABLE]], lengths[owners[status == LIMIT]] = NO_SOLUTION, NOT_FOUND
        onward = np.full((layer.children.max(initial=-1) + 1, *scratch.shape), _ALL_FLAGS, np.uint8)
        edges = np.column_stack([layer.parents, layer.moves, layer.children, owners[layer.parents]])
        _follow(*layer.batch, edges, on_every_way, onward, some, scratch)
        on_every_way = onward
    return lengths


@inline
def _mark(flags: np.ndarray, state: State, color: int, cell: int, flag: int) -> None:
    robot = 0
    for earlier in range(color):
        robot += state.cells[earlier] != ABSENT
    flags[robot, cell // widen(state.cols), cell % widen(state.cols)] |= flag


@inline
def _mark_move(grid: np.ndarray, state: State, move: int, flags: np.ndarray) -> None:
    """Flag what a legal move does."""
    color, heading = robot_of(move), direction_of(move)
    cell, has_set_off = widen(state.cells[color]), False
    while True:
        ahead, heading = advance(grid, widen(state.cols), cell, heading, color, state.barriers_stop)
        stopped = ahead == BLOCKED
        for other in range(0 if stopped else MAX_ROBOTS):
            if other != color and state.cells[other] == ahead:
                _mark(flags, state, other, ahead, _BLOCKS)
                stopped = True
        if has_set_off:
            _mark(flags, state, color, cell, _STOPS if stopped else _SLIDES)
        if stopped:
            return
        cell, has_set_off = ahead, True


@kernel
def _follow(
    grids: np.ndarray,
    states: np.ndarray,
    edges: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    some: np.ndarray,
    flags: np.ndarray,
) -> None:
    """A flag is on every way to a position if each move there sets it, or comes from where it is so."""
    for edge in range(len(edges)):
        parent, move, child, owner = edges[edge]
        for place in range(flags.size):
            flags.flat[place] = before[parent].flat[place]
        _mark_move(grids[states[parent].board], states[parent], move, flags)
        for place in range(flags.size):
            after[child].flat[place] &= flags.flat[place]
            some[owner].flat[place] |= flags.flat[place]


def fewest_robots(
    batch: Batch,
    lengths: np.ndarray | None = None,
    *,
    effort: int | None = None,
    threads: int | None = 1,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> np.ndarray:
    """int64: the fewest robots that a shortest plan moves; -1 if unsolvable, and -2 if a limit came first.

    A robot that never moves is as good as a closed cell. So this asks whether ever larger teams of robots
    can do as well as all of them, and those searches are much smaller than the puzzle's own.

    Args:
        batch: Packed puzzles, under any rules.
        lengths: Their optimal lengths, as `solve_batch` gives them, if they are known.
        effort: The steps for each search, of which a puzzle takes up to 31.
        threads: As in `solve_batch`.
        memory_mb: Likewise.
    """
    batch = check_batch(batch)
    longest, limits, threads = check_limits(None, None, effort, threads, memory_mb)
    if lengths is None:
        lengths = solve_batch(batch, effort=effort, threads=threads, memory_mb=memory_mb).length
    lengths = np.asarray(lengths)
    if lengths.shape != (batch.size,) or (lengths.size and lengths.dtype.kind not in "iu"):
        raise RicochetError(f"lengths: expected {batch.size} integers, one for each puzzle")
    present, finisher = batch.states["cells"] != ABSENT, batch.states["goal_robot"]
    fewest = np.where(lengths > 0, present.sum(axis=1), lengths).astype(np.int64)
    for size in range(1, MAX_ROBOTS):
        in_doubt = np.zeros(batch.size, bool)
        for team in itertools.combinations(range(MAX_ROBOTS), size):
            can_win = present[:, team].all(axis=1) & np.isin(finisher, [*team, ANY_ROBOT])
            if len(rows := np.flatnonzero(can_win & (fewest > size))):
                jobs = new_jobs(len(rows), longest)
                jobs["max_length"] = lengths[rows]
                run_jobs(_with_only(batch.take(rows), team), jobs, limits, threads)
                fewest[rows[jobs["status"] == OPTIMAL]] = size
                in_doubt[rows] |= (jobs["status"] == LIMIT) & (jobs["length"] <= lengths[rows])
        fewest[in_doubt & (fewest > size)] = NOT_FOUND
    return fewest


def _with_only(batch: Batch, team: tuple[int, ...]) -> Batch:
    """The puzzles with a closed cell in the place of each robot that is not in the team."""
    states = batch.states
    grids, states["board"] = batch.grids[states["board"]], np.arange(batch.size)
    for color in set(range(MAX_ROBOTS)) - set(team):
        rows = np.flatnonzero(states["cells"][:, color] != ABSENT)
        cells, cols = states["cells"][rows, color], states["cols"][rows].astype(int)
        for side, step in (NORTH, -cols), (EAST, 1), (SOUTH, cols), (WEST, -1):
            is_open = grids[rows, cells] >> side & 1 == 0
            grids[rows[is_open], (cells + step)[is_open]] |= 1 << opposite(side)
        grids[rows, cells] |= WALLS
        states["cells"][:, color], states["axes"][:, color] = ABSENT, 0
    return with_checksums(grids, states)
