import io
import itertools
import math
import random
import re
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from ricochet_env import Board, IllegalMoveError, Puzzle, RicochetError, Rules, deal, solve
from ricochet_env.render import pieces, raster, to_gif, to_image, to_pixels, to_svg, to_text
from ricochet_env.render.drawing import Arrangement
from ricochet_env.render.painting import paint
from ricochet_env.render.scene import scene_of
from ricochet_env.render.shapes import Drawing, Label
from ricochet_env.render.trails import place_numbers, plan_routes
from ricochet_env.rules import ROBOTS, Barrier, Target, Wall
from ricochet_env.rules.board import COLORS, SYMBOLS

BOARD = Board.build(3, 4, [Wall(1, 0, "S")], [Barrier(0, 2, "\\", "blue")], [Target(1, 3, "green", "square")])
PUZZLE = Puzzle(BOARD, {"red": (0, 0), "green": (1, 1)}, ("red", (2, 3)))
MOVES = ["red:E", "red:E"]


def wander(puzzle, count):
    rng, moves = random.Random(0), []
    for _ in range(count):
        moves.append(rng.choice(puzzle.legal_moves()))
        puzzle = puzzle.play(moves[-1])
    return moves


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall("{*}text")]


def test_text_shows_walls_pieces_and_a_path_that_bends():
    assert to_text(PUZZLE, MOVES).splitlines() == [
        "     0   1   2   3",
        "   ┏━━━━━━━━━━━━━━━┓",
        " 0 ┃ R   →  b\\     ┃",
        "   ┃   ·   ·   ·   ┃",
        " 1 ┃     G   ↓  g□ ┃",
        "   ┣━━━╸   ·   ·   ┃",
        " 2 ┃         1  [r]┃",
        "   ┗━━━━━━━━━━━━━━━┛",
        "Goal: red robot to (2, 3), solved in 2 moves",
        "  1. red:E     2. red:E",
    ]


def test_colour_adds_only_escapes():
    puzzle = deal(0, "full")
    coloured = to_text(puzzle, color=True)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == to_text(puzzle)


def test_moves_may_be_text_numbers_or_a_solution():
    expected = to_svg(PUZZLE, MOVES)
    assert to_svg(PUZZLE, np.array([1, 1])) == to_svg(PUZZLE, "red:E RED:e") == expected
    assert to_svg(solve(PUZZLE)) == solve(PUZZLE)._repr_svg_() == expected != to_svg(PUZZLE)
    assert to_text(solve(PUZZLE)) == to_text(PUZZLE, MOVES)


def test_a_solution_without_moves_says_why():
    stuck = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))
    assert "Unsolvable" in svg_texts(to_svg(solve(stuck)))


@pytest.mark.parametrize("draw", [to_text, to_svg, to_image, to_gif])
def test_bad_input_is_named(draw):
    with pytest.raises(IllegalMoveError, match="red:N"):
        draw(PUZZLE, ["red:N"])
    with pytest.raises(RicochetError, match="Puzzle"):
        draw({"board": 1})
    with pytest.raises(RicochetError, match="moves"):
        draw(BOARD, MOVES)


@pytest.mark.parametrize("rows, cols", [(2, 2), (2, 32), (32, 2), (7, 13), (32, 32)])
def test_any_size_draws_within_its_frame(rows, cols):
    puzzle = Puzzle(Board.build(rows, cols), {"silver": (0, 0)}, ("any", (1, 1)), Rules("stop", True))
    moves = wander(puzzle, 12)
    width, height, shapes = Arrangement(scene_of(puzzle, moves)).whole()
    assert all(0 < s.at[0] < width and 0 < s.at[1] < height for s in shapes if isinstance(s, Label))
    assert to_image(puzzle, moves).size == (width, height)
    frame = to_pixels(puzzle)
    assert frame.dtype == np.uint8 and frame.shape[2] == 3
    assert frame.shape[0] % 16 == frame.shape[1] % 16 == 0


def test_frames_have_one_size_and_are_the_callers_own():
    assert len({to_pixels(deal(1, variant)).shape for variant in ("classic", "barriers", "full")}) == 1
    before = to_pixels(PUZZLE).copy()
    to_pixels(PUZZLE)[:] = 0
    assert (to_pixels(PUZZLE.play("red:E")) != before).any()
    assert (to_pixels(PUZZLE) == before).all()


@pytest.mark.parametrize(
    "puzzle",
    [
        deal(2, "full"),
        deal(3, "barriers").replace(goal=("any", (0, 0))),
        deal(0, "mini"),
        Puzzle(Board.build(3, 32), {"yellow": (0, 0)}, ("yellow", (2, 31)), Rules("stop", True)),
    ],
)
def test_a_frame_from_stamps_looks_like_the_picture(puzzle):
    puzzle = puzzle.play_all(wander(puzzle, 10))
    difference = np.abs(to_pixels(puzzle).astype(int) - np.array(to_image(puzzle)))
    assert (difference.max(axis=2) > 20).sum() < 20  # Pillow rounds a few edge pixels differently.


def test_every_piece_has_its_own_shape_or_letter():
    at, size = (18, 18), 36
    everything = [pieces.robot(color, at, size) for color in ROBOTS]
    everything += [pieces.target(color, symbol, at, size) for color in COLORS for symbol in SYMBOLS]
    everything += [pieces.barrier(color, slant, at, size) for color in COLORS for slant in "/\\"]

    def without_colour(shape):
        inks = {"fill": "#000000", "color": "#ffffff", "outline": "#ffffff"}
        return shape._replace(**{name: ink for name, ink in inks.items() if name in shape._fields})

    pictures = [np.array(paint(Drawing(size, size, list(map(without_colour, p))))) > 127 for p in everything]
    assert min((a != b).any(axis=2).sum() for a, b in itertools.combinations(pictures, 2)) >= 8


def test_a_route_turns_on_the_barrier():
    assert plan_routes([PUZZLE.path("red:E")]) == [[(0, 0), (2, 0), (2, 2)]]


def test_moves_along_one_line_get_lanes_and_numbers_apart():
    there = [(0, col) for col in range(6)]
    routes = plan_routes([there, there[::-1], there])
    lanes = sorted(route[0][1] for route in routes)
    assert all(b - a >= 0.2 for a, b in itertools.pairwise(lanes)) and lanes[0] > -0.5 and lanes[-1] < 0.5
    spots = place_numbers(routes, [(0, 0)])
    assert min(math.dist(a, b) for a, b in itertools.combinations([*spots, (0, 0)], 2)) > 0.55


def test_a_gif_runs_from_the_start_to_the_goal():
    gif = Image.open(io.BytesIO(to_gif(PUZZLE, MOVES)))
    layout = Arrangement(scene_of(PUZZLE, MOVES))

    def red_robot_at(cell):
        x, y = layout.centre(*cell)
        red, green, _ = gif.convert("RGB").getpixel((x - 0.22 * layout.cell, y + 0.1 * layout.cell))
        return red > 180 and green < 100

    assert gif.n_frames > len(MOVES) + 1 and red_robot_at((0, 0))
    gif.seek(gif.n_frames - 1)
    assert red_robot_at((2, 3)) and not red_robot_at((0, 0))


def test_a_long_gif_keeps_its_size_and_ends_on_the_last_page(monkeypatch, capsys):
    monkeypatch.setattr(raster, "_MOVES_PER_PAGE", 6)
    monkeypatch.setattr(raster, "_SECONDS_BEFORE_BAR", 0)
    puzzle = Puzzle(Board.build(2, 2), {"red": (0, 0)}, ("red", (1, 1)))
    moves = ["red:E", "red:W"] * 6 + ["red:S"]
    gif = Image.open(io.BytesIO(to_gif(puzzle, moves, progress=True)))
    assert "/13" in capsys.readouterr().err
    assert gif.size == Image.open(io.BytesIO(to_gif(puzzle, moves[:6]))).size
    assert capsys.readouterr().err == ""
    gif.seek(gif.n_frames - 1)
    last, _ = list(raster._frames(scene_of(puzzle, moves), lambda: None))[-1]
    assert np.abs(np.array(gif.convert("RGB"), int) - np.array(last)).mean() < 3
    assert (gif.info["duration"], gif.info["loop"]) == (2500, 0)


def test_a_gif_holds_few_frames_at_once(monkeypatch):
    frames, draw = [], raster._with_robots

    def watched(*arguments):
        frames.append(weakref.ref(frame := draw(*arguments)))
        assert sum(each() is not None for each in frames) <= 4
        return frame

    monkeypatch.setattr(raster, "_with_robots", watched)
    to_gif(PUZZLE, MOVES)
    assert len(frames) > 4


def test_moves_can_be_numbered_from_the_middle_of_a_game():
    assert (
        to_svg(PUZZLE, MOVES[:1], first_number=77).count(">77</text>") == 2
    )  # On the arrow and in the list.


def test_a_walled_in_robot_stands_on_an_open_tile():
    puzzle = deal(0).replace(robots={"red": (0, 0), "yellow": (7, 7)}, goal=("red", (3, 3)))
    layout = Arrangement(scene_of(puzzle))
    to_pixels(puzzle.replace(robots={"red": (0, 0)}))  # Its backdrop must not be reused.
    for pixels in to_pixels(puzzle), np.array(to_image(puzzle)):
        (x, y), (far_x, far_y) = layout.centre(6.9, 6.62), layout.centre(8, 8)
        assert pixels[int(y), int(x)].min() > 200 > pixels[int(far_y), int(far_x)].max()
    assert " Y ┃▒▒▒" in to_text(puzzle)


def test_ascii_keeps_the_layout():
    for subject, moves in [(PUZZLE, MOVES), (deal(0, "full"), ())]:
        plain, usual = to_text(subject, moves, ascii=True), to_text(subject, moves)
        assert plain.isascii()
        assert [char == " " for char in plain] == [char == " " for char in usual]


def test_text_and_svg_do_not_load_pillow():
    code = (
        "import sys; from ricochet_env import Board, render; board = Board.build(2, 2);"
        "render.to_text(board); render.to_svg(board); assert 'PIL' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
