"""Puzzles as a source hands them out: packed, or one by one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ricochet_env.rules import Batch, Board, Puzzle, pack
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.state import ABSENT, STATE
from ricochet_env.solver.jobs import NOT_FOUND


class Entry(NamedTuple):
    """A puzzle, and what is known of it. A `length` in a user's own metadata is not taken on trust."""

    puzzle: Puzzle
    length: int = NOT_FOUND
    """Its optimal length; -1 if it is unsolvable, and -2 if that is not known."""
    stored: bool = False
    """Whether it comes from a suite, a label folder or a sweep, so that no search should be run again."""
    suite: str | None = None
    """The shipped set that gives it a limit on moves."""


class Drawn(NamedTuple):
    """Some puzzles of a source."""

    batch: Batch
    lengths: np.ndarray
    """int64 (puzzles,): each optimal length, or -2 where it is not known."""
    boards: np.ndarray
    """object (puzzles,): each `Board`, or None where its grid says all there is to say."""

    @staticmethod
    def of(puzzles: Sequence[Puzzle]) -> "Drawn":
        boards = np.fromiter((puzzle.board for puzzle in puzzles), object, len(puzzles))
        return Drawn(pack(puzzles), np.full(len(puzzles), NOT_FOUND), boards)

    @staticmethod
    def join(parts: "Sequence[Drawn]") -> "Drawn":
        if len(parts) == 1:
            return parts[0]
        batches, lengths, boards = zip(*parts, strict=True)
        if all(batch.grids is batches[0].grids for batch in batches):
            batch = Batch(batches[0].grids, np.concatenate([each.states for each in batches], dtype=STATE))
        else:
            batch = Batch.join(batches)
        return Drawn(batch, np.concatenate(lengths), np.concatenate(boards))

    def take(self, rows: np.ndarray) -> "Drawn":
        return Drawn(self.batch.take(rows), self.lengths[rows], self.boards[rows])

    def puzzles(self) -> list[Puzzle]:
        """Each one whose length is known has it in its metadata."""
        found = []
        for state, length, board in zip(self.batch.states, self.lengths.tolist(), self.boards, strict=True):
            rows, cols = int(state["rows"]), int(state["cols"])
            grid = self.batch.grids[state["board"], : rows * cols]
            puzzle = puzzle_of(state, board or Board(rows, cols, grid.tobytes()))
            found.append(puzzle if length < 0 else puzzle.replace(metadata={"length": length}))
        return found


def extent_of(states: np.ndarray) -> tuple[int, int, int]:
    """The most rows, columns and robots of any of the states."""
    robots = (states["cells"] != ABSENT).sum(axis=1)
    return int(states["rows"].max(initial=0)), int(states["cols"].max(initial=0)), int(robots.max(initial=0))
