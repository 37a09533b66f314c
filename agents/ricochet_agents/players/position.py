"""A position that moves in place. Its steps are compiled, and far quicker than those of `Puzzle`."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ricochet_env.jit.compiling import entry_point, kernel
from ricochet_env.rules import MOVES, Batch, Move, Puzzle, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.play import is_solved, landing, play_move, play_moves

_ILLEGAL, _GOES_ON, _SOLVED = range(3)
_NO_MOVE = -1
_CODES = {move: move.code for move in MOVES}


class Position:
    def __init__(self, puzzle: Puzzle) -> None:
        self.start, self._batch = puzzle, pack([puzzle])
        self._play = functools.partial(entry_point(_play, *self._batch, 0), *self._batch)
        self._legal_bits = functools.partial(entry_point(_legal_bits, *self._batch), *self._batch)
        self.solved = puzzle.solved

    @property
    def puzzle(self) -> Puzzle:
        return puzzle_of(self._batch.states[0], self.start.board)

    def legal_moves(self) -> tuple[Move, ...]:
        return _moves_in(self._legal_bits())

    def play(self, move: Move) -> None:
        outcome = self._play(_CODES[move])
        if outcome == _ILLEGAL:
            self.puzzle.play(move)  # It raises the error that says why.
        self.solved = outcome == _SOLVED


def ends_of(starts: Batch, lines: Sequence[Sequence[Move]]) -> Batch:
    """Where a line of legal moves leads from each start."""
    ends = starts
    for moves in itertools.zip_longest(*lines):
        ends = play_moves(ends, np.array([_CODES.get(move, _NO_MOVE) for move in moves]))
    return ends


@functools.lru_cache(maxsize=4096)
def _moves_in(bits: int) -> tuple[Move, ...]:
    return tuple(move for code, move in enumerate(MOVES) if bits >> code & 1)


@kernel
def _play(grids: np.ndarray, states: np.ndarray, move: int) -> int:
    if not play_move(grids[0], states[0], move):
        return _ILLEGAL
    return _SOLVED if is_solved(states[0]) else _GOES_ON


@kernel
def _legal_bits(grids: np.ndarray, states: np.ndarray) -> int:
    bits = 0
    for move in range(MOVE_CODES):
        if landing(grids[0], states[0], move) >= 0:
            bits |= 1 << move
    return bits
