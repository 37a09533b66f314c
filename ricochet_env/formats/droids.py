"""Finding DriftingDroids' IDs and dumps in text: in a list, or in a mail."""

import io
import re
from collections.abc import Iterator

from ricochet_env.formats.droids_dump import MARKER, read_dump
from ricochet_env.formats.droids_id import read_id
from ricochet_env.formats.errors import FormatError, LineError, blame
from ricochet_env.formats.limits import MAX_PROSE_LINES, MAX_TEXT, TOO_LONG
from ricochet_env.formats.text import Cursor, gap_pattern
from ricochet_env.rules import Puzzle
from ricochet_env.rules.errors import brief

# Mail programs quote with ">". Base64 can hold "//", so that is a comment only outside a dump.
_QUOTING = gap_pattern(r"[>|]")
_GAP = gap_pattern(r"[>|]", r"(?:[#;%]|//).*", r"```[a-z]*+")
_COMMENT = re.compile(r"[#;%]|//")
_MARKER = re.compile(re.escape(MARKER), re.IGNORECASE | re.ASCII)
_ID_LABEL = re.compile(r"\bID[ \t]*+:[ \t]*+(?=\w++\+)", re.IGNORECASE)
_ID_START = re.compile(r"\s*+[0-9A-Za-z]{1,8}[ \t]*+\+[ \t]*+[0-9A-Za-z]{1,4}[ \t]*+\+")
_PART_OF_PUZZLE = re.compile(r"![0-9A-F]{8}!|Droids_game|\b[0-9A-F]{2,4}\+[0-9A-F]{2,10}\+", re.IGNORECASE)


def is_inline(text: str) -> bool:
    """Whether the text starts like an ID or a dump, be it a broken one."""
    return bool(_ID_START.match(text) or _MARKER.match(text.lstrip()))


def is_mentioned(text: str) -> bool:
    return bool(_MARKER.search(re.sub(r"[\s>|=]+", "", text)) or _PART_OF_PUZZLE.search(text))


def read_inline(text: str) -> Puzzle:
    """The puzzle of an ID or a dump that was given in place of a file's name."""
    try:
        first, *others = read(Cursor(io.StringIO(text)))
    except LineError as error:
        raise FormatError(error.reason) from None
    if others:
        raise FormatError("expected one DriftingDroids ID or dump: put several in a file")
    return first


def read(cursor: Cursor) -> Iterator[Puzzle]:
    """Prose may surround dumps and labelled IDs. Among bare IDs, it is taken for a broken one."""
    first_prose: LineError | None = None
    prose_lines, has_bare_ids = 0, False
    # A marker that a line break cut in two: its line, and its first half.
    marker_line, half_marker = 0, ""
    while cursor.skip(_GAP):
        line, text = cursor.line, cursor.take_line()
        packed = half_marker + _squeeze(text)
        if marker := _MARKER.search(packed):
            line = marker_line if marker.start() < len(half_marker) else line
            half_marker = ""
            with blame(line):
                yield read_dump(_rest_of_dump(cursor, packed[marker.end() :]))
            continue
        tail = packed[packed.rfind("!") :]
        marker_line = line if len(tail) < len(packed) or not half_marker else marker_line
        half_marker = tail if tail and MARKER.lower().startswith(tail.lower()) else ""
        label = _ID_LABEL.search(text)
        if label or _ID_START.match(text):
            has_bare_ids |= not label
            if not (has_bare_ids and first_prose):
                with blame(line):
                    yield read_id(_COMMENT.split(text[label.end() if label else 0 :], 1)[0].strip())
        elif half_marker != packed:
            problem = LineError(line, f"expected a DriftingDroids ID or dump, got {brief(text)}")
            first_prose = first_prose or problem
            prose_lines += 1
            if _PART_OF_PUZZLE.search(text) and len(half_marker) < 2:
                raise problem
            if prose_lines > MAX_PROSE_LINES:
                raise LineError(line, f"more lines hold no puzzle than the limit of {MAX_PROSE_LINES}")
        if has_bare_ids and first_prose:
            raise first_prose
    if len(half_marker) > 1:
        raise LineError(marker_line, "the dump is cut short")


def _rest_of_dump(cursor: Cursor, start: str) -> str:
    """The checksum and the data, each with its closing mark. What follows them is left to be read."""
    parts, size, marks = [start], len(start), start.count("!")
    while marks < 2:
        if not cursor.skip(_QUOTING):
            raise FormatError("the dump is cut short: its closing ! is missing")
        parts.append(_squeeze(cursor.take_line()))
        size, marks = size + len(parts[-1]), marks + parts[-1].count("!")
        if size > MAX_TEXT or len(parts) > MAX_PROSE_LINES:
            raise FormatError(f"the dump {TOO_LONG}, or of {MAX_PROSE_LINES} lines")
    checksum, data, rest = "".join(parts).split("!", 2)
    if _MARKER.match("!" + rest):
        raise FormatError("the dump is cut short: its closing ! is missing")
    if _PART_OF_PUZZLE.search(rest):
        cursor.text, cursor.at = rest + cursor.text[cursor.at :], 0
    return f"{checksum}!{data}!"


def _squeeze(line: str) -> str:
    """A line without white space, and without the escapes of a quoted-printable mail.

    That takes base64's padding too, which the dump's reader restores.
    """
    return "".join(line.replace("=3D", "").replace("=20", "").replace("=", "").split())
