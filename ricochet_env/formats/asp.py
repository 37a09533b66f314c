"""Instances of the ASP competitions and of clingo's example. Facts are read; rules are not run."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ricochet_env.formats.errors import LineError
from ricochet_env.formats.limits import MAX_FACTS
from ricochet_env.formats.planning import (
    SIDES,
    Facts,
    require_named_robot,
    require_square,
    require_walls_only,
)
from ricochet_env.formats.text import Cursor, blank_out
from ricochet_env.rules import DIRECTIONS, ROBOTS, Puzzle, Wall
from ricochet_env.rules.board import STEPS
from ricochet_env.rules.state import MAX_SIDE

Term = int | str

_ROBOTS = {name: name for name in ROBOTS} | {"black": "silver", "grey": "silver", "gray": "silver"}
_SIDE_OF_STEP = {(dx, dy): side for (dy, dx), side in zip(STEPS, DIRECTIONS, strict=True)}
_SHAPES = {
    "dim": "dim(N)",
    "barrier": "barrier(X,Y,east) or barrier(X,Y,1,0)",
    "pos": "pos(red,X,Y)",
    "initial_pos": "initial_pos(red,X,Y)",
    "position": "position(red,X,Y,0)",
    "target": "target(red,X,Y)",
}

_NO_CODE = re.compile(
    r'%\*|(?:%|//|# ).*|"(?:[^"\\\n]|\\.)*+"?|#script\b(?s:.*?)(?:#end\s*\.|\Z)|[\ufeff\x1a]'
)
_COMMENT_MARK = re.compile(r"%\*|\*%")
# A full stop ends a statement, unless it is half of a range. Weak constraints have their weight after it.
_STATEMENT = re.compile(r"\s*+((?:[^.]++|\.\.)*+)(\.(?:\s*+\[[^\][]*+\])?)?")
_ATOM = re.compile(r"(-?\w+)(?:\((.*)\))?")
_OUR_ATOM = re.compile(rf"\b(?:{'|'.join(_SHAPES)})\(")
# One of our facts right after another atom or word: it would pass for part of what is skipped.
_RUN_ON = re.compile(rf"(?:\)|\b(?!(?:not|external|show|heuristic|project) )\w++ ){_OUR_ATOM.pattern}")
_DIRECTIVE = re.compile(
    r":~|#(?:const|program|show|hide|external|m(?:in|ax)imi[sz]e|heuristic|project|defined|include|edge)\b"
)
_CONSTANT = re.compile(r"#const(\w+)=([\w-]+)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,9}")
# Rules with which encodings give a wall its second side, and walls along the border. Neither adds anything.
_MIRROR_RULES = [
    re.compile(rf"barrier\({head}\):-(?:dim\([^()]*\),)*barrier\({body}\)(?:,dim\([^()]*\))*")
    for head, body in [
        (r"(\w+)\+1,(\w+),west", r"\1,\2,east"),
        (r"(\w+)-1,(\w+),east", r"\1,\2,west"),
        (r"(\w+),(\w+)\+1,north", r"\1,\2,south"),
        (r"(\w+),(\w+)-1,south", r"\1,\2,north"),
        (r"(\w+)\+(\w+),(\w+)\+(\w+),-\2,-\4", r"\1,\3,\2,\4"),
    ]
]
_BORDER_RULE = r"barrier\((?:1,\w+,west|\w+,1,north|{0},\w+,east|\w+,{0},south)\):-dim\(\w+\)"


class Statement(NamedTuple):
    text: str
    """In lower case, and without white space but between two words."""
    line: int

    def error(self, reason: str) -> LineError:
        return LineError(
            self.line, f"{self.text if len(self.text) <= 60 else self.text[:57] + '...'}: {reason}"
        )


def read(cursor: Cursor) -> Iterator[Puzzle]:
    statements = list(_statements(_strip_comments(cursor.take_all().lower())))
    settings = (_CONSTANT.fullmatch(each.text.replace(" ", "")) for each in statements)
    constants = {found[1]: found[2] for found in settings if found}
    atoms: list[tuple[str, tuple[Term, ...], Statement]] = []
    for statement in statements:
        for name, terms in _our_atoms(statement, constants):
            atoms.append((name, terms, statement))
            if len(atoms) > MAX_FACTS:
                raise statement.error(f"there are more facts than the limit of {MAX_FACTS}")
    facts = _empty_board([(terms, statement) for name, terms, statement in atoms if name == "dim"])
    for statement in statements:
        _check_rule(statement, facts.rows)
    for name, terms, statement in atoms:
        if name != "dim":
            _add_fact(facts, name, terms, statement)
    yield facts.puzzle(1, "pos(red,1,1).", "target(red,2,2).")


def _strip_comments(text: str) -> str:
    """The program without its comments, scripts and the content of its strings."""
    parts, at = [], 0
    while found := _NO_CODE.search(text, at):
        end = _end_of_block_comment(text, found.start()) if found[0] == "%*" else found.end()
        parts += [
            text[at : found.start()],
            '""' if found[0][0] == '"' else blank_out(text[found.start() : end]),
        ]
        at = end
    return "".join(parts) + text[at:]


def _end_of_block_comment(text: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "%*" else -1
        if depth == 0:
            return mark.end()
    raise LineError(text.count("\n", 0, start) + 1, "this %* comment is never closed with *%")


def _statements(text: str) -> Iterator[Statement]:
    line, counted = 1, 0
    for found in _STATEMENT.finditer(text):
        if found[1]:
            line += text.count("\n", counted, found.start(1))
            counted = found.start(1)
            statement = Statement(re.sub(r"(?<!\w) | (?!\w)", "", " ".join(found[1].split())), line)
            if not found[2]:
                raise statement.error("the full stop is missing")
            yield statement


def _our_atoms(statement: Statement, constants: dict[str, str]) -> Iterator[tuple[str, tuple[Term, ...]]]:
    """The facts about the puzzle that a statement makes, with its pools and ranges written out."""
    text = statement.text
    if text.startswith('#include"'):
        raise statement.error("other files are not read: join them into one")
    if _RUN_ON.search(text):
        raise statement.error("a full stop is missing, or other text has strayed in")
    if _DIRECTIVE.match(text) or ":-" in text:
        return
    atom = _ATOM.fullmatch(text)
    if not atom or re.search(r"\)\w", text):
        if re.search("[{|;]", text) and not _OUR_ATOM.search(text.partition(":")[0]):
            return  # A choice or a disjunction that belongs to the encoding.
        raise statement.error("expected one fact, and a full stop after it")
    name, arguments = atom[1], atom[2] or ""
    if name not in _SHAPES:
        if re.fullmatch(r"\d+,\d+,(north|east|south|west)", arguments):
            raise statement.error(f"this looks like a wall, which is written {_SHAPES['barrier']}")
        return
    for alternative in arguments.split(";"):
        choices = [_values(term, constants, statement) for term in alternative.split(",")]
        if len(choices) > 4 or math.prod(map(len, choices)) > MAX_FACTS:
            raise statement.error(f"expected {_SHAPES[name]}")
        yield from ((name, terms) for terms in itertools.product(*choices))


def _values(term: str, constants: dict[str, str], statement: Statement) -> list[Term]:
    ends = [constants.get(end, end) for end in term.split("..")]
    if not all(map(_INTEGER.fullmatch, ends)) or len(ends) > 2:
        return [constants.get(term, term)]
    low, high = int(ends[0]), int(ends[-1])
    if high - low >= MAX_SIDE:
        raise statement.error(f"a board has at most {MAX_SIDE} cells to a side")
    return list(range(low, high + 1))


def _empty_board(dims: list[tuple[tuple[Term, ...], Statement]]) -> Facts:
    """The facts are `dim(1)` to `dim(N)`, or else `dim(N)` alone."""
    found: dict[int, Statement] = {}
    for terms, statement in dims:
        if len(terms) != 1 or not isinstance(terms[0], int) or terms[0] < 1:
            raise statement.error("expected dim(N) or dim(1..N), with a number from 1")
        found[terms[0]] = statement
    if not found:
        raise LineError(1, "there is no board: expected a fact such as dim(1..16).")
    side = max(found)
    facts = Facts(side, side, found[side].line)
    if len(found) not in (1, side):
        raise found[side].error(f"dim({min(set(range(1, side)) - set(found))}) is missing")
    return facts


def _check_rule(statement: Statement, side: int) -> None:
    """Refuse a rule that may add to the puzzle, as skipping it would give another puzzle."""
    text = statement.text
    head, is_rule, _ = text.partition(":-")
    if not is_rule or any(rule.fullmatch(text) for rule in _MIRROR_RULES):
        return
    adds = rf"\b(?:dim\(|barrier\(|(?:pos|initial_pos|target)\((?:{'|'.join(_ROBOTS)}),[^,]*,[^,]*\))"
    # After a colon come the conditions of a choice, which derive nothing.
    if re.search(adds, head.partition(":")[0]) and not re.fullmatch(_BORDER_RULE.format(side), text):
        raise statement.error("this rule may change the puzzle, and rules are not run: write it as facts")


def _add_fact(facts: Facts, name: str, terms: tuple[Term, ...], statement: Statement) -> None:
    line = statement.line
    match name, *terms:
        case "barrier", int(x), int(y), str(side) if side in SIDES:
            facts.walls.add(Wall(*facts.cell(x, y, line), SIDES[side]))
        case "barrier", int(x), int(y), int(dx), int(dy) if (dx, dy) in _SIDE_OF_STEP:
            facts.walls.add(Wall(*facts.cell(x, y, line), _SIDE_OF_STEP[dx, dy]))
        case "pos" | "initial_pos" | "position", str(robot), int(x), int(y), *time if time in ([], [0]):
            facts.add_robot(_robot(robot, statement), facts.cell(x, y, line), line)
        case "target", str(robot), int(x), int(y):
            color = robot if robot == "any" else _robot(robot, statement)
            facts.add_goal(color, facts.cell(x, y, line), line)
        case _:
            raise statement.error(f"expected {_SHAPES[name]}")


def _robot(name: str, statement: Statement) -> str:
    if name not in _ROBOTS:
        raise statement.error(f"expected a robot of {', '.join(ROBOTS)}")
    return _ROBOTS[name]


def write(puzzle: Puzzle) -> str:
    require_walls_only(puzzle)
    require_named_robot(puzzle)
    require_square(puzzle)
    board, goal = puzzle.board, puzzle.goal
    names = {letter: name for name, letter in SIDES.items()}
    facts = [
        *(f"dim({number})" for number in range(1, board.rows + 1)),
        *(f"barrier({col + 1},{row + 1},{names[side]})" for row, col, sides in board.walls for side in sides),
        *(f"pos({robot},{col + 1},{row + 1})" for robot, (row, col) in puzzle.robots.items()),
        f"target({goal.robot},{goal.cell[1] + 1},{goal.cell[0] + 1})",
    ]
    # The competition's encodings need a bound on the plan, and an optimum is one.
    if type(length := puzzle.metadata.get("length")) is int:
        facts.append(f"length({length})")
    return "".join(f"{fact}.\n" for fact in facts)
