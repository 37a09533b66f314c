"""What the single, the vector and the Stable-Baselines3 environment all offer."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ricochet_env.envs.engine import Engine
from ricochet_env.envs.goals import reaches
from ricochet_env.envs.own import as_puzzle
from ricochet_env.envs.registration import MAX_EPISODE_STEPS
from ricochet_env.envs.stepping import NO_LIMIT
from ricochet_env.rules import Puzzle, RicochetError, checks

RENDER_FPS = 2


class Controls:
    _engine: Engine
    render_mode: str | None

    def set_length_range(self, min_length: int | None = None, max_length: int | None = None) -> None:
        """From the next episode on, play only puzzles whose optimal length is in this range.

        A range that cannot be met raises a `RicochetError`, and the old one stays in force.
        """
        self._engine.set_length_range(min_length, max_length)

    @property
    def min_length(self) -> int | None:
        return self._engine.source.range.min_length

    @min_length.setter
    def min_length(self, value: int | None) -> None:
        self.set_length_range(value, self.max_length)

    @property
    def max_length(self) -> int | None:
        return self._engine.source.range.max_length

    @max_length.setter
    def max_length(self, value: int | None) -> None:
        self.set_length_range(self.min_length, value)

    @property
    def compute_reward(self) -> Any:
        """`compute_reward(achieved_goal, desired_goal, info)`, for one pair of goals or a batch.

        Only a goal-conditioned environment has it: libraries recognise one by this attribute.
        """
        if not self._engine.settings.goal_conditioned:
            raise AttributeError("only RicochetRobots-Goal-v0 has compute_reward")
        return self._compute_reward

    def _compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        terms = self._engine.terms
        return np.where(reaches(achieved_goal, desired_goal), terms.win_reward, terms.move_reward)[()]

    def _given_puzzle(self, options: Mapping[str, Any] | None) -> Puzzle | None:
        """The puzzle in one environment's reset options, checked."""
        given = checks.fields("options", options, (), ("puzzle",)).get("puzzle") if options else None
        if given is None:
            return None
        puzzle = as_puzzle("options.puzzle", given)
        self._engine.check_fit("options.puzzle", puzzle)
        return puzzle

    def _frame(self, env: int) -> Any:
        """What one environment renders. `"human"` prints the board, so it needs no window."""
        from ricochet_env.render import to_pixels, to_text  # Most runs never render.

        mode = self.render_mode
        if mode == "human":
            print(to_text(self._engine.puzzle(env), color=sys.stdout.isatty()), flush=True)
        elif mode is not None:
            return (to_text if mode == "ansi" else to_pixels)(self._engine.puzzle(env))
        return None


class BatchControls(Controls):
    """The same, with one entry per environment."""

    @property
    def puzzles(self) -> list[Puzzle]:
        """The current state of each environment."""
        return [self._engine.puzzle(env) for env in range(self._engine.count)]

    def action_masks(self) -> np.ndarray:
        """bool (envs, actions): which actions are legal."""
        return self._engine.masks.astype(bool)

    def _restart(self, envs: Sequence[int], seeds: Sequence[int | None], options: Sequence[Any]) -> None:
        """Reset some environments. There is a seed and an options dict, or None, for every environment."""
        engine = self._engine
        given = {env: self._given_puzzle(options[env]) for env in envs}
        for env in envs:
            if (seed := seeds[env]) is not None:
                engine.seed(env, seed)
        if dealt := [env for env in envs if given[env] is None]:
            engine.deal(np.array(dealt, np.int64))
        for env, puzzle in given.items():
            if puzzle is not None:
                engine.place(env, puzzle)

    def _each(self, name: str, *args: Any, **kwargs: Any) -> list[Any]:
        """What each of as many single environments would give for an attribute or a method call."""
        if name == "puzzle":
            return self.puzzles
        value = getattr(self, name)
        if callable(value):
            value = value(*args, **kwargs)
        return list(value) if name == "action_masks" else [value] * self._engine.count

    def _set_for_all(self, name: str, values: Sequence[Any]) -> None:
        if len(values) != self._engine.count or any(value != values[0] for value in values):
            raise RicochetError(f"{name}: the environments of a batch share one value")
        if name in self._engine.settings._fields and name not in ("min_length", "max_length"):
            raise RicochetError(f"{name}: this keyword is fixed once an environment is made")
        setattr(self, name, values[0])


def step_limit(max_episode_steps: int | None) -> int:
    """As in `gym.make`, None means the default and -1 no limit."""
    if max_episode_steps is None:
        return MAX_EPISODE_STEPS
    if max_episode_steps == -1:
        return NO_LIMIT
    return checks.integer("max_episode_steps", max_episode_steps, 1, NO_LIMIT)
