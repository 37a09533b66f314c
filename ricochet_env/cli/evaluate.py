"""`ricochet evaluate`."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ricochet_env.cli.guard import Guard
from ricochet_env.cli.inputs import SOURCES, add_source_arguments, named_source
from ricochet_env.cli.terminal import printable
from ricochet_env.puzzles.reading import input_files
from ricochet_env.rules import RicochetError

# Code and models. An agent may read these without naming them, and no result belongs in one.
_PRECIOUS = (".py", ".safetensors", ".zip", ".pt", ".pth", ".onnx", ".h5", ".parquet")
_PASSED_ON = (
    "max_moves",
    "variant",
    "split",
    "count",
    "seed",
    "min_length",
    "max_length",
    "timeout",
    "regret_effort",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "agents",
        nargs="*",
        metavar="AGENT",
        help="random, blind, heuristic, optimal, pretrained, pretrained-plain, a checkpoint, module:name or "
        "file.py:name",
    )
    add(
        "--group",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "AGENT"),
        help="agents that are the seeds of one method; runs that differ only in their seed need no flag",
    )
    add(
        "--puzzles",
        action="append",
        default=[],
        metavar="SOURCE",
        help=f"{SOURCES}; repeat it for several. Default: "
        "the suite of the runs' variant, or classic; but fresh deals with --variant, --split or --seed",
    )
    add_source_arguments(add, "deals and generators default to test", rules=False)
    add("--seed", type=int, metavar="S", help="for deals, generators and the random agent")
    add(
        "--count",
        type=int,
        metavar="N",
        help="play only the first N; when dealing or generating, how many (1000)",
    )
    add_agent_options(parser)
    add("--max-moves", type=int, metavar="N", help="moves allowed per puzzle (default: the suite's, or 40)")
    add(
        "--regret-effort",
        type=int,
        metavar="N",
        help="solver steps for a lost game's last position; 0 for none",
    )
    add(
        "--timeout", type=float, default=60, metavar="S", help="the solver's seconds per puzzle (default: 60)"
    )
    add = parser.add_argument_group("output").add_argument
    add(
        "--details",
        action="store_true",
        help="print every interval, the paired differences and the breakdowns",
    )
    add("--json", action="store_true", help="print all statistics as one JSON object")
    add("--episodes", metavar="FILE", help="write one JSON line per agent and puzzle")
    add("--regrets", action="store_true", help="list each move's regret there, at one search for each")
    add("--report", metavar="FILE.html", help="write a page with plots and the worst failures")


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--network",
        metavar="FILE.py:FACTORY",
        help="for checkpoints of your own network; or recurrent:steps=N",
    )
    add("--beam", type=int, metavar="W", help="search width for heuristic, networks and checkpoints")
    add("--nodes", type=int, metavar="N", help="instead of a beam: the most states to score for one puzzle")
    rule = parser.add_mutually_exclusive_group().add_argument
    rule("--allow-repeats", action="store_true", help="turn off the rule against repeating a state")
    rule("--avoid-repeats", action="store_true", help="keep that rule (the default)")
    add(
        "--device",
        help="for checkpoints and modules: cpu, cuda, cuda:1, mps (default: a CUDA GPU if there is one)",
    )
    add(
        "--replies",
        metavar="FILE",
        help="keep a language model's replies here as they come, and do not ask again for those in it",
    )


def agent_options(args: argparse.Namespace) -> dict[str, Any]:
    avoid_repeats = args.avoid_repeats or (False if args.allow_repeats else None)
    named = {name: getattr(args, name) for name in ("network", "beam", "nodes", "device")}
    return named | {"avoid_repeats": avoid_repeats}


def claim_results(outputs: Mapping[str, str | None], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse a bad path now, and not after a long run."""
    guard = Guard(inputs)
    for flag, path in outputs.items():
        if path is None:
            continue
        guard.claim(path, flag)
        if os.path.isfile(path) and os.path.realpath(path).lower().endswith(_PRECIOUS):
            raise RicochetError(
                f"{flag}: {path} would overwrite code, a model or a data set: choose another name"
            )


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory
    from ricochet_agents.players.replies import reply_file

    keep_freed_memory()
    if args.regrets and args.episodes is None:
        raise RicochetError("--regrets: they go into the file of --episodes, so give that too")
    outputs = {"--episodes": args.episodes, "--report": args.report, "--replies": args.replies}
    claim_results(outputs, _named_inputs(args))
    with reply_file(args.replies) as replies:
        _evaluate_and_save(args, replies)


def _evaluate_and_save(args: argparse.Namespace, replies: os.PathLike[str]) -> None:
    from ricochet_agents import evaluate

    # What an agent prints must not mix with the results.
    with contextlib.redirect_stdout(sys.stderr):
        result = evaluate(
            [*args.agents, *({name: seeds} for name, *seeds in args.group)],
            named_source(args.puzzles),
            **agent_options(args),
            **{name: getattr(args, name) for name in _PASSED_ON if getattr(args, name) is not None},
            replies=replies,
            progress=True,
        )
    try:
        if args.episodes:
            result.save_episodes(args.episodes, args.regrets)
        if args.report:
            result.save_report(args.report)
    finally:
        print(
            json.dumps(result.summary, allow_nan=False)
            if args.json
            else printable(result.to_text(args.details))
        )


def _named_inputs(args: argparse.Namespace) -> Iterator[str | os.PathLike[str]]:
    for source in args.puzzles:
        # A label folder may hold an earlier report.
        yield from (
            path for path in input_files(source) if not os.fspath(path).endswith(".html") or path == source
        )
    yield from agent_files(
        [*args.agents, *(seed for _, *seeds in args.group for seed in seeds), args.network or ""]
    )


def agent_files(names: Iterable[str]) -> Iterator[str | os.PathLike[str]]:
    """The files that agents' names stand for, and all that belongs to a run among them."""
    from ricochet_agents.records import checkpoint_folder

    for name in names:
        yield from (name, name.rpartition(":")[0])
        folder = checkpoint_folder(name)
        if (folder / "checkpoint.json").is_file() or (folder / "training.safetensors").is_file():
            for pattern in ("checkpoint.json", "config.json", "*.safetensors*", "tensorboard/*"):
                yield from folder.glob(pattern)
