"""Calling a kernel without Numba's dispatch, which would cost more than a step of an environment."""

from collections.abc import Callable
from typing import Any

import numba

_ENTRY_POINTS: dict[Any, Callable[..., Any]] = {}


def entry_point(kernel: Any, *example: Any) -> Callable[..., Any]:
    """A kernel's compiled code. It checks nothing: every call must have the example's types and layouts."""
    if kernel not in _ENTRY_POINTS:
        _ENTRY_POINTS[kernel] = kernel.compile(tuple(map(numba.typeof, example)))
    return _ENTRY_POINTS[kernel]
