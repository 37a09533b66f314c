"""`ricochet deal`."""

import argparse
import json
import secrets
from collections.abc import Iterator

import numpy as np

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import SOURCES, named_source
from ricochet_env.cli.outputs import add_output_arguments, output_format, write_files, write_puzzles
from ricochet_env.rules import SPLITS, VARIANTS, Dealer, Puzzle, RicochetError, checks
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.puzzle import BARRIER_RULES

_BATCH = 4096
_DEALING_FLAGS = ("variant", "split", "barriers", "must_turn")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--count", type=int, default=1, metavar="N", help="how many puzzles (default: 1)")
    add("--seed", type=int, metavar="S", help="default: a random one")
    add("--variant", type=str.lower, choices=VARIANTS, help="default: classic")
    add("--split", type=str.lower, choices=SPLITS, help="default: all boards, those for testing too")
    add("--barriers", type=str.lower, choices=BARRIER_RULES, help="default: deflect")
    add("--must-turn", action=argparse.BooleanOptionalAction, help="default: the variant's")
    add("--puzzles", metavar="SOURCE", help=f"draw from this instead: {SOURCES}")
    add("--min-length", type=int, metavar="N", help="only puzzles of at least N moves")
    add("--max-length", type=int, metavar="N", help="only puzzles of at most N moves")
    add(
        "--prompts",
        nargs="?",
        const="list",
        type=str.lower,
        choices=("list", "grid"),
        help="write prompts for language models, with the walls in this form (default: list)",
    )
    add("--chat", action="store_true", help="with --prompts: each as a user's chat message")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    count = checks.integer("--count", args.count, 1)
    seed = secrets.randbits(63) if args.seed is None else args.seed
    if args.prompts is None and args.chat:
        raise RicochetError("--chat: this goes with --prompts")
    if args.prompts is not None and output_format(args.out, args.to) != "jsonl":
        raise RicochetError("--prompts: they are written as JSON lines, so name the file NAME.jsonl")
    if (args.puzzles, args.prompts, args.min_length, args.max_length) == (None,) * 4:
        write_puzzles(_deal(_dealer(args), seed, count), args.out, args.to)
        return
    from ricochet_env.datasets.sources import input_files  # Plain dealing loads no solver.

    guard, drawn = Guard(input_files(args.puzzles) if args.puzzles else []), _draw(args, count, seed)
    if args.prompts is None:
        write_puzzles((puzzle for puzzle, _ in drawn), args.out, args.to, guard)
        return
    from ricochet_env.language import prompt_row

    rows = (prompt_row(puzzle, length, args.prompts, chat=args.chat) for puzzle, length in drawn)
    write_files([(args.out, lambda: (json.dumps(row) + "\n" for row in rows))], guard)


def _dealer(args: argparse.Namespace) -> Dealer:
    return Dealer(args.variant or "classic", args.split, args.barriers, args.must_turn)


def _deal(dealer: Dealer, seed: int, count: int) -> Iterator[Puzzle]:
    for first in range(0, count, _BATCH):
        yield from dealer.unpack(dealer.batch(seed, min(_BATCH, count - first), first).states)


def _draw(args: argparse.Namespace, count: int, seed: int) -> Iterator[tuple[Puzzle, int]]:
    """Puzzles with their lengths, if known: a seed's first ones, or of a list a choice without repeats."""
    from ricochet_env.datasets.dealing import deal_within
    from ricochet_env.datasets.sources import Pool, open_puzzles, take_pool
    from ricochet_env.generation.ranges import NOT_FOUND, LengthRange

    # A prompt needs a puzzle that has an answer.
    shortest = 1 if args.prompts and args.min_length is None else args.min_length
    wanted = LengthRange.checked(shortest, args.max_length)
    if args.puzzles is None:
        pool = deal_within(_dealer(args), seed, count, wanted)
    elif flags := [name for name in _DEALING_FLAGS if getattr(args, name) is not None]:
        raise RicochetError(
            f"--{flags[0].replace('_', '-')}: this cannot go with --puzzles, which decides it"
        )
    elif isinstance(source := open_puzzles(named_source(args.puzzles)), Pool):
        order = np.argsort(scramble(seed_key(seed, "deal") + np.arange(len(source.puzzles), dtype=np.uint64)))
        pool = take_pool(
            Pool([source.puzzles[row] for row in order], source.lengths[order]), count, seed, wanted
        )
        if len(pool.puzzles) < count:
            raise RicochetError(f"--count: there are only {len(pool.puzzles):,} such puzzles")
    else:
        parts = (range(first, min(first + _BATCH, count)) for first in range(0, count, _BATCH))
        drawn = (puzzle for part in parts for puzzle in source.numbered(part, source.key(seed), wanted))
        return ((puzzle, puzzle.metadata.get("length", NOT_FOUND)) for puzzle in drawn)
    return zip(pool.puzzles, pool.lengths.tolist(), strict=True)
