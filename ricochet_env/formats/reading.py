"""Telling a file's format by its content, and reading it."""

import os
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from ricochet_env.formats import asp, course, droids, json_text, pddl
from ricochet_env.formats.errors import FormatError, LineError
from ricochet_env.formats.text import BLOCK, Cursor, gap_pattern
from ricochet_env.rules import Puzzle
from ricochet_env.rules.errors import brief

Source = str | os.PathLike[str] | IO[Any]

_ANY_GAP = gap_pattern(r"%\*(?s:.*?)(?:\*%|\Z)", *json_text.COMMENTS, r"[;%].*")
_JSON_START = re.compile(r"\[(?!\s*[A-Za-z]+ ?[\]\w])|\{(?!\s*\w+\()")
_ASP_FACT = re.compile(r"\b(?:(?:dim|barrier)\s*+\(\s*+\d|(?:pos|target)\s*+\(\s*+\w++\s*+,)", re.IGNORECASE)


def load(source: Source) -> list[Puzzle]:
    """Every puzzle of a path, an open file or a DriftingDroids ID. The format is told by the content.

    Raises:
        FormatError: the file is broken. The message names the file and the line.
    """
    return list(iter_puzzles(source))


def iter_puzzles(source: Source) -> Iterator[Puzzle]:
    """The puzzles that `load` gives, one at a time, in constant memory."""
    if isinstance(source, str) and droids.is_inline(source) and not os.path.lexists(source):
        yield droids.read_inline(source)
    elif isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield from _read(file, os.fspath(source))
    elif hasattr(source, "read"):
        yield from _read(source, str(getattr(source, "name", "<stream>")))
    else:
        raise FormatError(f"source: expected a path or an open file, got {brief(source)}")


def holds_json(path: str | os.PathLike[str]) -> bool:
    """Whether a file exists and begins as our own format does."""
    try:
        with open(path, "rb") as file:
            return _choose_reader(Cursor(file)) is json_text.read
    except (OSError, LineError):
        return False


def _read(stream: IO[Any], name: str) -> Iterator[Puzzle]:
    cursor, empty = Cursor(stream), True
    try:
        for puzzle in _choose_reader(cursor)(cursor):
            empty = False
            yield puzzle
    except LineError as error:
        raise FormatError(f"{name}, line {error.line}: {error.reason}") from None
    if empty:
        raise FormatError(f"{name}: there is no puzzle in it")


def _choose_reader(cursor: Cursor) -> Callable[[Cursor], Iterator[Puzzle]]:
    start = cursor.find_after(_ANY_GAP)
    opening = cursor.text[start : start + BLOCK]
    if not opening:
        return lambda cursor: iter(())
    if _JSON_START.match(opening):
        return json_text.read
    if droids.is_inline(opening):
        return droids.read
    if opening.startswith("("):
        return pddl.read
    # The others can open with anything: ASP with a rule, a dump with the mail around it.
    line, skipped = cursor.line_at(start), start - cursor.at
    cursor.read_more(4 * BLOCK)
    opening = cursor.text[skipped:]
    if course.starts(opening) and not droids.is_mentioned(opening):
        return course.read
    if _ASP_FACT.search(opening) and not droids.is_inline(opening):
        return asp.read
    if droids.is_mentioned(opening):
        return droids.read
    raise LineError(
        line,
        f"{brief(opening.splitlines()[0])} starts none of the formats: "
        "JSON, JSON lines, PDDL, ASP, course text, DriftingDroids IDs and dumps",
    )
