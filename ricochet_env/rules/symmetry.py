"""The eight symmetries of a board. None changes a puzzle's optimal length."""

from typing import NamedTuple

from ricochet_env.rules.board import Board, Cell, mirror_board, turn_board
from ricochet_env.rules.moves import DIRECTIONS, Move
from ricochet_env.rules.puzzle import Puzzle

_TURNED_AXES = {"vertical": "horizontal", "horizontal": "vertical", "both": "both"}


class Symmetry(NamedTuple):
    """Swap west and east if `mirrored`, then make `turns` clockwise quarter turns."""

    turns: int = 0
    mirrored: bool = False

    def board(self, board: Board) -> Board:
        if self.mirrored:
            board = mirror_board(board)
        for _ in range(self.turns % 4):
            board = turn_board(board)
        return board

    def cell(self, cell: Cell, board: Board) -> Cell:
        """Where a cell of the untransformed `board` goes."""
        (row, col), rows, cols = cell, board.rows, board.cols
        if self.mirrored:
            col = cols - 1 - col
        for _ in range(self.turns % 4):
            row, col, rows, cols = col, rows - 1 - row, cols, rows
        return row, col

    def move(self, move: Move | str) -> Move:
        robot, direction = Move.parse(move)
        index = DIRECTIONS.index(direction)
        return Move(robot, DIRECTIONS[((-index if self.mirrored else index) + self.turns) % 4])

    def puzzle(self, puzzle: Puzzle) -> Puzzle:
        board = puzzle.board
        return Puzzle(
            self.board(board),
            {name: self.cell(cell, board) for name, cell in puzzle.robots.items()},
            (puzzle.goal.robot, self.cell(puzzle.goal.cell, board)),
            puzzle.rules,
            {name: _TURNED_AXES[used] if self.turns % 2 else used for name, used in puzzle.axes_used.items()},
        )


SYMMETRIES = tuple(Symmetry(turns, mirrored) for mirrored in (False, True) for turns in range(4))
