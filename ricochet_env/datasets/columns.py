"""The columns of a shard, to and from arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ricochet_env.datasets.rows import START, Rows
from ricochet_env.datasets.settings import STATES, Settings
from ricochet_env.formats.json_text import strict_json
from ricochet_env.rules import MOVES, ROBOTS, Batch, Puzzle
from ricochet_env.rules.batches import stack_grids, with_checksums
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.play import mask_bits
from ricochet_env.rules.state import ABSENT, MAX_SIDE, STATE
from ricochet_env.solver import OPTIMAL, STATUSES, UNSOLVABLE

# The stored name and type of each field of a packed state but its board and that board's checksum.
_STATE_COLUMNS = {
    "rows": ("rows", pa.uint8()),
    "cols": ("cols", pa.uint8()),
    "cells": ("robot_cells", pa.list_(pa.int16())),
    "axes": ("robot_axes", pa.list_(pa.uint8())),
    "goal": ("goal_cell", pa.int16()),
    "goal_robot": ("goal_robot", pa.uint8()),
    "barriers_stop": ("barriers_stop", pa.bool_()),
    "must_turn": ("must_turn", pa.bool_()),
}
PACKED_COLUMNS = ("grid", *(name for name, _ in _STATE_COLUMNS.values()))
OPTIONAL_COLUMNS = ("move_values", "what_if")
"""A folder has each if its setting of the same name is on."""

_USUAL_COLUMNS = (
    ("index", pa.int64()),
    ("id", pa.string()),
    ("kind", pa.string()),
    ("step", pa.int32()),
    ("puzzle", pa.string()),
    ("status", pa.string()),
    ("length", pa.int32()),
    ("lower_bound", pa.int32()),
    ("solution", pa.list_(pa.string())),
    ("optimal_moves", pa.list_(pa.string())),
    ("optimal_mask", pa.uint32()),
    ("grid", pa.binary()),
    *_STATE_COLUMNS.values(),
)
_MOVE_NAMES = pa.array(map(str, MOVES))
# Each robot's part of the JSON, by row and column.
_ROBOT_TEXTS = [
    pa.array([f'"{name}":[{row},{col}]' for row, col in np.ndindex(MAX_SIDE, MAX_SIDE)]) for name in ROBOTS
]


class Origins(NamedTuple):
    """The puzzles that some rows stem from, for what a packed state does not hold."""

    puzzles: Sequence[Puzzle]
    of_row: np.ndarray
    """Each row's index into `puzzles`."""


def optional_columns(settings: Settings) -> list[str]:
    return [name for name in OPTIONAL_COLUMNS if getattr(settings, name)]


def schema_of(settings: Settings) -> pa.Schema:
    return pa.schema(
        [*_USUAL_COLUMNS, *((name, pa.list_(pa.int16())) for name in optional_columns(settings))]
    )


def to_table(rows: Rows, origins: Origins, settings: Settings, *, from_sweep: bool = False) -> pa.Table:
    """The columns of `schema_of`, but with dictionaries for repeated values, which spares writing them out.

    The starts `from_sweep` are not their origin itself, and have their length as their only metadata.
    """
    known = rows.status == OPTIMAL
    if from_sweep:
        ids, openings = (
            pa.nulls(1, pa.string()),
            [f'{{"length":{n},' for n in range(rows.bound.max(initial=0) + 1)],
        )
    else:
        ids, openings = (
            pa.array(map(_id_of, origins.puzzles), pa.string()),
            list(map(_opening, origins.puzzles)),
        )
    # Only a start has metadata. The others take the bare opening at the end.
    which = np.where(rows.kind == START, rows.bound if from_sweep else origins.of_row, len(openings))
    masks, mask_of_row = np.unique(rows.optimal_mask, return_inverse=True)
    optimal_moves = _move_lists(np.where(mask_bits(masks), np.arange(len(MOVES)), -1)).take(mask_of_row)
    grids = pa.array([puzzle.board.grid for puzzle in origins.puzzles], pa.binary()).dictionary_encode()
    columns = {
        "index": rows.number,
        "id": ids.take(origins.of_row),
        "kind": _named(rows.kind, pa.array(STATES)),
        "step": rows.step,
        "puzzle": _puzzle_texts(rows.states, origins, pa.array([*openings, "{"]).take(which)),
        "status": _named(rows.status, pa.array(STATUSES)),
        "length": pa.array(rows.bound, mask=~known),
        "lower_bound": pa.array(rows.bound, mask=rows.status == UNSOLVABLE),
        "solution": _move_lists(rows.plans),
        "optimal_moves": optimal_moves,
        "optimal_mask": rows.optimal_mask,
        "grid": grids.take(origins.of_row),
    }
    for field, (name, kind) in _STATE_COLUMNS.items():
        values = np.ascontiguousarray(rows.states[field])
        columns[name] = _lists(values) if pa.types.is_list(kind) else values
    return pa.table(columns | {name: _lists(getattr(rows, name)) for name in optional_columns(settings)})


def to_batch(table: pa.Table) -> Batch:
    """The packed states of one or more rows."""
    grids = table["grid"].combine_chunks().dictionary_encode()
    states = np.zeros(len(table), STATE)
    states["board"] = grids.indices.to_numpy()
    for field, (name, kind) in _STATE_COLUMNS.items():
        column = table[name].combine_chunks()
        values = column.flatten() if pa.types.is_list(kind) else column
        states[field] = values.to_numpy(zero_copy_only=False).reshape(states[field].shape)
    return with_checksums(stack_grids(grids.dictionary.to_pylist()), states)


def _named(codes: np.ndarray, names: pa.Array) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int8), names, safe=False)


def _lists(values: np.ndarray) -> pa.ListArray:
    offsets = values.shape[1] * np.arange(len(values) + 1)
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values.ravel())


def _move_lists(codes: np.ndarray) -> pa.ListArray:
    """Each row's non-negative move codes, as names."""
    offsets = np.concatenate([[0], np.cumsum((codes >= 0).sum(axis=1))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, _named(codes[codes >= 0], _MOVE_NAMES))


def _puzzle_texts(states: np.ndarray, origins: Origins, openings: pa.Array) -> pa.Array:
    """Each state's JSON. Rows with one origin and the same used axes differ only in their robots."""
    if not len(states):
        return openings
    keys = origins.of_row
    if states["must_turn"].any():
        keys = np.ravel_multi_index((keys, *states["axes"].T), (len(origins.puzzles), *[4] * len(ROBOTS)))
    _, examples, alike = np.unique(keys, return_index=True, return_inverse=True)
    heads, tails = [], []
    for row in examples.tolist():
        puzzle = origins.puzzles[origins.of_row[row]]
        data = (puzzle_of(states[row], puzzle.board) if puzzle.rules.must_turn else puzzle).to_dict()
        head, tail = _compact(data | {"robots": {}})[1:].split('"robots":{')
        heads.append(head + '"robots":{')
        tails.append(tail)
    each_robot = []
    for cells, texts in zip(states["cells"].T, _ROBOT_TEXTS, strict=True):
        if not (absent := cells == ABSENT).all():
            places = cells + cells // states["cols"] * (MAX_SIDE - states["cols"])
            each_robot.append(texts.take(pa.array(places, mask=absent)))
    robots = pc.binary_join_element_wise(*each_robot, ",", null_handling="skip")
    before, after = (texts[0] if len(texts) == 1 else pa.array(texts).take(alike) for texts in (heads, tails))
    return pc.binary_join_element_wise(openings, before, robots, after, "")


def _opening(puzzle: Puzzle) -> str:
    """A puzzle's JSON, up to its board."""
    kept = {
        key: value
        for key, value in puzzle.metadata.items()
        if key not in ("board", "robots", "goal", "rules")
    }
    text = _compact(kept)[:-1] if kept else "{"
    return text if text == "{" else text + ","  # JSON may hold none of its keys.


def _compact(data: dict[str, Any]) -> str:
    return strict_json(data, separators=(",", ":"), default=str, skipkeys=True)


def _id_of(puzzle: Puzzle) -> str | None:
    name = puzzle.metadata.get("id")
    return None if name is None else str(name).encode(errors="backslashreplace").decode()
