"""DriftingDroids' game IDs, such as `0123+40+00112233+14`."""

import functools
import itertools
import re
from collections.abc import Sequence

from ricochet_env.formats.errors import FormatError
from ricochet_env.formats.planning import require_walls_only
from ricochet_env.rules import FACES, ROBOTS, Board, Cell, Puzzle
from ricochet_env.rules.board import STANDARD_SIDE, join_faces, lay_face
from ricochet_env.rules.errors import brief
from ricochet_env.rules.state import WALLS

_ID = re.compile(r"([0-9A-F]{4})\+([0-9A-F])([0-9A-F])\+((?:[0-9A-F]{2})*)\+([0-9A-F]{2})")
_VORTEX = 0xF


def read_id(text: str) -> Puzzle:
    found = _ID.fullmatch("".join(text.upper().split()))
    if not found:
        raise FormatError(f"expected a DriftingDroids ID, such as 0123+40+00112233+14; got {brief(text)}")
    count, robot, cells = int(found[2], 16), int(found[3], 16), bytes.fromhex(found[4])
    if len(cells) != count:
        raise FormatError(f"the ID announces {count} robots, and gives cells for {len(cells)}")
    board = board_of(tuple(int(digit, 16) for digit in found[1]))
    return numbered_puzzle(board, cells, None if robot == _VORTEX else robot, int(found[5], 16))


def numbered_puzzle(board: Board, cells: Sequence[int], robot: int | None, goal: int) -> Puzzle:
    """A puzzle from robots and cells by number. No robot is the vortex."""
    if not 1 <= len(cells) <= len(ROBOTS):
        raise FormatError(f"expected 1 to {len(ROBOTS)} robots, got {len(cells)}")
    if robot is not None and robot >= len(cells):
        raise FormatError(f"the goal is for robot {robot}, and the robots are 0 to {len(cells) - 1}")
    robots = {name: divmod(cell, board.cols) for name, cell in zip(ROBOTS, cells, strict=False)}
    return Puzzle(board, robots, ("any" if robot is None else ROBOTS[robot], divmod(goal, board.cols)))


@functools.lru_cache(maxsize=8192)
def board_of(numbers: tuple[int, ...]) -> Board:
    """The board of four face numbers. That program knows no barriers, and lets a mark repeat."""
    faces = [FACES[number] for number in numbers]
    joined = join_faces(faces)
    if len({face[0] for face in faces}) == 4 and not joined.barriers:
        return Board.from_faces(faces)
    return Board.build(joined.rows, joined.cols, joined.walls, targets=joined.targets)


def face_numbers(board: Board) -> tuple[int, ...] | None:
    """The faces that have this board's walls, if any do."""
    if board.faces:
        return tuple(map(FACES.index, board.faces))
    if (board.rows, board.cols) != (STANDARD_SIDE, STANDARD_SIDE):
        return None

    def fits(number: int, corner: int) -> bool:
        pairs = zip(lay_face(FACES[number], corner).grid, board.grid, strict=True)
        return not any(needed & WALLS & ~present for needed, present in pairs)

    fitting = [[number for number in range(len(FACES)) if fits(number, corner)] for corner in range(4)]
    # Every face fits a board full of walls. No board of faces has room for many more than its own.
    if any(len(numbers) > 4 for numbers in fitting):
        return None
    return next((each for each in itertools.product(*fitting) if board_of(each).grid == board.grid), None)


def robot_cells(puzzle: Puzzle) -> list[int]:
    """The cells of the robots, which that program knows only by their number."""
    require_walls_only(puzzle)
    if tuple(puzzle.robots) != ROBOTS[: len(puzzle.robots)]:
        raise FormatError(f"its robots are {', '.join(puzzle.robots)}, not the first of {', '.join(ROBOTS)}")
    return list(puzzle.cells[: len(puzzle.robots)])


def target_colors(board: Board) -> dict[Cell, str]:
    return {(target.row, target.col): target.color for target in board.targets}


def write_id(puzzle: Puzzle) -> str:
    cells, goal = robot_cells(puzzle), puzzle.goal
    numbers = face_numbers(puzzle.board)
    if numbers is None:
        raise FormatError("its board is not made of four real faces (a dump can hold it)")
    if target_colors(board_of(numbers)).get(goal.cell) != goal.robot:
        raise FormatError("its goal is not a target of that robot on the board (a dump can hold it)")
    faces = "".join(f"{number:X}" for number in numbers)
    robot = _VORTEX if goal.robot == "any" else ROBOTS.index(goal.robot)
    return f"{faces}+{len(cells)}{robot:X}+{bytes(cells).hex().upper()}+{puzzle.board.index(goal.cell):02X}\n"
