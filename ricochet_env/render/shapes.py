"""The four shapes that pictures are made of. Lengths are in pixels, and y points down."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    fill: str
    outline: str | None = None
    width: float = 0


class Disc(NamedTuple):
    centre: Point
    radius: float
    fill: str
    outline: str | None = None
    width: float = 0


class Line(NamedTuple):
    """A line through several points, with round ends and corners."""

    points: tuple[Point, ...]
    color: str
    width: float


class Label(NamedTuple):
    """ASCII text, centred on a point or starting at it."""

    at: Point
    text: str
    size: float
    color: str
    bold: bool = True
    centred: bool = True

    @property
    def baseline(self) -> float:
        # Lone small letters are shorter than capitals, or hang below the line.
        return self.at[1] + self.size * {"r": 0.27, "g": 0.17, "y": 0.17}.get(self.text, 0.35)


Shape: TypeAlias = Polygon | Disc | Line | Label


class Drawing(NamedTuple):
    width: int
    height: int
    shapes: Sequence[Shape]
    """From back to front."""


def placed(points: Sequence[Point], centre: Point, size: float) -> tuple[Point, ...]:
    """Points around the origin, scaled and moved."""
    return tuple((centre[0] + x * size, centre[1] + y * size) for x, y in points)


def polar(radius: float, degrees: float) -> Point:
    return radius * math.cos(math.radians(degrees)), radius * math.sin(math.radians(degrees))


def box(left: float, top: float, right: float, bottom: float, rounding: float = 0) -> tuple[Point, ...]:
    """The outline of a rectangle."""
    left, top, right, bottom = left + rounding, top + rounding, right - rounding, bottom - rounding
    corners = (right, bottom), (left, bottom), (left, top), (right, top)
    if not rounding:
        return corners
    arcs = [[polar(1, 90 * quarter + 22.5 * part) for part in range(5)] for quarter in range(4)]
    return tuple(point for arc, at in zip(arcs, corners, strict=True) for point in placed(arc, at, rounding))
