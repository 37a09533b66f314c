"""The generated 8×8 boards of the Mini variant."""

import hashlib
import itertools
import json
from importlib import resources

from ricochet_env.rules.board import Board, Target, Wall

MINI_SIDE = 8
MINI_BOARDS = 2000

_TARGETS = (("red", "circle"), ("green", "triangle"), ("red", "square"), ("green", "hexagon"))
_CORNERS = ("NE", "SE", "SW", "NW")


def mini_board(number: int) -> Board:
    """A real board in small: four targets in walled corners that do not touch, and a wall on each edge."""
    noise = iter(hashlib.shake_128(f"mini:{number}".encode()).digest(16))
    last = MINI_SIDE - 1
    north, east, south, west = (1 + next(noise) % (last - 2) for _ in range(4))
    walls = [Wall(0, north, "E"), Wall(east, last, "S"), Wall(last, south, "E"), Wall(west, 0, "S")]
    free = [(row, col) for row in range(1, last) for col in range(1, last)]
    targets = []
    for color, symbol in _TARGETS:
        row, col = free[next(noise) % len(free)]
        free = [(r, c) for r, c in free if abs(r - row) > 1 or abs(c - col) > 1]
        walls.append(Wall(row, col, _CORNERS[next(noise) % 4]))
        targets.append(Target(row, col, color, symbol))
    return Board.build(MINI_SIDE, MINI_SIDE, walls, (), targets)


def rejected_numbers() -> set[int]:
    """The boards on which some position cannot be solved. A test checks the list by exhaustion."""
    return set(json.loads(resources.files("ricochet_env.rules").joinpath("mini_rejected.json").read_bytes()))


def mini_numbers() -> list[int]:
    rejected = rejected_numbers()
    return list(itertools.islice((n for n in itertools.count() if n not in rejected), MINI_BOARDS))
