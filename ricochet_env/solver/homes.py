"""Workspaces that outlast a call, so that an episode's next search starts with all that its last one knew.

A *home* holds one episode's bounds, routes and refutations. They spare about three quarters of the steps.
"""

import contextlib
import mmap
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.state import MAX_CELLS
from ricochet_env.solver.transpositions import ENTRY
from ricochet_env.solver.workspace import WORKSPACE

_MOST_HOMES = 64
_MOST_CELLS = _MOST_HOMES * 256  # What a home really touches grows with the board: about 1 MiB at 16×16.
_ENTRIES = 1 << 15


class Homes(NamedTuple):
    spaces: np.ndarray
    """WORKSPACE (homes,)."""
    entries: np.ndarray
    """ENTRY (homes, entries): a transposition table for each."""

    @staticmethod
    def make(episodes: int, cells: int) -> "Homes":
        count = min(episodes, _MOST_HOMES, _MOST_CELLS // min(max(cells, 1), MAX_CELLS))
        entries = _sparse_zeros(count * _ENTRIES, ENTRY).reshape(count, _ENTRIES)
        return Homes(_sparse_zeros(count, WORKSPACE), entries)


NO_HOMES = Homes(np.empty(0, WORKSPACE), np.empty((0, _ENTRIES), ENTRY))


def _sparse_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that take memory only where they are written. NumPy's would ask for pages of 2 MiB."""
    memory = mmap.mmap(-1, count * dtype.itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with contextlib.suppress(OSError):  # The system may have no such pages.
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype)
