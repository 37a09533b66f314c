"""Depth-first search of the real game within a budget, entering only what the relaxed game can win."""

import numpy as np

from ricochet_env.jit.bits import direction_of, lowest_bit, robot_of, without_lowest_bit
from ricochet_env.jit.compiling import inline, stage, subroutine
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.solver.anchors import begin_line, extend_line, walkers
from ricochet_env.solver.bounds import finishes_alone
from ricochet_env.solver.effort import must_pause, spend
from ricochet_env.solver.keys import NO_KEY, after_move, is_goal, place_robots, shove_from
from ricochet_env.solver.layout import FAILED, FOUND, PAUSED, STACK_FRAMES, Workspace, cell_of, node_in, part
from ricochet_env.solver.pairs import quick_bound
from ricochet_env.solver.relaxed import NO_HINT, drop_paused_search, relaxed_search
from ricochet_env.solver.transpositions import MISSING, expect, find, note_real_failure

REAL = part(
    # For each depth: the positions to visit, the shoves that lead to them, and which one is in hand.
    ("child_key", np.int64, (STACK_FRAMES, MOVE_CODES)),
    ("child_shove", np.int16, (STACK_FRAMES, MOVE_CODES)),
    ("child_count", np.int64, STACK_FRAMES),
    ("at", np.int64, STACK_FRAMES),
    ("only_hinted", np.uint8, STACK_FRAMES),  # whether the other children are still to be listed
    ("paused_depth", np.int64),
    ("plan", np.int16, STACK_FRAMES),  # shoves
    ("plan_length", np.int64),
)

# NumPy's, since Numba would compile a function once for each Python literal.
_ALL, _HINTED = np.False_, np.True_


@inline
def start_search(ws: Workspace, key: int, before: int) -> None:
    """`before` is the position one move earlier, or else the same one."""
    drop_paused_search(ws)
    begin_line(ws, before)
    real = ws.real
    real.paused_depth, real.child_key[0, 0], real.at[0], real.child_count[0] = 0, key, 0, 1


@inline
def _in_hand(ws: Workspace, depth: int) -> int:
    return ws.real.child_key[depth, ws.real.at[depth]]


@inline
def _moves_of_first(slots: int) -> int:
    """A bit for each move of the first few slots."""
    return (1 << 4 * slots) - 1


@inline
def _hinted_moves(ws: Workspace) -> int:
    """A bit for each move that may begin the relaxed plan."""
    return _moves_of_first(ws.arena.finishers) if ws.relaxed.hint == NO_HINT else 1 << ws.relaxed.hint


@subroutine
def _list_children(
    ws: Workspace, entries: np.ndarray, key: int, left: int, depth: int, hinted: np.bool_
) -> None:
    """List the children that the bounds allow: all, or only those that follow the relaxed plan."""
    place_robots(ws, key)
    real, count = ws.real, 0
    moves = _hinted_moves(ws) if hinted else _moves_of_first(ws.arena.robots)
    while moves:
        slot, direction = robot_of(lowest_bit(moves)), direction_of(lowest_bit(moves))
        moves = without_lowest_bit(moves)
        child = after_move(ws, key, slot, direction)
        if child == NO_KEY or quick_bound(ws, child) > left:
            continue
        if hinted and ws.relaxed.hint == NO_HINT and not finishes_alone(ws, child, left):
            continue
        expect(ws, entries, child)
        real.child_key[depth, count] = child
        real.child_shove[depth, count] = shove_from(cell_of(node_in(key, slot)), direction)
        count += 1
    real.at[depth], real.child_count[depth], real.only_hinted[depth] = 0, count, hinted


@inline
def _keep_plan(ws: Workspace, length: int) -> None:
    real = ws.real
    for level in range(length):
        real.plan[level] = real.child_shove[level + 1, real.at[level + 1]]
    real.plan_length = length


@stage
def _may_win(ws: Workspace, entries: np.ndarray, key: int, left: int, depth: int) -> int:
    """FAILED if a position that is not the goal is refuted for these moves, FOUND if not, or PAUSED."""
    if must_pause(ws):
        return PAUSED
    known = MISSING if ws.relaxed.paused_depth else find(ws, entries, key)
    if left == 0 or (known != MISSING and entries[known].real_needs > left):
        return FAILED
    # A move that fails before the others' walks fails after them. A hinted move is not expected to fail.
    moved = extend_line(ws, depth + 1, key)
    earlier_walkers = 0 if ws.real.only_hinted[depth] else walkers(ws) & ~moved
    return relaxed_search(ws, entries, key, left, earlier_walkers)


@stage
def real_search(ws: Workspace, entries: np.ndarray, budget: int) -> int:
    """Go on with the search that `start_search` began. FOUND leaves the shoves in `plan`."""
    real = ws.real
    depth = real.paused_depth
    while True:
        left = budget - depth
        # 1. When the hinted children have failed, try the others. When those have, their parent has failed.
        if real.at[depth] == real.child_count[depth]:
            if depth == 0:
                return FAILED
            if real.only_hinted[depth]:
                _list_children(ws, entries, _in_hand(ws, depth - 1), left, depth, _ALL)
            else:
                depth -= 1
                note_real_failure(ws, entries, _in_hand(ws, depth), left + 1)
                real.at[depth] += 1
            continue
        # 2. The next child may be the goal.
        key = _in_hand(ws, depth)
        if is_goal(ws, key):
            _keep_plan(ws, depth)
            return FOUND
        # 3. Otherwise enter it, unless it is refuted.
        verdict = _may_win(ws, entries, key, left, depth)
        if verdict == PAUSED:
            real.paused_depth = depth
            return PAUSED
        if verdict == FAILED:
            real.at[depth] += 1
        else:
            depth += 1
            spend(ws, 1)
            # The relaxed plan is usually a real one, and following it saves refuting the other moves.
            _list_children(ws, entries, key, left - 1, depth, _HINTED)
