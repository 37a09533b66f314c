"""Where one robot can get from a node by walls alone, built when first needed.

A route is a stack of planes, one byte per cell:

- REST: the moves to come to rest on the cell.
- HIT + d: the moves to stop against a blocker on the cell, heading in direction d. REACH is the least.
- REST_FLOOR, REACH_FLOOR: the same plus the floor of the cell where the robot then stands.
- FIRST_REST, FIRST_HIT + d: the direction in which each of those ways begins.

A robot that still owes a turn has one route for each set of axes that it can end with.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of, offset
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, MAX_ROBOTS, WALLS
from ricochet_env.solver.bounds import can_rest, fill_span, one_more
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.vectors import BLOCK, keep_below, lower, lower_to_sum, lowest_bit, peek, poke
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
def _walk(ws: Workspace, kind: int, start: int, route: int, depth: int) -> None:
    grid, routes, width, cols, stop = ws.grid, ws.routes, ws.width, ws.cols, ws.barriers_stop
    ws.queue[0] = start
    poke(routes, route_with(ws, route, start >> CELL_BITS) + (start & CELL_MASK), 0)
    head, tail = 0, 1
    while head < tail:
        source, axes = ws.queue[head] & CELL_MASK, ws.queue[head] >> CELL_BITS
        here = route_with(ws, route, axes) + source
        cost, inherited = one_more(peek(routes, here)), peek(routes, here + FIRST_REST * width)
        if cost > depth:
            break
        unwalled = ~peek(grid, source) & WALLS
        while unwalled:
            direction = lowest_bit(unwalled)
            unwalled &= unwalled - 1
            first = inherited if head else direction
            cell, heading = advance(grid, cols, source, direction, kind, stop)
            while cell != BLOCKED:
                ahead, next_heading = advance(grid, cols, cell, heading, kind, stop)
                if can_rest(ws, cell) and cell != source:
                    node, planes = BOTH_AXES << CELL_BITS | cell, route
                    if axes != BOTH_AXES:
                        node = make_node(ws, kind, cell, axes | axis_of(direction))
                        planes = route_with(ws, route, node >> CELL_BITS)
                    if ahead != BLOCKED:
                        hit = planes + (HIT + heading) * width + ahead
                        if cost < peek(routes, hit):
                            poke(routes, hit, cost)
                            poke(routes, hit + (FIRST_HIT - HIT) * width, first)
                        elif start >> CELL_BITS == BOTH_AXES:
                            break  # A slide that cost no more has covered the rest of this one.
                    elif peek(routes, planes + cell) == FAR:
                        poke(routes, planes + cell, cost)
                        poke(routes, planes + FIRST_REST * width + cell, first)
                        ws.queue[tail] = node
                        tail += 1
                elif cell == source and heading == direction:
                    break
                cell, heading = ahead, next_heading
        head += 1
    ws.work += 1 + head // 4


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
            # Reads past the floor's ends are harmless: they are added to hits that are FAR.
            lower_to_sum(ws.routes, at + REACH_FLOOR * width, ws.routes, hit, ws.floor, floor - back)


@helper
def _build_route(ws: Workspace, kind: int, start: int, depth: int) -> None:
    route, owed = ws.route_of[kind, start] + 0, start >> CELL_BITS
    if route == _UNBUILT:
        route = ws.route_of[kind, start] = ws.routes_end
        ws.routes_end = route_with(ws, route, owed - 1)
        ws.routed[ws.routed_count] = kind << NODE_BITS | start
        ws.routed_count += 1
    ws.route_depth[kind, start] = depth
    for axes in range(owed, BOTH_AXES + 1):
        fill_span(ws.routes, route_with(ws, route, axes), FIRST_REST * ws.width, FAR)
    _walk(ws, kind, start, route, depth)
    for axes in range(owed, BOTH_AXES + 1):
        _summarise(ws, kind, route_with(ws, route, axes))


@inline
def route_from(ws: Workspace, kind: int, node: int, depth: int) -> int:
    """The route from a node, complete for at least `depth` moves."""
    if ws.route_of[kind, node] == _UNBUILT or ws.route_depth[kind, node] < depth:
        # A long search will come back for more, so it builds ahead.
        _build_route(ws, kind, node, min(depth + (2 if ws.paired else 0), FAR) if depth < 5 else FAR)
    return ws.route_of[kind, node] + 0
