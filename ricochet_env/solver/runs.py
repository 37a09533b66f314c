"""Slides as straight *runs*, which end at a wall or where a barrier bends them.

Two tables have a bit per direction for each kind and cell. `breaks` is set where a run cannot go
straight on, and `halts` where a robot that rests on the cell cannot go on at all.
"""

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED, advance, offset
from ricochet_env.rules.state import BARRIER, MAX_CELLS, WALLS
from ricochet_env.solver.vectors import BLOCK, copy_bits, having, lowest_bit, peek, poke
from ricochet_env.solver.workspace import Workspace

NO_BEND = -1


@inline
def step(ws: Workspace, kind: int, cell: int, heading: int) -> tuple[int, int]:
    return advance(ws.grid, ws.cols, cell, heading, kind, ws.barriers_stop)


@inline
def can_rest(ws: Workspace, cell: int) -> bool:
    return not peek(ws.grid, cell) & BARRIER


@inline
def _map_way_in(ws: Workspace, kind: int, barrier: int, side: int) -> None:
    cell, heading = barrier + offset(side, ws.cols), side ^ 2
    ahead, turned = step(ws, kind, cell, heading)
    at = kind * MAX_CELLS + cell
    poke(ws.breaks, at, peek(ws.breaks, at) | (ahead == BLOCKED or turned != heading) << heading)
    poke(ws.halts, at, peek(ws.halts, at) | (ahead == BLOCKED and can_rest(ws, cell)) << heading)


@helper
def map_runs(ws: Workspace, kind: int) -> None:
    for block in range(0, ws.width, BLOCK):
        copy_bits(ws.breaks, kind * MAX_CELLS + block, ws.grid, block, WALLS)
        copy_bits(ws.halts, kind * MAX_CELLS + block, ws.grid, block, WALLS)
    for block in range(0, ws.width, BLOCK):
        barriers = having(ws.grid, block, BARRIER)
        while barriers:
            barrier = block + lowest_bit(barriers)
            barriers &= barriers - 1
            poke(ws.halts, kind * MAX_CELLS + barrier, 0)
            for side in range(4):
                if not peek(ws.grid, barrier) >> side & 1:
                    _map_way_in(ws, kind, barrier, side)


@inline
def goes_straight(ws: Workspace, kind: int, cell: int, heading: int) -> bool:
    return not peek(ws.breaks, kind * MAX_CELLS + cell) & 1 << heading


@inline
def lower_cell(table: object, index: int, value: int) -> None:
    poke(table, index, min(peek(table, index), value))


@inline
def lower_run(
    ws: Workspace, kind: int, cell: int, heading: int, table: object, plane: int, value: int
) -> int:
    """Lower a plane to the value on the cells straight ahead. Returns the last of them."""
    stride = offset(heading, ws.cols)
    while goes_straight(ws, kind, cell, heading):
        cell += stride
        lower_cell(table, plane + cell, value)
    return cell


@inline
def end_run(ws: Workspace, kind: int, last: int, heading: int) -> tuple[int, int]:
    """Where a run ends, and the heading there: on its last straight cell, or on the barrier after it."""
    if not ws.bends:
        return last, heading
    ahead, turned = step(ws, kind, last, heading)
    return last if ahead == BLOCKED else ahead, turned


@inline
def slide_is_over(end: int, heading: int, turned: int, first_bend: int) -> bool:
    """Whether a slide has met a wall, or has come round to its first bend again."""
    return turned == heading or 4 * end + turned == first_bend
