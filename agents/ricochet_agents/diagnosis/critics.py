"""A learner's Q or V against the true values."""

import functools
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from ricochet_agents.diagnosis.environments import engine_of, states_of
from ricochet_agents.diagnosis.report import MEASURES, Diagnosis
from ricochet_agents.diagnosis.simulation import Function, Simulator, parts_of
from ricochet_agents.records import Size
from ricochet_env.envs.settings import read_settings
from ricochet_env.envs.values import Successors
from ricochet_env.puzzles import Source
from ricochet_env.rules import Batch, Puzzle, RicochetError, pack
from ricochet_env.rules.play import solved
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND


def diagnose(
    env: Any,
    q: Function | None = None,
    *,
    v: Function | None = None,
    count: int | None = None,
    observations: Any = None,
    seed: int = 0,
) -> Diagnosis:
    """A critic's errors by true distance, for an environment's source, observation, reward and γ.

    Args:
        env: From `gym.make`, `gym.make_vec` or `make_sb3_env`. Its episodes are not disturbed.
        q: From a NumPy batch of observations to (observations, actions), as an array of any library.
        v: Instead: to (observations,).
        count: How many starts to draw: by default 10,000 of a sweep, and else 1,000.
        observations: Stored ones to use instead, such as a replay buffer's.
        seed: Decides the starts.
    """
    _check_one_critic(q, v)
    engine = engine_of(env)
    truth = TrueValues.of(Simulator.of(engine, states_of(engine, observations, count, seed)))
    return truth.diagnose(q, v=v)


class TrueValues:
    """Some states, solved once, to hold a critic against again and again.

    Args:
        puzzles: The states.
        source: The one that they are from. It gives the spaces, and a sweep its look-ups.
        observation: What a critic takes; with None, a `Batch`.
        **keywords: An environment's, such as `reward`, `gamma` and the `effort` for each position.
    """

    def __init__(
        self,
        puzzles: Batch | Iterable[Puzzle],
        source: Source,
        observation: str | None = "planes",
        **keywords: Any,
    ) -> None:
        settings = read_settings(keywords | {"observation": observation or "planes"})
        size = Size(source.rows, source.cols, source.robots)
        batch = puzzles if isinstance(puzzles, Batch) else pack(puzzles)
        self._solve(Simulator(settings, source, size, batch, observes=observation is not None))

    @classmethod
    def of(cls, simulator: Simulator) -> Self:
        truth = cls.__new__(cls)
        truth._solve(simulator)
        return truth

    def _solve(self, simulator: Simulator) -> None:
        self._simulator, self._returns = simulator, simulator.settings.returns
        lengths = simulator.lengths(simulator.states)
        rows = np.flatnonzero(lengths > 0)
        after, size = np.empty((len(rows), simulator.actions), np.int16), max(32, len(rows) // 100)
        for first in tqdm(range(0, len(rows), size), "solving", leave=False, disable=None, delay=2):
            after[first : first + size] = simulator.lengths_after(
                simulator.states[rows[first : first + size]]
            )
        is_known = (after != NOT_FOUND).all(axis=1)
        self._left_out = {
            "solved": int((lengths == 0).sum()),
            "unsolvable": int((lengths == NO_SOLUTION).sum()),
            "limit": int((lengths == NOT_FOUND).sum() + (~is_known).sum()),
        }
        self._states, self._lengths = simulator.states.take(rows[is_known]), lengths[rows[is_known]]
        self._after = after[is_known]

    def diagnose(self, q: Function | None = None, *, v: Function | None = None) -> Diagnosis:
        """See the function `diagnose`."""
        _check_one_critic(q, v)
        critic = _Critic(self._simulator, q, v)
        measures = {name: np.empty(len(self._states)) for name in MEASURES}
        is_known = np.empty(len(self._states), bool)
        for part in parts_of(len(self._states)):
            states, lengths = self._states[part], self._lengths[part]
            moves = self._simulator.moves_to_win(states, critic.choose)
            found = self._measure(critic, states, lengths, self._after[part])
            found["policy_value"] = self._returns.of_plans(lengths, np.maximum(moves, NO_SOLUTION))
            is_known[part] = moves != NOT_FOUND
            for name in MEASURES:
                measures[name][part] = found[name]
        left_out = self._left_out | {"limit": self._left_out["limit"] + int((~is_known).sum())}
        source = self._simulator.source.origin
        about = {"critic": "v" if q is None else "q", "source": source, **self._returns._asdict()}
        kept = {name: values[is_known] for name, values in measures.items()}
        return Diagnosis.of_states(about, self._lengths[is_known], kept, left_out)

    def _measure(
        self, critic: "_Critic", states: np.ndarray, lengths: np.ndarray, after: np.ndarray
    ) -> dict[str, np.ndarray]:
        """All but the policy's value, for each state."""
        successors = self._simulator.successors(states)
        legal, true_value = successors.legal, self._returns.of_states(lengths)
        targets = critic.one_step_targets(successors, lengths, after)
        estimates = targets if critic.q is None else critic.q_values(states)
        value = critic.values(states) if critic.q is None else _best(estimates, legal)
        if critic.q is None:
            td_error = _gap(value, _best(targets, legal))
        else:
            td_error = _gap(estimates, targets).mean(axis=1, where=legal)
        return {
            "true_value": true_value,
            "value_bias": value - true_value,
            "value_error": abs(value - true_value),
            "q_error": _gap(estimates, self._returns.of_actions(lengths, after)).mean(axis=1, where=legal),
            "td_error": td_error,
            "optimal_action": after[np.arange(len(after)), _greedy(estimates, legal)] == lengths - 1,
        }


class _Critic:
    """A user's Q or V. V chooses its actions by looking one step ahead."""

    def __init__(self, simulator: Simulator, q: Function | None, v: Function | None) -> None:
        self.q, self._simulator, self._returns = q, simulator, simulator.settings.returns
        function: Any = v if q is None else q
        self._ask = functools.partial(simulator.ask, "v" if q is None else "q", function)

    def q_values(self, states: np.ndarray) -> np.ndarray:
        values, actions = self._ask(states), self._simulator.actions
        if values.shape[1:] != (actions,):
            raise RicochetError(f"q: expected shape (observations, {actions}), got {values.shape}")
        return values.astype(float)

    def values(self, states: np.ndarray) -> np.ndarray:
        if not len(states):
            return np.empty(0)
        if self.q is not None:
            return _best(self.q_values(states), self._simulator.successors(states).legal)
        values = self._ask(states)
        if values.shape[1:] not in ((), (1,)):
            raise RicochetError(f"v: expected one number for each observation, got shape {values.shape}")
        return values.ravel().astype(float)

    def one_step_targets(self, successors: Successors, lengths: np.ndarray, after: np.ndarray) -> np.ndarray:
        """(states, actions): the reward, and the discounted value of what follows a legal action."""
        following, goes_on = np.zeros(after.shape), successors.legal & (after != 0)
        children = successors.states.compress(goes_on.ravel())
        values = [self.values(children[part]) for part in parts_of(len(children))]
        following[goes_on] = np.concatenate([[], *values])
        return self._returns.of_steps(lengths[:, None], after) + self._returns.gamma * following

    def choose(self, states: np.ndarray, successors: Successors) -> tuple[np.ndarray, bool]:
        if self.q is not None:
            return _greedy(self.q_values(states), successors.legal), True
        if self._returns.reward == "shaped":
            after = self._simulator.lengths_after(states)
        else:  # The other rewards ask only whether an action wins.
            after = 1 - solved(successors.states.ravel()).reshape(successors.legal.shape)
        # The state's own length adds the same to every action's reward, so any will do.
        targets = self.one_step_targets(successors, np.ones(len(states), int), after)
        return np.where((after == NOT_FOUND).any(axis=1), -1, _greedy(targets, successors.legal)), True


def _check_one_critic(q: Any, v: Any) -> None:
    if (q is None) == (v is None) or not callable(v if q is None else q):
        raise RicochetError("q and v: give one of them, as a function of a batch of observations")


def _best(values: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """The greatest value of a legal action. Where no robot can move, every action counts."""
    return np.where(legal | ~legal.any(axis=1, keepdims=True), values, -np.inf).max(axis=1)


def _greedy(values: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """The first of the best legal actions, even if their values are NaN or minus infinity."""
    return np.where(legal, np.fmax(values, np.finfo(float).min), -np.inf).argmax(axis=1)


def _gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The size of a difference. Undiscounted, a dead end is worth minus infinity, and that can be right."""
    return abs(np.subtract(first, second, out=np.zeros(first.shape), where=first != second))
