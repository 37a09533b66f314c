"""Choosing puzzles by their optimal length, for training and evaluation alike."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from ricochet_env.rules import Dealer, Puzzle, RicochetError, checks, pack
from ricochet_env.solver import OPTIMAL, solve_batch

EFFORT = 30_000_000
"""The solver's steps for one puzzle's length. A puzzle that needs more is left out."""

_CHUNK = 256
_MOST_MISSES = 20_000


class Lengths(NamedTuple):
    """A range of optimal lengths. Both ends are included, and None leaves one open."""

    low: int | None = None
    high: int | None = None

    def checked(self) -> Self:
        for name, end in zip(("min_length", "max_length"), self, strict=True):
            if end is not None:
                checks.integer(name, end, 0)
        if self.high is not None and (self.low or 0) > self.high:
            raise RicochetError(f"min_length: {self.low} is greater than max_length, {self.high}")
        return self

    @property
    def filters(self) -> bool:
        return self != (None, None)

    def holds(self, length: int | None) -> bool:
        return length is not None and length >= (self.low or 0) and (self.high is None or length <= self.high)

    def __str__(self) -> str:
        if self.high is None:
            return f"{self.low or 0} moves or more"
        return f"{self.low} to {self.high} moves" if self.low else f"at most {self.high} moves"


def dealt_puzzles(dealer: Dealer, seed: int) -> Iterator[Puzzle]:
    """A seed's endless stream."""
    for first in itertools.count(0, _CHUNK):
        yield from dealer.unpack(dealer.batch(seed, _CHUNK, first).states)


def first_within(
    puzzles: Iterable[Puzzle], count: int | None, lengths: Lengths, labelled: bool
) -> list[tuple[Puzzle, int]]:
    """The first `count` puzzles in a range, or all, with their lengths. `labelled` ones bring their own."""
    found: list[tuple[Puzzle, int]] = []
    stream, misses, may_be_endless = iter(puzzles), 0, not isinstance(puzzles, list)
    while count is None or len(found) < count:
        chunk = list(itertools.islice(stream, min(_CHUNK, count - len(found)) if count else _CHUNK))
        if not chunk:
            break
        measured = zip(chunk, _lengths_of(chunk, lengths.high, labelled), strict=True)
        hits = [
            (puzzle, length) for puzzle, length in measured if length is not None and lengths.holds(length)
        ]
        found += hits
        misses = 0 if hits else misses + len(chunk)
        if may_be_endless and misses >= _MOST_MISSES:
            raise RicochetError(f"puzzles of {lengths} are too rare here: none among {misses:,} in a row")
    if not found:
        raise RicochetError(f"puzzles: none has a solution{f' of {lengths}' * lengths.filters}")
    return found


def _lengths_of(puzzles: list[Puzzle], longest: int | None, labelled: bool) -> list[int | None]:
    if labelled:
        return [puzzle.metadata["length"] for puzzle in puzzles]
    labels = solve_batch(pack(puzzles), longest, effort=EFFORT)
    return [int(length) if status == OPTIMAL else None for status, length in zip(*labels[:2], strict=True)]
