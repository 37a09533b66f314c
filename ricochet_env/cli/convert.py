"""`ricochet convert`."""

import argparse

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import add_number_argument, add_puzzles_argument, files_of, read_chosen
from ricochet_env.cli.outputs import NUMBER, add_output_arguments, output_format, write_puzzles
from ricochet_env.files import is_stream
from ricochet_env.formats.reading import holds_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_puzzles_argument(parser)
    add_number_argument(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    guard = Guard(() if _loses_nothing_in_place(args) else files_of(args.puzzles))
    write_puzzles((puzzle for _, puzzle in read_chosen(args)), args.out, args.to, guard)


def _loses_nothing_in_place(args: argparse.Namespace) -> bool:
    """Only JSON holds all that a JSON file held. Other files have rules and comments that no reader keeps."""
    if args.number is not None or args.out == "-" or NUMBER in args.out or is_stream(args.out):
        return False
    return output_format(args.out, args.to) in ("json", "jsonl") and holds_json(args.out)
