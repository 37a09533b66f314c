"""`ricochet label`."""

import argparse

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import SOURCES, add_source_arguments, files_of, named_source
from ricochet_env.cli.terminal import printable
from ricochet_env.datasets.settings import DEFAULT_EFFORT, DEFAULT_SHARD_SIZE, MAX_SHARD_SIZE, STATES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="a new folder, or an unfinished one to go on with")
    add("--count", type=int, metavar="N", help="how many puzzles to deal, or to take from --puzzles")
    add("--seed", type=int, default=0, metavar="S", help="default: 0")
    add("--puzzles", metavar="SOURCE", help=f"instead of dealing: {SOURCES}")
    add_source_arguments(add, "deals and generators default to train")
    add(
        "--states",
        type=str.lower,
        choices=STATES,
        default="start",
        help="path adds the states along each solution; near also those one move off it (default: start)",
    )
    add(
        "--per-goal",
        type=int,
        metavar="N",
        help="sweep each puzzle's board and goal, and label N of its positions",
    )
    add("--spread", action="store_true", help="with --per-goal: equally many positions of each length")
    add("--move-values", action="store_true", help="store the value of every move; a sweep always does")
    add("--what-if", action="store_true", help="store the length with each robot on each cell; needs sweeps")
    add(
        "--effort",
        type=int,
        default=DEFAULT_EFFORT,
        metavar="STEPS",
        help="search steps per state, after which its row is marked 'limit' (default: %(default)s)",
    )
    add(
        "--shard-size",
        type=int,
        metavar="N",
        help=f"puzzles per file (default: {DEFAULT_SHARD_SIZE}, or {MAX_SHARD_SIZE} of a sweep)",
    )
    add("--workers", type=int, metavar="N", help="shards made at once (default: one per core)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    add(
        "--minari",
        metavar="ID",
        help="also export optimal play as a Minari data set, such as ricochet/mini-v0",
    )


def run(args: argparse.Namespace) -> None:
    from ricochet_env.datasets.labelling import label
    from ricochet_env.datasets.minari_export import check_new_dataset, export_minari

    if args.minari is not None:
        check_new_dataset(args.minari)
    Guard(files_of([args.puzzles] if args.puzzles else []))
    options = {name: value for name, value in vars(args).items() if name != "minari"}
    counts = label(**options | {"puzzles": named_source(args.puzzles)}, progress=True)
    print(f"{printable(args.out)}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    if args.minari is not None:
        dataset = export_minari(args.out, args.minari, progress=True)
        print(f"{args.minari}: episodes {dataset.total_episodes:,}, steps {dataset.total_steps:,}")
