"""Quick pictures for videos: each shape is painted once, and then pasted wherever it occurs."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from PIL import Image

from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.painting import paint, words_of
from ricochet_env.render.shapes import Disc, Drawing, Label, Line, Point, Shape

Corner = tuple[int, int]
Stamp = tuple[Image.Image, Corner]
"""An image, and where its top left corner goes."""


def stamped(layout: Arrangement) -> Image.Image:
    """The layout's backdrop. It differs from the painted one only where two smoothed edges share a pixel."""
    layers = layout.layers()
    # Walls that meet share a stamp. Pasted one by one, their smoothed ends would add up to a bump.
    joints = defaultdict(list)
    for wall in layers.walls:
        for end in wall.points:
            joints[end].append(wall)
    stamps = [
        *map(_shape_stamp, layers.under_walls),
        *(_joint_stamp(end, tuple(walls), layout.cell) for end, walls in joints.items()),
        *map(_shape_stamp, _word_by_word(layers.over_walls)),
    ]
    image = _floor(layers.floor).copy()
    for patch, corner in stamps:
        image.paste(patch, corner, patch)
    return image


def _word_by_word(shapes: Iterable[Shape]) -> Iterator[Shape]:
    """Captions seldom repeat, but their words do."""
    for shape in shapes:
        yield from words_of(shape) if isinstance(shape, Label) and not shape.centred else [shape]


@functools.lru_cache(maxsize=8)
def _floor(drawing: Drawing) -> Image.Image:
    return paint(drawing)


@functools.lru_cache(maxsize=4096)
def _joint_stamp(end: Point, walls: tuple[Line, ...], cell: int) -> Stamp:
    """The half of each wall that is nearer to this end."""
    corner = int(end[0]) - cell // 2, int(end[1]) - cell // 2
    return _stamp(walls, corner, cell, cell)


@functools.lru_cache(maxsize=4096)
def _shape_stamp(shape: Shape) -> Stamp:
    match shape:
        case Disc((x, y), radius):
            reach, xs, ys = radius + shape.width, [x], [y]
        case Label((x, y), text, size):
            width = 0.7 * size * len(text)
            reach, xs, ys = size, [x - width / 2, x + width / 2] if shape.centred else [x, x + width], [y]
        case _:
            reach, xs, ys = shape.width, [x for x, _ in shape.points], [y for _, y in shape.points]
    left, top = int(min(xs) - reach) - 2, int(min(ys) - reach) - 2
    right, bottom = int(max(xs) + reach) + 2, int(max(ys) + reach) + 2
    return _stamp([shape], (left, top), right - left, bottom - top)


def _stamp(shapes: Iterable[Shape], corner: Corner, width: int, height: int) -> Stamp:
    """The part of some shapes that lies in a rectangle."""
    patch, (x, y) = _trimmed(Drawing(width, height, tuple(_seen_from(corner, shape) for shape in shapes)))
    return patch, (corner[0] + x, corner[1] + y)


def _seen_from(corner: Corner, shape: Shape) -> Shape:
    def moved(point: Point) -> Point:
        return round(point[0] - corner[0], 6), round(
            point[1] - corner[1], 6
        )  # Or float error splits the cache.

    match shape:
        case Disc():
            return shape._replace(centre=moved(shape.centre))
        case Label():
            return shape._replace(at=moved(shape.at))
        case _:
            return shape._replace(points=tuple(map(moved, shape.points)))


@functools.lru_cache(maxsize=1024)
def _trimmed(drawing: Drawing) -> Stamp:
    image = paint(drawing, "RGBA")
    box = image.getbbox() or (0, 0, 1, 1)
    return image.crop(box), box[:2]
