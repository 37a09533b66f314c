"""The text format of several university courses: the board's side, the robots, the goal, and the walls."""

import re
from collections.abc import Iterator

from ricochet_env.formats.errors import FormatError, LineError
from ricochet_env.formats.limits import MAX_FACTS
from ricochet_env.formats.planning import Facts, require_named_robot, require_square, require_walls_only
from ricochet_env.formats.text import Cursor, gap_pattern
from ricochet_env.rules import DIRECTIONS, Puzzle, Wall
from ricochet_env.rules.errors import brief

_ROBOTS = {"R": "red", "G": "green", "B": "blue", "Y": "yellow"}
_SIDES = dict(zip("urdl", DIRECTIONS, strict=True))

_COMMENT = r"(?:[#%]|//).*"
# A spreadsheet puts commas or semicolons between the fields, and pads short lines with them.
_GAP = gap_pattern(_COMMENT, r",|;.*", r"```[a-z]*+")
_NUMBER, _BETWEEN, _END = r"([0-9]{1,9})", r"[\s,;]++", rf"[\s,;\x1a]*+(?:{_COMMENT})?"
_COUNT = re.compile(_NUMBER + _END)
_PIECE = re.compile(f"([RGBYrgby]){_BETWEEN}{_NUMBER}{_BETWEEN}{_NUMBER}{_END}")
_WALL = re.compile(f"{_NUMBER}{_BETWEEN}{_NUMBER}{_BETWEEN}([urdlURDL]){_END}")


def starts(text: str) -> bool:
    """Whether the first line is a number alone."""
    return bool(_COUNT.fullmatch(text.partition("\n")[0]))


def read(cursor: Cursor) -> Iterator[Puzzle]:
    line, (side,) = _take(cursor, _COUNT, "the board's side")
    while True:
        facts = Facts(int(side), int(side), line)
        count = _read_facts(cursor, facts)
        # Looking ahead first, so that walls past the stated number never leave a wrong puzzle behind.
        following = None
        if cursor.skip(_GAP):
            following = _take(cursor, _COUNT, f"the end of the puzzle, as its number of walls is {count}")
        yield facts.puzzle(line, "R 1 1", "R 2 5")
        if following is None:
            return
        line, (side,) = following


def _read_facts(cursor: Cursor, facts: Facts) -> int:
    """Everything after the board's side. Returns the stated number of walls."""
    while missing := [letter for letter, color in _ROBOTS.items() if color not in facts.robots]:
        expected = f"the robot {' or '.join(missing)}, as in '{missing[0]} ROW COLUMN'"
        line, (letter, row, col) = _take(cursor, _PIECE, expected)
        if letter.upper() not in missing:
            raise LineError(line, f"expected {expected}; got the robot {letter.upper()} a second time")
        facts.add_robot(_ROBOTS[letter.upper()], facts.cell(int(col), int(row), line), line)
    line, (letter, row, col) = _take(cursor, _PIECE, "the goal, as in 'R ROW COLUMN'")
    facts.add_goal(_ROBOTS[letter.upper()], facts.cell(int(col), int(row), line), line)
    line, (stated,) = _take(cursor, _COUNT, "the number of walls")
    if (count := int(stated)) > MAX_FACTS:
        raise LineError(line, f"{count:,} walls are more than the limit of {MAX_FACTS:,}")
    for number in range(1, count + 1):
        line, (row, col, side) = _take(cursor, _WALL, f"wall {number} of {count}, as in 'ROW COLUMN u|d|l|r'")
        facts.walls.add(Wall(*facts.cell(int(col), int(row), line), _SIDES[side.lower()]))
    return count


def _take(cursor: Cursor, shape: re.Pattern[str], expected: str) -> tuple[int, tuple[str, ...]]:
    """The next line's number and fields."""
    last_line = cursor.line
    if not cursor.skip(_GAP):
        raise LineError(last_line, f"the file ends before {expected}")
    line, text = cursor.line, cursor.take_line()
    if not (found := shape.fullmatch(text)):
        raise LineError(line, f"expected {expected}; got {brief(text.strip())}")
    return line, found.groups()


def write(puzzle: Puzzle) -> str:
    require_walls_only(puzzle)
    require_named_robot(puzzle)
    require_square(puzzle)
    letters = {name: letter for letter, name in (_ROBOTS | _SIDES).items()}
    if set(puzzle.robots) != set(_ROBOTS.values()):
        raise FormatError(f"its robots are {', '.join(puzzle.robots)}, and not {', '.join(_ROBOTS.values())}")
    pieces = [
        f"{letters[name]} {row + 1} {col + 1}" for name, (row, col) in (*puzzle.robots.items(), puzzle.goal)
    ]
    walls = [
        f"{row + 1} {col + 1} {letters[side]}" for row, col, sides in puzzle.board.walls for side in sides
    ]
    return "".join(f"{line}\n" for line in (puzzle.board.rows, *pieces, len(walls), *walls))
