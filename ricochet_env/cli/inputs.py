"""Where the commands get their puzzles."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence

from ricochet_env.cli.terminal import printable
from ricochet_env.formats import iter_puzzles
from ricochet_env.formats.droids import is_inline
from ricochet_env.rules import Puzzle, RicochetError, checks

SOURCES = "a suite, long-train, a file, a folder, -, generate:NAME=VALUE,..., sweep:FILE or file.py:function"


def add_puzzles_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "puzzles",
        nargs="+",
        metavar="PUZZLES",
        help="a file in any supported format, - for standard input, a DriftingDroids ID or a suite's name",
    )


def read_puzzles(source: str) -> Iterator[Puzzle]:
    """The puzzles of a file, of `-`, of a DriftingDroids ID or of a suite. A file of that name wins."""
    if source == "-":
        return iter_puzzles(sys.stdin.buffer)
    if os.path.lexists(source) or is_inline(source):
        return iter_puzzles(source)
    from ricochet_env.datasets.suites import NAMES_IN_SHORT, SHIPPED, load_suite

    if source.lower() in SHIPPED:
        return iter(load_suite(source.lower()))
    raise RicochetError(
        f"{source}: no such file, and neither a DriftingDroids ID nor a suite ({NAMES_IN_SHORT})"
    )


def named_source(text: str) -> str | Iterator[Puzzle]:
    """What to pass as `puzzles=` for the value of --puzzles."""
    return read_puzzles(text) if text == "-" else text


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
