"""The kernel that builds a random board and puts a goal and robots on it."""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.bits import opposite
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.puzzles.splits import board_key, hashed_split
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import (
    ABSENT,
    ANY_ROBOT,
    BACKSLASH,
    BARRIER,
    COLOR_SHIFT,
    EAST,
    MAX_CELLS,
    MAX_ROBOTS,
    NORTH,
    SLASH,
    SOUTH,
    WALLS,
    WEST,
    State,
)

WALL_STYLES = ("corners", "random", "faces")
_CORNERS, _RANDOM, _FACES = range(len(WALL_STYLES))
ANY_SPLIT = -1
MILLION = 1_000_000
TRIES = 20_000
"""How many boards may come to nothing before a puzzle is given up."""

# What is known of a cell while a board is built. A target's robot is added to _TARGET.
_PLAIN, _NEAR_A_CORNER, _CORNER, _TARGET = range(4)
_NORTH_OR_SOUTH, _EAST_OR_WEST = 1 << NORTH | 1 << SOUTH, 1 << EAST | 1 << WEST

# The generator's state, and then room for `board_key` and for a mark and a number for each cell.
SCRATCH = np.dtype(
    [
        ("chance", np.uint64),
        ("sums", np.uint64, 8),
        ("marks", np.uint8, MAX_CELLS),
        ("list", np.int16, MAX_CELLS),
    ]
)


class Recipe(NamedTuple):
    """A generator's settings. Each pair is a least and a greatest value, and shares are in millionths."""

    rows: tuple[int, int]
    cols: tuple[int, int]
    square: bool
    robots: tuple[int, int]
    style: int
    density: tuple[int, int]
    barrier_count: tuple[int, int]
    anywhere: bool
    vortex: int
    keeps_target_colors: bool
    barriers_stop: bool
    must_turn: bool
    split: int
    real_grids: np.ndarray
    """uint8 (boards, cells): the real boards to choose from."""
    real_targets: np.ndarray
    """int16 (boards, targets, 2): each target's cell and robot."""


@inline
def _below(scratch: State, bound: int) -> int:
    scratch.chance, number = draw(scratch.chance, bound)
    return number


@inline
def _within(scratch: State, ends: tuple[int, int]) -> int:
    return ends[0] + _below(scratch, ends[1] - ends[0] + 1)


@inline
def _share(count: int, millionths: int) -> int:
    return (count * millionths + MILLION // 2) // MILLION


@inline
def _add_wall(grid: np.ndarray, cols: int, cell: int, side: int) -> None:
    grid[cell] |= 1 << side
    grid[cell + offset(side, cols)] |= 1 << opposite(side)


@inline
def _lay_border(grid: np.ndarray, rows: int, cols: int) -> None:
    for cell in range(len(grid)):
        grid[cell] = 0
    for col in range(cols):
        grid[col] |= 1 << NORTH
        grid[(rows - 1) * cols + col] |= 1 << SOUTH
    for row in range(rows):
        grid[row * cols] |= 1 << WEST
        grid[row * cols + cols - 1] |= 1 << EAST


@subroutine
def _lay_random_walls(scratch: State, grid: np.ndarray, rows: int, cols: int, density: int) -> None:
    missing = _share(rows * (cols - 1) + cols * (rows - 1), density)
    while missing:
        cell, side = divmod(_below(scratch, 2 * rows * cols), 2)
        side = SOUTH if side else EAST
        if not grid[cell] >> side & 1:
            _add_wall(grid, cols, cell, side)
            missing -= 1


@inline
def _keep_corners_away(scratch: State, cols: int, cell: int) -> None:
    for row in range(-1, 2):
        for near in range(cell + row * cols - 1, cell + row * cols + 2):
            scratch.marks[near] = max(scratch.marks[near], _NEAR_A_CORNER)


@subroutine
def _lay_corners(scratch: State, grid: np.ndarray, rows: int, cols: int, density: int) -> bool:
    """As on a real board: a closed centre, walls across the border's lanes, and corners that do not touch."""
    if min(rows, cols) >= 12 and rows % 2 == 0 and cols % 2 == 0:
        for corner in range(4):
            cell = (rows // 2 - corner // 2) * cols + cols // 2 - corner % 2
            _keep_corners_away(scratch, cols, cell)
            for side in range(4):
                _add_wall(grid, cols, cell, side)
    for border in range(4):
        length, stride, side = (rows, cols, SOUTH) if border & 1 else (cols, 1, EAST)
        start = 0 if border < 2 else cols - 1 if border & 1 else (rows - 1) * cols
        margin, count = int(length >= 8), max(1, length // 8)
        places = length - 1 - 2 * margin
        for part in range(count):
            place = _within(scratch, (places * part // count, places * (part + 1) // count - 1))
            _add_wall(grid, cols, start + (margin + place) * stride, side)
    missing = max(1, _share(rows * cols, density))
    for _ in range(4 * rows * cols):
        cell = (1 + _below(scratch, rows - 2)) * cols + 1 + _below(scratch, cols - 2)
        if scratch.marks[cell] == _PLAIN:
            side = _below(scratch, 4)
            _add_wall(grid, cols, cell, side)
            _add_wall(grid, cols, cell, (side + 1) % 4)
            _keep_corners_away(scratch, cols, cell)
            scratch.marks[cell] = _CORNER
            missing -= 1
            if not missing:
                return True
    return False


@inline
def _is_open(grid: np.ndarray, cell: int) -> bool:
    return bool(grid[cell] & WALLS != WALLS and not grid[cell] & BARRIER)


@subroutine
def _choose_goal(recipe: Recipe, scratch: State, grid: np.ndarray, cells: int) -> int:
    """A cell, or ABSENT if none will do."""
    count = 0
    for cell in range(cells):
        suits = scratch.marks[cell] >= _CORNER
        if recipe.style == _RANDOM:
            suits = (grid[cell] & _NORTH_OR_SOUTH != 0) & (grid[cell] & _EAST_OR_WEST != 0)
        scratch.list[count] = cell
        count += (suits | recipe.anywhere) & _is_open(grid, cell)
    return int(scratch.list[_below(scratch, count)]) if count else ABSENT


@subroutine
def _place_pieces(recipe: Recipe, scratch: State, grid: np.ndarray, state: State, cells: int) -> bool:
    """The goal, then barriers and robots on distinct free cells. False if there is no room."""
    goal = state.goal = _choose_goal(recipe, scratch, grid, cells)
    robots = _within(scratch, recipe.robots)
    barriers = 0 if recipe.style == _FACES else _within(scratch, recipe.barrier_count)
    free = 0
    for cell in range(cells):
        scratch.list[free] = cell
        free += _is_open(grid, cell) & (scratch.marks[cell] < _CORNER) & (cell != goal)
    if goal == ABSENT or free < robots + barriers:
        return False
    for color in range(MAX_ROBOTS):
        state.cells[color], state.axes[color] = ABSENT, 0
    for piece in range(robots + barriers):
        pick = _below(scratch, free - piece)
        cell, scratch.list[pick] = scratch.list[pick], scratch.list[free - piece - 1]
        if piece < robots:
            state.cells[piece] = cell
        else:
            grid[cell] |= (SLASH if _below(scratch, 2) else BACKSLASH) | _below(scratch, 4) << COLOR_SHIFT

    printed = scratch.marks[goal] - _TARGET if recipe.keeps_target_colors else -1
    if printed == ANY_ROBOT or 0 <= printed < robots:
        state.goal_robot = printed
    elif printed < 0 and _below(scratch, MILLION) < recipe.vortex:
        state.goal_robot = ANY_ROBOT
    else:
        state.goal_robot = _below(scratch, robots)
    return True


@subroutine
def _try_to_build(recipe: Recipe, scratch: State, grid: np.ndarray, state: State) -> bool:
    """One try. For a real board, `state.board` is left with its number."""
    rows = _within(scratch, recipe.rows)
    cols = rows if recipe.square else _within(scratch, recipe.cols)
    state.rows, state.cols = rows, cols
    for cell in range(rows * cols):
        scratch.marks[cell] = _PLAIN
    if recipe.style == _FACES:
        board = state.board = _below(scratch, len(recipe.real_grids))
        for cell in range(rows * cols):
            grid[cell] = recipe.real_grids[board, cell]
        for target in recipe.real_targets[board]:
            scratch.marks[target[0]] = _TARGET + target[1]
        return _place_pieces(recipe, scratch, grid, state, rows * cols)
    _lay_border(grid, rows, cols)
    density = _within(scratch, recipe.density)
    if recipe.style == _RANDOM:
        _lay_random_walls(scratch, grid, rows, cols, density)
    elif not _lay_corners(scratch, grid, rows, cols, density):
        return False
    if recipe.split != ANY_SPLIT and hashed_split(board_key(grid, rows, cols, scratch.sums)) != recipe.split:
        return False
    return _place_pieces(recipe, scratch, grid, state, rows * cols)


@kernel
def build_puzzles(
    recipe: Recipe, scratches: np.ndarray, tickets: np.ndarray, grids: np.ndarray, states: np.ndarray
) -> bool:
    """Fill a grid and a state for each ticket. False if the recipe could not be met."""
    scratch = scratches[0]
    for row in range(len(tickets)):
        scratch.chance, state, tries = scramble(tickets[row]), states[row], 0
        while not _try_to_build(recipe, scratch, grids[row], state):
            tries += 1
            if tries == TRIES:
                return False
        state.barriers_stop, state.must_turn = recipe.barriers_stop, recipe.must_turn
    return True
