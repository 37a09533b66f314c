"""Many packed puzzles, and checking them.

Kernels trust their arrays, so every public function that takes a `Batch` calls `check_batch` first.
Its cost grows with the states and not with the grids, of which it reads only those in use.
"""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.jit.bits import widen
from ricochet_env.jit.compiling import entry_point, inline, kernel
from ricochet_env.rules.chance import scramble
from ricochet_env.rules.errors import PuzzleError, brief
from ricochet_env.rules.state import (
    ABSENT,
    ANY_ROBOT,
    BARRIER,
    BOTH_AXES,
    EAST,
    MAX_CELLS,
    MAX_ROBOTS,
    MAX_SIDE,
    NO_CHECKSUM,
    NORTH,
    SOUTH,
    STATE,
    WALLS,
    WEST,
    State,
)

_HOW_TO_SPLIT = "Take rows with batch.take(rows), and join batches with Batch.join(batches)"
_FAULTS = (
    "",
    f"rows and cols must be from 2 to {MAX_SIDE}, not {{rows}} and {{cols}}",
    "the goal, cell {goal}, is off the {rows}×{cols} board",
    "a robot is off the {rows}×{cols} board: cells are {cells}, and an absent robot's must be -1",
    "two robots share a cell: cells are {cells}, and an absent robot's must be -1",
    "goal_robot is {goal_robot}, but there is no such robot: cells are {cells}",
    "axes must be from 0 to 3, not {axes}",
    f"board {{board}} is not a row of the grids. {_HOW_TO_SPLIT}",
    f"a {{rows}}×{{cols}} board does not fit in a row of the grids. {_HOW_TO_SPLIT}",
    f"this state was made for another board than the one it is given. {_HOW_TO_SPLIT}. "
    "If you changed its board on purpose, set states['checksum'] = 0",
    "grid {board} is no {rows}×{cols} board: it needs a border, each wall marked on both of its sides, "
    "and at most one slant in a cell",
    "a robot stands on a barrier: cells are {cells}",
)
(
    _SOUND,
    _BAD_SIZE,
    _GOAL_OFF_BOARD,
    _ROBOT_OFF_BOARD,
    _SHARED_CELL,
    _NO_FINISHER,
    _BAD_AXES,
    _NO_GRID,
    _GRID_TOO_SMALL,
    _OTHER_BOARD,
    _BAD_GRID,
    _ON_BARRIER,
) = range(len(_FAULTS))

# Users store states, so the checksum of a board must never change.
_CELL_WEIGHTS = np.frombuffer(hashlib.shake_128(b"board checksum").digest(4 * MAX_CELLS), "<u4").astype("u4")
_NO_GRIDS = np.empty((0, 0), np.uint8)
_GIVEN_FIELDS = [name for name in STATE.names or () if name != "checksum"]


class Batch(NamedTuple):
    """Many puzzles, which may share boards.

    It is a pair of arrays, so `len` and slices see those two. Use `size`, `take` and `join` for the puzzles.
    """

    grids: np.ndarray
    """uint8 (boards, cells), padded to the largest board."""
    states: np.ndarray
    """STATE (puzzles,)."""

    @property
    def size(self) -> int:
        """The number of puzzles."""
        return len(self.states)

    def take(self, rows: Any) -> "Batch":
        """Copies of some puzzles, chosen by an index, a slice, a list or a mask. The grids are shared."""
        try:
            states = self.states[rows]
        except (IndexError, KeyError, ValueError) as error:
            raise PuzzleError(f"rows: {error}") from None
        if states.dtype != self.states.dtype:
            raise PuzzleError("rows: expected an index, a slice, a list of indices or a mask")
        return Batch(self.grids, np.asarray(states).flatten())

    @staticmethod
    def join(batches: "Iterable[Batch]") -> "Batch":
        """The puzzles of several batches, in order. Each board in use is stored once, as `pack` does."""
        if isinstance(batches, Batch) or not isinstance(batches, Iterable):
            raise PuzzleError(f"batches: expected a list of batches, got {type(batches).__name__}")
        numbers: dict[bytes, int] = {}
        parts = [np.empty(0, STATE)]
        for grids, states in map(check_batch, batches):
            boards, indices = distinct_boards(states)
            contents = (grids[board, : rows * cols].tobytes() for board, rows, cols in boards)
            parts.append(states.copy())
            rows = np.array([numbers.setdefault(grid, len(numbers)) for grid in contents])
            parts[-1]["board"] = rows[indices]
        return with_checksums(stack_grids(numbers), np.concatenate(parts, dtype=STATE))


@inline
def _checksum(grid: np.ndarray, cells: int) -> int:
    """1 to 65,535. Closed cells add nothing, so a board keeps its checksum when rows pad it."""
    total = np.uint32(0)
    for cell in range(cells):
        total = np.uint32(total + np.uint32(grid[cell] ^ WALLS) * _CELL_WEIGHTS[cell])
    return int(np.int64(scramble(np.uint64(total)) % np.uint64(0xFFFF))) + 1


@inline
def _is_board(grid: np.ndarray, cells: int, cols: int) -> bool:
    """Whether the border is whole, both sides of each wall agree, and no cell has two slants."""
    # The loops have no early exit, and unsigned indices, so that they become a few vector instructions.
    faults = np.uint8(0)
    for cell in range(cells):
        faults = np.uint8(faults | (np.uint8(grid[cell] & BARRIER) == BARRIER))
    for cell in range(cells - 1):  # A row's last cell and the next row's first both face the border.
        east, west = np.uint8(grid[cell] >> EAST), np.uint8(grid[np.uint64(cell + 1)] >> WEST)
        faults = np.uint8(faults | east ^ west)
    for cell in range(cells - cols):
        south, north = np.uint8(grid[cell] >> SOUTH), np.uint8(grid[np.uint64(cell + cols)] >> NORTH)
        faults = np.uint8(faults | south ^ north)
    border = grid[cells - 1] >> EAST
    for col in range(cols):
        border &= grid[col] >> NORTH & grid[np.uint64(cells - cols + col)] >> SOUTH
    for first in range(0, cells, cols):
        border &= grid[np.uint64(first)] >> WEST
    return bool(border & 1 and not faults & 1)


@inline
def _fault_of(state: State) -> int:
    """What is wrong with a state, as far as that shows without its grid."""
    if not (2 <= state.rows <= MAX_SIDE and 2 <= state.cols <= MAX_SIDE):
        return _BAD_SIZE
    cells = widen(state.rows) * widen(state.cols)
    if not 0 <= state.goal < cells:
        return _GOAL_OFF_BOARD
    finishers = 0
    for color in range(MAX_ROBOTS):
        cell = state.cells[color]
        if state.axes[color] > BOTH_AXES:
            return _BAD_AXES
        if cell != ABSENT:
            if not 0 <= cell < cells:
                return _ROBOT_OFF_BOARD
            for other in range(color):
                if state.cells[other] == cell:
                    return _SHARED_CELL
            finishers += (state.goal_robot == color) | (state.goal_robot == ANY_ROBOT)
    return _SOUND if finishers else _NO_FINISHER


@kernel
def _first_fault(grids: np.ndarray, states: np.ndarray, with_grids: bool) -> tuple[int, int]:
    """The first unsound state's row, and its fault."""
    last_board, checksum, is_board = (-1, 0, 0), 0, False
    for row in range(len(states)):
        state = states[row]
        fault = _fault_of(state)
        if fault != _SOUND:
            return row, fault
        if not with_grids:
            continue
        cells, cols = widen(state.rows) * widen(state.cols), widen(state.cols)
        if not 0 <= state.board < len(grids):
            return row, _NO_GRID
        if cells > grids.shape[1]:
            return row, _GRID_TOO_SMALL
        grid = grids[state.board]
        if (widen(state.board), cells, cols) != last_board:
            last_board = widen(state.board), cells, cols
            checksum, is_board = _checksum(grid, cells), _is_board(grid, cells, cols)
        if state.checksum != NO_CHECKSUM and state.checksum != checksum:
            return row, _OTHER_BOARD
        if not is_board:
            return row, _BAD_GRID
        for color in range(MAX_ROBOTS):
            if state.cells[color] != ABSENT and grid[state.cells[color]] & BARRIER:
                return row, _ON_BARRIER
    return 0, _SOUND


@kernel
def _write_checksums(grids: np.ndarray, states: np.ndarray) -> None:
    for row in range(len(states)):
        state = states[row]
        cells = widen(state.rows) * widen(state.cols)
        fits = 0 <= state.board < len(grids) and cells <= min(grids.shape[1], MAX_CELLS)
        state.checksum = _checksum(grids[state.board], cells) if fits else NO_CHECKSUM


def check_batch(batch: Batch) -> Batch:
    """The batch with its arrays laid out as kernels need them, which seldom takes a copy.

    Raises:
        PuzzleError: If a state is no valid puzzle, or belongs to another board than the one it points to.
    """
    if not isinstance(batch, Batch):
        raise PuzzleError(
            f"batch: expected a Batch, such as ricochet_env.rules.pack(puzzles) gives, got "
            f"{type(batch).__name__}. {_HOW_TO_SPLIT}"
        )
    grids, states = _as_grids(batch.grids), _as_states("batch.states", batch.states)
    _refuse_faults("batch.states", grids, states, True)
    return batch if grids is batch.grids and states is batch.states else Batch(grids, states)


def check_states(states: np.ndarray) -> np.ndarray:
    """As much of `check_batch` as can be done without the grids."""
    states = _as_states("states", states)
    _refuse_faults("states", _NO_GRIDS, states, False)
    return states


def with_checksums(grids: np.ndarray, states: np.ndarray) -> Batch:
    """A batch of arrays that we have just made. It writes each board's checksum into `states`."""
    entry_point(_write_checksums, grids, states)(grids, states)
    return Batch(grids, states)


def stack_grids(boards: Iterable[bytes]) -> np.ndarray:
    """uint8 (boards, cells): the grids, padded to the largest."""
    boards = list(boards)
    width = max(map(len, boards), default=1)
    joined = bytearray().join(board.ljust(width, b"\0") for board in boards)
    return np.frombuffer(joined, np.uint8).reshape(-1, width)


def distinct_boards(states: np.ndarray) -> tuple[list[tuple[int, int, int]], np.ndarray]:
    """The (board, rows, cols) in use, in order of first use, and each state's index into that list."""
    names = states["board"].astype(np.int64) << 16 | states["rows"].astype(np.int64) << 8 | states["cols"]
    _, firsts, indices = np.unique(names, return_index=True, return_inverse=True)
    boards = states[["board", "rows", "cols"]][np.sort(firsts)].tolist()
    return boards, np.argsort(np.argsort(firsts))[indices]


def _refuse_faults(field: str, grids: np.ndarray, states: np.ndarray, with_grids: bool) -> None:
    row, fault = entry_point(_first_fault, grids, states, with_grids)(grids, states, with_grids)
    if fault != _SOUND:
        values = {name: states[name][row].tolist() for name in _GIVEN_FIELDS}
        raise PuzzleError(f"{field}[{row}]: {_FAULTS[fault].format(**values)}")


def _as_grids(grids: Any) -> np.ndarray:
    if not isinstance(grids, np.ndarray) or grids.ndim != 2 or grids.dtype.kind not in "iu":
        raise PuzzleError(f"batch.grids: expected a uint8 array (boards, cells), got {_describe(grids)}")
    if grids.dtype != np.uint8 and (grids.astype(np.uint8) != grids).any():
        raise PuzzleError("batch.grids: expected bytes, but some numbers are outside 0 to 255")
    return _laid_out(grids, np.dtype(np.uint8))


def _as_states(field: str, states: Any) -> np.ndarray:
    if isinstance(states, np.ndarray) and states.ndim == 1:
        if states.dtype == STATE:
            return _laid_out(states, STATE)
        # Stored states may have the same fields in another layout, or no checksum.
        if set(_GIVEN_FIELDS) <= set(names := states.dtype.names or ()):
            converted = np.zeros(len(states), STATE)
            for name in (name for name in STATE.names or () if name in names):
                fits = states[name].shape == converted[name].shape and states[name].dtype.kind in "biu"
                if fits:
                    converted[name] = states[name]
                if not fits or (converted[name] != states[name]).any():
                    raise PuzzleError(f"{field}: {name} does not fit its type, {STATE[name]}")
            return converted
    raise PuzzleError(
        f"{field}: expected a one-dimensional array of STATE records, got {_describe(states)}. "
        "For a single row, use batch.take(row)"
    )


def _laid_out(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Numba would compile every kernel again for an array that is strided or read-only."""
    if type(array) is np.ndarray and array.flags.carray and array.dtype is dtype:
        return array
    return np.require(array, dtype, ["C", "A", "W", "E"]).view(dtype)


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"shape {value.shape} and dtype {'of records' if value.dtype.names else value.dtype}"
    return brief(value)
