import io
import json
import pickle
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from naive import Game, random_puzzle
from PIL import Image

from ricochet_env import IllegalMoveError, Puzzle, PuzzleError, deal
from ricochet_env.render import to_image
from ricochet_env.rules import MOVES, SYMMETRIES, pack, unpack
from ricochet_env.rules.play import landings, play_moves, solved

CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/cases.jsonl").read_text().splitlines()
]


def landing_cells(puzzle):
    return {str(move): puzzle.play(move).robots[move.robot] for move in puzzle.legal_moves()}


def tiny(robots, barriers=(), walls=(), **rules):
    board = {
        "rows": 4,
        "cols": 4,
        "barriers": [dict(zip(("row", "col", "slant", "color"), item, strict=True)) for item in barriers],
        "walls": [dict(zip(("row", "col", "sides"), item, strict=True)) for item in walls],
    }
    return Puzzle.from_dict(
        {"board": board, "robots": robots, "goal": {"robot": "red", "cell": [0, 3]}, "rules": rules}
    )


def test_cases_have_the_listed_moves():
    for case in CASES:
        assert landing_cells(Puzzle.from_dict(case)) == {
            move: tuple(at) for move, at in case["legal"].items()
        }


@pytest.mark.parametrize("seed", range(4))
def test_random_walks_follow_the_naive_rules(seed):
    chance = random.Random(seed)
    for _ in range(150):
        data = random_puzzle(chance, max_positions=10**8)
        game, puzzle = Game(data), Puzzle.from_dict(data)
        state = game.start
        for _ in range(6):
            options = list(game.successors(state))
            assert landing_cells(puzzle) == {move: cell for move, cell, _ in options}
            batch = pack([puzzle])
            assert puzzle.solved == game.is_won(state) == solved(batch.states)[0]
            assert [MOVES[code] for code in np.flatnonzero(landings(batch)[0] >= 0)] == puzzle.legal_moves()
            if not options:
                break
            text, cell, state = chance.choice(options)
            path = puzzle.path(text)
            assert path[-1] == cell
            assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in pairwise(path))
            puzzle = puzzle.play(text)
            code = [str(move) for move in MOVES].index(text)
            assert unpack(play_moves(batch, code).states[0], puzzle.board) == puzzle
            assert Puzzle.from_dict(json.loads(json.dumps(puzzle.to_dict()))) == puzzle


def test_symmetries_carry_moves_over():
    chance = random.Random(7)
    for _ in range(60):
        puzzle = Puzzle.from_dict(random_puzzle(chance, max_positions=10**8))
        for symmetry in SYMMETRIES:
            image = symmetry.puzzle(puzzle)
            assert set(image.legal_moves()) == set(map(symmetry.move, puzzle.legal_moves()))
            for move in puzzle.legal_moves():
                assert image.play(symmetry.move(move)) == symmetry.puzzle(puzzle.play(move))


LOOP = [(0, 0, "/", "blue"), (0, 3, "\\", "blue"), (3, 3, "/", "blue"), (3, 0, "\\", "blue")]


@pytest.mark.parametrize(
    ("puzzle", "move", "why"),
    [
        (tiny({"red": [0, 0]}), "red:N", "blocked"),
        (tiny({"red": [0, 0], "green": [0, 1]}), "red:E", "blocked"),
        (tiny({"red": [0, 0]}), "blue:S", "no blue robot"),
        (tiny({"red": [0, 0]}, [(0, 3, "/", "red")]), "red:E", "end on a barrier"),
        (tiny({"red": [0, 1]}, LOOP), "red:E", "circle"),
    ],
)
def test_an_illegal_move_says_why(puzzle, move, why):
    with pytest.raises(IllegalMoveError, match=why):
        puzzle.play(move)


@pytest.mark.parametrize("move", ["red", "red:X", "pink:N", None, 4, -1, True, 1.0])
def test_a_malformed_move_is_another_error(move):
    with pytest.raises(PuzzleError, match=r"move|action"):
        tiny({"red": [1, 1]}).play(move)


def test_actions_count_the_robots_present():
    puzzle = tiny({"yellow": [2, 2], "red": [1, 1]})
    assert puzzle.play(5) == puzzle.play("YELLOW:e") == puzzle.play(np.int64(5))


def test_a_bounce_is_no_turn():
    puzzle = tiny({"red": [3, 1]}, [(0, 1, "/", "blue")], must_turn=True).play("red:N")
    assert puzzle.robots["red"] == (0, 3)
    assert not puzzle.solved
    assert puzzle.play_all(["red:W", "red:N"]).solved


def test_a_walled_in_robot_is_legal_and_has_no_move():
    puzzle = tiny({"red": [3, 3], "blue": [1, 1]}, walls=[(1, 1, "NESW")])
    assert {move.robot for move in puzzle.legal_moves()} == {"red"}
    assert (landings(pack([puzzle]))[0, 8:12] < 0).all()
    assert puzzle.play("red:N").solved


def test_the_next_round_keeps_the_robots_and_forgets_their_turns():
    won = tiny({"red": [1, 1], "blue": [3, 3]}, must_turn=True).play_all(["red:N", "red:E"])
    again = won.replace(metadata={"id": 1}).next_round(("red", (0, 3)))
    assert won.solved and not again.solved
    assert (again.robots, again.rules, again.axes_used, again.metadata) == (won.robots, won.rules, {}, {})
    dealt = deal(0)
    for target in dealt.board.targets:
        assert dealt.next_round(target).goal == (target.color, (target.row, target.col))
    for goal in ("green", (0, 0)), ("red", (9, 9)), "red", None:
        with pytest.raises(PuzzleError, match="goal"):
            won.next_round(goal)


def test_notebooks_get_a_png_beside_the_svg():
    for subject in deal(0), deal(0).board:
        assert subject._repr_svg_().startswith("<svg")
        assert Image.open(io.BytesIO(subject._repr_png_())).tobytes() == to_image(subject).tobytes()


def test_puzzles_are_values():
    puzzle = Puzzle.from_dict(CASES[0])
    assert len({puzzle, pickle.loads(pickle.dumps(puzzle)), eval(repr(puzzle))}) == 1
    assert puzzle.to_dict(metadata=True) == CASES[0]
    with pytest.raises(AttributeError):
        puzzle.goal = None
    with pytest.raises(TypeError):
        puzzle.robots["red"] = (1, 1)
