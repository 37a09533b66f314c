"""The engine as a Stable-Baselines3 `VecEnv`."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ricochet_env.envs.controls import RENDER_FPS, BatchControls, step_limit
from ricochet_env.envs.engine import Engine, row_of
from ricochet_env.envs.settings import LONGEST, read_settings
from ricochet_env.envs.stepping import SAME_STEP
from ricochet_env.rules import RicochetError, checks

Info = dict[str, Any]


class RicochetVecEnv(BatchControls, VecEnv):
    """Behaves like a `DummyVecEnv` of single environments, each in a `Monitor`. See `make_sb3_env`."""

    def __init__(self, n_envs: int, max_episode_steps: int | None, **keywords: Any) -> None:
        count = checks.integer("n_envs", n_envs, 1, LONGEST)
        self._engine = Engine(read_settings(keywords), count, SAME_STEP, step_limit(max_episode_steps))
        self.render_mode = self._engine.settings.render_mode
        super().__init__(count, *self._engine.make_spaces())
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self._start_time = time.time()

    def reset(self) -> Any:
        engine = self._engine
        self._restart(range(self.num_envs), self._seeds, self._options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = _infos(engine.masks, engine.solved, engine.labels)
        return self._observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._engine.take_actions(actions)

    def step_wait(self) -> VecEnvStepReturn:
        engine = self._engine
        ended = engine.step()
        self._returns += engine.rewards
        self._lengths += 1
        infos = _infos(engine.masks, engine.solved, engine.labels)
        if len(ended):
            for env, final in zip(ended.tolist(), self._final_infos(ended), strict=True):
                self.reset_infos[env], infos[env] = infos[env], final
            self._returns[ended] = self._lengths[ended] = 0
        return self._observe(), engine.rewards.astype(np.float32), engine.terminated | engine.truncated, infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_images(self) -> list[np.ndarray | None]:
        return [self._frame(env) if self.render_mode == "rgb_array" else None for env in range(self.num_envs)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "puzzle" or hasattr(self, attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "puzzle":
            return [self._engine.puzzle(env) for env in self._chosen(indices)]
        return [getattr(self, attr_name)] * len(self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._set_for_all(attr_name, [value] * len(self._chosen(indices)))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        envs = self._chosen(indices)
        if method_name == "render":
            return [self._frame(env) for env in envs]
        if method_name not in ("action_masks", "compute_reward") and len(envs) < self.num_envs:
            raise RicochetError(f"indices: {method_name} applies to all the environments of a batch")
        results = self._each(method_name, *args, **kwargs)
        return results if indices is None else [results[env] for env in envs]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        # `evaluate_policy` asks this before it trusts info["episode"].
        return [wrapper_class is Monitor] * len(self._chosen(indices))

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        return list(range(self._engine.count) if indices is None else self._get_indices(indices))

    def _observe(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._engine.observe(self._engine.states)

    def _final_infos(self, envs: np.ndarray) -> list[Info]:
        engine, count = self._engine, len(envs)
        infos = _infos(engine.final_masks[:count], engine.terminated[envs], engine.final_labels)
        observations = engine.observe(engine.final_states[:count])
        elapsed = round(time.time() - self._start_time, 6)
        totals = zip(infos, self._returns[envs].tolist(), self._lengths[envs].tolist(), strict=True)
        for row, (info, total, length) in enumerate(totals):
            info["TimeLimit.truncated"] = not info["is_success"]
            info["terminal_observation"] = row_of(observations, row)
            info["episode"] = {"r": total, "l": length, "t": elapsed}
        return infos


def _infos(masks: np.ndarray, solved: np.ndarray, labels: dict[str, np.ndarray]) -> list[Info]:
    infos = [
        {"action_mask": mask, "is_success": success, "TimeLimit.truncated": False}
        for mask, success in zip(masks.copy(), solved.tolist(), strict=True)
    ]
    for name, values in labels.items():
        for info, value in zip(infos, values.tolist(), strict=True):
            info[name] = value
    return infos
