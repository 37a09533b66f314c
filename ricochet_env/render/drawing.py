"""The picture of a scene, as shapes for either back end."""

import functools
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ricochet_env.render import pieces
from ricochet_env.render.palette import COLORS, GROUT, INK, MUTED, PAPER, TILE, WHITE, deep, mix
from ricochet_env.render.scene import Scene, describe_goal, describe_rules, initial
from ricochet_env.render.shapes import Disc, Drawing, Label, Line, Point, Polygon, Shape, box, placed
from ricochet_env.render.trails import heading, place_numbers, plan_routes
from ricochet_env.rules import DIRECTIONS, ROBOTS, Cell, Goal
from ricochet_env.rules.board import STEPS
from ricochet_env.rules.state import WALLS

_BOARD_PIXELS, _SMALLEST_CELL, _LARGEST_CELL = 576, 28, 72
_MARGIN = 24
_WALL = 0.13  # of a cell
_NARROWEST = 400
_CAPTION_HEIGHT = 48
_ENTRY_WIDTH, _ENTRY_HEIGHT = 64, 32
_VIDEO_BLOCK = 16  # Video encoders rescale frames whose sides are not multiples of this.


class Layers(NamedTuple):
    """A picture, from back to front."""

    floor: Drawing
    """It depends on the picture's size alone."""
    under_walls: list[Shape]
    walls: list[Line]
    """Each is one cell long."""
    over_walls: list[Shape]


class Arrangement:
    """Lays out one scene. Without moves, the size depends on the board's rows and columns alone."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        board = self.board = scene.board
        fitting = _BOARD_PIXELS // max(board.rows, board.cols) // 2 * 2
        self.cell = min(max(fitting, _SMALLEST_CELL), _LARGEST_CELL)
        self.width = _whole_blocks(max(board.cols * self.cell + 2 * _MARGIN, _NARROWEST))
        self.left = (self.width - board.cols * self.cell) // 2
        self.bottom = _MARGIN + board.rows * self.cell
        self.entries_per_row = (self.width - 2 * _MARGIN) // _ENTRY_WIDTH
        listing = math.ceil(len(scene.steps) / self.entries_per_row) * _ENTRY_HEIGHT
        caption = _CAPTION_HEIGHT if scene.puzzle else 0
        self.height = _whole_blocks(self.bottom + caption + listing + _MARGIN)
        self.routes = plan_routes([step.path for step in scene.steps])
        taken = [item[:2] for item in (*board.targets, *board.barriers)]
        if scene.puzzle:
            taken += [*scene.puzzle.robots.values(), scene.puzzle.goal.cell] * 2
        self.number_spots = place_numbers(self.routes, taken) if scene.steps else []

    def centre(self, row: float, col: float) -> Point:
        return self.left + (col + 0.5) * self.cell, _MARGIN + (row + 0.5) * self.cell

    def whole(self) -> Drawing:
        """The robots at their starts, and every move."""
        count = len(self.scene.steps)
        shapes = [*self._floor(), *self._markings(), *self._ghosts(), *self._board(count)]
        if puzzle := self.scene.puzzle:
            for name, cell in puzzle.robots.items():
                shapes += pieces.robot(name, self.centre(*cell), self.cell, puzzle.axes[ROBOTS.index(name)])
        return Drawing(self.width, self.height, [*shapes, *self._numbers(count), *self._caption(count)])

    def backdrop(self, count: int = 0) -> Drawing:
        """Everything but the robots, after `count` moves."""
        shapes = [*self._floor(), *self._markings(), *self._board(count)]
        return Drawing(self.width, self.height, [*shapes, *self._numbers(count), *self._caption(count)])

    def layers(self) -> Layers:
        """The backdrop before any move."""
        return Layers(
            Drawing(self.width, self.height, tuple(self._floor())),
            [*self._markings(), *self._fixtures()],
            [*self._walls(), *_in_pieces(self._border(), self.cell)],
            [*self._barriers(), *self._chip(), *self._caption(0)],
        )

    def _board(self, count: int) -> list[Shape]:
        """No move's line may hide a wall or a barrier."""
        obstacles = [*self._walls(), self._border(), *self._barriers()]
        return [*self._fixtures(), *self._lines(count), *obstacles, *self._chip()]

    def _floor(self) -> Iterator[Shape]:
        rows, cols = self.board.rows, self.board.cols
        yield Polygon(box(0, 0, self.width, self.height), PAPER)
        yield Polygon(self._frame(), TILE)
        for row in range(rows):
            yield Line((self.centre(row + 0.5, -0.5), self.centre(row + 0.5, cols - 0.5)), GROUT, 1)
        for col in range(cols):
            yield Line((self.centre(-0.5, col + 0.5), self.centre(rows - 0.5, col + 0.5)), GROUT, 1)

    def _markings(self) -> Iterator[Shape]:
        rows, cols = self.board.rows, self.board.cols
        if puzzle := self.scene.puzzle:
            yield from pieces.spotlight(puzzle.goal.robot, self.centre(*puzzle.goal.cell), self.cell)
        for row in range(rows):
            yield Label((self.left - 13, self.centre(row, 0)[1]), str(row), 10, MUTED, bold=False)
        for col in range(cols):
            yield Label((self.centre(0, col)[0], _MARGIN - 12), str(col), 10, MUTED, bold=False)

    def _frame(self) -> tuple[Point, ...]:
        return box(self.left, _MARGIN, self.width - self.left, self.bottom)

    def _fixtures(self) -> Iterator[Shape]:
        board, size = self.board, self.cell
        goal = self.scene.puzzle.goal if self.scene.puzzle else None
        closed = [
            divmod(index, board.cols) for index, sides in enumerate(board.grid) if sides & WALLS == WALLS
        ]
        for cell in filter(self._is_block, closed):
            yield Polygon(placed(box(-0.5, -0.5, 0.5, 0.5), self.centre(*cell), size), INK)
        for row, col, color, symbol in board.targets:
            if goal is None or goal.cell != (row, col):
                yield from pieces.target(color, symbol, self.centre(row, col), size, 0.3 if goal else 0)
        if goal:
            yield from self._goal_symbol(goal, self.centre(*goal.cell), size)

    def _is_block(self, cell: Cell) -> bool:
        """A closed cell is drawn solid, unless a robot or the goal is walled in there."""
        puzzle = self.scene.puzzle
        used = puzzle and (cell == puzzle.goal.cell or self.board.index(cell) in puzzle.cells)
        return self.board.is_closed(cell) and not used

    def _walls(self) -> Iterator[Line]:
        for row, col, sides in self.board.walls:
            for side in sides:
                start = (
                    self.centre(row - 0.5, col + 0.5) if side == "E" else self.centre(row + 0.5, col - 0.5)
                )
                yield Line((start, self.centre(row + 0.5, col + 0.5)), INK, _WALL * self.cell)

    def _border(self) -> Line:
        return Line((*self._frame(), self._frame()[0]), INK, min(_WALL * self.cell, 6))

    def _barriers(self) -> Iterator[Shape]:
        for row, col, slant, color in self.board.barriers:
            yield from pieces.barrier(color, slant, self.centre(row, col), self.cell)

    def _chip(self) -> Iterator[Shape]:
        """As on the table, the round's chip lies on the closed centre."""
        row, col = self.board.rows // 2, self.board.cols // 2
        hub = {(row - up, col - back) for up in (0, 1) for back in (0, 1)}
        puzzle = self.scene.puzzle
        if puzzle and all(map(self._is_block, hub)):
            middle = self.centre(row - 0.5, col - 0.5)
            yield Disc(middle, 0.7 * self.cell, WHITE, COLORS[puzzle.goal.robot], 0.12 * self.cell)
            yield from self._goal_symbol(puzzle.goal, middle, 1.45 * self.cell)

    def _goal_symbol(self, goal: Goal, at: Point, size: float) -> list[Shape]:
        symbol = next((target.symbol for target in self.board.targets if target[:2] == goal.cell), None)
        return pieces.target(goal.robot, symbol, at, size)

    def _ghosts(self) -> Iterator[Shape]:
        """Where each robot that moved ends up, which shows what stopped the others."""
        rests = {step.move.robot: step.path[-1] for step in self.scene.steps}
        for name, cell in rests.items():
            if cell != self.scene.steps[-1].after.goal.cell:
                yield pieces.ghost(name, self.centre(*cell), self.cell)

    def _lines(self, count: int) -> Iterator[Shape]:
        size, heads = self.cell, []
        for step, route in zip(self.scene.steps[:count], self.routes, strict=False):
            *points, end = (self.centre(y, x) for x, y in route)
            way = heading(points[-1], end)
            # An arrow stops short, to leave the goal in view; one a cell long needs the room for its number.
            short = (0.3 if step.path[-1] == step.after.goal.cell else 0.12) - 0.2 * (len(step.path) == 2)
            tip, neck = placed([way], end, -short * size)[0], placed([way], end, -(short + 0.2) * size)[0]
            head, color = pieces.arrowhead(tip, way, 0.3 * size), COLORS[step.move.robot]
            if step.move.robot in ("yellow", "silver"):
                color = mix(color, deep(step.move.robot), 0.5)
            yield Line((*points, neck), PAPER, 0.17 * size)
            yield Line((*points, neck), color, 0.1 * size)
            heads.append(Polygon(head, color, color, 0.03 * size))
        yield from heads

    def _numbers(self, count: int) -> Iterator[Shape]:
        radius = min(0.26 * self.cell, 13)
        for index, (x, y) in enumerate(self.number_spots[:count]):
            robot, number = self.scene.steps[index].move.robot, self.scene.first_number + index
            yield from pieces.badge(robot, number, self.centre(y, x), radius)

    def _caption(self, count: int) -> Iterator[Shape]:
        puzzle = self.scene.puzzle
        if puzzle is None:
            return
        x, y = _MARGIN, self.bottom + 34
        yield from pieces.robot(puzzle.goal.robot, (x + 16, y), 36)
        yield from _arrow((x + 49, y), (1, 0), 18)
        yield from self._goal_symbol(puzzle.goal, (x + 80, y), 44)
        verdict = [self.scene.verdict] if self.scene.verdict and count == len(self.scene.steps) else []
        notes = ", ".join(verdict + describe_rules(puzzle.rules)).capitalize()
        title = describe_goal(puzzle.goal).capitalize()
        yield Label((x + 108, y - 9 * bool(notes)), title, 16, INK, centred=False)
        if notes:
            yield Label((x + 108, y + 11), notes, 12, mix(MUTED, INK, 0.5), bold=False, centred=False)
        for index, (move, _, _) in enumerate(self.scene.steps[:count]):
            row, col = divmod(index, self.entries_per_row)
            left, middle = x + col * _ENTRY_WIDTH, y + 42 + row * _ENTRY_HEIGHT
            yield Polygon(
                box(left, middle - 12, left + 58, middle + 12, 12), mix(COLORS[move.robot], PAPER, 0.82)
            )
            yield from pieces.badge(move.robot, self.scene.first_number + index, (left + 12, middle), 11.5)
            yield Label((left + 32, middle), initial(move.robot).upper(), 13, INK)
            down, across = STEPS[DIRECTIONS.index(move.direction)]
            yield from _arrow((left + 46, middle), (across, down), 12)


def _arrow(centre: Point, way: Point, length: float) -> list[Shape]:
    tail, tip = placed([way], centre, -length / 2)[0], placed([way], centre, length / 2)[0]
    return [Line((tail, placed([way], centre, 1)[0]), INK, 2), Polygon(pieces.arrowhead(tip, way, 7), INK)]


@functools.lru_cache(maxsize=8)
def _in_pieces(line: Line, length: int) -> list[Line]:
    parts = []
    for start, end in pairwise(line.points):
        steps = [
            placed([heading(start, end)], start, far)[0]
            for far in range(0, round(math.dist(start, end)) + 1, length)
        ]
        parts += [line._replace(points=pair) for pair in pairwise(steps)]
    return parts


def _whole_blocks(pixels: int) -> int:
    return math.ceil(pixels / _VIDEO_BLOCK) * _VIDEO_BLOCK
