"""The pair bound: what the finishing robot and one helper must pay for its last bump.

A plan either takes the finisher to the goal by walls alone, or has a last bump: the finisher stops
on a cell s against a helper on b, and goes on by walls alone. That costs at least the finisher's
rook distance to s, arriving towards b, plus the helper's rook distance to b, plus `lone[s]`.
`pair[finisher's cell, helper's cell]` is the least such sum over all (s, b).
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED
from ricochet_env.rules.state import BOTH_AXES, MAX_CELLS, MAX_ROBOTS
from ricochet_env.solver.bounds import fill_span, floor_of, lone_distance
from ricochet_env.solver.keys import node_in
from ricochet_env.solver.runs import can_rest, step
from ricochet_env.solver.vectors import BLOCK, exceeds, fill, lower, peek, poke, smallest
from ricochet_env.solver.workspace import CELL_BITS, CELL_MASK, FAR, NODES, Workspace

_LANE_END = -1


@inline
def pair_row(ws: Workspace, kind: int, cell: int) -> int:
    return (kind * ws.size + cell) * ws.width


@helper
def _list_lanes(ws: Workspace, kind: int) -> None:
    """List a kind's lanes: the runs of cells, bent or not, that are all one rook move apart."""
    fill_span(ws.scratch, 0, ws.width, 0)  # a bit for each axis on which the cell is listed
    end = 0
    for start in range(ws.size):
        for direction in range(1, 3):
            if not can_rest(ws, start) or peek(ws.scratch, start) >> (direction & 1) & 1:
                continue
            for way in range(2):
                cell, heading = start, direction ^ 2 * way
                if way:
                    cell, heading = step(ws, kind, cell, heading)
                while cell != BLOCKED:
                    if can_rest(ws, cell):
                        listed = peek(ws.scratch, cell)
                        if listed >> (heading & 1) & 1:  # The lane is a loop.
                            break
                        poke(ws.scratch, cell, listed | 1 << (heading & 1))
                        ws.lanes[kind, end] = cell
                        end += 1
                    cell, heading = step(ws, kind, cell, heading)
            ws.lanes[kind, end] = _LANE_END
            end += 1
    ws.lanes_end[kind] = end


@helper
def _relax_lanes(ws: Workspace, kind: int, table: object, origin: int) -> int:
    """Let each cell's row be at most one more than that of any cell in its lanes. Nonzero if any fell."""
    fell, start, width = 0, 0, ws.width
    for end in range(ws.lanes_end[kind]):
        if ws.lanes[kind, end] == _LANE_END:
            fill_span(ws.scratch, 0, width, FAR)
            for index in range(start, end):
                row = origin + ws.lanes[kind, index] * width
                for block in range(0, width, BLOCK):
                    lower(ws.scratch, block, table, row + block, 0)
            for index in range(start, end):
                row = origin + ws.lanes[kind, index] * width
                for block in range(0, width, BLOCK):
                    fell |= exceeds(table, row + block, ws.scratch, block, 1)
                    lower(table, row + block, ws.scratch, block, 1)
            start = end + 1
    ws.work += ws.size * width >> 11
    return fell


@helper
def _build_rook(ws: Workspace) -> None:
    """Rook distances between all cells, for a robot that may slide like any of the helpers."""
    kinds = 0
    for slot in range(1 if ws.finishers == 1 else 0, ws.robots):
        kinds |= 1 << ws.kind[slot]
    fill_span(ws.rook, 0, ws.size * ws.width, FAR)
    for cell in range(ws.size):
        poke(ws.rook, cell * ws.width + cell, 0)
    fell = 1
    while fell:
        fell = 0
        for kind in range(len(ws.kind)):
            if kinds >> kind & 1:
                fell |= _relax_lanes(ws, kind, ws.rook, 0)


@helper
def _build_pair(ws: Workspace, kind: int) -> None:
    width, origin = ws.width, pair_row(ws, kind, 0)
    lone = kind * NODES + (BOTH_AXES << CELL_BITS)  # Granting both axes can only shorten the way.
    fill_span(ws.pair, origin, ws.size * width, FAR)
    for stop in range(ws.size):
        onward = peek(ws.lone, lone + stop)
        if onward == FAR or not can_rest(ws, stop):
            continue
        for arrival in range(4):
            blocker, _ = step(ws, kind, stop, arrival)
            if blocker == BLOCKED or not can_rest(ws, blocker):
                continue
            cell, heading = step(ws, kind, stop, arrival ^ 2)
            while cell != BLOCKED and not (cell == stop and heading == arrival ^ 2):
                for block in range(0, width, BLOCK):
                    lower(
                        ws.pair, origin + cell * width + block, ws.rook, blocker * width + block, onward + 1
                    )
                cell, heading = step(ws, kind, cell, heading)
    while _relax_lanes(ws, kind, ws.pair, origin):
        pass
    for cell in range(ws.size):
        fill(ws.scratch, 0, peek(ws.lone, lone + cell))
        for block in range(0, width, BLOCK):
            lower(ws.scratch, 0, ws.pair, origin + cell * width + block, 0)
        poke(ws.floor, kind * MAX_CELLS + cell, smallest(ws.scratch, 0))


@helper
def build_pairs(ws: Workspace) -> None:
    """Fill the pair table, and raise the floor to match."""
    listed = 0
    for slot in range(ws.robots):
        if not listed >> ws.kind[slot] & 1:
            listed |= 1 << ws.kind[slot]
            _list_lanes(ws, ws.kind[slot])
    _build_rook(ws)
    for slot in range(ws.finishers):
        if slot == 0 or ws.kind[slot] != ws.kind[slot - 1]:
            _build_pair(ws, ws.kind[slot])
    ws.paired = True


@inline
def finisher_bound(ws: Workspace, key: int, slot: int, ignored: int) -> int:
    """A lower bound on plans in which this slot finishes, and last bumps none of the `ignored` slots."""
    if not ws.paired:
        return floor_of(ws, key, slot)
    least, row = lone_distance(ws, key, slot), pair_row(ws, ws.kind[slot], node_in(key, slot) & CELL_MASK)
    ignored |= 1 << slot | -1 << ws.robots
    for other in range(MAX_ROBOTS):  # A fixed count unrolls, which is far quicker here.
        cost = peek(ws.pair, row + (node_in(key, other) & CELL_MASK))
        least = min(least, cost | FAR * (ignored >> other & 1))
    return least


@inline
def quick_bound(ws: Workspace, key: int) -> int:
    least = finisher_bound(ws, key, 0, 0)
    for slot in range(1, ws.finishers):
        least = min(least, finisher_bound(ws, key, slot, 0))
    return least
