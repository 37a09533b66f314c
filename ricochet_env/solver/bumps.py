"""The bumps that two robots can make, listed when first needed.

They depend only on the two robots' routes, which many positions share. A list is made for one *role* of
the robot that is to finish: it is the mover, the blocker, or a bystander. Each bump has a *price*: its moves,
plus that robot's floor afterwards unless it is a bystander. A list has all up to a price, cheapest first.
"""

import numpy as np

from ricochet_env.jit.bits import direction_of, lowest_bit, move_code, widen, without_lowest_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import MAX_CELLS
from ricochet_env.solver.keys import make_node
from ricochet_env.solver.layout import FAR, NODE_BITS, NODE_MASK, Workspace, map_of, node_at, part
from ricochet_env.solver.routes import FIRST_REST, HIT, REACH, fully_turned, moves_noted, route_start
from ricochet_env.solver.vectors import BLOCK, peek, sums_within, triples_within

MOVER, BLOCKER, BYSTANDER = range(3)

_LISTS = 1 << 13
_ROOM = 1 << 17
_LIST = np.dtype([("name", np.int64), ("start", np.int32), ("count", np.int16), ("price", np.int16)])

BUMPS = part(
    ("lists", _LIST, _LISTS),  # One that loses its place is made again.
    ("listed", np.int64, _ROOM),
    ("end", np.int64),
    ("epoch", np.int64),  # part of each name, so that raising it forgets all lists
    ("routes_epoch", np.int64),
)

# A listed bump's fields, from the lowest bit: the mover's node, the blocker's, and then these.
_FIRST_MOVE, _MOVES, _PRICE = 2 * NODE_BITS, 32, 40
_EPOCHS = 1 << 24

# The mover's value, and then the blocker's.
Pair = tuple[int, int]
# A blocker's cell, the moves of its walk there, and the direction in which that begins.
Stand = tuple[int, int, int]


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
def forget_bumps(ws: Workspace) -> None:
    bumps = ws.bumps
    bumps.epoch, bumps.end, bumps.routes_epoch = bumps.epoch + 1, 0, ws.routes.epoch
    if bumps.epoch == _EPOCHS:
        bumps.epoch = 1
        for index in range(_LISTS):
            bumps.lists[index].name = 0


@inline
def follow_routes(ws: Workspace) -> None:
    """Forget the lists if their routes have been forgotten."""
    if ws.bumps.routes_epoch != ws.routes.epoch:
        forget_bumps(ws)


@inline
def _insert(ws: Workspace, start: int, bump: int) -> None:
    listed, at = ws.bumps.listed, ws.bumps.end
    while at > start and listed[np.uint64(at - 1)] > bump:
        listed[np.uint64(at)] = listed[np.uint64(at - 1)]
        at -= 1
    listed[np.uint64(at)] = bump
    ws.bumps.end += 1


@inline
def _promising_cells(ws: Workspace, routes: Pair, kinds: Pair, role: int, most: int, block: int) -> int:
    """A bit for each of 64 cells on which the blocker might be hit at that price."""
    maps, reach, rest = ws.routes.maps, routes[0] + REACH * ws.arena.width + block, routes[1] + block
    if role == BYSTANDER:
        return sums_within(maps, rest, maps, reach, most)
    if role == MOVER:
        return triples_within(maps, rest, maps, reach, ws.bounds.floor_beside, map_of(kinds[0]) + block, most)
    return triples_within(maps, rest, maps, reach, ws.bounds.floor, map_of(kinds[1]) + block, most)


@inline
def _list_hits(
    ws: Workspace, moving: int, stand: Stand, kinds: Pair, axes: Pair, role: int, most: int, start: int
) -> None:
    """List the bumps in which the blocker walks to a cell, and the mover stops against it."""
    (cell, walk, way), maps, width, floor = stand, ws.routes.maps, ws.arena.width, ws.bounds.floor
    paid, directions = walk + peek(floor, map_of(kinds[1]) + cell) * (role == BLOCKER), 0
    for direction in range(4):
        note = peek(maps, moving + (HIT + direction) * width + cell)
        directions |= ((note != FAR) & (paid + moves_noted(note) <= most)) << direction
    while directions:
        direction = lowest_bit(directions)
        directions, stop = without_lowest_bit(directions), cell - offset(direction, ws.arena.cols)
        note = peek(maps, moving + (HIT + direction) * width + cell)
        price = paid + moves_noted(note) + peek(floor, map_of(kinds[0]) + stop) * (role == MOVER)
        # A bump is needless where walls alone bring the mover to the same cell as cheaply, owing no turn.
        if price > most or peek(maps, fully_turned(ws, moving, axes[0]) + stop) <= moves_noted(note):
            continue
        first = move_code(BLOCKER, way) if walk else move_code(MOVER, direction_of(note))
        nodes = make_node(ws, kinds[0], stop, axes[0]) | node_at(cell, axes[1]) << NODE_BITS
        _insert(
            ws, start, price << _PRICE | walk + moves_noted(note) << _MOVES | first << _FIRST_MOVE | nodes
        )


@subroutine
def _make_list(ws: Workspace, routes: Pair, kinds: Pair, axes: Pair, role: int, most: int) -> int:
    """List the bumps up to a price. Returns where the list starts."""
    if ws.bumps.end + 4 * (MAX_CELLS + 1) > _ROOM:  # The one more is for `bumps_against`.
        forget_bumps(ws)
    start, maps = ws.bumps.end, ws.routes.maps
    for block in range(0, ws.arena.width, BLOCK):
        cells = _promising_cells(ws, routes, kinds, role, most, block)
        while cells:
            cell = block + lowest_bit(cells)
            rest = routes[1] + cell
            stand = cell, peek(maps, rest), peek(maps, rest + FIRST_REST * ws.arena.width)
            _list_hits(ws, routes[0], stand, kinds, axes, role, most, start)
            cells = without_lowest_bit(cells)
    return start


@inline
def bumps_against(
    ws: Workspace, mover: int, cell: int, kinds: Pair, axes: Pair, role: int, most: int
) -> Pair:
    """`bumps_within` for a blocker that stays on its cell. The next list overwrites this one."""
    route, start = route_start(ws, mover), ws.bumps.end
    if peek(ws.routes.maps, route + REACH * ws.arena.width + cell) <= most:
        _list_hits(ws, route, (cell, 0, 0), kinds, axes, role, most, start)
    end, ws.bumps.end = ws.bumps.end, start
    return start, end


@inline
def bumps_within(ws: Workspace, numbers: Pair, kinds: Pair, axes: Pair, role: int, most: int) -> Pair:
    """Where in `listed` a list starts and ends that has every bump of two numbered routes up to a price.

    The routes must be complete for that price.
    """
    bumps, (mover, blocker) = ws.bumps, numbers
    # Counting pairs by their higher number keeps a short search's lists together in the cache.
    pair = mover * (mover + 1) + blocker if mover >= blocker else blocker * blocker + mover
    known = bumps.lists[np.uint64(pair + role * _LISTS // 3 & _LISTS - 1)]
    name = (4 * pair + role) * _EPOCHS
    if known.name != name + bumps.epoch or known.price < most:
        routes = route_start(ws, mover), route_start(ws, blocker)
        known.start = _make_list(ws, routes, kinds, axes, role, most)
        known.name, known.count, known.price = name + bumps.epoch, bumps.end - known.start, most
    return widen(known.start), widen(known.start) + known.count
