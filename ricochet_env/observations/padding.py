"""Giving boards of several sizes one size. Closed cells fill the south and east, so the game is unchanged."""

import numpy as np

from ricochet_env.rules.batches import Batch, check_batch, distinct_boards, with_checksums
from ricochet_env.rules.errors import PuzzleError
from ricochet_env.rules.state import ABSENT, MAX_SIDE, NO_CHECKSUM, WALLS


def pad_batch(batch: Batch, rows: int, cols: int) -> Batch:
    """The same puzzles on boards of `rows` × `cols`, which no board may exceed."""
    return pad_checked_batch(check_batch(batch), rows, cols)


def pad_checked_batch(batch: Batch, rows: int, cols: int) -> Batch:
    old = batch.states
    if batch.grids.shape[1] == rows * cols and ((old["rows"] == rows) & (old["cols"] == cols)).all():
        return batch
    boards, indices = distinct_boards(old)
    grids = np.full((len(boards), rows, cols), WALLS, np.uint8)
    for grid, (board, height, width) in zip(grids, boards, strict=True):
        if not (height <= rows <= MAX_SIDE and width <= cols <= MAX_SIDE):
            raise PuzzleError(f"size: a {height}×{width} board cannot be padded to {rows}×{cols}")
        grid[:height, :width] = batch.grids[board, : height * width].reshape(height, width)
    states = with_size(old, rows, cols)
    states["board"] = indices
    return with_checksums(grids.reshape(len(grids), rows * cols), states)


def with_size(states: np.ndarray, rows: int, cols: int) -> np.ndarray:
    """A copy of the states with their cells numbered for another board size."""
    resized = states.copy()
    row, col = np.divmod(states["cells"], states["cols"][:, None])
    resized["cells"] = np.where(states["cells"] == ABSENT, ABSENT, row * cols + col)
    row, col = np.divmod(states["goal"], states["cols"])
    resized["goal"] = row * cols + col
    resized["rows"], resized["cols"] = rows, cols
    resized["checksum"] = NO_CHECKSUM
    return resized
