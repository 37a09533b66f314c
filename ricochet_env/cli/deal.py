"""`ricochet deal`."""

import argparse
import secrets
from collections.abc import Iterator

from ricochet_env.cli.outputs import add_output_arguments, write_puzzles
from ricochet_env.rules import SPLITS, VARIANTS, Dealer, Puzzle, checks
from ricochet_env.rules.puzzle import BARRIER_RULES

_BATCH = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--count", type=int, default=1, metavar="N", help="how many puzzles (default: 1)")
    add("--seed", type=int, metavar="S", help="default: a random one")
    add("--variant", type=str.lower, choices=VARIANTS, default="classic", help="default: classic")
    add("--split", type=str.lower, choices=SPLITS, help="default: all boards, those for testing too")
    add("--barriers", type=str.lower, choices=BARRIER_RULES, help="default: deflect")
    add("--must-turn", action=argparse.BooleanOptionalAction, help="default: the variant's")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    count = checks.integer("--count", args.count, 1)
    seed = secrets.randbits(63) if args.seed is None else args.seed
    dealer = Dealer(args.variant, args.split, args.barriers, args.must_turn)
    write_puzzles(_deal(dealer, seed, count), args.out, args.to)


def _deal(dealer: Dealer, seed: int, count: int) -> Iterator[Puzzle]:
    for first in range(0, count, _BATCH):
        yield from dealer.unpack(dealer.batch(seed, min(_BATCH, count - first), first).states)
