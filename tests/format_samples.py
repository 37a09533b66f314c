"""One small puzzle, typed out in other tools' formats, and ways to read text."""

import io

from ricochet_env import Puzzle, load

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


class Trickle(io.RawIOBase):
    """A pipe that hands over a few bytes at a time, so that every token is cut somewhere."""

    def __init__(self, content, size):
        self.content, self.size = io.BytesIO(content), size

    def read(self, _size=-1):
        return self.content.read(self.size)


def read(content):
    return load(io.BytesIO(content.encode() if isinstance(content, str) else content))
