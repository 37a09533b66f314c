"""Checks on values from users. Each names the field in its error."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np

from ricochet_env.rules.errors import PuzzleError, brief


def integer(field: str, value: Any, low: int, high: int | None = None) -> int:
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or value < low or (high is not None and value > high):
        bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise PuzzleError(f"{field}: expected an integer {bounds}, got {brief(value)}")
    return int(value)


def number(field: str, value: Any, low: float, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise PuzzleError(f"{field}: expected a number {bounds}, got {brief(value)}")
    return float(value)


def boolean(field: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise PuzzleError(f"{field}: expected true or false, got {brief(value)}")
    return bool(value)


def choice(field: str, value: Any, options: Sequence[str]) -> str:
    """One of the options, in any letter case."""
    if isinstance(value, str):
        wanted = value.strip().lower()
        for option in options:
            if option.lower() == wanted:
                return option
    raise PuzzleError(f"{field}: expected one of {', '.join(options)}; got {brief(value)}")


def is_list(value: Any) -> TypeGuard[Sequence[Any]]:
    """Whether a value is a sequence, such as a config library's own kind of list, and not text."""
    return isinstance(value, list | tuple) or (
        isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)
    )


def items(field: str, value: Any) -> Sequence[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not is_list(value):
        raise PuzzleError(f"{field}: expected a list, got {brief(value)}")
    return value


def mapping(field: str, value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise PuzzleError(f"{field}: expected an object, got {brief(value)}")
    return value


def fields(field: str, value: Any, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
    """An object with just these keys, in any letter case."""
    known = (*required, *optional)
    found: dict[str, Any] = {}
    for key, item in mapping(field, value).items():
        name = key if key in known else choice(f"{field}: unknown key", key, known)
        if name in found:
            raise PuzzleError(f"{field}.{name}: given twice")
        found[name] = item
    for name in required:
        if name not in found:
            raise PuzzleError(f"{field}.{name}: missing")
    return found


def cell(field: str, value: Any, rows: int, cols: int) -> tuple[int, int]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not is_list(value) or len(value) != 2:
        raise PuzzleError(f"{field}: expected [row, col], got {brief(value)}")
    where = f"{field} is off the {rows}×{cols} board or not a cell"
    return integer(f"{where}: row", value[0], 0, rows - 1), integer(f"{where}: col", value[1], 0, cols - 1)
