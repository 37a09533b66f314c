"""`make_sb3_env`. It can be imported without Stable-Baselines3, which only a call needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from ricochet_env.envs.registration import ALL_IDS
from ricochet_env.extras import require_extra
from ricochet_env.rules import checks

if TYPE_CHECKING:
    from ricochet_env.envs.sb3_adapter import RicochetVecEnv


def make_sb3_env(
    env_id: str = "RicochetRobots-v0",
    n_envs: int = 1,
    seed: int | Sequence[int] | None = None,
    *,
    max_episode_steps: int | None = None,
    **keywords: Any,
) -> "RicochetVecEnv":
    """The batched environment as a Stable-Baselines3 `VecEnv`, with action masks and episode statistics.

    It takes the keywords of `gym.make`. `seed` is one for the batch, or a list with one for each environment.
    """
    require_extra("agents", "stable_baselines3")
    from ricochet_env.envs.sb3_adapter import RicochetVecEnv

    name = env_id.removeprefix("ricochet_env:") if isinstance(env_id, str) else env_id
    name = checks.choice("env_id", name, tuple(ALL_IDS))
    keywords = ALL_IDS[name] | keywords
    env = RicochetVecEnv(n_envs, max_episode_steps, **keywords)
    env.spec = replace(gym.spec(name), kwargs=keywords | {"max_episode_steps": max_episode_steps})
    if seed is not None:
        env.seed(seed)
    return env
