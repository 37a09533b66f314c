"""The kernels that play and restart the episodes of many environments."""

from typing import NamedTuple

import numpy as np

from ricochet_env.envs.lanes import Lanes, legal_directions, move_robot, runs_of
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.deck import Deck, deal_state
from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.play import is_solved
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, State

NEXT_STEP, SAME_STEP, NO_AUTORESET = range(3)
NO_LIMIT = np.iinfo(np.int64).max
BAD_ACTION = -1

SLOT = np.dtype(
    [
        ("key", np.uint64),  # names this environment's endless stream of puzzles
        ("deals", np.uint64),  # how many of them it has used up
        ("steps", np.int64),
        ("origin", np.int32),  # which of the user's puzzles it plays
        ("runs", np.int32, MAX_ROBOTS),  # in action order: each robot's entry of `Lanes.runs`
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
    """The episodes in progress. All arrays but the boards' have a row per environment."""

    grids: np.ndarray
    lanes: Lanes
    states: np.ndarray
    slots: np.ndarray
    masks: np.ndarray
    """int32 (envs, robots): a view of the int8 action masks, so that one store writes a robot's four."""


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
def _write_mask(games: Games, env: int) -> None:
    state, slot = games.states[env], games.slots[env]
    for robot in range(games.masks.shape[1]):
        color, legal = slot.colors[robot], 0
        if color != ABSENT:
            legal = legal_directions(games.lanes, games.grids, state, color, slot.runs[robot])
        games.masks[env, robot] = legal


@inline
def _play(games: Games, env: int, action: int) -> None:
    state, slot, robot = games.states[env], games.slots[env], np.uint8(action >> 2)
    color = slot.colors[robot]
    if color != ABSENT:
        move_robot(games.lanes, games.grids, state, color, slot.runs[robot], action & 3)
        slot.runs[robot] = runs_of(games.lanes, state, color)


@inline
def _has_won(state: State) -> bool:
    occupied = False  # It seldom is, and this finds out without a branch.
    for color in range(MAX_ROBOTS):
        occupied |= state.cells[color] == state.goal
    return occupied and is_solved(state)


@helper
def _begin(games: Games, env: int) -> None:
    state, slot = games.states[env], games.slots[env]
    slot.steps = present = 0
    for color in range(MAX_ROBOTS):
        slot.colors[color] = ABSENT
        if state.cells[color] != ABSENT:
            slot.colors[present], slot.runs[present] = color, runs_of(games.lanes, state, color)
            present += 1
    _write_mask(games, env)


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
        if deal:
            _take_next(supply, games.states, env, games.slots[env])
        _begin(games, env)


@kernel
def step_games(supply: Supply, games: Games, results: Results, terms: Terms, actions: np.ndarray) -> int:
    """Play an action in each environment. Returns how many restarted, or BAD_ACTION with nothing changed."""
    bad = False
    for env in range(len(actions)):
        bad |= (actions[env] < 0) | (actions[env] >= 4 * games.masks.shape[1])
    if bad:
        return BAD_ACTION
    # Moving has a short loop of its own, so that the cache misses of many environments overlap.
    for env in range(len(actions)):
        _play(games, env, actions[env])
    restarts = 0
    for env in range(len(actions)):
        state, slot = games.states[env], games.slots[env]
        if terms.autoreset == NEXT_STEP and results.terminated[env] | results.truncated[env]:
            results.rewards[env] = 0.0  # The move is forgotten with the old episode.
            results.terminated[env] = results.truncated[env] = False
        else:
            _write_mask(games, env)
            slot.steps += 1
            won = results.terminated[env] = _has_won(state)
            out_of_time = results.truncated[env] = slot.steps >= terms.max_steps
            results.rewards[env] = terms.win_reward if won else terms.move_reward
            if terms.autoreset != SAME_STEP or not (won or out_of_time):
                continue
            results.final_states[restarts] = games.states[env]
            for robot in range(games.masks.shape[1]):
                results.final_masks[restarts, robot] = games.masks[env, robot]
        results.restarted[restarts] = env
        restarts += 1
        _take_next(supply, games.states, env, slot)
        _begin(games, env)
    return restarts
