"""Solving packed puzzles, on one thread or several."""

import math
import os
from numbers import Real
from typing import NamedTuple

import numpy as np

from ricochet_env.rules import checks
from ricochet_env.rules.errors import RicochetError, brief
from ricochet_env.rules.state import Batch
from ricochet_env.solver.deepening import OPTIMAL
from ricochet_env.solver.searcher import (
    DEFAULT_MEMORY_MB,
    MIN_MEMORY_MB,
    NO_EFFORT_LIMIT,
    NO_MAX_LENGTH,
    Limits,
    Searcher,
    new_jobs,
)

STATUSES = ("optimal", "unsolvable", "limit")

_idle_searchers: list[Searcher] = []


class Labels(NamedTuple):
    """The solver's answers for a batch, one row per puzzle."""

    status: np.ndarray
    """uint8: an index into `STATUSES`."""
    length: np.ndarray
    """int32: the optimum, or else a true lower bound."""
    moves: np.ndarray
    """int8 (puzzles, longest): a shortest plan as move codes, padded with -1."""
    first_moves: np.ndarray
    """uint32: a bit for the code of each optimal first move, if they were asked for."""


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
    """`solve_many` for packed puzzles.

    `effort` limits each puzzle's search steps, of which a core makes a few million a second.
    Unlike a `timeout`, it gives the same answers on every machine.
    """
    jobs, plans = run_jobs(batch, max_length, timeout, effort, first_moves, threads, memory_mb)
    solved = jobs["status"] == OPTIMAL
    moves = plans[:, : jobs["length"].max(where=solved, initial=0)].copy()
    moves[~solved] = -1
    optimal_firsts = jobs["first_moves"] * (solved & bool(first_moves))
    return Labels(jobs["status"].copy(), jobs["length"].copy(), moves, optimal_firsts)


def run_jobs(
    batch: Batch,
    max_length: int | None,
    timeout: float | None,
    effort: int | None,
    first_moves: bool,
    threads: int | None,
    memory_mb: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Check a user's limits, and solve. Returns the finished jobs and their plans."""
    longest = NO_MAX_LENGTH if max_length is None else checks.integer("max_length", max_length, 0)
    steps = NO_EFFORT_LIMIT if effort is None else checks.integer("effort", effort, 1)
    memory_mb = checks.integer("memory_mb", memory_mb, MIN_MEMORY_MB)
    batch = Batch(batch.grids, np.ascontiguousarray(batch.states))
    threads = _cores() if threads is None else checks.integer("threads", threads, 1)
    threads = max(1, min(threads, len(batch.states), memory_mb // MIN_MEMORY_MB))
    limits = Limits(_seconds(timeout), min(steps, NO_EFFORT_LIMIT), memory_mb // threads)
    jobs = new_jobs(len(batch.states), min(longest, NO_MAX_LENGTH))
    searchers = [_borrow() for _ in range(threads)]
    if threads == 1:
        plans = searchers[0].run(batch, jobs, limits, bool(first_moves))
    else:
        plans = _run_in_threads(searchers, batch, jobs, limits, bool(first_moves))
    _idle_searchers.extend(searchers)  # After an error they are dropped instead.
    return jobs, plans


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _seconds(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not timeout >= 0:
        raise RicochetError(f"timeout: expected a number of seconds, at least 0, got {brief(timeout)}")
    return float(timeout)


def _shares(count: int, threads: int) -> list[slice]:
    """Slices of the work. They shrink towards the end, so that threads finish together."""
    shares, start = [], 0
    while start < count:
        size = 1 + (count - start) // (16 * threads)
        shares.append(slice(start, start + size))
        start += size
    return shares


def _borrow() -> Searcher:
    """A searcher that nobody else holds. No lock is involved, so a fork can happen at any time."""
    try:
        return _idle_searchers.pop()
    except IndexError:
        return Searcher()


def _run_in_threads(
    searchers: list[Searcher], batch: Batch, jobs: np.ndarray, limits: Limits, first_moves: bool
) -> np.ndarray:
    from concurrent.futures import ThreadPoolExecutor, wait

    shares = iter(_shares(len(jobs), len(searchers)))
    parts: list[tuple[slice, np.ndarray]] = []

    def work(searcher: Searcher) -> None:
        for share in shares:  # A list's iterator hands each item to one thread only.
            parts.append(
                (
                    share,
                    searcher.run(Batch(batch.grids, batch.states[share]), jobs[share], limits, first_moves),
                )
            )

    with ThreadPoolExecutor(len(searchers)) as pool:
        try:
            futures = [pool.submit(work, searcher) for searcher in searchers]
            while wait(futures, timeout=0.2).not_done:  # On Windows an endless wait ignores Ctrl-C.
                pass
            for future in futures:
                future.result()
        except BaseException:
            for searcher in searchers:
                searcher.cancelled = True
            raise
    plans = np.full((len(jobs), max(part.shape[1] for _, part in parts)), -1, np.int8)
    for share, part in parts:
        plans[share, : part.shape[1]] = part
    return plans
