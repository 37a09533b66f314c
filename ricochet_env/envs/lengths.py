"""The optimal lengths that environments ask the solver for."""

import numpy as np

from ricochet_env.generation.ranges import NO_SOLUTION, NOT_FOUND, LengthRange, find_lengths
from ricochet_env.rules import Batch

__all__ = ["EFFORT", "NOT_FOUND", "NO_SOLUTION", "LengthRange", "optimal_lengths"]

EFFORT = 10_000_000
"""The search steps that one label may take. Unlike a timeout, this ends the same way on every machine."""


def optimal_lengths(batch: Batch, max_length: int | None = None) -> np.ndarray:
    return find_lengths(batch, max_length, EFFORT)
