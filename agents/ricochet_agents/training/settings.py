"""The settings that every method has. Each field is also a flag of `ricochet train`."""

# ruff: noqa: RUF009  (`setting` gives a dataclass field)

import math
import os
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ricochet_agents.network import Shape
from ricochet_agents.network.shape import DESIGNS
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_env.generation.ranges import LengthRange
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief


def setting(
    default: Any, help: str, *, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Any:
    """A documented dataclass field, with the values that it allows."""
    return field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    seed: int = setting(0, "seeds the weights, the deals and all sampling", high=2**31 - 1)
    minutes: float = setting(0.0, "also end after this much training time; 0 for no limit")
    init: str = setting("", "a checkpoint to start from, or 'pretrained'; it brings its own shape")
    network: Any = setting(
        "",
        "instead of ours: resnet, transformer, recurrent (options: resnet:width=64) or file.py:factory",
    )
    puzzles: Any = setting(
        "", "instead of the variant: a set, a file, a folder, generate:..., sweep:FILE or file.py:function"
    )
    min_length: int = setting(0, "never start from, or validate on, shorter puzzles than this")
    max_length: int = setting(0, "never start from, or validate on, longer puzzles than this; 0 for no limit")
    optimizer: str = setting("muon", "muon leaves biases and the like to AdamW", choices=tuple(OPTIMIZERS))
    design: str = setting(Shape.design, "our network's design; routes learns far faster", choices=DESIGNS)
    rounds: int = setting(Shape.rounds, "our network's rounds", low=1)
    token_width: int = setting(
        Shape.token_width, "our network's features per cell, and heading or robot", low=1
    )
    action_width: int = setting(Shape.action_width, "our network's features per move", low=1)
    validation: Any = setting("", "other puzzles to validate on, named like those to train on; of any length")
    val_puzzles: int = setting(500, "puzzles to play at each validation", low=1, high=10**6)
    val_steps: int = setting(0, "steps between validations; 0 validates at each checkpoint")
    checkpoint_seconds: float = setting(120.0, "training time between checkpoints")
    device: str = setting("auto", "auto takes a GPU if there is one", choices=("auto", "cpu", "cuda"))

    def __post_init__(self) -> None:
        for item in fields(self):
            name, value, low, high = (
                item.name,
                getattr(self, item.name),
                item.metadata["low"],
                item.metadata["high"],
            )
            if isinstance(value, os.PathLike) and item.type is str:
                object.__setattr__(self, name, os.fspath(value))
            elif value is None and name in ("min_length", "max_length"):  # As the environments take it.
                object.__setattr__(self, name, 0)
            elif item.metadata["choices"]:
                object.__setattr__(self, name, checks.choice(name, value, item.metadata["choices"]))
            elif item.type is bool:
                object.__setattr__(self, name, checks.boolean(name, value))
            elif item.type is int:
                object.__setattr__(
                    self, name, checks.integer(name, value, low, None if high == math.inf else high)
                )
            elif item.type is float:
                if not (isinstance(value, int | float) and math.isfinite(value) and low <= value <= high):
                    raise RicochetError(f"{name}: expected a number from {low} to {high}, got {brief(value)}")
            elif item.type is str and not isinstance(value, str):
                raise RicochetError(f"{name}: expected text, got {brief(value)}")
        self.shape, self.lengths  # noqa: B018  (they check their parts)

    @property
    def lengths(self) -> LengthRange:
        return LengthRange.checked(self.min_length or None, self.max_length or None)

    @property
    def shape(self) -> Shape:
        return Shape(self.rounds, self.token_width, self.action_width, self.design)

    def overridden(self, **given: Any) -> Self:
        """These settings, with those of `given` that are not None."""
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def as_json(self) -> dict[str, Any]:
        """An object, such as a network or a list of puzzles, leaves only its type."""
        return {item.name: _as_json(getattr(self, item.name)) for item in fields(self)}


def _as_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
