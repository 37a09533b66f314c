"""Telling whether a Parquet file is the shard that its name and its folder's manifest say.

A shard carries a stamp in its footer: its settings and its number. Older shards have none, and are
judged by their rows. Each `..._fault` function says what is wrong, or returns None.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ricochet_env.datasets.columns import PACKED_COLUMNS, to_batch
from ricochet_env.datasets.settings import MAX_COUNT, STATES, Settings
from ricochet_env.puzzles.deals import RAREST
from ricochet_env.rules import Puzzle

STAMP = b"ricochet-labels"
EVIDENCE = ("index", "kind", "length", *PACKED_COLUMNS)
"""The columns that `rows_fault` needs."""

_POSITION_KEYS = ("board", "robots", "goal", "rules")


def stamp(settings: Settings, shard: int) -> str:
    return json.dumps({"shard": shard, "settings": asdict(settings)})


def stamp_fault(text: bytes, settings: Settings, shard: int) -> str | None:
    try:
        found = json.loads(text)
        number, changes = found["shard"], Settings(**found["settings"]).differences(settings)
    except (ValueError, KeyError, TypeError):
        return "has a damaged stamp"
    if changes:
        return f"comes from another run ({changes})"
    return None if number == shard else f"holds shard {number}, not shard {shard}"


def rows_fault(table: pa.Table, settings: Settings, shard: int) -> str | None:
    starts, numbers = only_starts(table), settings.numbers(shard)
    found = starts["index"].to_pylist()
    # A length range leaves some of the user's own puzzles out.
    left_out = set(numbers) - set(found) if settings.variant is None and settings.has_range else set()
    if found != [number for number in numbers if number not in left_out]:
        return f"does not hold the puzzles {numbers[0]} to {numbers[-1]}, each once"
    lengths = starts["length"].drop_null().to_numpy()
    too_long = settings.max_length is not None and (lengths > settings.max_length).any()
    if too_long or (lengths < (settings.min_length or 0)).any():
        return "comes from another run (its lengths are out of range)"
    if not _has_right_states(table["kind"].to_pylist(), lengths, settings):
        return f"comes from another run (its states are not those of --states {settings.states})"
    if settings.variant is not None and not _was_dealt(starts, settings, numbers):
        return "comes from another run (the folder's seed, variant, split and rules deal other puzzles)"
    return None


def only_starts(table: pa.Table) -> pa.Table:
    return table.filter(pc.equal(table["kind"], "start"))


def _has_right_states(kinds: list[str], lengths: np.ndarray, settings: Settings) -> bool:
    on_paths = 0 if settings.states == "start" else np.maximum(lengths - 1, 0).sum()
    # A `near` row needs a second legal move, which only a dealt puzzle is sure to have.
    lacks_near = settings.states == "near" and settings.variant and lengths.any() and "near" not in kinds
    allowed = STATES[: STATES.index(settings.states) + 1]
    return set(kinds) <= set(allowed) and kinds.count("path") == on_paths and not lacks_near


def _was_dealt(starts: pa.Table, settings: Settings, numbers: range) -> bool:
    """Deals the shard again, without solving it."""
    stored, dealer = to_batch(starts), settings.dealer()
    if stored.grids.shape[1] != dealer.deck.grids.shape[1]:
        return False
    boards = {grid.tobytes() for grid in dealer.deck.grids}
    if not all(grid.tobytes() in boards for grid in stored.grids):
        return False
    # Under a length range each puzzle stems from an attempt of its own. One match proves the seed,
    # and labelling gives up unless it finds one within RAREST deals.
    for attempt in range(RAREST // len(numbers) + 1 if settings.has_range else 1):
        dealt = dealer.batch(settings.seed, len(numbers), attempt * MAX_COUNT + numbers[0])
        same = np.ones(len(numbers), bool)
        for field in ("cells", "goal", "goal_robot", "barriers_stop", "must_turn"):
            same &= (dealt.states[field] == stored.states[field]).reshape(len(numbers), -1).all(axis=1)
        grids = dealt.grids[dealt.states["board"][same]], stored.grids[stored.states["board"][same]]
        same[np.flatnonzero(same)] = np.equal(*grids).all(axis=1)
        if same.any() if settings.has_range else same.all():
            return True
    return False


def fingerprint(entries: Iterable[list[Any]]) -> tuple[int, str]:
    """How many puzzles there are, and a digest that ignores how their file was laid out."""
    digest, count = hashlib.sha256(), 0
    for entry in entries:
        count += 1
        digest.update(json.dumps(entry).encode())
    return count, digest.hexdigest()


def entry_of(puzzle: Puzzle) -> list[Any]:
    """What counts of one of the user's puzzles: its position and its ID."""
    return [puzzle.to_dict(), str(puzzle.metadata.get("id"))]


def stored_entries(table: pa.Table) -> dict[int, list[Any]]:
    """`entry_of` each puzzle of a shard, by its number, from the columns index, kind, id and puzzle."""
    entries = {}
    for row in only_starts(table).to_pylist():
        data = json.loads(row["puzzle"])
        name = data["id"] if isinstance(data.get("id"), str) else row["id"]  # The column escapes some text.
        entries[row["index"]] = [{key: data[key] for key in _POSITION_KEYS if key in data}, str(name)]
    return entries


def puzzles_fault(table: pa.Table, puzzles: Sequence[Puzzle], first: int) -> str | None:
    for number, entry in stored_entries(table).items():
        if entry != entry_of(puzzles[number - first]):
            return f"comes from another run (its puzzle {number} is not the one given)"
    return None
