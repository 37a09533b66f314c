"""From an environment's stored observations back to packed puzzles."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.envs.goals import with_goal
from ricochet_env.observations import STATE_FIELDS, decode_planes
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.observations.integers import face_grids
from ricochet_env.rules import Batch, PuzzleError, RicochetError, check_batch
from ricochet_env.rules.state import ABSENT, STATE

_GOAL, _AXES, _MUST_TURN, _BOARD = map(STATE_FIELDS.index, ("goal_row", "red_axes", "must_turn", "board_NW"))


class KnownBoards(NamedTuple):
    """What tells the walls of a `"state"` that has only a checksum of them."""

    grids: np.ndarray
    """Every board that it may show."""
    current: Batch
    """The states in play. Their own observations need no checksum."""


def as_numpy(values: Any) -> np.ndarray:
    """An array of NumPy, JAX or torch: on any device, with a gradient, or in bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def decode(
    observations: Any, observation: str, rows: int, cols: int, known_boards: Callable[[], KnownBoards]
) -> tuple[Batch, tuple[int, ...]]:
    """The puzzles, and the shape of the axes in front of each observation."""
    low, high = bounds(observation, rows, cols)
    parts = observations if isinstance(observations, Mapping) else {"observation": observations}
    parts = {name: as_numpy(part) for name, part in parts.items()}
    whole = parts.get("observation", np.empty(0))
    front = whole.shape[: whole.ndim - low.ndim]
    if whole.shape != (*front, *low.shape) or whole.dtype.kind not in "biuf":
        raise RicochetError(
            f"observations: expected numbers whose shape ends in {low.shape}, got {whole.shape}"
        )
    flat = whole.reshape(-1, *low.shape)
    if (
        (whole.dtype.kind == "f" and (flat != flat.round()).any())
        or (flat.max(axis=0, initial=0) > high).any()
        or (flat.min(axis=0, initial=0) < low).any()
    ):
        raise RicochetError(
            "observations: some numbers are none that this environment gives; were they normalised?"
        )
    try:
        if "desired_goal" in parts:
            goals = parts["desired_goal"].reshape(len(flat), -1)
            flat = with_goal({"observation": flat, "desired_goal": goals}, observation, rows)
        batch = (
            _from_state(flat.astype(np.int16, copy=False), rows, cols, known_boards)
            if observation == "state"
            else decode_planes(flat)
        )
        return check_batch(batch), front
    except (PuzzleError, ValueError, IndexError) as error:
        raise RicochetError(
            f"observations: one of them shows no puzzle of this environment ({error})"
        ) from None


def _from_state(fields: np.ndarray, rows: int, cols: int, known_boards: Callable[[], KnownBoards]) -> Batch:
    robot_rows, robot_cols = fields[:, 0:_GOAL:2], fields[:, 1:_GOAL:2]
    if ((robot_rows == ABSENT) != (robot_cols == ABSENT)).any():
        raise PuzzleError("a robot has a row and no column, or a column and no row")
    states = np.zeros(len(fields), STATE)
    states["rows"], states["cols"] = rows, cols
    states["cells"] = np.maximum(robot_rows * cols + robot_cols, ABSENT)
    states["goal"] = fields[:, _GOAL] * cols + fields[:, _GOAL + 1]
    states["goal_robot"] = fields[:, _GOAL + 2]
    states["axes"] = fields[:, _AXES:_MUST_TURN]
    states["must_turn"], states["barriers_stop"] = fields[:, _MUST_TURN:_BOARD].T
    names = _as_keys(fields[:, _BOARD:])
    distinct = names[:1]
    if (names != distinct).any():
        distinct, states["board"] = np.unique(names, return_inverse=True)

    # A real board is named by its faces, and any other by a checksum.
    faces, laid = distinct.view(np.int16).reshape(-1, 4), face_grids()
    grids, is_named = np.zeros((len(distinct), rows * cols), np.uint8), (faces < laid.shape[1]).all(axis=1)
    if is_named.any():
        grids[is_named] = np.bitwise_or.reduce(laid[np.arange(4), faces[is_named]], axis=1)
    if is_named.all():
        return Batch(grids, states)
    known = known_boards()
    by_checksum = _by_checksum(known.grids, rows, cols)
    for board in np.flatnonzero(~is_named):
        if len(matches := by_checksum.get(int(distinct[board]), ())) == 1:
            grids[board], is_named[board] = np.frombuffer(min(matches), np.uint8), True
    if len(doubtful := np.flatnonzero(~is_named[states["board"]])):
        states["board"][doubtful] = len(grids) + np.arange(len(doubtful))
        grids = np.concatenate([grids, _boards_in_play(fields[doubtful], known.current, rows, cols)])
    return Batch(grids, states)


def _by_checksum(grids: np.ndarray, rows: int, cols: int) -> dict[int, set[bytes]]:
    blanks = np.zeros(len(grids), STATE)
    blanks["board"], blanks["cols"] = np.arange(len(grids)), cols
    keys = _as_keys(Encoder("state", grids, rows, cols)(blanks)[:, _BOARD:])
    found: dict[int, set[bytes]] = {}
    for key, grid in zip(keys.tolist(), grids, strict=True):
        found.setdefault(key, set()).add(grid.tobytes())
    return found


def _boards_in_play(fields: np.ndarray, current: Batch, rows: int, cols: int) -> np.ndarray:
    """The grid of each observation, which must be that of a state in play."""
    shown = Encoder("state", current.grids, rows, cols)(current.states)
    boards = dict(zip(map(bytes, shown), current.states["board"].tolist(), strict=True))
    try:
        return current.grids[[boards[bytes(row)] for row in fields]]
    except KeyError:
        raise PuzzleError(
            '"state" has only a checksum of the walls, and its board is not at hand, or shares that with '
            'another: use "planes"'
        ) from None


def _as_keys(names: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(names).view(np.int64)[:, 0]
