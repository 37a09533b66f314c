"""The memory of one search: a single record, so that kernels pass one pointer and can pause anywhere.

Terms used throughout the solver:

- A *node* is a robot's cell and the axes that it has used: `axes << 10 | cell`.
- A *key* is a whole position: one node per *slot*, 12 bits each. The robots that may finish have
  the first slots.
- Robots of one *kind* slide alike. Only a colour with a barrier on the board needs a kind of its own.
- A *shove* names a move by the robot's cell, `cell << 2 | direction`, so it survives a change of slots.
"""

from typing import Any, TypeAlias

import numpy as np

from ricochet_env.rules.state import MAX_CELLS, MAX_ROBOTS, STATE

CELL_BITS = 10
CELL_MASK = MAX_CELLS - 1
NODE_BITS = 12
NODES = 1 << NODE_BITS
NODE_MASK = NODES - 1

# Distances are bytes, and two of them must add up without overflow. FAR stands for "no way".
FAR = 127
MAX_BUDGET = 100

ROUTE_BYTES = 12 << 20
MAX_BUMPS = 1 << 17
_FRAMES = MAX_BUDGET + 2

# What a search step reports.
FAILED, FOUND, PAUSED = range(3)

WORKSPACE = np.dtype(
    [
        # The byte tables come first, so that they are aligned for vector loads.
        ("grid", np.uint8, MAX_CELLS + 64),  # zero from `size` to `width`
        ("breaks", np.uint8, MAX_ROBOTS * MAX_CELLS),  # see runs.py for these
        ("halts", np.uint8, MAX_ROBOTS * MAX_CELLS),
        ("implied", np.uint8, MAX_ROBOTS * MAX_CELLS),  # see bounds.py for these
        ("floor", np.uint8, MAX_ROBOTS * MAX_CELLS),
        ("lone", np.uint8, MAX_ROBOTS * NODES),
        ("scratch", np.uint8, MAX_CELLS),
        ("unswept", np.uint8, 2 * MAX_CELLS),
        ("rook", np.uint8, MAX_CELLS * MAX_CELLS),  # see pairs.py for these
        ("pair", np.uint8, MAX_ROBOTS * MAX_CELLS * MAX_CELLS),
        ("routes", np.uint8, ROUTE_BYTES),  # see routes.py
        ("route_of", np.int32, (MAX_ROBOTS + 1, NODES)),
        ("route_depth", np.int8, (MAX_ROBOTS + 1, NODES)),
        ("routed", np.int32, (MAX_ROBOTS + 1) * NODES),
        ("routed_count", np.int64),
        ("routes_end", np.int64),
        ("queue", np.int16, NODES),
        ("lanes", np.int16, (MAX_ROBOTS, 4 * MAX_CELLS)),
        ("lanes_end", np.int64, MAX_ROBOTS),
        ("open_axes", np.int64, MAX_ROBOTS),
        # The board, goal and robots that the tables are for.
        ("prepared", np.bool_),
        ("paired", np.bool_),
        ("barriers_stop", np.bool_),
        ("bends", np.bool_),  # whether any barrier deflects
        ("must_turn", np.bool_),
        ("setting", np.int64),
        ("cols", np.int64),
        ("size", np.int64),
        ("width", np.int64),  # size, rounded up to whole vectors
        ("goal", np.int64),
        ("robots", np.int64),
        ("finishers", np.int64),
        ("color", np.int64, MAX_ROBOTS),  # by slot
        ("kind", np.int64, MAX_ROBOTS),
        ("group", np.int64, MAX_ROBOTS),
        ("cells", np.int16, MAX_ROBOTS),  # by colour, for `slide`
        ("epoch", np.int64),  # see table.py
        ("entries", np.int64),
        # The relaxed search's stack.
        ("slot_route", np.int64, MAX_ROBOTS),
        ("bump_key", np.int64, MAX_BUMPS),
        ("bump_budget", np.int8, MAX_BUMPS),
        ("bump_hint", np.int8, MAX_BUMPS),
        ("relaxed_depth", np.int64),
        ("relaxed_at", np.int64, _FRAMES),
        ("relaxed_end", np.int64, _FRAMES),
        ("hint", np.int64),  # the move that begins a relaxed plan: `slot << 2 | direction`
        # The real search's stack.
        ("depth", np.int64),
        ("child_key", np.int64, (_FRAMES, 4 * MAX_ROBOTS)),
        ("child_shove", np.int16, (_FRAMES, 4 * MAX_ROBOTS)),
        ("child_at", np.int64, _FRAMES),
        ("child_count", np.int64, _FRAMES),
        ("only_hinted", np.uint8, _FRAMES),  # whether the other children are still to be listed
        ("plan", np.int16, _FRAMES),
        ("plan_length", np.int64),
        # Progress through a batch.
        ("index", np.int64),
        ("phase", np.int64),
        ("usual_entries", np.int64),
        ("first_move", np.int64),
        ("trial", STATE, 1),
        ("work", np.int64),
        ("pause_at", np.int64),
        ("work_at_setting", np.int64),
        ("work_at_puzzle", np.int64),
        ("work_at_round", np.int64),
        ("last_round_work", np.int64),
        ("work_at_probe", np.int64),
    ],
    align=True,
)

# One WORKSPACE element, whose fields kernels read as attributes.
Workspace: TypeAlias = Any


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line."""
    raw = np.zeros(count * dtype.itemsize + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + count * dtype.itemsize].view(dtype)
