"""One small puzzle, typed out in other tools' formats, and ways to read text."""

import io

from ricochet_env import Board, Puzzle, load
from ricochet_env.rules import Wall

SMALL = Puzzle.from_dict(
    {
        "board": {"rows": 3, "cols": 3, "walls": [{"row": 0, "col": 1, "sides": "E"}]},
        "robots": {"red": [0, 0], "green": [2, 1]},
        "goal": {"robot": "green", "cell": [0, 2]},
    }
)

ASP = """\
dim(1..3).
barrier(2,1,east).
pos(red,1,1).
pos(green,2,3).
target(green,3,1).
"""

PDDL = """\
(define (problem small) (:domain ricochet-robots)
(:objects cell-1-1 cell-2-1 cell-3-1 cell-1-2 cell-2-2 cell-3-2 cell-1-3 cell-2-3 cell-3-3 - cell)
(:init
  (BLOCKED cell-2-1 east)
  (BLOCKED cell-3-1 west)
  (at robot-1 cell-1-1)
  (at robot-3 cell-2-3)
  (nothing-is-moving))
(:goal (and (at robot-3 cell-3-1) (nothing-is-moving))))
"""

COURSE = "5\nR 1 1\nY 5 1\nG 5 5\nB 3 3\nR 2 5\n2\n2 5 d\n4 2 r\n"
COURSE_PUZZLE = Puzzle(
    Board.build(5, 5, [Wall(1, 4, "S"), Wall(3, 1, "E")]),
    {"red": (0, 0), "yellow": (4, 0), "green": (4, 4), "blue": (2, 2)},
    ("red", (1, 4)),
)


class Trickle(io.RawIOBase):
    """A pipe that hands over a few bytes at a time, so that every token is cut somewhere."""

    def __init__(self, content, size):
        self.content, self.size = io.BytesIO(content), size

    def read(self, _size=-1):
        return self.content.read(self.size)


def read(content):
    return load(io.BytesIO(content.encode() if isinstance(content, str) else content))
