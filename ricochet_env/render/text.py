"""Boards as text: four columns and two lines to a cell."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from ricochet_env.render.scene import Moves, Scene, Subject, describe_goal, describe_rules, initial, scene_of
from ricochet_env.rules import DIRECTIONS, Board, Cell
from ricochet_env.rules.board import STEPS

ARROWS = dict(zip(DIRECTIONS, "↑→↓←", strict=True))
SYMBOL_SIGNS = {"circle": "○", "triangle": "△", "square": "□", "hexagon": "⬡", "vortex": "@"}

_JOINTS = "·╹╺┗╻┃┏┣╸┛━┻┓┫┳╋"  # By the walls that meet there: 1 up, 2 right, 4 down, 8 left.
_ANSI_COLORS = {"red": 31, "green": 32, "blue": 94, "yellow": 33, "silver": 37, "any": 35}
_ANSI_EMPHASIS = {"robot": "1;7;", "goal": "1;", "barrier": "1;"}
_MOVES_PER_LINE = 5
_TO_ASCII = str.maketrans(
    dict.fromkeys(_JOINTS, "+") | dict(zip("·┃━▒↑→↓←○△□⬡", ".|-#^>v<o^=%", strict=True))
)


class Span(NamedTuple):
    """A piece of text and what it stands for."""

    text: str
    kind: str = "floor"
    """floor, wall, label, closed, target, barrier, trail, goal or robot."""
    color: str | None = None


CLOSED = Span("▒▒▒", "closed")


def to_text(subject: Subject, moves: Moves | None = (), color: bool = False, *, ascii: bool = False) -> str:
    """A board, a puzzle or a solution as text, with ANSI colours on request.

    `R` is the red robot, `r○` a red target, `r/` a red barrier and `[r]` the goal. Moves leave arrows,
    and their number where they end. With `ascii`, plain characters stand in for the lines and symbols.
    """
    scene = scene_of(subject, moves)
    lines = [*grid_lines(scene.board, cell_spans(scene)), *_caption(scene)]
    text = "\n".join("".join(_ansi(span) if color else span.text for span in line).rstrip() for line in lines)
    return text.translate(_TO_ASCII) if ascii else text


def needs_ascii(encoding: str | None) -> bool:
    """Whether an encoding lacks any of the characters that boards are drawn with."""
    try:
        "".join(map(chr, _TO_ASCII)).encode(encoding or "utf-8")
    except (UnicodeError, LookupError):
        return True
    return False


def cell_spans(scene: Scene) -> dict[Cell, Span]:
    """Three characters for each cell that shows something. Later kinds cover earlier ones."""
    board, spans = scene.board, {}
    for move, path, _ in scene.steps:
        for cell, (row, col) in pairwise(path):
            direction = DIRECTIONS[STEPS.index((row - cell[0], col - cell[1]))]
            spans[cell] = Span(f" {ARROWS[direction]} ", "trail", move.robot)
    for cell in (divmod(index, board.cols) for index in range(len(board.grid))):
        if board.is_closed(cell):
            spans[cell] = CLOSED
    for row, col, color, symbol in board.targets:
        spans[row, col] = Span(f"{initial(color)}{SYMBOL_SIGNS[symbol]} ", "target", color)
    for row, col, slant, color in board.barriers:
        spans[row, col] = Span(f"{initial(color)}{slant} ", "barrier", color)
    for number, (move, path, _) in enumerate(scene.steps, 1):
        spans[path[-1]] = Span(f"{number % 1000:^3}", "trail", move.robot)
    if scene.puzzle:
        robot, goal = scene.puzzle.goal
        spans[goal] = Span(f"[{initial(robot)}]", "goal", robot)
        for name, cell in scene.puzzle.robots.items():
            spans[cell] = Span(
                ("[{}]" if cell == goal else " {} ").format(initial(name).upper()), "robot", name
            )
    return spans


def grid_lines(board: Board, spans: Mapping[Cell, Span]) -> Iterator[list[Span]]:
    """The walls around the cells' spans, with row and column numbers."""

    def wall_left_of(row: int, col: int) -> bool:
        return 0 <= row < board.rows and (col == board.cols or board.has_wall((row, col), "W"))

    def wall_above(row: int, col: int) -> bool:
        return 0 <= col < board.cols and (row == board.rows or board.has_wall((row, col), "N"))

    yield [Span("  " + "".join(f"{col:>4}" for col in range(board.cols)), "label"), Span("  ")]
    for row in range(board.rows + 1):
        edge, cells = [Span("   ", "label")], [Span(f"{row:>2} ", "label")]
        for col in range(board.cols + 1):
            up, down = wall_left_of(row - 1, col), wall_left_of(row, col)
            left, right = wall_above(row, col - 1), wall_above(row, col)
            joint = up + 2 * right + 4 * down + 8 * left
            edge.append(Span(_JOINTS[joint], "wall" if joint else "floor"))
            cells.append(Span("┃", "wall") if down else Span(" "))
            if col < board.cols:
                edge.append(Span("━━━", "wall") if right else Span("   "))
                cells.append(spans.get((row, col), Span("   ")))
        yield edge
        if row < board.rows:
            yield cells


def _caption(scene: Scene) -> Iterator[list[Span]]:
    if puzzle := scene.puzzle:
        used = [f"{name} has used {axes}" for name, axes in puzzle.axes_used.items()]
        notes = [describe_goal(puzzle.goal), *describe_rules(puzzle.rules), *used, scene.verdict]
        yield [Span("Goal: " + ", ".join(filter(None, notes)), "wall")]
    entries = [
        Span(f"{number:>3}. {step.move!s:<8}", "trail", step.move.robot)
        for number, step in enumerate(scene.steps, 1)
    ]
    for first in range(0, len(entries), _MOVES_PER_LINE):
        yield entries[first : first + _MOVES_PER_LINE]


def _ansi(span: Span) -> str:
    if span.color:
        return f"\x1b[{_ANSI_EMPHASIS.get(span.kind, '')}{_ANSI_COLORS[span.color]}m{span.text}\x1b[0m"
    return f"\x1b[2m{span.text}\x1b[0m" if span.kind != "wall" and span.text.strip() else span.text
