"""Reading a task and its states from a user's environment, which stays as it is."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium import vector, wrappers

from ricochet_env.envs.engine import Engine
from ricochet_env.puzzles.source import MAX_SAMPLES
from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.rules.errors import brief

_TRANSFORMS = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.RewardWrapper,
    wrappers.NormalizeReward,
    vector.VectorObservationWrapper,
    vector.VectorActionWrapper,
    vector.VectorRewardWrapper,
    wrappers.vector.NormalizeReward,
)


def engine_of(env: Any) -> Engine:
    """That of a single environment, a batch or an SB3 `VecEnv`, behind any wrappers that only watch."""
    *outer, inner = _layers(env)
    engine = getattr(inner, "_engine", None)
    if engine is None and hasattr(inner, "get_attr"):  # Its members are in other processes.
        engine = inner.get_attr("_engine")[0]
    if not isinstance(engine, Engine):
        raise RicochetError(
            f"env: expected one from gym.make, gym.make_vec or make_sb3_env, got {brief(env)}. "
            "For JAX, torch or text, make such a one with the same keywords"
        )
    if engine.settings.rounds:
        raise RicochetError("rounds: there a value depends on the chips that are left")
    space = engine.make_spaces()[0]
    for layer in reversed([*outer, inner]):
        is_normaliser = vars(layer).get("norm_obs") or vars(layer).get("norm_reward")
        shown = (
            layer.single_observation_space if isinstance(layer, vector.VectorEnv) else layer.observation_space
        )
        if isinstance(layer, _TRANSFORMS) or is_normaliser or shown != space:
            raise RicochetError(
                f"env: {type(layer).__name__} changes the observations, actions or rewards. Pass the "
                "environment without it, and a function that takes and gives them unchanged"
            )
    return engine


def _layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper inwards, and on into a batch's first member."""
    while env is not None:
        yield env
        held = getattr(env, "__dict__", {})
        env = held.get("env", held.get("venv", held.get("envs", [None])[0]))


def states_of(engine: Engine, observations: Any, count: int | None, seed: int) -> Batch:
    """Those that the observations show, or else some starts."""
    if observations is not None:
        if count is not None:
            raise RicochetError("count: it says how many starts to draw, so it cannot go with observations")
        return engine.decode(observations)[0]
    count = usual_count(engine) if count is None else checks.integer("count", count, 1, MAX_SAMPLES)
    return engine.supplier.sample(count, checks.integer("seed", seed, 0))


def usual_count(engine: Engine) -> int:
    """A sweep's look-ups cost next to nothing."""
    return 10_000 if hasattr(engine.supplier.source, "swept") else 1_000
