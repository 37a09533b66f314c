"""The error of a file, and the line that caused it."""

import contextlib
from collections.abc import Iterator

from ricochet_env.rules import PuzzleError


class FormatError(PuzzleError):
    """A file is broken, or a format cannot hold a puzzle."""


class LineError(Exception):
    """What a reader found wrong. Users get it as a `FormatError`, once the file's name is added."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line, reason)
        self.line = line
        self.reason = reason


@contextlib.contextmanager
def blame(line: int) -> Iterator[None]:
    """Attribute a bad puzzle to a line."""
    try:
        yield
    except PuzzleError as error:
        raise LineError(line, str(error)) from None
