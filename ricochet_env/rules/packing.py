"""From puzzles to the arrays of `state.py`, and back."""

import struct
from collections.abc import Iterable

import numpy as np

from ricochet_env.rules.board import Board
from ricochet_env.rules.errors import PuzzleError, brief
from ricochet_env.rules.moves import ROBOTS
from ricochet_env.rules.puzzle import BARRIER_RULES, Goal, Puzzle, Rules
from ricochet_env.rules.state import STATE, Batch, State

GOAL_ROBOTS = (*ROBOTS, "any")
_GOAL_ROBOT_NUMBERS = {name: number for number, name in enumerate(GOAL_ROBOTS)}
_RECORD = struct.Struct("=i5hhB5BBB??2x")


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
    rows: dict[bytes, int] = {}
    records = bytearray()
    for puzzle in puzzles:
        records += record_of(puzzle, rows)
    width = max(map(len, rows), default=1)
    grids = bytearray().join(grid.ljust(width, b"\0") for grid in rows)
    return Batch(np.frombuffer(grids, np.uint8).reshape(-1, width), np.frombuffer(records, STATE))


def unpack(state: State, board: Board) -> Puzzle:
    """The puzzle that a packed state stands for, on its board."""
    fields = _RECORD.unpack(state.tobytes())
    goal = Goal(GOAL_ROBOTS[fields[7]], divmod(fields[6], board.cols))
    return Puzzle.unchecked(
        board, goal, Rules(BARRIER_RULES[fields[15]], fields[16]), fields[1:6], fields[8:13]
    )
