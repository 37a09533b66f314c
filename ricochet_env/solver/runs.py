"""Slides as straight *runs*, which end at a wall or where a barrier bends them."""

import numpy as np

from ricochet_env.jit.bits import has_bit, lowest_bit, move_code, opposite, without_lowest_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.rules.sliding import BLOCKED, advance, offset
from ricochet_env.rules.state import BARRIER, MAX_CELLS, MAX_ROBOTS, WALLS
from ricochet_env.solver.layout import Workspace, map_of, part
from ricochet_env.solver.vectors import BLOCK, copy_bits, having, peek, poke

# Both are a map for each kind, with a bit for each direction.
RUNS = part(
    ("breaks", np.uint8, MAX_ROBOTS * MAX_CELLS),  # where a run cannot go straight on
    ("halts", np.uint8, MAX_ROBOTS * MAX_CELLS),  # where a robot that rests on the cell cannot go on at all
)

NO_BEND = -1


@inline
def step(ws: Workspace, kind: int, cell: int, heading: int) -> tuple[int, int]:
    return advance(ws.arena.grid, ws.arena.cols, cell, heading, kind, ws.arena.barriers_stop)


@inline
def can_rest(ws: Workspace, cell: int) -> bool:
    return not peek(ws.arena.grid, cell) & BARRIER


@inline
def _map_way_in(ws: Workspace, kind: int, barrier: int, side: int) -> None:
    """Note what a barrier does to a robot that comes from the cell on one of its sides."""
    cell, heading = barrier + offset(side, ws.arena.cols), opposite(side)
    ahead, turned = step(ws, kind, cell, heading)
    runs, at = ws.runs, map_of(kind) + cell
    poke(runs.breaks, at, peek(runs.breaks, at) | (ahead == BLOCKED or turned != heading) << heading)
    poke(runs.halts, at, peek(runs.halts, at) | (ahead == BLOCKED and can_rest(ws, cell)) << heading)


@subroutine
def map_runs(ws: Workspace, kind: int) -> None:
    grid, width = ws.arena.grid, ws.arena.width
    for block in range(0, width, BLOCK):
        copy_bits(ws.runs.breaks, map_of(kind) + block, grid, block, WALLS)
        copy_bits(ws.runs.halts, map_of(kind) + block, grid, block, WALLS)
    for block in range(0, width, BLOCK):
        barriers = having(grid, block, BARRIER)
        while barriers:
            barrier = block + lowest_bit(barriers)
            barriers = without_lowest_bit(barriers)
            poke(ws.runs.halts, map_of(kind) + barrier, 0)
            for side in range(4):
                if not has_bit(peek(grid, barrier), side):
                    _map_way_in(ws, kind, barrier, side)


@inline
def goes_straight(ws: Workspace, kind: int, cell: int, heading: int) -> bool:
    return not peek(ws.runs.breaks, map_of(kind) + cell) & 1 << heading


@inline
def lower_cell(maps: object, index: int, value: int) -> None:
    poke(maps, index, min(peek(maps, index), value))


@inline
def lower_run(ws: Workspace, kind: int, cell: int, heading: int, maps: object, start: int, value: int) -> int:
    """Lower the map at `start` to the value on the cells straight ahead. Returns the last of them."""
    stride = offset(heading, ws.arena.cols)
    while goes_straight(ws, kind, cell, heading):
        cell += stride
        lower_cell(maps, start + cell, value)
    return cell


@inline
def end_run(ws: Workspace, kind: int, last: int, heading: int) -> tuple[int, int]:
    """Where a run ends, and the heading there: on its last straight cell, or on the barrier after it."""
    if not ws.arena.bends:
        return last, heading
    ahead, turned = step(ws, kind, last, heading)
    return last if ahead == BLOCKED else ahead, turned


@inline
def note_bend(first_bend: int, cell: int, heading: int) -> int:
    """A slide's first bend, as one number, after it has bent here."""
    return move_code(cell, heading) if first_bend == NO_BEND else first_bend


@inline
def slide_is_over(end: int, heading: int, turned: int, first_bend: int) -> bool:
    """Whether a slide has met a wall, or has come round to its first bend again."""
    return turned == heading or move_code(end, turned) == first_bend
