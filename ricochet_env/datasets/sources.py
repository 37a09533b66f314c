"""The ways to name a set of puzzles."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ricochet_env.datasets.suites import SUITES, load_suite
from ricochet_env.formats import iter_puzzles
from ricochet_env.rules import Puzzle, RicochetError
from ricochet_env.rules.errors import brief

PuzzleSource: TypeAlias = str | os.PathLike[str] | Puzzle | Iterable[Puzzle | Mapping[str, Any]]


def is_suite(source: PuzzleSource) -> bool:
    """A file of a suite's name wins over the suite. A folder, such as a run named `mini`, does not."""
    return isinstance(source, str) and source.lower() in SUITES and not os.path.isfile(source)


def is_label_folder(source: PuzzleSource) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source) and not is_suite(source)


def iter_source(source: PuzzleSource) -> Iterator[Puzzle]:
    """The puzzles of a suite, a file, a label folder, or a collection of puzzles or their JSON."""
    if isinstance(source, str | os.PathLike):
        if is_suite(source):
            return iter(load_suite(str(source)))
        if is_label_folder(source):
            from ricochet_env.datasets.reading import iter_labelled  # Only this case needs pyarrow.

            return iter_labelled(source)
        if not os.path.lexists(source):
            raise RicochetError(f"{source}: no such file or folder, and not a suite ({', '.join(SUITES)})")
        return iter_puzzles(source)
    items = [source] if isinstance(source, Puzzle | Mapping) else source
    if not isinstance(items, Iterable):
        raise RicochetError(f"puzzles: expected a suite's name, a path or a list, got {brief(source)}")
    return (item if isinstance(item, Puzzle) else Puzzle.from_dict(item) for item in items)
