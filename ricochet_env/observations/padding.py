"""Giving boards of several sizes one size. Closed cells fill the south and east, so the game is unchanged."""

import numpy as np

from ricochet_env.rules.state import ABSENT, WALLS, Batch


def pad_batch(batch: Batch, rows: int, cols: int) -> Batch:
    """The same puzzles on boards of `rows` × `cols`, which no board may exceed."""
    old = batch.states
    if batch.grids.shape[1] == rows * cols and ((old["rows"] == rows) & (old["cols"] == cols)).all():
        return batch
    _, firsts, boards = np.unique(old["board"], return_index=True, return_inverse=True)
    grids = np.full((len(firsts), rows, cols), WALLS, np.uint8)
    for grid, (board, height, width) in zip(
        grids, old[["board", "rows", "cols"]][firsts].tolist(), strict=True
    ):
        grid[:height, :width] = batch.grids[board, : height * width].reshape(height, width)
    states = with_size(old, rows, cols)
    states["board"] = boards
    return Batch(grids.reshape(len(grids), rows * cols), states)


def with_size(states: np.ndarray, rows: int, cols: int) -> np.ndarray:
    """A copy of the states with their cells numbered for another board size."""
    resized = states.copy()
    row, col = np.divmod(states["cells"], states["cols"][:, None])
    resized["cells"] = np.where(states["cells"] == ABSENT, ABSENT, row * cols + col)
    row, col = np.divmod(states["goal"], states["cols"])
    resized["goal"] = row * cols + col
    resized["rows"], resized["cols"] = rows, cols
    return resized
