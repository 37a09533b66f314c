"""Every slide of a board as a table, made with `rules.sliding.advance`.

Slides are reversible, so the pairs of a cell and a heading fall into *rails* that never merge. Laid end to
end, they give each pair a *place*. A slide goes from place to place, until its rail ends or the next place
is on another robot's cell. A rail that is a loop is laid twice, after a gap of its own length, so that a
slide can go right round it without coming near the places of another. Place 0 is in nobody's way.
"""

import numpy as np

from ricochet_env.jit.bits import opposite
from ricochet_env.jit.compiling import kernel, subroutine
from ricochet_env.rules.sliding import BLOCKED, advance
from ricochet_env.rules.state import BARRIER

# An entry holds a place, above that the places that a lone robot goes on, and then whether that is a loop.
PLACE_BITS = 15
PLACE_MASK = (1 << PLACE_BITS) - 1

NO_REST = -1
_UNLAID = 0


def lay_rails(
    grids: np.ndarray, cols: int, colors: np.ndarray, barriers_stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a robot of each colour on each grid: int32 entries (grids, cells, 4), and each place's cell.

    The second is int16 (grids, places), and has NO_REST on a barrier.
    """
    count, cells = grids.shape
    rails = np.full((count, cells, 4), _UNLAID, np.int32)
    cell_at = np.empty((count, 1 + 4 * cells * (3 if (grids & BARRIER).any() else 1)), np.int16)
    _lay_all(grids, cols, colors.astype(np.int64), barriers_stop, rails, cell_at)
    return rails, cell_at


@subroutine
def _lay_rail(
    grid: np.ndarray,
    rules: tuple[int, int, bool],
    start: tuple[int, int],
    first: int,
    rails: np.ndarray,
    cell_at: np.ndarray,
) -> int:
    """Lay the rail that begins with a cell and a heading. Returns the next free place."""
    (cols, color, stop), (cell, heading), length = rules, start, 0
    while cell != BLOCKED and (length == 0 or (cell, heading) != start):
        cell, heading = advance(grid, cols, cell, heading, color, stop)
        length += 1
    loop = 0 if cell == BLOCKED else length
    cell, heading = start
    for index in range(length):
        place = first + loop + index
        room = loop or length - 1 - index
        rails[cell, heading] = ((loop > 0) << PLACE_BITS | room) << PLACE_BITS | place
        cell_at[place] = cell_at[place + loop] = NO_REST if grid[cell] & BARRIER else cell
        cell, heading = advance(grid, cols, cell, heading, color, stop)
    return first + length + 2 * loop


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
    grids: np.ndarray,
    cols: int,
    colors: np.ndarray,
    barriers_stop: np.ndarray,
    rails: np.ndarray,
    cell_at: np.ndarray,
) -> None:
    for row in range(len(grids)):
        grid, rules, free = grids[row], (cols, colors[row], barriers_stop[row]), 1
        for place in range(cell_at.shape[1]):
            cell_at[row, place] = NO_REST
        for cell in range(len(grid)):
            for heading in range(0 if grid[cell] & BARRIER else 4):
                if rails[row, cell, heading] == _UNLAID:
                    start = _rail_start(grid, rules, cell, heading)
                    free = _lay_rail(grid, rules, start, free, rails[row], cell_at[row])
