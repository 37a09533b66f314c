"""Giving a learner the observations that it was trained on, or refusing it."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from ricochet_env.envs.goals import GoalSplitter, goal_size
from ricochet_env.observations import encode
from ricochet_env.observations.encoder import NAMES
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import Batch, Puzzle, RicochetError, pack

_OWN_FUNCTION = "a function that builds the observation from a puzzle and returns the model's action"
_GIVE_NORMALISER = "load the model with env=VecNormalize.load(path, env)"


def observe(batch: Batch, kind: str, size: tuple[int, int] | None, goal_conditioned: bool) -> Any:
    """What a vector environment of this size would show."""
    observations = encode(batch, kind, size)
    if size is None or not goal_conditioned:
        return observations
    return GoalSplitter(kind, *size)(observations, pad_batch(batch, *size).states)


def observer_for(model: Any, name: str) -> Callable[[Puzzle], Any]:
    """A function from a puzzle to the model's input, normalised if a `VecNormalize` did that in training."""
    observe_one = _observer(model.observation_space, name)
    env = getattr(model, "env", None)
    while env is not None:
        if hasattr(env, "stacked_obs"):
            raise RicochetError(f"{name}: it was trained on stacked frames. Pass {_OWN_FUNCTION}")
        env = vars(env).get("venv")
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if normaliser is not None and normaliser.norm_obs:
        return partial(observe_one, normalise=normaliser.normalize_obs)
    if _saw_other_observations(model, normaliser is not None):
        raise RicochetError(
            f"{name}: it seems to have been trained on normalised or rescaled observations, and nothing here "
            f"says how. If a VecNormalize did that, {_GIVE_NORMALISER}. Otherwise pass {_OWN_FUNCTION}"
        )
    return observe_one


def _saw_other_observations(model: Any, has_normaliser: bool) -> bool:
    """SB3 saves no wrapper with a model, but it does save the last observation, which gives one away."""
    last = getattr(model, "_last_obs", None)
    if last is not None:
        # Ours are whole numbers.
        return any((part != np.round(part)).any() for part in _parts(last))
    # Loading with an environment forgets it. An on-policy model has this other one only behind VecNormalize.
    if hasattr(model, "rollout_buffer") and getattr(model, "_last_original_obs", None) is not None:
        return not has_normaliser
    boxes = [box for box in _parts(model.observation_space) if isinstance(box, gym.spaces.Box)]
    return any(len(box.shape) == 3 and (box.low < 0).any() for box in boxes)


def _parts(whole: Any) -> list[Any]:
    return list(whole.values()) if isinstance(whole, Mapping) else [whole]


def _observer(space: gym.Space[Any], name: str) -> Callable[..., Any]:
    """Tell from a model's observation space which observation it was trained on."""
    if not isinstance(space, gym.spaces.Dict):
        return partial(_observe_one, space, *_identify(space, name))
    if set(space) != {"observation", "achieved_goal", "desired_goal"}:
        raise _unknown_space(space, name)
    kind, size = _identify(space["observation"], name)
    side = (math.prod(space["desired_goal"].shape or ()) - goal_size(0, 0)) // 2
    return partial(_observe_one, space, kind, size or (side, side))


def _observe_one(space: Any, kind: str, size: Any, puzzle: Puzzle, normalise: Any = None) -> Any:
    seen = observe(pack([puzzle]), kind, size, isinstance(space, gym.spaces.Dict))
    seen = (
        {key: part[0] for key, part in seen.items()} if isinstance(seen, dict) else seen.reshape(space.shape)
    )
    return normalise(seen) if normalise else seen


def _identify(space: gym.Space[Any], name: str) -> tuple[str, tuple[int, int] | None]:
    """The kind of observation, and the size of board that it is padded to."""
    shape = space.shape or ()
    if shape == (len(NAMES["state"]),):
        return "state", None
    for kind in ("planes", "features"):
        depth = len(NAMES[kind])
        if len(shape) == 3 and shape[0] == depth:
            return kind, (shape[1], shape[2])
        side = math.isqrt(math.prod(shape) // depth)
        if shape == (depth * side * side,):  # Behind Gymnasium's FlattenObservation.
            return kind, (side, side)
    raise _unknown_space(space, name)


def _unknown_space(space: gym.Space[Any], name: str) -> RicochetError:
    return RicochetError(
        f"{name}: its observation space, a {type(space).__name__} of shape {space.shape}, is none of ours. "
        f"Pass {_OWN_FUNCTION}"
    )
