"""Straight slides as table look-ups. Any slide that meets a barrier is left to `rules.sliding`.

The tables pack one byte per direction into a little-endian int32, which is also how a robot's four
entries of an action mask lie in memory. Indices are cast to unsigned types, which spares Numba's test
for negative ones.
"""

import functools
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.play import landing, may_finish, play_move
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of, offset
from ricochet_env.rules.state import BARRIER, EAST, MAX_CELLS, MAX_ROBOTS, MAX_SIDE, SOUTH, State

_ASK_THE_RULES = 0x40  # longer than any run
_EACH_BYTE = 0x01010101


class Lanes(NamedTuple):
    runs: np.ndarray
    """int32 (boards + 1, cells): how far a lone robot slides. The last row is for any other board."""
    room: np.ndarray
    """uint8 (gaps, 4): how far a robot can slide before it meets one whose cell is `gap - MAX_CELLS` more."""
    beside: np.ndarray
    """int32 (gaps,): 1 in the direction, if any, in which that is no distance at all."""


def make_lanes(grids: np.ndarray, cols: int) -> Lanes:
    runs = np.full((len(grids) + 1, grids.shape[1], 4), _ASK_THE_RULES, np.uint8)
    _measure_runs(grids, cols, runs)
    return Lanes(runs.view(np.int32)[..., 0], *_robot_tables(cols))


@functools.cache
def _robot_tables(cols: int) -> tuple[np.ndarray, np.ndarray]:
    # An ABSENT robot, or one in another row, can seem to be in a lane, but only beyond the border.
    room = np.full((2 * MAX_CELLS + 1, 4), _ASK_THE_RULES, np.uint8)
    for direction in range(4):
        room[MAX_CELLS + offset(direction, cols) * np.arange(1, MAX_SIDE + 1), direction] = range(MAX_SIDE)
    return room, (room == 0).view(np.int32).ravel()


@kernel
def _measure_runs(grids: np.ndarray, cols: int, runs: np.ndarray) -> None:
    cells = grids.shape[1]
    for board in range(len(grids)):
        grid, run = grids[board], runs[board]
        for direction in range(4):
            for turn in range(cells):
                # In this order the cell ahead is always done first.
                cell = cells - 1 - turn if direction == EAST or direction == SOUTH else turn  # noqa: SIM109
                ahead = advance(grid, cols, cell, direction, 0, False)[0]
                if ahead == BLOCKED:
                    run[cell, direction] = 0
                elif not grid[ahead] & BARRIER:
                    run[cell, direction] = min(run[ahead, direction] + 1, _ASK_THE_RULES)


@inline
def runs_of(lanes: Lanes, state: State, color: int) -> int:
    """The entry of `Lanes.runs` for a robot, which must be present, where it stands."""
    board = min(state.board, len(lanes.runs) - 1)
    return int(lanes.runs[np.uint32(board), np.uint16(state.cells[np.uint8(color)])])


@inline
def move_robot(lanes: Lanes, grids: np.ndarray, state: State, color: int, runs: int, direction: int) -> None:
    """`play_move`, mostly without a loop over cells."""
    cell = state.cells[np.uint8(color)]
    run = runs >> 8 * direction & 0xFF
    if run == _ASK_THE_RULES:
        play_move(grids[state.board], state, 4 * color + direction)
        return
    for other in range(MAX_ROBOTS):
        run = min(run, lanes.room[np.uint64(MAX_CELLS - cell + state.cells[other]), np.uint8(direction)])
    state.cells[np.uint8(color)] = cell + run * offset(direction, state.cols)
    if state.must_turn and run and may_finish(state, color):
        state.axes[color] |= axis_of(direction)


@inline
def legal_directions(lanes: Lanes, grids: np.ndarray, state: State, color: int, runs: int) -> int:
    """A byte for each direction: 1 if this robot may move that way."""
    cell, blocked = state.cells[np.uint8(color)], 0
    for other in range(MAX_ROBOTS):
        blocked |= lanes.beside[np.uint64(MAX_CELLS - cell + state.cells[other])]
    legal = (runs + 0x7F * _EACH_BYTE) >> 7 & _EACH_BYTE & ~blocked  # Only a run of 0 leaves bit 7 clear.
    doubtful = runs >> 6 & legal
    return legal ^ _illegal_directions(grids[state.board], state, color, doubtful) if doubtful else legal


@helper
def _illegal_directions(grid: np.ndarray, state: State, color: int, doubtful: int) -> int:
    illegal = 0
    for direction in range(4):
        if doubtful >> 8 * direction & 1 and landing(grid, state, 4 * color + direction) < 0:
            illegal |= 1 << 8 * direction
    return illegal
