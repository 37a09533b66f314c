"""What one robot's geometry says about the distance to the goal.

Slides are reversible, so each map is filled by walking away from the goal.
"""

import numpy as np

from ricochet_env.jit.bits import lowest_bit, opposite, without_lowest_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import (
    BARRIER,
    BOTH_AXES,
    EAST,
    HORIZONTAL,
    MAX_CELLS,
    MAX_ROBOTS,
    NORTH,
    VERTICAL,
)
from ricochet_env.solver.layout import FAR, NODES, Workspace, axes_of, cell_of, map_of, node_at, node_in, part
from ricochet_env.solver.runs import (
    NO_BEND,
    end_run,
    goes_straight,
    lower_cell,
    lower_run,
    note_bend,
    slide_is_over,
)
from ricochet_env.solver.vectors import BLOCK, equal_to, fill, having, lower, peek, poke

BOUNDS = part(
    # For each kind and cell: the axes that every way from there to the goal sets off along.
    ("implied", np.uint8, MAX_ROBOTS * MAX_CELLS),
    # For each kind and cell: a lower bound on the finisher's moves, whoever helps it.
    ("floor", np.uint8, MAX_ROBOTS * MAX_CELLS),
    ("floor_beside", np.uint8, MAX_ROBOTS * MAX_CELLS),  # at most the floor of each cell next to this one
    # For each kind and node: the moves to the goal by walls alone.
    ("lone", np.uint8, MAX_ROBOTS * NODES),
    ("scratch", np.uint8, MAX_ROBOTS * MAX_CELLS),  # as large as `floor`, so that `_flood` compiles once
    ("unswept", np.uint8, 2 * MAX_CELLS),  # for each axis and cell: 1 until `_flood` has swept that lane
    ("open_axes", np.int64, MAX_ROBOTS),  # for each kind: the axes along which it can slide at all
)


@inline
def one_more(distance: int) -> int:
    """Distances stop growing short of FAR. Understating one keeps it a lower bound."""
    return min(distance + 1, FAR - 1)


@inline
def fill_span(maps: object, start: int, length: int, value: int) -> None:
    for block in range(start, start + length, BLOCK):
        fill(maps, block, value)


@inline
def lone_map(kind: int, axes: int) -> int:
    """Where the cells of `lone` start, for a robot that has used these axes."""
    return kind * NODES + node_at(0, axes)


@inline
def _unswept_map(axis: int) -> int:
    return (axis - VERTICAL) * MAX_CELLS


@inline
def _give_up_counting(maps: object, start: int, length: int) -> None:
    """For a search that got too deep for a byte: whatever it has not found may just be very far."""
    for cell in range(start, start + length):
        poke(maps, cell, min(peek(maps, cell), FAR - 1))


@inline
def _sweep_lane(ws: Workspace, kind: int, source: int, axis: int, axes: int, maps: object, start: int) -> int:
    """Lower the cells one move from the source. Returns the axes along which the lane is open."""
    distance, axes_seen = peek(maps, start + source) + 1, 0
    for direction in range(NORTH if axis == VERTICAL else EAST, 4, 2):
        cell, heading, first_bend = source, direction, NO_BEND
        while True:
            run_start, stride, along = cell, offset(heading, ws.arena.cols), axis_of(heading)
            while goes_straight(ws, kind, cell, heading):
                cell += stride
                lower_cell(maps, start + cell, distance if along & axes else FAR)
                poke(ws.bounds.unswept, _unswept_map(along) + cell, 0)
            end, turned = end_run(ws, kind, cell, heading)
            axes_seen |= along if end != run_start else 0
            if slide_is_over(end, heading, turned, first_bend):
                break
            cell, heading, first_bend = end, turned, note_bend(first_bend, end, turned)
    return axes_seen


@subroutine
def _flood(ws: Workspace, kind: int, axes: int, maps: object, start: int) -> int:
    """Fill a map with the *rook distance* to the goal: the moves of a robot that could stop anywhere.

    It sets off only along `axes`. Returns the axes along which it can slide anywhere in the region found.
    """
    width, unswept, axes_seen = ws.arena.width, ws.bounds.unswept, 0
    fill_span(maps, start, width, FAR)
    poke(maps, start + ws.arena.goal, 0)
    for axis in range(VERTICAL, HORIZONTAL + 1):
        fill_span(unswept, _unswept_map(axis), width, 1)
    for distance in range(FAR - 2):
        found = 0
        for block in range(0, width, BLOCK):
            sources = equal_to(maps, start + block, distance) & ~having(ws.arena.grid, block, BARRIER)
            found |= sources
            for axis in range(VERTICAL, HORIZONTAL + 1):
                cells = sources & having(unswept, _unswept_map(axis) + block, 1)
                while cells:
                    source = block + lowest_bit(cells)
                    cells = without_lowest_bit(cells)
                    if peek(unswept, _unswept_map(axis) + source):
                        axes_seen |= _sweep_lane(ws, kind, source, axis, axes, maps, start)
        if not found:
            return axes_seen
    _give_up_counting(maps, start, width)
    return BOTH_AXES


@subroutine
def _build_implied(ws: Workspace, kind: int) -> None:
    """Where one axis alone leads to the goal, the other is not implied."""
    implied, reached = ws.bounds.implied, ws.bounds.scratch
    for axis in range(VERTICAL, HORIZONTAL + 1):
        _flood(ws, kind, axis, reached, 0)
        for cell in range(ws.arena.size):
            at = map_of(kind) + cell
            poke(implied, at, peek(implied, at) & (axis if peek(reached, cell) < FAR else BOTH_AXES))


@inline
def _mark_ways_to(ws: Workspace, kind: int, target: int, axes_after: int, distance: int) -> None:
    """Mark the nodes from which one slide ends on the target, having then used just `axes_after`."""
    lone, arrivals = ws.bounds.lone, peek(ws.runs.halts, map_of(kind) + target)
    while arrivals:
        cell, heading = target, opposite(lowest_bit(arrivals))
        arrivals = without_lowest_bit(arrivals)
        while True:  # A slide that has an end cannot circle.
            axis = axis_of(heading)
            value = distance if axes_after & axis else FAR
            last = lower_run(ws, kind, cell, heading, lone, lone_map(kind, axes_after), value)
            if ws.arena.must_turn:
                lower_run(ws, kind, cell, heading, lone, lone_map(kind, axes_after & ~axis), value)
            end, turned = end_run(ws, kind, last, heading)
            if turned == heading:
                break
            cell, heading = end, turned


@subroutine
def _build_lone(ws: Workspace, kind: int) -> None:
    lone, width = ws.bounds.lone, ws.arena.width
    fewest_axes = 0 if ws.arena.must_turn else BOTH_AXES
    for axes in range(fewest_axes, BOTH_AXES + 1):
        fill_span(lone, lone_map(kind, axes), width, FAR)
    poke(lone, lone_map(kind, BOTH_AXES) + ws.arena.goal, 0)
    for distance in range(1, FAR):
        found = 0
        for axes in range(max(fewest_axes, 1), BOTH_AXES + 1):
            for block in range(0, width, BLOCK):
                cells = equal_to(lone, lone_map(kind, axes) + block, distance - 1)
                cells &= ~equal_to(ws.runs.halts, map_of(kind) + block, 0)
                found |= cells
                while cells:
                    _mark_ways_to(ws, kind, block + lowest_bit(cells), axes, distance)
                    cells = without_lowest_bit(cells)
        if not found:
            return
    _give_up_counting(lone, kind * NODES, NODES)


@subroutine
def spread_floor(ws: Workspace, kind: int) -> None:
    """Call this when the floor has changed. What it reads past the map's ends can only lower a bound."""
    bounds = ws.bounds
    for block in range(map_of(kind), map_of(kind) + ws.arena.width, BLOCK):
        fill(bounds.floor_beside, block, FAR)
        for direction in range(4):
            lower(bounds.floor_beside, block, bounds.floor, block + offset(direction, ws.arena.cols), 0)


@subroutine
def build_bounds(ws: Workspace, kind: int) -> None:
    """Fill the maps of a kind that may finish."""
    fill_span(ws.bounds.implied, map_of(kind), ws.arena.width, BOTH_AXES)
    if ws.arena.must_turn:
        _build_implied(ws, kind)
    _build_lone(ws, kind)
    ws.bounds.open_axes[kind] = _flood(ws, kind, BOTH_AXES, ws.bounds.floor, map_of(kind))
    spread_floor(ws, kind)


@inline
def raise_floor(ws: Workspace, kind: int, cell: int, better_bound: int) -> None:
    poke(ws.bounds.floor, map_of(kind) + cell, better_bound)


@inline
def lone_distance(ws: Workspace, key: int, slot: int) -> int:
    return peek(ws.bounds.lone, ws.arena.kind[slot] * NODES + node_in(key, slot))


@inline
def finishes_alone(ws: Workspace, key: int, budget: int) -> bool:
    """Whether walls alone take a robot to the goal within the budget, if no other is in its way."""
    found = False
    for slot in range(ws.arena.finishers):
        found |= lone_distance(ws, key, slot) <= budget
    return found


@inline
def floor_of(ws: Workspace, key: int, slot: int) -> int:
    return peek(ws.bounds.floor, map_of(ws.arena.kind[slot]) + cell_of(node_in(key, slot)))


@subroutine
def is_cut_off(ws: Workspace, key: int) -> bool:
    """Whether no robot could finish even with blockers wherever it liked."""
    arena = ws.arena
    for slot in range(arena.finishers):
        if lone_distance(ws, key, slot) < FAR:
            return False
    if arena.robots == 1:
        return True
    for slot in range(arena.finishers):
        axes = ws.bounds.open_axes[arena.kind[slot]] | axes_of(node_in(key, slot))
        if floor_of(ws, key, slot) < FAR and axes == BOTH_AXES:
            return False
    return True
