"""Filling a label folder."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from ricochet_env.datasets.cluster import run_on_ray
from ricochet_env.datasets.folder import Folder, ShardError, claim_folder, set_aside
from ricochet_env.datasets.provenance import entry_of, fingerprint
from ricochet_env.datasets.settings import DEFAULT_EFFORT, DEFAULT_SHARD_SIZE, MAX_COUNT, Settings
from ricochet_env.datasets.shards import Job, make_shard
from ricochet_env.datasets.threads import run_on_threads
from ricochet_env.extras import require_extra
from ricochet_env.files import write_atomically
from ricochet_env.puzzles import PuzzleList, Source
from ricochet_env.puzzles.deals import Deals
from ricochet_env.puzzles.opening import PuzzleSource, open_puzzles
from ricochet_env.puzzles.reading import shipped_name
from ricochet_env.puzzles.suites import POOLS
from ricochet_env.rules import RicochetError, checks
from ricochet_env.solver import STATUSES

MAX_WORKERS = 1024
_PUZZLES_THAT_NAME_A_SOURCE = 32


def label(
    out: str | os.PathLike[str],
    count: int | None = None,
    *,
    seed: int = 0,
    variant: str | None = None,
    split: str | None = None,
    barriers: str | None = None,
    must_turn: bool | None = None,
    puzzles: PuzzleSource | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    states: str = "start",
    effort: int = DEFAULT_EFFORT,
    shard_size: int = DEFAULT_SHARD_SIZE,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> dict[str, int]:
    """Write puzzles and their optimal moves as Parquet shards. Called again, it does only what is missing.

    Args:
        out: A new or empty folder, or one that the same settings left unfinished.
        count: How many puzzles to deal or draw; of a list of `puzzles`, how many to take (default: all).
        seed: Decides the deals and the `near` states.
        variant: What to deal (default: classic).
        split: Only puzzles on these boards. Deals and generators default to train; a test suite needs test.
        barriers: The barrier rule, if not the puzzles' own.
        must_turn: The turning rule, if not the puzzles' own.
        puzzles: Anything that an environment's `puzzles=` takes, to label instead of dealing.
        min_length: Keep only puzzles with at least this optimum.
        max_length: Keep only puzzles with at most this optimum.
        states: `"path"` adds the states along the solution; `"near"` also one state beside each of its moves.
        effort: The search steps allowed per state. A state that needs more gets the status `limit`.
        shard_size: Puzzles per file.
        workers: Shards made at once (default: one per core). It has no effect on the rows.
        ray: The address of a Ray cluster to run on, or `"local"` to start one.
        progress: Whether to show a progress bar.

    Returns:
        The folder's number of `puzzles`, `rows` and `shards`, and of rows by status.
    """
    workers = None if workers is None else checks.integer("workers", workers, 1, MAX_WORKERS)
    if ray is not None:
        require_extra("cluster", "ray")
    source = open_puzzles(puzzles, variant=variant, split=split, barriers=barriers, must_turn=must_turn)
    dealing: dict[str, Any] = dict.fromkeys(("variant", "split", "barriers", "must_turn"))
    digest = None
    if isinstance(source, PuzzleList):
        if shipped_name(puzzles) in POOLS:  # Its lengths are known, so `count` can be of those in range.
            source = source.within(min_length, max_length)
        source = source.take(None if count is None else checks.integer("count", count, 1, MAX_COUNT))
        count, digest = fingerprint(map(entry_of, source))
        if not count:
            raise RicochetError("puzzles: there are none")
    elif count is None:
        raise RicochetError("count: these puzzles never run out, so say how many to label")
    elif puzzles is None and isinstance(source, Deals):
        dealing = {key: getattr(source.dealer, key) for key in dealing}
    else:
        source = source.within(min_length, max_length)
        samples = source.take(_PUZZLES_THAT_NAME_A_SOURCE, seed)
        digest = fingerprint([type(source).__name__, *entry_of(puzzle)] for puzzle in samples)[1]
    settings = Settings(
        count=count,
        seed=seed,
        **dealing,
        puzzles_sha256=digest,
        min_length=min_length,
        max_length=max_length,
        states=states,
        effort=effort,
        shard_size=shard_size,
    )
    with claim_folder(out, settings) as folder:
        _fill(folder, source, workers, ray, progress)
        return _count_rows(folder)


def _fill(folder: Folder, source: Source, workers: int | None, ray: str | None, progress: bool) -> None:
    settings = folder.settings
    done = _sort_out(folder, source)
    if len(done) == settings.shards:
        return
    jobs = (job for job in _all_jobs(settings, source) if job.shard not in done)
    if ray is None:
        shards = run_on_threads(make_shard, jobs, workers)
    else:
        shards = run_on_ray(make_shard, jobs, ray, workers)
    initial = sum(len(settings.numbers(shard)) for shard in done)
    bar = tqdm(total=settings.count, initial=initial, desc="labelling", unit=" puzzles", disable=not progress)
    with bar, contextlib.closing(shards):
        for shard, content in shards:
            try:
                write_atomically(folder.shard_path(shard), content)
            except OSError as error:
                reason = f"{error.strerror}; the finished shards are kept, and the same command will go on"
                raise OSError(error.errno, reason, str(folder.shard_path(shard))) from None
            bar.update(len(settings.numbers(shard)))


def _sort_out(folder: Folder, source: Source) -> set[int]:
    """The shards that are done. Files that are damaged or do not belong are set aside."""
    present, rejected = folder.survey()
    proved = {}
    for shard in present:
        try:
            folder.read_shard(shard)
            proved[shard] = folder.check_shard(shard)
        except ShardError as error:
            rejected.append(error)
    if isinstance(source, PuzzleList) and not all(proved.values()):
        for _, shard, puzzles, _ in _all_jobs(folder.settings, source):
            try:
                if puzzles and not proved.get(shard, True):
                    folder.check_puzzles(shard, puzzles)
            except ShardError as error:
                rejected.append(error)
                del proved[shard]
    for each in rejected:
        set_aside(each)
    return set(proved)


def _all_jobs(settings: Settings, source: Source) -> Iterator[Job]:
    if not isinstance(source, PuzzleList):
        yield from (Job(settings, shard, None, source) for shard in range(settings.shards))
        return
    unread = iter(source)
    for shard in range(settings.shards):
        size = len(settings.numbers(shard))
        if len(puzzles := list(itertools.islice(unread, size))) < size:
            raise RicochetError("puzzles: the file has shrunk since labelling began")
        yield Job(settings, shard, puzzles)


def _count_rows(folder: Folder) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for shard in range(folder.settings.shards):
        for column in folder.read_shard(shard, ["kind", "status"]).columns:
            counts.update({item["values"]: item["counts"] for item in column.value_counts().to_pylist()})
    by_status = {status: counts[status] for status in STATUSES}
    return {
        "puzzles": counts["start"],
        "rows": sum(by_status.values()),
        "shards": folder.settings.shards,
    } | by_status
