"""The fixed test suites that ship with the package. A released suite never changes."""

import gzip
import json
from importlib import resources

from ricochet_env.rules import Puzzle, checks

_NEWEST = {name: f"{name}-v1" for name in ("classic", "silver", "barriers", "full", "mini", "hard")}

SUITES = (*_NEWEST, *_NEWEST.values())
"""Every name that `load_suite` takes. One without a version means the newest."""


def suite_version(name: str) -> str:
    """The name with its version, such as `classic-v1`."""
    name = checks.choice("suite", name, SUITES)
    return _NEWEST.get(name, name)


def load_suite(name: str) -> list[Puzzle]:
    """A suite's puzzles. Their metadata holds an `id`, the optimal `length` and one `solution`."""
    stored = resources.files("ricochet_env.datasets") / "suite_files" / f"{suite_version(name)}.jsonl.gz"
    return [Puzzle.from_dict(json.loads(line)) for line in gzip.decompress(stored.read_bytes()).splitlines()]
