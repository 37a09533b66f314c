"""Ranges of optimal lengths, and finding the lengths that they ask about."""

from typing import NamedTuple

import numpy as np

from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.solver import OPTIMAL, UNSOLVABLE, Labels, solve_batch
from ricochet_env.solver.jobs import limits_for

NO_SOLUTION = -1
NOT_FOUND = -2
LONGEST = 1_000_000
"""No length or cap may be greater, so that kernels can hold them in 32 bits."""

LONG_PUZZLES_HINT = (
    "For long puzzles, give 'long-train' as the puzzles (classic ones of 13 moves or more), or a sweep"
)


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

    @property
    def longest(self) -> int:
        return LONGEST if self.max_length is None else self.max_length

    def holds(self, lengths: np.ndarray) -> np.ndarray:
        """Which lengths are in the range. NO_SOLUTION and NOT_FOUND never are."""
        return (lengths >= (self.min_length or 0)) & (lengths <= self.longest)

    def unmet(self, puzzles: int) -> RicochetError:
        return RicochetError(f"{self}: none of the {puzzles:,} puzzles has such an optimal length")

    def __str__(self) -> str:
        return ", ".join(f"{name}={end}" for name, end in self._asdict().items() if end is not None)


ANY_LENGTH = LengthRange()


def solve_alike(batch: Batch, max_length: int | None, effort: int, threads: int) -> Labels:
    """`solve_batch`, with the same answers for any number of threads."""
    return solve_batch(
        batch, max_length, effort=effort, threads=threads, memory_mb=limits_for(threads).memory_mb
    )


def find_lengths(batch: Batch, max_length: int | None, effort: int, threads: int = 1) -> np.ndarray:
    """int64: each optimal length, NO_SOLUTION, or NOT_FOUND if it is beyond `max_length` or the effort."""
    labels = solve_alike(batch, max_length, effort, threads)
    lengths = labels.length.astype(np.int64)
    lengths[labels.status != OPTIMAL] = NOT_FOUND
    lengths[labels.status == UNSOLVABLE] = NO_SOLUTION
    return lengths
