"""Reading the puzzles that a name stands for: a shipped set, a file, a folder, or a puzzle's own text."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ricochet_env.formats import FORMATS, iter_puzzles
from ricochet_env.formats.droids import is_inline
from ricochet_env.puzzles.drawn import Entry
from ricochet_env.puzzles.suites import NAMES_IN_SHORT, SHIPPED, load_suite, suite_version
from ricochet_env.rules import Puzzle, PuzzleError, RicochetError
from ricochet_env.rules.errors import brief
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND

SWEEP = "sweep:"

_FOLDER_SUFFIXES = {*(f".{name}" for name in FORMATS), ".ndjson", ".lp", ".rr", ".in", ".txt"}


def shipped_name(item: Any) -> str | None:
    """With its version. A shipped name wins over a file or folder, whose path is then `./long`."""
    return suite_version(item) if isinstance(item, str) and item.lower() in SHIPPED else None


def read_entries(field: str, item: Any) -> Iterator[Entry]:
    """A name that leads nowhere raises at once, and a broken file when it is reached."""
    if suite := shipped_name(item):
        return (Entry(puzzle, puzzle.metadata["length"], True, suite) for puzzle in load_suite(suite))
    is_json = isinstance(item, str) and item.lstrip().startswith("{") and not os.path.lexists(item)
    if is_json or not isinstance(item, str | os.PathLike):
        return iter([Entry(as_puzzle(field, item))])
    if _is_label_folder(item):
        from ricochet_env.datasets.reading import iter_labelled  # Only this case needs pyarrow.

        return (Entry(puzzle, _stored_length(puzzle), True) for puzzle in iter_labelled(item))
    files = _files_in(item) if os.path.isdir(item) else [item]
    if not files:
        raise PuzzleError(
            f"{field}: {item} is not a folder made by `ricochet label`, and holds no puzzle file "
            f"({', '.join(sorted(_FOLDER_SUFFIXES))})"
        )
    if not os.path.lexists(item) and not (isinstance(item, str) and is_inline(item)):
        raise PuzzleError(
            f"{field}: {item}: no such file or folder, and neither a DriftingDroids ID nor a suite "
            f"({NAMES_IN_SHORT})"
        )
    return (Entry(puzzle) for file in files for puzzle in iter_puzzles(file))


def input_files(source: str | os.PathLike[str]) -> list[str | os.PathLike[str]]:
    """The paths that a named source reads, so that a command can keep from writing over them."""
    if shipped_name(source):
        return []
    if os.path.isdir(source):
        return list(Path(source).iterdir() if _is_label_folder(source) else _files_in(source))
    text = os.fspath(source)
    return (
        [text, *input_files(text[len(SWEEP) :])]
        if text.lower().startswith(SWEEP)
        else [text, text.rpartition(":")[0]]
    )


def as_puzzle(field: str, value: Any) -> Puzzle:
    """A puzzle given as such, as a dict, or as JSON text."""
    if isinstance(value, Puzzle):
        return value
    try:
        return Puzzle.from_dict(json.loads(value) if isinstance(value, str | bytes) else value)
    except RicochetError as error:
        raise PuzzleError(f"{field}: {error}") from None
    except (ValueError, RecursionError):
        raise PuzzleError(f"{field}: expected a Puzzle, its dict or its JSON, got {brief(value)}") from None


def _is_label_folder(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(path) and (
        Path(path, "_manifest.json").exists() or any(Path(path).glob("shard-*.parquet"))
    )


def _files_in(folder: str | os.PathLike[str]) -> list[Path]:
    """Its puzzle files, with `2.json` before `10.json`. Hidden files and subfolders are left out."""
    visible = (path for path in Path(folder).iterdir() if not path.name.startswith("."))
    files = (path for path in visible if path.suffix.lower() in _FOLDER_SUFFIXES and not path.is_dir())
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def _stored_length(puzzle: Puzzle) -> int:
    labels = puzzle.metadata
    return int({"unsolvable": NO_SOLUTION, "limit": NOT_FOUND}.get(labels["status"], labels["length"]))
