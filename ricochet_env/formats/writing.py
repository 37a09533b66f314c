"""Writing puzzles in any format that can hold them."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ricochet_env.files import atomic_file
from ricochet_env.formats import asp, course, json_text, pddl
from ricochet_env.formats.droids_dump import write_dump
from ricochet_env.formats.droids_id import write_id
from ricochet_env.formats.errors import FormatError
from ricochet_env.rules import Puzzle, checks
from ricochet_env.rules.errors import brief

_WRITERS: dict[str, Callable[[Puzzle], str]] = {
    "json": json_text.write_line,
    "jsonl": json_text.write_line,
    "pddl": pddl.write,
    "asp": asp.write,
    "id": write_id,
    "dump": write_dump,
    "course": course.write,
}
ONE_PER_FILE = ("pddl", "asp", "course")
_SUFFIXES = {f".{name}": name for name in _WRITERS} | {
    ".ndjson": "jsonl",
    ".lp": "asp",
    ".rr": "course",
    ".in": "course",
}

FORMATS = tuple(_WRITERS)


def save(puzzles: Puzzle | Iterable[Puzzle], path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write one puzzle or many. The format is one of `FORMATS`, by default that of the path's suffix.

    Raises:
        FormatError: the format cannot hold a puzzle. The file then stays as it was.
    """
    if not isinstance(path, str | os.PathLike):
        raise FormatError(f"path: expected a path, as in save(puzzles, path); got {brief(path)}")
    pieces = encode(puzzles, format or format_of(path))
    with atomic_file(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def dumps(puzzles: Puzzle | Iterable[Puzzle], format: str = "jsonl") -> str:
    """The text that `save` would write."""
    return "".join(encode(puzzles, format))


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise FormatError(
            f"{os.fspath(path)}: its suffix is none of {', '.join(_SUFFIXES)}; "
            f"use one, or name a format ({', '.join(FORMATS)})"
        )
    return _SUFFIXES[suffix]


def encode(puzzles: Puzzle | Iterable[Puzzle], format: str) -> Iterator[str]:
    """A file's text, puzzle by puzzle."""
    format = checks.choice("format", format, FORMATS)
    remaining = iter(puzzles if isinstance(puzzles, Iterable) else [puzzles])
    opening = list(itertools.islice(remaining, 2))
    if not opening:
        raise FormatError("there is no puzzle to write")
    if len(opening) > 1 and format in ONE_PER_FILE:
        raise FormatError(f"{format} holds one puzzle to a file, and there are several")
    texts = (
        _write(each, number, format) for number, each in enumerate(itertools.chain(opening, remaining), 1)
    )
    return json_text.join_lines(texts) if format == "json" and len(opening) > 1 else texts


def _write(puzzle: Puzzle, number: int, format: str) -> str:
    if not isinstance(puzzle, Puzzle):
        raise FormatError(f"puzzles: expected a Puzzle, got {brief(puzzle)}")
    try:
        return _WRITERS[format](puzzle)
    except FormatError as error:
        which = "the puzzle" if number == 1 else f"puzzle {number}"
        raise FormatError(f"the {format} format cannot hold {which}: {error}") from None
