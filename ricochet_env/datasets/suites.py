"""The fixed sets of puzzles that ship with the package. A released set never changes."""

import gzip
import json
from importlib import resources

from ricochet_env.rules import Puzzle, checks

_TEST_SETS = ("classic", "silver", "barriers", "full", "mini", "hard")
_TRAINING_SETS = ("long-train",)
_NEWEST = {name: f"{name}-v1" for name in (*_TEST_SETS, *_TRAINING_SETS)}

SUITES = (*_TEST_SETS, *map(_NEWEST.__getitem__, _TEST_SETS))
"""The names of the test suites. One without a version means the newest."""

POOLS = (*_TRAINING_SETS, *map(_NEWEST.__getitem__, _TRAINING_SETS))
"""Likewise the sets for training, which are on `train` boards."""

SHIPPED = (*SUITES, *POOLS)
NAMES_IN_SHORT = ", ".join(_NEWEST)


def suite_version(name: str) -> str:
    """The name with its version, such as `classic-v1`."""
    name = checks.choice("suite", name, SHIPPED)
    return _NEWEST.get(name, name)


def load_suite(name: str) -> list[Puzzle]:
    """A suite's or a pool's puzzles. Each has an `id` and a `length`, and in a suite a `solution` too."""
    stored = resources.files("ricochet_env.datasets") / "suite_files" / f"{suite_version(name)}.jsonl.gz"
    return [Puzzle.from_dict(json.loads(line)) for line in gzip.decompress(stored.read_bytes()).splitlines()]
