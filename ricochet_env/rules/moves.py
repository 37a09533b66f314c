"""The names of robots and directions, and moves."""

from typing import NamedTuple

from ricochet_env.rules.errors import PuzzleError, brief

ROBOTS = ("red", "green", "blue", "yellow", "silver")
DIRECTIONS = ("N", "E", "S", "W")


class Move(NamedTuple):
    """A robot and the direction in which it sets off. `str(move)` is `"red:N"`."""

    robot: str
    direction: str

    def __str__(self) -> str:
        return f"{self.robot}:{self.direction}"

    @property
    def code(self) -> int:
        """4 × colour + direction. It is the action number too when no earlier colour is absent."""
        return 4 * ROBOTS.index(self.robot) + DIRECTIONS.index(self.direction)

    @staticmethod
    def parse(move: "Move | str") -> "Move":
        """Read `"red:N"`, in any letter case."""
        found = _BY_TEXT.get(str(move).replace(" ", "").lower()) if isinstance(move, Move | str) else None
        if found is None:
            raise PuzzleError(
                f"move: expected robot:direction, such as 'red:N', with a robot of {', '.join(ROBOTS)} "
                f"and a direction of N, E, S, W; got {brief(move)}"
            )
        return found


MOVES = tuple(Move(robot, direction) for robot in ROBOTS for direction in DIRECTIONS)
"""Every move, by its code."""

MOVE_CODES = len(MOVES)

_BY_TEXT = {str(move).lower(): move for move in MOVES}
