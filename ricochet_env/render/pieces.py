"""Robots, targets and barriers. Each kind has its own outline, and each colour its letter."""

from ricochet_env.render.palette import COLORS, INK, TILE, WHITE, deep, lettering_on, mix
from ricochet_env.render.scene import initial
from ricochet_env.render.shapes import Disc, Label, Line, Point, Polygon, Shape, box, placed, polar
from ricochet_env.rules.state import HORIZONTAL, VERTICAL

# Outlines on a cell of side 1 around the origin.
_DOME = [(x, y - 0.01) for x, y in (polar(0.32, angle) for angle in range(180, 361, 15))]
_RIGHT_LEG = [(0.32, 0.03), (0.38, 0.03), (0.38, 0.37), (0.19, 0.37), (0.19, 0.28)]
_BODY = [*_DOME, *_RIGHT_LEG, *((-x, y) for x, y in reversed(_RIGHT_LEG))]
_ANTENNAS = ([(-0.15, -0.26), (-0.26, -0.37)], [(0.15, -0.26), (0.26, -0.37)])
_SYMBOLS = {
    "triangle": [(0, -0.34), (0.34, 0.25), (-0.34, 0.25)],
    "square": box(-0.24, -0.24, 0.24, 0.24),
    "hexagon": [polar(0.31, angle) for angle in range(0, 360, 60)],
}
_SPIRAL = [polar(0.02 + angle / 3100, angle) for angle in range(0, 901, 20)]
_AXIS_TICKS = {VERTICAL: [(0.3, 0.21), (0.3, 0.39)], HORIZONTAL: [(0.21, 0.3), (0.39, 0.3)]}


def robot(color: str, at: Point, size: float, axes: int = 0) -> list[Shape]:
    """A solid figure with a capital letter. A badge shows the axes it has used under `must_turn`."""
    shapes: list[Shape] = [Line(placed(antenna, at, size), INK, 0.055 * size) for antenna in _ANTENNAS]
    shapes += [Disc(placed(antenna, at, size)[1], 0.05 * size, INK) for antenna in _ANTENNAS]
    shapes.append(Polygon(placed(_BODY, at, size), COLORS[color], INK, 0.055 * size))
    letter = "?" if color == "any" else initial(color).upper()
    shapes.append(Label((at[0], at[1] + 0.02 * size), letter, 0.47 * size, lettering_on(color)))
    if axes:
        shapes.append(Disc((at[0] + 0.3 * size, at[1] + 0.3 * size), 0.15 * size, WHITE, INK, 0.03 * size))
        shapes += [Line(placed(t, at, size), INK, 0.05 * size) for a, t in _AXIS_TICKS.items() if axes & a]
    return shapes


def ghost(color: str, at: Point, size: float) -> Shape:
    """A robot's faint outline, where it comes to rest."""
    paint = COLORS[color]
    return Polygon(placed(_BODY, at, size), mix(paint, TILE, 0.78), mix(deep(color), TILE, 0.4), 0.035 * size)


def target(color: str, symbol: str | None, at: Point, size: float, fade: float = 0) -> list[Shape]:
    """A hollow symbol with a small letter. Without a symbol it is a diamond: a goal on a plain cell."""
    line, width = mix(deep(color), TILE, fade), 0.06 * size
    fill = mix(mix(COLORS[color], WHITE, 0.8), TILE, fade)
    if symbol == "vortex":
        spiral = Line(placed(_SPIRAL, at, size), line, width)
        corner = Label((at[0] + 0.33 * size, at[1] + 0.3 * size), initial(color), 0.3 * size, line)
        return [spiral] if color == "any" else [spiral, corner]
    outline = _SYMBOLS.get(symbol or "", [polar(0.33, angle) for angle in range(0, 360, 90)])
    body: Shape = Polygon(placed(outline, at, size), fill, line, width)
    if symbol == "circle":
        body = Disc(at, 0.28 * size, fill, line, width)
    middle = at[0], at[1] + 0.05 * size * (symbol == "triangle")
    return [body, Label(middle, initial(color), 0.31 * size, mix(line, INK, 0.3))]


def spotlight(color: str, at: Point, size: float) -> list[Shape]:
    """The bright, framed cell that marks the goal."""
    return [
        Disc(at, 0.71 * size + 3, mix(COLORS[color], TILE, 0.72), deep(color), 0.05 * size),
        Polygon(placed(box(-0.5, -0.5, 0.5, 0.5), at, size), COLORS[color]),
        Disc(at, 0.41 * size, WHITE),
    ]


def barrier(color: str, slant: str, at: Point, size: float) -> list[Shape]:
    """A diagonal bar with its letter beside it."""
    rise = 1 if slant == "/" else -1
    ends = placed([(-0.35, 0.35 * rise), (0.35, -0.35 * rise)], at, size)
    beside = at[0] - 0.27 * size * rise, at[1] - 0.27 * size
    return [
        Line(ends, INK, 0.19 * size),
        Line(ends, COLORS[color], 0.12 * size),
        Disc(beside, 0.17 * size, TILE),
        Label(beside, initial(color), 0.33 * size, mix(deep(color), INK, 0.3)),
    ]


def badge(color: str, number: int, at: Point, radius: float) -> list[Shape]:
    """A move's number."""
    size = radius * (1.4, 1.15, 0.85)[min(len(str(number)), 3) - 1]
    return [
        Disc(at, radius, COLORS[color], WHITE, radius / 7),
        Label(at, str(number), size, lettering_on(color)),
    ]


def arrowhead(tip: Point, heading: Point, size: float) -> tuple[Point, ...]:
    """A triangle of length `size` that points along a unit vector."""
    x, y = heading
    return placed([(0, 0), (-x - 0.6 * y, -y + 0.6 * x), (-x + 0.6 * y, -y - 0.6 * x)], tip, size)
