"""Solving packed puzzles, on one thread or several."""

import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from threading import Thread
from typing import NamedTuple

import numpy as np

from ricochet_env.rules import checks
from ricochet_env.rules.batches import Batch, check_batch
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.solver.cancelling import raise_if_cancelled
from ricochet_env.solver.homes import NO_HOMES, Homes
from ricochet_env.solver.jobs import (
    DEFAULT_MEMORY_MB,
    MIN_MEMORY_MB,
    NO_EFFORT_LIMIT,
    NO_MAX_LENGTH,
    NO_SOLUTION,
    NOT_FOUND,
    OPTIMAL,
    UNSOLVABLE,
    USUAL_LIMITS,
    Limits,
    new_jobs,
)
from ricochet_env.solver.searcher import Searcher, Work
from ricochet_env.solver.single import SingleSearcher

STATUSES = ("optimal", "unsolvable", "limit")

_WITHOUT_LENGTH = np.array([0, NO_SOLUTION, NOT_FOUND], np.int32)  # by status
_idle_searchers: list[SingleSearcher] = []


class Labels(NamedTuple):
    """The solver's answers for a batch, one row per puzzle."""

    status: np.ndarray
    """uint8: an index into `STATUSES`."""
    length: np.ndarray
    """int32: the optimum; or -1 if the puzzle is unsolvable, and -2 if a limit came first."""
    moves: np.ndarray
    """int8 (puzzles, longest): a shortest plan as move codes, padded with -1."""
    first_moves: np.ndarray
    """uint32: a bit for the code of each optimal first move, if they were asked for."""
    lower_bound: np.ndarray
    """int32: no plan is shorter than this."""

    @property
    def distance(self) -> np.ndarray:
        """float64: the optimum, infinity if the puzzle is unsolvable, or NaN if a limit came first."""
        return distances(self.status, self.length)


def distances(status: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.where(status == OPTIMAL, length, np.where(status == UNSOLVABLE, np.inf, np.nan))


def solve_batch(
    batch: Batch,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    first_moves: bool = False,
    threads: int | None = 1,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> Labels:
    """`solve_many` for packed puzzles."""
    batch = check_batch(batch)
    longest, limits, threads = check_limits(max_length, timeout, effort, threads, memory_mb)
    jobs = new_jobs(batch.size, longest)
    plans = run_jobs(batch, jobs, limits, threads, bool(first_moves))
    solved = jobs["status"] == OPTIMAL
    moves = plans[:, : jobs["length"].max(where=solved, initial=0)].copy()
    moves[~solved] = -1
    optimal_firsts = jobs["first_moves"] * (solved & bool(first_moves))
    status, bounds = jobs["status"].copy(), jobs["length"].copy()
    return Labels(status, np.where(solved, bounds, _WITHOUT_LENGTH[status]), moves, optimal_firsts, bounds)


def check_limits(
    max_length: int | None, timeout: float | None, effort: int | None, threads: int | None, memory_mb: int
) -> tuple[int, Limits, int]:
    """A user's arguments as the longest plan to look for, the other limits, and the most threads."""
    longest, limits = NO_MAX_LENGTH, USUAL_LIMITS
    if max_length is not None:
        longest = min(checks.integer("max_length", max_length, 0), longest)
    # These checks would be a good part of an easy solve, so the defaults skip them.
    if not (timeout is None and effort is None and memory_mb is DEFAULT_MEMORY_MB):
        steps = NO_EFFORT_LIMIT if effort is None else checks.integer("effort", effort, 1)
        memory_mb = checks.integer("memory_mb", memory_mb, MIN_MEMORY_MB)
        seconds = math.inf if timeout is None else checks.number("timeout", timeout, 0)
        limits = Limits(seconds, min(steps, NO_EFFORT_LIMIT), memory_mb)
    return longest, limits, check_threads(threads)


def check_threads(threads: int | None) -> int:
    """None stands for every core."""
    if threads is not None:
        return checks.integer("threads", threads, 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    batch: Batch,
    jobs: np.ndarray,
    limits: Limits,
    threads: int,
    first_moves: bool = False,
    homes: Homes = NO_HOMES,
    own: Searcher | None = None,
) -> np.ndarray:
    """Fill in the jobs of a checked batch. Returns their plans. An `own` searcher works on this thread."""
    threads = max(1, min(threads, len(jobs), limits.memory_mb // MIN_MEMORY_MB))
    if threads > 1:
        limits = limits._replace(memory_mb=limits.memory_mb // threads)
    work = Work(batch, jobs, limits, first_moves, homes, shared=threads > 1)
    borrowed = [_borrow() for _ in range(threads - (own is not None))]
    searchers: Sequence[Searcher] = [own, *borrowed] if own else borrowed
    if threads > 1:
        _share(work, searchers)
    else:
        searchers[0].join_in(work)
    _idle_searchers.extend(borrowed)  # After an error they are dropped instead.
    return work.plans()


def run_single(puzzle: Puzzle, max_length: int, limits: Limits) -> tuple[int, int, bytes]:
    searcher = _borrow()
    answer = searcher.solve(puzzle, max_length, limits)
    _idle_searchers.append(searcher)
    return answer


def _borrow() -> SingleSearcher:
    """A searcher that nobody else holds. No lock is involved, so a fork can happen at any time."""
    try:
        return _idle_searchers.pop()
    except IndexError:
        return SingleSearcher()


def _share(work: Work, searchers: Sequence[Searcher]) -> None:
    """The first searcher works on this thread, and each other on a new one, so no thread outlives a call."""
    errors: list[BaseException] = []

    def attempt(task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)
            for searcher in searchers:
                searcher.cancelled = True

    def lead() -> None:
        for thread in threads:
            thread.start()
        searchers[0].join_in(work)
        for thread in threads:
            while thread.is_alive():
                thread.join(0.2)  # On Windows an endless wait ignores Ctrl-C.
                raise_if_cancelled()

    threads = [Thread(target=attempt, args=[partial(other.join_in, work)]) for other in searchers[1:]]
    attempt(lead)
    if errors:
        for thread in filter(Thread.is_alive, threads):
            thread.join()
        raise errors[0]
