"""The boards that an engine's states point to."""

from typing import Any

import numpy as np

from ricochet_env.envs.shortcuts import Shortcuts, make_shortcuts, measure_runs
from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.observations.encoder import Encoder
from ricochet_env.observations.padding import with_size
from ricochet_env.puzzles import Drawn
from ricochet_env.rules import Batch, Board, Puzzle
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, NO_CHECKSUM, WALLS

MOST_REMEMBERED = 10_000


class BoardStore:
    """Grids of one size, with the look-ups and the encoder that belong to them.

    First come the supplier's, which engines may share. After `make_room` each environment also has a row
    of its own, for a board that is drawn for it or given to it.
    """

    def __init__(self, count: int, rows: int, cols: int, observation: str) -> None:
        self.rows, self.cols, self._count, self._observation = rows, cols, count, observation
        self._own_grids = np.empty((0, rows * cols), np.uint8)
        self._own_sizes = np.zeros((count, 2), np.int64)  # before padding
        self._own_boards = np.full(count, None)
        self._remembered: set[bytes] | None = set() if observation == "state" else None

    @property
    def has_room(self) -> bool:
        return len(self._own_grids) > 0

    def make_room(self) -> None:
        """Follow this with `share`."""
        if not self.has_room:
            self._own_grids = np.full((self._count, self.rows * self.cols), WALLS, np.uint8)

    def share(self, grids: np.ndarray, shortcuts: Shortcuts) -> None:
        """Take the supplier's boards. This replaces `grids`, `shortcuts` and `encoder`."""
        self.first_own = len(grids)
        if self.has_room:
            runs = make_shortcuts(self._own_grids, self.cols).runs
            shortcuts = shortcuts._replace(runs=np.concatenate([shortcuts.runs, runs]))
            grids = np.concatenate([grids, self._own_grids])
            self._own_grids = grids[self.first_own :]
        self.grids, self.shortcuts = grids, shortcuts
        self.encoder = Encoder(self._observation, grids, self.rows, self.cols, self._count)

    def put(self, envs: np.ndarray, drawn: Drawn, states: np.ndarray) -> None:
        """Copy checked puzzles that fit into some environments' own rows, and into `states`."""
        changed = np.empty(len(envs), np.int64)
        store = self.grids, self.shortcuts.runs, self.first_own, self.rows, self.cols
        count = _put_puzzles(*store, *drawn.batch, envs, states, self._own_sizes, changed)
        self._own_boards[envs] = drawn.boards
        for row in changed[:count].tolist():
            self.encoder.forget_board(row)
        if count and self._remembered is not None:
            self.remember(self.grids[changed[:count]])

    def remember(self, grids: np.ndarray) -> None:
        """Keep boards that are or were in play, as `"state"` shows only their checksums."""
        if self._remembered is not None:
            self._remembered.update(grid.tobytes() for grid in grids)
            if len(self._remembered) > MOST_REMEMBERED:
                self._remembered = None

    def ever_held(self) -> np.ndarray:
        """Every grid that a `"state"` may have shown."""
        if self._remembered is None:  # Any checksum may be a forgotten board's.
            return self.grids[:0]
        former = np.frombuffer(b"".join(self._remembered), np.uint8).reshape(-1, self.rows * self.cols)
        return np.concatenate([self.grids[: self.first_own], former])

    def puzzle(self, state: np.void, shared: Board | None) -> Puzzle:
        """A state's puzzle, at its board's own size. `shared` is its board, if that is the supplier's."""
        board, env = shared, state["board"] - self.first_own
        if board is None:
            rows, cols = self._own_sizes[env].tolist()
            grid = self._own_grids[env].reshape(self.rows, self.cols)[:rows, :cols]
            board = self._own_boards[env] = self._own_boards[env] or Board(rows, cols, grid.tobytes())
        if board.cols != self.cols:
            state = with_size(np.array([state]), board.rows, board.cols)[0]
        return puzzle_of(state, board)

    def batch(self, states: np.ndarray) -> Batch:
        return Batch(self.grids, states)

    def __getstate__(self) -> dict[str, Any]:
        """Without what `share` makes."""
        return {
            name: value for name, value in vars(self).items() if name not in ("grids", "shortcuts", "encoder")
        }


@inline
def _copy_padded(source: np.ndarray, rows: int, cols: int, grid: np.ndarray, width: int) -> bool:
    """Closed cells fill the south and east. Returns whether the grid changed."""
    changes = np.uint8(0)
    if cols == width:  # One long loop is much quicker than one for each row.
        rows, cols, width = 1, rows * cols, len(grid)
    for row in range(len(grid) // width):
        filled = cols if row < rows else 0
        for col in range(filled):
            at, content = np.uint64(row * width + col), source[np.uint64(row * cols + col)]
            changes, grid[at] = np.uint8(changes | grid[at] ^ content), content
        for cell in range(row * width + filled, (row + 1) * width):
            changes, grid[cell] = np.uint8(changes | grid[cell] ^ WALLS), WALLS
    return bool(changes)


@kernel
def _put_puzzles(
    grids: np.ndarray,
    runs: np.ndarray,
    first_own: int,
    rows: int,
    cols: int,
    new_grids: np.ndarray,
    new_states: np.ndarray,
    envs: np.ndarray,
    states: np.ndarray,
    sizes: np.ndarray,
    changed: np.ndarray,
) -> int:
    """Lists the rows whose grid changed, and returns their number."""
    count = 0
    for index, env in enumerate(envs):
        states[env] = new_states[index]
        state, board = states[env], first_own + env
        own_rows, own_cols = widen(state.rows), widen(state.cols)
        sizes[env, 0], sizes[env, 1] = own_rows, own_cols
        if _copy_padded(new_grids[state.board], own_rows, own_cols, grids[board], cols):
            measure_runs(grids[board], cols, runs[board])
            changed[count] = board
            count += 1
        for color in range(MAX_ROBOTS):
            if state.cells[color] != ABSENT:
                state.cells[color] += state.cells[color] // own_cols * (cols - own_cols)
        state.goal += state.goal // own_cols * (cols - own_cols)
        state.board, state.rows, state.cols, state.checksum = board, rows, cols, NO_CHECKSUM
    return count
