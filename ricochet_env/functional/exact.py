"""Optimal lengths as array code: of every position of a small level, and by look-up in a sweep."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.rules.board import STEPS
from ricochet_env.rules.state import EAST, MAX_SIDE, SOUTH, WEST
from ricochet_env.solver.jobs import NO_SOLUTION

MAX_POSITIONS = 2**20
"""Of a level: cells to the power of robots."""
FAR = 2**14 - 1

Array = Any
"""Of NumPy, JAX or torch."""


def positions_of(
    xp: ModuleType, grid: Array, present: Array, finishes: Array, goal: Array
) -> tuple[Array, Array]:
    """Where value iteration begins: int16 (positions,) lengths, and (actions, positions) successors.

    The first robot's cell is a position's highest digit, and an absent robot's has no say.
    """
    (rows, cols), robots = grid.shape, len(present)
    cells = [
        np.arange(grid.size, dtype=np.int32).reshape(np.roll([-1] + [1] * (robots - 1), robot))
        for robot in range(robots)
    ]
    own = np.arange(grid.size**robots, dtype=np.int32).reshape((grid.size,) * robots)
    won, successors, room = own < 0, [], rooms(xp, grid)
    for mover, cell in enumerate(cells):
        won = won | finishes[mover] & (cell == goal)
        for side, (down, right) in enumerate(STEPS):
            run = xp.where(present[mover], room[side].reshape(cell.shape), 0)
            for other in set(range(robots)) - {mover}:
                rise, reach = cells[other] // cols - cell // cols, cells[other] % cols - cell % cols
                along = rise * down + reach * right
                gap = np.where((along > 0) & (rise * right == reach * down), along - 1, rows + cols)
                run = xp.where(present[other], xp.minimum(run, gap), run)
            successors.append(
                (own + run * ((down * cols + right) * grid.size ** (robots - 1 - mover))).ravel()
            )
    return (~won).astype(np.int16).ravel() * FAR, xp.stack(successors)


def rooms(xp: ModuleType, grid: Array) -> list[Array]:
    """For each direction, int32 (rows, cols): how far a lone robot slides."""
    found = []
    for side in range(4):
        lines = grid if side in (EAST, WEST) else grid.swapaxes(-1, -2)
        places = np.arange(lines.shape[-1], dtype=np.int32)
        ahead = (places - places[:, None])[None] * (1 if side in (EAST, SOUTH) else -1)
        room = xp.where((lines[..., None, :] >> side & 1 > 0) & (ahead >= 0), ahead, MAX_SIDE).min(-1)
        found.append(room if side in (EAST, WEST) else room.swapaxes(-1, -2))
    return found


def position_in(xp: ModuleType, cells: Array, count: int) -> Array:
    """The index into a level's lengths, for (..., robots) on a board of `count` cells."""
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
