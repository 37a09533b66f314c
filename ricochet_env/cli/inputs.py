"""Where the commands get their puzzles."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ricochet_env.cli.terminal import printable
from ricochet_env.formats import iter_puzzles
from ricochet_env.puzzles.reading import input_files, read_entries
from ricochet_env.rules import SPLITS, VARIANTS, Puzzle, RicochetError, checks
from ricochet_env.rules.puzzle import BARRIER_RULES

SOURCES = "a suite, long-train, a file, a folder, -, generate:NAME=VALUE,..., sweep:FILE or file.py:function"


def add_puzzles_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "puzzles",
        nargs="+",
        metavar="PUZZLES",
        help="a file in any format, a folder, - for standard input, a DriftingDroids ID or a suite's name",
    )


def add_rule_arguments(add: Callable[..., Any], rules: bool = True) -> None:
    add("--variant", type=str.lower, choices=VARIANTS, help="what to deal (default: classic)")
    if rules:
        add("--barriers", type=str.lower, choices=BARRIER_RULES, help="default: the puzzles' own rule")
        add("--must-turn", action=argparse.BooleanOptionalAction, help="default: the puzzles' own rule")


def add_source_arguments(add: Callable[..., Any], default_split: str, rules: bool = True) -> None:
    """The flags that narrow --puzzles, or say what to deal without it."""
    add_rule_arguments(add, rules)
    add("--split", type=str.lower, choices=(*SPLITS, "all"), help=f"only these boards; {default_split}")
    add("--min-length", type=int, metavar="N", help="only puzzles whose optimum is at least N moves")
    add("--max-length", type=int, metavar="N", help="only puzzles whose optimum is at most N moves")


def read_puzzles(name: str) -> Iterator[Puzzle]:
    """The puzzles of `-`, a file, a folder, a DriftingDroids ID or a suite, in one pass."""
    if name == "-":
        return iter_puzzles(sys.stdin.buffer)
    return (entry.puzzle for entry in read_entries("PUZZLES", name))


def named_source(names: str | Sequence[str] | None) -> Any:
    """What to pass as `puzzles=` for the values of --puzzles."""
    if names and not isinstance(names, str):
        return named_source(names[0]) if len(names) == 1 else names
    return read_puzzles("-") if names == "-" else names or None


def files_of(names: Iterable[str]) -> list[str | os.PathLike[str]]:
    return [path for name in names for path in input_files(name)]


def read_named(sources: Sequence[str]) -> Iterator[tuple[str, Puzzle]]:
    """The puzzles of several sources in turn, each with a name to print."""
    streams = [read_puzzles(source) for source in sources]  # A mistyped name is reported before any work.
    for source, stream in zip(sources, streams, strict=True):
        origin = f"{source} " if len(sources) > 1 else ""
        for number, puzzle in enumerate(stream, 1):
            name = puzzle.metadata.get("id", f"#{number}")
            yield printable(f"{origin}{name}", keep=""), puzzle


def add_number_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--number", type=int, metavar="N", help="only the Nth puzzle, counting from 1")


def read_chosen(args: argparse.Namespace) -> Iterator[tuple[str, Puzzle]]:
    """The named puzzles that PUZZLES and --number select."""
    named = read_named(args.puzzles)
    if args.number is None:
        return named
    checks.integer("--number", args.number, 1)
    count = 0
    for count, each in enumerate(named, 1):
        if count == args.number:
            return iter([each])
    raise RicochetError(f"--number: expected 1 to {count}, got {args.number}")
