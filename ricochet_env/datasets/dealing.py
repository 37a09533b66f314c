"""Dealt puzzles within a range of lengths."""

import itertools

import numpy as np

from ricochet_env.datasets.sources import EFFORT, Pool
from ricochet_env.generation.ranges import LONG_PUZZLES_HINT, NOT_FOUND, LengthRange, find_lengths
from ricochet_env.rules import Dealer, Puzzle, RicochetError

_CHUNK = 128
_MOST_MISSES = 50_000


def deal_within(dealer: Dealer, seed: int, count: int, wanted: LengthRange) -> Pool:
    """The first `count` of a seed's puzzles that are proved to be in the range, with their lengths.

    Without a range nothing is solved, and no length is known.
    """
    if not wanted.filters:
        return Pool(dealer.unpack(dealer.batch(seed, count).states), np.full(count, NOT_FOUND))
    puzzles: list[Puzzle] = []
    lengths: list[int] = []
    misses = 0
    for first in itertools.count(0, _CHUNK):
        batch = dealer.batch(seed, _CHUNK, first)
        found = find_lengths(batch, wanted.max_length, EFFORT)
        hits = wanted.holds(found)
        puzzles += dealer.unpack(batch.states[hits])
        lengths += found[hits].tolist()
        if len(puzzles) >= count:
            break
        misses = 0 if hits.any() else misses + _CHUNK
        if misses >= _MOST_MISSES:
            raise RicochetError(
                f"{wanted}: none of {misses:,} deals in a row had such a length. {LONG_PUZZLES_HINT}"
            )
    return Pool(puzzles[:count], np.array(lengths[:count]))
