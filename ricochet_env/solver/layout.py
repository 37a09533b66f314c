"""The solver's terms, and how it packs them into numbers.

- An *arena* is all of a puzzle that no move changes: its board, goal, rules and set of robots.
- A *finisher* is a robot that may win by reaching the goal. Any other robot is a *helper*.
- A *node* is a robot's cell and the axes that it has used, in 12 bits.
- A *key* is a whole position: one node per *slot*. The finishers have the first slots.
- Robots of one *kind* slide alike. Only a colour with a barrier on the board needs a kind of its own.
- A *shove* names a move by the robot's cell instead of its colour, so it survives a change of slots.
- A *map* is an array with a byte for each cell, or for each node.
"""

from typing import Any, TypeAlias

import numpy as np

from ricochet_env.jit.compiling import inline
from ricochet_env.rules.state import MAX_CELLS

CELL_BITS = 10
NODE_BITS = 12
NODES = 1 << NODE_BITS
NODE_MASK = NODES - 1

# Distances are bytes, and two of them must add up without overflow. FAR stands for "no way".
FAR = 127
MAX_BUDGET = 100
STACK_FRAMES = MAX_BUDGET + 4  # also the start, two shadows, and the frame being filled

# What a search step reports.
FAILED, FOUND, PAUSED = range(3)

_CACHE_LINE = 64

# One WORKSPACE element (see workspace.py), whose parts and their fields kernels read as attributes.
Workspace: TypeAlias = Any


def part(*fields: tuple[Any, ...]) -> np.dtype:
    """A part of the workspace. It fills whole cache lines, so maps that come first suit vector loads."""
    size = np.dtype(list(fields), align=True).itemsize
    return np.dtype([*fields, ("padding", np.uint8, _CACHE_LINE - size % _CACHE_LINE)], align=True)


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line."""
    raw = np.zeros(count * dtype.itemsize + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + count * dtype.itemsize].view(dtype)


@inline
def node_at(cell: int, axes: int) -> int:
    return axes << CELL_BITS | cell


@inline
def cell_of(node: int) -> int:
    return node & MAX_CELLS - 1


@inline
def axes_of(node: int) -> int:
    return node >> CELL_BITS


@inline
def node_in(key: int, slot: int) -> int:
    return key >> NODE_BITS * slot & NODE_MASK


@inline
def with_node(key: int, slot: int, node: int) -> int:
    return key & ~(NODE_MASK << NODE_BITS * slot) | node << NODE_BITS * slot


@inline
def map_of(kind: int) -> int:
    """Where a kind's map starts, in an array that has one for each kind."""
    return kind * MAX_CELLS
