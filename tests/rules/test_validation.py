import copy
import re

import pytest

from ricochet_env import Puzzle, PuzzleError, deal

GOOD = {
    "board": {"faces": ["1D", "4B", "3A", "2C"]},
    "robots": {"red": [0, 3], "green": [9, 2]},
    "goal": {"robot": "red", "cell": [2, 4]},
    "rules": {"barriers": "deflect", "must_turn": False},
}
CUSTOM = {"rows": 12, "cols": 12}


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        ("robots.red", [16, 0], "robots.red"),
        ("robots.red", [0, -1], "robots.red"),
        ("robots.red", [9, 2], "already holds"),
        ("robots.red", [1, 4], "barrier"),
        ("robots.red", [1.5, 2], "robots.red"),
        ("robots.red", [True, 2], "robots.red"),
        ("robots.red", "a1", "robots.red"),
        ("robots.pink", [1, 1], "pink"),
        ("robots.RED", [1, 1], "robots.red: given twice"),
        ("robots", {}, "robots"),
        ("robots", [], "robots"),
        ("robots", {"red": None}, "at least one robot"),
        ("robots.red", [1, float("nan")], "robots.red"),
        ("goal.robot", "blue", "goal.robot"),
        ("goal.cell", [3], "goal.cell"),
        ("goal", {"robot": "red"}, "goal.cell"),
        ("board.faces", ["1A", "2A", "3A", "9Z"], "board.faces[3]"),
        ("board.faces", ["1A", "1B", "3A", "4A"], "board.faces"),
        ("board.faces", "1A2A", "board.faces"),
        ("board", None, "board"),
        ("board", {"rows": 33, "cols": 4}, "board.rows"),
        ("board", CUSTOM | {"wall": []}, "wall"),
        ("board", CUSTOM | {"walls": [{"row": 1, "col": 1, "sides": "Q"}]}, "board.walls[0].sides"),
        (
            "board",
            CUSTOM | {"barriers": [{"row": 1, "col": 1, "slant": "/", "color": "silver"}]},
            "board.barriers[0].color",
        ),
        (
            "board",
            CUSTOM | {"targets": [{"row": 12, "col": 1, "color": "red", "symbol": "circle"}]},
            "board.targets[0]",
        ),
        ("rules.barriers", "bounce", "rules.barriers"),
        ("rules.must_turn", "yes", "rules.must_turn"),
        ("rules.mustturn", True, "mustturn"),
        ("format_version", 2, "newer release"),
    ],
)
def test_a_bad_puzzle_names_the_field(path, value, field):
    data = parent = copy.deepcopy(GOOD)
    *parents, key = path.split(".")
    for name in parents:
        parent = parent[name]
    parent[key] = value
    with pytest.raises(PuzzleError, match=re.escape(field)):
        Puzzle.from_dict(data)


def test_letter_case_does_not_matter():
    shouted = {
        "Board": {"FACES": ["1d", "4b", "3a", "2c"]},
        "robots": {"RED": [0, 3], "Green": [9, 2]},
        "goal": {"robot": "Red", "cell": [2, 4]},
    }
    assert Puzzle.from_dict(shouted) == Puzzle.from_dict(GOOD)


@pytest.mark.parametrize("keywords", [{"variant": "huge"}, {"seed": -1}, {"seed": 1.5}, {"split": "dev"}])
def test_a_bad_deal_names_the_argument(keywords):
    with pytest.raises(PuzzleError, match=next(iter(keywords))):
        deal(**keywords)
