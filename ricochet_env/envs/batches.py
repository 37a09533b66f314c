"""What the vector and the Stable-Baselines3 environment share: looking like a list of single ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ricochet_env.envs.controls import RENDER_FPS, Controls
from ricochet_env.envs.engine import row_of
from ricochet_env.envs.settings import RENDER_MODES
from ricochet_env.envs.stepping import NO_LIMIT
from ricochet_env.rules import Puzzle, RicochetError, checks

_SHARED_ATTRIBUTES = ("min_length", "max_length", "np_random")
_SHARED_METHODS = ("set_length_range", "set_puzzles", "set_level_weights")
_BATCH_KEYWORDS = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps")


class Member(Controls, gym.Env[Any, Any]):
    """One environment of a batch, to answer what is asked of each. It does all but step on its own."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, batch: "BatchControls", env: int) -> None:
        self._batch, self._engine, self._env = batch, batch._engine, env
        self.observation_space, self.action_space = batch.single_observation_space, batch.single_action_space

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self._batch.render_mode

    @property
    def puzzle(self) -> Puzzle:
        return self._engine.puzzle(self._env)

    @property
    def np_random_seed(self) -> int:
        return self._engine.randomness.seed_of(self._env)

    @property
    def _spec(self) -> EnvSpec | None:  # type: ignore[override]
        if (spec := self._batch.spec) is None:
            return None
        kwargs = {name: value for name, value in spec.kwargs.items() if name not in _BATCH_KEYWORDS}
        steps = self._engine.step_rules.max_steps
        return replace(spec, kwargs=kwargs, max_episode_steps=None if steps == NO_LIMIT else steps)

    def action_masks(self) -> np.ndarray:
        return self._engine.episodes.masks[self._env].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        engine, env = self._engine, self._env
        if not engine.started:  # The batch steps as one, so the others need an episode too.
            self._batch._restart(dict.fromkeys(range(engine.count), (None, None)))
        self._batch._restart({env: (seed, options)})
        return row_of(engine.observe(engine.episodes.states[env : env + 1]), 0), self._info(env)

    def step(self, action: Any) -> Any:
        raise RicochetError("step: the environments of a batch step together")

    def render(self) -> Any:
        return self._frame(self._env)

    def __getattr__(self, name: str) -> Any:
        """An attribute that a user set on the batch belongs to each member."""
        batch = vars(self).get("_batch")
        if batch is None or name.startswith("_") or name not in vars(batch):
            raise AttributeError(f"the environments of this batch have no attribute {name!r}")
        return getattr(batch, name)


class BatchControls(Controls):
    """`Controls`, with one entry per environment."""

    single_observation_space: gym.Space[Any]
    single_action_space: gym.Space[Any]
    _member_type = Member

    @property
    def puzzles(self) -> list[Puzzle]:
        """The current state of each environment."""
        return [self._engine.puzzle(env) for env in range(self._engine.count)]

    def action_masks(self) -> np.ndarray:
        """bool (envs, actions): which actions are legal."""
        return self._engine.episodes.masks.astype(bool)

    def _restart(self, starts: Mapping[int, tuple[int | None, Any]]) -> None:
        """Reset some environments, each with its seed and its options. Either may be None."""
        engine = self._engine
        given = {env: self._read_start(options) for env, (_, options) in starts.items()}
        seeds = {
            env: checks.integer("seed", seed, 0) for env, (seed, _) in starts.items() if seed is not None
        }
        engine.randomness.reseed(seeds)
        if dealt := [env for env, start in given.items() if start is None]:
            engine.deal(np.array(dealt, np.int64))
        for env, start in given.items():
            if start is not None:
                engine.place(env, start)

    def _member(self, env: int) -> Member:
        members: dict[int, Member] = vars(self).setdefault("_members", {})
        if env not in members:
            members[env] = self._member_type(self, env)
        return members[env]

    def _call_each(
        self,
        name: str,
        envs: Sequence[int],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        only_methods: bool,
    ) -> list[Any]:
        """What each of some single environments would give for a method call, or else for an attribute."""
        if name == "action_masks":  # MaskablePPO asks at every step.
            return list(self.action_masks()[list(envs)])
        if name in _SHARED_METHODS:
            if len(set(envs)) < self._engine.count:
                raise RicochetError(f"indices: {name} applies to all the environments of a batch")
            return [getattr(self, name)(*args, **kwargs)] * len(envs)
        if name == "set_wrapper_attr":
            return self._set_wrapper_attr(envs, *args, **kwargs)
        values = (getattr(self._member(env), name) for env in envs)
        return [value(*args, **kwargs) if only_methods or callable(value) else value for value in values]

    def _set_wrapper_attr(
        self, envs: Sequence[int], name: str, value: Any, *, force: bool = True
    ) -> list[bool]:
        settable = [force or hasattr(self._member(env), name) for env in envs]
        self._set_each(name, {env: value for env, allowed in zip(envs, settable, strict=True) if allowed})
        return settable

    def _set_each(self, name: str, values: Mapping[int, Any]) -> None:
        if not values:
            return
        if name in self._engine.settings._fields and name not in ("min_length", "max_length"):
            raise RicochetError(f"{name}: this keyword is fixed once an environment is made")
        first = next(iter(values.values()))
        alike = all(value is first or np.array_equal(value, first) for value in values.values())
        shared = alike and len(values) == self._engine.count
        if name in _SHARED_ATTRIBUTES and not shared:
            raise RicochetError(f"{name}: the environments of a batch share one value")
        if shared:
            setattr(self, name, first)
        for env, value in values.items() if name not in _SHARED_ATTRIBUTES else ():
            setattr(self._member(env), name, value)
