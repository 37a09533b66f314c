"""Scoring a network during training."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from torch import nn

from ricochet_agents.network.planes import as_batch_network
from ricochet_agents.players.agent import MAX_MOVES
from ricochet_agents.players.search import play_greedily
from ricochet_env.datasets.dealing import deal_within
from ricochet_env.datasets.sources import Pool
from ricochet_env.generation.ranges import LengthRange
from ricochet_env.rules import Batch, Dealer, pack


class Validation:
    """The same puzzles at every call, shared equally between the variants. Play is greedy, without search."""

    def __init__(
        self,
        variants: Sequence[str],
        count: int,
        max_length: int | None = None,
        min_length: int | None = None,
    ) -> None:
        self._sets: list[tuple[Batch, np.ndarray]] = []
        for variant in dict.fromkeys(variants):
            share = -(-count // len(set(variants)))
            solvable = LengthRange(min_length or 0, max_length)  # With a range, the lengths come too.
            self._add(deal_within(Dealer(variant, "val"), 0, share, solvable))

    @classmethod
    def on(cls, pool: Pool) -> Self:
        """Validation on given puzzles, whose lengths must be known."""
        validation = cls([], 0)
        validation._add(pool)
        return validation

    def __call__(self, network: nn.Module) -> dict[str, float]:
        solved, optimal = [], []
        for batch, lengths in self._sets:
            allowed = max(MAX_MOVES, 2 * int(lengths.max()))
            plans = play_greedily(as_batch_network(network).score, batch, allowed)
            solved.append(plans.solved)
            optimal.append(plans.solved & ((plans.moves >= 0).sum(axis=1) == lengths))
        return {
            "val/solved": float(np.concatenate(solved).mean()),
            "val/optimal": float(np.concatenate(optimal).mean()),
        }

    def _add(self, pool: Pool) -> None:
        self._sets.append((pack(pool.puzzles), pool.lengths))
