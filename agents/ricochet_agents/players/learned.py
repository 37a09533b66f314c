"""Scorers that were trained, and the agent of any function on observations."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ricochet_agents.players.observing import observe
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.players.search import STATES_PER_PASS
from ricochet_agents.records import Meaning, Record
from ricochet_env.envs.decoding import as_numpy
from ricochet_env.observations import OBSERVATIONS
from ricochet_env.puzzles.drawn import extent_of
from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.rules.errors import brief
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import action_codes, landings

_SIZES = 1, 8, 64, STATES_PER_PASS


class Learned(abc.ABC):
    """A scorer, with what is known of its training."""

    value: Meaning | None
    record: Record | None
    observation: str

    @abc.abstractmethod
    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]: ...

    @abc.abstractmethod
    def values(self, batch: Batch) -> np.ndarray:
        """Returns as `value` describes them: (N,), or Q-values (N, 20) by action number."""

    def state_values(self, batch: Batch) -> np.ndarray:
        """(N,): V, or the greatest Q of a legal action."""
        if (values := self.values(batch)).ndim == 1:
            return values
        legal = np.take_along_axis(landings(batch) >= 0, action_codes(batch.states), axis=1)
        return values.max(axis=1, where=legal, initial=-np.inf)

    def current_record(self) -> Record | None:
        return self.record

    @property
    def device(self) -> str | None:
        return None


@dataclass
class OnObservations(Learned):
    """Functions from a batch of an environment's observations."""

    policy: Callable[[Any], Any] | None
    observation: str
    size: tuple[int, int] = (0, 0)
    goal_conditioned: bool = False
    critic: Callable[[Any], Any] | None = None
    """Gives the values, if the policy's logits are not Q-values themselves."""
    value: Meaning | None = None
    record: Record | None = None
    _compiles: bool = False

    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        logits = np.empty((batch.size, MOVE_CODES))
        np.put_along_axis(logits, action_codes(batch.states), self._by_action(self.policy, batch), 1)
        logits = np.where((landings(batch) >= 0) & ~np.isnan(logits), logits.clip(-1e30, 1e30), -1e31)
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)), np.zeros(batch.size)

    def values(self, batch: Batch) -> np.ndarray:
        if self.value is None or self.value.per_action:
            return self._by_action(self.critic or self.policy, batch)
        if (values := self._ask(self.critic, batch)).size != batch.size:
            raise RicochetError(f"v: expected {batch.size} values, got shape {values.shape}")
        return values.ravel()

    def _by_action(self, function: Any, batch: Batch) -> np.ndarray:
        answer, least = self._ask(function, batch), 4 * extent_of(batch.states)[2]
        if answer.ndim != 2 or len(answer) != batch.size or not least <= answer.shape[1] <= MOVE_CODES:
            raise RicochetError(
                f"expected logits or Q-values of shape {(batch.size, least)}, got shape {answer.shape}"
            )
        return np.pad(answer, ((0, 0), (0, MOVE_CODES - answer.shape[1])), constant_values=-np.inf)

    def _ask(self, function: Any, batch: Batch) -> np.ndarray:
        rows, cols, _ = extent_of(batch.states)
        size, answers = (max(rows, self.size[0]), max(cols, self.size[1])), []
        for first in range(0, batch.size, STATES_PER_PASS):
            part = np.arange(first, min(first + STATES_PER_PASS, batch.size))
            # JAX compiles a function again for each size of batch, so it gets only a few sizes.
            count = next(each for each in _SIZES if each >= len(part)) if self._compiles else len(part)
            seen = observe(batch.take(np.resize(part, count)), self.observation, size, self.goal_conditioned)
            answer = function(seen)
            self._compiles = type(answer).__module__.startswith("jax")
            if isinstance(answer, tuple) or np.shape(array := as_numpy(answer))[:1] != (count,):
                raise RicochetError(
                    f"expected one array, with a row for each observation; got {brief(answer)}"
                )
            answers.append(array[: len(part)].astype(float))
        return np.concatenate(answers)


class ObservationAgent(ScorerAgent):
    """Plays by a function from a batch of observations to logits or Q-values, by action number.

    Args:
        function: It gets NumPy arrays, as a vector environment gives them, and may answer with those of
            torch or JAX. Illegal actions are masked for it.
        observation: `"planes"`, `"features"` or `"state"`.
        name: For tables. By default the function's.
        size: Smaller boards are padded to so many rows and columns.
        goal_conditioned: Whether it takes the dicts of such an environment.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        observation: str = "planes",
        name: str | None = None,
        *,
        size: tuple[int, int] = (0, 0),
        goal_conditioned: bool = False,
    ) -> None:
        if not callable(function):
            raise RicochetError(f"function: expected a function, got a {type(function).__name__}")
        observation = checks.choice("observation", observation, OBSERVATIONS)
        name = name or getattr(function, "__name__", type(function).__name__)
        super().__init__(OnObservations(function, observation, size, goal_conditioned), name)


def learned_of(agent: Any) -> Learned | None:
    return agent.scorer if isinstance(agent, ScorerAgent) and isinstance(agent.scorer, Learned) else None
