"""Moves on packed states: subroutines for kernels, and the same for whole batches."""

import contextlib

import numpy as np

from ricochet_env.jit.bits import direction_of, robot_of
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.batches import Batch, check_batch, check_states
from ricochet_env.rules.errors import PuzzleError, brief
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.sliding import axis_of, slide
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BOTH_AXES, MAX_ROBOTS, State


@inline
def may_finish(state: State, color: int) -> bool:
    return state.cells[color] != ABSENT and (state.goal_robot == color or state.goal_robot == ANY_ROBOT)


@inline
def is_solved(state: State) -> bool:
    for color in range(MAX_ROBOTS):
        if state.cells[color] == state.goal and may_finish(state, color):
            return not state.must_turn or state.axes[color] == BOTH_AXES
    return False


@subroutine
def landing(grid: np.ndarray, state: State, move: int) -> int:
    """Where a move code (4 × colour + direction) ends; negative if it is illegal."""
    if state.cells[robot_of(move)] == ABSENT:
        return -1
    return slide(grid, state.cols, state.cells, robot_of(move), direction_of(move), state.barriers_stop)


@inline
def play_move(grid: np.ndarray, state: State, move: int) -> bool:
    """Play a move code in place. An illegal move changes nothing and gives False."""
    cell = landing(grid, state, move)
    if cell < 0:
        return False
    color = robot_of(move)
    state.cells[color] = cell
    if state.must_turn and may_finish(state, color):
        state.axes[color] |= axis_of(direction_of(move))
    return True


@kernel
def _land_all(grids: np.ndarray, states: np.ndarray, cells: np.ndarray) -> None:
    for index in range(len(states)):
        for move in range(MOVE_CODES):
            cells[index, move] = landing(grids[states[index].board], states[index], move)


@kernel
def _play_all(grids: np.ndarray, states: np.ndarray, moves: np.ndarray) -> None:
    for index in range(len(states)):
        if 0 <= moves[index] < MOVE_CODES:
            play_move(grids[states[index].board], states[index], moves[index])


def landings(batch: Batch) -> np.ndarray:
    """int16 (puzzles, 20): where each move code ends; negative if it is illegal."""
    batch = check_batch(batch)
    cells = np.empty((batch.size, MOVE_CODES), np.int16)
    _land_all(*batch, cells)
    return cells


def play_moves(batch: Batch, moves: np.ndarray) -> Batch:
    """The batch after one move code per puzzle. An illegal or negative code moves nothing."""
    batch = check_batch(batch)
    states = batch.states.copy()
    _play_all(batch.grids, states, _as_codes(moves, batch.size))
    return Batch(batch.grids, states)


def _as_codes(moves: np.ndarray, count: int) -> np.ndarray:
    with contextlib.suppress(ValueError):
        codes = np.broadcast_to(moves, count)
        if codes.dtype.kind in "iu" or (codes.dtype.kind == "f" and (codes == codes.round()).all()):
            return np.array(codes, np.int64)
    raise PuzzleError(f"moves: expected one move code, or {count} of them; got {brief(moves)}")


def solved(states: np.ndarray) -> np.ndarray:
    """bool (puzzles,): `is_solved` for each state."""
    states = check_states(states)
    goal_robot = states["goal_robot"][:, None]
    finishers = (goal_robot == np.arange(MAX_ROBOTS)) | (goal_robot == ANY_ROBOT)
    turned = ~states["must_turn"][:, None] | (states["axes"] == BOTH_AXES)
    return ((states["cells"] == states["goal"][:, None]) & finishers & turned).any(axis=1)


def mask_bits(masks: np.ndarray) -> np.ndarray:
    """bool (N, 20): which move codes each mask holds."""
    return masks[:, None] >> np.arange(MOVE_CODES) & 1 == 1


def action_codes(states: np.ndarray) -> np.ndarray:
    """int64 (puzzles, 20): the move code of each action number. Actions count only the robots present."""
    present_first = np.argsort(states["cells"] == ABSENT, axis=1, kind="stable")
    return (4 * present_first[:, :, None] + np.arange(4)).reshape(-1, MOVE_CODES)
