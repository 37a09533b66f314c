"""The batched environment that `gym.make_vec` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ricochet_env.envs.controls import RENDER_FPS, BatchControls, step_limit
from ricochet_env.envs.engine import Engine, row_of
from ricochet_env.envs.registration import MAX_EPISODE_STEPS
from ricochet_env.envs.settings import LONGEST, RENDER_MODES, read_settings
from ricochet_env.envs.stepping import NEXT_STEP, NO_AUTORESET, SAME_STEP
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
        max_episode_steps: int | None = MAX_EPISODE_STEPS,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, LONGEST)
        self.autoreset_mode = mode = _read_mode(autoreset_mode)
        self._engine = Engine(
            read_settings(keywords), self.num_envs, _MODES[mode], step_limit(max_episode_steps)
        )
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS, "autoreset_mode": mode}
        self.render_mode = self._engine.settings.render_mode
        self.single_observation_space, self.single_action_space = self._engine.make_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Environment i gets `seed + i`. The options are `reset_mask`, and `puzzle`: one, or one each."""
        chosen = checks.fields("options", options or {}, (), ("puzzle", "reset_mask"))
        seeds, envs = self._read_seeds(seed), self._read_mask(chosen.get("reset_mask", self._everyone))
        puzzles = self._one_each("options.puzzle", chosen.get("puzzle"))
        self._restart(envs, seeds, [None if puzzle is None else {"puzzle": puzzle} for puzzle in puzzles])
        super().reset(seed=seeds[0])
        return self._engine.observe(self._engine.states), self._report()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        engine = self._engine
        if engine.terms.autoreset == NO_AUTORESET and (ended := engine.terminated | engine.truncated).any():
            raise ResetNeeded(
                f"the episode of environment {ended.argmax()} has ended and autoreset is disabled: "
                "call reset(options={'reset_mask': terminated | truncated})"
            )
        engine.take_actions(actions)
        restarted = engine.step()
        infos = self._report()
        if engine.terms.autoreset == SAME_STEP and len(restarted):
            infos |= self._final_infos(restarted)
        observations = engine.observe(engine.states)
        return observations, engine.rewards.copy(), engine.terminated.copy(), engine.truncated.copy(), infos

    def render(self) -> tuple[Any, ...]:
        return tuple(map(self._frame, range(self.num_envs)))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As in Gymnasium's own vector environments, so that code runs on either."""
        return self.render() if name == "render" else tuple(self._each(name, *args, **kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        self._set_for_all(name, self._one_each(name, values))

    def _report(self) -> dict[str, Any]:
        """The `info` of the new states, which a human is shown too."""
        engine, infos = self._engine, {}
        for name, values in {
            "action_mask": engine.masks,
            "is_success": engine.solved,
            **engine.labels,
        }.items():
            infos[name], infos["_" + name] = values.copy(), self._everyone.copy()
        if self.render_mode == "human":
            self.render()
        return infos

    def _final_infos(self, envs: np.ndarray) -> dict[str, Any]:
        engine, count = self._engine, len(envs)
        ended = engine.terminated | engine.truncated
        observations, final_obs = engine.observe(engine.final_states[:count]), np.full(self.num_envs, None)
        for row, env in enumerate(envs.tolist()):
            final_obs[env] = row_of(observations, row)
        rows = {"action_mask": engine.final_masks[:count], "is_success": engine.terminated[envs]}
        final_info = {}
        for name, values in (rows | engine.final_labels).items():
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
        if seed is None or isinstance(seed, list | tuple):
            return [
                None if one is None else checks.integer("seed", one, 0)
                for one in self._one_each("seed", seed)
            ]
        first = checks.integer("seed", seed, 0)
        return range(first, first + self.num_envs)

    def _read_mask(self, mask: Any) -> list[int]:
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise RicochetError(f"options.reset_mask: expected {self.num_envs} booleans")
        if not mask.all():
            self._engine.require_started()
        envs: list[int] = np.flatnonzero(mask).tolist()
        return envs


def _read_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """The enum, its value (`"SameStep"`) or its name (`"same_step"`)."""
    if isinstance(mode, AutoresetMode):
        return mode
    spelled = mode.replace("_", "").replace("-", "") if isinstance(mode, str) else mode
    return AutoresetMode(checks.choice("autoreset_mode", spelled, [each.value for each in AutoresetMode]))
