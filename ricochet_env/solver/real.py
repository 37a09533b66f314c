"""Depth-first search of the real game within a budget, entering only what the relaxed game can win."""

import numpy as np

from ricochet_env.rules.jit import helper, inline
from ricochet_env.solver.bounds import finishes_alone
from ricochet_env.solver.keys import NO_KEY, after_move, canonical, is_goal, place_robots, shove_of
from ricochet_env.solver.pairs import quick_bound
from ricochet_env.solver.relaxed import NO_HINT, relaxed_search
from ricochet_env.solver.table import MISSING, claim, expect, find
from ricochet_env.solver.vectors import lowest_bit
from ricochet_env.solver.workspace import FAILED, FOUND, PAUSED, Workspace

# NumPy's, since Numba would compile a function once for each Python literal.
_ALL, _HINTED = np.False_, np.True_


@inline
def start_search(ws: Workspace, key: int) -> None:
    ws.depth = ws.relaxed_depth = 0
    ws.child_key[0, 0], ws.child_at[0], ws.child_count[0] = key, 0, 1


@inline
def _hinted_moves(ws: Workspace) -> int:
    """A bit for each move that may begin the relaxed plan."""
    return (1 << 4 * ws.finishers) - 1 if ws.hint == NO_HINT else 1 << ws.hint


@helper
def _list_children(
    ws: Workspace, table: np.ndarray, key: int, left: int, depth: int, hinted: np.bool_
) -> None:
    """List the children that the bounds allow: all, or only those that follow the relaxed plan."""
    place_robots(ws, key)
    count, moves = 0, _hinted_moves(ws) if hinted else (1 << 4 * ws.robots) - 1
    while moves:
        slot, direction = divmod(lowest_bit(moves), 4)
        moves &= moves - 1
        child = after_move(ws, key, slot, direction)
        if child == NO_KEY or quick_bound(ws, child) > left:
            continue
        if hinted and ws.hint == NO_HINT and not finishes_alone(ws, child, left):
            continue
        child = canonical(ws, child)
        expect(table, child)
        ws.child_key[depth, count], ws.child_shove[depth, count] = child, shove_of(key, slot, direction)
        count += 1
    ws.child_at[depth], ws.child_count[depth], ws.only_hinted[depth] = 0, count, hinted


@helper
def real_search(ws: Workspace, table: np.ndarray, budget: int) -> int:
    """Go on with the search that `start_search` began. FOUND leaves the shoves in `ws.plan`."""
    depth = ws.depth
    while True:
        left = budget - depth
        if ws.child_at[depth] == ws.child_count[depth]:
            if depth == 0:
                return FAILED
            if ws.only_hinted[depth]:
                parent = ws.child_key[depth - 1, ws.child_at[depth - 1]]
                _list_children(ws, table, parent, left, depth, _ALL)
                continue
            depth -= 1
            entry = table[claim(ws, table, ws.child_key[depth, ws.child_at[depth]])]
            entry.real_needs = max(entry.real_needs, left + 2)
            ws.child_at[depth] += 1
            continue
        key = ws.child_key[depth, ws.child_at[depth]]
        if is_goal(ws, key):
            for level in range(depth):
                ws.plan[level] = ws.child_shove[level + 1, ws.child_at[level + 1]]
            ws.plan_length = depth
            return FOUND
        verdict = PAUSED
        if ws.work < ws.pause_at:
            known = MISSING if ws.relaxed_depth else find(ws, table, key)
            refuted = left == 0 or (known != MISSING and table[known].real_needs > left)
            verdict = FAILED if refuted else relaxed_search(ws, table, key, left)
        if verdict == PAUSED:
            ws.depth = depth
            return PAUSED
        if verdict == FAILED:
            ws.child_at[depth] += 1
        else:
            depth += 1
            ws.work += 1
            # The relaxed plan is usually a real one, and following it saves refuting the other moves.
            _list_children(ws, table, key, left - 1, depth, _HINTED)
