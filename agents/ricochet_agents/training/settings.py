"""The settings that every method has. Each field is also a flag of `ricochet train`."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from ricochet_agents.network import Shape
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief


def setting(
    default: Any, help: str, *, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Any:
    """A documented dataclass field, with the values that it allows."""
    return field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    seed: int = setting(0, "seeds the weights, the deals and all sampling", high=2**31 - 1)
    minutes: float = setting(0.0, "also end after this much training time; 0 for no limit")
    init: str = setting("", "a checkpoint to start from, or 'pretrained'; it brings its own shape")
    rounds: int = setting(Shape.rounds, "the network's rounds", low=1)
    token_width: int = setting(Shape.token_width, "the network's features per cell and heading", low=1)
    action_width: int = setting(Shape.action_width, "the network's features per move", low=1)
    val_puzzles: int = setting(500, "validation puzzles to play at each checkpoint", low=1, high=10**6)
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
            if item.metadata["choices"]:
                object.__setattr__(self, name, checks.choice(name, value, item.metadata["choices"]))
            elif item.type is bool:
                checks.boolean(name, value)
            elif item.type is int:
                checks.integer(name, value, low, None if high == math.inf else high)
            elif item.type is float:
                if not (isinstance(value, int | float) and math.isfinite(value) and low <= value <= high):
                    raise RicochetError(f"{name}: expected a number from {low} to {high}, got {brief(value)}")
            elif not isinstance(value, str):
                raise RicochetError(f"{name}: expected text, got {brief(value)}")
        self.shape  # noqa: B018  (it checks the sizes)

    @property
    def shape(self) -> Shape:
        return Shape(self.rounds, self.token_width, self.action_width)
