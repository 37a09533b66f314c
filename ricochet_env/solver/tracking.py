"""Optimal lengths along episodes, where each state is one move from the last."""

import numpy as np

from ricochet_env.jit.bits import robot_of, widen
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules import checks
from ricochet_env.rules.batches import Batch, check_batch
from ricochet_env.rules.errors import RicochetError
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import is_solved, play_move
from ricochet_env.rules.state import MAX_CELLS, MAX_ROBOTS, STATE, State
from ricochet_env.solver.arena import arena_number
from ricochet_env.solver.batch import check_limits, check_threads, run_jobs
from ricochet_env.solver.homes import NO_HOMES, Homes
from ricochet_env.solver.jobs import (
    AWAY,
    DEFAULT_MEMORY_MB,
    LIMIT,
    NO_HOME,
    NO_MAX_LENGTH,
    OPTIMAL,
    UNSOLVABLE,
    new_jobs,
)
from ricochet_env.solver.layout import MAX_BUDGET
from ricochet_env.solver.searcher import Searcher, Work
from ricochet_env.solver.solutions import SolverLimitError

BEYOND = -1
_NO_PLAN = NO_MAX_LENGTH
# With more slots than homes, these lengths decide who gets one.
_WORTH_A_HOME, _LONGER_BY = 6, 2

_MEMORY = np.dtype(
    [
        ("states", STATE, 2),  # the last state, and room for trying moves
        ("grid", np.uint8, MAX_CELLS),
        ("lower_bound", np.int32),  # NO_MAX_LENGTH once it is proved unsolvable
        ("plan_length", np.int32),
        ("away_from", np.int32),  # the length at which this puzzle outgrew its home, or else _NO_PLAN
        ("home", np.uint8),  # as in a job
        ("plan", np.int8, MAX_BUDGET + 1),
    ],
    align=True,
)


@inline
def _same_position(first: State, second: State) -> bool:
    same = True
    for color in range(MAX_ROBOTS):
        same &= (first.cells[color] == second.cells[color]) & (first.axes[color] == second.axes[color])
    return same


@subroutine
def _move_between(memory: State, grid: np.ndarray, start: State, end: State) -> int:
    for move in range(MOVE_CODES):
        if start.cells[robot_of(move)] != end.cells[robot_of(move)]:
            memory.states[1] = start
            if play_move(grid, memory.states[1], move) and _same_position(memory.states[1], end):
                return move
    return -1


@subroutine
def _patch_plan(memory: State, grid: np.ndarray, state: State, played: int) -> None:
    """Keep the old plan if it still wins: without the move just played, as it is, or after an undo."""
    undo = _move_between(memory, grid, state, memory.states[0])
    length, memory.plan_length = memory.plan_length, _NO_PLAN
    if length >= MAX_BUDGET:
        return
    for skipped in range(length + 1):
        if skipped < length and memory.plan[skipped] != played:
            continue
        memory.states[1] = state
        for index in range(length):
            if index != skipped:
                play_move(grid, memory.states[1], widen(memory.plan[index]))
        # A step that has become illegal is just wasted, so the length is still an upper bound.
        if is_solved(memory.states[1]):
            memory.plan_length = length - (skipped < length)
            for index in range(skipped, length - 1):
                memory.plan[index] = memory.plan[index + 1]
            return
    if undo >= 0:
        for index in range(length, 0, -1):
            memory.plan[index] = memory.plan[index - 1]
        memory.plan[0], memory.plan_length = undo, length + 1


@subroutine
def _find_home(memories: np.ndarray, owners: np.ndarray, slot: int) -> None:
    """Take the home of the slot with the shortest puzzle, if this one's is clearly longer."""
    memory, least = memories[slot], memories[slot].lower_bound - _LONGER_BY
    for home in range(len(owners)):
        length = memories[owners[home]].lower_bound
        if length == NO_MAX_LENGTH or length <= least:
            memory.home, least = home + 1, 0 if length == NO_MAX_LENGTH else length
    if memory.home != NO_HOME:
        memories[owners[memory.home - 1]].home = NO_HOME
        owners[memory.home - 1] = slot


@kernel
def _recall(
    memories: np.ndarray,
    owners: np.ndarray,
    slots: np.ndarray,
    grids: np.ndarray,
    states: np.ndarray,
    cap: int,
    jobs: np.ndarray,
) -> None:
    """Bound each state's length from its slot's last state, and leave only the gap to the search."""
    for row in range(len(states)):
        memory, state, grid = memories[slots[row]], states[row], grids[states[row].board]
        related = arena_number(memory.states[0]) == arena_number(state)
        for cell in range(widen(state.rows) * widen(state.cols)):
            related &= memory.grid[cell] == grid[cell]
            memory.grid[cell] = grid[cell]
        if not (related and _same_position(memory.states[0], state)):
            played = _move_between(memory, grid, memory.states[0], state) if related else -1
            if played < 0:
                memory.lower_bound, memory.plan_length, memory.away_from = 0, _NO_PLAN, _NO_PLAN
            elif memory.lower_bound != NO_MAX_LENGTH:
                # One move shortens the optimum by 1 at most, and cannot cure an unsolvable state.
                memory.lower_bound = max(memory.lower_bound - 1, 0)
                _patch_plan(memory, grid, state, played)
            memory.states[0] = state
        jobs[row].status, jobs[row].length, jobs[row].closed = LIMIT, memory.lower_bound, False
        jobs[row].max_length = min(cap, memory.plan_length - 1)
        if memory.home == NO_HOME and _WORTH_A_HOME <= memory.lower_bound <= jobs[row].max_length:
            _find_home(memories, owners, slots[row])
    for row in range(len(states)):  # Only now, so that no two jobs have the same.
        memory = memories[slots[row]]
        jobs[row].home = AWAY if memory.lower_bound + 1 >= memory.away_from else memory.home


@kernel
def _conclude(
    memories: np.ndarray,
    slots: np.ndarray,
    jobs: np.ndarray,
    plans: np.ndarray,
    cap: int,
    lengths: np.ndarray,
) -> bool:
    """Remember the results and report the lengths. False if the solver reached a limit on one."""
    settled = True
    for row in range(len(jobs)):
        memory, job = memories[slots[row]], jobs[row]
        memory.lower_bound = NO_MAX_LENGTH if job.status == UNSOLVABLE else job.length
        if job.home == AWAY:
            memory.away_from = min(memory.away_from, job.length)
        if job.status == OPTIMAL:
            memory.plan_length = job.length
            for index in range(min(job.length, MAX_BUDGET)):
                memory.plan[index] = plans[row, index]
        lengths[row] = memory.lower_bound if memory.lower_bound <= cap else BEYOND
        settled &= job.status != LIMIT or job.length > job.max_length
    return settled


class DistanceTracker:
    """Exact optimal lengths for the successive states of some episodes, one *slot* for each.

    An answer depends on the state alone. History only makes it cheaper, so there is nothing to reset.
    Up to 64 slots, those with the longest puzzles, keep their last search, in about 1 MiB each.
    A state that needs more than `effort` search steps raises a `SolverLimitError`.
    """

    def __init__(
        self, slots: int = 1, cap: int | None = None, threads: int | None = 1, effort: int | None = None
    ) -> None:
        self.cap = None if cap is None else checks.integer("cap", cap, 0)
        self.threads, self.effort = check_threads(threads), effort
        self._limits = check_limits(None, None, effort, 1, self.threads * DEFAULT_MEMORY_MB)[1]
        self._all_slots = np.arange(checks.integer("slots", slots, 1))
        self._memories = np.zeros(slots, _MEMORY)
        self._homes, self._owners = NO_HOMES, self._all_slots[:0].copy()
        self._searcher: Searcher | None = None
        self._work: Work | None = None

    def measure(self, batch: Batch, slots: np.ndarray | None = None) -> np.ndarray:
        """int32 (puzzles,): each optimal length, or -1 if there is no plan within the cap.

        Row i belongs to slot i, or to `slots[i]`; no slot may be named twice.
        """
        batch = check_batch(batch)
        return self.measure_checked(batch, self._check_slots(slots, batch.size))

    def measure_checked(self, batch: Batch, slots: np.ndarray) -> np.ndarray:
        """`measure` for a valid batch, and distinct slots in a contiguous int64 array."""
        count, searcher = batch.size, self._searcher or self._make_room(batch.grids.shape[1])
        cap = NO_MAX_LENGTH - 1 if self.cap is None else min(self.cap, NO_MAX_LENGTH - 1)
        work, lengths = self._work, np.empty(count, np.int32)
        # An environment passes the same arrays at each step, and setting up takes as long as an easy search.
        if work is None or work.batch.states is not batch.states or work.batch.grids is not batch.grids:
            work = self._work = Work(
                batch, new_jobs(count, cap), self._limits, False, self._homes, shared=False
            )
        jobs = work.jobs
        _recall(self._memories, self._owners, slots, *batch, cap, jobs)
        self._searcher = None  # After an error it is dropped, as it may have been cancelled.
        if self.threads == 1:
            work.long_plans.clear()
            searcher.join_in(work)
            plans = work.plans()
        else:  # With the longest first, the threads end together.
            order = np.argsort(-jobs["length"], kind="stable")
            jobs = jobs[order]
            plans = run_jobs(
                batch.take(order), jobs, self._limits, self.threads, False, self._homes, searcher
            )
            jobs[order], plans[order] = jobs.copy(), plans.copy()
        self._searcher = searcher
        if not _conclude(self._memories, slots, jobs, plans, cap, lengths):
            spent = "its memory" if self.effort is None else f"its memory or {self.effort:,} search steps"
            raise SolverLimitError(f"the solver used up {spent} on one state")
        return lengths

    def _make_room(self, cells: int) -> Searcher:
        if self._homes is NO_HOMES:
            self._homes = Homes.make(len(self._all_slots), cells)
            self._owners = np.arange(len(self._homes.spaces))
            self._memories["home"][self._owners] = self._owners + 1
        return Searcher(size_factor=8)

    def _check_slots(self, slots: np.ndarray | None, count: int) -> np.ndarray:
        try:
            chosen = self._all_slots[:count] if slots is None else self._all_slots[slots]
        except IndexError as error:
            raise RicochetError(f"slots: {error}") from None
        if chosen.shape != (count,):
            raise RicochetError(f"slots: {chosen.size} slots for {count} states")
        if slots is not None and count > 1 and np.bincount(chosen).max() > 1:
            raise RicochetError("slots: a slot is named twice")
        return np.ascontiguousarray(chosen)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DistanceTracker, (len(self._all_slots), self.cap, self.threads, self.effort)
