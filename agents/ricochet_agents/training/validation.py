"""Scoring a network during training, on validation boards."""

from collections.abc import Sequence

import numpy as np

from ricochet_agents.network import Network
from ricochet_agents.players.search import play_greedily
from ricochet_env.rules import Batch, Dealer
from ricochet_env.solver import OPTIMAL, solve_batch


class Validation:
    """The same puzzles at every call, shared equally between the variants. Play is greedy, without search."""

    def __init__(self, variants: Sequence[str], count: int, max_length: int | None = None) -> None:
        self._sets = []
        share = -(-count // len(set(variants)))
        for variant in dict.fromkeys(variants):
            dealt = Dealer(variant, "val").batch(0, share if max_length is None else 40 * share)
            labels = solve_batch(dealt, max_length)
            kept = np.flatnonzero(labels.status == OPTIMAL)[:share]
            self._sets.append((Batch(dealt.grids, dealt.states[kept]), labels.length[kept]))

    def __call__(self, network: Network) -> dict[str, float]:
        solved, optimal = [], []
        for batch, lengths in self._sets:
            plans = play_greedily(network.score, batch)
            solved.append(plans.solved)
            optimal.append(plans.solved & ((plans.moves >= 0).sum(axis=1) == lengths))
        return {
            "val/solved": float(np.concatenate(solved).mean()),
            "val/optimal": float(np.concatenate(optimal).mean()),
        }
