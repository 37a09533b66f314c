"""The return of a policy, on boards of any size."""

from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.diagnosis.environments import engine_of, states_of, usual_count
from ricochet_agents.diagnosis.simulation import Function, Simulator, parts_of
from ricochet_agents.evaluation import intervals
from ricochet_env.envs.choices import draw_actions, draws_by_itself, read_probabilities
from ricochet_env.envs.values import Successors
from ricochet_env.rules import RicochetError, checks
from ricochet_env.solver import SolverLimitError
from ricochet_env.solver.jobs import NOT_FOUND


class PolicyReturn(NamedTuple):
    value: float
    """The mean discounted return."""
    low: float | None
    """With `high`, a 95% interval for the luck of the starts and of the actions. None if too few differ."""
    high: float | None
    returns: np.ndarray
    """float64: that of each start. With `observations`, it has their order."""
    exact: bool
    """Whether the policy left nothing to chance, so that each of `returns` is the start's true value."""

    def __repr__(self) -> str:
        interval = "" if self.low == self.high else f" [{self.low:.4g}, {self.high:.4g}]"
        how = "exact" if self.exact else "sampled"
        return f"<PolicyReturn {self.value:.4g}{interval}, {how} from each of {len(self.returns):,} starts>"


def policy_return(
    env: Any, policy: Function, *, count: int | None = None, observations: Any = None, seed: int = 0
) -> PolicyReturn:
    """A policy's return for an environment's reward and γ, without a limit on steps.

    Args:
        env: As for `diagnose`.
        policy: From a NumPy batch of observations to an action for each, or to (observations, actions)
            probabilities.
        count: How many starts to draw: by default 10,000 of a sweep, and else 1,000.
        observations: Stored ones to start from instead.
        seed: Decides the starts and the actions.
    """
    engine, random = engine_of(env), np.random.default_rng(checks.integer("seed", seed, 0))
    simulator = Simulator.of(engine, states_of(engine, observations, count, seed))
    starts, returns, is_exact = simulator.states, engine.settings.returns, True
    if not len(starts):
        raise RicochetError("observations: there are none to start from")
    # Only shaping asks for a start's length.
    lengths = simulator.lengths(starts) if returns.reward == "shaped" else np.ones(len(starts), int)
    if NOT_FOUND in lengths:
        raise SolverLimitError("the solver reached its limit on a start, whose length shaping needs")

    def ask(states: np.ndarray) -> np.ndarray:
        shape = len(states), simulator.actions
        return read_probabilities(simulator.ask("policy", policy, states), shape)

    is_repeatable = not draws_by_itself(ask, starts)

    def choose(states: np.ndarray, successors: Successors) -> tuple[np.ndarray, np.ndarray]:
        nonlocal is_exact
        chances = ask(states)
        is_only = (np.count_nonzero(chances, axis=1) == 1) & is_repeatable
        is_exact &= bool(is_only.all())
        return draw_actions(chances, random), is_only

    def play() -> np.ndarray:
        moves = np.concatenate(
            [simulator.moves_to_win(starts[part], choose) for part in parts_of(len(starts))]
        )
        if NOT_FOUND in moves:
            raise RicochetError("gamma: an episode did not end, so its return needs a γ below 1")
        return returns.of_plans(lengths, moves)

    rounds = [play()]
    supply = engine.supplier.supply
    are_all_starts = observations is not None or (
        len(starts) == len(supply.levels) and not len(supply.shares)
    )
    if is_exact and are_all_starts:
        value = float(rounds[0].mean())
        return PolicyReturn(value, value, value, rounds[0], True)
    if are_all_starts:  # Chance has its say in as many episodes as ever.
        rounds += [play() for _ in range((count or usual_count(engine)) // len(starts) - 1)]
    episodes = np.concatenate(rounds)
    found = intervals.mean(episodes) if np.isfinite(episodes).all() else intervals.estimate(-np.inf)
    return PolicyReturn(found["value"], found["low"], found["high"], np.mean(rounds, axis=0), is_exact)
