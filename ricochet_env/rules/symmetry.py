"""The eight symmetries of a board. None changes a puzzle's optimal length."""

from typing import Any, NamedTuple

import numpy as np

from ricochet_env.rules.batches import Batch, check_batch, distinct_boards, with_checksums
from ricochet_env.rules.board import Board, Cell, mirror_board, turn_board
from ricochet_env.rules.moves import DIRECTIONS, MOVES, Move
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.rules.state import (
    ABSENT,
    BACKSLASH,
    BARRIER,
    BARRIER_COLOR,
    BOTH_AXES,
    HORIZONTAL,
    SLASH,
    VERTICAL,
)

_TURNED_AXES = {"vertical": "horizontal", "horizontal": "vertical", "both": "both"}
_TURNED_AXIS_BITS = np.array([0, HORIZONTAL, VERTICAL, BOTH_AXES], np.uint8)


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
        return self._place(*cell, board.rows, board.cols)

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

    @property
    def codes(self) -> np.ndarray:
        """int64 (20,): what each move code becomes. `image_values[:, codes]` is in the original's order."""
        return np.array([self.move(move).code for move in MOVES])

    @property
    def inverse(self) -> "Symmetry":
        return Symmetry((self.turns if self.mirrored else -self.turns) % 4, self.mirrored)

    def batch(self, batch: Batch) -> Batch:
        """`puzzle` for packed puzzles. The result has only the boards in use."""
        grids, states = check_batch(batch)
        boards, indices = distinct_boards(states)
        moved = states.copy()
        moved["board"] = indices
        if self.turns % 2:
            moved["rows"], moved["cols"] = states["cols"], states["rows"]
            moved["axes"] = _TURNED_AXIS_BITS[states["axes"]]
        rows, cols = states["rows"].astype(np.int16), states["cols"].astype(np.int16)
        moved["goal"] = self._number(states["goal"], rows, cols)
        cells = self._number(states["cells"], rows[:, None], cols[:, None])
        moved["cells"] = np.where(states["cells"] == ABSENT, ABSENT, cells)
        return with_checksums(self._grids(grids, np.array(boards, int).reshape(-1, 3)), moved)

    def _place(self, row: Any, col: Any, rows: Any, cols: Any) -> tuple[Any, Any]:
        """Where a cell goes. It takes numbers or arrays."""
        if self.mirrored:
            col = cols - 1 - col
        for _ in range(self.turns % 4):
            row, col, rows, cols = col, rows - 1 - row, cols, rows
        return row, col

    def _number(self, cell: np.ndarray, rows: Any, cols: Any) -> np.ndarray:
        """`_place` for cells as `row * cols + col`."""
        row, col = self._place(cell // cols, cell % cols, rows, cols)
        return row * (rows if self.turns % 2 else cols) + col

    def _grids(self, grids: np.ndarray, boards: np.ndarray) -> np.ndarray:
        """The images of some grids. `boards` has a (board, rows, cols) for each."""
        images = np.zeros((len(boards), boards[:, 1:].prod(axis=1).max(initial=1)), np.uint8)
        contents = self._contents()
        for rows, cols in set(map(tuple, boards[:, 1:].tolist())):
            chosen = (boards[:, 1:] == (rows, cols)).all(axis=1)
            sources = np.argsort(self._number(np.arange(rows * cols), rows, cols))
            images[chosen, : rows * cols] = contents[grids[boards[chosen, 0]][:, sources]]
        return images

    def _contents(self) -> np.ndarray:
        """uint8 (256,): what each byte of a grid becomes."""
        old = np.arange(256)
        walls = sum((old >> side & 1) << turned for side, turned in enumerate(self.codes[:4]))
        slant = old & BARRIER
        if (self.turns + self.mirrored) % 2:  # Each quarter turn, and the mirror, swaps the two slants.
            slant = np.select([slant == SLASH, slant == BACKSLASH], [BACKSLASH, SLASH])
        return (walls | slant | old & BARRIER_COLOR).astype(np.uint8)


SYMMETRIES = tuple(Symmetry(turns, mirrored) for mirrored in (False, True) for turns in range(4))
