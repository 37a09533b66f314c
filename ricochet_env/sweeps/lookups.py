"""Reading a finished sweep: a position's length, move values and plan, and the n-th position of a length."""

from typing import Any, NamedTuple

import numpy as np

from ricochet_env.jit.bits import direction_of, lowest_bit, robot_of, widen, without_lowest_bit
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import is_solved
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, MAX_ROBOTS, State
from ricochet_env.sweeps.bitboards import (
    FULL_ROW,
    SIDE,
    WORDS,
    Vector,
    count_by_row,
    load,
    prefetch,
    row_of,
    total_of,
)
from ricochet_env.sweeps.geometry import (
    RANK_MASK,
    RANKS,
    WALLED_IN,
    Layout,
    free_cells,
    less_rank,
    strip_start,
)

NO_SOLUTION = -1
ELSEWHERE = -2
"""For a position with another board, goal, rule or number of robots."""
HAS_WALLED_IN_ROBOT = -3

TRIAL = np.dtype([(name, np.int64) for name in ("step", "tried", "move", "end", "bit")])
"""How far a plan has got, and the move that is being tried as its next."""

_LOOK_AHEAD = 32  # positions whose bits are fetched from memory together


class Stored(NamedTuple):
    layout: Layout
    planes: np.ndarray
    """uint64 (planes, words): a bitboard for each trio and each bit of the lengths' Gray code."""
    totals: np.ndarray
    """int64 (lengths × strips,): how many positions there are up to and with each length and strip."""
    longest: int
    grid: np.ndarray
    states: np.ndarray
    """STATE (1,): the puzzle that was swept."""
    slides: np.ndarray
    """`Slides.by_mover`."""


@inline
def _same_board(stored: Stored, grid: np.ndarray) -> bool:
    changes = np.uint8(0)
    for cell in range(min(len(grid), len(stored.grid))):
        changes = np.uint8(changes | grid[cell] ^ stored.grid[cell])
    return not changes


@inline
def _game_of(state: State) -> int:
    """Equal for the states of one sweep, if their boards are."""
    game = (widen(state.goal) << 8 | widen(state.rows)) << 8 | widen(state.cols)
    game = (game << 1 | state.must_turn) << 1 | (state.goal_robot == ANY_ROBOT)
    game <<= 3
    for color in range(MAX_ROBOTS):
        game += state.cells[color] == ABSENT
    return game


@inline
def _locate(layout: Layout, state: State) -> int:
    """A position's bit in a plane, or HAS_WALLED_IN_ROBOT. Under the vortex, any robot does as finisher."""
    finisher, helpers = ABSENT, 0
    low = middle = high = RANKS
    for color in range(MAX_ROBOTS):
        cell = widen(state.cells[color])
        if cell == ABSENT:
            continue
        rank = layout.rank_of[np.uint64(cell)]
        if rank == WALLED_IN:
            return HAS_WALLED_IN_ROBOT
        if color == state.goal_robot or (state.goal_robot == ANY_ROBOT and finisher == ABSENT):
            finisher = cell
        else:
            low, middle, high = min(low, rank), min(middle, max(low, rank)), min(high, max(middle, rank))
            helpers += 1
    phantom = len(layout.cell_at) - helpers  # The first one has the rank after the open cells.
    low = low if helpers > 0 else phantom
    middle = middle if helpers > 1 else phantom + 1
    high = high if helpers > 2 else phantom + 2
    return int(SIDE * SIDE * (strip_start(layout, middle, high) + low) + layout.square_of[finisher])


@inline
def _fetch(planes: np.ndarray, bit: int) -> None:
    for plane in range(len(planes)):
        prefetch(planes, plane * planes.shape[1] + (bit >> 6))


@inline
def _length_at(planes: np.ndarray, bit: int) -> int:
    length = 0
    for plane in range(len(planes) - 1, -1, -1):  # from Gray code, the highest bit first
        length = (
            length << 1
            | (length ^ int(np.int64(planes[np.uint64(plane), np.uint64(bit >> 6)])) >> (bit & 63)) & 1
        )
    return length


@kernel
def read_lengths(stored: Stored, grids: np.ndarray, states: np.ndarray, lengths: np.ndarray) -> None:
    """Fill int64 `lengths`: an optimal length, NO_SOLUTION, ELSEWHERE or HAS_WALLED_IN_ROBOT."""
    planes, game, board, same_board = stored.planes, _game_of(stored.states[0]), -1, False
    for first in range(0, len(states), _LOOK_AHEAD):
        rows = range(first, min(first + _LOOK_AHEAD, len(states)))
        for row in rows:
            if states[row].board != board:
                board = widen(states[row].board)
                same_board = _same_board(stored, grids[board])
            belongs = same_board and _game_of(states[row]) == game
            bit = lengths[row] = _locate(stored.layout, states[row]) if belongs else ELSEWHERE
            if bit >= 0:
                _fetch(planes, bit)
        for row in rows:
            bit = lengths[row]
            if bit >= 0:
                length = _length_at(planes, bit)
                lengths[row] = length if length <= stored.longest else NO_SOLUTION
            elif bit == HAS_WALLED_IN_ROBOT and is_solved(states[row]):
                lengths[row] = 0


@inline
def _bit_after(stored: Stored, state: State, move: int) -> tuple[int, int]:
    """Where a move ends, and the position's bit then; both negative if the move is illegal."""
    layout, color, direction = stored.layout, robot_of(move), direction_of(move)
    start, slide = widen(state.cells[color]), 0
    if start == ABSENT:
        return ABSENT, ABSENT
    rank = np.uint64(layout.rank_of[np.uint64(start)])
    for blocker in range(MAX_ROBOTS):
        if state.cells[blocker] != ABSENT:
            other = np.uint64(layout.rank_of[np.uint64(state.cells[blocker])])
            slide = max(slide, widen(stored.slides[rank, np.uint64(direction), other]))
    end = layout.cell_at[np.uint64(slide & RANK_MASK)]
    if end == start:
        return ABSENT, ABSENT
    state.cells[color] = end
    bit = _locate(layout, state)
    state.cells[color] = start
    return end, bit


@kernel
def read_move_values(stored: Stored, states: np.ndarray, bits: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` as `Sweep.move_values` does. No robot may be walled in, and `bits` is scratch (2, 20)."""
    for row in range(len(states) + 1):  # A row's bits are fetched while those of the last are read.
        for move in range(MOVE_CODES):
            if row < len(states):
                bit = bits[row & 1, move] = _bit_after(stored, states[row], move)[1]
                if bit >= 0:
                    _fetch(stored.planes, bit)
            if row and bits[~row & 1, move] >= 0:
                length = _length_at(stored.planes, bits[~row & 1, move])
                values[row - 1, move] = 1 + length if length <= stored.longest else NO_SOLUTION


@inline
def _try_next(stored: Stored, state: State, trial: Any, candidates: int) -> bool:
    """Go on to the next legal move, if there is one, and start to fetch the length after it.

    The finisher is tried first, since its bits are in the cache.
    """
    while trial.tried < MOVE_CODES:
        trial.move = (4 * widen(state.goal_robot) + trial.tried) % MOVE_CODES
        trial.tried += 1
        if candidates >> trial.move & 1:
            trial.end, trial.bit = _bit_after(stored, state, trial.move)
            if trial.bit >= 0:
                _fetch(stored.planes, trial.bit)
                return True
    return False


@kernel
def play_plans(
    stored: Stored,
    states: np.ndarray,
    lengths: np.ndarray,
    first_moves: np.ndarray,
    trials: np.ndarray,
    plans: np.ndarray,
) -> None:
    """Play each state to the goal, and write down its moves. `trials` has a zeroed TRIAL for each.

    Several states take turns, so that none waits for memory. No robot may be walled in.
    """
    for first in range(0, len(states), _LOOK_AHEAD):
        rows, busy = range(first, min(first + _LOOK_AHEAD, len(states))), 0
        for row in rows:
            busy |= _try_next(stored, states[row], trials[row], widen(first_moves[row])) << row - first
        while busy:
            waiting = busy
            while waiting:
                row, waiting = first + lowest_bit(waiting), without_lowest_bit(waiting)
                state, trial = states[row], trials[row]
                left = _length_at(stored.planes, trial.bit)
                if left == lengths[row] - trial.step - 1:
                    state.cells[robot_of(trial.move)], plans[row, trial.step] = trial.end, trial.move
                    trial.step, trial.tried = trial.step + 1, 0
                if trial.step == lengths[row] or not _try_next(stored, state, trial, -1):
                    busy ^= 1 << row - first


@inline
def _cells_at_length(stored: Stored, trio: int, free: Vector, length: int) -> Vector:
    code = length ^ length >> 1
    for plane in range(len(stored.planes)):
        bits = load(stored.planes, plane * stored.planes.shape[1] + WORDS * trio)
        free &= bits ^ (0 if code >> plane & 1 else FULL_ROW)
    return free


@inline
def _nth_cell(cells: Vector, number: int, cols: int) -> int:
    for row in range(SIDE):
        bits = row_of(cells, row)
        for col in range(SIDE if bits else 0):
            number -= bits >> col & 1
            if number < 0:
                return row * cols + col
    return ABSENT


@inline
def _place_robots(state: State, finisher: int, helpers: tuple[int, int, int], generator: np.uint64) -> None:
    """Give the cells to the state's robots. Those that may swap places do so at random."""
    taken, swappable = 0, 0  # `swappable` lists their colours, three bits each.
    for color in range(MAX_ROBOTS):
        if state.cells[color] == ABSENT:
            continue
        if color == state.goal_robot:
            state.cells[color] = finisher
            continue
        # Under the vortex the finisher's cell is shared out too, as the first.
        place = taken - (state.goal_robot == ANY_ROBOT)
        state.cells[color] = finisher if place < 0 else helpers[place]
        swappable |= color << 3 * taken
        taken += 1
        generator, pick = draw(generator, taken)
        other = swappable >> 3 * pick & 7
        state.cells[color], state.cells[other] = state.cells[other], state.cells[color]


@kernel
def find_positions(
    stored: Stored,
    numbers: np.ndarray,
    order: np.ndarray,
    tickets: np.ndarray,
    states: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """The positions with some numbers, counted from the shortest. Tickets decide the robots' colours.

    It takes the rows in `order`, and is twice as quick if that sorts the numbers.
    """
    layout, totals = stored.layout, stored.totals
    last_rank = len(layout.cell_at) - 1
    for turn in range(len(order)):
        row = order[turn]
        first, last = 0, len(totals) - 1
        while first < last:
            half = (first + last) // 2
            first, last = (half + 1, last) if totals[half] <= numbers[row] else (first, half)
        length, strip = divmod(first, len(layout.strips))
        middle, high = layout.strips[strip, 0], layout.strips[strip, 1]
        start, room = strip_start(layout, middle, high), free_cells(layout, middle, high)
        # Walk into the strip from its nearer end.
        ahead, behind = numbers[row] - (totals[first - 1] if first else 0), totals[first] - 1 - numbers[row]
        low, step, left = (layout.first_low, 1, ahead) if ahead <= behind else (middle - 1, -1, behind)
        while True:
            cells = _cells_at_length(stored, start + low, less_rank(layout, room, low), length)
            count = total_of(count_by_row(cells))
            if left < count:
                break
            low, left = low + step, left - count
        states[row], lengths[row] = stored.states[0], length
        finisher = _nth_cell(cells, left if step == 1 else count - 1 - left, widen(states[row].cols))
        at = layout.cell_at  # A phantom's cell is never used, so any will do.
        helpers = at[min(low, last_rank)], at[min(middle, last_rank)], at[min(high, last_rank)]
        _place_robots(states[row], finisher, helpers, scramble(tickets[row]))


@kernel
def shuffle_numbers(key: np.uint64, total: int, numbers: np.ndarray) -> None:
    """Fill `numbers` from 0 to `total - 1` in a random order, and then in another, and so on."""
    half_bits = 1
    while 1 << 2 * half_bits < total:
        half_bits += 1
    mask = (1 << half_bits) - 1
    for row in range(len(numbers)):
        lap, number = divmod(row, total)
        lap_key = scramble(key + np.uint64(lap))
        while True:  # A Feistel network permutes a larger range, and is applied until it lands in ours.
            left, right = number >> half_bits, number & mask
            for turn in range(24):
                noise = int(np.int64(scramble(lap_key + np.uint64(right << 8 | turn))))
                left, right = right, left + noise & mask
            number = left << half_bits | right
            if number < total:
                break
        numbers[row] = number
