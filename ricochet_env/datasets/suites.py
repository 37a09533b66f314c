"""The shipped sets, which are data sets too, and taking puzzles from any source."""

from ricochet_env.puzzles.opening import take_puzzles
from ricochet_env.puzzles.suites import POOLS, SUITES, VALIDATION_SUITES, load_suite, move_limits

__all__ = ["POOLS", "SUITES", "VALIDATION_SUITES", "load_suite", "move_limits", "take_puzzles"]
