"""The relaxed game, in which a robot may pass through another or stop against it.

Every real plan is a relaxed plan, so where the relaxed game needs more moves than are left, so
does the real one. A slide to a wall now depends on no other robot, and can be put off until it is
needed. What remains is a sequence of *bumps*: a blocker walks to a cell, and a mover walks until it
stops against it. Few bumps fit in a budget, so searching over them is cheap.
"""

import numpy as np

from ricochet_env.jit.bits import direction_of, has_bit, move_code, robot_of, widen
from ricochet_env.jit.compiling import inline, stage, subroutine
from ricochet_env.rules.state import BOTH_AXES, MAX_ROBOTS
from ricochet_env.solver.anchors import shadow_of, walkers
from ricochet_env.solver.bounds import finishes_alone, floor_of
from ricochet_env.solver.bumps import (
    BLOCKER,
    BYSTANDER,
    MOVER,
    Pair,
    bumps_against,
    bumps_within,
    first_move_of,
    follow_routes,
    forget_bumps,
    moves_of,
    nodes_of,
    price_of,
)
from ricochet_env.solver.effort import must_pause, spend, spent_on_arena
from ricochet_env.solver.idlers import is_useless, pinned_helpers
from ricochet_env.solver.layout import (
    FAILED,
    FOUND,
    PAUSED,
    STACK_FRAMES,
    Workspace,
    axes_of,
    cell_of,
    node_in,
    part,
    with_node,
)
from ricochet_env.solver.pairs import build_pairs, finisher_bound
from ricochet_env.solver.routes import make_room, route_from
from ricochet_env.solver.transpositions import (
    MISSING,
    expect,
    find,
    hint_for,
    note_relaxed_failure,
    note_relaxed_success,
)

_MAX_BUMPS = 1 << 17

RELAXED = part(
    # The stack of positions to visit: each one's key, the budget left, and the move that leads towards it.
    ("bump_key", np.int64, _MAX_BUMPS),
    ("bump_budget", np.int8, _MAX_BUMPS),
    ("bump_hint", np.int8, _MAX_BUMPS),
    ("bump_walkers", np.int8, _MAX_BUMPS),  # a bit for each walker that has had no part in a bump since
    # For each depth: the position in hand, and where that depth's positions end.
    ("at", np.int64, STACK_FRAMES),
    ("end", np.int64, STACK_FRAMES),
    ("paused_depth", np.int64),  # 0 unless the search is paused
    ("slot_route", np.int64, MAX_ROBOTS),  # the routes of the position in hand
    ("pinned", np.int64),  # a bit for each of its helpers that cannot move, and so gets no route
    ("hint", np.int64),  # the move that begins the relaxed plan, with a slot in the colour's place
)

# The pair bound costs about as much as this many steps, so shorter searches do without.
_STEPS_BEFORE_PAIRS = 200
_BUMPS_PER_STEP = 8
_SUCCEEDS = -1
NO_HINT = -1
_SHADOW = -2  # in place of a hint

# A position on the stack: its key, its budget and its walkers.
Visit = tuple[int, int, int]


@inline
def _in_hand(ws: Workspace, depth: int) -> Visit:
    relaxed, at = ws.relaxed, ws.relaxed.at[depth]
    return relaxed.bump_key[at], widen(relaxed.bump_budget[at]), widen(relaxed.bump_walkers[at])


@inline
def _push(ws: Workspace, at: int, visit: Visit, hint: int) -> None:
    relaxed = ws.relaxed
    relaxed.bump_key[at], relaxed.bump_budget[at], relaxed.bump_walkers[at] = visit
    relaxed.bump_hint[at] = hint


@inline
def _suits_earlier_finisher(ws: Workspace, child: int, left: int, finisher: int) -> bool:
    """Whether a bump has been pushed already."""
    suits = False
    for slot in range(finisher):
        suits |= finisher_bound(ws, child, slot) <= left
    return suits


@inline
def _push_bumps(
    ws: Workspace, entries: np.ndarray, visit: Visit, finisher: int, slots: Pair, axes: Pair, end: int
) -> int:
    """Push the bumps of one ordered pair that leave a finisher enough. Returns the new end, or _SUCCEEDS."""
    (key, budget, walked), (mover, blocker), arena, relaxed = visit, slots, ws.arena, ws.relaxed
    role = MOVER if finisher == mover else BLOCKER if finisher == blocker else BYSTANDER
    most = budget - floor_of(ws, key, finisher) * (role == BYSTANDER)
    moving = relaxed.slot_route[mover] + BOTH_AXES - axes[0]
    kinds = arena.kind[mover], arena.kind[blocker]
    if has_bit(relaxed.pinned, blocker):
        first, last = bumps_against(ws, moving, cell_of(node_in(key, blocker)), kinds, axes, role, most)
    else:
        blocking = relaxed.slot_route[blocker] + BOTH_AXES - axes[1]
        first, last = bumps_within(ws, (moving, blocking), kinds, axes, role, most)
    for index in range(first, last):
        bump = ws.bumps.listed[np.uint64(index)]
        if price_of(bump) > most:
            break
        (stop, rest), left = nodes_of(bump), budget - moves_of(bump)
        child = with_node(with_node(key, mover, stop), blocker, rest)
        if finisher_bound(ws, child, finisher) > left or _suits_earlier_finisher(ws, child, left, finisher):
            continue
        if role != MOVER and is_useless(ws, child, mover, left):
            continue
        # It wins, or is put on the stack. Claiming success on a full one only forgoes pruning.
        opening = first_move_of(bump)
        hint = move_code(mover if robot_of(opening) == MOVER else blocker, direction_of(opening))
        if finishes_alone(ws, child, left) or end == _MAX_BUMPS:
            relaxed.hint = hint
            return _SUCCEEDS
        expect(ws, entries, child)
        _push(ws, end, (child, left, walked & ~(1 << mover | 1 << blocker)), hint)
        end += 1
    return end


@inline
def _find_routes(ws: Workspace, key: int, budget: int) -> None:
    if not ws.pairs.built and spent_on_arena(ws) > _STEPS_BEFORE_PAIRS:
        build_pairs(ws)
        forget_bumps(ws)  # Their prices hold the old floor.
    make_room(ws)
    follow_routes(ws)
    spare, ws.relaxed.pinned = budget - floor_of(ws, key, 0), pinned_helpers(ws, key, budget)
    for slot in range(ws.arena.robots):
        if not has_bit(ws.relaxed.pinned, slot):
            ws.relaxed.slot_route[slot] = route_from(ws, slot, node_in(key, slot), budget, spare)


@stage
def _expand(ws: Workspace, entries: np.ndarray, visit: Visit, end: int) -> int:
    """Push every bump that the bounds allow. Returns the stack's new end, or _SUCCEEDS."""
    (key, budget, _), arena = visit, ws.arena
    _find_routes(ws, key, budget)
    for finisher in range(arena.finishers):
        spare = budget - floor_of(ws, key, finisher)
        for mover in range(arena.robots):
            # Another robot's bump takes a move at least.
            if spare < (mover != finisher) or has_bit(ws.relaxed.pinned, mover):
                continue
            for blocker in range(arena.robots):
                if mover == blocker:
                    continue
                for mover_axes in range(axes_of(node_in(key, mover)), BOTH_AXES + 1):
                    for blocker_axes in range(axes_of(node_in(key, blocker)), BOTH_AXES + 1):
                        axes = mover_axes, blocker_axes
                        end = _push_bumps(ws, entries, visit, finisher, (mover, blocker), axes, end)
                        if end == _SUCCEEDS:
                            return end
    return end


@inline
def _succeed(ws: Workspace, entries: np.ndarray, depth: int) -> int:
    """Record the success of the positions in hand, of which the deepest has set the hint.

    A shadow's success proves nothing about the position above it. Returns that one's depth, or _SUCCEEDS.
    """
    relaxed = ws.relaxed
    for level in range(depth, -1, -1):
        key, budget, _ = _in_hand(ws, level)
        note_relaxed_success(ws, entries, key, budget, relaxed.hint)
        if relaxed.bump_hint[relaxed.at[level]] == _SHADOW:
            return level - 1
        if level:
            relaxed.hint = relaxed.bump_hint[relaxed.at[level]]
    return _SUCCEEDS


@inline
def _push_shadow(ws: Workspace, visit: Visit, slots: int, end: int) -> int:
    """Push the shadow for some walkers, if it might be refuted. Returns the stack's new end."""
    key, budget = shadow_of(ws, visit[0], visit[1], slots)
    if finishes_alone(ws, key, budget) or end == _MAX_BUMPS:
        return end
    _push(ws, end, (key, budget, visit[2] & ~slots), _SHADOW)
    return end + 1


@inline
def drop_paused_search(ws: Workspace) -> None:
    ws.relaxed.paused_depth = 0


@subroutine
def relaxed_search(ws: Workspace, entries: np.ndarray, key: int, budget: int, first_shadow: int) -> int:
    """Whether the relaxed game can be won within the budget; if so, the hint says how it begins.

    `first_shadow` has the walkers that the position's own shadow takes back. Below it, shadows take back all.
    After PAUSED, call it again with the same arguments.
    """
    relaxed = ws.relaxed
    depth, relaxed.paused_depth, shadow_won = relaxed.paused_depth, 0, False
    if depth == 0:
        if finishes_alone(ws, key, budget):
            relaxed.hint = NO_HINT
            return FOUND
        _push(ws, 0, (key, budget, walkers(ws)), NO_HINT)
        relaxed.at[0], relaxed.end[0] = 0, 1
    while True:
        # 1. When its shadow or all its bumps have failed, a position has failed.
        if relaxed.at[depth] == relaxed.end[depth]:
            if depth == 0:
                return FAILED
            depth -= 1
            key, budget, _ = _in_hand(ws, depth)
            note_relaxed_failure(ws, entries, key, budget)
            relaxed.at[depth] += 1
            continue
        if depth and not shadow_won and must_pause(ws):
            relaxed.paused_depth = depth
            return PAUSED
        # 2. The next position may be known already.
        key, budget, walked = visit = _in_hand(ws, depth)
        start = end = relaxed.end[depth]
        known = MISSING if shadow_won else find(ws, entries, key)
        if known != MISSING and entries[known].relaxed_needs > budget:
            relaxed.at[depth] += 1
            continue
        if known != MISSING and entries[known].relaxed_fits <= budget:
            relaxed.hint, end = hint_for(ws, entries, known, key), _SUCCEEDS
        # 3. Otherwise its shadow is next, and if that has won, its bumps.
        elif not shadow_won and (slots := walked if depth else first_shadow):
            end = _push_shadow(ws, visit, slots, start)
        if end == start:
            end = _expand(ws, entries, visit, start)
            spend(ws, 1 + max(end - start, 0) // _BUMPS_PER_STEP)
        shadow_won = end == _SUCCEEDS
        if shadow_won:
            depth = _succeed(ws, entries, depth)
            if depth == _SUCCEEDS:
                return FOUND
        else:
            depth += 1
            relaxed.at[depth], relaxed.end[depth] = start, end
