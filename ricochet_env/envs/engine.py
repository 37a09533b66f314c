"""The episodes behind every interface. A single environment is an engine of one."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ricochet_env.envs import values
from ricochet_env.envs.boards import BoardStore
from ricochet_env.envs.decoding import KnownBoards, decode
from ricochet_env.envs.goals import GoalSplitter, goal_size
from ricochet_env.envs.labels import Labeller
from ricochet_env.envs.randomness import Randomness
from ricochet_env.envs.registration import CHIPS
from ricochet_env.envs.settings import Settings
from ricochet_env.envs.stepping import (
    BAD_ACTION,
    NEXT_STEP,
    NO_AUTORESET,
    NO_LEVEL,
    NO_LIMIT,
    SAME_STEP,
    Episodes,
    StepRules,
    begin_games,
    step_games,
)
from ricochet_env.envs.suppliers import ListSupplier, make_supplier, open_source
from ricochet_env.jit.compiling import entry_point
from ricochet_env.observations.encoder import bounds
from ricochet_env.observations.padding import pad_batch
from ricochet_env.puzzles import Drawn
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.ranges import LengthRange, moves_allowed
from ricochet_env.rules import Batch, Puzzle, RicochetError, checks, pack
from ricochet_env.rules.errors import brief
from ricochet_env.solver.jobs import NOT_FOUND


class Engine:
    """Steps `count` episodes in place. Its arrays are overwritten, so an interface hands out copies.

    Its supplier chooses the puzzles, its store holds their boards, and its labeller asks the solver.
    """

    def __init__(
        self,
        settings: Settings,
        count: int,
        autoreset: int = NO_AUTORESET,
        max_episode_steps: int | None = -1,
    ) -> None:
        wanted = LengthRange.checked(settings.min_length, settings.max_length)
        self.supplier = supplier = make_supplier(settings, open_source(settings, settings.puzzles), wanted)
        self.settings = settings._replace(puzzles=None)  # They may be an iterator, which cannot be copied.
        self._default_limit = moves_allowed(supplier.longest()) * (CHIPS if settings.rounds else 1)
        self._has_default_limit = False
        limit = self.take_default_limit() if max_episode_steps is None else step_limit(max_episode_steps)
        self.step_rules = StepRules(autoreset, limit, *settings.returns.move_and_win)
        self.episodes = Episodes.empty(count, supplier.robots)
        self.labeller = Labeller(self.settings, count, 4 * supplier.robots)
        self.randomness = Randomness(self.episodes.slots, supplier.key)
        self.started = False
        self.final_observations: Any = None
        """With SAME_STEP: a row for each environment that `step` returned."""
        self._boards = BoardStore(count, supplier.rows, supplier.cols, settings.observation)
        if not len(supplier.grids):
            self._boards.make_room()
        self._bind()

    @property
    def count(self) -> int:
        return len(self.episodes.states)

    def take_default_limit(self) -> int:
        """The limit on steps for a user who chose none. `set_puzzles` then refuses puzzles that need more."""
        self._has_default_limit = True
        return self._default_limit

    def make_spaces(self) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        """One environment's observation space and action space."""
        rows, cols = self._boards.rows, self._boards.cols
        low, high = bounds(self.settings.observation, rows, cols)
        observations: spaces.Space[Any] = spaces.Box(low, high, dtype=low.dtype.type)
        if self.settings.goal_conditioned:
            goal = partial(spaces.Box, 0, 1, (goal_size(rows, cols),), np.uint8)
            observations = spaces.Dict(achieved_goal=goal(), desired_goal=goal(), observation=observations)
        return observations, spaces.Discrete(self.episodes.masks.shape[1])

    def check_fit(self, field: str, rows: int, cols: int, robots: int) -> None:
        boards, most_robots = self._boards, self.episodes.masks.shape[1] // 4
        if rows > boards.rows or cols > boards.cols or robots > most_robots:
            raise RicochetError(
                f"{field}: {robots} robots on a {rows}×{cols} board do not fit "
                f"spaces that hold {most_robots} robots on {boards.rows}×{boards.cols}; "
                "an environment made with `puzzles=[...]` takes its spaces from them"
            )

    def set_length_range(self, min_length: int | None, max_length: int | None) -> None:
        self.supplier.restrict(LengthRange.checked(min_length, max_length))
        self._bind_stepping()

    def set_weights(self, weights: Any) -> None:
        self.supplier.set_weights(weights)
        self._bind_stepping()

    def set_puzzles(self, puzzles: Any, weights: Any) -> None:
        """Change the supplier. The episodes in progress go on."""
        if puzzles is None:
            raise RicochetError("puzzles: expected the puzzles to play from now on, got None")
        boards = self._boards
        source = open_source(self.settings, puzzles)
        if self.settings.rounds:
            raise RicochetError("puzzles: rounds are dealt, so they take no puzzles")
        new = make_supplier(self.settings, source, self.supplier.range, (boards.rows, boards.cols))
        self.check_fit("puzzles", new.rows, new.cols, new.robots)
        if self._has_default_limit and new.longest() >= self._default_limit:
            raise RicochetError(
                f"puzzles: some need {new.longest()} moves, but episodes end after {self._default_limit}; "
                "make the environment with a max_episode_steps of your own"
            )
        if weights is not None:
            new.set_weights(weights)
        running = [self.puzzle(env) for env in range(self.count if self.started else 0)]
        boards.remember(self.supplier.grids)
        self.supplier, self.randomness.key_of = new, new.key
        boards.make_room()
        self._bind()
        boards.put(np.arange(len(running)), Drawn.of(running), self.episodes.states)

    def level(self, field: str, number: Any) -> int:
        if self.settings.levels is None or not isinstance(self.supplier, ListSupplier):
            raise RicochetError(f"{field}: this environment has no levels; make it with levels=N")
        return checks.integer(field, number, 0, len(self.supplier.source) - 1)

    def deal(self, envs: np.ndarray) -> None:
        """Start the next puzzle in some environments. `envs` is a contiguous int64 array."""
        self.randomness.before_dealing()
        self._begin(envs, True)
        self._finish_deal(envs)
        self._open(envs)

    def place(self, env: int, start: Puzzle | int) -> None:
        """Start one environment from a puzzle that passed `check_fit`, or from a number that `level` gave."""
        envs, episodes = np.array([env]), self.episodes
        find: Callable[[Batch], np.ndarray]
        if isinstance(start, Puzzle):
            if not self._boards.has_room:
                self._boards.make_room()
                self._bind()
            self._boards.put(envs, Drawn.of([start]), episodes.states)
            episodes.slots["level"][env], find = NO_LEVEL, self._look_up_or_solve
        else:
            episodes.slots["level"][env], episodes.states[env] = start, self.supplier.supply.puzzles[start]
            find = partial(self.supplier.lengths, slots=episodes.slots[envs])
        self._begin(envs, False)
        self._label_starts(envs, None, find)
        self._open(envs)

    def take_actions(self, actions: Any) -> None:
        array = np.asarray(actions)
        if array.shape != self.episodes.actions.shape or array.dtype.kind not in "iu":
            raise RicochetError(
                f"actions: expected {self.count} integers, got shape {array.shape} and dtype {array.dtype}"
            )
        self.episodes.actions[:] = array

    def step(self) -> np.ndarray:
        """Play the actions, and return the environments that went on to a new puzzle."""
        self.require_started()
        episodes, autoreset = self.episodes, self.step_rules.autoreset
        if self.randomness.is_foreign and autoreset != NO_AUTORESET:
            self.randomness.before_dealing()
        restarts = self.advance()
        if restarts == BAD_ACTION:
            actions = episodes.actions
            raise self.bad_action(int(actions[(actions < 0) | (actions >= episodes.masks.shape[1])][0]))
        restarted = episodes.restarted[:restarts]
        if self.labeller.follows_steps:
            self._follow_moves(restarted)
        if restarts:
            if autoreset == SAME_STEP:
                self.labeller.end(restarted)
                # Now, as a drawn puzzle is about to overwrite the board.
                self.final_observations = self.observe(episodes.final_states[:restarts])
            self._finish_deal(restarted)
        return restarted

    def bad_action(self, action: object) -> RicochetError:
        last = self.episodes.masks.shape[1] - 1
        return RicochetError(f"action: expected an integer from 0 to {last}, got {brief(action)}")

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("there is no episode yet: call reset() first")

    def observe(self, states: np.ndarray) -> Any:
        """A new batch of observations: an array, or a dict of them if the environment is goal-conditioned."""
        observations = self._boards.encoder(states)
        return self._split_goals(observations, states) if self._split_goals else observations

    def q_values(self, observations: Any) -> np.ndarray:
        batch, front = self.decode(observations)
        actions, known = self.episodes.masks.shape[1], self.supplier.source.known_lengths
        return values.q_values(batch, actions, known, self.settings).reshape(*front, actions)

    def decode(self, observations: Any) -> tuple[Batch, tuple[int, ...]]:
        """The puzzles that stored observations show, and the shape of the axes in front of each."""
        settings, boards, source = self.settings, self._boards, self.supplier.source
        if settings.rounds:
            raise RicochetError("rounds: there a value depends on the chips that are left")
        if settings.goal_conditioned != (
            isinstance(observations, Mapping) and "desired_goal" in observations
        ):
            raise RicochetError(
                "observations: a goal-conditioned environment takes its dicts, and no other does"
            )
        if isinstance(source, SweepSource):  # Its board is at hand even before the first reset.
            boards.remember(pad_batch(pack([source.swept.puzzle]), boards.rows, boards.cols).grids)
        playing = boards.batch(self.episodes.states[: self.count if self.started else 0])
        known = KnownBoards(playing, boards.ever_held)
        return decode(observations, settings.observation, boards.rows, boards.cols, known)

    def puzzle(self, env: int) -> Puzzle:
        self.require_started()
        state, slot = self.episodes.states[env], self.episodes.slots[env]
        shared = state["board"] < self._boards.first_own
        return self._boards.puzzle(state, self.supplier.board(state, slot) if shared else None)

    def _open(self, envs: np.ndarray) -> None:
        self.episodes.terminated[envs] = self.episodes.truncated[envs] = False
        self.started = True

    def _finish_deal(self, envs: np.ndarray) -> None:
        """The part of a restart that the kernel cannot do: drawing, the length range, and the labels."""
        supplier, episodes = self.supplier, self.episodes
        lengths = supplier.settle(self._boards, episodes.states, episodes.slots, envs)
        if lengths is not None:
            self._begin(envs, False)
        self._label_starts(envs, lengths, lambda starts: supplier.lengths(starts, episodes.slots[envs]))

    def _label_starts(
        self, envs: np.ndarray, lengths: np.ndarray | None, find: Callable[[Batch], np.ndarray]
    ) -> None:
        if not self.labeller.is_idle:
            starts, levels = (
                self._boards.batch(self.episodes.states[envs]),
                self.episodes.slots["level"][envs],
            )
            self.labeller.begin(envs, starts, levels, lengths, find, self.supplier.source.known_lengths)

    def _look_up_or_solve(self, batch: Batch) -> np.ndarray:
        known = self.supplier.source.known_lengths(batch)
        return self.settings.find_lengths(batch) if known is None or NOT_FOUND in known else known

    def _follow_moves(self, restarted: np.ndarray) -> None:
        episodes, envs, states = self.episodes, None, self.episodes.states
        if len(restarted) and self.step_rules.autoreset == NEXT_STEP:  # These made no move.
            envs = np.delete(np.arange(self.count), restarted)
            states = states[envs]
        elif len(restarted):
            states = states.copy()
            states[restarted] = episodes.final_states[: len(restarted)]
        after, shaping = self._boards.batch(states), self.labeller.shaping
        if shaping and len(states):
            shaping.follow(after, envs, episodes.rewards, self.supplier.source.known_lengths)
        self.labeller.note_optimal(envs, after, self.supplier.source.known_lengths)
        if self.settings.rounds and episodes.won_round.any():
            rows = episodes.won_round if envs is None else episodes.won_round[envs]
            self.labeller.next_round(np.flatnonzero(episodes.won_round), after.take(rows))

    def _bind(self) -> None:
        """Make all that is derived from the rest, and so is left out of a pickle."""
        boards, first_state = self._boards, self.episodes.states[:1]
        boards.share(self.supplier.grids, self.supplier.shortcuts)
        self._split_goals = None
        self.observe_one: Callable[[], Any] = boards.encoder.watch(first_state)
        if self.settings.goal_conditioned:
            self._split_goals = GoalSplitter(self.settings.observation, boards.rows, boards.cols)
            self.observe_one = lambda: row_of(self.observe(first_state), 0)
        self._bind_stepping()

    def _bind_stepping(self) -> None:
        games = self.supplier.supply, self.episodes.games(self._boards.grids, self._boards.shortcuts)
        arguments = (*games, self.episodes.results(), self.step_rules, self.episodes.actions)
        self.advance: Callable[[], int] = partial(entry_point(step_games, *arguments), *arguments)
        self._begin = partial(entry_point(begin_games, *games, self.episodes.restarted, True), *games)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("observe_one", "advance", "_begin")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray and joblib unpickle arrays as read-only shared memory, and the kernels would not notice.
        if not all(array.flags.writeable for array in state["episodes"]):
            state = copy.deepcopy(state)
        vars(self).update(state)
        self._bind()


def row_of(observations: Any, index: int) -> Any:
    """One observation out of a batch from `Engine.observe`."""
    if isinstance(observations, dict):
        return {name: part[index] for name, part in observations.items()}
    return observations[index]


def step_limit(max_episode_steps: int) -> int:
    """As in `gym.make`, -1 means no limit."""
    if max_episode_steps == -1:
        return NO_LIMIT
    return checks.integer("max_episode_steps", max_episode_steps, 1, NO_LIMIT)
