"""Dealt puzzles as an environment's supplier, and the search for those of a wanted length."""

import functools

import numpy as np

from ricochet_env.envs.boards import BoardStore
from ricochet_env.envs.lengths import Solving
from ricochet_env.envs.shortcuts import Shortcuts, make_shortcuts
from ricochet_env.envs.stepping import NOTHING_TO_SUPPLY
from ricochet_env.envs.suppliers import Supplier
from ricochet_env.generation.ranges import LONG_PUZZLES_HINT, NOT_FOUND, LengthRange
from ricochet_env.observations.lone_robot import Scratch, distances_from_robot, survey_board
from ricochet_env.rules import Batch, Board, Dealer, RicochetError
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.deck import Deck, deal_state
from ricochet_env.rules.jit import kernel
from ricochet_env.rules.play import may_finish
from ricochet_env.rules.state import BOTH_AXES, MAX_ROBOTS, STATE

PROBE_DEALS = 10_000
"""A range is refused if none of this many fixed deals is in it."""

RESET_DEALS = 10 * PROBE_DEALS
"""After this many misses, a reset takes the puzzle that the probe found."""


class DealtPuzzles(Supplier):
    """An environment seeded with `s` plays `deal_many(..., seed=s)` in order, less those out of range."""

    def __init__(self, dealer: Dealer, rounds: bool = False) -> None:
        self._dealer, deck = dealer, dealer.deck
        self.rows, self.cols, self.robots = deck.side, deck.side, deck.robots
        self.grids, self.shortcuts = deck.grids, _shared_shortcuts(dealer.variant, dealer.split)
        self.supply = NOTHING_TO_SUPPLY._replace(deck=deck, rounds=rounds)

    def key(self, seed: int) -> np.uint64:
        return seed_key(seed, self._dealer.variant, self._dealer.split)

    def board(self, state: np.void, slot: np.void) -> Board:
        return self._dealer.boards[state["board"]]

    def restrict(self, wanted: LengthRange) -> None:
        if wanted.filters and self.supply.rounds:
            raise RicochetError(f"{wanted}: with rounds, a length follows from how the last round was played")
        if wanted.filters and self._example(wanted) is None:
            raise RicochetError(
                f"{wanted}: none of {PROBE_DEALS:,} dealt {self._dealer.variant} puzzles has such an optimal "
                f"length; widen the range, or pass puzzles of your own with `puzzles=`. {LONG_PUZZLES_HINT}"
            )
        self.range = wanted

    def settle(
        self, boards: BoardStore, states: np.ndarray, slots: np.ndarray, envs: np.ndarray
    ) -> np.ndarray | None:
        """Deal again where a new puzzle is out of range, and return the optimal lengths."""
        if not self.range.filters:
            return None
        just_dealt = slots["deals"][envs] - np.uint64(1)
        found, lengths, used = _search(
            self._dealer.deck, slots["key"][envs] + just_dealt, self.range, RESET_DEALS, self.solving
        )
        missed = lengths == NOT_FOUND
        if missed.any() and (example := self._example(self.range)):
            found[missed], lengths[missed] = example
        states[envs] = found
        slots["deals"][envs] = just_dealt + used
        return lengths

    def __reduce__(self) -> tuple[type, tuple[Dealer, bool], dict[str, object]]:
        return (
            DealtPuzzles,
            (self._dealer, self.supply.rounds),
            {"range": self.range, "solving": self.solving},
        )

    def _example(self, wanted: LengthRange) -> tuple[np.void, int] | None:
        dealer = self._dealer
        return _probe((dealer.variant, dealer.split, dealer.barriers, dealer.must_turn), wanted)


@functools.cache
def _shared_shortcuts(variant: str, split: str | None) -> Shortcuts:
    deck = Dealer(variant, split).deck
    return make_shortcuts(deck.grids, deck.side)


@functools.lru_cache(maxsize=256)
def _probe(game: tuple[str, str | None, str, bool], wanted: LengthRange) -> tuple[np.void, int] | None:
    """A puzzle in the range and its length. No seed has a say, so a range that works once always works."""
    found, lengths, _ = _search(
        Dealer(*game).deck, np.array([seed_key(0, "probe")]), wanted, PROBE_DEALS, Solving()
    )
    return None if lengths[0] == NOT_FOUND else (found[0], int(lengths[0]))


def _search(
    deck: Deck, starts: np.ndarray, wanted: LengthRange, most_deals: int, solving: Solving
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each start, the first deal in range: its state, its length or NOT_FOUND, and the deals used."""
    found = np.zeros(len(starts), STATE)
    lengths = np.full(len(starts), NOT_FOUND)
    used = np.full(len(starts), most_deals, np.uint64)
    scratch = np.empty(deck.side**2, np.uint8), Scratch.empty()
    seeking, tried = np.arange(len(starts)), 0
    while len(seeking) and tried < most_deals:
        # Growing rounds keep the calls few, and waste few solves beyond the first hit.
        width = min(1 + tried // 3, most_deals - tried)
        numbers = (starts[seeking, None] + np.arange(tried, tried + width, dtype=np.uint64)).ravel()
        candidates, hopeful = np.zeros(len(numbers), STATE), np.empty(len(numbers), bool)
        _deal_candidates(deck, numbers, wanted.min_length or 0, *scratch, candidates, hopeful)
        measured = np.full(len(numbers), NOT_FOUND)
        if hopeful.any():
            measured[hopeful] = solving.lengths(Batch(deck.grids, candidates[hopeful]), wanted.max_length)
        hits = wanted.holds(measured).reshape(-1, width)
        lucky = hits.any(axis=1)
        if lucky.any():
            first = hits[lucky].argmax(axis=1)
            chosen, envs = np.flatnonzero(lucky) * width + first, seeking[lucky]
            found[envs], lengths[envs], used[envs] = candidates[chosen], measured[chosen], tried + first + 1
            seeking = seeking[~lucky]
        tried += width
    return found, lengths, used


@kernel
def _deal_candidates(
    deck: Deck,
    numbers: np.ndarray,
    min_length: int,
    distances: np.ndarray,
    scratch: Scratch,
    states: np.ndarray,
    hopeful: np.ndarray,
) -> None:
    """Deal, and rule out what one robot solves in under `min_length` moves: the optimum is no longer."""
    far = min(min_length, 255)
    for index in range(len(states)):
        state = states[index]
        deal_state(deck, scramble(numbers[index]), state)
        hopeful[index] = True
        survey_board(deck.grids[state.board], state, scratch)
        for color in range(MAX_ROBOTS):
            if may_finish(state, color):
                axes = distances_from_robot(deck.grids[state.board], state, color, far, distances, scratch)
                hopeful[index] &= axes != BOTH_AXES if state.must_turn else axes == 0
