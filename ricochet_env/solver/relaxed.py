"""The relaxed game, in which a robot may pass through another or stop against it.

Every real plan is a relaxed plan, so where the relaxed game needs more moves than are left, so
does the real one. A slide to a wall now depends on no other robot, and can be put off until it is
needed. What remains is a sequence of *bumps*: a blocker walks to a cell, and a mover walks until it
stops against it. Few bumps fit in a budget, so searching over them is cheap.
"""

import numpy as np

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import BOTH_AXES
from ricochet_env.solver.bounds import finishes_alone, floor_of
from ricochet_env.solver.keys import canonical, make_node, node_in, with_node
from ricochet_env.solver.pairs import build_pairs, finisher_bound, pair_row, quick_bound
from ricochet_env.solver.routes import (
    FIRST_HIT,
    FIRST_REST,
    HIT,
    REACH,
    REACH_FLOOR,
    REST_FLOOR,
    forget_routes,
    make_room,
    route_from,
    route_with,
)
from ricochet_env.solver.table import MISSING, claim, expect, find
from ricochet_env.solver.vectors import BLOCK, lowest_bit, peek, sums_within, triples_within
from ricochet_env.solver.workspace import (
    CELL_BITS,
    CELL_MASK,
    FAILED,
    FAR,
    FOUND,
    MAX_BUMPS,
    PAUSED,
    Workspace,
)

# The pair table costs about as much as this many steps, so shorter searches do without.
_WORK_BEFORE_PAIRS = 350
_SUCCEEDS = -1
NO_HINT = -1


@inline
def _candidates(
    ws: Workspace,
    key: int,
    budget: int,
    aside: int,
    slots: tuple[int, int],
    routes: tuple[int, int],
    block: int,
) -> int:
    """A bit for each of 64 cells where a bump might leave enough of the budget for somebody to finish.

    `aside` bounds the plans whose last bump involves neither of the two robots.
    """
    (mover, blocker), width = slots, ws.width
    reach, rest = routes[0] + REACH * width + block, routes[1] + block
    cells = sums_within(ws.routes, rest, ws.routes, reach, budget - aside) if aside < budget else 0
    if blocker < ws.finishers:
        cells |= sums_within(ws.routes, rest + REST_FLOOR * width, ws.routes, reach, budget)
    if mover < ws.finishers:
        cells |= sums_within(ws.routes, rest, ws.routes, reach + (REACH_FLOOR - REACH) * width, budget)
    if ws.paired:
        for slot in range(ws.finishers):
            if slot != mover and slot != blocker:
                # The mover stops one rook move from the blocker, so its bound is at most 1 lower.
                row = pair_row(ws, ws.kind[slot], node_in(key, slot) & CELL_MASK)
                cells |= triples_within(ws.routes, rest, ws.routes, reach, ws.pair, row + block, budget + 1)
    return cells


@inline
def _push_bumps(
    ws: Workspace,
    table: np.ndarray,
    key: int,
    budget: int,
    slots: tuple[int, int],
    axes: tuple[int, int],
    aside: int,
    end: int,
) -> int:
    """Push one ordered pair's bumps. Returns the stack's new end, or _SUCCEEDS."""
    (mover, blocker), width = slots, ws.width
    moving, blocking = (
        route_with(ws, ws.slot_route[mover], axes[0]),
        route_with(ws, ws.slot_route[blocker], axes[1]),
    )
    for block in range(0, width, BLOCK):
        cells = _candidates(ws, key, budget, aside, slots, (moving, blocking), block)
        while cells:
            cell = block + lowest_bit(cells)
            cells &= cells - 1
            walk = peek(ws.routes, blocking + cell)
            placed = with_node(key, blocker, axes[1] << CELL_BITS | cell)
            directions = 0
            for direction in range(4):
                directions |= (
                    peek(ws.routes, moving + (HIT + direction) * width + cell) <= budget - walk
                ) << direction
            while directions:
                direction = lowest_bit(directions)
                directions &= directions - 1
                left = budget - walk - peek(ws.routes, moving + (HIT + direction) * width + cell)
                stop = make_node(ws, ws.kind[mover], cell - offset(direction, ws.cols), axes[0])
                child = with_node(placed, mover, stop)
                if quick_bound(ws, child) > left:
                    continue
                if walk:
                    hint = blocker << 2 | peek(ws.routes, blocking + FIRST_REST * width + cell) & 3
                else:
                    hint = mover << 2 | peek(ws.routes, moving + (FIRST_HIT + direction) * width + cell) & 3
                # Claiming success when the stack is full only forgoes some pruning.
                if finishes_alone(ws, child, left) or end == MAX_BUMPS:
                    ws.hint = hint
                    return _SUCCEEDS
                child = canonical(ws, child)
                expect(table, child)
                ws.bump_key[end], ws.bump_budget[end], ws.bump_hint[end] = child, left, hint
                end += 1
    return end


@helper
def _expand(ws: Workspace, table: np.ndarray, key: int, budget: int, end: int) -> int:
    """Push every bump that the bounds allow. Returns the stack's new end, or _SUCCEEDS."""
    if not ws.paired and ws.work - ws.work_at_setting > _WORK_BEFORE_PAIRS:
        build_pairs(ws)
        forget_routes(ws)  # They hold the old floor.
    make_room(ws)
    spare = budget - floor_of(ws, key, 0)
    for slot in range(ws.robots):
        ws.slot_route[slot] = route_from(ws, slot, node_in(key, slot), budget, spare)
    for mover in range(ws.robots if spare > 0 else ws.finishers):
        for blocker in range(ws.robots):
            if mover == blocker:
                continue
            aside = FAR
            for slot in range(ws.finishers):
                if slot != mover and slot != blocker:
                    aside = min(aside, finisher_bound(ws, key, slot, 1 << mover | 1 << blocker))
            for mover_axes in range(node_in(key, mover) >> CELL_BITS, BOTH_AXES + 1):
                for blocker_axes in range(node_in(key, blocker) >> CELL_BITS, BOTH_AXES + 1):
                    end = _push_bumps(
                        ws, table, key, budget, (mover, blocker), (mover_axes, blocker_axes), aside, end
                    )
                    if end == _SUCCEEDS:
                        return end
    return end


@inline
def _succeed(ws: Workspace, table: np.ndarray, depth: int) -> int:
    """Record the success of every position on the stack, whose deepest one has the hint `ws.hint`."""
    for level in range(depth, -1, -1):
        at = ws.relaxed_at[level]
        entry = table[claim(ws, table, ws.bump_key[at])]
        if ws.bump_budget[at] < entry.relaxed_fits:
            entry.relaxed_fits, entry.hint = ws.bump_budget[at], ws.hint
        if level:
            ws.hint = ws.bump_hint[at]
    ws.relaxed_depth = 0
    return FOUND


@helper
def relaxed_search(ws: Workspace, table: np.ndarray, key: int, budget: int) -> int:
    """Whether the relaxed game can be won within the budget; if so, `ws.hint` says how it begins.

    After PAUSED, call it again with the same arguments.
    """
    depth = ws.relaxed_depth
    if depth == 0:
        if finishes_alone(ws, key, budget):
            ws.hint = NO_HINT
            return FOUND
        ws.bump_key[0], ws.bump_budget[0] = key, budget
        ws.relaxed_at[0], ws.relaxed_end[0] = 0, 1
    while True:
        if ws.relaxed_at[depth] == ws.relaxed_end[depth]:
            if depth == 0:
                ws.relaxed_depth = 0
                return FAILED
            depth -= 1
            at = ws.relaxed_at[depth]
            entry = table[claim(ws, table, ws.bump_key[at])]
            entry.relaxed_needs = max(entry.relaxed_needs, ws.bump_budget[at] + 1)
            entry.real_needs = max(entry.real_needs, entry.relaxed_needs)
            ws.relaxed_at[depth] += 1
            continue
        if depth and ws.work >= ws.pause_at:
            ws.relaxed_depth = depth
            return PAUSED
        at = ws.relaxed_at[depth]
        key, budget = ws.bump_key[at], ws.bump_budget[at] + 0
        known = find(ws, table, key)
        if known != MISSING:
            if table[known].relaxed_needs > budget:
                ws.relaxed_at[depth] += 1
                continue
            if table[known].relaxed_fits <= budget:
                ws.hint = table[known].hint
                return _succeed(ws, table, depth)
        start = ws.relaxed_end[depth]
        end = _expand(ws, table, key, budget, start)
        if end == _SUCCEEDS:
            return _succeed(ws, table, depth)
        ws.work += 1 + (end - start >> 3)
        depth += 1
        ws.relaxed_at[depth], ws.relaxed_end[depth] = start, end
