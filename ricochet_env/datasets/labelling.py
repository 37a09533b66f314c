"""Filling a label folder."""

import contextlib
import itertools
import os
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from tqdm import tqdm

from ricochet_env.datasets.cluster import run_on_ray
from ricochet_env.datasets.folder import Folder, ShardError, claim_folder, set_aside, stored_settings
from ricochet_env.datasets.memory import free_memory
from ricochet_env.datasets.provenance import entry_of, fingerprint
from ricochet_env.datasets.settings import (
    DEFAULT_EFFORT,
    DEFAULT_SHARD_SIZE,
    MAX_COUNT,
    MAX_PER_GOAL,
    MAX_SHARD_SIZE,
    Settings,
)
from ricochet_env.datasets.shards import Job, check_per_goal, make_shard
from ricochet_env.datasets.shared_goals import Waiting, find_goals, label_goal
from ricochet_env.datasets.threads import run_on_threads
from ricochet_env.extras import require_extra
from ricochet_env.files import write_atomically
from ricochet_env.puzzles import PuzzleList, Source
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.deals import Deals
from ricochet_env.puzzles.opening import PuzzleSource, open_puzzles
from ricochet_env.puzzles.reading import shipped_name
from ricochet_env.puzzles.suites import POOLS
from ricochet_env.rules import RicochetError, checks
from ricochet_env.solver import STATUSES
from ricochet_env.solver.batch import check_threads
from ricochet_env.sweeps.bitboards import SQUARES
from ricochet_env.sweeps.geometry import HELPERS
from ricochet_env.sweeps.sweeper import most_bytes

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
    per_goal: int | None = None,
    spread: bool = False,
    move_values: bool = False,
    what_if: bool = False,
    effort: int = DEFAULT_EFFORT,
    shard_size: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> dict[str, int]:
    """Write puzzles and their optimal moves as Parquet shards. Called again, it does only what is missing.

    Args:
        out: A new or empty folder, or one that the same settings left unfinished.
        count: How many puzzles to deal or draw; of a list of `puzzles`, how many to take (default: all).
            With `per_goal`, how many positions to take in all.
        seed: Decides the deals and the `near` states.
        variant: What to deal (default: classic).
        split: Only puzzles on these boards. Deals and generators default to train; a test suite needs test.
        barriers: The barrier rule, if not the puzzles' own.
        must_turn: The turning rule, if not the puzzles' own.
        puzzles: Anything that an environment's `puzzles=` takes, to label instead of dealing.
        min_length: Keep only puzzles with at least this optimum.
        max_length: Keep only puzzles with at most this optimum.
        states: `"path"` adds the states along the solution; `"near"` also one state beside each of its moves.
        per_goal: Sweep the board and goal of each puzzle, and label this many of its positions in its place.
            They are drawn evenly from all that are in the length range.
        spread: With `per_goal`, take equally many positions of each length, as far as there are any.
        move_values: Whether to store the value of every move. `per_goal` and a sweep always do.
        what_if: Whether to store each state's what-if maps. It needs `per_goal`, or a sweep as `puzzles`.
        effort: The search steps allowed per state. A state that needs more gets the status `limit`.
        shard_size: Puzzles per file (default: 1,000, or 100,000 of a sweep). It is rounded up to whole goals.
        workers: Shards made at once (default: one per core), but no more sweeps than fit in memory. It
            has no effect on the rows.
        ray: The address of a Ray cluster to run on, or `"local"` to start one.
        progress: Whether to show a progress bar.

    Returns:
        The folder's number of `puzzles`, `rows` and `shards`, and of rows by status.
    """
    workers = None if workers is None else checks.integer("workers", workers, 1, MAX_WORKERS)
    if ray is not None:
        require_extra("cluster", "ray")
    source = open_puzzles(puzzles, variant=variant, split=split, barriers=barriers, must_turn=must_turn)
    from_sweeps = per_goal is not None or isinstance(source, SweepSource)
    if per_goal is not None:
        per_goal = checks.integer("per_goal", per_goal, 1, MAX_PER_GOAL)
    elif spread:
        raise RicochetError("spread: it spreads the positions of each goal, so it needs per_goal")
    if what_if and not from_sweeps:
        raise RicochetError("what_if: the maps come from sweeps, so give per_goal, or a sweep as the puzzles")
    count = None if count is None else checks.integer("count", count, 1, MAX_COUNT)
    # With `per_goal` the range is for the positions. A list is sifted as it is solved, unless it is a pool.
    is_sifted_later = isinstance(source, PuzzleList) and shipped_name(puzzles) not in POOLS
    is_dealt = puzzles is None and isinstance(source, Deals)
    if not (per_goal or is_sifted_later or is_dealt):
        source = source.within(min_length, max_length)
    source, identity = _identify(source, count, seed, per_goal, is_dealt)
    # What is not said stays as the folder began.
    begun = stored_settings(out)
    if shard_size is not None:
        shard_size = checks.integer("shard_size", shard_size, 1, MAX_SHARD_SIZE)
    elif begun:
        shard_size = begun.shard_size
    else:
        shard_size = MAX_SHARD_SIZE if isinstance(source, SweepSource) else DEFAULT_SHARD_SIZE
    settings = Settings(
        **identity,
        seed=seed,
        min_length=min_length,
        max_length=max_length,
        states=states,
        effort=effort,
        shard_size=-(-shard_size // per_goal) * per_goal if per_goal else shard_size,
        per_goal=per_goal,
        spread=spread,
        move_values=move_values or (from_sweeps and (begun is None or begun.move_values)),
        what_if=what_if,
    )
    with claim_folder(out, settings) as folder:
        _fill(folder, source, _Workers(workers, ray), progress)
        return _count_rows(folder)


def _identify(
    source: Source, count: int | None, seed: int, per_goal: int | None, is_dealt: bool
) -> tuple[Source, dict[str, Any]]:
    """The source, cut to the count, and the settings that tell it from any other."""
    identity: dict[str, Any] = dict.fromkeys(("variant", "split", "barriers", "must_turn"))
    examples: Source
    digest = None
    if isinstance(source, PuzzleList):
        examples = source = source.take(None if count is None else -(-count // (per_goal or 1)))
        listed, digest = fingerprint(map(entry_of, source))
        if not listed:
            raise RicochetError("puzzles: there are none")
        count = min(count or MAX_COUNT, listed * (per_goal or 1))
    elif count is None:
        raise RicochetError("count: these puzzles never run out, so say how many to label")
    else:
        examples = source.take(_PUZZLES_THAT_NAME_A_SOURCE, seed)
        if is_dealt and isinstance(source, Deals):
            identity = {key: getattr(source.dealer, key) for key in identity}
        else:
            digest = fingerprint([type(source).__name__, *entry_of(puzzle)] for puzzle in examples)[1]
    for puzzle in examples if per_goal else ():
        check_per_goal(puzzle)
    return source, identity | {"count": count, "puzzles_sha256": digest}


class _Workers(NamedTuple):
    wanted: int | None
    ray: str | None

    def run(self, work: Callable[..., Any], jobs: Iterator[Any], memory: int) -> Generator[Any, None, None]:
        """Each job's result, as it finishes. A job may take `memory` bytes."""
        if self.ray is not None:
            return run_on_ray(work, jobs, self.ray, self.wanted, memory)
        fitting = max(1, free_memory() // max(1, memory))
        return run_on_threads(work, jobs, min(check_threads(self.wanted), fitting))


def _fill(folder: Folder, source: Source, workers: _Workers, progress: bool) -> None:
    settings, done = folder.settings, _sort_out(folder, source)
    waiting = Waiting(folder.path, settings)
    if len(done) < settings.shards:
        try:
            if isinstance(source, PuzzleList) and not settings.per_goal:
                _sweep_shared_goals(settings, source, done, waiting, workers, progress)
            _make_shards(folder, source, done, waiting, workers, progress)
        except OSError as error:
            reason = f"{error.strerror}; the finished shards are kept, and the same command will go on"
            raise OSError(error.errno, reason, error.filename or str(folder.path)) from None
    shutil.rmtree(waiting.path, ignore_errors=True)


def _sweep_shared_goals(
    settings: Settings,
    source: PuzzleList,
    done: set[int],
    waiting: Waiting,
    workers: _Workers,
    progress: bool,
) -> None:
    missing = set(range(settings.shards)) - done
    goals = (goal for goal in find_goals(settings, source, missing) if not waiting.has(goal))
    if (first := next(goals, None)) is None:
        return
    results = workers.run(label_goal, itertools.chain([first], goals), most_bytes(SQUARES, HELPERS + 1))
    with contextlib.closing(results):
        for name, content in tqdm(results, "sweeping", unit=" goals", disable=not progress):
            waiting.add(name, content)


def _make_shards(
    folder: Folder, source: Source, done: set[int], waiting: Waiting, workers: _Workers, progress: bool
) -> None:
    settings, memory = folder.settings, 0
    # Threads share a given sweep, but each of Ray's workers makes its own.
    if settings.per_goal or (isinstance(source, SweepSource) and workers.ray is not None):
        memory = most_bytes(min(source.rows * source.cols, SQUARES), min(source.robots, HELPERS + 1))
        memory += settings.shard_size * _bytes_per_puzzle(settings)
    jobs = (job for job in _all_jobs(settings, source) if job.shard not in done)
    shards = workers.run(
        make_shard, (job._replace(done=waiting.of(settings.numbers(job.shard))) for job in jobs), memory
    )
    initial = sum(len(settings.numbers(shard)) for shard in done)
    bar = tqdm(total=settings.count, initial=initial, desc="labelling", unit=" puzzles", disable=not progress)
    with bar, contextlib.closing(shards):
        for shard, content in shards:
            write_atomically(folder.shard_path(shard), content)
            bar.update(len(settings.numbers(shard)))


def _bytes_per_puzzle(settings: Settings) -> int:
    """Roughly what a shard in the making holds for each."""
    return (1000 if settings.what_if else 100) * (1 if settings.states == "start" else 20)


def _sort_out(folder: Folder, source: Source) -> set[int]:
    """The shards that are done. Files that are damaged or do not belong are set aside."""
    present, rejected = folder.survey()
    proved = {}
    for shard in present:
        try:
            is_stamped = folder.check_shard(shard)
            for _ in folder.read_groups(shard):  # Reading checks every page.
                pass
            proved[shard] = is_stamped
        except ShardError as error:
            rejected.append(error)
    if isinstance(source, PuzzleList) and not all(proved.values()):
        for _, shard, puzzles, *_ in _all_jobs(folder.settings, source):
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
        size = len(settings.goals(shard))
        if len(puzzles := list(itertools.islice(unread, size))) < size:
            raise RicochetError("puzzles: the file has shrunk since labelling began")
        yield Job(settings, shard, puzzles)


def _count_rows(folder: Folder) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for shard in range(folder.settings.shards):
        for column in folder.read_shard(shard, ["kind", "status"], as_dictionaries=True).columns:
            counts.update({item["values"]: item["counts"] for item in column.value_counts().to_pylist()})
    by_status = {status: counts[status] for status in STATUSES}
    return {
        "puzzles": counts["start"],
        "rows": sum(by_status.values()),
        "shards": folder.settings.shards,
    } | by_status
