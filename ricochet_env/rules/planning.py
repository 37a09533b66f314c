"""What a search over packed puzzles needs: all children of a batch, and keys to tell positions apart."""

import hashlib
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.batches import Batch, check_batch, check_states, distinct_boards
from ricochet_env.rules.play import landings, play_moves
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, MAX_CELLS, MAX_ROBOTS

_AXES_BITS = 2
_ROBOT_SHIFTS = 12 * np.arange(MAX_ROBOTS, dtype=np.uint64)
_KEY = np.dtype([("board", "V16"), ("position", "<u8"), ("goal", "<i2"), ("arena", "u1", 4)])


class Children(NamedTuple):
    """One row for each legal move of each puzzle, ordered by puzzle and then by move code."""

    batch: Batch
    """The positions after the moves."""
    parents: np.ndarray
    """int64: the row that each comes from."""
    moves: np.ndarray
    """int64: the code of the move that leads to it."""


def children(batch: Batch) -> Children:
    """Every position that one legal move leads to, also from a puzzle that is already solved."""
    parents, moves = np.nonzero(landings(batch) >= 0)
    return Children(play_moves(batch.take(parents), moves), parents, moves)


def position_keys(states: np.ndarray) -> np.ndarray:
    """uint64 (puzzles,): each robot's cell and used axes, exactly.

    They tell apart the positions of one puzzle, but hold nothing of its board, goal or rules.
    """
    states = check_states(states)
    cells, goal_robot = states["cells"], states["goal_robot"][:, None]
    finishers = (cells != ABSENT) & ((goal_robot == np.arange(MAX_ROBOTS)) | (goal_robot == ANY_ROBOT))
    axes = states["axes"] * (finishers & states["must_turn"][:, None])  # No other axes bear on the game.
    robots = (cells % MAX_CELLS).astype(np.uint64) << np.uint64(_AXES_BITS) | axes
    return (robots << _ROBOT_SHIFTS).sum(axis=1)


def puzzle_keys(batch: Batch) -> list[bytes]:
    """A hashable key for each puzzle, which is the same in every batch and process.

    It holds the robots, the goal and the rules exactly, and the walls and barriers as a 128-bit hash.
    """
    grids, states = check_batch(batch)
    boards, indices = distinct_boards(states)
    contents = (grids[board, : rows * cols].tobytes() for board, rows, cols in boards)
    hashes = np.array([hashlib.blake2b(grid, digest_size=16).digest() for grid in contents], _KEY["board"])
    present = (states["cells"] != ABSENT) @ (1 << np.arange(MAX_ROBOTS))
    keys = np.empty(len(states), _KEY)
    keys["board"], keys["position"], keys["goal"] = hashes[indices], position_keys(states), states["goal"]
    keys["arena"] = np.stack(
        [present, states["goal_robot"], states["barriers_stop"], states["must_turn"]], axis=1
    )
    return list(keys.view(f"V{_KEY.itemsize}").tolist())
