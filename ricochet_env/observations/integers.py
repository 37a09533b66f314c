"""The `"state"` observation: a few integers."""

import functools

import numpy as np

from ricochet_env.jit.compiling import kernel, subroutine
from ricochet_env.rules.board import FACES, STANDARD_SIDE, lay_face
from ricochet_env.rules.chance import scramble
from ricochet_env.rules.moves import ROBOTS
from ricochet_env.rules.state import ABSENT, ANY_ROBOT, BOTH_AXES, MAX_ROBOTS

STATE_FIELDS = (
    *(f"{robot}_{coordinate}" for robot in ROBOTS for coordinate in ("row", "col")),
    "goal_row",
    "goal_col",
    "goal_robot",
    *(f"{robot}_axes" for robot in ROBOTS),
    "must_turn",
    "barriers_stop",
    *(f"board_{corner}" for corner in ("NW", "NE", "SE", "SW")),
)
"""The name of each integer."""

UNNAMED = -1
"""Among the boards' names: not worked out yet."""

FACE_COUNT = len(FACES)
NAME_LIMIT = 128
_GOAL, _GOAL_ROBOT, _AXES, _MUST_TURN, _BARRIERS_STOP, _BOARD = map(
    STATE_FIELDS.index, ("goal_row", "goal_robot", "red_axes", "must_turn", "barriers_stop", "board_NW")
)


def state_bounds(rows: int, cols: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each integer."""
    low = np.zeros(len(STATE_FIELDS), np.int16)
    low[:_GOAL] = ABSENT
    places = [rows - 1, cols - 1] * (MAX_ROBOTS + 1)
    return low, np.array(
        [*places, ANY_ROBOT, *[BOTH_AXES] * MAX_ROBOTS, 1, 1, *[NAME_LIMIT - 1] * 4], np.int16
    )


@functools.cache
def cell_coordinates(rows: int, cols: int) -> np.ndarray:
    """int16 (cells + 1, 2): the row and column of cell `n - 1`, so that ABSENT has an entry too."""
    return np.array([(ABSENT, ABSENT), *np.ndindex(rows, cols)], np.int16)


@functools.cache
def face_grids() -> np.ndarray:
    """uint8 (corners, faces, cells): each face in each corner of an otherwise empty board."""
    grids = bytearray().join(lay_face(face, corner).grid for corner in range(4) for face in FACES)
    return np.frombuffer(grids, np.uint8).reshape(4, FACE_COUNT, -1)


@subroutine
def _find_faces(grid: np.ndarray, faces: np.ndarray, name: np.ndarray) -> bool:
    """Whether four faces make up this 16×16 grid. If so, `name` holds their numbers."""
    for corner in range(4):
        name[corner] = 0
        for face in range(FACE_COUNT):
            missing = np.uint8(0)
            for cell in range(len(grid)):
                missing = np.uint8(missing | faces[corner, face, cell] & ~grid[cell])
            if not missing:
                name[corner] = face
    for cell in range(len(grid)):
        joined = 0
        for corner in range(4):
            joined |= faces[corner, name[corner], cell]
        if joined != grid[cell]:
            return False
    return True


@subroutine
def _name_board(grid: np.ndarray, cols: int, faces: np.ndarray, name: np.ndarray) -> None:
    """Four numbers for a board: its faces, or else a checksum in the numbers that no face has."""
    if cols == STANDARD_SIDE and len(grid) == STANDARD_SIDE**2 and _find_faces(grid, faces, name):
        return
    checksum = np.uint64(0)
    for cell in range(len(grid)):
        checksum = scramble(checksum + np.uint64(grid[cell] + 1))
    for part in range(4):
        bits = np.int64(checksum >> np.uint64(16 * part)) & 0xFFFF
        name[part] = FACE_COUNT + bits % (NAME_LIMIT - FACE_COUNT)


@kernel
def write_integers(
    grids: np.ndarray,
    faces: np.ndarray,
    names: np.ndarray,
    coordinates: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, int16 (puzzles, fields). `names`, int16 (boards, 4), is filled as boards come up."""
    for index in range(len(states)):
        state, fields = states[index], out[index]
        board = np.uint32(state.board)  # Unsigned indices spare Numba's test for negative ones.
        if names[board, 0] == UNNAMED:
            _name_board(grids[board], state.cols, faces, names[board])
        for color in range(MAX_ROBOTS):
            place = np.uint16(state.cells[color] + 1)
            fields[2 * color], fields[2 * color + 1] = coordinates[place, 0], coordinates[place, 1]
            fields[_AXES + color] = state.axes[color]
        place = np.uint16(state.goal + 1)
        fields[_GOAL], fields[_GOAL + 1] = coordinates[place, 0], coordinates[place, 1]
        fields[_GOAL_ROBOT] = state.goal_robot
        fields[_MUST_TURN] = state.must_turn
        fields[_BARRIERS_STOP] = state.barriers_stop
        for corner in range(4):
            fields[_BOARD + corner] = names[board, corner]
