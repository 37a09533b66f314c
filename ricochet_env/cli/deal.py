"""`ricochet deal`."""

import argparse
import secrets
from collections.abc import Iterator

import numpy as np

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import SOURCES, named_source
from ricochet_env.cli.outputs import add_output_arguments, write_puzzles
from ricochet_env.rules import SPLITS, VARIANTS, Dealer, Puzzle, RicochetError, checks
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.puzzle import BARRIER_RULES

_BATCH = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--count", type=int, default=1, metavar="N", help="how many puzzles (default: 1)")
    add("--seed", type=int, metavar="S", help="default: a random one")
    add("--variant", type=str.lower, choices=VARIANTS, help="default: classic")
    add("--split", type=str.lower, choices=SPLITS, help="default: all boards, those for testing too")
    add("--barriers", type=str.lower, choices=BARRIER_RULES, help="default: deflect")
    add("--must-turn", action=argparse.BooleanOptionalAction, help="default: the variant's")
    add("--puzzles", metavar="SOURCE", help=f"draw from this instead: {SOURCES}")
    add("--min-length", type=int, metavar="N", help="with --puzzles: only those of at least N moves")
    add("--max-length", type=int, metavar="N", help="with --puzzles: only those of at most N moves")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    count = checks.integer("--count", args.count, 1)
    seed = secrets.randbits(63) if args.seed is None else args.seed
    if args.puzzles is not None:
        _draw(args, count, seed)
        return
    if args.min_length is not None or args.max_length is not None:
        raise RicochetError(
            "a length range needs --puzzles; for the real game, --puzzles generate:walls=faces"
        )
    dealer = Dealer(args.variant or "classic", args.split, args.barriers, args.must_turn)
    write_puzzles(_deal(dealer, seed, count), args.out, args.to)


def _deal(dealer: Dealer, seed: int, count: int) -> Iterator[Puzzle]:
    for first in range(0, count, _BATCH):
        yield from dealer.unpack(dealer.batch(seed, min(_BATCH, count - first), first).states)


def _draw(args: argparse.Namespace, count: int, seed: int) -> None:
    """From an endless source, the seed's first puzzles. From a list, a random choice without repeats."""
    from ricochet_env.datasets.sources import Pool, input_files, open_puzzles, take_pool
    from ricochet_env.generation.ranges import LengthRange

    for flag in ("variant", "split", "barriers", "must_turn"):
        if getattr(args, flag) is not None:
            raise RicochetError(
                f"--{flag.replace('_', '-')}: this cannot go with --puzzles, which decides it"
            )
    guard, wanted = Guard(input_files(args.puzzles)), LengthRange.checked(args.min_length, args.max_length)
    source = open_puzzles(named_source(args.puzzles))
    if isinstance(source, Pool):
        order = np.argsort(scramble(seed_key(seed, "deal") + np.arange(len(source.puzzles), dtype=np.uint64)))
        shuffled = Pool([source.puzzles[row] for row in order], source.lengths[order])
        found = take_pool(shuffled, count, seed, wanted).puzzles
        if len(found) < count:
            raise RicochetError(f"--count: there are only {len(found):,} such puzzles")
        write_puzzles(found, args.out, args.to, guard)
    else:
        parts = (range(first, min(first + _BATCH, count)) for first in range(0, count, _BATCH))
        drawn = (puzzle for part in parts for puzzle in source.numbered(part, source.key(seed), wanted))
        write_puzzles(drawn, args.out, args.to, guard)
