"""The optimal lengths that environments ask the solver for."""

from typing import NamedTuple

import numpy as np

from ricochet_env.generation.ranges import NO_SOLUTION, NOT_FOUND, LengthRange, find_lengths
from ricochet_env.rules import Batch

__all__ = ["EFFORT", "NOT_FOUND", "NO_SOLUTION", "LengthRange", "Solving", "optimal_lengths"]

EFFORT = 10_000_000
"""The search steps that one label may take. Unlike a timeout, this ends the same way on every machine."""

_PUZZLES_PER_THREAD = 8  # Fewer are usually solved before another thread has started.


class Solving(NamedTuple):
    """How an environment may use the solver."""

    effort: int = EFFORT
    threads: int = 1

    def lengths(self, batch: Batch, max_length: int | None = None) -> np.ndarray:
        threads = min(self.threads, 1 + batch.size // _PUZZLES_PER_THREAD)
        return find_lengths(batch, max_length, self.effort, threads)


optimal_lengths = Solving().lengths
