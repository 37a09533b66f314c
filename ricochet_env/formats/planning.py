"""What PDDL, ASP and the course format share: cells that count from 1, and a game of walls only."""

from ricochet_env.formats.errors import FormatError, LineError, blame
from ricochet_env.rules import DIRECTIONS, Board, Cell, Goal, Puzzle, Wall

SIDES = dict(zip(("north", "east", "south", "west"), DIRECTIONS, strict=True))


def require_walls_only(puzzle: Puzzle) -> None:
    """No other tool knows barriers or `must_turn`."""
    if puzzle.board.barriers:
        raise FormatError("it has diagonal barriers")
    if puzzle.rules.must_turn:
        raise FormatError("it has the must_turn rule")


def require_named_robot(puzzle: Puzzle) -> None:
    if puzzle.goal.robot == "any":
        raise FormatError("its goal is the vortex, which any robot may take")


def require_square(puzzle: Puzzle) -> None:
    if puzzle.board.rows != puzzle.board.cols:
        raise FormatError(f"its board is {puzzle.board.rows}×{puzzle.board.cols}, and not square")


class Facts:
    """Gathers a puzzle from its facts, and names the line of any that does not fit the others."""

    def __init__(self, rows: int, cols: int, line: int) -> None:
        with blame(line):
            Board.build(rows, cols)
        self.rows, self.cols = rows, cols
        self.walls: set[Wall] = set()
        self.robots: dict[str, tuple[Cell, int]] = {}
        self.goal: tuple[Goal, int] | None = None

    def cell(self, x: int, y: int, line: int) -> Cell:
        if not (1 <= x <= self.cols and 1 <= y <= self.rows):
            raise LineError(line, f"column {x}, row {y} is off the board of {self.cols} by {self.rows} cells")
        return y - 1, x - 1

    def add_robot(self, robot: str, cell: Cell, line: int) -> None:
        first, first_line = self.robots.setdefault(robot, (cell, line))
        if first != cell:
            raise LineError(line, f"the {robot} robot already starts elsewhere, on line {first_line}")

    def add_goal(self, robot: str, cell: Cell, line: int) -> None:
        if self.goal and self.goal[0] != (robot, cell):
            raise LineError(line, f"a second goal, after that on line {self.goal[1]}: a puzzle has just one")
        self.goal = Goal(robot, cell), line

    def puzzle(self, line: int, robot_fact: str, goal_fact: str) -> Puzzle:
        if not self.robots:
            raise LineError(line, f"there is no robot: expected a fact such as {robot_fact}")
        if self.goal is None:
            raise LineError(line, f"there is no goal: expected one such as {goal_fact}")
        board = Board.build(self.rows, self.cols, self.walls)
        goal, goal_line = self.goal
        placed: dict[str, Cell] = {}
        for robot, (cell, robot_line) in self.robots.items():
            placed[robot] = cell
            with blame(robot_line):
                Puzzle(board, placed, (robot, cell))
        with blame(goal_line):
            return Puzzle(board, placed, goal)
