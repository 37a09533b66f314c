"""Slides as straight *runs*, so that a table can be updated along a whole run at once.

`runs[kind, 4 * cell + heading]` is `4 * end + heading there`. The two headings differ where a barrier
deflects the robot, which then starts another run. `halts[kind, cell]` has a bit for each direction in
which a robot that rests on the cell cannot go on.
"""

import numpy as np

from ricochet_env.rules.jit import helper, inline
from ricochet_env.rules.sliding import BLOCKED, advance, offset
from ricochet_env.rules.state import BARRIER, EAST, MAX_CELLS, NORTH, SOUTH, WEST
from ricochet_env.solver.vectors import BLOCK, peek, poke
from ricochet_env.solver.workspace import Workspace

NO_BEND = -1


@inline
def step(ws: Workspace, kind: int, cell: int, heading: int) -> tuple[int, int]:
    return advance(ws.grid, ws.cols, cell, heading, kind, ws.barriers_stop)


@inline
def can_rest(ws: Workspace, cell: int) -> bool:
    return not peek(ws.grid, cell) & BARRIER


@helper
def map_columns(ws: Workspace) -> None:
    """`columns[col, n]` has a bit for that column's cells in the n-th block. The last row is all ones."""
    for index in range(len(ws.low_bits)):  # A ramp: no bits, then one more at each entry, then all.
        count = index - len(ws.low_bits) // 2
        ws.low_bits[index] = -1 if count >= BLOCK else (1 << max(count, 0)) - 1
    ws.columns[:] = 0
    ws.columns[-1] = -1
    for cell in range(MAX_CELLS):
        ws.column_of[cell] = cell % ws.cols
        ws.columns[cell % ws.cols, cell // BLOCK] |= 1 << cell % BLOCK


@inline
def _map_run(ws: Workspace, kind: int, cell: int, heading: int) -> int:
    """Fill in one run from the next cell's. Returns its bit of `halts`."""
    ahead, turned = step(ws, kind, cell, heading)
    blocked = ahead == BLOCKED
    onward = ws.runs[kind, 4 * ahead + heading & 4 * MAX_CELLS - 1]
    onward = onward if turned == heading else 4 * ahead + turned
    ws.runs[kind, 4 * cell + heading & 4 * MAX_CELLS - 1] = 4 * cell + heading if blocked else onward
    return blocked << heading


@helper
def map_runs(ws: Workspace, kind: int) -> None:
    halts, size = kind * MAX_CELLS, ws.size
    for cell in range(size):
        poke(ws.halts, halts + cell, _map_run(ws, kind, cell, NORTH) | _map_run(ws, kind, cell, WEST))
    for cell in range(size - 1, -1, -1):
        blocked = (
            peek(ws.halts, halts + cell) | _map_run(ws, kind, cell, SOUTH) | _map_run(ws, kind, cell, EAST)
        )
        poke(ws.halts, halts + cell, blocked if can_rest(ws, cell) else 0)


@inline
def run_from(ws: Workspace, kind: int, cell: int, heading: int) -> tuple[int, int]:
    """A run's last cell, and the heading there."""
    run = ws.runs[kind, 4 * cell + heading & 4 * MAX_CELLS - 1]
    return run >> 2, run & 3


@inline
def slide_is_over(end: int, heading: int, turned: int, first_bend: int) -> bool:
    """Whether a slide has met a wall, or has come round to its first bend again."""
    return turned == heading or 4 * end + turned == first_bend


@inline
def run_bits(ws: Workspace, start: int, end: int, heading: int, skipped: int, block: int) -> int:
    """A bit for each cell of a block that is on a run, less the run's first `skipped` cells."""
    stride = offset(heading, ws.cols)
    first = start + skipped * stride
    low, high = (first, end) if stride > 0 else (end, first)
    line = len(ws.columns) - 1 if heading & 1 else peek(ws.column_of, start)
    ramp = len(ws.low_bits) // 2 - block
    span = ws.low_bits[np.uint16(ramp + high + 1)] & ~ws.low_bits[np.uint16(ramp + low)]
    return ws.columns[line, np.uint16(block >> 6)] & span
