"""Problems of the domain `ricochet-robots`, from the International Planning Competition 2023."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from ricochet_env.formats.errors import LineError
from ricochet_env.formats.limits import MAX_DEPTH, TOO_DEEP
from ricochet_env.formats.planning import SIDES, Facts, require_named_robot, require_walls_only
from ricochet_env.formats.text import Cursor
from ricochet_env.rules import Cell, Puzzle, Wall
from ricochet_env.rules.board import STEPS
from ricochet_env.rules.errors import brief

_ROBOTS = {"robot-1": "red", "robot-2": "blue", "robot-3": "green", "robot-4": "yellow", "robot-5": "silver"}
_STEPS = dict(zip(SIDES, STEPS, strict=True))
_OPPOSITE = {"north": "south", "east": "west", "south": "north", "west": "east"}
_COSTS = {"total-cost": 0, "go-cost": 1, "step-cost": 0, "stop-cost": 0}
_SECTIONS = ("problem", ":domain", ":requirements", ":objects", ":init", ":goal", ":metric")
_CELL = re.compile(r"cell-([0-9]{1,6})-([0-9]{1,6})")
_TOKEN = re.compile(r"[()]|[^\s()\ufeff\x1a]+")


class Form(list[Any]):
    """A bracketed list of words and forms, and the line on which it opens."""

    line = 0

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], str) else ""

    def __repr__(self) -> str:
        return f"({' '.join(map(str, self))})"

    def error(self, reason: str) -> LineError:
        text = str(self)
        return LineError(self.line, f"{text if len(text) <= 60 else text[:57] + '...'}: {reason}")


def read(cursor: Cursor) -> Iterator[Puzzle]:
    forms = _parse(cursor.take_all())
    for form in forms:
        if form.head != "define" or len(form) < 2 or not all(isinstance(part, Form) for part in form[1:]):
            raise form.error("expected (define (problem NAME) (SECTION ...) ...)")
    problems = [form for form in forms if form[1].head != "domain"]
    if forms and not problems:
        raise LineError(forms[0].line, "this is a PDDL domain: give one of its problem files")
    return map(_read_problem, problems)


def _parse(text: str) -> list[Form]:
    stack = [Form()]
    for line, content in enumerate(text.lower().split("\n"), 1):
        for token in _TOKEN.findall(content.partition(";")[0]):
            if token == "(":
                if len(stack) > MAX_DEPTH:
                    raise LineError(line, TOO_DEEP)
                form = Form()
                form.line = line
                stack[-1].append(form)
                stack.append(form)
            elif len(stack) == 1:
                raise LineError(line, f"{brief(token)} stands outside (define ...): do the brackets match?")
            elif token == ")":
                stack.pop()
            else:
                stack[-1].append(token)
    if len(stack) > 1:
        raise _unclosed(stack[-1]).error("this bracket is never closed")
    return stack[0]


def _unclosed(form: Form) -> Form:
    """A fact that lacks its closing bracket swallows the next ones, and takes the bracket of its section."""
    facts = (fact for part in form if isinstance(part, Form) for fact in part if isinstance(fact, Form))
    simple = (fact for fact in facts if fact.head in ("next", "blocked", "free", "at"))
    return next((fact for fact in simple if any(isinstance(word, Form) for word in fact)), form)


def _read_problem(problem: Form) -> Puzzle:
    sections: dict[str, Form] = {}
    for section in problem[1:]:
        if section.head not in _SECTIONS or sections.setdefault(section.head, section) is not section:
            raise section.error(f"expected each at most once of {', '.join(_SECTIONS)}")
    if ":domain" in sections and not re.search("ricochet", str(sections[":domain"])):
        raise sections[":domain"].error("expected the domain ricochet-robots")
    for name in (":objects", ":init", ":goal"):
        if name not in sections:
            raise LineError(problem.line, f"the problem has no ({name} ...)")
    if ":metric" in sections and sections[":metric"][1:] != ["minimize", ["total-cost"]]:
        raise sections[":metric"].error("expected (:metric minimize (total-cost))")
    reader = _ProblemReader(sections[":objects"])
    reader.read_init(sections[":init"])
    reader.read_goal(sections[":goal"])
    puzzle = reader.facts.puzzle(problem.line, "(at robot-1 cell-1-1)", "(:goal (at robot-1 cell-2-2))")
    reader.check_free_cells(sections[":init"])
    return puzzle


class _ProblemReader:
    """The domain can say more than the game can, such as one-way walls. That is refused, not guessed at."""

    def __init__(self, objects: Form) -> None:
        cells = {(int(m[1]), int(m[2])) for word in objects if (m := _CELL.fullmatch(str(word)))}
        if not cells:
            raise objects.error("expected cells named like cell-1-1")
        cols, rows = max(x for x, _ in cells), max(y for _, y in cells)
        self.facts = Facts(rows, cols, objects.line)
        if {self.facts.cell(x, y, objects.line) for x, y in cells} != set(_cells(rows, cols)):
            raise objects.error(f"some cells of the {cols} by {rows} board are missing")
        self.blocked: dict[tuple[Cell, str], Form] = {}
        self.linked: set[tuple[Cell, str]] = set()
        self.free: dict[Cell, Form] = {}
        self.must_rest = False

    def read_init(self, init: Form) -> None:
        for fact in _forms(init):
            self._read_fact(fact)
        for (cell, side), fact in self.blocked.items():
            beyond = _neighbour(cell, side, self.facts.rows, self.facts.cols)
            if beyond and (beyond, _OPPOSITE[side]) not in self.blocked:
                other = f"(BLOCKED {_name(beyond)} {_OPPOSITE[side]})"
                raise fact.error(f"a wall blocks from both sides, but {other} is missing")
            self.facts.walls.add(Wall(*cell, SIDES[side]))
        if self.linked:
            for cell, side, beyond in _links(self.facts.rows, self.facts.cols):
                if (cell, side) not in self.linked and (cell, side) not in self.blocked:
                    raise LineError(init.line, f"(NEXT {_name(cell)} {_name(beyond)} {side}) is missing")

    def _read_fact(self, fact: Form) -> None:
        match fact:
            case ["next", str(cell), str(beyond), str(side)] if side in SIDES:
                start = self._cell(cell, fact)
                if _neighbour(start, side, self.facts.rows, self.facts.cols) != self._cell(beyond, fact):
                    raise fact.error(f"that is not the neighbour to the {side}")
                self.linked.add((start, side))
            case ["blocked", str(cell), str(side)] if side in SIDES:
                self.blocked[self._cell(cell, fact), side] = fact
            case ["free", str(cell)]:
                self.free[self._cell(cell, fact)] = fact
            case ["at", str(robot), str(cell)]:
                self.facts.add_robot(_robot(robot, fact), self._cell(cell, fact), fact.line)
            case ["nothing-is-moving"]:
                self.must_rest = True
            case ["=", [str(name)], str(cost)] if name in _COSTS:
                if not re.fullmatch(rf"{_COSTS[name]}(\.0*)?", cost):
                    raise fact.error(f"a plan costs its number of slides, so {name} must be {_COSTS[name]}")
            case _:
                raise fact.error(
                    "expected (NEXT cell cell direction), (BLOCKED cell direction), (at robot cell), "
                    "(free cell), (nothing-is-moving) or a cost"
                )

    def read_goal(self, goal: Form) -> None:
        conditions, rests = _forms(goal), False
        for condition in conditions:
            match condition:
                case ["and", *_]:
                    conditions.extend(_forms(condition))
                case ["at", str(robot), str(cell)]:
                    self.facts.add_goal(_robot(robot, condition), self._cell(cell, condition), condition.line)
                case ["nothing-is-moving"]:
                    rests = True
                case _:
                    raise condition.error("the goal must be one (at robot cell), and (nothing-is-moving)")
        if self.must_rest and not rests:
            raise goal.error("without (nothing-is-moving), a robot would win by passing over the goal")

    def check_free_cells(self, init: Form) -> None:
        taken = {cell for cell, _ in self.facts.robots.values()}
        for cell in _cells(self.facts.rows, self.facts.cols) if self.free else ():
            if cell in taken and cell in self.free:
                raise self.free[cell].error("a robot starts on that cell")
            if cell not in taken and cell not in self.free:
                raise LineError(init.line, f"{_name(cell)} is not free, and no robot starts on it")

    def _cell(self, word: str, fact: Form) -> Cell:
        found = _CELL.fullmatch(word)
        if not found:
            raise fact.error(f"expected a cell such as cell-1-1, got {brief(word)}")
        return self.facts.cell(int(found[1]), int(found[2]), fact.line)


def _forms(parent: Form) -> list[Form]:
    """The forms that follow a head, among which no bare word may be."""
    line = parent.line
    for item in parent[1:]:
        if not isinstance(item, Form):
            raise LineError(line, f"the word {brief(item)}, on or after this line, is in no fact")
        line = item.line
    return parent[1:]


def _robot(word: str, fact: Form) -> str:
    if word not in _ROBOTS:
        raise fact.error(f"expected a robot from robot-1 to robot-5, got {brief(word)}")
    return _ROBOTS[word]


def _cells(rows: int, cols: int) -> Iterator[Cell]:
    return itertools.product(range(rows), range(cols))


def _neighbour(cell: Cell, side: str, rows: int, cols: int) -> Cell | None:
    row, col = cell[0] + _STEPS[side][0], cell[1] + _STEPS[side][1]
    return (row, col) if 0 <= row < rows and 0 <= col < cols else None


def _links(rows: int, cols: int) -> Iterator[tuple[Cell, str, Cell]]:
    for side, cell in itertools.product(SIDES, _cells(rows, cols)):
        if beyond := _neighbour(cell, side, rows, cols):
            yield cell, side, beyond


def _name(cell: Cell) -> str:
    return f"cell-{cell[1] + 1}-{cell[0] + 1}"


def write(puzzle: Puzzle) -> str:
    require_walls_only(puzzle)
    require_named_robot(puzzle)
    board = puzzle.board
    cells = list(_cells(board.rows, board.cols))
    robots = {color: name for name, color in _ROBOTS.items() if color in puzzle.robots}
    walls = [(cell, side) for cell in cells for side in SIDES if board.has_wall(cell, SIDES[side])]
    facts = [
        *(f"(NEXT {_name(a)} {_name(b)} {side})" for a, side, b in _links(board.rows, board.cols)),
        *(f"(BLOCKED {_name(cell)} {side})" for cell, side in walls),
        *(f"(free {_name(cell)})" for cell in cells if board.index(cell) not in puzzle.cells),
        *(f"(at {name} {_name(puzzle.robots[color])}) ; {color}" for color, name in robots.items()),
        "(nothing-is-moving)",
        *(f"(= ({name}) {cost})" for name, cost in _COSTS.items()),
    ]
    lines = [
        f"(define (problem ricochet-robots-{board.cols}x{board.rows})",
        "(:domain ricochet-robots)",
        "(:objects",
        f"    {' '.join(map(_name, cells))} - cell",
        f"    {' '.join(robots.values())} - robot",
        f"    {' '.join(SIDES)} - direction",
        ")",
        "(:init",
        *(f"    {fact}" for fact in facts),
        ")",
        f"(:goal (and (at {robots[puzzle.goal.robot]} {_name(puzzle.goal.cell)}) (nothing-is-moving)))",
        "(:metric minimize (total-cost))",
        ")",
    ]
    return "\n".join(lines) + "\n"
