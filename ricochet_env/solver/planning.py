"""Exact values for planning research: what each move is worth, and how many shortest plans there are."""

import time
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.batches import Batch
from ricochet_env.rules.moves import MOVE_CODES, MOVES, Move
from ricochet_env.rules.packing import pack
from ricochet_env.rules.planning import children, position_keys
from ricochet_env.rules.play import solved
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.solver.batch import check_limits, distances, run_jobs
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB, LIMIT, UNSOLVABLE, new_jobs
from ricochet_env.solver.solutions import SolverLimitError


class ActionValues(NamedTuple):
    """What each move is worth. Every array is (puzzles, 20), by move code."""

    values: np.ndarray
    """float64: 1 + the optimal length after the move.

    It is infinite if the move is illegal or no plan follows it, and NaN if a limit came first.
    """
    legal: np.ndarray
    """bool."""
    lower_bound: np.ndarray
    """float64: the same as `values`, but with a true lower bound in the place of each NaN."""


def action_values_batch(
    batch: Batch,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    threads: int | None = 1,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> ActionValues:
    """`action_values` for packed puzzles. A limit raises no error here, but gives NaN.

    The limits are those of `solve_batch`, and hold for the position after each move.
    """
    longest, limits, threads = check_limits(max_length, timeout, effort, threads, memory_mb)
    after, parents, moves = children(batch)
    # A puzzle's children share what the search learns, beginning with the first that needs a search.
    jobs, unsolved = new_jobs(after.size, longest, reuse=True), np.flatnonzero(~solved(after.states))
    jobs["reuse"][unsolved[np.diff(parents[unsolved], prepend=-1) != 0]] = False
    run_jobs(after, jobs, limits, threads)

    values, lower_bound = np.full((2, batch.size, MOVE_CODES), np.inf)
    legal = np.zeros(values.shape, bool)
    legal[parents, moves] = True
    values[parents, moves] = 1 + distances(jobs["status"], jobs["length"])
    lower_bound[parents, moves] = np.where(jobs["status"] == UNSOLVABLE, np.inf, 1 + jobs["length"])
    return ActionValues(values, legal, lower_bound)


def action_values(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> dict[Move, int | None]:
    """For each legal move: 1 + the optimal length after it, or None if no plan follows it.

    The limits are those of `solve`, and hold for the position after each move.

    Raises:
        SolverLimitError: If a limit comes first.
    """
    found = action_values_batch(pack([puzzle]), max_length, timeout, effort=effort, memory_mb=memory_mb)
    values: dict[Move, int | None] = {}
    for code in np.flatnonzero(found.legal[0]):
        move, value = MOVES[code], found.values[0, code]
        if np.isnan(value):
            bound = int(found.lower_bound[0, code])
            raise SolverLimitError(f"the solver reached its limit; the value of {move} is at least {bound}")
        values[move] = None if np.isinf(value) else int(value)
    return values


def count_plans(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> int:
    """The number of shortest move sequences: 0 if the puzzle is unsolvable, and 1 if it is solved.

    The limits are those of `solve`, but `timeout` is for the whole count, and `effort` for each position.

    Raises:
        SolverLimitError: If a limit comes first.
    """
    longest, limits, _ = check_limits(max_length, timeout, effort, 1, memory_mb)
    # The positions that shortest plans reach after so many moves, and the number of ways to each.
    layer, ways = pack([puzzle]), [1]
    seconds_left, is_first = limits.timeout, True
    while layer.size and not solved(layer.states).all():
        optimal = np.zeros(layer.size, np.int64)
        for rows in _chunks(layer.size, timed=timeout is not None):
            started, part = time.monotonic(), layer.take(rows)
            jobs = new_jobs(part.size, longest, reuse=True)
            run_jobs(part, jobs, limits._replace(timeout=seconds_left), 1, first_moves=True)
            seconds_left -= 0 if is_first else time.monotonic() - started  # The first call may compile.
            if (jobs["status"] == LIMIT).any() or seconds_left < 0:
                raise SolverLimitError("the solver reached its limit before it had counted the plans")
            optimal[rows], is_first = jobs["first_moves"], False
        layer, ways = _next_layer(layer, ways, optimal)
    return sum(ways)


def _chunks(count: int, timed: bool) -> list[slice]:
    """The searcher times each position by itself, so with a timeout for all it gets one at a time."""
    return [slice(row, row + 1) for row in range(count)] if timed else [slice(None)]


def _next_layer(layer: Batch, ways: list[int], optimal: np.ndarray) -> tuple[Batch, list[int]]:
    """Play every optimal move, of which `optimal` has a bit for each code, and merge equal positions."""
    after, parents, moves = children(layer)
    rows = np.flatnonzero(optimal[parents] >> moves & 1)
    _, firsts, merged = np.unique(position_keys(after.states[rows]), return_index=True, return_inverse=True)
    totals = [0] * len(firsts)  # Python's integers, since the counts can outgrow 64 bits.
    for parent, child in zip(parents[rows].tolist(), merged.tolist(), strict=True):
        totals[child] += ways[parent]
    return after.take(rows[firsts]), totals
