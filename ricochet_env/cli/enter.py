"""`ricochet enter`: train a method with several seeds under a track's rules, and score each."""

import argparse
import json
from pathlib import Path
from typing import Any

from ricochet_env.cli.terminal import printable
from ricochet_env.cli.train import Method, describe
from ricochet_env.files import write_atomically
from ricochet_env.puzzles.suites import BOARDS, suite_version
from ricochet_env.rules import RicochetError, checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("track", type=str.lower, metavar="TRACK", help="as for benchmark")
    add("method", metavar="METHOD", help="as for train")
    add("flags", nargs=argparse.REMAINDER, metavar="...", help="--out DIR and more; see TRACK METHOD --help")


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory
    from ricochet_agents.evaluation.track_rules import TRACKS
    from ricochet_agents.evaluation.tracks import run_track
    from ricochet_agents.evaluation.verifying import result_to_text

    keep_freed_memory()
    track, method = checks.choice("track", args.track, tuple(TRACKS)), Method(args.method)
    parser = method.parser(f"ricochet enter {track} {args.method}")
    add = parser.add_argument_group("the entry").add_argument
    add(
        "--seeds",
        dest="entry_seeds",
        type=int,
        nargs="+",
        default=[0, 1, 2],
        metavar="S",
        help="default: 0 1 2",
    )
    add("--suites", dest="entry_suites", nargs="+", metavar="SUITE", help="only these of the track's suites")
    add("--name", dest="entry_name", metavar="NAME", help="in the results (default: the folder's)")
    add("--about", dest="entry_about", default="", metavar="TEXT", help="its inputs, data and compute")
    given = parser.parse_args(args.flags)
    if hasattr(given, "seed"):
        parser.error("--seed: give --seeds")
    folder, rules = Path(given.out), TRACKS[track]
    suites = [
        checks.choice("suites", suite_version(s), tuple(rules.suites))
        for s in given.entry_suites or rules.suites
    ]
    described = {"name": given.entry_name or folder.resolve().name, "about": given.entry_about}

    for seed in given.entry_seeds:
        results: dict[int | None, dict[str, Any]] = {}
        for model, (task, played) in _models(suites).items():
            settings = method.settings(given, track=track, seed=seed, **task)
            finished, *others = method.train(settings, folder / f"{model}-{seed}")
            if others:
                raise RicochetError("the method trained several seeds at once; for an entry, give --seeds")
            print(printable(describe(finished)), flush=True)
            for nodes in rules.node_budgets or [None]:
                result = run_track(
                    track, finished.agent, run=finished, suites=played, nodes=nodes, **described
                )
                results.setdefault(nodes, result)["suites"] |= result["suites"]
        for nodes, result in results.items():
            path = folder / (f"result-{nodes}-nodes-{seed}.json" if nodes else f"result-{seed}.json")
            write_atomically(path, json.dumps(result, indent=1, allow_nan=False) + "\n")
            print(printable(f"\n{path}\n{result_to_text(result)}\n"), flush=True)


def _models(suites: list[str]) -> dict[str, tuple[dict[str, str], list[str]]]:
    """By name, what each model trains on and the suites that it plays. Mini and each board have their own."""
    models: dict[str, tuple[dict[str, str], list[str]]] = {}
    for suite in suites:
        name = suite.rpartition("-")[0]
        if suite in BOARDS:
            models[name] = {"puzzles": f"sweep:{name}"}, [suite]
        elif name == "mini":
            models[name] = {"variant": "mini"}, [suite]
        else:
            models.setdefault("model", ({}, []))[1].append(suite)
    return models
