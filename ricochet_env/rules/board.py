"""Boards: walls, barriers and targets, built from the real faces or from scratch."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import Any, NamedTuple

from ricochet_env.jit.bits import opposite
from ricochet_env.rules import checks
from ricochet_env.rules.errors import PuzzleError, brief
from ricochet_env.rules.moves import DIRECTIONS, ROBOTS
from ricochet_env.rules.notebook import DrawsItself
from ricochet_env.rules.records import tidied
from ricochet_env.rules.state import BACKSLASH, BARRIER, COLOR_SHIFT, MAX_SIDE, SLASH, WALLS

Cell = tuple[int, int]

COLORS = ROBOTS[:4]
SYMBOLS = ("circle", "triangle", "square", "hexagon", "vortex")
SLANTS = ("/", "\\")
STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
FACES = tuple(f"{mark}{side}" for side in "ABCD" for mark in "1234")
STANDARD_SIDE = 16


class Wall(NamedTuple):
    row: int
    col: int
    sides: str


class Barrier(NamedTuple):
    row: int
    col: int
    slant: str
    color: str


class Target(NamedTuple):
    row: int
    col: int
    color: str
    symbol: str


@dataclass(frozen=True, repr=False)
class Board(DrawsItself):
    """An immutable board. Make one with `from_faces`, `from_dict` or `build`.

    Two boards are equal if their walls, barriers and targets are, however they were made.
    """

    rows: int
    cols: int
    grid: bytes
    """One byte per cell: see `ricochet_env.rules.state`."""
    targets: tuple[Target, ...] = ()
    faces: tuple[str, ...] | None = field(default=None, compare=False)
    """The faces in the NW, NE, SE and SW corners, if it was made from them."""

    @staticmethod
    def build(
        rows: int,
        cols: int,
        walls: Iterable[tuple[int, int, str]] = (),
        barriers: Iterable[tuple[int, int, str, str]] = (),
        targets: Iterable[tuple[int, int, str, str]] = (),
    ) -> Board:
        """A custom board. A wall may be given from either side, and the border is implied."""
        rows = checks.integer("board.rows", rows, 2, MAX_SIDE)
        cols = checks.integer("board.cols", cols, 2, MAX_SIDE)
        grid = _border(rows, cols)
        for name, wall in _each("walls", walls, Wall):
            _add_wall(grid, rows, cols, name, wall)
        for name, barrier in _each("barriers", barriers, Barrier):
            _add_barrier(grid, rows, cols, name, barrier)
        placed: dict[Cell, Target] = {}
        for name, target in _each("targets", targets, Target):
            at = checks.cell(name, target[:2], rows, cols)
            color = checks.choice(f"{name}.color", target.color, (*COLORS, "any"))
            checked = Target(*at, color, checks.choice(f"{name}.symbol", target.symbol, SYMBOLS))
            if placed.setdefault(at, checked) != checked:
                raise PuzzleError(f"{name}: cell {at} already has another target")
        return Board(rows, cols, bytes(grid), tuple(sorted(placed.values())))

    @staticmethod
    def from_faces(faces: Sequence[str]) -> Board:
        """A standard board from its NW, NE, SE and SW faces, such as `["1A", "4B", "3D", "2C"]`."""
        if len(checks.items("board.faces", faces)) != 4:
            raise PuzzleError(f"board.faces: expected four faces, got {len(faces)}")
        names = tuple(checks.choice(f"board.faces[{i}]", face, FACES) for i, face in enumerate(faces))
        if len({name[0] for name in names}) != 4:
            raise PuzzleError(f"board.faces: expected one face of each mark 1 to 4, got {', '.join(names)}")
        return _standard_board(names)

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> Board:
        """Read the `board` object of a puzzle's JSON, also after pandas or Parquet."""
        return read_board(tidied("board", data))

    def to_dict(self) -> dict[str, Any]:
        if self.faces:
            return {"faces": list(self.faces)}
        lists: dict[str, Any] = {"walls": self.walls, "barriers": self.barriers, "targets": self.targets}
        filled = {name: [item._asdict() for item in found] for name, found in lists.items() if found}
        return {"rows": self.rows, "cols": self.cols, **filled}

    @functools.cached_property
    def walls(self) -> tuple[Wall, ...]:
        """Every inner wall once, from the cell to its west or north."""
        found = []
        for index in range(len(self.grid)):
            row, col = divmod(index, self.cols)
            is_inner = {"E": col < self.cols - 1, "S": row < self.rows - 1}
            sides = "".join(side for side in "ES" if is_inner[side] and self.has_wall((row, col), side))
            if sides:
                found.append(Wall(row, col, sides))
        return tuple(found)

    @functools.cached_property
    def barriers(self) -> tuple[Barrier, ...]:
        return tuple(
            Barrier(*divmod(index, self.cols), SLANTS[not content & SLASH], COLORS[content >> COLOR_SHIFT])
            for index, content in enumerate(self.grid)
            if content & BARRIER
        )

    def index(self, cell: Cell) -> int:
        return cell[0] * self.cols + cell[1]

    def has_wall(self, cell: Cell, side: str) -> bool:
        return bool(self.grid[self.index(cell)] >> DIRECTIONS.index(side) & 1)

    def has_barrier(self, cell: Cell) -> bool:
        return bool(self.grid[self.index(cell)] & BARRIER)

    def is_closed(self, cell: Cell) -> bool:
        """Whether a cell is walled on all four sides, like the centre."""
        return self.grid[self.index(cell)] & WALLS == WALLS

    def __repr__(self) -> str:
        return f"Board.from_dict({self.to_dict()!r})"


def read_board(data: Any) -> Board:
    """`Board.from_dict` for a record that is already tidied."""
    if any(str(key).lower() == "faces" for key in checks.mapping("board", data)):
        return Board.from_faces(checks.fields("board", data, ["faces"])["faces"])
    return Board.build(**checks.fields("board", data, ["rows", "cols"], ["walls", "barriers", "targets"]))


def _border(rows: int, cols: int) -> bytearray:
    inner = bytes([8, *[0] * (cols - 2), 2])
    return bytearray([side | 1 for side in inner]) + inner * (rows - 2) + bytes(side | 4 for side in inner)


def _add_wall(grid: bytearray, rows: int, cols: int, name: str, wall: Wall) -> None:
    row, col = checks.cell(name, wall[:2], rows, cols)
    if not isinstance(wall.sides, str) or not set(wall.sides.upper()) <= set(DIRECTIONS):
        raise PuzzleError(f"{name}.sides: expected letters of NESW, got {brief(wall.sides)}")
    for side in set(wall.sides.upper()):
        direction = DIRECTIONS.index(side)
        grid[row * cols + col] |= 1 << direction
        beyond_row, beyond_col = row + STEPS[direction][0], col + STEPS[direction][1]
        if 0 <= beyond_row < rows and 0 <= beyond_col < cols:
            grid[beyond_row * cols + beyond_col] |= 1 << opposite(direction)


def _add_barrier(grid: bytearray, rows: int, cols: int, name: str, barrier: Barrier) -> None:
    row, col = checks.cell(name, barrier[:2], rows, cols)
    bits = SLASH if checks.choice(f"{name}.slant", barrier.slant, SLANTS) == "/" else BACKSLASH
    bits |= COLORS.index(checks.choice(f"{name}.color", barrier.color, COLORS)) << COLOR_SHIFT
    if grid[row * cols + col] & ~WALLS not in (0, bits):
        raise PuzzleError(f"{name}: cell {(row, col)} already has another barrier")
    grid[row * cols + col] |= bits


def _each(key: str, items: Any, kind: Any) -> Iterator[tuple[str, Any]]:
    """Walls, barriers or targets, each given as such, as a tuple or as a dict; with a name for errors."""
    is_iterable = isinstance(items, Iterable) and not isinstance(items, str | Mapping)
    for index, item in enumerate(items if is_iterable else checks.items(f"board.{key}", items)):
        name = f"board.{key}[{index}]"
        if checks.is_list(item) and len(item) != len(kind._fields):
            raise PuzzleError(f"{name}: expected ({', '.join(kind._fields)}), got {brief(item)}")
        yield (
            name,
            kind(*item) if checks.is_list(item) else kind(**checks.fields(name, item, kind._fields)),
        )


def turn_board(board: Board) -> Board:
    """The board after a clockwise quarter turn."""
    last = board.rows - 1
    turned = Board.build(
        board.cols,
        board.rows,
        [Wall(w.col, last - w.row, w.sides.translate(str.maketrans("ES", "SW"))) for w in board.walls],
        [Barrier(b.col, last - b.row, SLANTS[b.slant == "/"], b.color) for b in board.barriers],
        [t._replace(row=t.col, col=last - t.row) for t in board.targets],
    )
    return replace(turned, faces=board.faces and board.faces[-1:] + board.faces[:-1])


def mirror_board(board: Board) -> Board:
    """The board with west and east swapped. No faces make a mirrored board, so it is a custom one."""
    last = board.cols - 1
    return Board.build(
        board.rows,
        board.cols,
        [Wall(w.row, last - w.col, w.sides.replace("E", "W")) for w in board.walls],
        [Barrier(b.row, last - b.col, SLANTS[b.slant == "/"], b.color) for b in board.barriers],
        [t._replace(col=last - t.col) for t in board.targets],
    )


@functools.cache
def _face_data() -> dict[str, Any]:
    return dict(json.loads(resources.files("ricochet_env.rules").joinpath("faces.json").read_bytes()))


@functools.cache
def lay_face(face: str, corner: int) -> Board:
    """An otherwise empty 16×16 board with one face in a corner (0 is NW, then clockwise)."""
    if corner:
        return turn_board(lay_face(face, corner - 1))
    return Board.build(
        STANDARD_SIDE, STANDARD_SIDE, *map(_face_data()[face].get, ("walls", "barriers", "targets"), [()] * 3)
    )


def join_faces(faces: Sequence[str]) -> Board:
    """Any four faces as a custom board, even ones that the box could not make."""
    parts = [lay_face(face, corner) for corner, face in enumerate(faces)]
    grid = 0
    for part in parts:
        grid |= int.from_bytes(part.grid)
    targets = tuple(sorted(target for part in parts for target in part.targets))
    return Board(STANDARD_SIDE, STANDARD_SIDE, grid.to_bytes(STANDARD_SIDE**2), targets)


@functools.cache
def _standard_board(faces: tuple[str, ...]) -> Board:
    return replace(join_faces(faces), faces=faces)
