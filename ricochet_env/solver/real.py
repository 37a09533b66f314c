"""Depth-first search of the real game within a budget, entering only what the relaxed game can win."""

import numpy as np

from ricochet_env.rules.jit import helper, inline
from ricochet_env.solver.bounds import finishes_alone
from ricochet_env.solver.keys import NO_KEY, after_move, canonical, is_goal, place_robots, shove_of
from ricochet_env.solver.pairs import quick_bound
from ricochet_env.solver.relaxed import NO_HINT, relaxed_search
from ricochet_env.solver.table import MISSING, claim, expect, find
from ricochet_env.solver.workspace import FAILED, FOUND, NODE_BITS, NODE_MASK, PAUSED, Workspace


@inline
def start_search(ws: Workspace, key: int) -> None:
    ws.depth = ws.relaxed_depth = 0
    ws.child_key[0, 0], ws.child_at[0], ws.child_count[0] = key, 0, 1


@inline
def _promote(ws: Workspace, depth: int, shove: int) -> None:
    """Move a child to the front."""
    for index in range(ws.child_count[depth]):
        if ws.child_shove[depth, index] == shove:
            key = ws.child_key[depth, index]
            for later in range(index, 0, -1):
                ws.child_key[depth, later] = ws.child_key[depth, later - 1]
                ws.child_shove[depth, later] = ws.child_shove[depth, later - 1]
            ws.child_key[depth, 0], ws.child_shove[depth, 0] = key, shove


@inline
def _list_children(ws: Workspace, table: np.ndarray, key: int, left: int, depth: int) -> None:
    place_robots(ws, key)
    count, hint = 0, ws.hint
    for slot in range(ws.robots):
        for direction in range(4):
            child = after_move(ws, key, slot, direction)
            if child != NO_KEY and quick_bound(ws, child) <= left:
                child = canonical(ws, child)
                expect(table, child)
                ws.child_key[depth, count], ws.child_shove[depth, count] = (
                    child,
                    shove_of(key, slot, direction),
                )
                count += 1
                if hint == NO_HINT and slot < ws.finishers and finishes_alone(ws, child, left):
                    hint = shove_of(key, slot, direction) * (1 << NODE_BITS | 1)
    ws.child_at[depth], ws.child_count[depth] = 0, count
    # The relaxed plan is usually a real one, and following it saves refuting the other moves.
    _promote(ws, depth, hint >> NODE_BITS)
    _promote(ws, depth, hint & NODE_MASK)


@helper
def real_search(ws: Workspace, table: np.ndarray, budget: int) -> int:
    """Go on with the search that `start_search` began. FOUND leaves the shoves in `ws.plan`."""
    depth = ws.depth
    while True:
        left = budget - depth
        if ws.child_at[depth] == ws.child_count[depth]:
            if depth == 0:
                return FAILED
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
            _list_children(ws, table, key, left - 1, depth)
