"""Where one robot can get from a node by walls alone, built when first needed.

A route is a stack of maps:

- REST: the moves to come to rest on the cell. FIRST_REST: the direction in which that way begins.
- HIT + d: a *note* of how to stop against a blocker on the cell, heading in direction d. It is like a move
  code, with the moves in the colour's place and the direction in which the way begins.
- REACH: the fewest moves of the four notes.

A robot that still owes a turn has one route for each set of axes that it can end with.
A puzzle's only finisher has *aimed* routes, which leave out where it could no longer finish in time.
"""

import numpy as np

from ricochet_env.jit.bits import lowest_bit, move_code, widen, without_lowest_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, MAX_ROBOTS, WALLS
from ricochet_env.solver.bounds import fill_span, one_more
from ricochet_env.solver.effort import spend
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.layout import (
    FAR,
    NODE_BITS,
    NODE_MASK,
    NODES,
    Workspace,
    axes_of,
    cell_of,
    map_of,
    part,
)
from ricochet_env.solver.runs import (
    NO_BEND,
    can_rest,
    end_run,
    goes_straight,
    lower_cell,
    note_bend,
    slide_is_over,
)
from ricochet_env.solver.vectors import BLOCK, lower, peek, poke, quarter_unless

REST, FIRST_REST, REACH, HIT = range(4)
_MAPS_PER_ROUTE = HIT + 4

_ROUTE_BYTES = 6 << 20
_AIMED = MAX_ROBOTS  # the row of `number` and `depth` after the kinds

ROUTES = part(
    ("maps", np.uint8, _ROUTE_BYTES),
    ("next_number", np.int64),
    # For each kind and node: the number of its route, and for how many moves it is complete.
    ("number", np.int32, (_AIMED + 1, NODES)),
    ("depth", np.int8, (_AIMED + 1, NODES)),
    ("built", np.int32, (_AIMED + 1) * NODES),  # the row and node of each route, to forget them quickly
    ("built_count", np.int64),
    ("epoch", np.int64),  # how often they have been forgotten
    ("queue", np.int16, NODES),
)

_UNBUILT = 0
_ROOM_FOR_A_POSITION = MAX_ROBOTS * 4 * _MAPS_PER_ROUTE * MAX_CELLS
_MOST_NOTED_COST = 30  # With a direction below it, this stays under FAR. Understating a cost loses no plan.
_WHOLE_ROUTE_FROM = 7  # A route of this many moves costs nearly as much as a whole one.
_NODES_PER_STEP = 8


@inline
def route_with(ws: Workspace, route: int, axes: int) -> int:
    """The part of a route for the ways that end having used these axes."""
    return route + (BOTH_AXES - axes) * _MAPS_PER_ROUTE * ws.arena.width


@inline
def fully_turned(ws: Workspace, part: int, axes: int) -> int:
    """From the part of a route for some axes to its part for both."""
    return part - route_with(ws, 0, axes)


@inline
def route_start(ws: Workspace, number: int) -> int:
    """Routes are numbered from 1, and a route's parts for fewer axes have the numbers after it."""
    return number * _MAPS_PER_ROUTE * ws.arena.width


@inline
def moves_noted(note: int) -> int:
    return note >> 2


@subroutine
def forget_routes(ws: Workspace) -> None:
    routes = ws.routes
    for index in range(routes.built_count):
        routes.number[routes.built[index] >> NODE_BITS, routes.built[index] & NODE_MASK] = _UNBUILT
    routes.built_count, routes.epoch = 0, routes.epoch + 1
    routes.next_number = _UNBUILT + 1


@inline
def make_room(ws: Workspace) -> None:
    """Make sure that the routes of all robots of one position fit."""
    if route_start(ws, ws.routes.next_number) + _ROOM_FOR_A_POSITION > _ROUTE_BYTES:
        forget_routes(ws)


@inline
def _mark_hits(ws: Workspace, kind: int, route: int, cell: int, heading: int, cost: int, first: int) -> int:
    """Follow one slide, and note the cells on which a blocker would stop it. Returns where it ends."""
    maps, width, first_bend = ws.routes.maps, ws.arena.width, NO_BEND
    # With the cost above the direction, the least note is that of the cheapest way.
    note = move_code(min(cost, _MOST_NOTED_COST), first)
    while True:
        notes, stride = route + (HIT + heading) * width, offset(heading, ws.arena.cols)
        # A blocker on the very next cell would stop the robot where the run begins.
        cell += stride * goes_straight(ws, kind, cell, heading)
        while goes_straight(ws, kind, cell, heading):
            cell += stride
            lower_cell(maps, notes + cell, note)
        end, turned = end_run(ws, kind, cell, heading)
        if slide_is_over(end, heading, turned, first_bend):
            return end
        cell, heading, first_bend = end, turned, note_bend(first_bend, end, turned)


@inline
def _walk(ws: Workspace, kind: int, start: int, route: int, depth: int, aimed: bool) -> None:
    """Fill a route's maps but REACH, by breadth-first search."""
    maps, queue, width = ws.routes.maps, ws.routes.queue, ws.arena.width
    queue[0] = start
    poke(maps, route_with(ws, route, axes_of(start)) + cell_of(start), 0)
    head, tail = 0, 1
    while head < tail:
        source, axes = cell_of(widen(queue[head])), axes_of(widen(queue[head]))
        here = route_with(ws, route, axes) + source
        cost, inherited = one_more(peek(maps, here)), peek(maps, here + FIRST_REST * width)
        if cost > depth:
            break
        open_ways = ~peek(ws.runs.halts, map_of(kind) + source) & WALLS
        if aimed and cost - 1 + peek(ws.bounds.floor, map_of(kind) + source) > depth:
            open_ways = 0
        while open_ways:
            direction = lowest_bit(open_ways)
            open_ways = without_lowest_bit(open_ways)
            first, used = inherited if head else direction, axes | axis_of(direction)
            end = _mark_hits(ws, kind, route_with(ws, route, used), source, direction, cost, first)
            node = make_node(ws, kind, end, used)
            rest = route_with(ws, route, axes_of(node)) + end
            if (peek(maps, rest) == FAR) & (end != source) & can_rest(ws, end):
                poke(maps, rest, cost)
                poke(maps, rest + FIRST_REST * width, first)
                queue[tail] = node
                tail += 1
        head += 1
    spend(ws, 1 + head // _NODES_PER_STEP)


@inline
def _fill_reach(ws: Workspace, route: int) -> None:
    maps, width = ws.routes.maps, ws.arena.width
    for block in range(route, route + width, BLOCK):
        for direction in range(4):
            lower(maps, block + REACH * width, maps, block + (HIT + direction) * width, 0)
        quarter_unless(maps, block + REACH * width, FAR)


@subroutine
def _build_route(ws: Workspace, kind: int, row: int, start: int, depth: int) -> None:
    routes = ws.routes
    used = axes_of(start)
    if routes.number[row, start] == _UNBUILT:
        routes.number[row, start] = routes.next_number
        routes.next_number += 1 + BOTH_AXES - used
        routes.built[routes.built_count] = row << NODE_BITS | start
        routes.built_count += 1
    route, routes.depth[row, start] = route_start(ws, widen(routes.number[row, start])), depth
    for axes in range(used, BOTH_AXES + 1):
        fill_span(routes.maps, route_with(ws, route, axes), _MAPS_PER_ROUTE * ws.arena.width, FAR)
    _walk(ws, kind, start, route, depth, row == _AIMED and depth < FAR)
    for axes in range(used, BOTH_AXES + 1 if depth else 0):
        _fill_reach(ws, route_with(ws, route, axes))


@inline
def route_from(ws: Workspace, slot: int, node: int, budget: int, spare: int) -> int:
    """The number of the route from a node, complete for the budget. Helpers have only the spare moves."""
    kind, aimed = ws.arena.kind[slot], slot == 0 and ws.arena.finishers == 1
    row, depth = _AIMED if aimed else kind, budget if slot < ws.arena.finishers else spare
    built = ws.routes.number[row, node] != _UNBUILT
    if not built or ws.routes.depth[row, node] < depth:
        # A search that has come back for more will do so again, so it builds ahead.
        ahead = int(built or ws.pairs.built)
        is_short = (spare if aimed else depth) + ahead < _WHOLE_ROUTE_FROM
        _build_route(ws, kind, row, node, depth + ahead if is_short else FAR)
    return widen(ws.routes.number[row, node])
