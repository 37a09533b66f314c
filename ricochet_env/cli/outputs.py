"""Where the commands put their puzzles and pictures."""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from ricochet_env.cli.guard import Guard
from ricochet_env.files import Drafts
from ricochet_env.formats import FORMATS
from ricochet_env.formats.writing import ONE_PER_FILE, encode, format_of
from ricochet_env.rules import Puzzle, RicochetError

T = TypeVar("T")
Content = Callable[[], Iterable[str | bytes]]
"""Makes a file piece by piece. It is called only once the file's path has been approved."""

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
        "--to", type=str.lower, choices=FORMATS, help="default: by the suffix of --out, or jsonl"
    )


def output_format(out: str, format: str | None) -> str:
    return format or ("jsonl" if out == "-" else format_of(out))


def write_puzzles(
    puzzles: Iterable[Puzzle], out: str, format: str | None, guard: Guard | None = None
) -> None:
    format = output_format(out, format)
    files: Iterable[tuple[str, Iterable[Puzzle]]] = [(out, puzzles)]
    if NUMBER in out or format in ONE_PER_FILE:
        files = ((path, [puzzle]) for path, puzzle in one_to_a_file(puzzles, out, format))
    write_files(((path, partial(encode, part, format)) for path, part in files), guard or Guard())


def write_files(files: Iterable[tuple[str, Content]], guard: Guard) -> None:
    """Write each path, or standard output for `-`. No file changes unless all of them can be written."""
    with Drafts() as drafts:
        for path, content in files:
            if path == "-":
                for piece in content():
                    if isinstance(piece, str):
                        sys.stdout.write(piece)
                    else:
                        sys.stdout.buffer.write(piece)
                continue
            guard.claim(path)
            with drafts.open(path) as file:
                file.writelines(piece.encode() if isinstance(piece, str) else piece for piece in content())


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
