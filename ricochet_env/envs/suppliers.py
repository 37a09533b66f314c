"""Where an engine's next puzzles come from. Dealing and lists have modules of their own."""

import abc
from typing import Any

import numpy as np

from ricochet_env.envs.boards import BoardStore
from ricochet_env.envs.lengths import Solving
from ricochet_env.envs.shortcuts import Shortcuts, make_shortcuts
from ricochet_env.envs.stepping import NOTHING_TO_SUPPLY, Supply
from ricochet_env.generation import Source
from ricochet_env.generation.ranges import ANY_LENGTH, LengthRange
from ricochet_env.rules import Batch, Board, RicochetError


class Supplier(abc.ABC):
    """The stepping kernel takes a new puzzle from `supply`, and `settle` may then replace it."""

    rows: int
    cols: int
    robots: int
    grids: np.ndarray
    shortcuts: Shortcuts
    supply: Supply
    range = ANY_LENGTH
    solving = Solving()
    draws_boards = False
    """Whether every puzzle comes from `settle`, with a board of its own."""

    @abc.abstractmethod
    def key(self, seed: int) -> np.uint64:
        """The name of a seed's endless stream of puzzles."""

    @abc.abstractmethod
    def restrict(self, wanted: LengthRange) -> None:
        """Set the length range, or raise and keep the old one."""

    @abc.abstractmethod
    def settle(
        self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray
    ) -> np.ndarray | None:
        """Finish some environments' new puzzles. Returns their lengths if it changed any, and else None."""

    def lengths(self, batch: Batch, slots: np.ndarray) -> np.ndarray:
        """The optimal lengths of new puzzles that `settle` did not give."""
        return self.solving.lengths(batch)

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        """See `Source.known_lengths`."""
        return None

    def board(self, state: np.void, slot: np.void) -> Board | None:
        """The board of a state on one of `grids`."""
        return None

    def set_weights(self, weights: Any) -> None:
        raise RicochetError("weights: only a list of puzzles has them; make the environment with levels=N")


class DrawnPuzzles(Supplier):
    """From a `Source`. An environment seeded with `s` plays `source.sample(..., seed=s)` in order."""

    draws_boards = True
    supply = NOTHING_TO_SUPPLY

    def __init__(self, source: Source, size: tuple[int, int]) -> None:
        self._source, self.robots = source, source.robots
        self.rows, self.cols = size
        self.grids = np.empty((0, self.rows * self.cols), np.uint8)
        self.shortcuts = make_shortcuts(self.grids, self.cols)

    def key(self, seed: int) -> np.uint64:
        return self._source.key(seed)

    def restrict(self, wanted: LengthRange) -> None:
        self._source.require(wanted)
        self.range = wanted

    def settle(
        self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray
    ) -> np.ndarray | None:
        tickets = slots["key"][envs] + slots["deals"][envs] - np.uint64(1)
        drawn = self._source.draw(tickets, self.range, self.solving.threads)
        boards.put(envs, drawn, states)
        return drawn.lengths

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        return self._source.known_lengths(batch)
