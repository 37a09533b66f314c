"""Moves on packed states: helpers for kernels, and the same for whole batches."""

import numpy as np

from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.sliding import axis_of, slide
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BOTH_AXES, MAX_ROBOTS, Batch, State

MAX_MOVES = 4 * MAX_ROBOTS


@inline
def may_finish(state: State, color: int) -> bool:
    return state.cells[color] != ABSENT and (state.goal_robot == color or state.goal_robot == ANY_ROBOT)


@inline
def is_solved(state: State) -> bool:
    for color in range(MAX_ROBOTS):
        if state.cells[color] == state.goal and may_finish(state, color):
            return not state.must_turn or state.axes[color] == BOTH_AXES
    return False


@helper
def landing(grid: np.ndarray, state: State, move: int) -> int:
    """Where a move code (4 × colour + direction) ends; negative if it is illegal."""
    if state.cells[move >> 2] == ABSENT:
        return -1
    return slide(grid, state.cols, state.cells, move >> 2, move & 3, state.barriers_stop)


@inline
def play_move(grid: np.ndarray, state: State, move: int) -> bool:
    """Play a move code in place. An illegal move changes nothing and gives False."""
    cell = landing(grid, state, move)
    if cell < 0:
        return False
    color = move >> 2
    state.cells[color] = cell
    if state.must_turn and may_finish(state, color):
        state.axes[color] |= axis_of(move & 3)
    return True


@kernel
def _land_all(grids: np.ndarray, states: np.ndarray, cells: np.ndarray) -> None:
    for index in range(len(states)):
        for move in range(MAX_MOVES):
            cells[index, move] = landing(grids[states[index].board], states[index], move)


@kernel
def _play_all(grids: np.ndarray, states: np.ndarray, moves: np.ndarray) -> None:
    for index in range(len(states)):
        if 0 <= moves[index] < MAX_MOVES:
            play_move(grids[states[index].board], states[index], moves[index])


def landings(batch: Batch) -> np.ndarray:
    """int16 (puzzles, 20): where each move code ends; negative if it is illegal."""
    cells = np.empty((len(batch.states), MAX_MOVES), np.int16)
    _land_all(batch.grids, np.ascontiguousarray(batch.states), cells)
    return cells


def play_moves(batch: Batch, moves: np.ndarray) -> Batch:
    """The batch after one move code per puzzle. An illegal or negative code moves nothing."""
    states = batch.states.copy()
    _play_all(batch.grids, states, np.array(np.broadcast_to(moves, len(states)), np.int64))
    return Batch(batch.grids, states)


def solved(states: np.ndarray) -> np.ndarray:
    """bool (puzzles,): `is_solved` for each state."""
    goal_robot = states["goal_robot"][:, None]
    finishers = (goal_robot == np.arange(MAX_ROBOTS)) | (goal_robot == ANY_ROBOT)
    turned = ~states["must_turn"][:, None] | (states["axes"] == BOTH_AXES)
    return ((states["cells"] == states["goal"][:, None]) & finishers & turned).any(axis=1)
