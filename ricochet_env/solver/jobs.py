"""What the solver is asked about each puzzle, and what it answers."""

import functools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

OPTIMAL, UNSOLVABLE, LIMIT = range(3)
NO_SOLUTION, NOT_FOUND = -1, -2
"""In the place of a length: the puzzle is unsolvable; a limit came first."""

DEFAULT_MEMORY_MB = 1024
MIN_MEMORY_MB = 32
NO_MAX_LENGTH = 2**31 - 1
NO_EFFORT_LIMIT = 2**60
NO_HOME, AWAY = 0, 255
"""Both mean the searcher's own workspace. A job that is away may build on the last one there."""

JOB = np.dtype(
    [
        ("length", np.int32),  # a true lower bound, which the search raises
        ("max_length", np.int32),
        ("first_moves", np.uint32),
        ("status", np.uint8),
        ("reuse", np.bool_),  # whether it may build on the job before it, if that had the same arena
        ("closed", np.bool_),  # set from Python, to make the kernel leave the job in hand as it is
        ("home", np.uint8),  # the number of its home (see homes.py) plus 1, or NO_HOME or AWAY
    ],
    align=True,
)

# One JOB element, whose fields kernels read as attributes.
Job: TypeAlias = Any


class Limits(NamedTuple):
    timeout: float = math.inf
    effort: int = NO_EFFORT_LIMIT
    memory_mb: int = DEFAULT_MEMORY_MB


USUAL_LIMITS = Limits()


def new_jobs(count: int, max_length: int, reuse: bool = False) -> np.ndarray:
    return _new_job(max_length, reuse).repeat(count)


@functools.lru_cache(16)
def _new_job(max_length: int, reuse: bool) -> np.ndarray:
    return np.array([(0, max_length, 0, LIMIT, reuse, False, NO_HOME)], JOB)
