"""Scoring a network during training."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from ricochet_agents.network.planes import PlanesNetwork, as_batch_network, observation_of
from ricochet_agents.players.search import play_greedily
from ricochet_env.envs.returns import Returns
from ricochet_env.puzzles import PuzzleList
from ricochet_env.puzzles.ranges import USUAL_MOVES
from ricochet_env.rules import Batch
from ricochet_env.rules.play import action_codes, landings

Estimator = Callable[[Batch], np.ndarray]
"""A learner's value for each state."""

_CHUNK = 128


def validate(network: nn.Module, puzzles: PuzzleList) -> dict[str, float]:
    """Play is greedy, without search. The puzzles' lengths must be known."""
    batch, lengths, _ = puzzles.drawn
    plans = play_greedily(as_batch_network(network).score, batch, max(USUAL_MOVES, 2 * puzzles.longest()))
    optimal = plans.solved & ((plans.moves >= 0).sum(axis=1) == lengths)
    return {"val/solved": float(np.mean(plans.solved)), "val/optimal": float(np.mean(optimal))}


def value_errors(estimate: Estimator, puzzles: PuzzleList, settings: Any) -> dict[str, float]:
    """Against V* for the learner's reward and discount. Imitation's value is minus the moves to go."""
    batch, lengths, _ = puzzles.drawn
    given: dict[str, Any] = {"reward": "step", "gamma": 1.0} | vars(settings)
    returns = Returns(given["reward"], given["gamma"], given.get("shaping_cap"), given.get("her", False))
    parts = [estimate(batch.take(slice(first, first + _CHUNK))) for first in range(0, batch.size, _CHUNK)]
    errors = np.concatenate(parts) - returns.of_states(lengths)
    return {"val/value_bias": float(errors.mean()), "val/value_error": float(np.abs(errors).mean())}


def distance_estimates(network: nn.Module, batch: Batch) -> np.ndarray:
    """Minus the distance, which is the value of a module on the planes."""
    return -as_batch_network(network).score(batch)[1]


def q_estimates(network: nn.Module, batch: Batch) -> np.ndarray:
    """The greatest Q-value of a legal move, for a network that DQN or PQN trained."""
    if observation_of(network) != "state":
        return distance_estimates(network, batch)
    wrapped = network if isinstance(network, PlanesNetwork) else PlanesNetwork(network)
    with torch.no_grad():
        logits = wrapped.call(wrapped.observe(batch), 1)[0].cpu().numpy()
    legal = np.take_along_axis(landings(batch) >= 0, action_codes(batch.states), axis=1)
    return logits.max(axis=1, where=legal[:, : logits.shape[1]], initial=-np.inf)
