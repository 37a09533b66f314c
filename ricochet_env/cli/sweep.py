"""`ricochet sweep`."""

import argparse
import itertools
import json
import os
import sys
from typing import TextIO

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import add_number_argument, add_puzzles_argument, files_of, read_chosen
from ricochet_env.cli.outputs import NUMBER, add_output_arguments, output_format, write_puzzles
from ricochet_env.render import to_text
from ricochet_env.render.text import needs_ascii
from ricochet_env.rules import RicochetError, checks
from ricochet_env.sweeps import Sweep, sweep
from ricochet_env.sweeps.results import MAX_SAMPLES

_BAR_WIDTH = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_puzzles_argument(parser)
    add_number_argument(parser)
    add("--json", action="store_true", help="print the counts and the hardest position as JSON")
    add("--lengths", metavar="LIST", help="write samples of these lengths, such as 12,15 or 20..25")
    add(
        "-n", "--count", type=int, default=1, metavar="N", help="samples of each length, at most (default: 1)"
    )
    add("--seed", type=int, default=0, metavar="S", help="for the samples (default: 0)")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    guard, count = Guard(files_of(args.puzzles)), checks.integer("--count", args.count, 1, MAX_SAMPLES)
    seed, ranges = checks.integer("--seed", args.seed, 0), _read_lengths(args.lengths)
    if args.out != "-" and not ranges:
        raise RicochetError("--out: say which samples to write, with --lengths")
    output_format(args.out, args.to)  # A bad name is refused before the work.
    if args.out != "-" and NUMBER not in args.out:
        Guard(files_of(args.puzzles)).claim(args.out)
    chosen = list(itertools.islice(read_chosen(args), 2))
    if len(chosen) != 1:
        raise RicochetError("a sweep takes one puzzle: choose it with --number")
    swept = sweep(chosen[0][1])
    # Samples on standard output must not mix with the report.
    report = sys.stderr if ranges and args.out == "-" else sys.stdout
    print(_as_json(swept, seed) if args.json else _in_words(swept, seed, report), file=report)
    if ranges:
        counts = swept.counts
        lengths = [length for length in range(len(counts)) if any(length in each for each in ranges)]
        if missing := [each[0] for each in ranges if each[0] >= len(counts)]:
            raise RicochetError(f"--lengths: no position needs {missing[0]} moves")
        samples = (puzzle for n in lengths for puzzle in swept.sample(n, min(count, counts[n]), seed))
        write_puzzles(samples, args.out, args.to, guard)


def _read_lengths(text: str | None) -> list[range]:
    ranges = []
    for part in [] if text is None else text.split(","):
        ends = [end.strip() for end in part.replace("..", "-").split("-")]
        if len(ends) > 2 or not all(end.isdecimal() and len(end) < 9 for end in ends):
            raise RicochetError(
                f"--lengths: expected numbers or ranges, such as 12,15 or 20..25; got {part!r}"
            )
        ranges.append(range(int(ends[0]), int(ends[-1]) + 1))
        if not ranges[-1]:
            raise RicochetError(f"--lengths: {part} runs backwards")
    return ranges


def _as_json(swept: Sweep, seed: int) -> str:
    hardest = (
        None if swept.longest is None else swept.sample(swept.longest, 1, seed)[0].to_dict(metadata=True)
    )
    totals = {"positions": swept.positions, "unsolvable": swept.unsolvable, "longest": swept.longest}
    return json.dumps(
        {"length": swept.length(swept.puzzle), **totals, "counts": swept.counts, "hardest": hardest}
    )


def _in_words(swept: Sweep, seed: int, report: TextIO) -> str:
    color = report.isatty() and not os.environ.get("NO_COLOR")
    counts, own = swept.counts, swept.length(swept.puzzle)
    lines = [f"{'moves':>5} {'positions':>12}"]
    for length, count in enumerate(counts):
        lines.append(f"{length:>5} {count:>12,} {'#' * round(_BAR_WIDTH * count / max(counts))}".rstrip())
    lines.append(f"{swept.positions:,} positions, of which {swept.unsolvable:,} are unsolvable.")
    lines.append("This puzzle is unsolvable." if own is None else f"This puzzle's optimal length is {own}.")
    if swept.longest is not None:
        hardest = swept.sample(swept.longest, 1, seed)[0]
        picture = to_text(hardest, color=color, ascii=needs_ascii(report.encoding))
        lines += ["", f"One of the hardest positions, of length {swept.longest}:", picture]
        lines += [" ".join(map(str, swept.plan(hardest))), json.dumps(hardest.to_dict())]
    return "\n".join(lines)
