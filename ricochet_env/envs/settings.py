"""The keywords that every environment takes, and their checks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.envs.returns import Returns
from ricochet_env.observations import OBSERVATIONS
from ricochet_env.puzzles.ranges import EFFORT, LONGEST, find_lengths
from ricochet_env.puzzles.splits import ALL
from ricochet_env.rules import SPLITS, VARIANTS, Batch, RicochetError, checks
from ricochet_env.rules.puzzle import BARRIER_RULES
from ricochet_env.solver.batch import check_threads

REWARDS = ("step", "sparse", "shaped")
LABELS = ("start", "step", "none")
RENDER_MODES = ("ansi", "rgb_array", "human")
ALL_LEVELS = "all"


class UnknownKeywordError(RicochetError, TypeError):
    """Worded like Python's own error too, by which TorchRL learns to drop the keywords that it tries."""


class Settings(NamedTuple):
    """docs/environments.md explains each keyword."""

    variant: str = "classic"
    goal_conditioned: bool = False
    observation: str = "planes"
    reward: str = "step"
    gamma: float = 0.99
    shaping_cap: int | None = None
    labels: str = "start"
    min_length: int | None = None
    max_length: int | None = None
    split: str | None = None
    puzzles: Any = None
    barriers: str | None = None
    must_turn: bool | None = None
    render_mode: str | None = None
    levels: int | str | None = None
    level_seed: int = 0
    rounds: bool = False
    effort: int = EFFORT
    threads: int = 1
    optimal_actions: bool = False

    @property
    def returns(self) -> Returns:
        return Returns(self.reward, self.gamma, self.shaping_cap, self.goal_conditioned)

    def find_lengths(self, batch: Batch, max_length: int | None = None) -> np.ndarray:
        return find_lengths(batch, max_length, self.effort, self.threads)


def _levels(name: str, value: Any) -> int | str:
    is_word = isinstance(value, str)
    return checks.choice(name, value, [ALL_LEVELS]) if is_word else checks.integer(name, value, 1, LONGEST)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("min_length", "max_length", "puzzles"), lambda _, value: value),
    **dict.fromkeys(("goal_conditioned", "must_turn", "rounds", "optimal_actions"), checks.boolean),
    "variant": partial(checks.choice, options=tuple(VARIANTS)),
    "observation": partial(checks.choice, options=OBSERVATIONS),
    "reward": partial(checks.choice, options=REWARDS),
    "labels": partial(checks.choice, options=LABELS),
    "split": lambda name, value: checks.choice(name, ALL if value is None else value, (*SPLITS, ALL)),
    "barriers": partial(checks.choice, options=BARRIER_RULES),
    "render_mode": partial(checks.choice, options=RENDER_MODES),
    "gamma": partial(checks.number, low=0, high=1),
    "shaping_cap": partial(checks.integer, low=1, high=LONGEST),
    "levels": _levels,
    "level_seed": partial(checks.integer, low=0),
    "effort": partial(checks.integer, low=1),
    "threads": lambda _, value: check_threads(value),
}
_MAY_BE_NONE = ("shaping_cap", "barriers", "must_turn", "render_mode", "levels")


def read_settings(keywords: dict[str, Any]) -> Settings:
    """Check a user's keywords. The length range and the puzzles are checked where they are used."""
    checked: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in Settings._fields:
            raise UnknownKeywordError(
                f"{name}: no such keyword; there are {', '.join(Settings._fields)} "
                f"(got an unexpected keyword argument {name!r})"
            )
        checked[name] = None if value is None and name in _MAY_BE_NONE else _CHECKS[name](name, value)
    settings = Settings(**checked)
    if settings.goal_conditioned and settings.reward == "shaped":
        raise RicochetError(
            "reward: a goal-conditioned environment takes step or sparse, "
            "because a shaped reward cannot be worked out from two goals alone"
        )
    if settings.rounds and (settings.puzzles is not None or settings.levels or settings.goal_conditioned):
        raise RicochetError("rounds: they are dealt, so they take no puzzles, levels or goal_conditioned")
    return settings
