"""The course text format."""

import pytest
from format_samples import COURSE, COURSE_PUZZLE, read

from ricochet_env import deal_many, load, save, solve
from ricochet_env.formats import FormatError, dumps


def test_the_sample_has_its_known_optimum():
    assert solve(read(COURSE)[0]).length == 2


def test_what_is_written():
    assert dumps(COURSE_PUZZLE, "course") == "5\nR 1 1\nG 5 5\nB 3 3\nY 5 1\nR 2 5\n2\n2 5 d\n4 2 r\n"


@pytest.mark.parametrize("name", ["a.rr", "a.IN"])
def test_dealt_puzzles_survive(tmp_path, name):
    for puzzle in deal_many(5, 3):
        if puzzle.goal.robot != "any":
            save(puzzle, tmp_path / name)
            (back,) = load(tmp_path / name)
            assert (back.board.grid, back.cells, back.goal) == (puzzle.board.grid, puzzle.cells, puzzle.goal)


@pytest.mark.parametrize(
    "text",
    [
        COURSE.replace("2\n2 5 d\n4 2 r", "6\n3 5 u\n2 5 d\n4 3 l\n4 3 l\n1 1 u\n5 5 r"),
        COURSE.replace(" ", "\t"),
        COURSE.replace(" ", ",").replace("5\nR", "5,,\n,,\nR"),
        COURSE.replace(" ", ";"),
        COURSE.strip() + "\x1a",
    ],
)
def test_other_spellings(text):
    assert read(text) == [COURSE_PUZZLE]


def test_joined_files():
    assert read(COURSE * 2) == [COURSE_PUZZLE] * 2


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("5\nR", "33\nR", 1, "32"),
        ("B 3 3\n", "", 5, "the robot B.*R a second time"),
        ("B 3 3", "S 3 3", 5, "the robot B"),
        ("B 3 3", "B 1 1", 5, "already holds"),
        ("B 3 3", "B 0 3", 5, "row 0 is off the board"),
        ("R 2 5\n", "", 6, "the goal"),
        ("\n2\n", "\n3\n", 9, "ends before wall 3 of 3"),
        ("\n2\n", "\n1\n", 9, "its number of walls is 1"),
        ("\n2\n", "\n999999999\n", 7, "limit"),
        ("4 2 r", "4 2 e", 9, "wall 2 of 2"),
        ("4 2 r", "4 6 r", 9, "column 6, row 4 is off the board"),
    ],
)
def test_a_broken_file_names_the_line_and_the_cause(old, new, line, cause):
    with pytest.raises(FormatError, match=f"line {line}: .*{cause}"):
        read(COURSE.replace(old, new, 1))
