"""The pair bound: what the finisher and one helper must pay for its last bump.

A plan either takes the finisher to the goal by walls alone, or has a last bump: the finisher stops
on a cell s against a helper on b, and goes on by walls alone. That costs at least the finisher's
rook distance to s, arriving towards b, plus the helper's rook distance to b, plus `lone[s]`.
`costs[finisher's cell, helper's cell]` is the least such sum over all (s, b).

A *lane* is a line of cells, bent by barriers or not, that are all one rook move apart.
"""

import numpy as np

from ricochet_env.jit.bits import has_bit, opposite, without_lowest_bit
from ricochet_env.jit.compiling import inline, stage, subroutine
from ricochet_env.rules.sliding import BLOCKED
from ricochet_env.rules.state import BOTH_AXES, EAST, MAX_CELLS, MAX_ROBOTS, SOUTH
from ricochet_env.solver.bounds import fill_span, floor_of, lone_distance, lone_map, raise_floor, spread_floor
from ricochet_env.solver.effort import spend
from ricochet_env.solver.layout import FAR, Workspace, cell_of, node_in, part
from ricochet_env.solver.runs import can_rest, step
from ricochet_env.solver.vectors import (
    BLOCK,
    bring_within_one,
    fill,
    lower,
    lower_to_one_above,
    peek,
    poke,
    smallest,
)

PAIRS = part(
    ("scratch", np.uint8, MAX_CELLS),
    ("rook", np.uint8, MAX_CELLS * MAX_CELLS),  # a helper's rook distance between any two cells
    ("costs", np.uint8, MAX_ROBOTS * MAX_CELLS * MAX_CELLS),  # for each kind of finisher
    ("lane_rows", np.uint8, 2 * MAX_CELLS * MAX_CELLS),  # for each lane: the least of its cells' rows
    ("lanes", np.int16, (MAX_ROBOTS, MAX_CELLS, 2)),  # for each kind and cell: its two lanes, or _NO_LANE
    ("fell_at", np.int64, 2 * MAX_CELLS),  # for each lane: when its row last fell, counted in crossings
    ("lane_count", np.int64, MAX_ROBOTS),
    ("built", np.bool_),
    ("rook_fits_finisher", np.bool_),  # whether there is just one, and `rook` holds for it too
)

_NO_LANE = -1
_BYTES_PER_STEP = 8192


@inline
def pair_row(ws: Workspace, kind: int, cell: int) -> int:
    """Where the costs start for a finisher on this cell. The helper's cell is added to it."""
    return (kind * ws.arena.size + cell) * ws.arena.width


@inline
def _mark_lane(ws: Workspace, kind: int, cell: int, heading: int, lane: int) -> None:
    """Give a lane's number to its cells, from one of them on."""
    lanes = ws.pairs.lanes
    while cell != BLOCKED:
        if can_rest(ws, cell):
            if lanes[kind, cell, heading & 1] != _NO_LANE:  # The lane is a loop.
                break
            lanes[kind, cell, heading & 1] = lane
        cell, heading = step(ws, kind, cell, heading)


@subroutine
def _number_lanes(ws: Workspace, kind: int) -> None:
    lanes, count = ws.pairs.lanes, 0
    for cell in range(ws.arena.size):
        lanes[kind, cell, 0] = lanes[kind, cell, 1] = _NO_LANE
    for start in range(ws.arena.size):
        for direction in range(EAST, SOUTH + 1):
            if can_rest(ws, start) and lanes[kind, start, direction & 1] == _NO_LANE:
                _mark_lane(ws, kind, start, direction, count)
                behind, heading = step(ws, kind, start, opposite(direction))
                _mark_lane(ws, kind, behind, heading, count)
                count += 1
    ws.pairs.lane_count[kind] = count


@inline
def _lanes_through(ws: Workspace, kind: int, cell: int) -> tuple[int, int]:
    """Where the rows of a cell's two lanes start in `lane_rows`. Both are negative on a barrier."""
    return ws.pairs.lanes[kind, cell, 0] * ws.arena.width, ws.pairs.lanes[kind, cell, 1] * ws.arena.width


@inline
def _cross_lanes(ws: Workspace, kind: int) -> None:
    """Lower the lanes' rows until no two that cross differ by more than 1."""
    pairs, size, width, now = ws.pairs, ws.arena.size, ws.arena.width, 0
    for lane in range(pairs.lane_count[kind]):
        pairs.fell_at[lane] = 0
    last_fall, cell = 0, 0
    while now - last_fall < size:
        now, cell = now + 1, cell - 1 if cell else size - 1
        first, second = pairs.lanes[kind, cell, 0], pairs.lanes[kind, cell, 1]
        if first == _NO_LANE or now - max(pairs.fell_at[first], pairs.fell_at[second]) > size:
            continue  # Neither has changed since this crossing's last turn.
        fell, rows = 0, pairs.lane_rows
        for block in range(0, width, BLOCK):
            fell |= bring_within_one(rows, first * width + block, rows, second * width + block)
        if fell:
            pairs.fell_at[first] = pairs.fell_at[second] = last_fall = now
    spend(ws, 1 + now * width // _BYTES_PER_STEP)


@subroutine
def _relax_lanes(ws: Workspace, kind: int, rows: object, origin: int) -> int:
    """Lower each cell's row to at most that of any other cell, plus the rook distance. Nonzero if any fell.

    There are far fewer lanes than cells, so the work is done on the lanes' rows, which fit in the cache.
    """
    lane_rows, size, width, fell = ws.pairs.lane_rows, ws.arena.size, ws.arena.width, 0
    fill_span(lane_rows, 0, ws.pairs.lane_count[kind] * width, FAR)
    for cell in range(size):
        (first, second), row = _lanes_through(ws, kind, cell), origin + cell * width
        for block in range(0, width if first >= 0 else 0, BLOCK):
            lower(lane_rows, first + block, rows, row + block, 0)
            lower(lane_rows, second + block, rows, row + block, 0)
    _cross_lanes(ws, kind)
    for cell in range(size):
        (first, second), row = _lanes_through(ws, kind, cell), origin + cell * width
        for block in range(0, width if first >= 0 else 0, BLOCK):
            fell |= lower_to_one_above(rows, row + block, lane_rows, first + block, lane_rows, second + block)
    return fell


@stage
def _build_rook(ws: Workspace) -> None:
    """Rook distances between all cells, for a robot that may slide like any of the helpers."""
    arena, kinds = ws.arena, 0
    for slot in range(1 if arena.finishers == 1 else 0, arena.robots):
        kinds |= 1 << arena.kind[slot]
    ws.pairs.rook_fits_finisher = arena.finishers == 1 and has_bit(kinds, arena.kind[0])
    fill_span(ws.pairs.rook, 0, arena.size * arena.width, FAR)
    for cell in range(arena.size):
        poke(ws.pairs.rook, cell * arena.width + cell, 0)
    while True:
        fell = 0
        for kind in range(MAX_ROBOTS):
            if has_bit(kinds, kind):
                fell |= _relax_lanes(ws, kind, ws.pairs.rook, 0)
        if not (fell and without_lowest_bit(kinds)):  # One kind needs one turn.
            break


@inline
def _price_bump(ws: Workspace, kind: int, stop: int, arrival: int, onward: int) -> None:
    """Lower the costs where one slide makes this last bump, `onward` moves from the goal."""
    blocker, _ = step(ws, kind, stop, arrival)
    if blocker == BLOCKED or not can_rest(ws, blocker):
        return
    pairs, width, back = ws.pairs, ws.arena.width, opposite(arrival)
    cell, heading = step(ws, kind, stop, back)
    while cell != BLOCKED and not (cell == stop and heading == back):
        row = pair_row(ws, kind, cell)
        for block in range(0, width, BLOCK):
            lower(pairs.costs, row + block, pairs.rook, blocker * width + block, onward + 1)
        cell, heading = step(ws, kind, cell, heading)


@stage
def _build_costs(ws: Workspace, kind: int) -> None:
    costs, least, size, width = ws.pairs.costs, ws.pairs.scratch, ws.arena.size, ws.arena.width
    origin = pair_row(ws, kind, 0)
    lone = lone_map(kind, BOTH_AXES)  # Granting both axes can only shorten the way.
    # 1. The finisher is one slide from its last bump.
    fill_span(costs, origin, size * width, FAR)
    for stop in range(size):
        onward = peek(ws.bounds.lone, lone + stop)
        if onward < FAR and can_rest(ws, stop):
            for arrival in range(4):
                _price_bump(ws, kind, stop, arrival, onward)
    # 2. It is further away.
    _relax_lanes(ws, kind, costs, origin)
    # 3. The floor is the cost with the helper on its best cell, or with no bump at all.
    for cell in range(size):
        fill(least, 0, peek(ws.bounds.lone, lone + cell))
        for block in range(0, width, BLOCK):
            lower(least, 0, costs, origin + cell * width + block, 0)
        raise_floor(ws, kind, cell, smallest(least, 0))
    spread_floor(ws, kind)


@subroutine
def build_pairs(ws: Workspace) -> None:
    """Fill the costs, and raise the floor to match."""
    arena, listed = ws.arena, 0
    for slot in range(arena.robots):
        if not has_bit(listed, arena.kind[slot]):
            listed |= 1 << arena.kind[slot]
            _number_lanes(ws, arena.kind[slot])
    _build_rook(ws)
    for slot in range(arena.finishers):
        if slot == 0 or arena.kind[slot] != arena.kind[slot - 1]:
            _build_costs(ws, arena.kind[slot])
    ws.pairs.built = True


@inline
def forget_pairs(ws: Workspace) -> None:
    ws.pairs.built = False


@inline
def finisher_bound(ws: Workspace, key: int, slot: int) -> int:
    """A lower bound on plans in which this slot finishes."""
    if not ws.pairs.built:
        return floor_of(ws, key, slot)
    least, row = lone_distance(ws, key, slot), pair_row(ws, ws.arena.kind[slot], cell_of(node_in(key, slot)))
    ignored = 1 << slot | -1 << ws.arena.robots  # itself, and the empty slots
    for other in range(MAX_ROBOTS):  # A fixed count unrolls, which is far quicker here.
        cost = peek(ws.pairs.costs, row + cell_of(node_in(key, other)))
        least = min(least, cost | FAR * has_bit(ignored, other))
    return least


@inline
def quick_bound(ws: Workspace, key: int) -> int:
    least = finisher_bound(ws, key, 0)
    for slot in range(1, ws.arena.finishers):
        least = min(least, finisher_bound(ws, key, slot))
    return least
