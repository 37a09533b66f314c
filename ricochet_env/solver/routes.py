"""Where one robot can get from a node by walls alone, built when first needed.

A route is a stack of planes, one byte per cell:

- REST: the moves to come to rest on the cell.
- HIT + d: the moves to stop against a blocker on the cell, heading in direction d. REACH is the least.
- REST_FLOOR, REACH_FLOOR: the same plus the floor of the cell where the robot then stands.
- FIRST_REST, FIRST_HIT + d: the direction in which each of those ways begins, in the low two bits.

A robot that still owes a turn has one route for each set of axes that it can end with.
A puzzle's only finisher has *aimed* routes, which leave out where it could no longer finish in time.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, MAX_ROBOTS, WALLS
from ricochet_env.solver.bounds import fill_span, one_more
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.runs import NO_BEND, can_rest, end_run, goes_straight, lower_cell, slide_is_over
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
_AIMED = MAX_ROBOTS  # the row of `route_of` after the kinds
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
def _walk(ws: Workspace, kind: int, start: int, route: int, depth: int, aimed: bool) -> None:
    routes, width = ws.routes, ws.width
    ws.queue[0] = start
    poke(routes, route_with(ws, route, start >> CELL_BITS) + (start & CELL_MASK), 0)
    head, tail = 0, 1
    while head < tail:
        source, axes = ws.queue[head] & CELL_MASK, ws.queue[head] >> CELL_BITS
        here = route_with(ws, route, axes) + source
        cost, inherited = one_more(peek(routes, here)), peek(routes, here + FIRST_REST * width)
        if cost > depth:
            break
        open_ways = ~peek(ws.halts, kind * MAX_CELLS + source) & WALLS
        if aimed and cost - 1 + peek(ws.floor, kind * MAX_CELLS + source) > depth:
            open_ways = 0
        while open_ways:
            direction = lowest_bit(open_ways)
            open_ways &= open_ways - 1
            first, used = inherited if head else direction, axes | axis_of(direction)
            cell, heading, first_bend = source, direction, NO_BEND
            while True:
                hit, stride = route_with(ws, route, used) + (HIT + heading) * width, offset(heading, ws.cols)
                noted = hit + (FIRST_HIT - HIT) * width
                # A blocker on the very next cell would stop the robot where the run begins.
                cell += stride * goes_straight(ws, kind, cell, heading)
                while goes_straight(ws, kind, cell, heading):
                    cell += stride
                    lower_cell(routes, hit + cell, cost)
                    lower_cell(routes, noted + cell, min(cost, 30) << 2 | first)
                end, turned = end_run(ws, kind, cell, heading)
                if slide_is_over(end, heading, turned, first_bend):
                    break
                cell, heading = end, turned
                first_bend = 4 * end + turned if first_bend == NO_BEND else first_bend
            node = make_node(ws, kind, end, used)
            rest = route_with(ws, route, node >> CELL_BITS) + end
            if (peek(routes, rest) == FAR) & (end != source) & can_rest(ws, end):
                poke(routes, rest, cost)
                poke(routes, rest + FIRST_REST * width, first)
                ws.queue[tail] = node
                tail += 1
        head += 1
    ws.work += 1 + head // 8


@inline
def _summarise(ws: Workspace, kind: int, route: int, fully_turned: int) -> None:
    width = ws.width
    for block in range(0, width, BLOCK):
        at, floor = route + block, kind * MAX_CELLS + block
        lower_to_sum(ws.routes, at + REST_FLOOR * width, ws.routes, at, ws.floor, floor)
        for direction in range(4):
            hit, back = at + (HIT + direction) * width, offset(direction, ws.cols)
            # A bump is needless where walls alone bring the robot to the same cell as cheaply, owing no turn.
            keep_below(ws.routes, hit, ws.routes, fully_turned + block - back, FAR)
            lower(ws.routes, at + REACH * width, ws.routes, hit, 0)
            # Reads past the floor's ends are harmless: they are added to hits that are FAR.
            lower_to_sum(ws.routes, at + REACH_FLOOR * width, ws.routes, hit, ws.floor, floor - back)


@helper
def _build_route(ws: Workspace, kind: int, row: int, start: int, depth: int) -> None:
    route, owed = ws.route_of[row, start] + 0, start >> CELL_BITS
    if route == _UNBUILT:
        route = ws.route_of[row, start] = ws.routes_end
        ws.routes_end = route_with(ws, route, owed - 1)
        ws.routed[ws.routed_count] = row << NODE_BITS | start
        ws.routed_count += 1
    ws.route_depth[row, start] = depth
    for axes in range(owed, BOTH_AXES + 1):
        fill_span(ws.routes, route_with(ws, route, axes), PLANES * ws.width, FAR)
    _walk(ws, kind, start, route, depth, row == _AIMED and depth < FAR)
    for axes in range(owed, BOTH_AXES + 1 if depth else 0):
        _summarise(ws, kind, route_with(ws, route, axes), route)


@inline
def route_from(ws: Workspace, slot: int, node: int, budget: int, spare: int) -> int:
    """The route from a node, complete for the budget. Helpers have only the moves that are spare."""
    kind, aimed = ws.kind[slot], slot == 0 and ws.finishers == 1
    row, depth = _AIMED if aimed else kind, budget if slot < ws.finishers else spare
    built = ws.route_of[row, node] != _UNBUILT
    if not built or ws.route_depth[row, node] < depth:
        # A search that has come back for more will do so again, so it builds ahead.
        ahead = int(built or ws.paired)
        is_short = (spare if aimed else depth) + ahead < 6
        _build_route(ws, kind, row, node, depth + ahead if is_short else FAR)
    return ws.route_of[row, node] + 0
