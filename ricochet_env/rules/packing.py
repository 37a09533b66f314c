"""From puzzles to the arrays of `state.py`, and back."""

import struct
from collections.abc import Iterable

import numpy as np

from ricochet_env.rules.batches import Batch, check_batch, check_states, stack_grids, with_checksums
from ricochet_env.rules.board import Board
from ricochet_env.rules.errors import PuzzleError, brief
from ricochet_env.rules.moves import ROBOTS
from ricochet_env.rules.puzzle import BARRIER_RULES, Goal, Puzzle, Rules
from ricochet_env.rules.state import STATE, State

GOAL_ROBOTS = (*ROBOTS, "any")
_GOAL_ROBOT_NUMBERS = {name: number for number, name in enumerate(GOAL_ROBOTS)}
_RECORD = struct.Struct("=i5hhB5BBB??2x")  # STATE, with NO_CHECKSUM


def record_of(puzzle: Puzzle, rows: dict[bytes, int]) -> bytes:
    """The bytes of a puzzle's STATE. `rows` numbers the grids so far, and gains this one if it is new."""
    if not isinstance(puzzle, Puzzle):
        raise PuzzleError(f"puzzle: expected a Puzzle (see Puzzle.from_dict), got {brief(puzzle)}")
    board, (robot, (row, col)), (barriers, must_turn) = puzzle.board, puzzle.goal, puzzle.rules
    return _RECORD.pack(
        rows.setdefault(board.grid, len(rows)),
        *puzzle.cells,
        row * board.cols + col,
        _GOAL_ROBOT_NUMBERS[robot],
        *puzzle.axes,
        board.rows,
        board.cols,
        barriers == "stop",
        must_turn,
    )


def pack(puzzles: Iterable[Puzzle]) -> Batch:
    """Puzzles as arrays. Those with the same walls and barriers share a grid."""
    if not isinstance(puzzles, Iterable):
        raise PuzzleError(f"puzzles: expected a list of puzzles, got {brief(puzzles)}")
    rows: dict[bytes, int] = {}
    records = bytearray()
    for puzzle in puzzles:
        records += record_of(puzzle, rows)
    return with_checksums(stack_grids(rows), np.frombuffer(records, STATE))


def unpack(state: State, board: Board) -> Puzzle:
    """The puzzle that a packed state stands for, on its board."""
    if not isinstance(board, Board):
        raise PuzzleError(f"board: expected a Board, got {brief(board)}")
    if not isinstance(state, np.void | np.ndarray) or state.size != 1:
        raise PuzzleError(f"state: expected one row of a batch's states, got {brief(state)}")
    states = check_states(np.asarray(state).flatten())
    own = states[0]
    if own["cols"] != board.cols or own["rows"] < board.rows:
        raise PuzzleError(
            f"board: the state is for a {own['rows']}×{own['cols']} board, not {board.rows}×{board.cols}"
        )
    own["board"], own["rows"] = 0, board.rows  # Rows of padding do not change a cell's number.
    check_batch(Batch(stack_grids([board.grid]), states))
    return puzzle_of(own, board)


def puzzle_of(state: State, board: Board) -> Puzzle:
    """`unpack` for a state that is known to be valid on this board."""
    fields = _RECORD.unpack(state.tobytes())
    cells, goal_cell, goal_robot, axes = fields[1:6], fields[6], fields[7], fields[8:13]
    barriers_stop, must_turn = fields[15:]
    goal = Goal(GOAL_ROBOTS[goal_robot], divmod(goal_cell, board.cols))
    return Puzzle.unchecked(board, goal, Rules(BARRIER_RULES[barriers_stop], must_turn), cells, axes)
