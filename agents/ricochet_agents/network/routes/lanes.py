"""The network's input: each robot's slides by walls alone, and what is on each cell. It holds no distance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.jit.bits import opposite, widen
from ricochet_env.jit.compiling import kernel
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import check_batch
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.play import landings
from ricochet_env.rules.sliding import BLOCKED, advance
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BARRIER, BOTH_AXES

WALL, NOWHERE = range(2)
"""Two rows after a board's cells. A wall stops a slide for free, and nothing gets to or through nowhere."""

CELL_FEATURES, MOVE_FEATURES = 9, 5


class Lanes(NamedTuple):
    """A *lane* is a longest slide, listed backwards from its end. An entry for NOWHERE follows each."""

    cell: np.ndarray
    """uint16 (puzzles, robots, entries)."""
    ahead: np.ndarray
    """uint16, likewise: where a blocker would have to stand to stop the slide on that cell."""
    used: np.ndarray
    """int64 (puzzles, robots): the entries in use."""
    start: np.ndarray
    """int64 (puzzles, robots): each robot's cell. The absent ones come last."""
    finishes: np.ndarray
    """bool (puzzles, robots): whether it may take the goal."""


class Scene(NamedTuple):
    lanes: Lanes
    colors: np.ndarray
    """int64 (puzzles, robots)."""
    goal: np.ndarray
    """int64 (puzzles,)."""
    landings: np.ndarray
    """int64 (puzzles, robots, 4): where each move ends; negative if it is illegal."""
    cells: np.ndarray
    """bool (puzzles, robots, cells, CELL_FEATURES)."""
    moves: np.ndarray
    """bool (puzzles, robots, 4, MOVE_FEATURES)."""

    def map(self, convert: Callable[[Any], Any]) -> Any:
        """The scene with each array converted, as to a tensor."""
        return Scene(Lanes(*map(convert, self.lanes)), *map(convert, self[1:]))


@kernel
def _list_lanes(grids: np.ndarray, states: np.ndarray, colors: np.ndarray, lanes: Lanes) -> None:
    """Slides that circle or end on a barrier are left out."""
    for puzzle in range(len(states)):
        state = states[puzzle]
        grid, cols, stop = grids[state.board], widen(state.cols), state.barriers_stop
        wall, nowhere = len(grid) + WALL, len(grid) + NOWHERE
        for robot in range(colors.shape[1]):
            cells, aheads = lanes.cell[puzzle, robot], lanes.ahead[puzzle, robot]
            color, count = colors[puzzle, robot], 0
            # Listed by direction, a pass over the lanes can follow a way round several corners.
            for arrival in range(0 if lanes.start[puzzle, robot] == ABSENT else 4):
                for end in range(len(grid)):
                    if grid[end] & BARRIER or advance(grid, cols, end, arrival, color, stop)[0] != BLOCKED:
                        continue
                    first, cell, ahead, back = count, end, wall, opposite(arrival)
                    while cell != BLOCKED:  # Slides are reversible.
                        cells[count], aheads[count] = cell, nowhere if grid[cell] & BARRIER else ahead
                        count += 1
                        ahead = nowhere if grid[cell] & BARRIER else cell
                        cell, back = advance(grid, cols, cell, back, color, stop)
                    cells[count] = aheads[count] = nowhere
                    count = count + 1 if count > first + 1 else first
            lanes.used[puzzle, robot] = count


def most_entries(cells: int) -> int:
    """A lane has two entries at least, so a third of the entries at most are for NOWHERE."""
    return 6 * cells + 2


def make_scene(batch: Batch) -> Scene:
    """The input for a batch. Smaller boards are padded to the largest."""
    batch = check_batch(batch)
    rows, cols = (int(batch.states[side].max()) for side in ("rows", "cols"))
    grids, states = batch = pad_batch(batch, rows, cols)
    absent = states["cells"] == ABSENT
    colors = np.argsort(absent, axis=1, kind="stable")[:, : (~absent).sum(axis=1).max()].copy()
    by_robot = np.arange(len(states))[:, None], colors
    start, goal_robot = states["cells"][by_robot].astype(np.int64), states["goal_robot"][:, None]
    finishes = ((goal_robot == colors) | (goal_robot == ANY_ROBOT)) & (start != ABSENT)
    cell, ahead = np.empty((2, *colors.shape, most_entries(rows * cols)), np.uint16)
    lanes = Lanes(cell, ahead, np.empty_like(start), start, finishes)
    _list_lanes(np.require(grids, np.uint8, ["C", "W"]), np.ascontiguousarray(states), colors, lanes)

    goal, ends = states["goal"].astype(np.int64), landings(batch).reshape(len(states), -1, 4)[by_robot]
    owed = np.where(states["must_turn"][:, None] & finishes, BOTH_AXES ^ states["axes"][by_robot], 0)
    board = grids[states["board"]]
    cells, moves = _cell_features(board, lanes, goal, owed), _move_features(board, lanes, goal, owed, ends)
    return Scene(lanes, colors, goal, ends.astype(np.int64), cells, moves)


def _cell_features(board: np.ndarray, lanes: Lanes, goal: np.ndarray, owed: np.ndarray) -> np.ndarray:
    """None tells a direction or a colour, so the network treats all of them alike."""
    everywhere, finishes = np.arange(board.shape[1]), lanes.finishes[..., None]
    here, at_goal = everywhere == lanes.start[..., None], everywhere == goal[:, None, None]
    vertical, horizontal = (board[:, None] & walls != 0 for walls in (0b0101, 0b1010))
    return _stack(
        finishes,
        owed[..., None] != 0,
        at_goal,
        at_goal & finishes,
        here,
        here.any(axis=1, keepdims=True) & ~here,
        (here & finishes).any(axis=1, keepdims=True) & ~here,
        vertical | horizontal,
        vertical & horizontal,
    )


def _move_features(
    board: np.ndarray, lanes: Lanes, goal: np.ndarray, owed: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    directions = np.arange(4)
    axes, still_owed = 1 << directions % 2, owed[..., None] & ~(1 << directions % 2)
    at_end = board[np.arange(len(board))[:, None, None], np.maximum(ends, 0)]
    return _stack(
        at_end >> directions & 1 == 0,  # A robot or a barrier, not the wall ahead, ends the slide.
        owed[..., None] & axes != 0,
        still_owed != 0,
        (ends == goal[:, None, None]) & lanes.finishes[..., None] & (still_owed == 0),
        np.roll(ends, 2, axis=2) < 0,  # The opposite move is illegal.
    )


def _stack(*features: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), axis=-1)
