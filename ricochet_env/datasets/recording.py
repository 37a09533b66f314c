"""Episodes of a stated quality, played in batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ricochet_env.envs.choices import draw_actions, draws_by_itself, read_probabilities
from ricochet_env.envs.engine import Engine
from ricochet_env.rules import Puzzle

Policy: TypeAlias = Callable[[Engine, np.ndarray], np.ndarray]
"""For some of an engine's environments, (environments, actions) probabilities. A row of zeros gives up."""


class Behaviour(NamedTuple):
    """Who plays a data set."""

    name: str
    policy: Policy
    knows_probabilities: Callable[[], bool] = lambda: True
    """False once the policy has shown that it makes draws of its own."""


def optimally(engine: Engine, envs: np.ndarray) -> np.ndarray:
    """Any optimal move. From a dead end, any legal one."""
    optimal = engine.labeller.current["optimal_actions"][envs]
    return np.where(optimal.any(axis=1, keepdims=True), _evenly(optimal), at_random(engine, envs))


def at_random(engine: Engine, envs: np.ndarray) -> np.ndarray:
    """Any legal move. Where no robot can move, any action."""
    legal = engine.episodes.masks[envs]
    return _evenly(legal | ~legal.any(axis=1, keepdims=True))


def on_observations(name: str, function: Callable[[Any], Any]) -> Behaviour:
    """A user's function from a batch of observations to probabilities, or to actions."""
    is_secretive: bool | None = None

    def policy(engine: Engine, envs: np.ndarray) -> np.ndarray:
        def ask(states: np.ndarray) -> np.ndarray:
            shape = len(states), engine.episodes.masks.shape[1]
            return read_probabilities(function(engine.observe(states)), shape)

        nonlocal is_secretive
        if is_secretive is None:
            is_secretive = draws_by_itself(ask, engine.episodes.states[envs])
        return ask(engine.episodes.states[envs])

    return Behaviour(name, policy, lambda: not is_secretive)


def with_mistakes(policy: Policy, mistakes: float) -> Policy:
    """With this chance, any legal move that the policy does not rank first, if there is one."""

    def mixed(engine: Engine, envs: np.ndarray) -> np.ndarray:
        own = policy(engine, envs)
        others = (engine.episodes.masks[envs] > 0) & (own < own.max(axis=1, keepdims=True))
        share = mistakes * others.any(axis=1, keepdims=True)
        return (1 - share) * own + share * _evenly(others)

    return mixed


def _evenly(allowed: np.ndarray) -> np.ndarray:
    return allowed / np.maximum(1, allowed.sum(axis=1, keepdims=True))


def record(
    engine: Engine, starts: Sequence[Puzzle | int], policy: Policy, random: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """An episode from each puzzle or seed, in Minari's terms. An engine has room for exactly that many."""
    if isinstance(starts[0], Puzzle):
        for env, start in enumerate(starts):
            engine.place(env, start)
    else:
        engine.randomness.reseed(dict(enumerate(starts)))  # type: ignore[arg-type]
        engine.deal(np.arange(engine.count))
    episodes, steps = engine.episodes, np.zeros(engine.count, int)

    def look() -> dict[str, Any]:
        labels = {
            name: engine.labeller.current[name]
            for name in engine.labeller.current.keys() - {"optimal_actions"}
        }
        infos = {"action_mask": episodes.masks, "is_success": episodes.solved} | labels
        return {
            "observations": engine.observe(episodes.states),
            "infos": {name: each.copy() for name, each in infos.items()},
        }

    seen, played, going = [look()], list[Any](), ~episodes.solved
    while going.any():
        envs, chances = np.flatnonzero(going), np.zeros(episodes.masks.shape)
        chances[envs] = policy(engine, envs)
        going &= chances.any(axis=1)
        if not going.any():
            break
        # The others repeat their last action, and are no longer recorded.
        episodes.actions[going] = draw_actions(chances[going], random)
        engine.step()
        seen.append(look())
        played.append(
            {
                "actions": episodes.actions.copy(),
                "action_probability": chances[np.arange(engine.count), episodes.actions],
                "rewards": episodes.rewards.copy(),
                "terminations": episodes.terminated.copy(),
            }
        )
        steps += going
        going &= ~(episodes.terminated | episodes.truncated)
    states, moves = _stacked(seen), _stacked(played) if played else {}
    for env in np.flatnonzero(steps).tolist():
        episode = _cut(states, env, steps[env] + 1) | _cut(moves, env, steps[env])
        # Each of Minari's infos has an entry for the last state too. A 1 changes no product.
        episode["infos"]["action_probability"] = np.append(episode.pop("action_probability"), 1.0)
        ends = np.arange(1, steps[env] + 1) == steps[env]
        episode["truncations"] = ends & (
            ~episode["terminations"] | (steps[env] == engine.step_rules.max_steps)
        )
        yield episode | {"start": starts[env]}


def _stacked(steps: list[Any]) -> Any:
    """(environments, steps, ...), in dicts like each step's."""
    if isinstance(steps[0], dict):
        return {name: _stacked([step[name] for step in steps]) for name in steps[0]}
    return np.stack(steps, axis=1)


def _cut(stacked: dict[str, Any], env: int, steps: int) -> dict[str, Any]:
    return {
        name: _cut(part, env, steps) if isinstance(part, dict) else part[env, :steps]
        for name, part in stacked.items()
    }
