"""Exact values for planning research: what each move is worth."""

from typing import NamedTuple

import numpy as np

from ricochet_env.rules.batches import Batch
from ricochet_env.rules.moves import MOVE_CODES, MOVES, Move
from ricochet_env.rules.packing import pack
from ricochet_env.rules.planning import children
from ricochet_env.rules.play import solved
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.solver.batch import check_limits, distances, run_jobs
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB, UNSOLVABLE, new_jobs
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
