"""A puzzle in words. A prompt states only the rules that apply, and all that a solution depends on."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ricochet_env.rules import Board, Cell, IllegalMoveError, Puzzle, PuzzleError, checks
from ricochet_env.rules.errors import brief

if TYPE_CHECKING:
    from PIL.Image import Image

FORMS = ("list", "grid", "picture")

FEW_MOVES = "Use as few moves as you can, counting those of all robots."
_SLIDING = (
    "A move slides one robot N (up), E (right), S (down) or W (left) until a wall, the border or another "
    "robot stops it. It cannot stop earlier, and it must move at least one cell. Any robot may move, "
    "in any order."
)
_BARRIERS = {
    "deflect": (
        "A robot passes straight through a barrier of its own colour. Any other turns it 90 degrees, and it "
        "slides on in the same move: / turns E to N, N to E, W to S and S to W; \\ turns E to S, S to E, "
        "W to N and N to W. A move that would end on a barrier, end where it began or never end "
        "is not allowed."
    ),
    "stop": (
        "A robot passes straight through a barrier of its own colour, and stops on the cell before any "
        "other. A move that would end on a barrier is not allowed."
    ),
}
_MUST_TURN = (
    "The robot that reaches the goal must have begun at least one of its moves vertically (N or S) and one "
    "horizontally (E or W)."
)
_AXES_USED = {"vertical": "vertically", "horizontal": "horizontally", "both": "both ways"}


def prompt(puzzle: Puzzle, form: str = "list") -> str:
    """The rules, the board, the robots, the goal and the answer's form, in ASCII.

    Args:
        puzzle: Any puzzle.
        form: How the walls are given: as a `"list"`, drawn as a `"grid"`, or left to a `"picture"`.
    """
    return (
        f"{describe(puzzle, form)}\n{FEW_MOVES} End your reply "
        f"with all the moves in order, in this form: <answer>{example(puzzle)}</answer>"
    )


def describe(puzzle: Puzzle, form: str) -> str:
    _check(puzzle)
    board, (finisher, goal) = puzzle.board, puzzle.goal
    walls = {"list": _list_walls, "grid": _draw_walls, "picture": _point_to_walls}
    lines = [
        f"Solve this Ricochet Robots puzzle. The board has {board.rows} rows and {board.cols} columns. "
        "A cell is (row,column), counted from (0,0) at the top left.",
        _SLIDING,
        walls[checks.choice("form", form, FORMS)](puzzle),
    ]
    if board.barriers:
        listed = ", ".join(f"{each.color} {each.slant} at {_cell(each[:2])}" for each in board.barriers)
        lines += [f"Diagonal barriers: {listed}.", _BARRIERS[puzzle.rules.barriers]]
    lines.append(describe_robots(puzzle))
    lines.append(
        f"Goal: {'any robot' if finisher == 'any' else finisher} must come to rest on {_cell(goal)}."
    )
    if puzzle.rules.must_turn:
        so_far = (f" So far {name} has moved {_AXES_USED[used]}." for name, used in puzzle.axes_used.items())
        lines.append(_MUST_TURN + "".join(so_far))
    return "\n".join(lines)


def describe_robots(puzzle: Puzzle) -> str:
    return f"Robots: {', '.join(f'{name} at {_cell(cell)}' for name, cell in puzzle.robots.items())}."


def picture(puzzle: Puzzle) -> "Image":
    """The image that goes with `prompt(puzzle, "picture")`. It shows no target but the goal."""
    from ricochet_env.render import to_image

    _check(puzzle)
    return to_image(puzzle.replace(board=replace(puzzle.board, targets=(), faces=None), metadata=None))


def _check(puzzle: Puzzle) -> None:
    if not isinstance(puzzle, Puzzle):
        raise PuzzleError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")


def _cell(cell: Cell) -> str:
    return f"({cell[0]},{cell[1]})"


def _list_walls(puzzle: Puzzle) -> str:
    lines = ["A wall lies between two cells, and blocks from both sides."]
    for side, where in (("E", "east"), ("S", "south")):
        cells = " ".join(_cell(wall[:2]) for wall in puzzle.board.walls if side in wall.sides)
        lines.append(f"Cells with a wall on their {where} side: {cells or 'none'}.")
    return "\n".join(lines)


def _draw_walls(puzzle: Puzzle) -> str:
    board = puzzle.board
    marks = {puzzle.goal.cell: "*"} | {barrier[:2]: barrier.slant for barrier in board.barriers}
    marks |= {cell: name[0].upper() for name, cell in puzzle.robots.items()}
    lines = [
        "In this map, | and -- are walls, a letter is a robot's initial, and * is the goal.",
        "   " + " ".join(f"{col:>2}" for col in range(board.cols)),
    ]
    for row in range(board.rows):
        cells = [(row, col) for col in range(board.cols)]
        inside = (f" {marks.get(cell, '.')}{'|' if board.has_wall(cell, 'E') else ' '}" for cell in cells)
        lines += [_draw_across(board, row, "N"), f"{row:>2}|{''.join(inside)}"]
    return "\n".join(filter(None, [*lines, _draw_across(board, board.rows - 1, "S")]))


def _draw_across(board: Board, row: int, side: str) -> str:
    """Empty if no wall runs there, which keeps a map short."""
    return (
        "   " + " ".join("--" if board.has_wall((row, col), side) else "  " for col in range(board.cols))
    ).rstrip()


def _point_to_walls(puzzle: Puzzle) -> str:
    return "The picture shows the board. Its thick lines are walls, and its rows and columns are numbered."


def example(puzzle: Puzzle) -> str:
    """Moves that never reach the goal, so that repeating the prompt earns nothing."""
    first, last = next(iter(puzzle.robots)), list(puzzle.robots)[-1]
    examples = ([f"{first}:{one}", f"{last}:{other}"] for one in "NSEW" for other in "EWNS")
    return ", ".join(
        next(moves for moves in examples if not (_solves(puzzle, moves[:1]) or _solves(puzzle, moves)))
    )


def _solves(puzzle: Puzzle, moves: list[str]) -> bool:
    try:
        return puzzle.play_all(moves).solved
    except IllegalMoveError:
        return False
