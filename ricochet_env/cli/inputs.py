"""Where the commands get their puzzles."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator

from ricochet_env.formats import iter_puzzles
from ricochet_env.formats.droids import is_inline
from ricochet_env.rules import Puzzle, RicochetError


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
    from ricochet_env.datasets.suites import SUITES, load_suite

    if source.lower() in SUITES:
        return iter(load_suite(source.lower()))
    raise RicochetError(
        f"{source}: no such file, and neither a DriftingDroids ID nor a suite ({', '.join(SUITES)})"
    )


def read_all(sources: Iterable[str]) -> Iterator[Puzzle]:
    """The puzzles of several sources in turn. A mistyped name is reported before any work starts."""
    streams = [read_puzzles(source) for source in sources]
    return (puzzle for stream in streams for puzzle in stream)
