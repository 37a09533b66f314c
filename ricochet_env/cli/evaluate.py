"""`ricochet evaluate`."""

import argparse
import contextlib
import json
import os
import sys

from ricochet_env.cli.inputs import read_puzzles
from ricochet_env.cli.terminal import printable
from ricochet_env.datasets.sources import is_suite
from ricochet_env.rules import SPLITS, VARIANTS, RicochetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "agents",
        nargs="+",
        metavar="AGENT",
        help="random, heuristic, optimal, pretrained, a checkpoint's path, or module:callable",
    )
    add("--puzzles", metavar="FILE", help="a suite's name, a file, - or a label folder (default: classic)")
    add("--count", type=int, metavar="N", help="play only the first N; when dealing, how many (1000)")
    add("--beam", type=int, metavar="W", help="search width for heuristic, pretrained and checkpoints")
    add("--allow-repeats", action="store_true", help="turn off their rule against repeating a state")
    add("--max-moves", type=int, default=40, metavar="N", help="moves allowed per puzzle (default: 40)")
    add(
        "--timeout", type=float, default=60, metavar="S", help="the solver's seconds per puzzle (default: 60)"
    )
    add = parser.add_argument_group(
        "dealing", "Without --puzzles, any of these deals fresh puzzles."
    ).add_argument
    add("--variant", type=str.lower, choices=VARIANTS, help="default: classic")
    add("--split", type=str.lower, choices=SPLITS, help="default: test")
    add("--seed", type=int, metavar="S", help="also seeds the random agent (default: 0)")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print all statistics as one JSON object")
    add("--episodes", metavar="FILE", help="write one JSON line per agent and puzzle")
    add("--report", metavar="FILE.html", help="write a page with plots and the worst failures")


def run(args: argparse.Namespace) -> None:
    from ricochet_agents import evaluate
    from ricochet_agents.allocator import keep_freed_memory

    keep_freed_memory()
    _check_outputs(args)
    source = args.puzzles
    if source is not None and not is_suite(source) and not os.path.exists(source):
        source = read_puzzles(source)
    with contextlib.redirect_stdout(sys.stderr):  # What an agent prints must not mix with the results.
        result = evaluate(
            args.agents,
            source,
            beam=args.beam,
            avoid_repeats=not args.allow_repeats,
            max_moves=args.max_moves,
            variant=args.variant,
            split=args.split,
            count=args.count,
            seed=args.seed,
            timeout=args.timeout,
            progress=True,
        )
    try:
        if args.episodes:
            result.save_episodes(args.episodes)
        if args.report:
            result.save_report(args.report)
    finally:
        print(json.dumps(result.summary) if args.json else printable(result.to_text()))


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse a bad path now, not after a long run."""
    taken = {os.path.realpath(args.puzzles): "--puzzles"} if os.path.isfile(args.puzzles or "") else {}
    for flag, path in (("--episodes", args.episodes), ("--report", args.report)):
        if path is None:
            continue
        real = os.path.realpath(path)
        if os.path.isdir(real):
            raise RicochetError(f"{flag}: {path!r} is a folder, not a file")
        if not os.path.exists(path) and not os.access(os.path.dirname(real), os.W_OK):
            raise RicochetError(f"{flag}: the folder of {path} does not exist or cannot be written")
        if taken.setdefault(real, flag) != flag:
            raise RicochetError(f"{flag}: {path} is also given as {taken[real]}")
