"""`ricochet solve`."""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import add_puzzles_argument, files_of, read_named
from ricochet_env.formats.json_text import strict_json
from ricochet_env.rules import Puzzle, RicochetError, checks
from ricochet_env.solver import Solution, solve_many
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB

_LARGEST_CHUNK = 1024
_CHUNK_SECONDS = 0.25
_SECONDS_BEFORE_BAR = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_puzzles_argument(parser)
    add("--json", action="store_true", help="print a line of JSON for each puzzle")
    add("--timeout", type=float, metavar="S", help="give a puzzle up after S seconds")
    add("--effort", type=int, metavar="STEPS", help="or after so many search steps, alike on every machine")
    add("--max-length", type=int, metavar="N", help="look for no solution longer than N moves")
    add("--threads", type=int, default=1, metavar="N", help="puzzles to solve at once (default: 1)")
    add(
        "--memory-mb",
        type=int,
        default=DEFAULT_MEMORY_MB,
        metavar="MB",
        help="for all threads (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    Guard(files_of(args.puzzles))
    threads = checks.integer("--threads", args.threads, 1)
    limits = {name: getattr(args, name) for name in ("max_length", "timeout", "effort", "memory_mb")}
    started, done = time.monotonic(), 0
    # Results that scroll by on a terminal are their own progress bar.
    wants_bar, bar = sys.stderr.isatty() and not sys.stdout.isatty(), None
    # A program at the other end of a pipe may wait for each answer before it sends the next puzzle.
    largest = 1 if "-" in args.puzzles and threads == 1 else _LARGEST_CHUNK
    try:
        for chunk in _chunks(read_named(args.puzzles), threads, largest):
            solutions = solve_many([puzzle for _, puzzle in chunk], threads, **limits)
            for (name, _), solution in zip(chunk, solutions, strict=True):
                print(_as_json(solution) if args.json else f"{name}: {_in_words(solution)}")
            sys.stdout.flush()
            done += len(chunk)
            if bar is not None:
                bar.update(len(chunk))
            elif wants_bar and done > 1 and time.monotonic() - started > _SECONDS_BEFORE_BAR:
                from tqdm import tqdm

                bar = tqdm(desc="solving", unit=" puzzles", initial=done, leave=False)
    finally:
        if bar is not None:
            bar.close()


def _chunks(
    named: Iterator[tuple[str, Puzzle]], threads: int, largest: int
) -> Iterator[list[tuple[str, Puzzle]]]:
    """Large chunks while puzzles go quickly, for speed; small ones while not, so that results keep coming."""
    size = 1
    while True:
        started, chunk = time.monotonic(), []
        try:
            for each in itertools.islice(named, size):
                chunk.append(each)  # One by one, to keep those before a broken line.
        except (RicochetError, OSError):
            if chunk:
                yield chunk
            raise
        if not chunk:
            return
        yield chunk
        quick = time.monotonic() - started < _CHUNK_SECONDS
        # Threads wait for the slowest puzzle of a chunk, so they need several each.
        smallest = 1 if threads == 1 else 8 * threads
        size = max(smallest, min(2 * size, largest) if quick else size // 2)


def _as_json(solution: Solution) -> str:
    moves = [str(move) for move in solution.moves]
    line: dict[str, Any] = {"status": solution.status, "length": solution.length, "moves": moves}
    if solution.status == "limit":
        line["lower_bound"] = solution.lower_bound
    if "id" in solution.puzzle.metadata:
        line["id"] = solution.puzzle.metadata["id"]
    return strict_json(line)


def _in_words(solution: Solution) -> str:
    if solution.status == "unsolvable":
        return "unsolvable"
    if solution.status == "limit":
        return f"limit reached; no solution is shorter than {solution.lower_bound}"
    if not solution.moves:
        return "0 moves"
    return f"{solution.length} move{'s' * (solution.length != 1)}: {' '.join(map(str, solution.moves))}"
