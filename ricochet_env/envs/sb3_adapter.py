"""The engine as a Stable-Baselines3 `VecEnv`."""

import secrets
import time
from array import array
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ricochet_env.envs.batches import BatchControls, Member
from ricochet_env.envs.controls import RENDER_FPS
from ricochet_env.envs.engine import Engine, row_of
from ricochet_env.envs.randomness import spread_seed
from ricochet_env.envs.settings import read_settings
from ricochet_env.envs.stepping import SAME_STEP
from ricochet_env.puzzles.ranges import LONGEST
from ricochet_env.rules import RicochetError, checks

Info = dict[str, Any]


class _MonitoredMember(Member):
    """With the methods that a `Monitor` would add."""

    _batch: "RicochetVecEnv"

    def get_total_steps(self) -> int:
        return self._batch._steps

    def get_episode_rewards(self) -> list[float]:
        return list(self._episodes()[1].tolist())

    def get_episode_lengths(self) -> list[int]:
        return list(self._episodes()[2].astype(int).tolist())

    def get_episode_times(self) -> list[float]:
        return list(self._episodes()[3].tolist())

    def _episodes(self) -> np.ndarray:
        rows = np.array(self._batch._history).reshape(-1, 4)
        return rows[rows[:, 0] == self._env].T


class RicochetVecEnv(BatchControls, VecEnv):
    """Behaves like a `DummyVecEnv` of single environments, each in a `Monitor`. See `make_sb3_env`."""

    _member_type = _MonitoredMember

    def __init__(self, n_envs: int, max_episode_steps: int | None, **keywords: Any) -> None:
        count = checks.integer("n_envs", n_envs, 1, LONGEST)
        self._engine = Engine(read_settings(keywords), count, SAME_STEP, max_episode_steps)
        self.render_mode = self._engine.settings.render_mode
        self.single_observation_space, self.single_action_space = self._engine.make_spaces()
        super().__init__(count, self.single_observation_space, self.single_action_space)
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self._start_time, self._steps = time.time(), 0
        self._history = array("d")  # four numbers for each episode: environment, return, length and time

    @property
    def envs(self) -> list[Member]:
        return [self._member(env) for env in range(self.num_envs)]

    def seed(self, seed: int | Sequence[int] | None = None) -> list[int | None]:
        """Seed the next reset: with one seed, which no nearby one shares a stream with, or with one each."""
        if seed is None or isinstance(seed, Integral):
            seed = spread_seed(
                secrets.randbits(32) if seed is None else checks.integer("seed", seed, 0), self.num_envs
            )
        seeds = checks.items("seed", seed)
        if len(seeds) != self.num_envs:
            raise RicochetError(
                f"seed: expected one for each of {self.num_envs} environments, got {len(seeds)}"
            )
        self._seeds = [checks.integer("seed", one, 0) for one in seeds]
        return list(self._seeds)

    def reset(self) -> Any:
        self._restart(dict(enumerate(zip(self._seeds, self._options, strict=True))))
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._current_infos()
        return self._observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._engine.take_actions(actions)

    def step_wait(self) -> VecEnvStepReturn:
        episodes, ended = self._engine.episodes, self._engine.step()
        self._returns += episodes.rewards
        self._lengths += 1
        self._steps += 1
        infos = self._current_infos()
        if len(ended):
            for env, final in zip(ended.tolist(), self._final_infos(ended), strict=True):
                self.reset_infos[env], infos[env] = infos[env], final
            self._returns[ended] = self._lengths[ended] = 0
        return (
            self._observe(),
            episodes.rewards.astype(np.float32),
            episodes.terminated | episodes.truncated,
            infos,
        )

    def close(self) -> None:
        """There is nothing to release."""

    def get_images(self) -> list[np.ndarray | None]:
        return [self._frame(env) if self.render_mode == "rgb_array" else None for env in range(self.num_envs)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "puzzle" or hasattr(self._member(0), attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._member(env), attr_name) for env in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._set_each(attr_name, dict.fromkeys(self._chosen(indices), value))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._call_each(method_name, self._chosen(indices), args, kwargs, only_methods=True)

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        # `evaluate_policy` asks this before it trusts info["episode"].
        return [wrapper_class is Monitor] * len(self._chosen(indices))

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        every = range(self._engine.count)
        return list(every) if indices is None else [every[env] for env in self._get_indices(indices)]

    def _restart(self, starts: Mapping[int, tuple[int | None, Any]]) -> None:
        super()._restart(starts)
        self._returns[list(starts)] = self._lengths[list(starts)] = 0

    def _current_infos(self) -> list[Info]:
        episodes = self._engine.episodes
        return _infos(episodes.masks, episodes.solved, self._engine.labeller.current)

    def _observe(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._engine.observe(self._engine.episodes.states)

    def _final_infos(self, envs: np.ndarray) -> list[Info]:
        engine, episodes = self._engine, self._engine.episodes
        infos = _infos(episodes.final_masks[: len(envs)], episodes.terminated[envs], engine.labeller.final)
        elapsed = round(time.time() - self._start_time, 6)
        totals = zip(infos, self._returns[envs].tolist(), self._lengths[envs].tolist(), strict=True)
        for row, (info, total, length) in enumerate(totals):
            info["TimeLimit.truncated"] = not info["is_success"]
            info["terminal_observation"] = row_of(engine.final_observations, row)
            info["episode"] = {"r": total, "l": length, "t": elapsed}
            self._history.extend((envs[row], total, length, elapsed))
        return infos


def _infos(masks: np.ndarray, solved: np.ndarray, labels: dict[str, np.ndarray]) -> list[Info]:
    infos = [
        {"action_mask": mask, "is_success": success, "TimeLimit.truncated": False}
        for mask, success in zip(masks.copy(), solved.tolist(), strict=True)
    ]
    for name, values in labels.items():
        for info, value in zip(infos, values.tolist() if values.ndim == 1 else values.copy(), strict=True):
            info[name] = value
    return infos
