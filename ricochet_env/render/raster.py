"""Still images, video frames and animations."""

import functools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops
from tqdm import tqdm

from ricochet_env.render import pieces
from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.painting import paint
from ricochet_env.render.scene import Moves, Scene, Subject, scene_of
from ricochet_env.render.shapes import Drawing
from ricochet_env.render.stamps import stamped
from ricochet_env.rules import ROBOTS, Board, Goal, Puzzle, PuzzleError, Rules, checks
from ricochet_env.rules.errors import brief

_FIRST_MS, _SLIDE_MS, _REST_MS, _LAST_MS = 1200, 50, 350, 2500
_MOST_FRAMES_PER_MOVE = 8
_MOVES_PER_PAGE = 45
_SECONDS_BEFORE_BAR = 2
_KEEP = 1  # GIF's code for a frame that stays under the next.
_GIF_END = b";"


def to_image(subject: Subject, moves: Moves | None = None, *, scale: int = 1) -> Image.Image:
    """The picture of `to_svg` as a Pillow image, `scale` (1 to 4) times its size."""
    return paint(Arrangement(scene_of(subject, moves)).whole(), scale=checks.integer("scale", scale, 1, 4))


def to_pixels(puzzle: Puzzle) -> np.ndarray:
    """A video frame, uint8 (height, width, 3). Its size depends on the board's rows and columns alone."""
    if not isinstance(puzzle, Puzzle):
        raise PuzzleError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
    board = puzzle.board
    walled_in = tuple(board.index(cell) for cell in puzzle.robots.values() if board.is_closed(cell))
    layout, backdrop = _backdrop(board, puzzle.goal, puzzle.rules, walled_in)
    return np.array(_with_robots(layout, backdrop, puzzle, puzzle.robots))


def to_gif(subject: Subject, moves: Moves | None = None, *, progress: bool = False) -> bytes:
    """A looping animation of a solution, or of a puzzle and moves. `progress` shows a bar if it is slow."""
    return b"".join(iter_gif(subject, moves, progress))


def iter_gif(subject: Subject, moves: Moves | None, progress: bool) -> Iterator[bytes]:
    """The file of `to_gif`, frame by frame. Pillow's own `save` would hold all the frames in memory."""
    scene = scene_of(subject, moves)
    # One palette for all frames keeps colours from flickering, and lets each frame store only what changed.
    palette = paint(Arrangement(next(_pages(scene))).whole()).quantize(255, Image.Quantize.FASTOCTREE)
    yield from GifImagePlugin.getheader(palette.copy(), info={"loop": 0, "optimize": False})[0]
    before = None
    bar = tqdm(
        total=len(scene.steps),
        desc="drawing",
        unit=" moves",
        disable=not progress,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
    )
    with bar:
        for frame, duration in _frames(scene, bar.update):
            changed = ImageChops.difference(frame, before).getbbox() if before else (0, 0, *frame.size)
            box = changed or (0, 0, 1, 1)
            part = frame.crop(box).quantize(palette=palette, dither=Image.Dither.NONE)
            yield b"".join(GifImagePlugin.getdata(part, box[:2], duration=duration, disposal=_KEEP))
            before = frame
    yield _GIF_END


def _pages(scene: Scene) -> Iterator[Scene]:
    """A long game in parts, so that the picture stays readable, and its size and cost stay the same."""
    for first in range(0, max(1, len(scene.steps)), _MOVES_PER_PAGE):
        start = scene.steps[first - 1].after if first else scene.puzzle
        last = first + _MOVES_PER_PAGE >= len(scene.steps)
        steps = scene.steps[first : first + _MOVES_PER_PAGE]
        yield Scene(scene.board, start, steps, scene.verdict if last else "", first + 1)


def _frames(scene: Scene, on_move: Callable[[], object]) -> Iterator[tuple[Image.Image, int]]:
    """Each frame, with its milliseconds."""
    height = 0
    for page in _pages(scene):
        layout = Arrangement(page)
        layout.height = height = max(height, layout.height)  # The last page lists fewer moves.
        now, backdrop = page.puzzle, paint(layout.backdrop())
        opening = backdrop if now is None else _with_robots(layout, backdrop, now, now.robots)
        yield opening, _FIRST_MS if scene.steps else _LAST_MS
        for count, step in enumerate(page.steps, 1):
            move, path, after = step
            assert now is not None
            frames = min(len(path), _MOST_FRAMES_PER_MOVE)
            for frame in range(1, frames):
                index, part = divmod((len(path) - 1) * frame / frames, 1)
                row, col = np.average(path[int(index) : int(index) + 2], axis=0, weights=(1 - part, part))
                yield _with_robots(layout, backdrop, now, {**now.robots, move.robot: (row, col)}), _SLIDE_MS
            now, backdrop = after, paint(layout.backdrop(count))
            yield (
                _with_robots(layout, backdrop, now, now.robots),
                _LAST_MS if step is scene.steps[-1] else _REST_MS,
            )
            on_move()


def _with_robots(
    layout: Arrangement, backdrop: Image.Image, puzzle: Puzzle, places: Mapping[str, tuple[float, float]]
) -> Image.Image:
    image = backdrop.copy()
    for name, place in places.items():
        sprite = _sprite(name, layout.cell, puzzle.axes[ROBOTS.index(name)])
        x, y = layout.centre(*place)
        image.paste(sprite, (round(x - layout.cell / 2), round(y - layout.cell / 2)), sprite)
    return image


@functools.lru_cache(maxsize=32)
def _backdrop(
    board: Board, goal: Goal, rules: Rules, walled_in: tuple[int, ...]
) -> tuple[Arrangement, Image.Image]:
    layout = Arrangement(Scene(board, Puzzle.unchecked(board, goal, rules, walled_in, ())))
    return layout, stamped(layout)


@functools.cache
def _sprite(color: str, size: int, axes: int) -> Image.Image:
    return paint(Drawing(size, size, pieces.robot(color, (size / 2, size / 2), size, axes)), "RGBA")
