"""Every slide of a board as a table, made with `rules.sliding.advance`.

Slides are reversible, so the pairs of a cell and a heading fall into *rails* that never merge. Laid end to
end, they give each pair a *place*. A slide goes from place to place, until its rail ends or the next place
is on another robot's cell. A gap follows each rail, and a loop has one of its own length on both sides,
so that a slide can go right round it without coming near another's places. Place 0 is in nobody's way.
"""

import numpy as np

from ricochet_env.jit.bits import opposite
from ricochet_env.jit.compiling import kernel, subroutine
from ricochet_env.rules.sliding import BLOCKED, advance
from ricochet_env.rules.state import BARRIER

BLOCKING, ALONE = range(2)
"""A pair's two entries: its place, and where a slide stops against it; and a lone robot's run and landing."""
# An entry is a number above a landing, so the least entry is the nearest stop. A landing is 1 plus its cell,
# or 0 where no robot may rest.
LANDING_BITS = 11
LANDING_MASK, ENTRY_MASK = (1 << LANDING_BITS) - 1, (1 << 28) - 1
LOOP_SHIFT = 30

_UNLAID = 0


def lay_rails(grids: np.ndarray, cols: int, colors: np.ndarray, barriers_stop: np.ndarray) -> np.ndarray:
    """For a robot of each colour on each grid: int32 (grids, cells, 2 entries, 4 headings)."""
    rails = np.full((*grids.shape, 2, 4), _UNLAID, np.int32)
    _lay_all(grids, cols, colors.astype(np.int64), barriers_stop, rails)
    return rails


@subroutine
def _lay_rail(
    grid: np.ndarray, rules: tuple[int, int, bool], start: tuple[int, int], first: int, rails: np.ndarray
) -> int:
    """Lay the rail that begins with a cell and a heading. Returns the next free place."""
    (cols, color, stop), (cell, heading), length, landing = rules, start, 0, 0
    while cell != BLOCKED and (length == 0 or (cell, heading) != start):
        landing = 0 if grid[cell] & BARRIER else cell + 1
        cell, heading = advance(grid, cols, cell, heading, color, stop)
        length += 1
    loop, last = 0 if cell == BLOCKED else length, landing
    cell, heading = start
    for index in range(length):
        rails[cell, BLOCKING, heading] = (first + loop + index) << LANDING_BITS | landing
        alone = (length - 1 - index) << LANDING_BITS | last
        rails[cell, ALONE, heading] = 1 << LOOP_SHIFT | loop << LANDING_BITS if loop else alone
        landing = 0 if grid[cell] & BARRIER else cell + 1
        cell, heading = advance(grid, cols, cell, heading, color, stop)
    return first + length + 2 * loop + 1


@subroutine
def _rail_start(grid: np.ndarray, rules: tuple[int, int, bool], cell: int, heading: int) -> tuple[int, int]:
    """The first cell without a barrier on the rail through this one, and the heading there."""
    (cols, color, stop), start = rules, (cell, heading)
    at, back = advance(grid, cols, cell, opposite(heading), color, stop)
    while at != BLOCKED:
        if (at, opposite(back)) == (cell, heading):  # A loop may begin anywhere.
            return cell, heading
        if not grid[at] & BARRIER:
            start = at, opposite(back)
        at, back = advance(grid, cols, at, back, color, stop)
    return start


@kernel
def _lay_all(
    grids: np.ndarray, cols: int, colors: np.ndarray, barriers_stop: np.ndarray, rails: np.ndarray
) -> None:
    for row in range(len(grids)):
        grid, rules, free = grids[row], (cols, colors[row], barriers_stop[row]), 1
        for cell in range(len(grid)):
            for heading in range(0 if grid[cell] & BARRIER else 4):
                if rails[row, cell, BLOCKING, heading] == _UNLAID:
                    free = _lay_rail(grid, rules, _rail_start(grid, rules, cell, heading), free, rails[row])
