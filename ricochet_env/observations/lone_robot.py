"""Where one robot can get while no other moves."""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import lowest_bit, opposite, widen, without_lowest_bit
from ricochet_env.jit.compiling import inline, subroutine
from ricochet_env.observations.stops import add_robot, copy_stops, find_stops, run_end
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of, offset, slide
from ricochet_env.rules.state import (
    ABSENT,
    BARRIER,
    EAST,
    MAX_CELLS,
    MAX_ROBOTS,
    MAX_SIDE,
    NORTH,
    SOUTH,
    WALLS,
    WEST,
    State,
)

# A queue entry has a byte each for the row, the column, and the axes used on the way there.
_COL, _AXES = 8, 16


class Scratch(NamedTuple):
    board_stops: np.ndarray
    stops: np.ndarray
    """The same with the other robots."""
    queue: np.ndarray

    @staticmethod
    def empty() -> "Scratch":
        board_stops, stops = np.zeros((2, 4, MAX_SIDE), np.int64)
        return Scratch(board_stops, stops, np.empty(MAX_CELLS + 1, np.int32))


@inline
def survey_board(grid: np.ndarray, state: State, scratch: Scratch) -> bool:
    """Call this before the searches on a board. Returns whether it has a barrier."""
    return find_stops(grid, widen(state.rows), widen(state.cols), scratch.board_stops)


@inline
def _place_of(state: State, cell: int) -> tuple[int, int]:
    row = widen(np.uint32(cell) // np.uint32(state.cols))
    return row, cell - row * widen(state.cols)


@inline
def _slide(
    grid: np.ndarray, state: State, stops: np.ndarray, color: int, row: int, col: int, direction: int
) -> tuple[int, int]:
    """Where a robot's slide from a cell ends: on that cell, if the move is illegal."""
    cols, (end_row, end_col) = widen(state.cols), run_end(stops, row, col, direction)
    if not grid[np.uint64(end_row * cols + end_col)] & BARRIER:
        return end_row, end_col
    home, state.cells[color] = state.cells[color], row * cols + col
    end = slide(grid, cols, state.cells, color, direction, state.barriers_stop)
    state.cells[color] = home
    return _place_of(state, end) if end >= 0 else (row, col)


@inline
def _try_slide(
    grid: np.ndarray,
    state: State,
    color: int,
    distances: np.ndarray,
    scratch: Scratch,
    entry: int,
    moves: int,
    direction: int,
    tail: int,
) -> int:
    """Queue where a slide ends, if that is new. Returns the queue's new tail."""
    row, col = _slide(grid, state, scratch.stops, color, entry & 0xFF, entry >> _COL & 0xFF, direction)
    end = np.uint64(row * widen(state.cols) + col)
    known = widen(distances[end])
    # It writes either way, as a branch here would be guessed wrong half of the time.
    distances[end] = min(known, moves)
    scratch.queue[np.uint64(tail)] = row | col << _COL | (entry >> _AXES | axis_of(direction)) << _AXES
    return tail + (moves < known)


@subroutine
def distances_from_robot(
    grid: np.ndarray, state: State, color: int, far: int, distances: np.ndarray, scratch: Scratch
) -> int:
    """The moves that a robot needs to rest on each cell, or `far`. The others stand still and block it.

    Returns the axes that one of its shortest ways to the goal uses, or 0 if that is `far`.
    """
    for cell in range(len(distances)):
        distances[cell] = far
    copy_stops(scratch.board_stops, scratch.stops)
    for other in range(MAX_ROBOTS):
        if other != color and state.cells[other] != ABSENT:
            row, col = _place_of(state, widen(state.cells[other]))
            add_robot(scratch.stops, row, col)
    row, col = _place_of(state, widen(state.cells[color]))
    scratch.queue[0], distances[state.cells[color]] = row | col << _COL, 0
    head, tail, goal_axes = 0, 1, 0
    while head < tail:
        entry = widen(scratch.queue[np.uint64(head)])
        cell = (entry & 0xFF) * widen(state.cols) + (entry >> _COL & 0xFF)
        goal_axes = entry >> _AXES if cell == state.goal else goal_axes
        moves = widen(distances[np.uint64(cell)]) + 1
        # Written out, since each direction then gets code of its own, without branches.
        tail = _try_slide(grid, state, color, distances, scratch, entry, moves, NORTH, tail)
        tail = _try_slide(grid, state, color, distances, scratch, entry, moves, EAST, tail)
        tail = _try_slide(grid, state, color, distances, scratch, entry, moves, SOUTH, tail)
        tail = _try_slide(grid, state, color, distances, scratch, entry, moves, WEST, tail)
        head += 1
    return goal_axes


@inline
def _mark(
    grid: np.ndarray, state: State, distances: np.ndarray, queue: np.ndarray, cell: int, moves: int, tail: int
) -> int:
    """Note a cell's distance, and queue it if that is new and a slide might end there."""
    at = np.uint64(cell)
    known = widen(distances[at])
    distances[at], queue[np.uint64(tail)] = min(known, moves), cell
    return tail + ((moves < known) & ((grid[at] & WALLS != 0) | state.barriers_stop))


@subroutine
def distances_to_goal(
    grid: np.ndarray, state: State, color: int, far: int, distances: np.ndarray, scratch: Scratch
) -> None:
    """The moves that a robot needs from each cell to the goal on an otherwise empty board, or `far`."""
    for cell in range(len(distances)):
        distances[cell] = far
    queue, cols, barriers_stop = scratch.queue, widen(state.cols), state.barriers_stop
    queue[0], distances[state.goal] = state.goal, 0
    head, tail = 0, 0 if grid[state.goal] & BARRIER else 1
    while head < tail:
        end = widen(queue[head])
        moves, (row, col) = widen(distances[end]) + 1, _place_of(state, end)
        head += 1
        arrivals = widen(grid[end]) & WALLS
        for arrival in range(4 * barriers_stop):
            arrivals |= (advance(grid, cols, end, arrival, color, barriers_stop)[0] == BLOCKED) << arrival
        while arrivals:
            arrival, arrivals = lowest_bit(arrivals), without_lowest_bit(arrivals)
            # Slides are reversible: every cell on the way back is one move from `end`.
            at, heading = end, opposite(arrival)
            last_row, last_col = run_end(scratch.board_stops, row, col, heading)
            last, stride = last_row * cols + last_col, offset(heading, cols)
            if not grid[last] & BARRIER:
                while at != last:
                    at += stride
                    tail = _mark(grid, state, distances, queue, at, moves, tail)
                continue
            while True:
                at, heading = advance(grid, cols, at, heading, color, barriers_stop)
                if at == BLOCKED:
                    break
                if not grid[at] & BARRIER:
                    tail = _mark(grid, state, distances, queue, at, moves, tail)
