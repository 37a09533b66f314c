"""The game as dealt, as a source."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from ricochet_env.jit.compiling import kernel
from ricochet_env.observations.lone_robot import Scratch, distances_from_robot, survey_board
from ricochet_env.puzzles.drawn import Drawn, Entry
from ricochet_env.puzzles.ranges import EFFORT, LONG_PUZZLES_HINT
from ricochet_env.puzzles.source import SplitSource
from ricochet_env.puzzles.splits import ALL, keys_of
from ricochet_env.rules import SPLITS, Batch, Dealer, RicochetError, checks
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.deck import deal_tickets
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import BOTH_AXES, MAX_ROBOTS, STATE
from ricochet_env.solver.jobs import NOT_FOUND

RAREST = 50_000
"""A length range is refused if none of this many fixed deals is in it."""
_NEVER_DEALT = 30  # A greater min_length is refused without a search.
_QUICKLY_SOLVED = 4  # Up to this length, a search costs less than another round of calls.
_CHUNK = 256


class Deals(SplitSource):
    """A seed gives the puzzles of `deal_many` in order, less those out of range."""

    effort, hint, _tries = EFFORT, LONG_PUZZLES_HINT, RAREST

    def __init__(self, dealer: Dealer) -> None:
        self.dealer, self.split = dealer, dealer.split
        self.rows, self.cols, self.robots = dealer.deck.side, dealer.deck.side, dealer.deck.robots
        self.origin = f"{dealer.variant} as dealt"
        self._boards, self._examples = _shared(
            dealer.variant, dealer.split, dealer.barriers, dealer.must_turn
        )

    def propose(self, tickets: np.ndarray) -> Drawn:
        states = np.zeros(len(tickets), STATE)
        deal_tickets(self.dealer.deck, tickets, states)
        unknown = np.full(len(states), NOT_FOUND)
        return Drawn(Batch(self.dealer.deck.grids, states), unknown, self._boards[states["board"]])

    _proposals = propose  # Deals need no checks.

    def key(self, seed: int | None) -> np.uint64:
        return seed_key(seed, self.dealer.variant, self.split)

    def in_split(self, split: str) -> Self:
        split = checks.choice("split", split, (*SPLITS, ALL))
        return self._dealing(None if split == ALL else split, self.dealer.barriers, self.dealer.must_turn)

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> Self:
        old = self.dealer
        return self._dealing(
            self.split, barriers or old.barriers, old.must_turn if must_turn is None else must_turn
        )

    def required(self) -> Self:
        if (self.length_range.min_length or 0) > _NEVER_DEALT:
            raise RicochetError(f"{self.length_range}: such deals are too rare to find. {self.hint}")
        return super().required()

    def stream(self, count: int | None, seed: int | None) -> Iterator[Entry]:
        if count is None:
            return super().stream(count, seed)
        return itertools.islice(self._in_order(self.key(seed), min(count, _CHUNK) or 1), count)

    def known_boards(self) -> frozenset[int]:
        return frozenset(keys_of(self.dealer.boards).tolist())

    def longest(self) -> int:
        return 0  # None is known, and the usual limit is enough for any deal.

    def _in_order(self, key: np.uint64, chunk: int) -> Iterator[Entry]:
        misses, first = 0, 0
        while misses < 10 * RAREST:
            tickets = key + np.arange(first, first + chunk, dtype=np.uint64)
            drawn, passed, gave_up = self._sift(self.propose(tickets), 1)
            self._pass_over((gave_up & ~passed).sum())
            kept = drawn.take(passed)
            yield from map(Entry, self.dealer.unpack(kept.batch.states), kept.lengths.tolist())
            misses = 0 if passed.any() else misses + chunk
            first, chunk = first + chunk, min(2 * chunk, _CHUNK)
        raise self._too_rare(misses)

    @property
    def _least_width(self) -> int:
        return 4 if self.length_range.longest <= _QUICKLY_SOLVED else 1

    def _hopeful(self, batch: Batch) -> np.ndarray:
        hopeful = super()._hopeful(batch)
        if shortest := self.length_range.min_length:
            _rule_out(*batch, shortest, np.empty(self.rows * self.cols, np.uint8), Scratch.empty(), hopeful)
        return hopeful

    def _dealing(self, split: str | None, barriers: str, must_turn: bool) -> Self:
        return self.changed(**vars(Deals(Dealer(self.dealer.variant, split, barriers, must_turn))))

    def __reduce__(self) -> tuple[Any, ...]:
        return Deals, (self.dealer,), {k: v for k, v in vars(self).items() if not k.startswith("_")}


@functools.cache
def _shared(
    variant: str, split: str | None, barriers: str, must_turn: bool
) -> tuple[np.ndarray, dict[Any, Drawn]]:
    """A game's boards as an array, and a place for what its probes find."""
    return np.array(Dealer(variant, split).boards, object), {}


@kernel
def _rule_out(
    grids: np.ndarray,
    states: np.ndarray,
    shortest: int,
    distances: np.ndarray,
    scratch: Scratch,
    hopeful: np.ndarray,
) -> None:
    """What one robot solves in under `shortest` moves: the optimum is no longer."""
    for index in range(len(states)):
        state = states[index]
        survey_board(grids[state.board], state, scratch)
        for color in range(MAX_ROBOTS):
            if may_finish(state, color):
                axes = distances_from_robot(grids[state.board], state, color, shortest, distances, scratch)
                hopeful[index] &= axes != BOTH_AXES if state.must_turn else axes == 0


class MixedDeals(SplitSource):
    """Each puzzle is dealt from one of several variants."""

    effort, hint = EFFORT, LONG_PUZZLES_HINT

    def __init__(self, parts: Sequence[Deals]) -> None:
        if len({part.rows for part in parts}) > 1:
            raise RicochetError("variant: mini cannot be mixed with the real boards")
        self._parts, self.split = parts, parts[0].split
        self.rows, self.cols, self.robots = parts[0].rows, parts[0].cols, max(part.robots for part in parts)
        self.origin = f"{','.join(part.dealer.variant for part in parts)} as dealt"

    def propose(self, tickets: np.ndarray) -> Drawn:
        choices = scramble(~tickets) % np.uint64(len(self._parts))
        drawn = [part.propose(tickets[choices == number]) for number, part in enumerate(self._parts)]
        return Drawn.join(drawn).take(np.argsort(np.argsort(choices, kind="stable")))

    def in_split(self, split: str) -> Self:
        return self.changed(**vars(MixedDeals([part.in_split(split) for part in self._parts])), _examples={})

    def known_boards(self) -> frozenset[int]:
        return frozenset().union(*(part.known_boards() for part in self._parts))
