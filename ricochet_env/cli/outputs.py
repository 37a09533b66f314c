"""Where the commands put their puzzles and pictures."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ricochet_env.formats import FORMATS, save
from ricochet_env.formats.writing import ONE_PER_FILE, encode, format_of
from ricochet_env.rules import Puzzle, RicochetError

T = TypeVar("T")

NUMBER = "{n}"


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--out",
        default="-",
        metavar="FILE",
        help=f"default: standard output. With {NUMBER} in the name, each puzzle gets a numbered file",
    )
    parser.add_argument(
        "--to", "--format", type=str.lower, choices=FORMATS, help="default: by the suffix of --out, or jsonl"
    )


def write_puzzles(puzzles: Iterable[Puzzle], out: str, format: str | None) -> None:
    format = format or ("jsonl" if out == "-" else format_of(out))
    if NUMBER in out or format in ONE_PER_FILE:
        for path, puzzle in one_to_a_file(puzzles, out, format):
            _write([puzzle], path, format)
    else:
        _write(puzzles, out, format)


def _write(puzzles: Iterable[Puzzle], out: str, format: str) -> None:
    if out == "-":
        sys.stdout.writelines(encode(puzzles, format))
    else:
        save(puzzles, out, format)


def one_to_a_file(items: Iterable[T], out: str, format: str) -> Iterator[tuple[str, T]]:
    """Each item with its own path. Several items need a numbered name."""
    if NUMBER in out:
        return ((out.replace(NUMBER, str(number)), item) for number, item in enumerate(items, 1))
    opening = list(itertools.islice(items, 2))
    if len(opening) > 1:
        raise RicochetError(
            f"{format} holds one puzzle to a file, and there are several: "
            f"choose one, or number the files as in --out 'puzzle-{NUMBER}.{format}'"
        )
    return ((out, item) for item in opening)
