"""`ricochet benchmark`."""

import argparse
import contextlib
import json
import sys

from ricochet_env.cli.evaluate import add_agent_options, agent_files, agent_options, claim_results
from ricochet_env.cli.terminal import printable
from ricochet_env.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "track",
        type=str.lower,
        metavar="TRACK",
        help="imitation, rewards, short-to-long, one-board, search or open",
    )
    add("agent", metavar="AGENT", help="as for evaluate; in a path, {suite} stands for each suite's name")
    add("--out", required=True, metavar="FILE.json", help="the result, which `ricochet verify` replays")
    add("--run", metavar="DIR", help="the run that trained the agent, if that is no checkpoint")
    add("--suites", nargs="+", metavar="SUITE", help="play only these of the track's suites")
    add("--name", help="the agent's name in the result")
    add("--about", default="", metavar="TEXT", help="its inputs, data, compute, and any search of its own")
    add_agent_options(parser)


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory
    from ricochet_agents.evaluation.track_rules import TRACKS
    from ricochet_agents.evaluation.tracks import for_suite, run_track
    from ricochet_agents.evaluation.verifying import result_to_text

    keep_freed_memory()
    suites = [suite for track in TRACKS.values() for suite in track.suites]
    agents = {for_suite(name, suite) for name in (args.agent, args.run or "") for suite in suites}
    claim_results({"--out": args.out, "--replies": args.replies}, agent_files([*agents, args.network or ""]))
    with contextlib.redirect_stdout(sys.stderr):
        described = {"run": args.run, "suites": args.suites, "name": args.name, "about": args.about}
        result = run_track(
            args.track, args.agent, **described, **agent_options(args), replies=args.replies, progress=True
        )
    write_atomically(args.out, json.dumps(result, indent=1, allow_nan=False) + "\n")
    print(printable(result_to_text(result)))
