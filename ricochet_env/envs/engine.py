"""The episodes behind every interface. A single environment is an engine of one."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ricochet_env.envs.dealt import DealtPuzzles
from ricochet_env.envs.goals import GoalSplitter, goal_size
from ricochet_env.envs.lengths import LengthRange, optimal_lengths
from ricochet_env.envs.own import OwnPuzzles, read_puzzles
from ricochet_env.envs.settings import Settings
from ricochet_env.envs.shaping import Shaping
from ricochet_env.envs.stepping import (
    BAD_ACTION,
    NEXT_STEP,
    NO_AUTORESET,
    NO_LIMIT,
    SAME_STEP,
    SLOT,
    Games,
    Results,
    Terms,
    begin_games,
    step_games,
)
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.observations.padding import pad_batch, with_size
from ricochet_env.rules import Batch, Dealer, Puzzle, RicochetError, pack, unpack
from ricochet_env.rules.errors import brief
from ricochet_env.rules.jit import entry_point
from ricochet_env.rules.play import solved
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS, STATE


class Engine:
    """Plays `count` episodes in place. Its arrays are overwritten, so an interface hands out copies."""

    def __init__(
        self, settings: Settings, count: int, autoreset: int = NO_AUTORESET, max_steps: int = NO_LIMIT
    ) -> None:
        self.source: DealtPuzzles | OwnPuzzles
        if settings.puzzles is None:
            self.source = DealtPuzzles(
                Dealer(settings.variant, settings.split, settings.barriers, settings.must_turn)
            )
        else:
            self.source = OwnPuzzles(read_puzzles(settings.puzzles), settings.barriers, settings.must_turn)
        self.source.restrict(LengthRange.checked(settings.min_length, settings.max_length))
        self.settings = settings._replace(
            puzzles=None
        )  # The source has them now, and they may be a generator.
        self.count = count
        self.terms = Terms(autoreset, max_steps, *_rewards(settings))
        self.started = False

        self.states, self._slots = np.zeros(count, STATE), np.zeros(count, SLOT)
        self._slots["key"] = np.random.default_rng().integers(2**63, size=count)  # Until a seed is given.
        self.masks = np.zeros((count, 4 * self.source.robots), np.int8)
        self.actions = np.zeros(count, np.int64)
        self.rewards = np.zeros(count)
        self.terminated, self.truncated = np.zeros(count, bool), np.zeros(count, bool)
        self.solved = np.zeros(count, bool)
        self._everyone, self._restarted = np.arange(count), np.zeros(count, np.int64)
        self.final_states, self.final_masks = np.zeros_like(self.states), np.zeros_like(self.masks)

        tracks = settings.reward == "shaped" or settings.labels == "step"
        self.shaping = Shaping(self.settings, count) if tracks else None
        self.labels: dict[str, np.ndarray] = {}
        """The solver's part of `info`, for each environment."""
        if settings.labels != "none":
            self.labels["optimal_length"] = np.zeros(count, np.int64)
        if self.shaping and settings.labels == "step":
            self.labels["distance"] = self.shaping.distances
        self.final_labels: dict[str, np.ndarray] = {}
        """With SAME_STEP, the `final_` arrays have a row for each environment that `step` returned."""

        self._given: dict[int, Puzzle] = {}  # The last puzzle that a reset's options gave each environment.
        self._bind()

    def make_spaces(self) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        """One environment's observation space and action space."""
        low, high = bounds(self.settings.observation, self.source.rows, self.source.cols)
        observations: spaces.Space[Any] = spaces.Box(low, high, dtype=low.dtype.type)
        if self.settings.goal_conditioned:
            goal = partial(spaces.Box, 0, 1, (goal_size(self.source.rows, self.source.cols),), np.uint8)
            observations = spaces.Dict(achieved_goal=goal(), desired_goal=goal(), observation=observations)
        return observations, spaces.Discrete(self.masks.shape[1])

    def set_length_range(self, min_length: int | None, max_length: int | None) -> None:
        self.source.restrict(LengthRange.checked(min_length, max_length))
        self._bind_stepping()

    def seed(self, env: int, seed: int) -> None:
        self._slots["key"][env], self._slots["deals"][env] = self.source.key(seed), 0

    def check_fit(self, field: str, puzzle: Puzzle) -> None:
        source, board, robots = self.source, puzzle.board, MAX_ROBOTS - puzzle.cells.count(ABSENT)
        if board.rows > source.rows or board.cols > source.cols or robots > source.robots:
            raise RicochetError(
                f"{field}: {robots} robots on a {board.rows}×{board.cols} board do not fit "
                f"spaces that hold {source.robots} robots on {source.rows}×{source.cols}; "
                "an environment made with `puzzles=[...]` takes its spaces from them"
            )

    def deal(self, envs: np.ndarray) -> None:
        """Start the next puzzle in some environments. `envs` is a contiguous int64 array."""
        self._begin(envs, True)
        self._finish_deal(envs)
        self._open(envs)
        # No dealt robot stands on a target, but a user's puzzle may begin solved.
        self.solved[envs] = isinstance(self.source, OwnPuzzles) and solved(self.states[envs])

    def place(self, env: int, puzzle: Puzzle) -> None:
        """Start one environment from a puzzle that passed `check_fit`."""
        had_room = bool(self._given)
        self._given[env] = puzzle
        if not had_room:
            self._bind()
        self.states[env] = self._store_board(env, puzzle)
        envs = self._everyone[env : env + 1]
        self._begin(envs, False)
        self._label_starts(envs, lambda: optimal_lengths(Batch(self._grids, self.states[envs])))
        self._open(envs)
        self.solved[env] = puzzle.solved

    def take_actions(self, actions: Any) -> None:
        array = np.asarray(actions)
        if array.shape != self.actions.shape or array.dtype.kind not in "iu":
            raise RicochetError(
                f"actions: expected {self.count} integers, got shape {array.shape} and dtype {array.dtype}"
            )
        self.actions[:] = array

    def step(self) -> np.ndarray:
        """Play `actions`, and return the environments that went on to a new puzzle."""
        self.require_started()
        restarts = self.advance()
        if restarts == BAD_ACTION:
            limit = self.masks.shape[1]
            raise self.bad_action(int(self.actions[(self.actions < 0) | (self.actions >= limit)][0]))
        restarted = self._restarted[:restarts]
        if self.shaping:
            self._follow_moves(self.shaping, restarted)
        self.solved[:] = self.terminated
        if restarts:
            if self.terms.autoreset == SAME_STEP:
                self.final_labels = {name: values[restarted] for name, values in self.labels.items()}
            self._finish_deal(restarted)
            self.solved[restarted] = isinstance(self.source, OwnPuzzles) and solved(self.states[restarted])
        return restarted

    def bad_action(self, action: object) -> RicochetError:
        return RicochetError(
            f"action: expected an integer from 0 to {self.masks.shape[1] - 1}, got {brief(action)}"
        )

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("there is no episode yet: call reset() first")

    def observe(self, states: np.ndarray) -> Any:
        """A new batch of observations: an array, or a dict of them if the environment is goal-conditioned."""
        observations = self._encoder(states)
        return self._split_goals(observations, states) if self._split_goals else observations

    def puzzle(self, env: int) -> Puzzle:
        self.require_started()
        state = self.states[env]
        given = state["board"] >= self._shared_boards
        board = self._given[env].board if given else self.source.board(state, self._slots[env])
        if board.cols != self.source.cols:
            state = with_size(self.states[env : env + 1], board.rows, board.cols)[0]
        return unpack(state, board)

    def _open(self, envs: np.ndarray) -> None:
        self.terminated[envs] = self.truncated[envs] = False
        self.started = True

    def _finish_deal(self, envs: np.ndarray) -> None:
        """The solver's part of a restart: the length range, and the labels."""
        if self.source.range.filters:
            lengths = self.source.settle(self.states, self._slots, envs)
            self._begin(envs, False)
            self._label_starts(envs, lambda: lengths)
        else:
            self._label_starts(envs, lambda: self.source.lengths(self.states, self._slots, envs))

    def _label_starts(self, envs: np.ndarray, find_lengths: Callable[[], np.ndarray]) -> None:
        if self.shaping:
            self.shaping.begin(Batch(self._grids, self.states[envs]), envs)
        if self.labels:
            known = self.shaping.distances[envs] if self.shaping and self.shaping.exact else None
            self.labels["optimal_length"][envs] = find_lengths() if known is None else known

    def _follow_moves(self, shaping: Shaping, restarted: np.ndarray) -> None:
        envs, states = self._everyone, self.states
        if len(restarted) and self.terms.autoreset == NEXT_STEP:  # These made no move.
            envs = np.delete(envs, restarted)
            states = states[envs]
        elif len(restarted):
            states = states.copy()
            states[restarted] = self.final_states[: len(restarted)]
        if len(envs):
            shaping.follow(Batch(self._grids, states), envs, self.rewards)

    def _store_board(self, env: int, puzzle: Puzzle) -> np.void:
        """Put a given puzzle's board in the environment's own row of the grids, and return its state."""
        batch, row = pack([puzzle]), self._shared_boards + env
        if (puzzle.board.rows, puzzle.board.cols) != (self.source.rows, self.source.cols):
            batch = pad_batch(batch, self.source.rows, self.source.cols)
        self._grids[row] = batch.grids[0]
        self._encoder.forget_board(row)
        batch.states["board"] = row
        state: np.void = batch.states[0]
        return state

    def _bind(self) -> None:
        """Make all that is derived from the rest, and so is left out of a pickle."""
        source, observation = self.source, self.settings.observation
        self._grids = source.supply.deck.grids
        self._shared_boards = len(self._grids)
        if self._given:  # The source's grids are shared with other engines, so these go in a copy.
            self._grids = np.concatenate(
                [self._grids, np.zeros((self.count, self._grids.shape[1]), np.uint8)]
            )
        self._encoder = Encoder(observation, self._grids, source.rows, source.cols)
        for env, puzzle in self._given.items():
            self._store_board(env, puzzle)
        self._split_goals = None
        self.observe_one: Callable[[], Any] = self._encoder.watch(self.states[:1])
        if self.settings.goal_conditioned:
            self._split_goals = GoalSplitter(observation, source.rows, source.cols)
            self.observe_one = lambda: row_of(self.observe(self.states[:1]), 0)
        self._bind_stepping()

    def _bind_stepping(self) -> None:
        boards = self._grids, self.source.lanes
        games = self.source.supply, Games(*boards, self.states, self._slots, self.masks.view(np.int32))
        finals = self._restarted, self.final_states, self.final_masks.view(np.int32)
        results = Results(self.rewards, self.terminated, self.truncated, *finals)
        arguments = (*games, results, self.terms, self.actions)
        self.advance: Callable[[], int] = partial(entry_point(step_games, *arguments), *arguments)
        self._begin = partial(entry_point(begin_games, *games, self._everyone, True), *games)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_grids", "_encoder", "observe_one", "advance", "_begin")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray and joblib unpickle arrays as read-only shared memory, and the kernels would not notice.
        if any(isinstance(value, np.ndarray) and not value.flags.writeable for value in state.values()):
            state = copy.deepcopy(state)
        vars(self).update(state)
        self._bind()


def row_of(observations: Any, index: int) -> Any:
    """One observation out of a batch from `Engine.observe`."""
    if isinstance(observations, dict):
        return {name: values[index] for name, values in observations.items()}
    return observations[index]


def _rewards(settings: Settings) -> tuple[float, float]:
    """The reward of an action, and of the one that wins, before any shaping."""
    if settings.reward == "sparse":
        return 0.0, 1.0
    # Hindsight replay rewrites only the reward, so it must tell a reached goal from a missed one.
    return -1.0, 0.0 if settings.goal_conditioned else -1.0
