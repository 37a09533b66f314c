"""A list of puzzles as an environment's supplier."""

from typing import Any

import numpy as np

from ricochet_env.datasets.sources import Pool
from ricochet_env.envs.boards import BoardStore
from ricochet_env.envs.shortcuts import make_shortcuts
from ricochet_env.envs.stepping import NOTHING_TO_SUPPLY
from ricochet_env.envs.suppliers import Supplier
from ricochet_env.generation.ranges import ANY_LENGTH, NOT_FOUND, LengthRange
from ricochet_env.generation.source import extent_of
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import Batch, Board, Puzzle, PuzzleError, RicochetError, Rules, pack
from ricochet_env.rules.chance import seed_key


class OwnPuzzles(Supplier):
    """Draws with replacement: evenly, or by weights. Boards are padded to the largest, or to `size`."""

    def __init__(self, pool: Pool, size: tuple[int, int] | None = None) -> None:
        if not pool.puzzles:
            raise PuzzleError("puzzles: there is no puzzle to play")
        self.puzzles, batch = pool.puzzles, pack(pool.puzzles)
        rows, cols, self.robots = extent_of(batch.states)
        self.rows, self.cols = np.maximum((rows, cols), size or 0).tolist()
        self.grids, self._states = pad_batch(batch, self.rows, self.cols)
        self.shortcuts = make_shortcuts(self.grids, self.cols)
        self._lengths = pool.lengths.copy()
        self._searched_to = np.full(batch.size, -1.0)  # The greatest max_length tried; infinite for none.
        self._choose(ANY_LENGTH, None)

    def key(self, seed: int) -> np.uint64:
        return seed_key(seed, "own puzzles")

    def board(self, state: np.void, slot: np.void) -> Board:
        return self.puzzles[slot["level"]].board

    def restrict(self, wanted: LengthRange) -> None:
        self._choose(wanted, self._weights)

    def set_weights(self, weights: Any) -> None:
        self._choose(self.range, None if weights is None else _read_weights(weights, len(self.puzzles)))

    def settle(self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray) -> None:
        """Only puzzles in range are drawn, so there is never one to replace."""

    def lengths(self, batch: Batch, slots: np.ndarray) -> np.ndarray:
        return self._measure(slots["level"], None)

    def _choose(self, wanted: LengthRange, weights: np.ndarray | None) -> None:
        levels, shares = np.arange(len(self.puzzles), dtype=np.int32), NOTHING_TO_SUPPLY.shares
        if wanted.filters:
            levels = levels[wanted.holds(self._measure(levels, wanted.max_length))]
            if not len(levels):
                raise wanted.unmet(len(self.puzzles))
        if weights is not None:
            levels = levels[weights[levels] > 0]
            if not len(levels):
                raise RicochetError(f"weights: every puzzle with {wanted} has the weight 0")
            shares = np.cumsum(weights[levels] / weights[levels].max())
            shares /= shares[-1]
        self.range, self._weights = wanted, weights
        self.supply = NOTHING_TO_SUPPLY._replace(puzzles=self._states, levels=levels, shares=shares)

    def _measure(self, levels: np.ndarray, max_length: int | None) -> np.ndarray:
        """The optimal lengths of some of the puzzles. No search is run twice."""
        depth = np.inf if max_length is None else max_length
        new = levels[(self._lengths[levels] == NOT_FOUND) & (self._searched_to[levels] < depth)]
        if len(new):
            new = np.unique(new)
            self._lengths[new] = self.solving.lengths(Batch(self.grids, self._states[new]), max_length)
            self._searched_to[new] = depth
        return self._lengths[levels]


def with_rules(pool: Pool, barriers: str | None, must_turn: bool | None) -> Pool:
    """None for a rule leaves each puzzle its own. A puzzle whose rules change loses its known length."""
    puzzles: list[Puzzle] = list(pool.puzzles)
    lengths = pool.lengths.copy()
    for row, puzzle in enumerate(puzzles if barriers or must_turn is not None else ()):
        own = puzzle.rules
        rules = Rules(barriers or own.barriers, own.must_turn if must_turn is None else must_turn)
        if rules != own:
            puzzles[row] = puzzle.replace(rules=rules)
            if rules.must_turn != own.must_turn or puzzle.board.barriers:
                lengths[row] = NOT_FOUND
    return Pool(puzzles, lengths)


def _read_weights(weights: Any, count: int) -> np.ndarray:
    try:
        array = np.array(weights, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise RicochetError(f"weights: expected {count:,} numbers ({error})") from None
    if array.shape != (count,):
        raise RicochetError(f"weights: expected one for each of {count:,} puzzles, got shape {array.shape}")
    if not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise RicochetError("weights: expected finite numbers of at least 0, and not all 0")
    return array
