"""The Pillow back end."""

import functools
from collections.abc import Iterator, Sequence

from PIL import Image, ImageDraw, ImageFont

from ricochet_env.render.shapes import Disc, Drawing, Label, Line, Point, Polygon

_OVERSAMPLING = 3  # Pillow does not smooth edges, so we draw larger and shrink.


def paint(drawing: Drawing, mode: str = "RGB", scale: int = 1) -> Image.Image:
    """A drawing as an image. In mode RGBA it is transparent where there is no shape."""
    oversampling = _OVERSAMPLING if scale == 1 else 2
    zoom = scale * oversampling
    image = Image.new(mode, (drawing.width * zoom, drawing.height * zoom))
    pen = _Pen(ImageDraw.Draw(image), zoom)
    for shape in drawing.shapes:
        match shape:
            case Line(points, color, width):
                pen.line(points, color, width)
            case Polygon(points, fill, outline, width):
                pen.canvas.polygon(pen.zoomed(points), fill)
                if outline:
                    pen.line([*points, points[0]], outline, width)
            case Disc(centre, radius, fill, outline, width):
                if outline:
                    pen.disc(centre, radius + width / 2, outline)
                pen.disc(centre, radius - width / 2, fill)
            case Label():
                pen.write(shape)
    return image.reduce(oversampling)


def words_of(label: Label) -> Iterator[Label]:
    """A label that starts at its point, as one for each word, in the places where `paint` puts them."""
    font, (x, y) = _font(round(label.size * _OVERSAMPLING)), label.at
    for word in label.text.split(" "):
        yield label._replace(at=(x, y), text=word)
        x += font.getlength(f"{word} ") / _OVERSAMPLING


class _Pen:
    def __init__(self, canvas: ImageDraw.ImageDraw, zoom: int) -> None:
        self.canvas, self.zoom = canvas, zoom

    def zoomed(self, points: Sequence[Point]) -> list[Point]:
        # Halves round up, so that a piece has the same pixels wherever it stands.
        return [(int(x * self.zoom + 0.501), int(y * self.zoom + 0.501)) for x, y in points]

    def line(self, points: Sequence[Point], color: str, width: float) -> None:
        # Only an odd width lies evenly around a pixel, and so matches the round ends.
        reach = int(width * self.zoom / 2)
        zoomed = self.zoomed(points)
        self.canvas.line(zoomed, color, 2 * reach + 1)
        for point in zoomed:
            self.canvas.circle(point, reach, color)

    def disc(self, centre: Point, radius: float, color: str) -> None:
        self.canvas.circle(self.zoomed([centre])[0], round(radius * self.zoom), color)

    def write(self, label: Label) -> None:
        size = round(label.size * self.zoom)
        # Pillow's own font is the same on every machine, but has no bold face.
        weight = max(1, size // 40) if label.bold else 0
        at = self.zoomed([(label.at[0], label.baseline)])[0]
        anchor = "ms" if label.centred else "ls"
        self.canvas.text(at, label.text, label.color, _font(size), anchor, stroke_width=weight)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
