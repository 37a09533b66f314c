"""How a source's puzzles reach an engine. The stepping kernel deals, and draws from a list, by itself."""

import functools
from typing import Any

import numpy as np

from ricochet_env.envs.boards import BoardStore
from ricochet_env.envs.settings import ALL_LEVELS, Settings
from ricochet_env.envs.shortcuts import Shortcuts, make_shortcuts
from ricochet_env.envs.stepping import NOTHING_TO_SUPPLY
from ricochet_env.observations.padding import pad_batch
from ricochet_env.puzzles import PuzzleList, Source, open_puzzles
from ricochet_env.puzzles.deals import Deals
from ricochet_env.puzzles.ranges import ANY_LENGTH, LengthRange
from ricochet_env.rules import Batch, Board, Dealer, PuzzleError, RicochetError
from ricochet_env.rules.chance import seed_key
from ricochet_env.solver.jobs import NOT_FOUND


def open_source(settings: Settings, puzzles: Any) -> Source:
    """The source that an environment's keywords name, before its levels and its length range."""
    variant = settings.variant if puzzles is None else None
    rules = {name: getattr(settings, name) for name in ("split", "barriers", "must_turn")}
    source = open_puzzles(puzzles, variant=variant, **rules)
    return source.changed(effort=settings.effort) if isinstance(source, Deals) else source


def make_supplier(
    settings: Settings, source: Source, wanted: LengthRange, size: tuple[int, int] | None = None
) -> "Supplier":
    """A running engine gives its `size`, and then takes a list whole."""
    levels = settings.levels
    if isinstance(source, PuzzleList):
        if isinstance(levels, int) and size is None and len(source := source.take(levels)) < levels:
            raise RicochetError(f"levels: there are only {len(source):,} puzzles, not {levels:,}")
        if settings.level_seed and size is None:
            raise RicochetError(
                "level_seed: the levels of a list are its first puzzles, so no seed chooses them"
            )
    elif levels == ALL_LEVELS:
        raise RicochetError("levels: these puzzles never run out, so give a number")
    elif isinstance(levels, int):
        source = source.within(*wanted).take(levels, settings.level_seed)
    elif settings.level_seed:
        raise RicochetError("level_seed: it chooses the levels, so give levels=N too")
    kind = ListSupplier if isinstance(source, PuzzleList) else Supplier
    if isinstance(source, Deals) and size in (None, (source.rows, source.cols)):
        kind = DealSupplier
    supplier = kind(source, settings, size or (0, 0))
    supplier.restrict(wanted)
    return supplier


class Supplier:
    """The kernel takes a new puzzle from `supply`, if that has any, and `settle` may then replace it.

    This one draws every puzzle in `settle`, with a board of its own.
    """

    supply = NOTHING_TO_SUPPLY
    range = ANY_LENGTH

    def __init__(self, source: Any, settings: Settings, size: tuple[int, int]) -> None:
        self.source = self._in_range = source
        self.settings, self.robots = settings._replace(puzzles=None), source.robots
        self.rows, self.cols = max(source.rows, size[0]), max(source.cols, size[1])
        self._lay_out()

    def _lay_out(self) -> None:
        self.grids = np.empty((0, self.rows * self.cols), np.uint8)
        self.shortcuts = make_shortcuts(self.grids, self.cols)

    def key(self, seed: int) -> np.uint64:
        """The name of a seed's endless stream of puzzles."""
        return self.source.key(seed)

    def restrict(self, wanted: LengthRange) -> None:
        """Set the length range, or raise and keep the old one."""
        self._in_range, self.range = self.source.within(*wanted), wanted

    def settle(
        self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray
    ) -> np.ndarray | None:
        """Finish some environments' new puzzles. Returns their lengths if it changed any, and else None."""
        tickets = slots["key"][envs] + slots["deals"][envs] - np.uint64(1)
        drawn = self._in_range.draw(tickets, self.settings.threads, or_example=True)
        boards.put(envs, drawn, states)
        return drawn.lengths

    def lengths(self, batch: Batch, slots: np.ndarray) -> np.ndarray:
        """The optimal lengths of new puzzles that `settle` did not give."""
        return self.settings.find_lengths(batch)

    def sample(self, count: int, seed: int) -> Batch:
        """Some starts, from a stream that no environment plays."""
        tickets = seed_key(seed, "sample of starts") + np.arange(count, dtype=np.uint64)
        return self._in_range.draw(tickets, self.settings.threads, or_example=True).batch

    def longest(self) -> int:
        return self._in_range.longest()

    def board(self, state: np.void, slot: np.void) -> Board | None:
        """The board of a state on one of `grids`."""
        return None

    def set_weights(self, weights: Any) -> None:
        raise RicochetError("weights: only a list of puzzles has them; make the environment with levels=N")


class DealSupplier(Supplier):
    source: Deals

    def _lay_out(self) -> None:
        dealer = self.source.dealer
        self.grids, self.shortcuts = dealer.deck.grids, _shared_shortcuts(dealer.variant, dealer.split)
        self.supply = NOTHING_TO_SUPPLY._replace(deck=dealer.deck, rounds=self.settings.rounds)

    def restrict(self, wanted: LengthRange) -> None:
        if wanted.filters and self.settings.rounds:
            raise RicochetError(f"{wanted}: with rounds, a length follows from how the last round was played")
        super().restrict(wanted)

    def settle(
        self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray
    ) -> np.ndarray | None:
        """Deal on where a new puzzle is out of range."""
        if not self._in_range.filters:
            return None
        just_dealt = slots["deals"][envs] - np.uint64(1)
        tickets = slots["key"][envs] + just_dealt
        drawn, used = self._in_range.seek(tickets, np.add, self.settings.threads, or_example=True)
        states[envs], slots["deals"][envs] = drawn.batch.states, just_dealt + used
        return drawn.lengths

    def board(self, state: np.void, slot: np.void) -> Board:
        return self.source.dealer.boards[state["board"]]

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the decks, which a process shares."""
        return (
            DealSupplier,
            (self.source, self.settings, (0, 0)),
            {"range": self.range, "_in_range": self._in_range},
        )


@functools.cache
def _shared_shortcuts(variant: str, split: str | None) -> Shortcuts:
    deck = Dealer(variant, split).deck
    return make_shortcuts(deck.grids, deck.side)


class ListSupplier(Supplier):
    """Draws with replacement: evenly, or by weights. A level keeps its number under any length range."""

    source: PuzzleList
    _weights: np.ndarray | None = None

    def _lay_out(self) -> None:
        if not len(self.source):
            raise PuzzleError("puzzles: there is no puzzle to play")
        batch, lengths, _ = self.source.drawn
        self.grids, self._states = pad_batch(batch, self.rows, self.cols)
        self.shortcuts, self._lengths = make_shortcuts(self.grids, self.cols), lengths.copy()
        self._searched_to = np.full(batch.size, -1.0)  # The greatest max_length tried; infinite for none.

    def key(self, seed: int) -> np.uint64:
        return seed_key(seed, "own puzzles")

    def restrict(self, wanted: LengthRange) -> None:
        self._choose(wanted, self._weights)

    def set_weights(self, weights: Any) -> None:
        self._choose(self.range, None if weights is None else _read_weights(weights, len(self.source)))

    def settle(self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray) -> None:
        """Only puzzles in range are drawn, so there is never one to replace."""

    def lengths(self, batch: Batch, slots: np.ndarray) -> np.ndarray:
        return self._measure(slots["level"], None)

    def sample(self, count: int, seed: int) -> Batch:
        """Each level in range once, if there are no more than `count` and no weights."""
        levels, shares, random = self.supply.levels, self.supply.shares, np.random.default_rng(seed)
        if len(shares):
            levels = random.choice(levels, count, p=np.diff(shares, prepend=0))
        elif count < len(levels):
            levels = random.choice(levels, count, replace=False)
        return Batch(self.grids, self._states[levels])

    def longest(self) -> int:
        return int(self._lengths.max())

    def board(self, state: np.void, slot: np.void) -> Board:
        return self.source[slot["level"]].board

    def _choose(self, wanted: LengthRange, weights: np.ndarray | None) -> None:
        levels, shares = np.arange(len(self.source), dtype=np.int32), NOTHING_TO_SUPPLY.shares
        if wanted.filters:
            levels = levels[wanted.holds(self._measure(levels, wanted.max_length))]
            if not len(levels):
                raise RicochetError(
                    f"{wanted}: none of the {len(self.source):,} puzzles has such an optimal length"
                )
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
            self._lengths[new] = self.settings.find_lengths(Batch(self.grids, self._states[new]), max_length)
            self._searched_to[new] = depth
        return self._lengths[levels]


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
