"""Iterative deepening over a batch of puzzles: the solver's main kernel.

A budget is raised only once it has been refuted, so the first plan found is a shortest one.
The kernel pauses whenever it needs Python: for the clock, for memory, or for a breadth-first search.
"""

import numpy as np

from ricochet_env.jit.bits import has_bit, widen
from ricochet_env.jit.compiling import inline, kernel, stage
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import is_solved
from ricochet_env.rules.state import State
from ricochet_env.solver.arena import prepare
from ricochet_env.solver.bounds import is_cut_off
from ricochet_env.solver.effort import (
    begin_probe,
    begin_puzzle,
    begin_round,
    begin_slice,
    end_round,
    spent_on_puzzle,
)
from ricochet_env.solver.jobs import AWAY, NO_HOME, OPTIMAL, UNSOLVABLE, Job
from ricochet_env.solver.keys import NO_KEY, key_after, key_of, name_moves
from ricochet_env.solver.layout import FAILED, FOUND, MAX_BUDGET, PAUSED, Workspace, part
from ricochet_env.solver.pairs import quick_bound
from ricochet_env.solver.real import real_search, start_search
from ricochet_env.solver.vectors import take_number

DEEPENING = part(
    ("index", np.int64),  # of the job in hand
    ("phase", np.int64),
    ("first_move", np.int64),  # the one being tried
)

# Where the job in hand stands.
_UNSTARTED, _SEEKING_PLAN, _STALLED, _SEEKING_FIRST_MOVES = range(4)
# Why the kernel returns. After the last two, a job is in hand.
DONE, BETWEEN_JOBS, SLICE_OVER, STALLED = range(4)

# From these lengths on it may pay to list all positions: if they are few, and if they are not.
_LONG_FOR_FEW, _LONG_FOR_MANY = 14, 26
_ALWAYS_FEW, _FEW_PER_STEP = 1 << 14, 64


@inline
def _has_stalled(ws: Workspace, length: int) -> bool:
    """Whether deepening has stopped finding new positions, so that it may pay to list them all."""
    positions = float(ws.arena.size) ** ws.arena.robots
    are_few = positions <= max(_ALWAYS_FEW, _FEW_PER_STEP * spent_on_puzzle(ws))
    return end_round(ws) and length >= (_LONG_FOR_FEW if are_few else _LONG_FOR_MANY)


@inline
def _stall(ws: Workspace) -> int:
    ws.deepening.phase = _STALLED
    begin_probe(ws)
    return STALLED


@stage
def _begin(ws: Workspace, entries: np.ndarray, grid: np.ndarray, state: State, job: Job) -> bool:
    """Whether the puzzle needs a search."""
    if is_solved(state):
        job.status, job.length = OPTIMAL, 0
        return False
    if job.length > job.max_length:
        return False
    begin_puzzle(ws)
    prepare(ws, entries, grid, state, job.reuse or job.home != NO_HOME)
    key = key_of(ws, state)
    if is_cut_off(ws, key):
        job.status = UNSOLVABLE
        return False
    job.length = max(job.length, quick_bound(ws, key), 1)
    start_search(ws, key, key)
    return True


@inline
def _next_first_move(ws: Workspace, grid: np.ndarray, state: State, job: Job) -> bool:
    """Start the search after the next legal first move that is not yet known to be optimal, if any."""
    for move in range(ws.deepening.first_move + 1, MOVE_CODES):
        key = NO_KEY if has_bit(widen(job.first_moves), move) else key_after(ws, grid, state, move)
        if key != NO_KEY:
            ws.deepening.first_move = move
            start_search(ws, key, key_of(ws, state))
            return True
    return False


@stage
def _work_on(
    ws: Workspace,
    entries: np.ndarray,
    grid: np.ndarray,
    state: State,
    job: Job,
    plan: np.ndarray,
    first_moves: bool,
) -> int:
    """Go on with the job in hand until it is DONE, or must pause."""
    deepening = ws.deepening
    if deepening.phase == _STALLED:  # The breadth-first search did not settle it.
        deepening.phase = _SEEKING_PLAN
        begin_round(ws)
    while job.length <= job.max_length:
        if job.length > MAX_BUDGET:
            return _stall(ws)
        # All first moves share the transposition table, which holds the refutation of every shorter plan.
        verdict = real_search(ws, entries, job.length - (deepening.phase == _SEEKING_FIRST_MOVES))
        if verdict == PAUSED:
            return SLICE_OVER
        if deepening.phase == _SEEKING_FIRST_MOVES:
            job.first_moves |= (verdict == FOUND) << deepening.first_move
        elif verdict == FAILED:
            job.length += 1
            start_search(ws, key_of(ws, state), key_of(ws, state))
            if _has_stalled(ws, widen(job.length)) and job.length <= job.max_length:
                return _stall(ws)
            continue
        else:
            name_moves(ws, grid, state, ws.real.plan[: ws.real.plan_length], plan)
            job.first_moves = 1 << plan[0]
            deepening.phase, deepening.first_move = _SEEKING_FIRST_MOVES, -1
        if not (first_moves and _next_first_move(ws, grid, state, job)):
            job.status = OPTIMAL
            break
    return DONE


@inline
def _next_job(jobs: np.ndarray, index: int, taken: np.ndarray) -> int:
    """The job after this one. Threads take them by number, but one that builds on another stays with it."""
    if not len(taken) or (0 < index + 1 < len(jobs) and jobs[index + 1].reuse):
        return index + 1
    while True:
        index = take_number(taken, 0)
        if not (0 < index < len(jobs) and jobs[index].reuse):
            return index


@kernel
def deepen(
    spaces: np.ndarray,
    entries: np.ndarray,
    home_spaces: np.ndarray,
    home_entries: np.ndarray,
    taken: np.ndarray,
    grids: np.ndarray,
    states: np.ndarray,
    jobs: np.ndarray,
    plans: np.ndarray,
    first_moves: bool,
    effort: int,
    slice_steps: int,
    resume: bool,
    start_no_job: bool,
) -> int:
    """Work on the jobs for one slice at most: from the first, or with `resume` from the last pause.

    `effort` limits the steps per job. A slice counts from a job's start, so where it pauses does not
    depend on its neighbours. `taken` is empty, or holds the count of jobs that threads have taken.
    """
    cursor, steps = spaces[0].deepening, 0
    if not resume:
        cursor.index, cursor.phase = _next_job(jobs, -1, taken), _UNSTARTED
    while cursor.index < len(states):
        state, job = states[cursor.index], jobs[cursor.index]
        grid, ws, table = grids[state.board], spaces[0], entries
        if at_home := NO_HOME < job.home < AWAY:
            ws, table = home_spaces[job.home - 1], home_entries[job.home - 1]
        deepening, steps_before, pause = ws.deepening, ws.effort.steps, DONE
        if deepening.phase == _UNSTARTED:
            if start_no_job or steps > slice_steps:
                return BETWEEN_JOBS
            if _begin(ws, table, grid, state, job):
                deepening.phase = _SEEKING_PLAN
        if deepening.phase != _UNSTARTED and not job.closed:
            begin_slice(ws, slice_steps, effort)
            pause = _work_on(ws, table, grid, state, job, plans[cursor.index], first_moves)
        steps += ws.effort.steps - steps_before
        if pause == STALLED or (pause == SLICE_OVER and spent_on_puzzle(ws) < effort):
            if not at_home:
                return pause
            job.home = AWAY  # A home's table cannot grow, so the job goes on in the searcher's own.
        else:
            cursor.index = _next_job(jobs, cursor.index, taken)
        deepening.phase = _UNSTARTED
    return DONE


def job_in_hand(spaces: np.ndarray) -> int:
    return int(spaces[0]["deepening"]["index"])
