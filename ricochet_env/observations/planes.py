"""The `"planes"` observation: the whole state as 0/1 planes."""

from typing import Any

import numpy as np

from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.rules.batches import Batch, with_checksums
from ricochet_env.rules.board import COLORS
from ricochet_env.rules.errors import RicochetError
from ricochet_env.rules.moves import DIRECTIONS, ROBOTS
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import (
    ABSENT,
    ANY_ROBOT,
    BARRIER,
    COLOR_SHIFT,
    EAST,
    HORIZONTAL,
    MAX_ROBOTS,
    MAX_SIDE,
    NORTH,
    SLASH,
    SOUTH,
    STATE,
    VERTICAL,
    WEST,
)

PLANES = (
    *(f"wall_{direction}" for direction in DIRECTIONS),
    "barrier_slash",
    "barrier_backslash",
    *(f"barrier_{color}" for color in COLORS),
    *(f"robot_{robot}" for robot in ROBOTS),
    "goal_cell",
    "goal_robot",
    "used_vertical",
    "used_horizontal",
    "must_turn",
    "barriers_stop",
)
"""The name of each plane. The first six are a grid's six low bits."""

_BARRIER_SLANT = PLANES.index("barrier_slash")
_BARRIER_COLOR = PLANES.index("barrier_red")
_ROBOT = PLANES.index("robot_red")
_GOAL_CELL, _GOAL_ROBOT, _USED_VERTICAL, _USED_HORIZONTAL, _MUST_TURN, _BARRIERS_STOP = range(
    PLANES.index("goal_cell"), len(PLANES)
)


@kernel
def write_planes(grids: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """Fill the first planes of `out`, which is uint8 (puzzles, planes, cells)."""
    cells = out.shape[2]
    for index in range(len(states)):
        state, planes = states[index], out[index]
        grid = grids[state.board]
        # Each loop over cells is kept so simple that it becomes a memset or a few vector instructions.
        contents = np.uint8(0)
        for cell in range(cells):
            contents = np.uint8(contents | grid[cell])
        for plane in range(_BARRIER_SLANT, _BARRIERS_STOP + 1):
            for cell in range(cells):
                planes[plane, cell] = 0
        for bit in range(_BARRIER_COLOR if contents & BARRIER else _BARRIER_SLANT):
            wanted = np.uint8(1 << bit)
            for cell in range(cells):
                planes[bit, cell] = np.uint8(grid[cell] & wanted) != 0
        for color in range(_ROBOT - _BARRIER_COLOR if contents & BARRIER else 0):
            # A byte's high bits are the colour and then the slant, which is 1 or 2.
            lowest = np.uint8(color << COLOR_SHIFT | SLASH)
            for cell in range(cells):
                planes[_BARRIER_COLOR + color, cell] = np.uint8(grid[cell] - lowest) < np.uint8(2 * SLASH)
        for plane, in_force in ((_MUST_TURN, state.must_turn), (_BARRIERS_STOP, state.barriers_stop)):
            for cell in range(cells if in_force else 0):
                planes[plane, cell] = 1
        planes[_GOAL_CELL, state.goal] = 1
        for color in range(MAX_ROBOTS):
            at = state.cells[color]
            if at != ABSENT:
                planes[_ROBOT + color, at] = 1
                planes[_GOAL_ROBOT, at] = may_finish(state, color)
                planes[_USED_VERTICAL, at] = state.axes[color] & VERTICAL != 0
                planes[_USED_HORIZONTAL, at] = state.axes[color] & HORIZONTAL != 0


@kernel
def _read_planes(observed: np.ndarray, cols: int, grids: np.ndarray, states: np.ndarray) -> None:
    cells = observed.shape[2]
    for index in range(len(states)):
        state, planes, grid = states[index], observed[index], grids[index]
        for bit in range(_BARRIER_COLOR):
            value = np.uint8(1 << bit)
            for cell in range(cells):
                grid[cell] |= value if planes[bit, cell] else np.uint8(0)
        for color in range(1, _ROBOT - _BARRIER_COLOR):
            value = np.uint8(color << COLOR_SHIFT)
            for cell in range(cells):
                grid[cell] |= value if planes[_BARRIER_COLOR + color, cell] else np.uint8(0)
        # Kernels rely on the border, so it is there even if the planes are noise.
        for col in range(cols):
            grid[col] |= 1 << NORTH
            grid[cells - 1 - col] |= 1 << SOUTH
        for first in range(0, cells, cols):
            grid[first] |= 1 << WEST
            grid[first + cols - 1] |= 1 << EAST
        state.board = index
        state.rows, state.cols = cells // cols, cols
        state.goal = max(_marked_cell(planes[_GOAL_CELL]), 0)
        state.must_turn = planes[_MUST_TURN, 0] != 0
        state.barriers_stop = planes[_BARRIERS_STOP, 0] != 0
        finishers = 0
        for color in range(MAX_ROBOTS):
            at = _marked_cell(planes[_ROBOT + color])
            state.cells[color] = at
            if at != ABSENT and planes[_GOAL_ROBOT, at]:
                finishers += 1
                state.goal_robot = color
                state.axes[color] = VERTICAL * (planes[_USED_VERTICAL, at] != 0)
                state.axes[color] |= HORIZONTAL * (planes[_USED_HORIZONTAL, at] != 0)
        if finishers != 1:
            state.goal_robot = ANY_ROBOT


@inline
def _marked_cell(plane: np.ndarray) -> int:
    """The last cell that is set, or ABSENT. It has no early exit, so that it vectorises."""
    found = np.int16(ABSENT)
    for cell in range(len(plane)):
        found = max(found, np.int16(cell) if plane[cell] else np.int16(ABSENT))
    return int(found)


def decode_planes(observations: Any) -> Batch:
    """The puzzles in `"planes"` or `"features"` observations: one (planes, rows, cols), or a batch of them.

    Any numeric dtype will do. A lone robot's vortex comes back as a goal of that robot's colour.
    Planes that show no puzzle give a batch that every function refuses.
    """
    planes = np.asarray(observations)
    shape = planes.shape
    if len(shape) not in (3, 4) or shape[-3] < len(PLANES) or not all(2 <= n <= MAX_SIDE for n in shape[-2:]):
        raise RicochetError(
            f"observations: expected shape ([count,] {len(PLANES)} or more planes, rows, cols), got {shape}"
        )
    planes = planes.reshape(-1, shape[-3], shape[-2] * shape[-1])
    if planes.dtype != np.uint8:
        planes = (planes[:, : len(PLANES)] != 0).view(np.uint8)
    batch = Batch(np.zeros((len(planes), planes.shape[2]), np.uint8), np.zeros(len(planes), STATE))
    _read_planes(np.require(planes, requirements=["C", "W"]), shape[-1], *batch)
    return with_checksums(*batch)
