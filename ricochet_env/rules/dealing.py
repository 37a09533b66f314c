"""Seeded dealing."""

import functools

import numpy as np

from ricochet_env.rules import checks
from ricochet_env.rules.batches import Batch, check_batch, stack_grids, with_checksums
from ricochet_env.rules.board import Board
from ricochet_env.rules.chance import seed_key
from ricochet_env.rules.deck import Deck, deal_tickets
from ricochet_env.rules.packing import GOAL_ROBOTS, puzzle_of
from ricochet_env.rules.puzzle import BARRIER_RULES, Puzzle
from ricochet_env.rules.state import BARRIER, STATE, WALLS
from ricochet_env.rules.variants import SPLITS, VARIANTS, variant_boards


class Dealer:
    """Deals one variant from one split, or from all its boards. None for a rule means the variant's own."""

    def __init__(
        self,
        variant: str = "classic",
        split: str | None = None,
        barriers: str | None = None,
        must_turn: bool | None = None,
    ) -> None:
        self.variant = checks.choice("variant", variant, tuple(VARIANTS))
        self.split = None if split is None else checks.choice("split", split, SPLITS)
        spec = VARIANTS[self.variant]
        self.barriers = "deflect" if barriers is None else checks.choice("barriers", barriers, BARRIER_RULES)
        self.must_turn = spec.must_turn if must_turn is None else checks.boolean("must_turn", must_turn)
        self.boards, *arrays = _board_arrays(self.variant, self.split)
        grids, free, goals = arrays
        side = self.boards[0].rows
        self.deck = Deck(grids, free, goals, side, spec.robots, self.barriers == "stop", self.must_turn)

    def batch(self, seed: int | None, count: int, first: int = 0) -> Batch:
        """Puzzles `first` to `first + count - 1` of a seed's endless stream, packed."""
        states = np.zeros(checks.integer("count", count, 0), STATE)
        key = seed_key(seed, self.variant, self.split)
        first = checks.integer("first", first, 0, 2**62)
        deal_tickets(self.deck, key + np.arange(first, first + count, dtype=np.uint64), states)
        return with_checksums(self.deck.grids, states)

    def unpack(self, states: np.ndarray) -> list[Puzzle]:
        """The puzzles of packed states on this dealer's boards."""
        if checks.is_list(states) and all(isinstance(state, np.void) for state in states):
            states = np.array(states, None if states else STATE)
        states = check_batch(Batch(self.deck.grids, states)).states
        return [puzzle_of(state, self.boards[state["board"]]) for state in states]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Dealer, (self.variant, self.split, self.barriers, self.must_turn)


@functools.cache
def _board_arrays(
    variant: str, split: str | None
) -> tuple[tuple[Board, ...], np.ndarray, np.ndarray, np.ndarray]:
    boards = variant_boards(variant, split)
    grids = stack_grids(board.grid for board in boards)
    goals = np.array(
        [[(t.row * b.cols + t.col, GOAL_ROBOTS.index(t.color)) for t in b.targets] for b in boards], np.int16
    )
    free = (grids & BARRIER == 0) & (grids & WALLS != WALLS)
    np.put_along_axis(free, goals[:, :, 0], False, axis=1)
    return boards, grids, free, goals


def deal_many(
    count: int,
    seed: int | None = None,
    variant: str = "classic",
    *,
    split: str | None = None,
    barriers: str | None = None,
    must_turn: bool | None = None,
) -> list[Puzzle]:
    """The first `count` puzzles of a seed: on `train` boards, unless `split` is another or `"all"`."""
    split = checks.choice("split", "train" if split is None else split, (*SPLITS, "all"))
    dealer = Dealer(variant, None if split == "all" else split, barriers, must_turn)
    return dealer.unpack(dealer.batch(seed, count).states)


def deal(
    seed: int | None = None,
    variant: str = "classic",
    *,
    split: str | None = None,
    barriers: str | None = None,
    must_turn: bool | None = None,
) -> Puzzle:
    """A random puzzle: the first of `deal_many` with the same arguments."""
    return deal_many(1, seed, variant, split=split, barriers=barriers, must_turn=must_turn)[0]
