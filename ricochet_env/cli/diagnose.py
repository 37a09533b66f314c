"""`ricochet diagnose`."""

import argparse
import io
import json

from ricochet_env.cli.evaluate import agent_files, claim_results
from ricochet_env.cli.inputs import SOURCES, named_source
from ricochet_env.cli.terminal import printable
from ricochet_env.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder")
    add("--puzzles", action="append", metavar="SOURCE", help=f"{SOURCES}. Default: the run's, on val boards")
    add("--count", type=int, metavar="N", help="how many states (default: 10,000 of a sweep, or 1,000)")
    add("--seed", type=int, metavar="S", help="decides the states")
    add("--network", metavar="FILE.py:FACTORY", help="for a checkpoint of your own network")
    add("--json", action="store_true", help="print it as JSON, which `load_diagnosis` reads")
    add("--figure", metavar="FILE.png", help="draw it; this needs matplotlib")


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.diagnosis.runs import diagnose_run

    claim_results({"--figure": args.figure}, agent_files([args.run, args.network or ""]))
    report = diagnose_run(args.run, named_source(args.puzzles), args.count, args.seed, args.network)
    print(json.dumps(report.to_dict()) if args.json else printable(str(report)))
    if args.figure:
        report.plot().savefig(
            picture := io.BytesIO(), format="svg" if args.figure.lower().endswith(".svg") else "png"
        )
        write_atomically(args.figure, picture.getvalue())
