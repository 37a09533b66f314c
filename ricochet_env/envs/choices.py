"""A policy's answer as probabilities, and drawing actions by them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ricochet_env.envs.decoding import as_numpy
from ricochet_env.rules import RicochetError

_PROBES = 1024
_ROUNDING = 0.02  # Probabilities in bfloat16 have three digits.


def read_probabilities(answer: Any, shape: tuple[int, ...]) -> np.ndarray:
    """float64 (states, actions), from such an array of any library, or from an action for each state."""
    answer, (count, actions) = as_numpy(answer), shape
    if answer.shape == (count,) and answer.dtype.kind in "iu":
        if not ((answer >= 0) & (answer < actions)).all():
            raise RicochetError(f"policy: expected actions from 0 to {actions - 1}")
        return np.eye(actions)[answer]
    if answer.shape != shape or answer.dtype.kind not in "biuf":
        raise RicochetError(
            f"policy: expected {count:,} integers, or probabilities of shape {shape}; "
            f"got shape {answer.shape} and dtype {answer.dtype}"
        )
    totals = answer.sum(axis=1, keepdims=True, dtype=float)
    if not (answer.min() >= 0 and (abs(totals - 1) < _ROUNDING).all()):
        raise RicochetError("policy: each state's probabilities must be at least 0 and add up to 1")
    return answer / totals


def draws_by_itself(ask: Callable[[np.ndarray], np.ndarray], states: np.ndarray) -> bool:
    """Whether a policy, asked twice for these states' probabilities, is sure of different actions."""
    probes = np.resize(states, _PROBES)
    return not np.array_equal(ask(probes) == 1, ask(probes) == 1)


def draw_actions(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each action waits for an exponential time at the rate of its probability, and the first one wins."""
    with np.errstate(divide="ignore", over="ignore"):
        return (np.log(random.random(probabilities.shape)) / probabilities).argmax(axis=1)
