"""The bumps that two robots can make, listed when first needed.

They depend only on the two robots' routes, which many positions share. A list is made for one *role* of
the robot that is to finish: it is the mover, the blocker, or a bystander. Each bump has a *price*: its moves,
and unless that robot is a bystander, its floor afterwards. A list has all bumps up to a price, cheapest first.
"""

import numpy as np

from ricochet_env.rules.bits import direction_of, lowest_bit, move_code, widen, without_lowest_bit
from ricochet_env.rules.jit import inline, subroutine
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import MAX_CELLS
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.layout import NODE_BITS, NODE_MASK, Workspace, map_of, node_at, part
from ricochet_env.solver.routes import FIRST_HIT, FIRST_REST, HIT, REACH, REACH_FLOOR, REST, REST_FLOOR
from ricochet_env.solver.transpositions import spread
from ricochet_env.solver.vectors import BLOCK, peek, sums_within

MOVER, BLOCKER, BYSTANDER = range(3)

_LISTS = 1 << 13
_ROOM = 1 << 17
_LIST = np.dtype([("name", np.int64), ("start", np.int32), ("count", np.int16), ("price", np.int16)])

BUMPS = part(
    ("lists", _LIST, _LISTS),  # by the hash of a name. One that loses its place is made again.
    ("listed", np.int64, _ROOM),
    ("end", np.int64),
    ("epoch", np.int64),  # part of each name, so that raising it forgets all lists
    ("routes_epoch", np.int64),
)

# A listed bump's fields, from the lowest bit: the mover's node, the blocker's, and then these.
_FIRST_MOVE, _MOVES, _PRICE = 2 * NODE_BITS, 32, 40
_ROUTE_BITS = 18  # of a route's start, counted in blocks
_EPOCHS = 1 << 24

# The mover's value, and then the blocker's.
Pair = tuple[int, int]


@inline
def nodes_of(bump: int) -> Pair:
    return bump & NODE_MASK, bump >> NODE_BITS & NODE_MASK


@inline
def first_move_of(bump: int) -> int:
    """A move code, with MOVER or BLOCKER in the colour's place."""
    return bump >> _FIRST_MOVE & 0xFF


@inline
def moves_of(bump: int) -> int:
    return bump >> _MOVES & 0xFF


@inline
def price_of(bump: int) -> int:
    return bump >> _PRICE


@inline
def _forget_lists(ws: Workspace) -> None:
    bumps = ws.bumps
    bumps.epoch, bumps.end = bumps.epoch + 1, 0
    if bumps.epoch == _EPOCHS:
        bumps.epoch = 1
        for index in range(_LISTS):
            bumps.lists[index].name = 0


@inline
def follow_routes(ws: Workspace) -> None:
    """Forget the lists if their routes have been forgotten."""
    if ws.bumps.routes_epoch != ws.routes.epoch:
        ws.bumps.routes_epoch = ws.routes.epoch
        _forget_lists(ws)


@inline
def _insert(ws: Workspace, start: int, bump: int) -> None:
    listed, at = ws.bumps.listed, ws.bumps.end
    while at > start and listed[np.uint64(at - 1)] > bump:
        listed[np.uint64(at)] = listed[np.uint64(at - 1)]
        at -= 1
    listed[np.uint64(at)] = bump
    ws.bumps.end += 1


@subroutine
def _make_list(ws: Workspace, routes: Pair, kinds: Pair, axes: Pair, role: int, most: int) -> int:
    """List the bumps up to a price. Returns where the list starts."""
    if ws.bumps.end + 4 * MAX_CELLS > _ROOM:
        _forget_lists(ws)
    (moving, blocking), start = routes, ws.bumps.end
    maps, width, cols, floor = ws.routes.maps, ws.arena.width, ws.arena.cols, ws.bounds.floor
    reach = moving + (REACH_FLOOR if role == MOVER else REACH) * width
    rest = blocking + (REST_FLOOR if role == BLOCKER else REST) * width
    for block in range(0, width, BLOCK):
        cells = sums_within(maps, rest + block, maps, reach + block, most)
        while cells:
            # The blocker walks to the cell, and the mover stops against it.
            cell = block + lowest_bit(cells)
            cells, walk = without_lowest_bit(cells), peek(maps, blocking + cell)
            directions = 0
            for direction in range(4):
                hit = peek(maps, moving + (HIT + direction) * width + cell)
                directions |= (peek(maps, rest + cell) + hit <= most) << direction
            while directions:
                direction = lowest_bit(directions)
                directions, stop = without_lowest_bit(directions), cell - offset(direction, cols)
                hit = peek(maps, moving + (HIT + direction) * width + cell)
                price = peek(maps, rest + cell) + hit + peek(floor, map_of(kinds[0]) + stop) * (role == MOVER)
                if price > most:
                    continue
                notes = blocking + FIRST_REST * width if walk else moving + (FIRST_HIT + direction) * width
                first = move_code(BLOCKER if walk else MOVER, direction_of(peek(maps, notes + cell)))
                nodes = make_node(ws, kinds[0], stop, axes[0]) | node_at(cell, axes[1]) << NODE_BITS
                _insert(ws, start, price << _PRICE | walk + hit << _MOVES | first << _FIRST_MOVE | nodes)
    return start


@inline
def bumps_within(ws: Workspace, routes: Pair, kinds: Pair, axes: Pair, role: int, most: int) -> Pair:
    """The start and end in `listed` of a list with every bump up to a price, for which the routes are whole."""
    bumps, pair = ws.bumps, (routes[0] // BLOCK << _ROUTE_BITS | routes[1] // BLOCK) << 2 | role
    known = bumps.lists[spread(pair) & _LISTS - 1]
    if known.name != pair * _EPOCHS + bumps.epoch or known.price < most:
        known.start = _make_list(ws, routes, kinds, axes, role, most)
        known.name, known.count, known.price = pair * _EPOCHS + bumps.epoch, bumps.end - known.start, most
    return widen(known.start), widen(known.start) + known.count
