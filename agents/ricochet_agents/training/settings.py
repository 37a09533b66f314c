"""The settings that every run has. Each field is also a flag of `ricochet train`."""

# ruff: noqa: RUF009  (`setting` gives a dataclass field)

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Self, Union, get_args, get_origin, get_type_hints

import numpy as np

from ricochet_agents.evaluation.track_rules import TRACKS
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
    plain: Any = None,
) -> Any:
    """A dataclass field with its flag's help, and the values that it allows.

    `on_state` is its default for a network on the state, such as `mlp`, and `plain` for any network but
    `routes` and `wishes`. With either, the field is None until a run has filled it in.
    """
    notes = {"help": help, "low": low, "high": high, "choices": choices}
    defaults = {"usual": default, "plain": plain, "on_state": on_state}
    return field(default=default if (on_state, plain) == (None, None) else None, metadata=notes | defaults)


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """A setting that is None is unset. Where it needs a value, the run chooses one that suits the rest."""

    steps: int = setting(200_000, "environment steps", low=1, on_state=10_000_000)
    seed: int = setting(0, "seeds the weights, the deals and all sampling", high=2**31 - 1)
    minutes: float | None = setting(None, "also end after this much training time", low=1e-6)
    init: str | None = setting(None, "a run or a checkpoint to start from, or 'pretrained'")
    variant: str | None = setting(
        None, "what to deal (default: classic); several with commas, and one named twice has a double share"
    )
    puzzles: Any = setting(
        None, "instead of dealing: a set, a file, a folder, generate:..., sweep:FILE or file.py:function"
    )
    labels: Any = setting(None, "learn from this folder of `ricochet label`; in Python, also a list of them")
    allow_test_boards: bool = setting(False, "train and validate on test boards too; the run records it")
    min_length: int | None = setting(None, "never start from, or validate on, shorter puzzles than this")
    max_length: int | None = setting(
        None, "never start from, or validate on, longer puzzles than this", low=1
    )
    validation: Any = setting(
        None, "other puzzles to validate on, named like those to train on; of any length"
    )
    val_puzzles: int = setting(500, "puzzles to play at each validation", low=1, high=10**6)
    val_steps: int | None = setting(None, "steps between validations (default: at each checkpoint)", low=1)
    checkpoint_seconds: float = setting(120.0, "training time between checkpoints")
    threads: int | None = setting(
        None, "torch's threads (default: 1 for a network of under a million weights)", low=1, high=1024
    )
    track: str | None = setting(
        None, "keep to this track's rules, and refuse whatever breaks them", choices=tuple(TRACKS)
    )

    def __post_init__(self) -> None:
        kinds = kinds_of(type(self))
        for item in fields(self):
            if item.metadata and (getattr(self, item.name) is not None or item.default is not None):
                object.__setattr__(
                    self, item.name, _checked(item, kinds[item.name], getattr(self, item.name))
                )
        self.lengths  # noqa: B018  (it checks its ends)

    @property
    def lengths(self) -> LengthRange:
        return LengthRange.checked(self.min_length or None, self.max_length)

    @property
    def label_folders(self) -> list[str]:
        paths = [self.labels] if isinstance(self.labels, str | os.PathLike) else self.labels
        if paths is None:
            return []
        if not (
            isinstance(paths, Sequence) and paths and all(isinstance(p, str | os.PathLike) for p in paths)
        ):
            raise RicochetError(f"labels: expected a folder or a list of folders, got {brief(self.labels)}")
        return [os.fspath(path) for path in paths]

    def overridden(self, **given: Any) -> Self:
        """These settings, with those of `given` that are not None."""
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """These settings, with a value for each unset one that `defaults` has."""
        unset = {name for name, value in vars(self).items() if value is None}
        if self.puzzles is not None:
            unset.discard("variant")
        return self.overridden(**{name: defaults[name] for name in unset & defaults.keys()})

    def defaults_for(self, *kinds: str) -> dict[str, Any]:
        """Each setting's default for the first of these kinds of network that it has one for."""
        found = {item.name: [item.metadata.get(kind) for kind in kinds] for item in fields(self)}
        return {name: next((each for each in row if each is not None), None) for name, row in found.items()}


def kinds_of(settings: type) -> dict[str, Any]:
    """The type of each field of a dataclass, without its None."""
    kinds = get_type_hints(settings)
    for name, kind in kinds.items():
        if get_origin(kind) in (Union, UnionType):
            kinds[name] = next(each for each in get_args(kind) if each is not NoneType)
    return kinds


def as_json(value: Any) -> Any:
    """A setting as JSON. An object, such as a network or a list of puzzles, leaves only its name or type."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, os.PathLike) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Sequence) and all(
        isinstance(item, str | os.PathLike | Real | Sequence) for item in value[:9]
    ):
        return list(map(as_json, value))
    return f"<{getattr(value, '__name__', None) or getattr(value, 'name', type(value).__name__)}>"


def _checked(item: Field[Any], kind: Any, value: Any) -> Any:
    name, low, high = item.name, item.metadata["low"], item.metadata["high"]
    if item.metadata["choices"]:
        return checks.choice(name, value, item.metadata["choices"])
    if kind is bool:
        return checks.boolean(name, value)
    if kind is int:
        is_whole = isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()
        return checks.integer(
            name, int(value) if is_whole else value, low, None if high == math.inf else high
        )
    if kind is float:
        return checks.number(name, value, low, min(high, _LARGEST))
    if isinstance(value, str) and not value:
        raise RicochetError(f"{name}: it is empty; leave it out, or give None")
    if kind is str and not isinstance(value, str | os.PathLike):
        raise RicochetError(f"{name}: expected text, got {brief(value)}")
    return os.fspath(value) if kind is str else value
