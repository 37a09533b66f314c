"""Reading a label folder."""

import json
import os
from collections.abc import Iterator, Sequence

import pyarrow as pa

from ricochet_env.datasets.columns import OPTIONAL_COLUMNS, schema_of
from ricochet_env.datasets.folder import open_folder
from ricochet_env.datasets.provenance import only_starts
from ricochet_env.rules import Puzzle, RicochetError, checks

_LABELS = ("status", "length", "lower_bound", "solution")


def read_labels(folder: str | os.PathLike[str], columns: Sequence[str] | None = None) -> pa.Table:
    """All rows as one Arrow table. Unlike a plain Parquet reader, it refuses missing and foreign shards."""
    opened = open_folder(folder)
    if columns is not None:
        stored, columns = schema_of(opened.settings).names, list(checks.items("columns", columns))
        if missing := [name for name in OPTIONAL_COLUMNS if name in columns and name not in stored]:
            raise RicochetError(f"columns: {folder} was labelled without {missing[0]}")
        columns = [checks.choice("columns", name, stored) for name in columns]
    return pa.concat_tables(opened.read_shard(shard, columns) for shard in range(opened.settings.shards))


def iter_labelled(folder: str | os.PathLike[str]) -> Iterator[Puzzle]:
    """A folder's puzzles, with `status`, `length`, `lower_bound` and `solution` in their metadata."""
    opened = open_folder(folder)
    for shard in range(opened.settings.shards):
        for table in opened.read_groups(shard, ["kind", "puzzle", *_LABELS]):
            for row in only_starts(table).to_pylist():
                yield Puzzle.from_dict(json.loads(row["puzzle"]) | {key: row[key] for key in _LABELS})
