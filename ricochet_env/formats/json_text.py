"""Our own format: JSON objects, alone, one after another, or in arrays."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ricochet_env.formats.errors import FormatError, LineError, blame
from ricochet_env.formats.limits import MAX_DEPTH, MAX_TEXT, TOO_DEEP, TOO_LONG
from ricochet_env.formats.text import BLOCK, Cursor, gap_pattern
from ricochet_env.rules import Puzzle
from ricochet_env.rules.errors import brief
from ricochet_env.rules.puzzle import FORMAT_VERSION
from ricochet_env.rules.records import plain

# Backticks fence a file that was copied from Markdown.
COMMENTS = (r"(?://|#).*|```[a-z]*+", r"/\*(?s:.*?)(?:\*/|\Z)")

_GAP = gap_pattern(*COMMENTS)
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile("|".join((_STRING, *COMMENTS)))
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_LINE_BEFORE_OBJECT = re.compile(r"(\{.*+)\s++\{")


def read(cursor: Cursor) -> Iterator[Puzzle]:
    while opening := cursor.skip(_GAP):
        if opening == "[":
            yield from _read_array(cursor)
        else:
            yield _read_puzzle(cursor)


def _read_array(cursor: Cursor) -> Iterator[Puzzle]:
    cursor.move_to(cursor.at + 1)
    after_puzzle = False
    while (char := cursor.skip(_GAP)) != "]":
        if not char:
            raise LineError(cursor.line, "the file ends before the array's closing ]")
        if not after_puzzle:
            yield _read_puzzle(cursor)
        elif char == ",":
            cursor.move_to(cursor.at + 1)
        else:
            raise LineError(cursor.line, f"expected , or ] after a puzzle, got {brief(char)}")
        after_puzzle = not after_puzzle
    cursor.move_to(cursor.at + 1)


def _read_puzzle(cursor: Cursor) -> Puzzle:
    if cursor.text[cursor.at] != "{":
        found = cursor.text[cursor.at : cursor.at + 80].partition("\n")[0]
        raise LineError(cursor.line, f"expected a puzzle, as a JSON object; got {brief(found)}")
    with blame(cursor.line):
        data, end = _decode_object(cursor)
        text = cursor.text[cursor.at : end]
        if len(text) > MAX_TEXT:
            raise FormatError(f"this puzzle {TOO_LONG}")
        if text.count("{") + text.count("[") > MAX_DEPTH:
            _check_depth(data)
        if _is_table(data):
            raise FormatError(
                'this is a table by columns or by index: save it with to_json(orient="records")'
            )
        puzzle = Puzzle.from_dict(_asked_in(data) if "prompt" in data and "board" not in data else data)
    cursor.move_to(end)
    return puzzle


def _asked_in(row: dict[str, Any]) -> Any:
    """The puzzle of a row that `deal --prompts` wrote."""
    try:
        return json.loads(row["puzzle"])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise FormatError("this is a row of prompts, but its 'puzzle' is no JSON text") from None


def _is_table(data: dict[str, Any]) -> bool:
    """Whether pandas wrote this in one of its other layouts, such as its default one."""
    board = data.get("board")
    if isinstance(board, dict):
        return bool(board) and all(map(str.isdecimal, board))
    return board is None and (
        "0" in data or {"columns", "data"} <= data.keys() or {"schema", "data"} <= data.keys()
    )


def _decode_object(cursor: Cursor) -> tuple[Any, int]:
    """The object at the cursor and where it ends, reading on for as long as it is merely unfinished."""
    while True:
        try:
            return _DECODER.raw_decode(cursor.text, cursor.at)
        except json.JSONDecodeError as error:
            if _tidy(cursor, error):
                continue
            # No token spans lines, so an error before the last line read is a real one.
            if "\n" in cursor.text[error.pos :] and not _in_open_comment(cursor.text, error.pos):
                raise _syntax_error(cursor, error) from None
            if cursor.ahead > MAX_TEXT:
                raise FormatError(f"this puzzle {TOO_LONG}") from None
            offset = cursor.at
            if not cursor.read_more(max(1, cursor.ahead - BLOCK)):
                raise _syntax_error(cursor, error, offset) from None
        except RecursionError:
            raise FormatError(TOO_DEEP) from None
        except FormatError:
            raise
        except ValueError:
            raise FormatError("a number has too many digits") from None


def _in_open_comment(text: str, position: int) -> bool:
    return text.startswith("/*", position) and text.find("*/", position + 2) < 0


def _tidy(cursor: Cursor, error: json.JSONDecodeError) -> bool:
    """Blank the comments or the trailing commas that an error points at. True if there were any."""
    char = cursor.text[error.pos : error.pos + 1]
    if not char or char not in "/#,]}":
        return False
    rest = cursor.text[cursor.at :]

    def blank(found: re.Match[str]) -> str:
        token = found[0]
        unfinished = token != "," and found.end() == len(rest) and not re.match(r"/\*(?s:.*)\*/", token)
        return token if token[0] == '"' or unfinished else re.sub(".", " ", token)

    tidied = (_STRING_OR_COMMENT if char in "/#" else _STRING_OR_LAST_COMMA).sub(blank, rest)
    cursor.text = cursor.text[: cursor.at] + tidied
    return tidied != rest


def _syntax_error(cursor: Cursor, error: json.JSONDecodeError, dropped: int = 0) -> LineError:
    """`dropped` is how much of the text that the error refers to the cursor has let go since."""
    position = error.pos - dropped
    # In JSON lines, the decoder notices a line that was cut short only on the next.
    alone = _LINE_BEFORE_OBJECT.match(cursor.text, cursor.at)
    if alone and position >= alone.end(1):
        return LineError(cursor.line, "broken JSON: the line ends before the puzzle does")
    if not cursor.text[position:].strip():
        last_line = cursor.line_at(len(cursor.text.rstrip()))
        return LineError(last_line, "broken JSON: the file ends before the puzzle does")
    found = cursor.text[position : position + 20].partition("\n")[0] or "\n"
    return LineError(cursor.line_at(position), f"broken JSON: {error.msg.removesuffix(' at')} at {found!r}")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        raise FormatError(
            f"the key {brief(Counter(key for key, _ in pairs).most_common(1)[0][0])} is given twice"
        )
    return data


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    if level:
        raise FormatError(TOO_DEEP)


def write_line(puzzle: Puzzle) -> str:
    data = {"format_version": FORMAT_VERSION} | puzzle.to_dict(metadata=True)
    try:
        return strict_json(data) + "\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"its metadata is not JSON: {error}") from None


def strict_json(data: Any, default: Callable[[Any], Any] | None = None, **options: Any) -> str:
    """`json.dumps`, without the NaN and infinity that JSON lacks, and with NumPy's values as plain ones."""
    try:
        return json.dumps(data, allow_nan=False, **options)
    except (TypeError, ValueError):
        return json.dumps(plain(data), default=default, allow_nan=False, **options)


def join_lines(lines: Iterable[str]) -> Iterator[str]:
    """JSON lines as one array, with a puzzle on each line."""
    before = "[\n"
    for line in lines:
        yield before + line.rstrip("\n")
        before = ",\n"
    yield "\n]\n"
