"""Iterative deepening over a batch of puzzles: the solver's main kernel.

A budget is raised only once it has been refuted, so the first plan found is a shortest one.
The kernel pauses whenever it needs Python: for the clock, for memory, or for a breadth-first search.
"""

import numpy as np

from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.play import MAX_MOVES, is_solved, play_move
from ricochet_env.rules.state import MAX_ROBOTS, State
from ricochet_env.solver.bounds import is_cut_off
from ricochet_env.solver.keys import key_of
from ricochet_env.solver.pairs import quick_bound
from ricochet_env.solver.real import real_search, start_search
from ricochet_env.solver.setting import prepare
from ricochet_env.solver.workspace import FOUND, MAX_BUDGET, PAUSED, Workspace

OPTIMAL, UNSOLVABLE, LIMIT = range(3)

JOB = np.dtype(
    [
        ("length", np.int32),  # a true lower bound, which the search raises
        ("max_length", np.int32),
        ("first_moves", np.uint32),
        ("status", np.uint8),
    ],
    align=True,
)

# Where the puzzle at `ws.index` stands.
UNSTARTED, DEEPENING, FIRST_MOVES = range(3)
# Why the kernel returns.
DONE, SLICE_OVER, STALLED = range(3)


@helper
def name_moves(ws: Workspace, grid: np.ndarray, state: State, shoves: np.ndarray, moves: np.ndarray) -> None:
    """Turn shoves into move codes, by playing them."""
    ws.trial[0] = state
    for index in range(len(shoves)):
        for color in range(MAX_ROBOTS):
            if ws.trial[0].cells[color] == shoves[index] >> 2:
                moves[index] = 4 * color + (shoves[index] & 3)
        play_move(grid, ws.trial[0], moves[index] + 0)


@inline
def _has_stalled(ws: Workspace, length: int) -> bool:
    """Whether deepening has stopped finding new positions, so that it may pay to list them all."""
    round_work, total = ws.work - ws.work_at_round, ws.work - ws.work_at_puzzle
    flat = 2 * round_work <= 3 * ws.last_round_work
    ws.last_round_work, ws.work_at_round = round_work, ws.work
    positions = float(ws.size) ** ws.robots
    few_positions = positions <= max(1 << 14, 64 * total)
    return flat and length >= (14 if few_positions else 26) and total >= 2 * ws.work_at_probe


@inline
def _begin(ws: Workspace, table: np.ndarray, grid: np.ndarray, state: State, job: State) -> bool:
    """Whether the puzzle needs a search."""
    if is_solved(state):
        job.status, job.length = OPTIMAL, 0
        return False
    if job.length > job.max_length:
        return False
    ws.work_at_puzzle = ws.work_at_round = ws.work
    ws.last_round_work = ws.work_at_probe = 0
    prepare(ws, table, grid, state)
    key = key_of(ws, state)
    if is_cut_off(ws, key):
        job.status = UNSOLVABLE
        return False
    job.length = max(job.length, quick_bound(ws, key), 1)
    start_search(ws, key)
    return True


@inline
def _next_first_move(ws: Workspace, grid: np.ndarray, state: State, job: State) -> bool:
    """Start the search after the next legal first move that is not yet known to be optimal, if any."""
    while ws.first_move < MAX_MOVES - 1:
        ws.first_move += 1
        ws.trial[0] = state
        if not job.first_moves >> ws.first_move & 1 and play_move(grid, ws.trial[0], ws.first_move):
            start_search(ws, key_of(ws, ws.trial[0]))
            return True
    return False


@kernel
def deepen(
    spaces: np.ndarray,
    table: np.ndarray,
    grids: np.ndarray,
    states: np.ndarray,
    jobs: np.ndarray,
    plans: np.ndarray,
    first_moves: bool,
    reuse: bool,
    effort: int,
    work_slice: int,
) -> int:
    """Work on the jobs from `ws.index` on, for one slice of work at most.

    `effort` limits the work per puzzle. With `reuse`, a puzzle may build on the one before it.
    A slice counts from a puzzle's start, so where it pauses does not depend on its neighbours.
    """
    ws = spaces[0]
    work_at_call = ws.work
    while ws.index < len(states):
        state, job = states[ws.index], jobs[ws.index]
        grid = grids[state.board]
        if ws.phase == UNSTARTED:
            if ws.work - work_at_call > work_slice or len(table) > ws.usual_entries:
                return SLICE_OVER
            ws.prepared &= reuse
            if _begin(ws, table, grid, state, job):
                ws.phase = DEEPENING
        ws.pause_at = min(ws.work + work_slice, ws.work_at_puzzle + effort)
        while ws.phase != UNSTARTED and job.length <= job.max_length:
            if job.length > MAX_BUDGET:
                return STALLED
            # All first moves share the table, which holds the refutation of every shorter plan.
            verdict = real_search(ws, table, job.length - (ws.phase == FIRST_MOVES))
            if verdict == PAUSED:
                if ws.work < ws.work_at_puzzle + effort:
                    return SLICE_OVER
                break
            if ws.phase == FIRST_MOVES:
                job.first_moves |= (verdict == FOUND) << ws.first_move
            elif verdict == FOUND:
                name_moves(ws, grid, state, ws.plan[: ws.plan_length], plans[ws.index])
                job.first_moves = 1 << plans[ws.index, 0]
                ws.phase, ws.first_move = FIRST_MOVES, -1
            else:
                job.length += 1
                start_search(ws, key_of(ws, state))
                if _has_stalled(ws, job.length) and job.length <= job.max_length:
                    return STALLED
                continue
            if not (first_moves and _next_first_move(ws, grid, state, job)):
                job.status = OPTIMAL
                break
        ws.index += 1
        ws.phase = UNSTARTED
    ws.index = 0
    return DONE
