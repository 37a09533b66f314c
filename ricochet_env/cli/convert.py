"""`ricochet convert`."""

import argparse

from ricochet_env.cli.inputs import add_number_argument, add_puzzles_argument, read_chosen
from ricochet_env.cli.outputs import add_output_arguments, write_puzzles


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_puzzles_argument(parser)
    add_number_argument(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    write_puzzles((puzzle for _, puzzle in read_chosen(args)), args.out, args.to)
