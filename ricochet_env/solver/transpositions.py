"""The transposition table: what has been proved about each position.

An entry holds its whole key, so positions are never confused, and losing one only costs time.
Keys are made canonical here, so that positions with two like robots swapped share an entry.
Entries of an earlier arena have an older epoch, and count as empty.
"""

from collections.abc import Callable

import numpy as np

from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.solver.keys import canonical, same_move
from ricochet_env.solver.layout import FAR, Workspace, aligned_zeros, part
from ricochet_env.solver.vectors import prefetch

# The entries themselves are an array beside the workspace, so that it can grow.
TRANSPOSITIONS = part(("epoch", np.int64), ("filled", np.int64))

ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("epoch", np.int32),
        ("hint", np.int8),  # the move that begins the relaxed plan
        ("real_needs", np.int8),  # a lower bound on the real length
        ("relaxed_needs", np.int8),  # a lower bound on the relaxed length
        ("relaxed_fits", np.int8),  # a budget within which the relaxed search has succeeded
    ]
)
BUCKET = 4  # entries in a cache line
MISSING = -1
_EPOCHS = 2**31 - 1
_MOVED_PER_CALL = 1 << 20


@inline
def spread(key: int) -> int:
    """A hash of 32 bits."""
    return (key ^ key >> 29) * -0x61C8864680B583EB >> 32 & 0xFFFFFFFF


@inline
def _bucket(entries: np.ndarray, key: int) -> int:
    return spread(key) & len(entries) - BUCKET


@inline
def expect(ws: Workspace, entries: np.ndarray, key: int) -> None:
    """Start to load a key's bucket, which will soon be wanted."""
    prefetch(entries, _bucket(entries, canonical(ws, key)))


@inline
def find(ws: Workspace, entries: np.ndarray, key: int) -> int:
    key = canonical(ws, key)
    start, found = _bucket(entries, key), MISSING
    for way in range(BUCKET):
        entry = entries[start | way]
        found = start | way if (entry.key == key) & (entry.epoch == ws.transpositions.epoch) else found
    return found


@subroutine
def claim(ws: Workspace, entries: np.ndarray, key: int) -> int:
    """A key's entry. If its bucket is full, the entry that was cheapest to prove makes way."""
    key, victim, least = canonical(ws, key), 0, FAR + 1
    start = _bucket(entries, key)
    for index in range(start, start + BUCKET):
        entry = entries[index]
        # Buckets fill from the front, so after an empty entry the key is not further on.
        if entry.epoch != ws.transpositions.epoch:
            ws.transpositions.filled += 1
            victim = index
            break
        if entry.key == key:
            return index
        if entry.real_needs < least:
            victim, least = index, entry.real_needs
    entry = entries[victim]
    entry.key, entry.epoch = key, ws.transpositions.epoch
    entry.real_needs = entry.relaxed_needs = 0
    entry.relaxed_fits = FAR
    return victim


@subroutine
def forget_all(ws: Workspace, entries: np.ndarray) -> None:
    if ws.transpositions.epoch == _EPOCHS:
        ws.transpositions.epoch = 0
        for index in range(len(entries)):
            entries[index].epoch = 0
    ws.transpositions.epoch += 1
    ws.transpositions.filled = 0


@inline
def note_real_failure(ws: Workspace, entries: np.ndarray, key: int, budget: int) -> None:
    entry = entries[claim(ws, entries, key)]
    entry.real_needs = max(entry.real_needs, budget + 1)


@inline
def note_relaxed_failure(ws: Workspace, entries: np.ndarray, key: int, budget: int) -> None:
    entry = entries[claim(ws, entries, key)]
    entry.relaxed_needs = max(entry.relaxed_needs, budget + 1)
    entry.real_needs = max(entry.real_needs, entry.relaxed_needs)


@inline
def note_relaxed_success(ws: Workspace, entries: np.ndarray, key: int, budget: int, hint: int) -> None:
    entry = entries[claim(ws, entries, key)]
    if budget < entry.relaxed_fits:
        entry.relaxed_fits, entry.hint = budget, same_move(ws, hint, key, entry.key)


@inline
def hint_for(ws: Workspace, entries: np.ndarray, known: int, key: int) -> int:
    return same_move(ws, widen(entries[known].hint), entries[known].key, key)


@kernel
def _forget(spaces: np.ndarray, entries: np.ndarray) -> None:
    forget_all(spaces[0], entries)


@kernel
def move_entries(spaces: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    ws = spaces[0]
    for index in range(len(old)):
        if old[index].epoch == ws.transpositions.epoch:
            new[claim(ws, new, old[index].key)] = old[index]


class TranspositionTable:
    """The entries of one workspace. They grow for a hard puzzle, and shrink again after it."""

    def __init__(self, spaces: np.ndarray, usual_size: int) -> None:
        self._spaces = spaces
        self.entries = self._usual = aligned_zeros(usual_size, ENTRY)

    @property
    def is_grown(self) -> bool:
        return self.entries is not self._usual

    @property
    def nbytes(self) -> int:
        return self._usual.nbytes + self.is_grown * self.entries.nbytes

    def grow(self, spare_bytes: int, must_stop: Callable[[], bool]) -> None:
        """Move to a larger array, if this one is half full and that fits."""
        old, transpositions = self.entries, self._spaces[0]["transpositions"]
        factor = next((factor for factor in (4, 2) if factor * old.nbytes <= spare_bytes), None)
        if 2 * transpositions["filled"] < len(old) or factor is None:
            return
        self.entries = aligned_zeros(factor * len(old), ENTRY)
        transpositions["filled"] = 0
        for start in range(0, len(old), _MOVED_PER_CALL):
            if not must_stop():
                move_entries(self._spaces, old[start : start + _MOVED_PER_CALL], self.entries)

    def shrink(self) -> None:
        if self.is_grown:
            self.entries = self._usual
            _forget(self._spaces, self.entries)
