"""The columns of a shard, to and from arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ricochet_env.rules import MOVES, Batch
from ricochet_env.rules.batches import stack_grids, with_checksums
from ricochet_env.rules.play import mask_bits
from ricochet_env.rules.state import MAX_ROBOTS, STATE
from ricochet_env.solver import OPTIMAL, STATUSES, UNSOLVABLE, Labels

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

SCHEMA = pa.schema(
    [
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
    ]
)


class Rows(NamedTuple):
    """A shard in memory. Every field has one item per row."""

    index: np.ndarray  # type: ignore[assignment]
    id: list[str | None]
    kind: list[str]
    step: np.ndarray
    puzzle: list[str]
    grid: list[bytes]
    states: np.ndarray
    labels: Labels


def to_parquet(rows: Rows) -> bytes:
    labels = rows.labels
    known = labels.status == OPTIMAL
    mask = np.where(known, labels.first_moves, 0).astype(np.uint32)
    columns = rows._asdict() | {
        "status": [STATUSES[status] for status in labels.status],
        "length": pa.array(labels.length, mask=~known),
        "lower_bound": pa.array(labels.lower_bound, mask=labels.status == UNSOLVABLE),
        "solution": _move_lists(np.where(known[:, None], labels.moves, -1)),
        "optimal_moves": _move_lists(np.where(mask_bits(mask), np.arange(len(MOVES)), -1)),
        "optimal_mask": mask,
    }
    for field, (name, _) in _STATE_COLUMNS.items():
        values = np.ascontiguousarray(rows.states[field])
        lists = values.ndim > 1
        columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), MAX_ROBOTS) if lists else values
    file = pa.BufferOutputStream()
    table = pa.table({name: columns[name] for name in SCHEMA.names}).cast(SCHEMA)
    pq.write_table(table, file, compression="zstd", write_page_checksum=True)
    return bytes(file.getvalue())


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


def _move_lists(codes: np.ndarray) -> pa.ListArray:
    """Each row's non-negative move codes, as names."""
    offsets = np.concatenate([[0], np.cumsum((codes >= 0).sum(axis=1))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(map(str, MOVES)).take(codes[codes >= 0]))
