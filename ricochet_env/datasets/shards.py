"""Making one shard: a pure function of the settings and the shard's number, so any worker may run it."""

import base64
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ricochet_env.datasets.columns import Origins, schema_of, to_table
from ricochet_env.datasets.provenance import STAMP, stamp
from ricochet_env.datasets.rows import Rows, by_search, by_sweep, label_puzzles, stop_if_cancelled
from ricochet_env.datasets.settings import MAX_COUNT, Settings
from ricochet_env.puzzles import Source
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.ranges import LONG_PUZZLES_HINT, LengthRange
from ricochet_env.rules import Batch, Puzzle, RicochetError, pack
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.solver.jobs import NOT_FOUND
from ricochet_env.sweeps import Sweep, sweep
from ricochet_env.sweeps.sweeper import obstacle

# The rows of a sweep are alike, so they are stored in small groups, which a loader can mix with others.
_GROUP_ROWS, _GROUP_ROWS_WITH_MAPS = 4096, 512
_GROUPS_AT_ONCE = 4
_MOST_GOALS_TRIED = 300


class Job(NamedTuple):
    settings: Settings
    shard: int
    puzzles: Sequence[Puzzle] | None = None
    """The shard's part of the user's puzzles, or None to draw or deal them."""
    source: Source | None = None
    done: tuple[np.ndarray, Rows] | None = None
    """The numbers of the user's puzzles that have been labelled already, and their rows."""


def check_per_goal(puzzle: Puzzle) -> None:
    if reason := obstacle(puzzle):
        raise RicochetError(
            f"per_goal: cannot sweep {reason}. Leave per_goal out to label by search, which works under "
            "every rule, and gives each move's value with move_values"
        )


def make_shard(job: Job, cancelled: threading.Event | None = None) -> tuple[int, bytes]:
    """The shard's number, and the content of its Parquet file."""
    settings, maker = job.settings, _ShardMaker(job, cancelled)
    if settings.per_goal or isinstance(job.source, SweepSource):
        tables, group_rows = maker.swept_tables(), maker.group_rows
    else:
        tables, group_rows = iter([maker.searched_table()]), None
    file, waiting = pa.BufferOutputStream(), [next(tables)]
    with _writer(file, waiting[0].schema) as writer:
        for table in tables:
            if sum(map(len, waiting)) >= maker.group_rows:
                _write(writer, waiting, group_rows)
                waiting = []
            waiting.append(table)
        _write(writer, waiting, group_rows)
        # Readers get plain columns, and not our dictionaries. The stamp is outside of their schema, so an
        # edited copy loses it.
        schema = base64.b64encode(schema_of(settings).serialize())
        writer.add_key_value_metadata({b"ARROW:schema": schema, STAMP: stamp(settings, job.shard)})
    return job.shard, bytes(file.getvalue())


def _writer(file: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    lists = [f"{field.name}.list.element" for field in schema if pa.types.is_list(field.type)]
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        use_dictionary=[name for name in [*schema.names, *lists] if name not in ("index", "puzzle")],
        column_encoding={"index": "DELTA_BINARY_PACKED"},
        write_statistics=["index", "length"],
        write_page_checksum=True,
        store_schema=False,
    )


def _write(writer: pq.ParquetWriter, tables: list[pa.Table], group_rows: int | None) -> None:
    table = pa.concat_tables(tables).combine_chunks()
    groups = max(1, len(table) // group_rows) if group_rows else 1
    writer.write_table(table, max(1, -(-len(table) // groups)))


class _ShardMaker:
    def __init__(self, job: Job, cancelled: threading.Event | None) -> None:
        self.job, self.settings, self.cancelled = job, job.settings, cancelled
        numbers = job.settings.numbers(job.shard)
        self.numbers = np.arange(numbers.start, numbers.stop)
        self.group_rows = _GROUP_ROWS_WITH_MAPS if job.settings.what_if else _GROUP_ROWS

    def searched_table(self) -> pa.Table:
        job, settings, numbers = self.job, self.settings, self.numbers
        is_dealt = settings.variant is not None
        if job.source is None:
            puzzles = list(job.puzzles or ())
        elif is_dealt:
            puzzles = self.deal(job.source)
        else:
            puzzles = job.source.draw(self.tickets(job.source, numbers)).puzzles()
        left = ~np.isin(numbers, job.done[0] if job.done else [])
        search = by_search(settings, self.cancelled)
        rows = label_puzzles(settings, search, pack(puzzles).take(left), numbers[left], sift=not is_dealt)
        if job.done:
            rows = Rows.join([rows, job.done[1]]).in_order()
        return to_table(rows, Origins(puzzles, rows.number - numbers[0]), settings)

    def deal(self, deals: Source) -> list[Puzzle]:
        """Each number's puzzle, dealt again from a stream of its own until it is in range."""

        def retry(tickets: np.ndarray, tries: np.ndarray) -> np.ndarray:
            stop_if_cancelled(self.cancelled)
            return tickets + tries * np.uint64(MAX_COUNT)

        settings, tickets = self.settings, self.tickets(deals, self.numbers)
        if settings.has_range:
            deals = deals.changed(effort=settings.effort, keeps_unproved=True)
            drawn = deals.within(settings.min_length, settings.max_length).seek(tickets, retry)[0]
        else:
            drawn = deals.draw(tickets)
        return drawn._replace(lengths=np.full(len(tickets), NOT_FOUND)).puzzles()  # The columns have them.

    def tickets(self, source: Source, numbers: np.ndarray) -> np.ndarray:
        return source.key(self.settings.seed) + numbers.astype(np.uint64)

    def swept_tables(self) -> Iterator[pa.Table]:
        source = self.job.source
        if self.settings.per_goal:
            for goal in self.settings.goals(self.job.shard):
                yield from self.goal_tables(goal, self.settings.per_goal)
        elif isinstance(source, SweepSource):
            drawn = source.draw(self.tickets(source, self.numbers))
            (origin,) = drawn.take(np.arange(1)).puzzles()
            yield from self.tables(source.swept, origin, drawn.batch, self.numbers)

    def goal_tables(self, goal: int, per_goal: int) -> Iterator[pa.Table]:
        """The rows of one goal. Its sweep is freed when they end, before the next one is made."""
        settings = self.settings
        numbers = np.arange(goal * per_goal, min((goal + 1) * per_goal, settings.count))
        wanted = LengthRange(settings.min_length, settings.max_length)
        shortest = wanted.min_length or min(1, wanted.longest)
        swept, origin = self.sweep_goal(goal, shortest)
        batch = pack([origin])
        if len(swept.counts) <= shortest:
            states, numbers = batch.states[:0], numbers[:0]
        elif settings.spread:
            seed = int(seed_key(settings.seed, "goal", goal))
            states = swept.spread(shortest, wanted.longest, len(numbers), seed)
        else:
            tickets = seed_key(settings.seed, "per goal") + numbers.astype(np.uint64)
            states = swept.between(shortest, wanted.longest, scramble(tickets))[0]
        states["barriers_stop"] = batch.states["barriers_stop"][0]
        yield from self.tables(swept, origin, Batch(batch.grids, states), numbers)

    def sweep_goal(self, goal: int, shortest: int) -> tuple[Sweep, Puzzle]:
        """A goal's sweep and its puzzle. An endless source gives another if no position is long enough."""
        source = self.job.source
        for attempt in range(_MOST_GOALS_TRIED):
            stop_if_cancelled(self.cancelled)
            if source is None:
                puzzle = (self.job.puzzles or ())[goal - self.settings.goals(self.job.shard).start]
            else:
                ticket = self.tickets(source, np.array([goal + attempt * MAX_COUNT]))
                (puzzle,) = source.draw(ticket).puzzles()
            check_per_goal(puzzle)
            swept = source.swept if isinstance(source, SweepSource) else sweep(puzzle, progress=False)
            if source is None or len(swept.counts) > shortest:
                return swept, puzzle
            del swept  # Two at once would take twice the memory.
        raise RicochetError(
            f"min_length: none of {_MOST_GOALS_TRIED} goals has a position of {shortest} moves. "
            + LONG_PUZZLES_HINT
        )

    def tables(self, swept: Sweep, origin: Puzzle, batch: Batch, numbers: np.ndarray) -> Iterator[pa.Table]:
        """The rows of some starts, a few at a time. There is always a table, even if it is empty."""
        label, size = by_sweep(self.settings, swept), _GROUPS_AT_ONCE * self.group_rows
        if self.settings.states != "start":  # Each start brings up to two rows a move.
            size = max(1, 2 * size // (swept.longest or 1))
        for first in range(0, max(1, batch.size), size):
            stop_if_cancelled(self.cancelled)
            part = Batch(batch.grids, batch.states[first : first + size])
            rows = label_puzzles(self.settings, label, part, numbers[first : first + size], sift=False)
            origins = Origins([origin], np.zeros(len(rows.number), np.int64))
            yield to_table(rows, origins, self.settings, from_sweep=True)
