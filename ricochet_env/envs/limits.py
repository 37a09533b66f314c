"""The default limit on an episode's steps, which grows where the puzzles are known to need more."""

import sys
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

USUAL_STEPS = 40


class RegisteredSpec(EnvSpec):
    """A spec whose limit is a default, which each environment replaces with the one that its puzzles need.

    Gymnasium has no hook for that: `gym.make` tells an environment nothing of its `TimeLimit`. But it reads
    the limit here only if the user gave none, once the environment exists. So Gymnasium's two makers get
    their own answers, and nothing is stored that another environment could see.
    """

    @property
    def max_episode_steps(self) -> int | None:
        limits, reader = vars(self), sys._getframe(1)
        is_default = limits["max_episode_steps"] == limits.get("usual_steps", 0)
        if is_default and reader.f_globals["__name__"] == EnvSpec.__module__:
            if reader.f_code.co_name == "make_vec":
                return None  # A batch truncates by itself.
            if reader.f_code.co_name == "make":
                env: Any = next(each for each in reader.f_locals.values() if isinstance(each, gym.Env))
                game = getattr(env.unwrapped, "_game", env.unwrapped)  # The text environment holds one.
                return game._engine.take_default_limit()
        return limits["max_episode_steps"]

    @max_episode_steps.setter
    def max_episode_steps(self, limit: int | None) -> None:
        vars(self)["max_episode_steps"] = limit


def register(env_id: str, usual_steps: int, **fields: Any) -> None:
    if env_id not in gym.registry:
        spec = gym.registry[env_id] = RegisteredSpec(env_id, max_episode_steps=usual_steps, **fields)
        vars(spec)["usual_steps"] = usual_steps
