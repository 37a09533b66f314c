"""Where one robot can get from a node by walls alone, built when first needed.

A route is a stack of maps:

- REST: the moves to come to rest on the cell.
- HIT + d: the moves to stop against a blocker on the cell, heading in direction d. REACH is the least.
- REST_FLOOR, REACH_FLOOR: the same plus the floor of the cell where the robot then stands.
- FIRST_REST, FIRST_HIT + d: the direction in which each of those ways begins, in the low two bits.
  Above them, FIRST_HIT has the moves, from which HIT is filled.

A robot that still owes a turn has one route for each set of axes that it can end with.
A puzzle's only finisher has *aimed* routes, which leave out where it could no longer finish in time.
"""

import numpy as np

from ricochet_env.rules.bits import lowest_bit, move_code, widen, without_lowest_bit
from ricochet_env.rules.jit import inline, subroutine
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
from ricochet_env.solver.vectors import BLOCK, lower, lower_to_sum, peek, poke, unpack_below

REST, REST_FLOOR, REACH, REACH_FLOOR, HIT = range(5)
FIRST_REST = HIT + 4
FIRST_HIT = FIRST_REST + 1
_MAPS_PER_ROUTE = FIRST_HIT + 4

_ROUTE_BYTES = 12 << 20
_AIMED = MAX_ROBOTS  # the row of `start` and `depth` after the kinds

ROUTES = part(
    ("maps", np.uint8, _ROUTE_BYTES),
    ("end", np.int64),  # of the maps in use
    # For each kind and node: where its route starts in `maps`, and for how many moves it is complete.
    ("start", np.int32, (_AIMED + 1, NODES)),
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


@subroutine
def forget_routes(ws: Workspace) -> None:
    routes = ws.routes
    for index in range(routes.built_count):
        routes.start[routes.built[index] >> NODE_BITS, routes.built[index] & NODE_MASK] = _UNBUILT
    routes.built_count, routes.epoch = 0, routes.epoch + 1
    routes.end = BLOCK  # Clear of _UNBUILT, and of reads that are shifted back by a row.


@inline
def make_room(ws: Workspace) -> None:
    """Make sure that the routes of all robots of one position fit."""
    if ws.routes.end + _ROOM_FOR_A_POSITION > _ROUTE_BYTES:
        forget_routes(ws)


@inline
def _mark_hits(ws: Workspace, kind: int, route: int, cell: int, heading: int, cost: int, first: int) -> int:
    """Follow one slide, and note the cells on which a blocker would stop it. Returns where it ends."""
    maps, width, first_bend = ws.routes.maps, ws.arena.width, NO_BEND
    # With the cost above the direction, the least note is that of the cheapest way.
    note = move_code(min(cost, _MOST_NOTED_COST), first)
    while True:
        notes, stride = route + (FIRST_HIT + heading) * width, offset(heading, ws.arena.cols)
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
    """Fill a route's REST map and the maps of first directions, by breadth-first search."""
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
def _summarise(ws: Workspace, kind: int, route: int, fully_turned: int) -> None:
    """Fill the HIT maps, less the needless hits, and then REACH and the two floor maps."""
    maps, floor, width = ws.routes.maps, ws.bounds.floor, ws.arena.width
    for block in range(0, width, BLOCK):
        at, floor_at = route + block, map_of(kind) + block
        lower_to_sum(maps, at + REST_FLOOR * width, maps, at, floor, floor_at)
        for direction in range(4):
            hit, back = at + (HIT + direction) * width, offset(direction, ws.arena.cols)
            # A bump is needless where walls alone bring the robot to the same cell as cheaply, owing no turn.
            unpack_below(
                maps, hit, maps, hit + (FIRST_HIT - HIT) * width, maps, fully_turned + block - back, FAR
            )
            lower(maps, at + REACH * width, maps, hit, 0)
            # Reads past the floor's ends are harmless: they are added to hits that are FAR.
            lower_to_sum(maps, at + REACH_FLOOR * width, maps, hit, floor, floor_at - back)


@subroutine
def _build_route(ws: Workspace, kind: int, row: int, start: int, depth: int) -> None:
    routes = ws.routes
    route, used = widen(routes.start[row, start]), axes_of(start)
    if route == _UNBUILT:
        route = routes.start[row, start] = routes.end
        routes.end = route_with(ws, route, used - 1)
        routes.built[routes.built_count] = row << NODE_BITS | start
        routes.built_count += 1
    routes.depth[row, start] = depth
    for axes in range(used, BOTH_AXES + 1):
        fill_span(routes.maps, route_with(ws, route, axes), _MAPS_PER_ROUTE * ws.arena.width, FAR)
    _walk(ws, kind, start, route, depth, row == _AIMED and depth < FAR)
    for axes in range(used, BOTH_AXES + 1 if depth else 0):
        _summarise(ws, kind, route_with(ws, route, axes), route)


@inline
def route_from(ws: Workspace, slot: int, node: int, budget: int, spare: int) -> int:
    """The route from a node, complete for the budget. Helpers have only the moves that are spare."""
    kind, aimed = ws.arena.kind[slot], slot == 0 and ws.arena.finishers == 1
    row, depth = _AIMED if aimed else kind, budget if slot < ws.arena.finishers else spare
    built = ws.routes.start[row, node] != _UNBUILT
    if not built or ws.routes.depth[row, node] < depth:
        # A search that has come back for more will do so again, so it builds ahead.
        ahead = int(built or ws.pairs.built)
        is_short = (spare if aimed else depth) + ahead < _WHOLE_ROUTE_FROM
        _build_route(ws, kind, row, node, depth + ahead if is_short else FAR)
    return widen(ws.routes.start[row, node])
