"""The ways to name puzzles: all that `puzzles=` and `--puzzles` take. docs/sources.md lists them."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ricochet_env.datasets.suites import AS_DEALT, NAMES_IN_SHORT, POOLS, SHIPPED, load_suite
from ricochet_env.formats import FORMATS, iter_puzzles
from ricochet_env.formats.droids import is_inline
from ricochet_env.formats.json_text import strict_json
from ricochet_env.generation import FunctionSource, PuzzleGenerator, Source
from ricochet_env.generation.adapters import SweepSource
from ricochet_env.generation.generator import PREFIX as GENERATE
from ricochet_env.generation.ranges import NO_SOLUTION, NOT_FOUND, LengthRange, find_lengths
from ricochet_env.references import import_reference, is_reference
from ricochet_env.rules import Puzzle, PuzzleError, RicochetError, checks, pack
from ricochet_env.rules.errors import brief
from ricochet_env.sweeps import Sweep, sweep

Listed: TypeAlias = str | os.PathLike[str] | Puzzle | Mapping[str, Any]
PuzzleSource: TypeAlias = Listed | Iterable[Listed] | Source | Sweep | Callable[[np.random.Generator], Puzzle]

SWEEP = "sweep:"
EFFORT = 10_000_000
"""The search steps that finding a listed puzzle's length may take, when a range asks for it."""

_FOLDER_SUFFIXES = {*(f".{name}" for name in FORMATS), ".ndjson", ".lp", ".rr", ".in", ".txt"}
_CHUNK = 1024


class Pool(NamedTuple):
    """A finite list of puzzles."""

    puzzles: list[Puzzle]
    lengths: np.ndarray
    """int64: each optimal length that we have proved, -1 if unsolvable, and -2 if not known.

    A `length` in a user's own metadata is not taken on trust.
    """


def open_puzzles(source: PuzzleSource) -> Source | Pool:
    """Whatever `puzzles=` takes, as an endless `Source` or a finite `Pool`."""
    opened = resolve(source)
    if isinstance(opened, Source | Pool):
        return opened
    puzzles = list(iter_source(opened))
    if not (is_suite(opened) or is_label_folder(opened)):
        return Pool(puzzles, np.full(len(puzzles), NOT_FOUND))
    return Pool(puzzles, np.array([_stored_length(puzzle) for puzzle in puzzles], np.int64))


def take_puzzles(
    source: PuzzleSource,
    count: int | None = None,
    *,
    seed: int | None = 0,
    min_length: int | None = None,
    max_length: int | None = None,
) -> list[Puzzle]:
    """The first `count` puzzles in a length range: of a seed if the source is endless, else of its list."""
    return take_pool(open_puzzles(source), count, seed, LengthRange.checked(min_length, max_length)).puzzles


def take_pool(opened: Source | Pool, count: int | None, seed: int | None, wanted: LengthRange) -> Pool:
    """`take_puzzles`, with the lengths that are known by then."""
    count = None if count is None else checks.integer("count", count, 1)
    if isinstance(opened, Source):
        if count is None:
            raise RicochetError("count: these puzzles never run out, so say how many to take")
        puzzles = opened.sample(count, seed, **wanted._asdict())
        return Pool(puzzles, np.array([_stored_length(puzzle) for puzzle in puzzles], np.int64))
    if not wanted.filters:
        return Pool(opened.puzzles[:count], opened.lengths[:count])
    lengths, kept = opened.lengths.copy(), []
    for first in range(0, len(lengths), _CHUNK):
        part = lengths[first : first + _CHUNK]
        if len(unknown := np.flatnonzero(part == NOT_FOUND)):
            batch = pack(opened.puzzles[first + row] for row in unknown)
            part[unknown] = find_lengths(batch, wanted.max_length, EFFORT)
        kept += (first + np.flatnonzero(wanted.holds(part))).tolist()
        if count is not None and len(kept) >= count:
            break
    if not kept:
        raise wanted.unmet(len(lengths))
    return Pool([opened.puzzles[row] for row in kept[:count]], lengths[kept[:count]])


def resolve(source: Any) -> Any:
    """An endless source as a `Source`, whatever its form. Names and lists of puzzles stay as they are."""
    if isinstance(source, str) and not os.path.lexists(source):
        if source.lower().startswith(GENERATE):
            return PuzzleGenerator.parse(source)
        if source.lower().startswith(SWEEP):
            source = sweep(only_puzzle(source[len(SWEEP) :]))
        elif is_reference(source):
            source = import_reference(source, "puzzles")
    if isinstance(source, Sweep):
        return SweepSource(source)
    return FunctionSource(source) if callable(source) and not isinstance(source, Source) else source


def to_json_form(source: Any) -> Any:
    """The same source as plain JSON, which `open_puzzles` reads back."""
    if isinstance(source, Sweep):
        return SWEEP + strict_json(source.puzzle.to_dict())
    if isinstance(source, str | os.PathLike | PuzzleGenerator):
        return os.fspath(source) if isinstance(source, os.PathLike) else str(source)
    if isinstance(source, Puzzle | Mapping | bytes):
        return as_puzzle("puzzles", source).to_dict()
    if isinstance(source, Iterable):
        return [to_json_form(item) for item in source]
    module, name = getattr(source, "__module__", None), getattr(source, "__qualname__", "<>")
    if module in (None, "__main__") or "<" in name or hasattr(source, "__self__"):
        raise RicochetError(
            f"puzzles: {brief(source)} has no JSON form. Define it at the top of a module, and name it as "
            "puzzles='module:name'"
        )
    return f"{module}:{name}"


def is_suite(source: PuzzleSource) -> bool:
    """Whether it names a shipped set. A file of that name wins; a folder, such as a run `mini`, does not.

    But in release 0.1 a name like `long` could only mean a folder, so one with puzzles still wins there.
    """
    if not isinstance(source, str) or source.lower() not in SHIPPED or os.path.isfile(source):
        return False
    if source.lower().removesuffix("-v1") in AS_DEALT or not os.path.isdir(source):
        return True
    is_run = any(Path(source, name).exists() for name in ("config.json", "checkpoint.json"))
    return is_run or not (_has_labels(source) or _files_in(source))


def is_shipped_pool(source: PuzzleSource) -> bool:
    return is_suite(source) and str(source).lower() in POOLS


def is_label_folder(source: PuzzleSource) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source) or is_suite(source):
        return False
    return _has_labels(source)


def _has_labels(folder: str | os.PathLike[str]) -> bool:
    return Path(folder, "_manifest.json").exists() or any(Path(folder).glob("shard-*.parquet"))


def input_files(source: str | os.PathLike[str]) -> list[str | os.PathLike[str]]:
    """The paths that a named source reads, so that a command can keep from writing over them."""
    if os.path.isdir(source):
        return list(Path(source).iterdir() if is_label_folder(source) else _files_in(source))
    text = os.fspath(source)
    return [text, text[len(SWEEP) :] if text.lower().startswith(SWEEP) else text.rpartition(":")[0]]


def iter_source(source: PuzzleSource) -> Iterator[Puzzle]:
    """The puzzles of a shipped set, a file, a folder, or a collection of any of those or of puzzles."""
    source = resolve(source)
    if isinstance(source, Source):
        raise RicochetError("puzzles: these never run out; take some with `ricochet deal` or take_puzzles")
    if isinstance(source, Pool):
        return iter(source.puzzles)
    if isinstance(source, str | bytes | os.PathLike | Puzzle | Mapping):
        return _iter_listed("puzzles", source)
    if not isinstance(source, Iterable):
        raise PuzzleError(
            "puzzles: expected a list of puzzles, a path, a suite's name, a generator, a sweep or a "
            f"function, got {brief(source)}"
        )
    parts = (_iter_listed(f"puzzles[{index}]", item) for index, item in enumerate(source))
    return itertools.chain.from_iterable(parts)


def only_puzzle(source: str) -> Puzzle:
    opening = list(itertools.islice(_iter_listed("puzzles", source), 2))
    if len(opening) != 1:
        raise RicochetError(f"puzzles: expected one puzzle in {source}, but there are several or none")
    return opening[0]


def as_puzzle(field: str, value: Any) -> Puzzle:
    """A puzzle given as such, as a dict, or as JSON text."""
    if isinstance(value, Puzzle):
        return value
    try:
        return Puzzle.from_dict(json.loads(value) if isinstance(value, str | bytes) else value)
    except RicochetError as error:
        raise PuzzleError(f"{field}: {error}") from None
    except (ValueError, RecursionError):
        raise PuzzleError(f"{field}: expected a Puzzle, its dict or its JSON, got {brief(value)}") from None


def _iter_listed(field: str, item: Any) -> Iterator[Puzzle]:
    is_json = isinstance(item, str) and item.lstrip().startswith("{") and not os.path.lexists(item)
    if is_json or not isinstance(item, str | os.PathLike):
        return iter([as_puzzle(field, item)])
    if is_suite(item):
        return iter(load_suite(str(item)))
    if is_label_folder(item):
        from ricochet_env.datasets.reading import iter_labelled  # Only this case needs pyarrow.

        return iter_labelled(item)
    if os.path.isdir(item):
        if not (files := _files_in(item)):
            raise PuzzleError(
                f"{field}: {item} is not a folder made by `ricochet label`, and holds no puzzle file "
                f"({', '.join(sorted(_FOLDER_SUFFIXES))})"
            )
        return itertools.chain.from_iterable(map(iter_puzzles, files))
    if not os.path.lexists(item) and not (isinstance(item, str) and is_inline(item)):
        raise PuzzleError(f"{field}: {item}: no such file or folder, and not a suite ({NAMES_IN_SHORT})")
    return iter_puzzles(item)


def _files_in(folder: str | os.PathLike[str]) -> list[Path]:
    """Its puzzle files, with `2.json` before `10.json`. Hidden files and subfolders are left out."""
    visible = (path for path in Path(folder).iterdir() if not path.name.startswith("."))
    files = (path for path in visible if path.suffix.lower() in _FOLDER_SUFFIXES and not path.is_dir())
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def _stored_length(puzzle: Puzzle) -> int:
    length = puzzle.metadata.get("length")
    unknown = NO_SOLUTION if puzzle.metadata.get("status") == "unsolvable" else NOT_FOUND
    return unknown if length is None else int(length)
