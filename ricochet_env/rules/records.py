"""Records as pandas and Parquet hand them back, made into plain JSON values again.

Those libraries give every record every key, with null or NaN where it had none. They also turn lists
into arrays, and integers into floats.
"""

import copy
import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ricochet_env.rules.checks import is_list
from ricochet_env.rules.errors import PuzzleError


def plain(value: Any) -> Any:
    """A copy made of dicts, lists and Python's own scalars, which JSON can hold.

    A key whose value is NaN is left out. Any other NaN, and infinity, becomes None.
    """
    try:
        return _plain(value, tidy=False)
    except RecursionError:
        raise PuzzleError("metadata: it is nested too deeply") from None


def tidied(field: str, value: Any) -> Any:
    """`plain` for a part of a puzzle, where null means an absent key too, and 5.0 means 5."""
    try:
        return _plain(value, tidy=True)
    except RecursionError:
        raise PuzzleError(f"{field}: it is nested too deeply") from None


def is_record(value: Any) -> bool:
    """Whether a value is a mapping, or a row of a DataFrame."""
    return isinstance(value, Mapping) or (hasattr(value, "items") and getattr(value, "ndim", None) == 1)


def _is_nan(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return type(value).__name__ in ("NAType", "NaTType")  # These are pandas', which need not be installed.


def _plain(value: Any, tidy: bool) -> Any:
    if value is None or type(value) in (int, str, bool):
        return value
    if type(value) is not dict and is_list(value):
        return [_plain(item, tidy) for item in value]
    if type(value) is dict or is_record(value):
        return {
            key.item() if isinstance(key, np.generic) else key: _plain(item, tidy)
            for key, item in value.items()
            if type(item) in (int, str) or not (_is_nan(item) or (tidy and item is None))
        }
    if _is_nan(value):
        return None
    if isinstance(value, float | np.floating):
        if tidy:
            return int(value) if value.is_integer() else float(value)
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist(), tidy)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if tidy else copy.deepcopy(value)
