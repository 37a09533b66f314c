"""The environment that `gym.make` gives."""

from operator import index
from typing import Any

import gymnasium as gym
import numpy as np

from ricochet_env.envs.controls import RENDER_FPS, Controls
from ricochet_env.envs.engine import Engine
from ricochet_env.envs.settings import RENDER_MODES, read_settings
from ricochet_env.envs.stepping import BAD_ACTION
from ricochet_env.rules import Puzzle, checks

_ONLY_ENV = np.zeros(1, np.int64)


class RicochetEnv(Controls, gym.Env[Any, Any]):
    """One game of Ricochet Robots. `ricochet_env.envs.settings.Settings` lists the keywords."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, **keywords: Any) -> None:
        self._engine = Engine(read_settings(keywords), 1)
        self.observation_space, self.action_space = self._engine.make_spaces()
        self.render_mode = self._engine.settings.render_mode

    @property
    def puzzle(self) -> Puzzle:
        """The current state. `reset(options={"puzzle": ...})` restores it."""
        return self._engine.puzzle(0)

    def action_masks(self) -> np.ndarray:
        """bool (actions,): which actions are legal."""
        return self._engine.episodes.masks[0].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        engine, given = self._engine, self._read_start(options)
        if seed is not None:
            engine.randomness.reseed({0: checks.integer("seed", seed, 0)})
        if given is None:
            engine.deal(_ONLY_ENV)
        else:
            engine.place(0, given)
        return engine.observe_one(), self._report()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        engine = self._engine
        episodes = engine.episodes
        try:
            episodes.actions[0] = index(action)
        except (TypeError, OverflowError):
            raise engine.bad_action(action) from None
        if episodes.terminated.item():  # It stays ended, and pays nothing more.
            episodes.rewards[0] = 0
        elif engine.labeller.follows_steps or not engine.started:
            engine.step()
        elif engine.advance() == BAD_ACTION:  # Without the solver, the kernel is all there is to a step.
            raise engine.bad_action(index(action))
        return (
            engine.observe_one(),
            episodes.rewards.item(),
            episodes.terminated.item(),
            False,
            self._report(),
        )

    def render(self) -> Any:
        return self._frame(0)

    def _report(self) -> dict[str, Any]:
        """The `info` of a new state, which a human is shown too."""
        if self.render_mode == "human":
            self.render()
        return self._info(0)
