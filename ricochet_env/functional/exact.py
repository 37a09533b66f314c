"""Optimal lengths as array code: of every position of a small level, and by look-up in a sweep."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.rules.state import EAST, NORTH, SOUTH, WEST
from ricochet_env.solver.jobs import NO_SOLUTION

MAX_POSITIONS = 2**20
"""Of a level: cells to the power of robots."""
_FAR = 2**14 - 1

Array = Any
"""Of NumPy, JAX or torch."""


def solve_level(
    xp: ModuleType, grid: Array, present: Array, finishes: Array, goal: Array, until_fixed: Any
) -> Array:
    """int16 (..., cells ** robots), by value iteration. The first robot's cell is the highest digit.

    `grid` is (..., rows, cols), the booleans `present` and `finishes` are (..., robots), and `goal` is (...).
    An absent robot's cell has no say. `until_fixed(function, array)` applies it until nothing changes.
    """
    (*front, rows, cols), robots = grid.shape, present.shape[-1]
    cells, shape = rows * cols, (*front, rows, cols, -1)
    digits = np.indices((cells,) * robots, np.int32).reshape(robots, -1)
    won = (finishes[..., None] & (digits == goal[..., None, None]).reshape(*front, robots, -1)).any(-2)

    # The robots take turns at being the highest digit, so that a slide works on long runs of memory.
    free = []
    for mover in range(robots):
        others = xp.roll(present, -mover, -1)[..., 1:, None]
        taken = (
            (others & (digits[1:] == digits[0]).reshape(*[1] * len(front), robots - 1, len(digits[0])))
            .any(-2)
            .reshape(shape)
        )
        taken = taken | ~present[..., mover, None, None, None]
        free.append(
            [
                (grid[..., None] >> side & 1 == 0) & ~xp.roll(taken, -step, axis)
                for side, (axis, step) in _HEADINGS.items()
            ]
        )

    def relax(lengths: Array) -> Array:
        for ways in free:
            lengths = lengths.reshape(shape)
            for goes_on, (axis, step) in zip(ways, _HEADINGS.values(), strict=True):
                lengths = xp.minimum(lengths, _at_landing(xp, lengths, goes_on, axis, step) + 1)
            lengths = lengths.reshape(*front, cells, -1).swapaxes(-1, -2)
        return lengths.reshape(*front, -1)

    lengths = until_fixed(relax, (~won).astype(np.int16) * _FAR)
    return xp.where(lengths == _FAR, NO_SOLUTION, lengths)


_HEADINGS = {NORTH: (-3, -1), EAST: (-2, 1), SOUTH: (-3, 1), WEST: (-2, -1)}


def _at_landing(xp: ModuleType, lengths: Array, goes_on: Array, axis: int, step: int) -> Array:
    """For each position, the length of that in which its slide along an axis ends."""
    lines, goes_on = (xp.moveaxis(each, axis, 0)[::-step] for each in (lengths, goes_on))
    after = [lines[0]]
    for line, passes in zip(lines[1:], goes_on[1:], strict=True):
        after.append(line + (after[-1] - line) * passes.astype(np.int16))
    return xp.stack(after[::-step], axis)


def position_in(xp: ModuleType, cells: Array, count: int) -> Array:
    """The index into `solve_level`'s lengths, for (..., robots) on a board of `count` cells."""
    index = cells[..., 0] * 0
    for robot in range(cells.shape[-1]):
        index = index * count + xp.where(cells[..., robot] < 0, 0, cells[..., robot])
    return index


class Swept(NamedTuple):
    """`Sweep.as_arrays` makes these."""

    planes: Array
    """int32 (bits, words): each bit of the lengths' Gray code."""
    ranks: Array
    """int32 (cells,)."""
    places: Array
    """int32 (robots, cells): what a robot adds to the position's bit. The finisher, then helpers by rank."""
    longest: Array
    open_cells: Array

    def look_up(self, xp: ModuleType, cells: Array, finishes: Array) -> Array:
        is_first = finishes & (finishes.cumsum(-1) == 1)  # Under the vortex, any robot does as finisher.
        ranks = xp.where(is_first, -1, self.ranks[cells])
        order = (ranks[..., None, :] < ranks[..., None]).sum(-1)
        bit = self.places[order, cells].sum(-1, dtype=xp.int32)
        length = bit * 0
        for plane in reversed(range(len(self.planes))):
            length = length << 1 | (length ^ self.planes[plane, bit >> 5] >> (bit & 31)) & 1
        return xp.where(length > self.longest, NO_SOLUTION, length)

    def scatter(self, xp: ModuleType, lots: Array) -> Array:
        """Distinct open cells, drawn evenly by (..., robots) random numbers."""
        taken = lots[..., :0]
        for robot in range(lots.shape[-1]):
            pick = skipped = lots[..., robot, None] % (len(self.open_cells) - robot)
            for _ in range(robot):  # The n-th that is still free.
                skipped = pick + (taken <= skipped).sum(-1, dtype=xp.int32)[..., None]
            taken = xp.concatenate([taken, skipped], -1)
        return self.open_cells[taken]
