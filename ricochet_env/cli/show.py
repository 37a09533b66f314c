"""`ricochet show`."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ricochet_env import render
from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import add_number_argument, add_puzzles_argument, files_of, read_chosen
from ricochet_env.cli.outputs import NUMBER, one_to_a_file, write_files
from ricochet_env.render.scene import Subject
from ricochet_env.render.text import needs_ascii
from ricochet_env.rules import Puzzle, RicochetError

_SUFFIXES = {".txt": "text", ".svg": "svg", ".png": "png", ".gif": "gif"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_puzzles_argument(parser)
    add_number_argument(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--solution", action="store_true", help="draw a shortest solution, as a GIF does anyway"
    )
    what.add_argument("--moves", metavar="MOVES", help="draw these moves, such as 'red:N blue:E'")
    add("--timeout", type=float, metavar="S", help="seconds that the solver may take for each puzzle")
    add(
        "-o",
        "--out",
        default="-",
        metavar="FILE",
        help=f"{', '.join(_SUFFIXES)} (default: standard output). {NUMBER} in the name numbers the files",
    )
    add("--to", type=str.lower, choices=_SUFFIXES.values(), help="default: by the suffix, or text")


def run(args: argparse.Namespace) -> None:
    format = args.to or _format_of(args.out)
    if format in ("png", "gif") and args.out == "-" and sys.stdout.isatty():
        raise RicochetError(f"a terminal cannot show a {format}: give --out FILE.{format}")
    moves = None if args.moves is None else args.moves.replace(",", " ").split()
    solving = args.solution or (format == "gif" and moves is None)

    def subject(name: str, puzzle: Puzzle) -> Subject:
        return _solve(name, puzzle, args.timeout) if solving else puzzle

    def picture(name: str, puzzle: Puzzle) -> Iterator[bytes]:
        return _draw(subject(name, puzzle), moves, format)

    def texts() -> Iterator[str]:
        color = args.out == "-" and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        plain = args.out == "-" and needs_ascii(sys.stdout.encoding)
        for index, (name, puzzle) in enumerate(named):
            text = render.to_text(subject(name, puzzle), moves, color, ascii=plain)
            gap = "\n" if index else ""
            yield f"{gap}{name}\n{text}\n"

    guard, named = Guard(files_of(args.puzzles)), read_chosen(args)
    if format == "text" and NUMBER not in args.out:
        write_files([(args.out, texts)], guard)
    else:
        files = one_to_a_file(named, args.out, format)
        write_files(((path, partial(picture, *each)) for path, each in files), guard)


def _format_of(out: str) -> str:
    suffix = ".txt" if out == "-" else Path(out).suffix.lower()
    if suffix not in _SUFFIXES:
        raise RicochetError(f"--out {out}: expected a name that ends in {', '.join(_SUFFIXES)}, or --to")
    return _SUFFIXES[suffix]


def _solve(name: str, puzzle: Puzzle, timeout: float | None) -> Subject:
    from ricochet_env.solver import solve

    solution = solve(puzzle, timeout=timeout)
    if solution.status != "optimal":
        why = "it is unsolvable" if solution.status == "unsolvable" else "the solver reached its limit"
        print(f"ricochet show: {name} is drawn without moves: {why}", file=sys.stderr)
    return solution


def _draw(subject: Subject, moves: list[str] | None, format: str) -> Iterator[bytes]:
    if format == "gif":
        from ricochet_env.render.raster import iter_gif

        yield from iter_gif(subject, moves, progress=True)
    elif format == "png":
        file = io.BytesIO()
        render.to_image(subject, moves).save(file, "PNG")
        yield file.getvalue()
    elif format == "svg":
        yield render.to_svg(subject, moves).encode()
    else:
        yield (render.to_text(subject, moves) + "\n").encode()
