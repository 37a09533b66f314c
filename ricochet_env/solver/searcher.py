"""Drives the kernels: owns their memory, watches the clock, and lets Ctrl-C through between slices."""

import functools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.jit import entry_point
from ricochet_env.rules.state import Batch
from ricochet_env.solver import breadth
from ricochet_env.solver.deepening import DONE, JOB, LIMIT, OPTIMAL, STALLED, UNSOLVABLE, UNSTARTED, deepen
from ricochet_env.solver.table import ENTRY, move_entries
from ricochet_env.solver.workspace import MAX_BUDGET, WORKSPACE, aligned_zeros

DEFAULT_MEMORY_MB = 1024
MIN_MEMORY_MB = 32
NO_MAX_LENGTH = 2**31 - 1
NO_EFFORT_LIMIT = 2**60

_WORK_SLICE = 25_000  # a few milliseconds
_USUAL_ENTRIES = 1 << 17
_CHUNK = 1 << 20


class Limits(NamedTuple):
    timeout: float = math.inf
    effort: int = NO_EFFORT_LIMIT
    memory_mb: int = DEFAULT_MEMORY_MB


USUAL_LIMITS = Limits()


def new_jobs(count: int, max_length: int) -> np.ndarray:
    return _new_job(max_length).repeat(count)


@functools.lru_cache(16)
def _new_job(max_length: int) -> np.ndarray:
    return np.array([(0, max_length, 0, LIMIT)], JOB)


class Searcher:
    """The memory of one search at a time. With `reuse`, it keeps what it learns while the setting lasts."""

    def __init__(self, reuse: bool = False) -> None:
        self._reuse = reuse
        self._spaces = aligned_zeros(1, WORKSPACE)
        self._ws = self._spaces[0]
        self._ws["usual_entries"] = _USUAL_ENTRIES * (8 if reuse else 1)
        self._usual_table = self._table = aligned_zeros(self._ws["usual_entries"], ENTRY)
        self.cancelled = False

    def run(self, batch: Batch, jobs: np.ndarray, limits: Limits, first_moves: bool = False) -> np.ndarray:
        """Fill in the jobs. Returns their plans as move codes, padded with -1."""
        ws = self._ws
        plans = np.full((len(jobs), MAX_BUDGET), -1, np.int8)
        timed, deadline = -1, math.inf
        try:
            while not self.cancelled:
                pause = deepen(
                    self._spaces,
                    self._table,
                    *batch,
                    jobs,
                    plans,
                    first_moves,
                    self._reuse,
                    limits.effort,
                    _WORK_SLICE,
                )
                if pause == DONE:
                    break
                if ws["phase"] != UNSTARTED:
                    if (
                        ws["index"] != timed
                    ):  # A puzzle's clock starts at its first pause, after any compiling.
                        timed, deadline = int(ws["index"]), time.monotonic() + limits.timeout
                    finished = time.monotonic() >= deadline
                    if pause == STALLED and not finished:
                        finished, plan = self._explore(batch, jobs[timed], limits, deadline)
                        if len(plan) > plans.shape[1]:
                            plans = np.pad(
                                plans, ((0, 0), (0, len(plan) - plans.shape[1])), constant_values=-1
                            )
                        plans[timed, : len(plan)] = plan
                    if not finished:
                        self._grow_table(limits, deadline)
                        continue
                    ws["index"], ws["phase"] = timed + 1, UNSTARTED
                self._shrink_table()
        except BaseException:
            ws["index"], ws["phase"], ws["prepared"] = 0, UNSTARTED, False
            raise
        finally:
            self._shrink_table()
        return plans

    def bind(self, batch: Batch, jobs: np.ndarray, plans: np.ndarray) -> Callable[[], int]:
        """A quick call that does the first slice of whatever these arrays hold. `run` goes on from there."""
        arguments = self._spaces, self._table, *batch, jobs, plans, False, False, NO_EFFORT_LIMIT, _WORK_SLICE
        return functools.partial(entry_point(deepen, *arguments), *arguments)

    def _spare_bytes(self, limits: Limits) -> int:
        held = WORKSPACE.itemsize + self._usual_table.nbytes
        return (limits.memory_mb << 20) - held - (self._table is not self._usual_table) * self._table.nbytes

    def _grow_table(self, limits: Limits, deadline: float) -> None:
        old = self._table
        if 2 * self._ws["entries"] < len(old):
            return
        factor = next((f for f in (4, 2) if f * old.nbytes <= self._spare_bytes(limits)), None)
        if factor is None:
            return
        self._table = aligned_zeros(factor * len(old), ENTRY)
        self._ws["entries"] = 0
        for start in range(0, len(old), _CHUNK):
            if time.monotonic() < deadline and not self.cancelled:
                move_entries(self._spaces, old[start : start + _CHUNK], self._table)

    def _shrink_table(self) -> None:
        if self._table is not self._usual_table:
            self._table = self._usual_table
            self._ws["prepared"] = False

    def _explore(
        self, batch: Batch, job: np.void, limits: Limits, deadline: float
    ) -> tuple[bool, np.ndarray]:
        """Try a breadth-first search. Returns whether the job is finished, and its plan if there is one."""
        ws = self._ws
        spent = int(ws["work"] - ws["work_at_puzzle"])
        ws["work_at_probe"] = max(spent, 1024)
        last_resort = job["length"] > MAX_BUDGET
        if last_resort:
            self._shrink_table()
        most = 1 << (self._spare_bytes(limits) // breadth.BYTES_PER_VISIT).bit_length() - 1
        # A probe may cost about what deepening has cost so far. As a last resort, each is far larger.
        room = min(most, (8 if last_resort else 1) << max(spent, 8191).bit_length())
        visits, index = np.empty(room, breadth.VISIT), np.zeros(2 * room, np.int32)
        frontiers = np.zeros(1, breadth.FRONTIER)
        state = batch.states[ws["index"] :][:1]
        grid, front = batch.grids[state["board"][0]], frontiers[0]
        plan = np.empty(0, np.int8)

        outcome = breadth.EXPLORING
        while outcome == breadth.EXPLORING:
            work_left = limits.effort - int(ws["work"] - ws["work_at_puzzle"])
            if work_left <= 0 or time.monotonic() >= deadline or self.cancelled:
                return True, plan
            outcome = breadth.explore(
                self._spaces, grid, state, visits, index, frontiers, min(work_left, _WORK_SLICE)
            )
            if outcome == breadth.EXHAUSTED:
                job["status"] = UNSOLVABLE
                return True, plan
            # Every position nearer than this one has been read, and none was the goal.
            job["length"] = max(job["length"], visits["depth"][front["goal"] or front["head"] - 1])
            if job["length"] > job["max_length"]:
                return True, plan
        ws["work_at_round"] = ws["work"]
        if outcome == breadth.OUT_OF_ROOM:
            return bool(last_resort) and room == most, plan
        job["status"], job["first_moves"] = OPTIMAL, front["first_moves"]
        plan = np.empty(job["length"], np.int8)
        breadth.trace_plan(
            self._spaces, grid, state, visits, int(front["goal"]), np.empty(len(plan), np.int16), plan
        )
        return True, plan
