"""A stream of bytes as text, read block by block, with line numbers."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, Any

from ricochet_env.formats.errors import LineError
from ricochet_env.formats.limits import MAX_TEXT, TOO_LONG

BLOCK = 2**16
_NOT_TEXT = "this is not UTF-8 text: unpack the file, or save it as UTF-8"


def gap_pattern(*comments: str) -> re.Pattern[str]:
    """White space and comments. Joined files have byte-order marks inside, and DOS ends one with Ctrl-Z."""
    return re.compile("(?:" + "|".join((r"[\s\ufeff\u200b\x1a]++", *comments)) + ")*+")


def blank_out(text: str) -> str:
    """White space with as many lines as the text."""
    return " " + "\n" * text.count("\n")


class Cursor:
    """A position in a stream. `text[at:]` is what has been read and not yet consumed."""

    def __init__(self, stream: IO[Any]) -> None:
        self.text = ""
        self.at = 0
        self.line = 1
        self._blocks = _decode(stream)

    @property
    def ahead(self) -> int:
        return len(self.text) - self.at

    def read_more(self, wanted: int = 1) -> bool:
        """Read at least `wanted` more characters, or all that are left. False if none were."""
        parts, got = [self.text[self.at :]], 0
        try:
            while got < wanted and (block := next(self._blocks, None)) is not None:
                parts.append(block)
                got += len(block)
        except UnicodeDecodeError as error:
            line = (
                self.line + sum(part.count("\n") for part in parts) + error.object.count(10, 0, error.start)
            )
            raise LineError(line, _NOT_TEXT) from None
        self.text, self.at = "".join(parts), 0
        if (zero := self.text.find("\0")) >= 0:
            raise LineError(self.line_at(zero), _NOT_TEXT)
        return got > 0

    def line_at(self, position: int) -> int:
        return self.line + self.text.count("\n", self.at, position)

    def move_to(self, position: int) -> None:
        self.line, self.at = self.line_at(position), position

    def find_after(self, gap: re.Pattern[str]) -> int:
        """Where the text goes on after a gap: the length of `text` at the end of the stream."""
        while True:
            end = _end_of(gap, self.text, self.at)
            if end - self.at > MAX_TEXT:
                raise LineError(self.line, f"the white space or comment that starts here {TOO_LONG}")
            # One character is not enough to tell that no comment opens here.
            if end + 1 < len(self.text):
                return end
            if not self.read_more(max(1, self.ahead - BLOCK)):
                return _end_of(gap, self.text, self.at)

    def skip(self, gap: re.Pattern[str]) -> str:
        """Consume a gap. Returns the character after it, or "" at the end of the stream."""
        self.move_to(self.find_after(gap))
        return self.text[self.at : self.at + 1]

    def take_line(self) -> str:
        while (end := self.text.find("\n", self.at)) < 0:
            if self.ahead > MAX_TEXT:
                raise LineError(self.line, f"this line {TOO_LONG}")
            if not self.read_more():
                end = len(self.text)
                break
        line = self.text[self.at : end]
        self.move_to(end)
        return line

    def take_all(self) -> str:
        self.read_more(MAX_TEXT + 1 - self.ahead)
        if self.ahead > MAX_TEXT:
            raise LineError(self.line, f"the file {TOO_LONG}")
        return self.text


def _end_of(gap: re.Pattern[str], text: str, start: int) -> int:
    found = gap.match(text, start)
    return found.end() if found else start


def _decode(stream: IO[Any]) -> Iterator[str]:
    """Blocks of text, in which every line ends in a line feed."""
    read = getattr(stream, "read1", stream.read)  # It returns what a pipe has, without waiting for more.
    block = read(BLOCK)
    decoder = None if isinstance(block, str) else codecs.getincrementaldecoder("utf-8-sig")()
    newlines = io.IncrementalNewlineDecoder(decoder, True)
    while block:
        yield newlines.decode(block)
        block = read(BLOCK)
    yield newlines.decode(block, final=True)
