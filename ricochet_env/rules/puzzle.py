"""A puzzle: a board, its robots, a goal and the rules in force."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple

from ricochet_env.jit.bits import direction_of, robot_of
from ricochet_env.rules import checks
from ricochet_env.rules.board import Board, Cell, Target, read_board
from ricochet_env.rules.errors import IllegalMoveError, PuzzleError, brief
from ricochet_env.rules.moves import MOVES, ROBOTS, Move
from ricochet_env.rules.notebook import DrawsItself
from ricochet_env.rules.records import is_record, plain, tidied
from ricochet_env.rules.sliding import BLOCKED, CIRCLES, ENDS_ON_BARRIER, advance, axis_of, slide
from ricochet_env.rules.state import ABSENT, BOTH_AXES, MAX_ROBOTS

FORMAT_VERSION = 1
BARRIER_RULES = ("deflect", "stop")
AXES = ("none", "vertical", "horizontal", "both")

_OWN_KEYS = ("board", "robots", "goal", "rules", "format_version")
# The metadata that our own files hold as integers, and that pandas turns into floats if some lack it.
_WHOLE_METADATA = ("id", "index", "step", "length", "lower_bound")
_WHY_ILLEGAL = {
    BLOCKED: "it is blocked, and would end where it began",
    ENDS_ON_BARRIER: "it would end on a barrier",
    CIRCLES: "it would circle for ever",
}


class Goal(NamedTuple):
    robot: str
    """A colour, or `"any"` for the vortex."""
    cell: Cell


class Rules(NamedTuple):
    barriers: str = "deflect"
    must_turn: bool = False


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Puzzle(DrawsItself):
    """An immutable position. Metadata, such as an `id`, takes no part in equality."""

    board: Board
    goal: Goal
    rules: Rules
    cells: tuple[int, ...]
    """Each colour's cell as `row * cols + col`, or -1 if that robot is absent."""
    axes: tuple[int, ...]
    """Each colour's index into `AXES`. It stays 0 unless `must_turn` is on and that robot may finish."""
    _metadata: dict[str, Any]

    def __init__(
        self,
        board: Board,
        robots: Mapping[str, Cell],
        goal: tuple[str, Cell],
        rules: Rules | None = None,
        axes_used: Mapping[str, str] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(board, Board):
            raise PuzzleError(f"board: expected a Board, got {brief(board)}")
        cells = _place_robots(board, robots)
        if not checks.is_list(goal) or len(goal) != 2:
            raise PuzzleError(f"goal: expected (robot, (row, col)), got {brief(goal)}")
        robot = checks.choice("goal.robot", goal[0], (*ROBOTS, "any"))
        if robot != "any" and cells[ROBOTS.index(robot)] == ABSENT:
            raise PuzzleError(f"goal.robot: there is no {robot} robot in this puzzle")
        goal = Goal(robot, checks.cell("goal.cell", goal[1], board.rows, board.cols))
        barriers, must_turn = rules or Rules()
        rules = Rules(
            checks.choice("rules.barriers", barriers, BARRIER_RULES),
            checks.boolean("rules.must_turn", must_turn),
        )
        axes = [0] * MAX_ROBOTS
        if axes_used is not None:
            present = [name for name, cell in zip(ROBOTS, cells, strict=True) if cell != ABSENT]
            for name, used in checks.fields("rules.axes_used", axes_used, (), present).items():
                index = AXES.index(checks.choice(f"rules.axes_used.{name}", used, AXES))
                if rules.must_turn and robot in (name, "any"):
                    axes[ROBOTS.index(name)] = index
        vars(self).update(
            board=board, goal=goal, rules=rules, cells=cells, axes=tuple(axes), _metadata=dict(metadata or {})
        )

    @staticmethod
    def unchecked(
        board: Board, goal: Goal, rules: Rules, cells: Iterable[int], axes: Iterable[int]
    ) -> Puzzle:
        """A puzzle from fields that are known to be valid."""
        puzzle = object.__new__(Puzzle)
        vars(puzzle).update(
            board=board, goal=goal, rules=rules, cells=tuple(cells), axes=tuple(axes), _metadata={}
        )
        return puzzle

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> Puzzle:
        """Read a puzzle's JSON. Unknown top-level keys become its metadata.

        A record that went through pandas or Parquet reads the same: in the puzzle, null or NaN stands for
        an absent key, an array for a list, and 5.0 for 5. In the metadata, NaN is dropped and null is kept.
        """
        data = dict(data.items()) if is_record(data) else checks.mapping("puzzle", data)
        metadata = plain({key: value for key, value in data.items() if str(key).lower() not in _OWN_KEYS})
        for key in _WHOLE_METADATA:
            if isinstance(metadata.get(key), float):
                metadata[key] = tidied(key, metadata[key])
        own = tidied("puzzle", {key: value for key, value in data.items() if str(key).lower() in _OWN_KEYS})
        version = checks.integer("format_version", own.get("format_version", FORMAT_VERSION), 1)
        if version > FORMAT_VERSION:
            raise PuzzleError(f"format_version: {brief(version)} needs a newer release of ricochet-env")
        parts = checks.fields("puzzle", own, _OWN_KEYS[:3], _OWN_KEYS[3:])
        goal = checks.fields("goal", parts["goal"], Goal._fields)
        rules = checks.fields("rules", parts.get("rules", {}), (), (*Rules._fields, "axes_used"))
        axes_used = rules.pop("axes_used", None)
        board = read_board(parts["board"])
        return Puzzle(board, parts["robots"], Goal(**goal), Rules(**rules), axes_used, metadata)

    def to_dict(self, *, metadata: bool = False) -> dict[str, Any]:
        """The puzzle's JSON, with its metadata on request. It holds no NaN and no NumPy value."""
        data = plain(self._metadata) if metadata else {}
        data["board"] = self.board.to_dict()
        data["robots"] = {name: list(cell) for name, cell in self.robots.items()}
        data["goal"] = {"robot": self.goal.robot, "cell": list(self.goal.cell)}
        if self.rules != Rules():
            data["rules"] = self.rules._asdict()
        if any(self.axes):
            data["rules"]["axes_used"] = dict(self.axes_used)
        return data

    def replace(self, **changes: Any) -> Puzzle:
        """A copy with some of the constructor's arguments changed."""
        if changes.keys() == {"metadata"}:  # The position needs no checking, which would be most of the work.
            puzzle = Puzzle.unchecked(self.board, self.goal, self.rules, self.cells, self.axes)
            puzzle._metadata.update(changes["metadata"] or {})
            return puzzle
        parts: dict[str, Any] = {"board": self.board, "robots": self.robots, "goal": self.goal}
        parts |= {"rules": self.rules, "axes_used": self.axes_used, "metadata": self._metadata}
        return Puzzle(**(parts | changes))

    def next_round(self, goal: tuple[str, Cell] | Target) -> Puzzle:
        """The start of a new round: the robots stay, and their progress under `must_turn` is cleared.

        `goal` is `(robot, (row, col))`, or one of `board.targets`. The metadata is dropped.
        """
        if isinstance(goal, Target):
            goal = Goal(goal.color, (goal.row, goal.col))
        return Puzzle(self.board, self.robots, goal, self.rules)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The JSON's other top-level keys. A move drops them, as they describe the position before it."""
        return MappingProxyType(self._metadata)

    @property
    def robots(self) -> Mapping[str, Cell]:
        """The `(row, col)` of each robot present, in action order."""
        cols = self.board.cols
        return MappingProxyType({ROBOTS[k]: divmod(c, cols) for k, c in enumerate(self.cells) if c != ABSENT})

    @property
    def axes_used(self) -> Mapping[str, str]:
        """Under `must_turn`: along which axes each robot that may finish has set off."""
        return {ROBOTS[color]: AXES[used] for color, used in enumerate(self.axes) if used}

    @property
    def solved(self) -> bool:
        goal = self.board.index(self.goal.cell)
        if goal not in self.cells:
            return False
        color = self.cells.index(goal)
        return self._may_finish(color) and (not self.rules.must_turn or self.axes[color] == BOTH_AXES)

    @property
    def actions(self) -> tuple[Move, ...]:
        """The move of each action number, legal or not."""
        return tuple(move for code, move in enumerate(MOVES) if self.cells[robot_of(code)] != ABSENT)

    def legal_moves(self) -> list[Move]:
        return list(self._legal_moves)

    @functools.cached_property
    def _legal_moves(self) -> tuple[Move, ...]:
        """Kept, as an agent and whatever plays it each ask."""
        present = (code for code in range(len(MOVES)) if self.cells[robot_of(code)] != ABSENT)
        return tuple(MOVES[code] for code in present if self._slide(code) >= 0)

    def play(self, move: Move | str | int) -> Puzzle:
        """The puzzle after a move, given as a `Move`, as `"red:N"` or as an action number."""
        code, end = self._check(move)
        cells, axes, color = list(self.cells), list(self.axes), robot_of(code)
        cells[color] = end
        if self.rules.must_turn and self._may_finish(color):
            axes[color] |= axis_of(direction_of(code))
        return Puzzle.unchecked(self.board, self.goal, self.rules, cells, axes)

    def play_all(self, moves: Iterable[Move | str | int]) -> Puzzle:
        puzzle = self
        for move in moves:
            puzzle = puzzle.play(move)
        return puzzle

    def path(self, move: Move | str | int) -> list[Cell]:
        """Every cell that a legal move covers, from its start to its end."""
        code, end = self._check(move)
        board, color, heading = self.board, robot_of(code), direction_of(code)
        stop = self.rules.barriers == "stop"
        cells = [self.cells[color]]
        while True:
            ahead, heading = advance(board.grid, board.cols, cells[-1], heading, color, stop)
            # A deflected robot can cross its landing cell on the way there.
            if cells[-1] == end and (ahead == BLOCKED or (ahead in self.cells and ahead != cells[0])):
                return [divmod(cell, board.cols) for cell in cells]
            cells.append(ahead)

    def _may_finish(self, color: int) -> bool:
        return self.goal.robot in (ROBOTS[color], "any")

    def _slide(self, code: int) -> int:
        board = self.board
        return slide(
            board.grid,
            board.cols,
            self.cells,
            robot_of(code),
            direction_of(code),
            self.rules.barriers == "stop",
        )

    def _check(self, move: Any) -> tuple[int, int]:
        """A legal move's code and landing cell."""
        if isinstance(move, Integral):
            move = self.actions[checks.integer("action", move, 0, len(self.actions) - 1)]
        move = Move.parse(move)
        code = move.code
        if self.cells[robot_of(code)] == ABSENT:
            raise IllegalMoveError(f"{move} is illegal: there is no {move.robot} robot in this puzzle")
        end = self._slide(code)
        if end < 0:
            raise IllegalMoveError(f"{move} is illegal: {_WHY_ILLEGAL[end]}")
        return code, end

    def _identity(self) -> tuple[Any, ...]:
        return self.cells, self.axes, self.goal, self.rules, self.board

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Puzzle) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.cells, self.axes, self.goal, self.rules, self.board.grid))

    def __repr__(self) -> str:
        return f"Puzzle.from_dict({self.to_dict()!r})"


def _place_robots(board: Board, robots: Mapping[str, Cell]) -> tuple[int, ...]:
    cells = [ABSENT] * MAX_ROBOTS
    for name, value in checks.fields("robots", robots, (), ROBOTS).items():
        field = f"robots.{name}"
        cell = checks.cell(field, value, board.rows, board.cols)
        if board.has_barrier(cell):
            raise PuzzleError(f"{field}: cell {cell} has a barrier")
        if board.index(cell) in cells:
            raise PuzzleError(f"{field}: cell {cell} already holds {ROBOTS[cells.index(board.index(cell))]}")
        cells[ROBOTS.index(name)] = board.index(cell)
    if cells == [ABSENT] * MAX_ROBOTS:
        raise PuzzleError("robots: a puzzle needs at least one robot")
    return tuple(cells)
