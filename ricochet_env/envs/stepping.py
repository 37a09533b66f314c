"""The kernels that play and restart the episodes of many environments."""

from typing import NamedTuple

import numpy as np

from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.deck import Deck, deal_state
from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.play import is_solved, landing, play_move
from ricochet_env.rules.state import ABSENT, BARRIER, EAST, MAX_ROBOTS, NORTH, SOUTH, WALLS, WEST, State

NEXT_STEP, SAME_STEP, NO_AUTORESET = range(3)
NO_LIMIT = np.iinfo(np.int64).max
BAD_ACTION = -1

SLOT = np.dtype(
    [
        ("key", np.uint64),  # names this environment's endless stream of puzzles
        ("deals", np.uint64),  # how many of them it has used up
        ("steps", np.int64),
        ("origin", np.int32),  # which of the user's puzzles it plays
        ("barrier_rows", np.uint32),  # a bit for each row that has a barrier
        ("barrier_cols", np.uint32),
        ("colors", np.int8, MAX_ROBOTS),  # of the robots present, in action order; then ABSENT
    ],
    align=True,
)


class Supply(NamedTuple):
    """Where new puzzles come from: the deck, unless the pool has entries."""

    deck: Deck
    puzzles: np.ndarray
    """STATE: the user's own."""
    pool: np.ndarray
    """int32: the indices of those that may be drawn."""


class Games(NamedTuple):
    """The episodes in progress. All arrays but `grids` have a row per environment."""

    grids: np.ndarray
    states: np.ndarray
    slots: np.ndarray
    masks: np.ndarray
    """uint32 (envs, robots): a view of the int8 action masks, so that one store writes a robot's four."""


class Results(NamedTuple):
    """What the last step led to, for each environment."""

    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    restarted: np.ndarray
    """int64: the environments that got a new puzzle. `step_games` returns how many entries count."""
    final_states: np.ndarray
    """With SAME_STEP: how each entry of `restarted` ended."""
    final_masks: np.ndarray


class Terms(NamedTuple):
    autoreset: int
    max_steps: int
    move_reward: float
    win_reward: float


@inline
def _blocked_sides(grid: np.ndarray, state: State, cell: int) -> int:
    """A bit for each direction in which a wall or a robot is right beside a cell."""
    blocked = grid[np.uint16(cell)] & WALLS
    for other in range(MAX_ROBOTS):
        # An ABSENT robot, or one round the end of a row, only seems to be beside a cell across the border.
        gap = state.cells[other] - cell
        blocked |= (gap == -np.int64(state.cols)) << NORTH | (gap == 1) << EAST
        blocked |= (gap == state.cols) << SOUTH | (gap == -1) << WEST
    return int(blocked)


@helper
def _legal_past_barriers(grid: np.ndarray, state: State, slot: State, color: int, legal: int) -> int:
    """Of the directions that are open, drop those that a barrier makes illegal."""
    row, col = divmod(state.cells[color], state.cols)
    for direction in range(4):
        in_line = slot.barrier_rows >> row if direction & 1 else slot.barrier_cols >> col
        if in_line & legal >> direction & 1 and landing(grid, state, 4 * color + direction) < 0:
            legal ^= 1 << direction
    return legal


@inline
def _write_mask(grid: np.ndarray, state: State, slot: State, mask: np.ndarray) -> None:
    for robot in range(len(mask)):
        color, legal = slot.colors[robot], 0
        if color != ABSENT:
            # Only a barrier can make a move illegal that is able to set off.
            legal = WALLS ^ _blocked_sides(grid, state, state.cells[np.uint8(color)])
            if slot.barrier_rows:
                legal = _legal_past_barriers(grid, state, slot, color, legal)
        mask[robot] = legal * 0x00204081 & 0x01010101  # Spreads four bits over four little-endian bytes.


@helper
def _begin(grid: np.ndarray, state: State, slot: State, mask: np.ndarray) -> None:
    slot.steps = slot.barrier_rows = slot.barrier_cols = 0
    contents = np.uint8(0)
    for cell in range(len(grid)):
        contents = np.uint8(contents | grid[cell])
    if contents & BARRIER:
        for cell in range(len(grid)):
            if grid[cell] & BARRIER:
                slot.barrier_rows |= 1 << cell // state.cols
                slot.barrier_cols |= 1 << cell % state.cols
    present = 0
    for color in range(MAX_ROBOTS):
        slot.colors[color] = ABSENT
        if state.cells[color] != ABSENT:
            slot.colors[present] = color
            present += 1
    _write_mask(grid, state, slot, mask)


@helper
def _take_next(supply: Supply, states: np.ndarray, env: int, slot: State) -> None:
    generator = scramble(slot.key + slot.deals)
    slot.deals += np.uint64(1)
    if len(supply.pool):
        slot.origin = supply.pool[draw(generator, len(supply.pool))[1]]
        states[env] = supply.puzzles[slot.origin]
    else:
        deal_state(supply.deck, generator, states[env])


@kernel
def begin_games(supply: Supply, games: Games, envs: np.ndarray, deal: bool) -> None:
    """Start an episode in some environments: on their next puzzle, or else on the state that they hold."""
    for env in envs:
        state, slot = games.states[env], games.slots[env]
        if deal:
            _take_next(supply, games.states, env, slot)
        _begin(games.grids[state.board], state, slot, games.masks[env])


@kernel
def step_games(supply: Supply, games: Games, results: Results, terms: Terms, actions: np.ndarray) -> int:
    """Play an action in each environment. Returns how many restarted, or BAD_ACTION with nothing changed."""
    bad = False
    for env in range(len(actions)):
        bad |= np.uint64(actions[env]) >= np.uint64(4 * games.masks.shape[1])
    if bad:
        return BAD_ACTION
    restarts = 0
    for env in range(len(actions)):
        state, slot, mask = games.states[env], games.slots[env], games.masks[env]
        if terms.autoreset == NEXT_STEP and results.terminated[env] | results.truncated[env]:
            results.rewards[env] = 0.0
            results.terminated[env] = results.truncated[env] = False
        else:
            grid = games.grids[np.uint32(state.board)]
            color = slot.colors[np.uint8(actions[env] >> 2)]
            if color != ABSENT and play_move(grid, state, 4 * np.uint8(color) + (actions[env] & 3)):
                _write_mask(grid, state, slot, mask)
            slot.steps += 1
            won = results.terminated[env] = is_solved(state)
            out_of_time = results.truncated[env] = slot.steps >= terms.max_steps
            results.rewards[env] = terms.win_reward if won else terms.move_reward
            if terms.autoreset != SAME_STEP or not (won or out_of_time):
                continue
            results.final_states[restarts] = games.states[env]
            for robot in range(len(mask)):
                results.final_masks[restarts, robot] = mask[robot]
        results.restarted[restarts] = env
        restarts += 1
        _take_next(supply, games.states, env, slot)
        _begin(games.grids[state.board], state, slot, mask)
    return restarts
