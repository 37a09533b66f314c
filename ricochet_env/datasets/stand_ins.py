"""What stands for a list of puzzles in an environment's spec. Minari combines only equal specs."""

from typing import Any

import numpy as np
from scipy import stats

from ricochet_env.puzzles import PuzzleList, open_puzzles
from ricochet_env.puzzles.ranges import EFFORT, find_lengths
from ricochet_env.puzzles.splits import ALL, splits_of
from ricochet_env.rules import VARIANTS, Batch, Dealer, Puzzle, RicochetError
from ricochet_env.rules.batches import distinct_boards
from ricochet_env.rules.deck import Deck
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS

_DEALS_COMPARED = 500
_SIGNIFICANCE = 1e-4


def dealing_of(puzzles: PuzzleList, keywords: dict[str, Any]) -> dict[str, Any] | None:
    """The `variant` and `split` whose deals a list is a fair sample of, under an environment's keywords."""
    batch, lengths, _ = puzzles.drawn
    splits = set(splits_of(batch).tolist())
    if len(splits) > 1 and "test" not in splits:
        return None  # Dealing all boards would add the test ones.
    split, rules = (
        ALL if len(splits) > 1 else min(splits),
        (keywords.get("barriers"), keywords.get("must_turn")),
    )
    variant = next((name for name in VARIANTS if _are_deals(batch, Dealer(name, None, *rules).deck)), None)
    if variant is None:
        return None
    source = open_puzzles(variant=variant, split=split).with_rules(*rules)
    try:
        deals = source.within(keywords.get("min_length"), keywords.get("max_length")).take(_DEALS_COMPARED)
    except RicochetError:  # The range is too rare to deal.
        return None
    # Puzzles that were picked for their length, or for one board or goal, are another task.
    dealt = deals.drawn.batch
    is_fair = (
        stats.ks_2samp(lengths, find_lengths(dealt, None, EFFORT), method="asymp").pvalue > _SIGNIFICANCE
    )
    some = min(batch.size, dealt.size)
    is_varied = 2 * _goals(batch.take(slice(some))) > _goals(dealt.take(slice(some)))
    return {"variant": variant, "split": split} if is_fair and is_varied else None


def _goals(batch: Batch) -> int:
    return len(np.unique(batch.states[["board", "goal"]]))


def _are_deals(batch: Batch, deck: Deck) -> bool:
    states, numbers = batch.states, {grid.tobytes(): number for number, grid in enumerate(deck.grids)}
    boards, indices = distinct_boards(states)
    found = np.array(
        [numbers.get(batch.grids[board, : rows * cols].tobytes(), -1) for board, rows, cols in boards]
    )
    if (found < 0).any():
        return False
    goals = np.column_stack([states["goal"], states["goal_robot"]])
    return bool(
        (deck.goals[found[indices]] == goals[:, None]).all(axis=2).any(axis=1).all()
        and ((states["cells"] != ABSENT) == (np.arange(MAX_ROBOTS) < deck.robots)).all()
        and (states["must_turn"] == deck.must_turn).all()
        and (states["barriers_stop"] == deck.barriers_stop).all()
    )


def spanning_sample(puzzles: PuzzleList, count: int) -> list[Puzzle]:
    """About `count` of them, with the largest, since an environment takes its spaces from its puzzles."""
    states = puzzles.drawn.batch.states
    sizes = states["rows"], states["cols"], (states["cells"] != ABSENT).sum(axis=1)
    rows = np.random.default_rng(0).permutation(len(puzzles))[:count]
    return [puzzles[row] for row in np.union1d(rows, [each.argmax() for each in sizes])]
