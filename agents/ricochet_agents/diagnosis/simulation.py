"""An environment's rules on any states, outside of its episodes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ricochet_agents.records import Size
from ricochet_env.envs.decoding import as_numpy
from ricochet_env.envs.engine import Engine
from ricochet_env.envs.goals import GoalSplitter
from ricochet_env.envs.settings import Settings
from ricochet_env.envs.values import Successors, lengths_around, successors_on
from ricochet_env.observations.encoder import Encoder
from ricochet_env.observations.padding import pad_batch
from ricochet_env.puzzles import Source
from ricochet_env.rules import Batch, RicochetError
from ricochet_env.rules.errors import brief
from ricochet_env.rules.play import solved
from ricochet_env.rules.state import STATE
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND

STATES_AT_ONCE = 8192
_PLANES_AT_ONCE = 1024
_MOST_MOVES = 10_000
_TOLERANCE = 1e-9
_BYTES = f"V{STATE.itemsize}"

Function = Callable[[Any], Any]
"""A user's, from a batch of observations."""

Choice = Callable[[np.ndarray, Successors], tuple[np.ndarray, np.ndarray | bool]]
"""From states to an action for each, or -1 if that is not known; and whether it was the only possible one."""


class Simulator:
    """For the `states` of a batch, and for all that they lead to. `size` gives the spaces."""

    def __init__(
        self, settings: Settings, source: Source, size: Size, batch: Batch, observes: bool = True
    ) -> None:
        (rows, cols, robots), self.settings, self.source = size, settings, source
        self.actions = 4 * robots
        self.grids, self.states = pad_batch(batch, rows, cols)
        self.successors = successors_on(self.grids, cols, self.actions)
        self._encoder = Encoder(settings.observation, self.grids, rows, cols) if observes else None
        self._split_goals = GoalSplitter(settings.observation, rows, cols)

    @staticmethod
    def of(engine: Engine, batch: Batch) -> "Simulator":
        supplier, robots = engine.supplier, engine.episodes.masks.shape[1] // 4
        return Simulator(engine.settings, supplier.source, Size(supplier.rows, supplier.cols, robots), batch)

    def lengths(self, states: np.ndarray) -> np.ndarray:
        """Each optimal length; -1 if there is no solution, and -2 if the effort did not settle it."""
        batch = Batch(self.grids, states)
        known = self.source.known_lengths(batch)
        return self.settings.find_lengths(batch) if known is None or NOT_FOUND in known else known

    def lengths_after(self, states: np.ndarray) -> np.ndarray:
        """(states, actions): likewise, after each action."""
        limits = {"effort": self.settings.effort, "threads": self.settings.threads}
        return lengths_around(Batch(self.grids, states), self.actions, self.source.known_lengths, limits)[1]

    def ask(self, name: str, function: Function, states: np.ndarray) -> np.ndarray:
        """A function's answers for the states' observations, with a row for each."""
        size = STATES_AT_ONCE if self.settings.observation == "state" else _PLANES_AT_ONCE
        answers = []
        for first in range(0, len(states), size):
            part = states[first : first + size]
            given = function(self._observe(part))
            answer = None if isinstance(given, tuple) else as_numpy(given)
            if answer is None or answer.dtype.kind not in "biuf" or answer.shape[:1] != part.shape:
                raise RicochetError(
                    f"{name}: expected an array with a row for each of {len(part):,} observations, "
                    f"got {brief(given)}"
                )
            answers.append(answer.copy())  # The function may write into it again.
        return np.concatenate(answers)

    def moves_to_win(self, states: np.ndarray, choose: Choice) -> np.ndarray:
        """How many actions a policy takes from each state; -1 if it never wins, and -2 if that is not known.

        One that comes back to a state without a choice by chance goes round for ever. As in Brent's
        algorithm, each state is compared with an earlier one, which is replaced ever more seldom.
        """
        gamma = self.settings.gamma
        horizon = _MOST_MOVES if gamma == 1 else math.log(_TOLERANCE * (1 - gamma), gamma or _TOLERANCE)
        moves = np.where(solved(states), 0, NO_SOLUTION)
        rows = np.flatnonzero(moves)
        states = states.take(rows)
        earlier, is_forced, step = states.view(_BYTES), np.ones(len(rows), bool), 0
        while len(rows) and step <= horizon:
            successors = self.successors(states)
            actions, is_only = choose(states, successors)
            states = successors.states.take(np.arange(len(rows)) * self.actions + actions)
            step, is_forced, won = step + 1, is_forced & is_only, solved(states)
            moves[rows[won]] = step
            moves[rows[actions < 0]] = NOT_FOUND
            ends = won | (actions < 0) | (is_forced & (states.view(_BYTES) == earlier))
            if step.bit_count() == 1:
                earlier, is_forced = states.view(_BYTES), np.ones(len(rows), bool)
            rows, states, earlier, is_forced = (
                each.compress(~ends) for each in (rows, states, earlier, is_forced)
            )
        if gamma == 1:  # Any other discount has left nothing of what may still come.
            moves[rows] = NOT_FOUND
        return moves

    def _observe(self, states: np.ndarray) -> Any:
        if self._encoder is None:
            return Batch(self.grids, states.copy())
        observations = self._encoder(states)
        return self._split_goals(observations, states) if self.settings.goal_conditioned else observations


def parts_of(count: int) -> list[slice]:
    """Few enough states at a time that all their successors fit in memory."""
    return [slice(first, first + STATES_AT_ONCE) for first in range(0, count, STATES_AT_ONCE)]
