"""The batched environment that `gym.make_vec` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ricochet_env.envs.batches import BatchControls
from ricochet_env.envs.controls import RENDER_FPS, START_OPTIONS
from ricochet_env.envs.engine import Engine, row_of
from ricochet_env.envs.randomness import spread_seed
from ricochet_env.envs.settings import RENDER_MODES, read_settings
from ricochet_env.envs.stepping import NEXT_STEP, NO_AUTORESET, SAME_STEP
from ricochet_env.puzzles.ranges import LONGEST
from ricochet_env.rules import RicochetError, checks

_MODES = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: NO_AUTORESET,
}


class RicochetVectorEnv(BatchControls, VectorEnv):
    """Many games in one compiled call, equal step for step to a `SyncVectorEnv` of single ones."""

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, LONGEST)
        self.autoreset_mode = mode = read_mode(autoreset_mode)
        self._engine = Engine(read_settings(keywords), self.num_envs, _MODES[mode], max_episode_steps)
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS, "autoreset_mode": mode}
        self.render_mode = self._engine.settings.render_mode
        self.single_observation_space, self.single_action_space = self._engine.make_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One seed, or one each. Options: `reset_mask`, and a `puzzle` or `level`, or one each."""
        chosen = checks.fields("options", options or {}, (), (*START_OPTIONS, "reset_mask"))
        seeds, mask = self._read_seeds(seed), self._read_mask(chosen.pop("reset_mask", self._everyone))
        starts = {name: self._one_each(f"options.{name}", _listed(value)) for name, value in chosen.items()}
        envs = np.flatnonzero(mask).tolist()
        self._restart({env: (seeds[env], {name: each[env] for name, each in starts.items()}) for env in envs})
        return self._engine.observe(self._engine.episodes.states), self._report(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        engine, episodes = self._engine, self._engine.episodes
        if (
            engine.step_rules.autoreset == NO_AUTORESET
            and (ended := episodes.terminated | episodes.truncated).any()
        ):
            raise ResetNeeded(
                f"the episode of environment {ended.argmax()} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': terminated | truncated})"
            )
        engine.take_actions(actions)
        restarted = engine.step()
        infos = self._report(self._everyone)
        if engine.step_rules.autoreset == SAME_STEP and len(restarted):
            infos |= self._final_infos(restarted)
        observations, rewards = engine.observe(episodes.states), episodes.rewards.copy()
        return observations, rewards, episodes.terminated.copy(), episodes.truncated.copy(), infos

    def render(self) -> tuple[Any, ...]:
        return tuple(map(self._frame, range(self.num_envs)))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As in Gymnasium's own vector environments, so that code runs on either."""
        return tuple(self._call_each(name, range(self.num_envs), args, kwargs, only_methods=False))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        self._set_each(name, dict(enumerate(self._one_each(name, values))))

    def _report(self, reported: np.ndarray) -> dict[str, Any]:
        """The `info` of the new states, which a human is shown too. The masks mark the `reported` ones."""
        episodes, infos = self._engine.episodes, {}
        own = {"action_mask": episodes.masks, "is_success": episodes.solved}
        for name, values in (own | self._engine.labeller.current).items():
            infos[name], infos["_" + name] = values.copy(), reported.copy()
        if self.render_mode == "human":
            self.render()
        return infos

    def _final_infos(self, envs: np.ndarray) -> dict[str, Any]:
        engine, episodes = self._engine, self._engine.episodes
        ended = episodes.terminated | episodes.truncated
        observations, final_obs = engine.final_observations, np.full(self.num_envs, None)
        for row, env in enumerate(envs.tolist()):
            final_obs[env] = row_of(observations, row)
        rows = {"action_mask": episodes.final_masks[: len(envs)], "is_success": episodes.terminated[envs]}
        final_info = {}
        for name, values in (rows | engine.labeller.final).items():
            final_info[name] = np.zeros((self.num_envs, *values.shape[1:]), values.dtype)
            final_info[name][envs] = values
            final_info["_" + name] = ended.copy()
        return {
            "final_obs": final_obs,
            "_final_obs": ended,
            "final_info": final_info,
            "_final_info": ended.copy(),
        }

    def _one_each(self, field: str, value: Any) -> Sequence[Any]:
        if not isinstance(value, list | tuple):
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise RicochetError(
                f"{field}: expected one for each of {self.num_envs} environments, got {len(value)}"
            )
        return value

    def _read_seeds(self, seed: Any) -> Sequence[int | None]:
        seed = _listed(seed)
        if seed is None or isinstance(seed, list | tuple):
            return [
                None if one is None else checks.integer("seed", one, 0)
                for one in self._one_each("seed", seed)
            ]
        return spread_seed(checks.integer("seed", seed, 0), self.num_envs)

    def _read_mask(self, mask: Any) -> np.ndarray:
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise RicochetError(f"options.reset_mask: expected {self.num_envs} booleans")
        if not mask.all():
            self._engine.require_started()
        return mask


def _listed(value: Any) -> Any:
    """An array or any sequence as a list."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if checks.is_list(value) else value


def read_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """The enum, its value (`"SameStep"`) or its name (`"same_step"`)."""
    if isinstance(mode, AutoresetMode):
        return mode
    spelled = mode.replace("_", "").replace("-", "") if isinstance(mode, str) else mode
    return AutoresetMode(checks.choice("autoreset_mode", spelled, [each.value for each in AutoresetMode]))
