"""The settings that every method has. Each field is also a flag of `ricochet train`."""

# ruff: noqa: RUF009  (`setting` gives a dataclass field)

import math
import os
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self, get_args

from ricochet_agents.evaluation.track_rules import TRACKS
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_env.puzzles.ranges import LengthRange
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief

_LARGEST = 1e9


def setting(
    default: Any,
    help: str,
    *,
    low: float = 0,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    on_state: Any = None,
) -> Any:
    """A documented dataclass field, with the values that it allows.

    `on_state` is its default for a network on the state, such as `mlp`. Then the field is None until the
    run has filled it in, and a track may do so first.
    """
    notes = {
        "help": help,
        "low": low,
        "high": high,
        "choices": choices,
        "usual": default,
        "on_state": on_state,
    }
    return field(default=default if on_state is None else None, metadata=notes)


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """A setting that is None is unset. Where it needs a value, the run chooses one that suits the rest."""

    steps: int = setting(200_000, "environment steps", low=1, on_state=10_000_000)
    seed: int = setting(0, "seeds the weights, the deals and all sampling", high=2**31 - 1)
    minutes: float | None = setting(None, "also end after this much training time", low=1e-6)
    network: Any = setting(
        None,
        "routes (the default), wishes, resnet, transformer, recurrent, mlp or file.py:factory; "
        "options follow the name, as in routes:rounds=2,width=32",
    )
    init: str | None = setting(None, "a checkpoint to start from, or 'pretrained'; it brings its own network")
    variant: str | None = setting(
        None, "what to deal (default: classic); several with commas, and one named twice has a double share"
    )
    puzzles: Any = setting(
        None, "instead of dealing: a set, a file, a folder, generate:..., sweep:FILE or file.py:function"
    )
    allow_test_boards: bool = setting(False, "train and validate on test boards too; the run records it")
    min_length: int | None = setting(None, "never start from, or validate on, shorter puzzles than this")
    max_length: int | None = setting(
        None, "never start from, or validate on, longer puzzles than this", low=1
    )
    optimizer: str = setting(
        "muon", "muon leaves biases and the like to AdamW", choices=tuple(OPTIMIZERS), on_state="adam"
    )
    validation: Any = setting(
        None, "other puzzles to validate on, named like those to train on; of any length"
    )
    val_puzzles: int = setting(500, "puzzles to play at each validation", low=1, high=10**6)
    val_steps: int | None = setting(None, "steps between validations (default: at each checkpoint)", low=1)
    checkpoint_seconds: float = setting(120.0, "training time between checkpoints")
    device: str = setting("auto", "such as cpu, cuda:1 or mps; auto takes a CUDA GPU if there is one")
    track: str | None = setting(
        None, "keep to this track's rules, and refuse a setting that breaks them", choices=tuple(TRACKS)
    )

    def __post_init__(self) -> None:
        for item in fields(self):
            if getattr(self, item.name) is not None or item.default is not None:
                object.__setattr__(self, item.name, _checked(item, getattr(self, item.name)))
        self.lengths  # noqa: B018  (it checks its ends)

    @property
    def lengths(self) -> LengthRange:
        return LengthRange.checked(self.min_length or None, self.max_length)

    def overridden(self, **given: Any) -> Self:
        """These settings, with those of `given` that are not None."""
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def as_json(self) -> dict[str, Any]:
        """An object, such as a network or a list of puzzles, leaves only its type."""
        return {item.name: _as_json(getattr(self, item.name)) for item in fields(self)}


def kind_of(item: Field[Any]) -> Any:
    """A setting's type, without its None."""
    return (*get_args(item.type), item.type)[0]


def _checked(item: Field[Any], value: Any) -> Any:
    name, kind, low, high = item.name, kind_of(item), item.metadata["low"], item.metadata["high"]
    if item.metadata["choices"]:
        return checks.choice(name, value, item.metadata["choices"])
    if kind is bool:
        return checks.boolean(name, value)
    if kind is int:
        return checks.integer(name, value, low, None if high == math.inf else high)
    if kind is float:
        return checks.number(name, value, low, min(high, _LARGEST))
    if isinstance(value, str) and not value:
        raise RicochetError(f"{name}: it is empty; leave it out, or give None")
    if name == "device":
        return str(value)
    if kind is str and not isinstance(value, str | os.PathLike):
        raise RicochetError(f"{name}: expected text, got {brief(value)}")
    return os.fspath(value) if kind is str else value


def _as_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
