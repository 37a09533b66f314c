"""From an environment's stored observations back to packed puzzles."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ricochet_env.envs.goals import with_goal
from ricochet_env.observations import STATE_FIELDS, decode_planes
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.observations.integers import FACE_COUNT, face_grids
from ricochet_env.rules import Batch, PuzzleError, RicochetError, check_batch
from ricochet_env.rules.state import ABSENT, STATE

_GOAL, _AXES, _MUST_TURN, _BOARD = map(STATE_FIELDS.index, ("goal_row", "red_axes", "must_turn", "board_NW"))


class KnownBoards(NamedTuple):
    """What tells the walls of a `"state"` that has only a checksum of them."""

    current: Batch
    """The states in play. Their own observations need no checksum."""
    ever_held: Callable[[], np.ndarray]
    """Gives the grid of every board that it may show."""


def as_numpy(values: Any) -> np.ndarray:
    """An array of NumPy, JAX or torch: on any device, with a gradient, or in bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def decode(
    observations: Any, observation: str, rows: int, cols: int, known: KnownBoards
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
    # A column beyond its own bound would pass for a cell of the next row. A plane only marks cells.
    axis, low, high = (0, low, high) if observation == "state" else (None, low.min(), high.max())
    if (
        (whole.dtype.kind == "f" and (flat != flat.round()).any())
        or (flat.max(axis=axis, initial=0) > high).any()
        or (flat.min(axis=axis, initial=0) < low).any()
    ):
        raise RicochetError(
            "observations: some numbers are none that this environment gives; were they normalised?"
        )
    try:
        if "desired_goal" in parts:
            goals = parts["desired_goal"].reshape(len(flat), -1)
            flat = with_goal({"observation": flat, "desired_goal": goals}, observation, rows)
        batch = (
            _from_state(flat.astype(np.int16, copy=False), rows, cols, known)
            if observation == "state"
            else decode_planes(flat)
        )
        return check_batch(batch), front
    except (PuzzleError, ValueError, IndexError) as error:
        raise RicochetError(
            f"observations: one of them shows no puzzle of this environment ({error})"
        ) from None


def _from_state(fields: np.ndarray, rows: int, cols: int, known: KnownBoards) -> Batch:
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
    if (grids := _boards_named(distinct, known, rows, cols)) is not None:
        return Batch(grids, states)
    current = known.current
    if np.array_equal(fields, Encoder("state", current.grids, rows, cols)(current.states)):
        return Batch(current.grids, current.states.copy())
    raise PuzzleError(
        '"state" has only a checksum of the walls, and its board is not at hand, or shares that with '
        'another: use "planes"'
    )


def _boards_named(names: np.ndarray, known: KnownBoards, rows: int, cols: int) -> np.ndarray | None:
    """A real board is named by its faces. Any other has a checksum, which must be of just one known board."""
    faces = names.view(np.int16).reshape(-1, 4)
    found, is_real = np.empty((len(names), rows * cols), np.uint8), (faces < FACE_COUNT).all(axis=1)
    if is_real.any():
        found[is_real] = np.bitwise_or.reduce(face_grids()[np.arange(4), faces[is_real]], axis=1)
    if is_real.all():
        return found
    grids = known.ever_held()
    blanks = np.zeros(len(grids), STATE)
    blanks["board"], blanks["cols"] = np.arange(len(grids)), cols
    keys = _as_keys(Encoder("state", grids, rows, cols)(blanks)[:, _BOARD:])
    rows_of = dict(zip(keys.tolist(), range(len(grids)), strict=True))
    # Each grid is held against the one that its checksum would give.
    for shared in keys[(grids != grids[[rows_of[key] for key in keys.tolist()]]).any(axis=1)].tolist():
        rows_of.pop(shared, None)
    if not rows_of.keys() >= set(wanted := names[~is_real].tolist()):
        return None
    found[~is_real] = grids[[rows_of[name] for name in wanted]]
    return found


def _as_keys(names: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(names).view(np.int64)[:, 0]
