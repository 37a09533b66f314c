"""Scoring a network during training."""

import numpy as np
from torch import nn

from ricochet_agents.network.planes import as_batch_network
from ricochet_agents.players.search import play_greedily
from ricochet_env.puzzles import PuzzleList
from ricochet_env.puzzles.ranges import USUAL_MOVES


def validate(network: nn.Module, puzzles: PuzzleList) -> dict[str, float]:
    """Play is greedy, without search. The puzzles' lengths must be known."""
    batch, lengths, _ = puzzles.drawn
    plans = play_greedily(as_batch_network(network).score, batch, max(USUAL_MOVES, 2 * puzzles.longest()))
    optimal = plans.solved & ((plans.moves >= 0).sum(axis=1) == lengths)
    return {"val/solved": float(np.mean(plans.solved)), "val/optimal": float(np.mean(optimal))}
