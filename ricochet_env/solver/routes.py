"""Where one robot can get from a node by walls alone, built when first needed.

A route is a stack of planes, one byte per cell:

- REST: the moves to come to rest on the cell.
- HIT + d: the moves to stop against a blocker on the cell, heading in direction d. REACH is the least.
- REST_FLOOR, REACH_FLOOR: the same plus the floor of the cell where the robot then stands.
- FIRST_REST, FIRST_HIT + d: the direction in which each of those ways begins.

A robot that still owes a turn has one route for each set of axes that it can end with.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED, axis_of, offset
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, MAX_ROBOTS
from ricochet_env.solver.bounds import can_rest, fill_span, one_more, step
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.vectors import BLOCK, keep_below, lower, lower_to_sum, peek, poke
from ricochet_env.solver.workspace import (
    CELL_BITS,
    CELL_MASK,
    FAR,
    NODE_BITS,
    NODE_MASK,
    ROUTE_BYTES,
    Workspace,
)

REST, REST_FLOOR, REACH, REACH_FLOOR, HIT = range(5)
FIRST_REST = HIT + 4
FIRST_HIT = FIRST_REST + 1
PLANES = FIRST_HIT + 4

_UNBUILT = 0
_ROOM_FOR_A_POSITION = MAX_ROBOTS * 4 * PLANES * MAX_CELLS


@inline
def route_with(ws: Workspace, route: int, axes: int) -> int:
    return route + (BOTH_AXES - axes) * PLANES * ws.width


@helper
def forget_routes(ws: Workspace) -> None:
    for index in range(ws.routed_count):
        ws.route_of[ws.routed[index] >> NODE_BITS, ws.routed[index] & NODE_MASK] = _UNBUILT
    ws.routed_count = 0
    ws.routes_end = BLOCK  # Clear of _UNBUILT, and of reads that are shifted back by a row.


@inline
def make_room(ws: Workspace) -> None:
    """Make sure that the routes of all robots of one position fit."""
    if ws.routes_end + _ROOM_FOR_A_POSITION > ROUTE_BYTES:
        forget_routes(ws)


@inline
def _walk(ws: Workspace, kind: int, start: int, route: int) -> None:
    width = ws.width
    ws.queue[0] = start
    poke(ws.routes, route_with(ws, route, start >> CELL_BITS) + (start & CELL_MASK), 0)
    head, tail = 0, 1
    while head < tail:
        source, axes = ws.queue[head] & CELL_MASK, ws.queue[head] >> CELL_BITS
        here = route_with(ws, route, axes) + source
        cost, inherited = one_more(peek(ws.routes, here)), peek(ws.routes, here + FIRST_REST * width)
        for direction in range(4):
            first = inherited if head else direction
            cell, heading = step(ws, kind, source, direction)
            while cell != BLOCKED and not (cell == source and heading == direction):
                ahead, next_heading = step(ws, kind, cell, heading)
                if can_rest(ws, cell) and cell != source:
                    node = BOTH_AXES << CELL_BITS | cell
                    if axes != BOTH_AXES:
                        node = make_node(ws, kind, cell, axes | axis_of(direction))
                    planes = route_with(ws, route, node >> CELL_BITS)
                    if ahead != BLOCKED:
                        hit = planes + (HIT + heading) * width + ahead
                        if cost < peek(ws.routes, hit):
                            poke(ws.routes, hit, cost)
                            poke(ws.routes, hit + (FIRST_HIT - HIT) * width, first)
                    elif peek(ws.routes, planes + cell) == FAR:
                        poke(ws.routes, planes + cell, cost)
                        poke(ws.routes, planes + FIRST_REST * width + cell, first)
                        ws.queue[tail] = node
                        tail += 1
                cell, heading = ahead, next_heading
        head += 1


@inline
def _summarise(ws: Workspace, kind: int, route: int) -> None:
    width = ws.width
    for block in range(0, width, BLOCK):
        at, floor = route + block, kind * MAX_CELLS + block
        lower_to_sum(ws.routes, at + REST_FLOOR * width, ws.routes, at, ws.floor, floor)
        for direction in range(4):
            hit, back = at + (HIT + direction) * width, offset(direction, ws.cols)
            # A bump is needless where walls alone bring the robot to the same cell as cheaply.
            keep_below(ws.routes, hit, ws.routes, at - back, FAR)
            lower(ws.routes, at + REACH * width, ws.routes, hit, 0)
            # Reads past the floor's ends meet only hits that are FAR, and its neighbours hold bytes up to FAR.
            lower_to_sum(ws.routes, at + REACH_FLOOR * width, ws.routes, hit, ws.floor, floor - back)


@helper
def _build_route(ws: Workspace, kind: int, start: int) -> int:
    route, owed = ws.routes_end, start >> CELL_BITS
    ws.routes_end = route_with(ws, route, owed - 1)
    for axes in range(owed, BOTH_AXES + 1):
        fill_span(ws.routes, route_with(ws, route, axes), FIRST_REST * ws.width, FAR)
    _walk(ws, kind, start, route)
    for axes in range(owed, BOTH_AXES + 1):
        _summarise(ws, kind, route_with(ws, route, axes))
    ws.route_of[kind, start] = route
    ws.routed[ws.routed_count] = kind << NODE_BITS | start
    ws.routed_count += 1
    ws.work += 8
    return route


@inline
def route_from(ws: Workspace, kind: int, node: int) -> int:
    route = ws.route_of[kind, node] + 0
    return _build_route(ws, kind, node) if route == _UNBUILT else route
