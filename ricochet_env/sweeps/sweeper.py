"""Runs the levels of a sweep, and owns the memory that they work in."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ricochet_env.rules import Board, Cell, Puzzle, RicochetError
from ricochet_env.rules.errors import brief
from ricochet_env.sweeps.bitboards import SIDE, SQUARES, WORDS, empty_bitboards, to_bitboards
from ricochet_env.sweeps.geometry import HELPERS, SHADES, count_trios, make_layout, make_slides, pair_number
from ricochet_env.sweeps.levels import ITINERARY, Memory, first_level, next_level

MAX_PLANES = 12
"""With the two working arrays, this many bits for each position come to 1.2 GiB."""


def check_sweepable(puzzle: Puzzle) -> None:
    if not isinstance(puzzle, Puzzle):
        raise RicochetError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
    if reason := obstacle(puzzle):
        raise RicochetError(f"cannot sweep {reason}. Use solve for one puzzle, or mine to find long ones")


def obstacle(puzzle: Puzzle) -> str | None:
    """What keeps a puzzle from being swept, in words."""
    board = puzzle.board
    if max(board.rows, board.cols) > SIDE:
        return f"a {board.rows}×{board.cols} board: the limit is {SIDE}×{SIDE}"
    if len(puzzle.robots) > HELPERS + 1:
        return "five robots, which have up to 62 times the positions of four"
    if board.barriers:
        return "barriers: they tell the helpers apart, which makes six times the positions"
    if puzzle.rules.must_turn:
        return "must_turn: the axes used make at least four times the positions"
    return None


def stored_bits(cells: int, robots: int) -> int:
    """The size of one of a sweep's arrays, at most. Its time grows likewise."""
    return SQUARES * math.comb(cells, robots - 1)


def most_bytes(cells: int, robots: int) -> int:
    """The memory that a sweep can take."""
    return (MAX_PLANES + 2) * stored_bits(cells, robots) // 8


class Sweeper:
    """Sweeps one board for any goal, with some number of robots."""

    def __init__(self, board: Board, robots: int) -> None:
        self._robots = robots
        self.layout = make_layout(board, robots - 1)
        self.slides = make_slides(board, self.layout)
        self._trios, pairs = count_trios(self.layout), pair_number(0, len(self.layout.cell_at) + HELPERS)
        self._memory = Memory(
            won=empty_bitboards(self._trios),
            now_won=empty_bitboards(self._trios),
            bumps=empty_bitboards(4 * pairs),
            notes=empty_bitboards(SHADES * pairs),
            stages=np.zeros(self._trios, np.uint8),
            busy=np.zeros(len(self.layout.strips), bool),
            itineraries=empty_bitboards(2 * ITINERARY // (2 * WORDS)).view(np.uint32),
        )

    def copies(self, vortex: bool) -> int:
        """How often each position is stored: under the vortex, once with each robot as the finisher."""
        return self._robots if vortex else 1

    def positions(self, vortex: bool) -> int:
        return math.comb(len(self.layout.cell_at), self._robots) * self._robots // self.copies(vortex)

    def count(self, goal: Cell, vortex: bool) -> list[int]:
        """How many positions have each length. It keeps no lengths, and so needs only 0.2 GiB."""
        return [int(counts.sum()) // self.copies(vortex) for counts in self.levels(goal, vortex)]

    def new_planes(self) -> np.ndarray:
        """Room for every position's length. A plane takes no memory until it is written."""
        return empty_bitboards(MAX_PLANES * self._trios).reshape(MAX_PLANES, WORDS * self._trios)

    def levels(self, goal: Cell, vortex: bool, planes: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """For the lengths 0, 1, ... in turn, int32 (strips,): how many positions of each strip have it.

        `planes` is left with each position's length in Gray code, a bit to a plane: counting in that code
        changes one bit at a time, so a level writes one plane. Unsolvable positions count one level on.
        """
        memory, strips = self._memory, len(self.layout.strips)
        counts = np.zeros(strips, np.int32)
        on_goal = to_bitboards(np.arange(SQUARES) == SIDE * goal[0] + goal[1])
        first_level(self.layout, self.slides, memory, on_goal, vortex, counts)
        for length in itertools.count(1):
            if not counts.any():
                return
            yield counts
            changed_bit = (length & -length).bit_length() - 1
            if changed_bit >= MAX_PLANES:
                raise RicochetError(f"sweep: some position needs more than {length - 2:,} moves, the limit")
            plane = np.empty(0, np.uint64) if planes is None else planes[changed_bit]
            memory = memory._replace(won=memory.now_won, now_won=memory.won)
            counts = np.zeros(strips, np.int32)
            next_level(self.layout, self.slides, memory, plane, counts)
