"""Ranges of optimal lengths, and finding the lengths that they ask about."""

from typing import NamedTuple

import numpy as np

from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.solver import Labels, solve_batch
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB

LONGEST = 1_000_000
"""No length or cap may be greater, so that kernels can hold them in 32 bits."""

EFFORT = 10_000_000
"""The search steps that finding one length may take. Unlike a timeout, it ends alike on every machine."""

USUAL_MOVES = 40
_PUZZLES_PER_THREAD = 8  # Fewer are usually solved before another thread has started.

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

    def narrowed(self, other: "LengthRange") -> "LengthRange":
        lows, highs = ([end for end in ends if end is not None] for ends in zip(self, other, strict=True))
        return LengthRange.checked(max(lows, default=None), min(highs, default=None))

    def holds(self, lengths: np.ndarray) -> np.ndarray:
        """Which lengths are in the range. NO_SOLUTION and NOT_FOUND never are."""
        return (lengths >= (self.min_length or 0)) & (lengths <= self.longest)

    def __str__(self) -> str:
        return ", ".join(f"{name}={end}" for name, end in self._asdict().items() if end is not None)


ANY_LENGTH = LengthRange()


def moves_allowed(longest: int) -> int:
    """The default limit on moves for puzzles of up to this optimal length, within which they can be won."""
    return USUAL_MOVES if longest < USUAL_MOVES else 2 * longest


def solve_alike(batch: Batch, max_length: int | None, effort: int, threads: int) -> Labels:
    """`solve_batch`, with the same answers for any number of threads."""
    threads = min(threads, 1 + batch.size // _PUZZLES_PER_THREAD)
    return solve_batch(
        batch, max_length, effort=effort, threads=threads, memory_mb=threads * DEFAULT_MEMORY_MB
    )


def find_lengths(batch: Batch, max_length: int | None, effort: int, threads: int = 1) -> np.ndarray:
    """int64: each optimal length, NO_SOLUTION, or NOT_FOUND if it is beyond `max_length` or the effort."""
    return solve_alike(batch, max_length, effort, threads).length.astype(np.int64)
