"""How a robot slides. Puzzles, the solver and the environments all move robots through this module."""

from typing import Any

from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import inline
from ricochet_env.rules.state import BARRIER, BARRIER_COLOR, COLOR_SHIFT, MAX_ROBOTS, SLASH

# What `slide` returns for an illegal move.
BLOCKED = -1
ENDS_ON_BARRIER = -2
CIRCLES = -3


@inline
def offset(direction: int, cols: int) -> int:
    """What one step in a direction adds to a cell's number."""
    is_horizontal, is_east_or_south = direction & 1, (direction + 1) & 2
    size = 1 if is_horizontal else cols
    return size if is_east_or_south else -size


@inline
def axis_of(direction: int) -> int:
    """VERTICAL or HORIZONTAL."""
    return 1 << (direction & 1)


@inline
def deflected(heading: int, barrier: int) -> int:
    """The heading after a barrier: `/` swaps N with E and S with W, and `\\` swaps N with W and S with E."""
    return heading ^ (1 if barrier & SLASH else 3)


@inline
def advance(
    grid: Any, cols: int, cell: int, heading: int, color: int, barriers_stop: bool
) -> tuple[int, int]:
    """A lone robot's next cell and its heading there. The cell is BLOCKED if it cannot go on."""
    wall_ahead = grid[cell] >> heading & 1
    if wall_ahead:
        return BLOCKED, heading
    ahead = cell + offset(heading, cols)
    content = grid[ahead]
    if content & BARRIER and content & BARRIER_COLOR != color << COLOR_SHIFT:
        if barriers_stop:
            return BLOCKED, heading
        return ahead, deflected(heading, content)
    return ahead, heading


@inline
def slide(grid: Any, cols: int, cells: Any, color: int, direction: int, barriers_stop: bool) -> int:
    """The cell where a move ends, or a negative reason why it is illegal. `cells` is by colour."""
    start = cell = widen(cells[color])
    heading = direction
    while True:
        ahead, heading = advance(grid, cols, cell, heading, color, barriers_stop)
        if ahead == BLOCKED:
            break
        if ahead == start:
            # Mirrors are reversible, so a slide that never ends must come back through its start.
            if heading == direction:
                return CIRCLES
        else:
            occupied = False
            for other in range(MAX_ROBOTS):
                occupied |= cells[other] == ahead
            if occupied:
                break
        cell = ahead
    if cell == start:
        return BLOCKED
    return ENDS_ON_BARRIER if grid[cell] & BARRIER else cell
