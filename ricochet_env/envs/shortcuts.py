"""Straight slides as look-ups. Any slide that meets a barrier is left to `rules.sliding`.

The look-ups pack one byte per direction into a little-endian int32, which is also how a robot's four
entries of an action mask lie in memory. Indices are cast to unsigned types, which spares Numba's test
for negative ones.
"""

import functools
from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import has_bit, move_code
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.play import landing, may_finish, play_move
from ricochet_env.rules.sliding import axis_of, offset
from ricochet_env.rules.state import BARRIER, EAST, MAX_CELLS, MAX_ROBOTS, MAX_SIDE, NORTH, SOUTH, WEST, State

_ASK_THE_RULES = 0x40  # longer than any run
_EACH_BYTE = 0x01010101


class Shortcuts(NamedTuple):
    runs: np.ndarray
    """int32 (boards, cells): how far a lone robot slides."""
    room: np.ndarray
    """uint8 (gaps, 4): how far a robot can slide before it meets one whose cell is `gap - MAX_CELLS` more."""
    beside: np.ndarray
    """int32 (gaps,): 1 in the direction, if any, in which that is no distance at all."""


def make_shortcuts(grids: np.ndarray, cols: int) -> Shortcuts:
    runs = np.empty(grids.shape, np.int32)
    _measure_boards(np.require(grids, requirements="W"), cols, runs)
    return Shortcuts(runs, *_robot_lookups(cols))


@functools.cache
def _robot_lookups(cols: int) -> tuple[np.ndarray, np.ndarray]:
    # An ABSENT robot, or one in another row, can seem to be in a lane, but only beyond the border.
    room = np.full((2 * MAX_CELLS + 1, 4), _ASK_THE_RULES, np.uint8)
    for direction in range(4):
        room[MAX_CELLS + offset(direction, cols) * np.arange(1, MAX_SIDE + 1), direction] = range(MAX_SIDE)
    return room, (room == 0).view(np.int32).ravel()


@inline
def _run_from(grid: np.ndarray, cols: int, runs: np.ndarray, cell: int, direction: int) -> int:
    """A cell's byte for one direction, in its place, from that of the cell ahead."""
    here = np.uint64(cell)
    blocked = has_bit(grid[here], direction)
    ahead = np.uint64(cell + (1 - blocked) * offset(direction, cols))
    further = _ASK_THE_RULES if grid[ahead] & BARRIER else (runs[ahead] >> 8 * direction & 0xFF) + 1
    return int((1 - blocked) * min(further, _ASK_THE_RULES) << 8 * direction)


@subroutine
def measure_runs(grid: np.ndarray, cols: int, runs: np.ndarray) -> None:
    """Fill one board's row of `Shortcuts.runs`. In these orders the cell ahead is always done first."""
    for cell in range(len(grid)):
        runs[cell] = _run_from(grid, cols, runs, cell, NORTH) | _run_from(grid, cols, runs, cell, WEST)
    for cell in range(len(grid) - 1, -1, -1):
        runs[cell] |= _run_from(grid, cols, runs, cell, SOUTH) | _run_from(grid, cols, runs, cell, EAST)


@kernel
def _measure_boards(grids: np.ndarray, cols: int, runs: np.ndarray) -> None:
    for board in range(len(grids)):
        measure_runs(grids[board], cols, runs[board])


@inline
def runs_of(shortcuts: Shortcuts, state: State, color: int) -> int:
    """The entry of `Shortcuts.runs` for a robot, which must be present, where it stands."""
    return int(shortcuts.runs[np.uint32(state.board), np.uint16(state.cells[np.uint8(color)])])


@inline
def move_robot(
    shortcuts: Shortcuts, grids: np.ndarray, state: State, color: int, runs: int, direction: int
) -> None:
    """`play_move`, mostly without a loop over cells."""
    cell = state.cells[np.uint8(color)]
    run = runs >> 8 * direction & 0xFF
    if run == _ASK_THE_RULES:
        play_move(grids[state.board], state, move_code(color, direction))
        return
    for other in range(MAX_ROBOTS):
        run = min(run, shortcuts.room[np.uint64(MAX_CELLS - cell + state.cells[other]), np.uint8(direction)])
    state.cells[np.uint8(color)] = cell + run * offset(direction, state.cols)
    if state.must_turn and run and may_finish(state, color):
        state.axes[color] |= axis_of(direction)


@inline
def legal_directions(shortcuts: Shortcuts, grids: np.ndarray, state: State, color: int, runs: int) -> int:
    """A byte for each direction: 1 if this robot may move that way."""
    cell, blocked = state.cells[np.uint8(color)], 0
    for other in range(MAX_ROBOTS):
        blocked |= shortcuts.beside[np.uint64(MAX_CELLS - cell + state.cells[other])]
    legal = (runs + 0x7F * _EACH_BYTE) >> 7 & _EACH_BYTE & ~blocked  # Only a run of 0 leaves bit 7 clear.
    doubtful = runs >> 6 & legal
    return legal ^ _illegal_directions(grids[state.board], state, color, doubtful) if doubtful else legal


@subroutine
def _illegal_directions(grid: np.ndarray, state: State, color: int, doubtful: int) -> int:
    illegal = 0
    for direction in range(4):
        if doubtful >> 8 * direction & 1 and landing(grid, state, move_code(color, direction)) < 0:
            illegal |= 1 << 8 * direction
    return illegal
