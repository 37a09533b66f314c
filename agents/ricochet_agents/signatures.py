"""What a user's function takes."""

import inspect
from typing import Any


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    """Empty for what has no signature."""
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return {}


def required_by(function: Any) -> list[str]:
    """The parameters that a call must give."""
    return [
        name
        for name, item in parameters_of(function).items()
        if item.default is item.empty and item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)
    ]
