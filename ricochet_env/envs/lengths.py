"""Optimal lengths, as environments ask for them and filter by them."""

from typing import NamedTuple

import numpy as np

from ricochet_env.envs.settings import LONGEST
from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.solver import OPTIMAL, UNSOLVABLE, solve_batch

NO_SOLUTION = -1
NOT_FOUND = -2
EFFORT = 10_000_000
"""The search steps that one label may take. Unlike a timeout, this ends the same way on every machine."""


def optimal_lengths(batch: Batch, max_length: int | None = None) -> np.ndarray:
    """int64: each optimal length, NO_SOLUTION, or NOT_FOUND if it is beyond `max_length` or EFFORT."""
    labels = solve_batch(batch, max_length, effort=EFFORT)
    lengths = labels.length.astype(np.int64)
    lengths[labels.status != OPTIMAL] = NOT_FOUND
    lengths[labels.status == UNSOLVABLE] = NO_SOLUTION
    return lengths


class LengthRange(NamedTuple):
    """Both ends are included, and None leaves one open."""

    min_length: int | None = None
    max_length: int | None = None

    @staticmethod
    def checked(min_length: int | None, max_length: int | None) -> "LengthRange":
        low = None if min_length is None else checks.integer("min_length", min_length, 0, LONGEST)
        high = None if max_length is None else checks.integer("max_length", max_length, 0, LONGEST)
        if low is not None and high is not None and low > high:
            raise RicochetError(f"min_length: {low} is greater than max_length, {high}")
        return LengthRange(low, high)

    @property
    def filters(self) -> bool:
        return self.min_length is not None or self.max_length is not None

    def holds(self, lengths: np.ndarray) -> np.ndarray:
        """Which results of `optimal_lengths` are in the range. A puzzle without a length never is."""
        high = LONGEST if self.max_length is None else self.max_length
        return (lengths >= (self.min_length or 0)) & (lengths <= high)

    def __str__(self) -> str:
        return ", ".join(f"{name}={end}" for name, end in self._asdict().items() if end is not None)
