"""The kernels that play and restart the episodes of many environments."""

from typing import NamedTuple

import numpy as np

from ricochet_env.envs.rounds import other_chips, turn_over_chip
from ricochet_env.envs.shortcuts import Shortcuts, legal_directions, move_robot, runs_of
from ricochet_env.jit.bits import direction_of, robot_of
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.chance import draw, scramble
from ricochet_env.rules.deck import Deck, deal_state
from ricochet_env.rules.play import is_solved
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, STATE, State

NEXT_STEP, SAME_STEP, NO_AUTORESET = range(3)
NO_LIMIT = np.iinfo(np.int64).max
BAD_ACTION = -1
NO_LEVEL = -1

SLOT = np.dtype(
    [
        ("key", np.uint64),  # names this environment's endless stream of puzzles
        ("deals", np.uint64),  # how many of them it has used up
        ("steps", np.int64),
        ("level", np.int32),  # which puzzle of a list it plays
        ("chips", np.int32),  # with rounds: a bit for each target that is still to come
        ("runs", np.int32, MAX_ROBOTS),  # in action order: each robot's entry of `Shortcuts.runs`
        ("colors", np.int8, MAX_ROBOTS),  # of the robots present, in action order; then ABSENT
    ],
    align=True,
)


class Supply(NamedTuple):
    """Where the kernels take new puzzles from: the levels, or else the deck, or else nowhere."""

    deck: Deck
    puzzles: np.ndarray
    """STATE: a list of puzzles."""
    levels: np.ndarray
    """int32: the numbers of those that may be drawn."""
    shares: np.ndarray
    """float64: the chance of each level and of those before it. If this is empty, all are alike."""
    rounds: bool = False
    """Whether a dealt episode goes on through all the targets of its board."""


_NO_DECK = Deck(
    np.empty((0, 0), np.uint8), np.empty((0, 0), bool), np.empty((0, 0, 2), np.int16), 0, 0, False, False
)
NOTHING_TO_SUPPLY = Supply(_NO_DECK, np.empty(0, STATE), np.empty(0, np.int32), np.empty(0))


class Games(NamedTuple):
    """The episodes in progress. All arrays but the boards' have a row per environment."""

    grids: np.ndarray
    shortcuts: Shortcuts
    states: np.ndarray
    slots: np.ndarray
    masks: np.ndarray
    """int32 (envs, robots): a view of the int8 action masks, so that one store writes a robot's four."""
    solved: np.ndarray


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
    won_round: np.ndarray
    """With rounds: whether the step took a chip that was not the last."""


class Episodes(NamedTuple):
    """All the arrays that stepping reads and writes, each with a row per environment."""

    states: np.ndarray
    slots: np.ndarray
    masks: np.ndarray
    solved: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    restarted: np.ndarray
    final_states: np.ndarray
    final_masks: np.ndarray
    won_round: np.ndarray

    @staticmethod
    def empty(count: int, robots: int) -> "Episodes":
        mask = np.dtype((np.int8, 4 * robots))
        kinds = STATE, SLOT, mask, bool, np.int64, np.float64, bool, bool, np.int64, STATE, mask, bool
        return Episodes(*(np.zeros(count, kind) for kind in kinds))

    def games(self, grids: np.ndarray, shortcuts: Shortcuts) -> Games:
        return Games(grids, shortcuts, self.states, self.slots, self.masks.view(np.int32), self.solved)

    def results(self) -> Results:
        finals = self.restarted, self.final_states, self.final_masks.view(np.int32)
        return Results(self.rewards, self.terminated, self.truncated, *finals, self.won_round)


class StepRules(NamedTuple):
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
            legal = legal_directions(games.shortcuts, games.grids, state, color, slot.runs[robot])
        games.masks[env, robot] = legal


@inline
def _play(games: Games, env: int, action: int) -> None:
    state, slot, robot = games.states[env], games.slots[env], np.uint8(robot_of(action))
    color = slot.colors[robot]
    if color != ABSENT:
        move_robot(games.shortcuts, games.grids, state, color, slot.runs[robot], direction_of(action))
        slot.runs[robot] = runs_of(games.shortcuts, state, color)


@inline
def _has_won(state: State) -> bool:
    occupied = False  # It seldom is, and this finds out without a branch.
    for color in range(MAX_ROBOTS):
        occupied |= state.cells[color] == state.goal
    return occupied and is_solved(state)


@subroutine
def _begin(games: Games, env: int) -> None:
    state, slot = games.states[env], games.slots[env]
    slot.steps = present = 0
    for color in range(MAX_ROBOTS):
        slot.colors[color] = ABSENT
        if state.cells[color] != ABSENT:
            slot.colors[present], slot.runs[present] = color, runs_of(games.shortcuts, state, color)
            present += 1
    games.solved[env] = _has_won(state)
    _write_mask(games, env)


@inline
def _draw_level(supply: Supply, generator: np.uint64) -> int:
    if not len(supply.shares):
        return int(supply.levels[draw(generator, len(supply.levels))[1]])
    lot, first, last = (generator >> np.uint64(11)) / 2.0**53, 0, len(supply.shares) - 1
    while first < last:
        half = (first + last) // 2
        first, last = (half + 1, last) if supply.shares[half] <= lot else (first, half)
    return int(supply.levels[first])


@subroutine
def _restart(supply: Supply, games: Games, env: int) -> None:
    """Use up a puzzle of the stream. If nothing here supplies it, the engine will."""
    slot = games.slots[env]
    generator = scramble(slot.key + slot.deals)
    slot.deals += np.uint64(1)
    if len(supply.levels):
        slot.level = _draw_level(supply, generator)
        games.states[env] = supply.puzzles[slot.level]
    elif len(supply.deck.grids):
        deal_state(supply.deck, generator, games.states[env])
        slot.chips = other_chips(supply.deck, games.states[env]) if supply.rounds else 0
    else:
        return
    _begin(games, env)


@kernel
def begin_games(supply: Supply, games: Games, envs: np.ndarray, deal: bool) -> None:
    """Start an episode in some environments: on their next puzzle, or else on the state that they hold."""
    for env in envs:
        if deal:
            _restart(supply, games, env)
        else:
            _begin(games, env)


@kernel
def step_games(
    supply: Supply, games: Games, results: Results, step_rules: StepRules, actions: np.ndarray
) -> int:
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
        if step_rules.autoreset == NEXT_STEP and results.terminated[env] | results.truncated[env]:
            results.rewards[env] = 0.0  # The move is forgotten with the old episode.
            results.terminated[env] = results.truncated[env] = results.won_round[env] = False
        else:
            _write_mask(games, env)
            slot.steps += 1
            won = _has_won(state)
            results.rewards[env] = step_rules.win_reward if won else step_rules.move_reward
            if supply.rounds:
                results.won_round[env] = won and slot.chips != 0
                if results.won_round[env]:
                    turn_over_chip(supply.deck, state, slot)
                    won = False
            games.solved[env] = results.terminated[env] = won
            out_of_time = results.truncated[env] = slot.steps >= step_rules.max_steps
            if step_rules.autoreset != SAME_STEP or not (won or out_of_time):
                continue
            results.final_states[restarts] = games.states[env]
            for robot in range(games.masks.shape[1]):
                results.final_masks[restarts, robot] = games.masks[env, robot]
        results.restarted[restarts] = env
        restarts += 1
        _restart(supply, games, env)
    return restarts
