"""The SVG back end."""

from collections.abc import Sequence
from html import escape

from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.scene import Moves, Subject, describe_goal, scene_of
from ricochet_env.render.shapes import Disc, Line, Point, Polygon, Shape
from ricochet_env.rules import checks


def to_svg(subject: Subject, moves: Moves | None = None, *, first_number: int = 1) -> str:
    """A board, a puzzle or a solution as an SVG document, with moves as numbered paths.

    It has no IDs, scripts or style sheets, so that many can share one web page. `first_number` is for
    moves from the middle of a game.
    """
    scene = scene_of(subject, moves)._replace(first_number=checks.integer("first_number", first_number, 1))
    width, height, shapes = Arrangement(scene).whole()
    about = [f"{scene.board.rows} by {scene.board.cols} board"]
    about += [describe_goal(scene.puzzle.goal), scene.verdict] if scene.puzzle else []
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="{escape(", ".join(filter(None, about)))}" '
        'font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">'
    )
    return "\n".join([opening, *map(_element, shapes), "</svg>\n"])


def _element(shape: Shape) -> str:
    if isinstance(shape, Line):
        return f'<polyline points="{_points(shape.points)}" fill="none"{_stroke(shape.color, shape.width)}/>'
    if isinstance(shape, Polygon | Disc):
        paint = f'fill="{shape.fill}"{_stroke(shape.outline, shape.width)}'
        if isinstance(shape, Polygon):
            return f'<polygon points="{_points(shape.points)}" {paint}/>'
        x, y = map(_number, shape.centre)
        return f'<circle cx="{x}" cy="{y}" r="{_number(shape.radius)}" {paint}/>'
    style = ' font-weight="bold"' * shape.bold + ' text-anchor="middle"' * shape.centred
    return (
        f'<text x="{_number(shape.at[0])}" y="{_number(shape.baseline)}" font-size="{_number(shape.size)}" '
        f'fill="{shape.color}"{style}>{escape(shape.text)}</text>'
    )


def _stroke(color: str | None, width: float) -> str:
    return f' stroke="{color}" stroke-width="{_number(width)}"' if color else ""


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)


def _number(value: float) -> str:
    return f"{round(value, 1):g}"
