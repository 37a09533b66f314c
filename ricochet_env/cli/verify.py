"""`ricochet verify`."""

import argparse

from ricochet_env.cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE.json", help="results of `ricochet benchmark`")


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.evaluation.verifying import result_to_text

    for number, path in enumerate(args.files):
        gap = "\n" if number else ""
        print(gap + printable(result_to_text(path)))
