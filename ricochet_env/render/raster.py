"""Still images, video frames and animations."""

import functools
import io
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

from ricochet_env.render import pieces
from ricochet_env.render.drawing import Layout
from ricochet_env.render.painting import paint
from ricochet_env.render.scene import Moves, Scene, Subject, scene_of
from ricochet_env.render.shapes import Drawing
from ricochet_env.rules import ROBOTS, Board, Goal, Puzzle, PuzzleError, Rules, checks
from ricochet_env.rules.errors import brief

_FIRST_MS, _SLIDE_MS, _REST_MS, _LAST_MS = 1200, 50, 350, 2500
_MOST_FRAMES_PER_MOVE = 8
_SLIDING_FRAMES = 300  # Long solutions get fewer frames a move, as Pillow holds them all in memory.


def to_image(subject: Subject, moves: Moves | None = None, *, scale: int = 1) -> Image.Image:
    """The picture of `to_svg` as a Pillow image, `scale` (1 to 4) times its size."""
    return paint(Layout(scene_of(subject, moves)).whole(), scale=checks.integer("scale", scale, 1, 4))


def to_pixels(puzzle: Puzzle) -> np.ndarray:
    """A video frame, uint8 (height, width, 3). Its size depends on the board's rows and columns alone."""
    if not isinstance(puzzle, Puzzle):
        raise PuzzleError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
    layout, backdrop = _backdrop(puzzle.board, puzzle.goal, puzzle.rules)
    return np.array(_with_robots(layout, backdrop, puzzle, puzzle.robots))


def to_gif(subject: Subject, moves: Moves | None = None) -> bytes:
    """A looping animation of a solution, or of a puzzle and moves."""
    layout = Layout(scene_of(subject, moves))
    # One palette for all frames keeps colours from flickering, and lets each frame store only what changed.
    palette = paint(layout.whole()).quantize(255, Image.Quantize.FASTOCTREE)
    frames, durations = [], []
    for frame, duration in _frames(layout):
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
        durations.append(duration)
    durations[-1] = _LAST_MS
    file = io.BytesIO()
    frames[0].save(
        file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False
    )
    return file.getvalue()


def _frames(layout: Layout) -> Iterator[tuple[Image.Image, int]]:
    now, steps, backdrop = layout.scene.puzzle, layout.scene.steps, paint(layout.backdrop())
    if now is None:
        yield backdrop, _FIRST_MS
        return
    yield _with_robots(layout, backdrop, now, now.robots), _FIRST_MS
    for count, (move, path, after) in enumerate(steps, 1):
        frames = min(len(path), _MOST_FRAMES_PER_MOVE, _SLIDING_FRAMES // len(steps))
        for frame in range(1, frames):
            index, part = divmod((len(path) - 1) * frame / frames, 1)
            row, col = np.average(path[int(index) : int(index) + 2], axis=0, weights=(1 - part, part))
            yield _with_robots(layout, backdrop, now, {**now.robots, move.robot: (row, col)}), _SLIDE_MS
        now, backdrop = after, paint(layout.backdrop(count))
        yield _with_robots(layout, backdrop, now, now.robots), _REST_MS


def _with_robots(
    layout: Layout, backdrop: Image.Image, puzzle: Puzzle, places: Mapping[str, tuple[float, float]]
) -> Image.Image:
    image = backdrop.copy()
    for name, place in places.items():
        sprite = _sprite(name, layout.cell, puzzle.axes[ROBOTS.index(name)])
        x, y = layout.centre(*place)
        image.paste(sprite, (round(x - layout.cell / 2), round(y - layout.cell / 2)), sprite)
    return image


@functools.lru_cache(maxsize=32)
def _backdrop(board: Board, goal: Goal, rules: Rules) -> tuple[Layout, Image.Image]:
    layout = Layout(Scene(board, Puzzle.unchecked(board, goal, rules, (), ())))
    return layout, paint(layout.backdrop())


@functools.cache
def _sprite(color: str, size: int, axes: int) -> Image.Image:
    return paint(Drawing(size, size, pieces.robot(color, (size / 2, size / 2), size, axes)), "RGBA")
