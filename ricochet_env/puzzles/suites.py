"""The fixed sets of puzzles that ship with the package. A released set never changes."""

import gzip
import json
from importlib import resources

from ricochet_env.puzzles.ranges import USUAL_MOVES
from ricochet_env.rules import Puzzle, checks

AS_DEALT = ("classic", "silver", "barriers", "full", "mini", "hard")
HARD_SUITES = ("long", "anywhere", "walls", "large", "maze", "ladder")
_VALIDATION_SETS = tuple(f"{name}-val" for name in HARD_SUITES)
_TRAINING_SETS = ("long-train",)
ONE_BOARD = ("board-easy", "board-medium", "board-long")
_NEWEST = {
    name: f"{name}-v1" for name in (*AS_DEALT, *HARD_SUITES, *_VALIDATION_SETS, *_TRAINING_SETS, *ONE_BOARD)
}


def _with_versions(*names: str) -> tuple[str, ...]:
    return (*names, *map(_NEWEST.__getitem__, names))


SUITES = _with_versions(*AS_DEALT, *HARD_SUITES)
"""The names of the test suites. One without a version means the newest."""

VALIDATION_SUITES = _with_versions(*_VALIDATION_SETS)
"""Likewise their twins on `val` boards."""

POOLS = _with_versions(*_TRAINING_SETS)
"""Likewise the sets for training, which are on `train` boards."""

BOARDS = _with_versions(*ONE_BOARD)
"""Likewise the scored starts of the track `one-board`. Each has one `train` board, and one goal."""

SHIPPED = (*SUITES, *VALIDATION_SUITES, *POOLS, *BOARDS)
NAMES_IN_SHORT = ", ".join(_NEWEST)
_LONGEST_MAZE = 80


def suite_version(name: str) -> str:
    """The name with its version, such as `classic-v1`."""
    name = checks.choice("suite", name, SHIPPED)
    return _NEWEST.get(name, name)


def move_limits(name: str) -> list[int]:
    """The moves allowed for each puzzle of a suite or a pool."""
    return [move_limit(name, puzzle) for puzzle in load_suite(name)]


def move_limit(name: str, puzzle: Puzzle | None = None) -> int:
    """The same for one of its puzzles, or without one the greatest."""
    kind = suite_version(name).partition("-")[0]
    if kind == "maze":
        return 2 * (_LONGEST_MAZE if puzzle is None else int(puzzle.metadata["length"]))
    return USUAL_MOVES if kind in AS_DEALT else 50


def load_suite(name: str) -> list[Puzzle]:
    """A suite's or a pool's puzzles. Each has an `id` and a `length`, and in a suite a `solution` too."""
    stored = resources.files("ricochet_env.puzzles") / "suite_files" / f"{suite_version(name)}.jsonl.gz"
    return [Puzzle.from_dict(json.loads(line)) for line in gzip.decompress(stored.read_bytes()).splitlines()]
