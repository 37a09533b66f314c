"""The one door to all that `puzzles=` and `--puzzles` take. docs/puzzles.md lists them."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ricochet_env.formats.json_text import strict_json
from ricochet_env.puzzles.adapters import FunctionSource, SweepSource
from ricochet_env.puzzles.deals import Deals, MixedDeals
from ricochet_env.puzzles.drawn import Entry
from ricochet_env.puzzles.generator import PREFIX as GENERATE, PuzzleGenerator
from ricochet_env.puzzles.lists import PuzzleList
from ricochet_env.puzzles.reading import SWEEP, as_puzzle, read_entries, shipped_name
from ricochet_env.puzzles.source import Source
from ricochet_env.puzzles.splits import ALL
from ricochet_env.puzzles.suites import BOARDS, SUITES
from ricochet_env.references import import_reference, is_reference
from ricochet_env.rules import SPLITS, VARIANTS, Dealer, Puzzle, PuzzleError, RicochetError, checks
from ricochet_env.rules.errors import brief
from ricochet_env.rules.puzzle import BARRIER_RULES
from ricochet_env.sweeps import Sweep, sweep

Listed: TypeAlias = str | os.PathLike[str] | Puzzle | Mapping[str, Any]
PuzzleSource: TypeAlias = Listed | Iterable[Listed] | Source | Sweep | Callable[[np.random.Generator], Puzzle]


def open_puzzles(
    puzzles: PuzzleSource | None = None,
    *,
    variant: str | None = None,
    split: str | None = None,
    barriers: str | None = None,
    must_turn: bool | None = None,
    default_split: str = "train",
) -> Source:
    """Whatever `puzzles=` takes, as a `Source`.

    Args:
        puzzles: None to deal.
        variant: What to deal (default: classic), or several with commas. It cannot go with `puzzles`.
        split: Only puzzles on `"train"`, `"val"` or `"test"` boards, or on `"all"`.
        barriers: The barrier rule, if not the puzzles' own.
        must_turn: The turning rule, likewise.
        default_split: The split of deals, and of a generator that names none. While it is `"train"`, a
            shipped test suite opens only with `split="test"`.
    """
    split = None if split is None else checks.choice("split", split, (*SPLITS, ALL))
    barriers = None if barriers is None else checks.choice("barriers", barriers, BARRIER_RULES)
    must_turn = None if must_turn is None else checks.boolean("must_turn", must_turn)
    if puzzles is None:
        names = (
            variant.split(",") if isinstance(variant, str) else ["classic" if variant is None else variant]
        )
        chosen = None if (split or default_split) == ALL else split or default_split
        deals = [Deals(Dealer(name, chosen, barriers, must_turn)) for name in names]
        return deals[0] if len(deals) == 1 else MixedDeals(deals)
    if variant is not None:
        raise RicochetError("variant: it says what to deal, so it cannot go with puzzles")
    source = _open(puzzles, takes_test_suites=default_split != "train" or split == "test")
    if isinstance(source, PuzzleGenerator) and not source.names_split and default_split in ("val", "test"):
        split = split or default_split
    return (source.in_split(split) if split else source).with_rules(barriers, must_turn)


def take_puzzles(
    source: PuzzleSource,
    count: int | None = None,
    *,
    seed: int | None = 0,
    min_length: int | None = None,
    max_length: int | None = None,
    split: str | None = None,
) -> list[Puzzle]:
    """The first `count` puzzles in a length range: of a seed if the source is endless, else of its list.

    Without a `split`, deals and generators keep to `train` boards, and a test suite is refused.
    """
    count = None if count is None else checks.integer("count", count, 1)
    opened = open_puzzles(source, split=split, default_split="train" if split is None else ALL)
    return list(opened.within(min_length, max_length).take(count, seed))


def to_json_form(source: Any) -> Any:
    """The same source as plain JSON, which `open_puzzles` reads back."""
    if isinstance(source, Sweep):
        return SWEEP + strict_json(source.puzzle.to_dict())
    is_whole_generator = isinstance(source, PuzzleGenerator) and source == PuzzleGenerator.parse(str(source))
    if is_whole_generator or isinstance(source, str | os.PathLike):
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


def _open(given: Any, takes_test_suites: bool) -> Source:
    puzzles = given
    if isinstance(given, str) and not os.path.lexists(given):
        if given.lower().startswith(GENERATE):
            return PuzzleGenerator.parse(given)
        if given.lower().startswith(SWEEP):
            puzzles = sweep(_only_puzzle(given[len(SWEEP) :]))
        elif is_reference(given):
            puzzles = import_reference(given, "puzzles")
    if isinstance(puzzles, Source):
        return puzzles
    source: Source
    if isinstance(puzzles, Sweep):
        source = SweepSource(puzzles)
    else:
        source = FunctionSource(puzzles) if callable(puzzles) else _open_list(puzzles, takes_test_suites)
    names = given if checks.is_list(given) and 0 < len(given) < 10 else [given]
    if all(isinstance(name, str | os.PathLike) and "{" not in os.fspath(name) for name in names):
        source.origin = " and ".join(shipped_name(name) or os.fspath(name) for name in names)
    return source


def _open_list(puzzles: Any, takes_test_suites: bool) -> PuzzleList:
    is_one = isinstance(puzzles, str | bytes | os.PathLike | Puzzle | Mapping)
    if not (is_one or isinstance(puzzles, Iterable)):
        raise PuzzleError(
            "puzzles: expected a list of puzzles, a path, a suite's name, a generator, a sweep or a "
            f"function, got {brief(puzzles)}"
        )

    items = [puzzles] if is_one else list(puzzles) if checks.is_list(puzzles) else puzzles

    def allowed(item: Any) -> Any:
        if not takes_test_suites and shipped_name(item) in SUITES:
            name = item.lower().removesuffix("-v1")
            dealing = f' To train, deal instead, with variant="{name}".' if name in VARIANTS else ""
            raise RicochetError(
                f'puzzles: {item!r} is a test suite, and opens only with split="test".{dealing}'
            )
        if not takes_test_suites and shipped_name(item) in BOARDS:
            raise RicochetError(f'puzzles: the starts of {item!r} are for scoring; train on "sweep:{item}"')
        return item

    def read() -> Iterator[Entry]:
        for index, item in enumerate(items):
            yield from read_entries("puzzles" if is_one else f"puzzles[{index}]", allowed(item))

    for item in items if isinstance(items, list) else ():  # Now, as a list may never be read to its end.
        allowed(item)
    # A file is read again whenever it is needed, which keeps memory constant. A pipe can be read only once.
    if isinstance(puzzles, str | os.PathLike) and (os.path.isfile(puzzles) or os.path.isdir(puzzles)):
        return PuzzleList(read)
    return PuzzleList(_Replay(read()).read)


class _Replay:
    """Goes through an iterator any number of times. If that has raised an error, so does every later pass."""

    def __init__(self, entries: Iterator[Entry]) -> None:
        self._unread = entries
        self._error: BaseException | None = None
        self._seen: list[Entry] = []

    def read(self) -> Iterator[Entry]:
        for index in itertools.count():
            if index == len(self._seen):
                try:
                    self._seen.append(next(self._unread))
                except StopIteration:
                    if self._error:
                        raise self._error from None
                    return
                except BaseException as error:
                    self._error = error
                    raise
            yield self._seen[index]


def _only_puzzle(name: str) -> Puzzle:
    opening = list(itertools.islice(read_entries("puzzles", name), 1 if shipped_name(name) in BOARDS else 2))
    if len(opening) != 1:
        raise RicochetError(f"puzzles: expected one puzzle in {name}, but there are several or none")
    return opening[0].puzzle
