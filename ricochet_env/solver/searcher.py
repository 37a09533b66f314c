"""Drives the kernels: holds their memory, watches the clock, and lets Ctrl-C through between slices."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np

from ricochet_env.jit.compiling import entry_point
from ricochet_env.rules.batches import Batch
from ricochet_env.solver.breadth import probe
from ricochet_env.solver.cancelling import raise_if_cancelled
from ricochet_env.solver.deepening import BETWEEN_JOBS, DONE, STALLED, deepen, job_in_hand
from ricochet_env.solver.effort import steps_on_puzzle
from ricochet_env.solver.homes import NO_HOMES, Homes
from ricochet_env.solver.jobs import NO_EFFORT_LIMIT, Job, Limits
from ricochet_env.solver.layout import MAX_BUDGET, aligned_zeros
from ricochet_env.solver.transpositions import TranspositionTable
from ricochet_env.solver.workspace import WORKSPACE

_SLICE_STEPS = 25_000  # a few milliseconds
_USUAL_ENTRIES = 1 << 17
_ALONE = np.empty(0, np.int64)


class Work:
    """The jobs of one call, which several threads may share."""

    def __init__(
        self, batch: Batch, jobs: np.ndarray, limits: Limits, first_moves: bool, homes: Homes, shared: bool
    ) -> None:
        self.batch, self.jobs, self.limits, self.first_moves = batch, jobs, limits, first_moves
        self.long_plans: dict[int, np.ndarray] = {}
        """By job: those that breadth-first search found, which may not fit the others' array."""
        self._plans = np.full((len(jobs), MAX_BUDGET), -1, np.int8)
        self.arrays = *homes, np.zeros(1, np.int64) if shared else _ALONE, *batch, jobs, self._plans

    def plans(self) -> np.ndarray:
        """Move codes, padded with -1."""
        plans = self._plans
        for index, plan in self.long_plans.items():
            if len(plan) > plans.shape[1]:
                plans = np.pad(plans, ((0, 0), (0, len(plan) - plans.shape[1])), constant_values=-1)
            plans[index, : len(plan)] = plan
        return plans


class Searcher:
    """The memory of one search at a time. `size_factor` enlarges its usual transposition table."""

    def __init__(self, size_factor: int = 1) -> None:
        self._spaces = aligned_zeros(1, WORKSPACE)
        self._transpositions = TranspositionTable(self._spaces, _USUAL_ENTRIES * size_factor)
        self._deadline = math.inf
        self.cancelled = False

    def run(
        self, batch: Batch, jobs: np.ndarray, limits: Limits, first_moves: bool = False, resume: bool = False
    ) -> np.ndarray:
        """Fill in the jobs, none of which may have a home. Returns their plans."""
        work = Work(batch, jobs, limits, first_moves, NO_HOMES, shared=False)
        self.join_in(work, resume)
        return work.plans()

    def join_in(self, work: Work, resume: bool = False) -> None:
        """Take jobs and fill them in, until none is left."""
        transpositions, limits, on_the_clock = self._transpositions, work.limits, -1
        options = work.first_moves, limits.effort, _SLICE_STEPS
        try:
            while not self.cancelled:
                arrays = self._spaces, transpositions.entries, *work.arrays
                # Each job starts with the usual memory, so that its answer does not depend on the one before.
                pause = deepen(*arrays, *options, resume, transpositions.is_grown)
                resume = True
                if pause == DONE:
                    break
                raise_if_cancelled()
                if pause == BETWEEN_JOBS:
                    transpositions.shrink()
                    continue
                index = job_in_hand(self._spaces)
                if index != on_the_clock:  # A job's clock starts at its first pause, after any compiling.
                    on_the_clock, self._deadline = index, time.monotonic() + limits.timeout
                job = work.jobs[index]
                if self._must_stop():
                    job["closed"] = True
                elif pause == STALLED:
                    work.long_plans[index] = self._probe(work.batch.take(index), job, limits)
                if not job["closed"]:
                    transpositions.grow(self._spare_bytes(limits), self._must_stop)
        finally:
            transpositions.shrink()

    def bind(self, batch: Batch, jobs: np.ndarray, plans: np.ndarray) -> Callable[[], int]:
        """A quick call that does the first slice of whatever these arrays hold. `run` can resume after it."""
        arrays = self._spaces, self._transpositions.entries, *NO_HOMES, _ALONE, *batch, jobs, plans
        arguments = *arrays, False, NO_EFFORT_LIMIT, _SLICE_STEPS, False, False
        return functools.partial(entry_point(deepen, *arguments), *arguments)

    def _must_stop(self) -> bool:
        return self.cancelled or time.monotonic() >= self._deadline

    def _spare_bytes(self, limits: Limits) -> int:
        return (limits.memory_mb << 20) - WORKSPACE.itemsize - self._transpositions.nbytes

    def _probe(self, puzzle: Batch, job: Job, limits: Limits) -> np.ndarray:
        def next_slice() -> int:
            raise_if_cancelled()
            steps_left = limits.effort - steps_on_puzzle(self._spaces)
            return 0 if self._must_stop() else max(0, min(steps_left, _SLICE_STEPS))

        if job["length"] > MAX_BUDGET:  # Deepening is over, so the probe may have its memory.
            self._transpositions.shrink()
        grid = puzzle.grids[puzzle.states["board"][0]]
        return probe(self._spaces, grid, puzzle.states, job, self._spare_bytes(limits), next_slice)
