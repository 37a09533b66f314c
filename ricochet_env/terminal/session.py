"""What solo play and matches share: picking a robot, hints, and replaying the optimum."""

import threading
from abc import ABC, abstractmethod
from typing import NamedTuple

from ricochet_env.render.scene import Scene, count_moves, initial, scene_of
from ricochet_env.render.text import ARROWS, Span
from ricochet_env.rules import ROBOTS, Move, Puzzle, RicochetError
from ricochet_env.solver.cancelling import cancellable
from ricochet_env.table import shortest_plan

SECONDS_PER_MOVE = 0.7

_ROBOT_KEYS = {initial(robot): robot for robot in ROBOTS}
_DIRECTION_KEYS = {"up": "N", "right": "E", "down": "S", "left": "W"}
_NO_PLAN = "The solver has no solution from here: there is none, or it is very long."

Line = list[Span]


class View(NamedTuple):
    """Everything on the screen."""

    title: str
    scene: Scene
    selected: str | None
    panel: list[Line]
    message: str
    keys: str


class Session(ABC):
    """A game at the keyboard. Like the table, it is told the time."""

    def __init__(self, puzzle: Puzzle) -> None:
        self.message = ""
        self.now = 0.0
        self._begin(puzzle)

    def press(self, key: str, now: float, cancel: threading.Event | None = None) -> None:
        """Handle a key, by Textual's name for it. One that is refused or cancelled leaves a message."""
        self.tick(now)
        key = key.lower()
        try:
            if key in _ROBOT_KEYS:
                self._select(_ROBOT_KEYS[key])
            elif key in _DIRECTION_KEYS:
                self._move(Move(self.selected, _DIRECTION_KEYS[key]))
            else:
                with cancellable(cancel or threading.Event()):
                    self._command(key)
        except RicochetError as error:
            self.message = f"{str(error)[0].upper()}{str(error)[1:]}."

    def tick(self, now: float) -> None:
        self.now = max(now, self.now)

    @abstractmethod
    def view(self) -> View: ...

    @abstractmethod
    def _move(self, move: Move) -> None: ...

    @abstractmethod
    def _command(self, key: str) -> None:
        """Any key but a robot's or an arrow."""

    def _begin(self, puzzle: Puzzle) -> None:
        self.start = puzzle
        self.selected = puzzle.goal.robot if puzzle.goal.robot in ROBOTS else next(iter(puzzle.robots))
        self._hinted: tuple[Puzzle | None, int] = None, 0
        self._replay_from: float | None = None

    def _select(self, robot: str) -> None:
        if robot not in self.start.robots:
            raise RicochetError(f"there is no {robot} robot on this board")
        self.selected = robot

    def _hint(self, puzzle: Puzzle) -> None:
        """Each request in the same position gives away more."""
        plan = shortest_plan(puzzle)
        if plan is None:
            self.message = _NO_PLAN
            return
        grade = min(self._hinted[1] + 1, 3) if self._hinted[0] == puzzle else 1
        self._hinted = puzzle, grade
        movers = [robot for robot in ROBOTS if any(move.robot == robot for move in plan)]
        hints = (
            f"the best takes {count_moves(len(plan))} from here",
            f"it moves {', '.join(movers)}",
            f"next is {plan[0].robot} {ARROWS[plan[0].direction]}",
        )
        self.message = f"Hint {grade} of 3: {'; '.join(hints[:grade])}."

    def _replay(self) -> None:
        """Start to show the optimum."""
        if shortest_plan(self.start) is None:
            raise RicochetError("the solver has no solution to show: there is none, or it is very long")
        self._replay_from = self.now

    def _replayed(self) -> tuple[Move, ...] | None:
        """The optimum's moves so far, or None if it is not being shown."""
        if self._replay_from is None or self.now < self._replay_from:
            return None
        return (shortest_plan(self.start) or ())[: int((self.now - self._replay_from) / SECONDS_PER_MOVE)]

    def _scene(self, moves: tuple[Move, ...]) -> Scene:
        """The robots after some moves, with their trails."""
        return scene_of(self.start, moves)._replace(puzzle=self.start.play_all(moves))

    def _goal_lines(self) -> list[Line]:
        robot, cell = self.start.goal
        lines = [[Span("Goal: "), Span(robot, "goal", robot), Span(f" to {cell}")]]
        if self.start.rules.must_turn:
            lines.append([Span("It must turn on the way.", "label")])
        if self.start.solved:
            lines.append([Span("It must leave and return.", "label")])
        if self.start.rules.barriers == "stop" and self.start.board.barriers:
            lines.append([Span("Barriers stop robots.", "label")])
        return lines

    def _robot_line(self) -> Line:
        return [Span("Robot: "), Span(f" {self.selected} ", "robot", self.selected)]


def move_lines(heading: str, moves: tuple[Move, ...]) -> list[Line]:
    """A heading and the latest moves, which wrap in the panel."""
    latest = moves[-24:]
    spans = [Span(f"{initial(m.robot).upper()}{ARROWS[m.direction]} ", "trail", m.robot) for m in latest]
    return [[Span(heading, "wall")], [Span("… ")] * (latest != moves) + spans]
