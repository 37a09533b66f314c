"""The keywords that every environment takes, and their checks."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.observations import OBSERVATIONS
from ricochet_env.puzzles.ranges import EFFORT, LONGEST, find_lengths
from ricochet_env.puzzles.splits import ALL
from ricochet_env.rules import SPLITS, VARIANTS, Batch, RicochetError, checks
from ricochet_env.rules.errors import brief
from ricochet_env.rules.puzzle import BARRIER_RULES
from ricochet_env.solver.batch import check_threads

REWARDS = ("step", "sparse", "shaped")
LABELS = ("start", "step", "none")
RENDER_MODES = ("ansi", "rgb_array", "human")
ALL_LEVELS = "all"


class UnknownKeywordError(RicochetError, TypeError):
    """Worded like Python's own error too, by which TorchRL learns to drop the keywords that it tries."""


class Settings(NamedTuple):
    """docs/environments/index.md explains each keyword."""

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

    def find_lengths(self, batch: Batch, max_length: int | None = None) -> np.ndarray:
        return find_lengths(batch, max_length, self.effort, self.threads)


_CHOICES = {
    "variant": tuple(VARIANTS),
    "observation": OBSERVATIONS,
    "reward": REWARDS,
    "labels": LABELS,
    "split": (*SPLITS, ALL),
    "barriers": BARRIER_RULES,
    "render_mode": RENDER_MODES,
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
        if name == "split" and value is None:
            value = ALL
        checked[name] = None if value is None and name in _MAY_BE_NONE else _check(name, value)
    settings = Settings(**checked)
    if settings.goal_conditioned and settings.reward == "shaped":
        raise RicochetError(
            "reward: a goal-conditioned environment takes step or sparse, "
            "because a shaped reward cannot be worked out from two goals alone"
        )
    if settings.rounds and (settings.puzzles is not None or settings.levels or settings.goal_conditioned):
        raise RicochetError("rounds: they are dealt, so they take no puzzles, levels or goal_conditioned")
    return settings


def _check(name: str, value: Any) -> Any:
    if name in _CHOICES:
        return checks.choice(name, value, _CHOICES[name])
    if name in ("goal_conditioned", "must_turn", "rounds"):
        return checks.boolean(name, value)
    if name == "shaping_cap":
        return checks.integer(name, value, 1, LONGEST)
    if name == "levels":
        is_word = isinstance(value, str)
        return (
            checks.choice(name, value, [ALL_LEVELS]) if is_word else checks.integer(name, value, 1, LONGEST)
        )
    if name == "threads":
        return check_threads(value)
    if name == "effort":
        return checks.integer(name, value, 1)
    if name == "level_seed":
        return checks.integer(name, value, 0)
    if name == "gamma":
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise RicochetError(f"gamma: expected a number from 0 to 1, got {brief(value)}")
        return float(value)
    return value
