"""The transposition table: what has been proved about each position.

An entry holds its whole key, so positions are never confused, and losing one only costs time.
Entries of an earlier board or goal have an older epoch, and count as empty.
"""

import numpy as np

from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.solver.vectors import prefetch
from ricochet_env.solver.workspace import FAR, Workspace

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


@inline
def spread(key: int) -> int:
    """A hash of 32 bits."""
    return (key ^ key >> 29) * -0x61C8864680B583EB >> 32 & 0xFFFFFFFF


@inline
def _bucket(table: np.ndarray, key: int) -> int:
    return spread(key) & len(table) - BUCKET


@inline
def expect(table: np.ndarray, key: int) -> None:
    prefetch(table, _bucket(table, key))


@inline
def find(ws: Workspace, table: np.ndarray, key: int) -> int:
    start = _bucket(table, key)
    found = MISSING
    for way in range(BUCKET):
        entry = table[start | way]
        found = start | way if (entry.key == key) & (entry.epoch == ws.epoch) else found
    return found


@helper
def claim(ws: Workspace, table: np.ndarray, key: int) -> int:
    """A key's entry. If its bucket is full, the entry that was cheapest to prove makes way."""
    victim, least = 0, FAR + 1
    start = _bucket(table, key)
    for index in range(start, start + BUCKET):
        entry = table[index]
        if entry.epoch != ws.epoch:  # Buckets fill from the front, so the key is not further on.
            ws.entries += 1
            victim = index
            break
        if entry.key == key:
            return index
        if entry.real_needs < least:
            victim, least = index, entry.real_needs
    entry = table[victim]
    entry.key, entry.epoch = key, ws.epoch
    entry.real_needs = entry.relaxed_needs = 0
    entry.relaxed_fits = FAR
    return victim


@helper
def forget_all(ws: Workspace, table: np.ndarray) -> None:
    if ws.epoch == _EPOCHS:
        ws.epoch = 0
        for index in range(len(table)):
            table[index].epoch = 0
    ws.epoch += 1
    ws.entries = 0


@kernel
def move_entries(spaces: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    ws = spaces[0]
    for index in range(len(old)):
        if old[index].epoch == ws.epoch:
            new[claim(ws, new, old[index].key)] = old[index]
