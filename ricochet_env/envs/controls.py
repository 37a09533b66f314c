"""What the single, the vector and the Stable-Baselines3 environment all offer."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from ricochet_env.envs.engine import Engine
from ricochet_env.envs.goals import reaches
from ricochet_env.envs.specs import portable
from ricochet_env.puzzles import PuzzleList
from ricochet_env.puzzles.reading import as_puzzle
from ricochet_env.rules import Puzzle, RicochetError, checks

RENDER_FPS = 2
START_OPTIONS = ("puzzle", "level")


class Controls:
    _engine: Engine
    _spec: EnvSpec | None = None
    render_mode: str | None

    def set_length_range(self, min_length: int | None = None, max_length: int | None = None) -> None:
        """From the next episode on, play only puzzles whose optimal length is in this range.

        A range that cannot be met raises a `RicochetError`, and the old one stays in force.
        """
        self._engine.set_length_range(min_length, max_length)

    def set_puzzles(self, puzzles: Any, weights: Any = None) -> None:
        """From the next episode on, play these: anything that `puzzles=` takes and that fits the spaces."""
        self._engine.set_puzzles(puzzles, weights)

    def set_level_weights(self, weights: Any) -> None:
        """From the next episode on, draw each level in proportion to its weight; with None, all alike."""
        self._engine.set_weights(weights)

    def q_values(self, observations: Any) -> np.ndarray:
        """float64 (..., actions): Q* for this environment's reward and `gamma`, of any of its observations.

        An illegal action wastes a step, a solved state has zeros, and the step limit plays no part.
        """
        return self._engine.q_values(observations)

    @property
    def levels(self) -> list[Puzzle]:
        """The puzzles that episodes are drawn from, by level number. Empty if they never run out."""
        source = self._engine.supplier.source
        return list(source) if isinstance(source, PuzzleList) else []

    @property
    def min_length(self) -> int | None:
        return self._engine.supplier.range.min_length

    @min_length.setter
    def min_length(self, value: int | None) -> None:
        self.set_length_range(value, self.max_length)

    @property
    def max_length(self) -> int | None:
        return self._engine.supplier.range.max_length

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
        rules = self._engine.step_rules
        return np.where(reaches(achieved_goal, desired_goal), rules.win_reward, rules.move_reward)[()]

    @property
    def np_random(self) -> np.random.Generator:
        """It decides the coming puzzles: seed it, assign it, or save and restore its state."""
        return self._engine.randomness.generator

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._engine.randomness.assign(generator)

    _np_random: Any = np_random  # Gymnasium's checker reads this name.

    @property
    def np_random_seed(self) -> int:
        """The seed that plays the same puzzles again, or -1 if `np_random` was assigned."""
        return self._engine.randomness.seed_of()

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and portable(spec, self._engine)

    def _read_start(self, options: Mapping[str, Any] | None) -> Puzzle | int | None:
        """The puzzle or the level in one environment's reset options, checked."""
        if not options:
            return None
        puzzle, level = map(checks.fields("options", options, (), START_OPTIONS).get, START_OPTIONS)
        if puzzle is None:
            return None if level is None else self._engine.level("options.level", level)
        if self._engine.settings.rounds:
            raise RicochetError(
                "options.puzzle: a puzzle does not say which chips are left; copy the environment"
            )
        if level is not None:
            raise RicochetError("options: give a puzzle or a level, not both")
        puzzle = as_puzzle("options.puzzle", puzzle)
        self._engine.check_fit("options.puzzle", puzzle.board.rows, puzzle.board.cols, len(puzzle.robots))
        return puzzle

    def _info(self, env: int) -> dict[str, Any]:
        """One environment's `info`."""
        episodes = self._engine.episodes
        info = {"action_mask": episodes.masks[env].copy(), "is_success": episodes.solved.item(env)}
        for name, values in self._engine.labeller.current.items():
            info[name] = values.item(env) if values.ndim == 1 else values[env].copy()
        return info

    def _frame(self, env: int) -> Any:
        """What one environment renders. `"human"` prints the board, so it needs no window."""
        from ricochet_env.render import to_pixels, to_text  # Most runs never render.

        mode = self.render_mode
        if mode == "human":
            print(to_text(self._engine.puzzle(env), color=sys.stdout.isatty()), flush=True)
        elif mode is not None:
            return (to_text if mode == "ansi" else to_pixels)(self._engine.puzzle(env))
        return None
