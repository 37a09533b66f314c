"""From an environment's stored observations back to packed puzzles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ricochet_env.envs.goals import with_goal
from ricochet_env.observations import STATE_FIELDS, decode_planes
from ricochet_env.observations.encoder import Encoder, bounds
from ricochet_env.observations.integers import face_grids
from ricochet_env.rules import Batch, PuzzleError, RicochetError, check_batch
from ricochet_env.rules.state import ABSENT, STATE

_GOAL, _AXES, _MUST_TURN, _BOARD = map(STATE_FIELDS.index, ("goal_row", "red_axes", "must_turn", "board_NW"))


def decode(
    observations: Any, observation: str, grids: np.ndarray, rows: int, cols: int
) -> tuple[Batch, tuple[int, ...]]:
    """The puzzles, and the shape of the axes in front of each observation. `grids` are the boards at hand."""
    low, high = bounds(observation, rows, cols)
    parts = observations if isinstance(observations, Mapping) else {"observation": observations}
    parts = {name: np.asarray(part.cpu() if hasattr(part, "cpu") else part) for name, part in parts.items()}
    whole = parts.get("observation", np.empty(0))
    front = whole.shape[: whole.ndim - low.ndim]
    if whole.shape != (*front, *low.shape) or whole.dtype.kind not in "biuf":
        raise RicochetError(
            f"observations: expected numbers whose shape ends in {low.shape}, got {whole.shape}"
        )
    flat = whole.reshape(-1, *low.shape)
    if (
        (whole.dtype.kind == "f" and (flat != flat.round()).any())
        or flat.max(initial=0) > high.max()
        or flat.min(initial=0) < low.min()
    ):
        raise RicochetError(
            "observations: some numbers are none that this environment gives; were they normalised?"
        )
    try:
        if "desired_goal" in parts:
            goals = parts["desired_goal"].reshape(len(flat), -1)
            flat = with_goal({"observation": flat, "desired_goal": goals}, observation, rows)
        batch = (
            _from_state(flat.astype(np.int16, copy=False), grids, rows, cols)
            if observation == "state"
            else decode_planes(flat)
        )
        return check_batch(batch), front
    except (PuzzleError, ValueError, IndexError) as error:
        raise RicochetError(
            f"observations: one of them shows no puzzle of this environment ({error})"
        ) from None


def _from_state(fields: np.ndarray, grids: np.ndarray, rows: int, cols: int) -> Batch:
    states = np.zeros(len(fields), STATE)
    states["rows"], states["cols"] = rows, cols
    states["cells"] = np.maximum(fields[:, 0:_GOAL:2] * cols + fields[:, 1:_GOAL:2], ABSENT)
    states["goal"], states["goal_robot"] = (
        fields[:, _GOAL] * cols + fields[:, _GOAL + 1],
        fields[:, _GOAL + 2],
    )
    states["axes"] = fields[:, _AXES:_MUST_TURN]
    states["must_turn"], states["barriers_stop"] = fields[:, _MUST_TURN:_BOARD].T
    names = _as_keys(fields[:, _BOARD:])
    distinct = names[:1]
    if (names != distinct).any():
        distinct, states["board"] = np.unique(names, return_inverse=True)
    return Batch(_boards_named(distinct, grids, rows, cols), states)


def _boards_named(names: np.ndarray, grids: np.ndarray, rows: int, cols: int) -> np.ndarray:
    """A real board is named by its faces. Any other has a checksum, and must be among the grids."""
    faces, laid = names.view(np.int16).reshape(-1, 4), face_grids()
    found, is_real = np.empty((len(names), rows * cols), np.uint8), (faces < laid.shape[1]).all(axis=1)
    if is_real.any():
        found[is_real] = np.bitwise_or.reduce(laid[np.arange(4), faces[is_real]], axis=1)
    if not is_real.all():
        blanks = np.zeros(len(grids), STATE)
        blanks["board"], blanks["cols"] = np.arange(len(grids)), cols
        keys = _as_keys(Encoder("state", grids, rows, cols)(blanks)[:, _BOARD:])
        rows_of = dict(zip(keys.tolist(), range(len(grids)), strict=True))
        if not rows_of.keys() >= set(wanted := names[~is_real].tolist()):
            raise PuzzleError('its board is not at hand, and "state" has no walls: use "planes", or levels=N')
        found[~is_real] = grids[[rows_of[name] for name in wanted]]
    return found


def _as_keys(names: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(names).view(np.int64)[:, 0]
