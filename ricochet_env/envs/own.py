"""A user's own puzzles as an environment's source."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ricochet_env.envs.lanes import make_lanes
from ricochet_env.envs.lengths import NOT_FOUND, LengthRange, optimal_lengths
from ricochet_env.envs.stepping import Supply
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import Batch, Board, Puzzle, PuzzleError, RicochetError, Rules, pack
from ricochet_env.rules.chance import seed_key
from ricochet_env.rules.deck import Deck
from ricochet_env.rules.errors import brief
from ricochet_env.rules.state import ABSENT


def as_puzzle(field: str, value: Any) -> Puzzle:
    """A puzzle given as such, as a dict, or as JSON text."""
    if isinstance(value, Puzzle):
        return value
    try:
        return Puzzle.from_dict(json.loads(value) if isinstance(value, str | bytes) else value)
    except RicochetError as error:
        raise PuzzleError(f"{field}: {error}") from None
    except (ValueError, RecursionError):
        raise PuzzleError(f"{field}: expected a Puzzle, its dict or its JSON, got {brief(value)}") from None


def read_puzzles(source: Any) -> list[Puzzle]:
    """The `puzzles` keyword: a suite's name, a file, one puzzle or several."""
    if isinstance(source, str | os.PathLike):
        return _read_named(source)
    if isinstance(source, Puzzle | Mapping):
        return [as_puzzle("puzzles", source)]
    if not isinstance(source, Iterable):
        raise PuzzleError(
            f"puzzles: expected a list of puzzles, a file or a suite's name, got {brief(source)}"
        )
    return [as_puzzle(f"puzzles[{index}]", item) for index, item in enumerate(source)]


def _read_named(name: str | os.PathLike[str]) -> list[Puzzle]:
    # Imported here, because most environments need neither.
    from ricochet_env.datasets.suites import SUITES, load_suite
    from ricochet_env.formats import load

    if isinstance(name, str) and name.lower() in SUITES and not os.path.isfile(name):
        return load_suite(name.lower())
    if not os.path.exists(name):
        raise PuzzleError(f"puzzles: {os.fspath(name)!r} is neither a file nor a suite ({', '.join(SUITES)})")
    return load(name)


class OwnPuzzles:
    """Draws from a list, with replacement. None for a rule leaves each puzzle its own."""

    def __init__(self, puzzles: list[Puzzle], barriers: str | None, must_turn: bool | None) -> None:
        if not puzzles:
            raise PuzzleError("puzzles: there is no puzzle to play")
        self._boards = [puzzle.board for puzzle in puzzles]
        self.rows = max(board.rows for board in self._boards)
        self.cols = max(board.cols for board in self._boards)
        ruled = (_with_rules(puzzle, barriers, must_turn) for puzzle in puzzles)
        self._batch = pad_batch(pack(ruled), self.rows, self.cols)
        self.robots = int((self._batch.states["cells"] != ABSENT).sum(axis=1).max())
        self.lanes = make_lanes(self._batch.grids, self.cols)
        self.range = LengthRange()
        self._pool = np.arange(len(puzzles), dtype=np.int32)
        self._lengths = np.full(len(puzzles), NOT_FOUND)
        self._searched_to = np.full(len(puzzles), -1.0)  # The greatest max_length tried; infinite for none.

    @property
    def supply(self) -> Supply:
        nothing_to_deal = np.empty((0, 0), bool), np.empty((0, 0, 2), np.int16), 0, 0, False, False
        return Supply(Deck(self._batch.grids, *nothing_to_deal), self._batch.states, self._pool)

    def key(self, seed: int) -> np.uint64:
        return seed_key(seed, "own puzzles")

    def board(self, state: np.void, slot: np.void) -> Board:
        return self._boards[slot["origin"]]

    def restrict(self, wanted: LengthRange) -> None:
        pool = np.arange(len(self._boards), dtype=np.int32)
        if wanted.filters:
            pool = pool[wanted.holds(self._measure(pool, wanted.max_length))]
            if not len(pool):
                raise RicochetError(
                    f"{wanted}: none of the {len(self._boards):,} puzzles has such an optimal length"
                )
        self.range, self._pool = wanted, pool

    def lengths(self, states: np.ndarray, slots: np.ndarray, envs: np.ndarray) -> np.ndarray:
        return self._measure(slots["origin"][envs], None)

    # The pool holds only puzzles in range, so there is never one to replace.
    settle = lengths

    def _measure(self, indices: np.ndarray, max_length: int | None) -> np.ndarray:
        """`optimal_lengths` of some of the puzzles. No search is run twice."""
        depth = np.inf if max_length is None else max_length
        new = np.unique(indices[(self._lengths[indices] == NOT_FOUND) & (self._searched_to[indices] < depth)])
        if len(new):
            self._lengths[new] = optimal_lengths(
                Batch(self._batch.grids, self._batch.states[new]), max_length
            )
            self._searched_to[new] = depth
        return self._lengths[indices]


def _with_rules(puzzle: Puzzle, barriers: str | None, must_turn: bool | None) -> Puzzle:
    rules = Rules(
        barriers or puzzle.rules.barriers, puzzle.rules.must_turn if must_turn is None else must_turn
    )
    return puzzle if rules == puzzle.rules else puzzle.replace(rules=rules)
