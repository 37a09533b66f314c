"""Train an agent. The same command goes on with a run that was stopped."""

import argparse
import dataclasses
from importlib import import_module

from ricochet_env.cli.inputs import named_source

METHODS = {
    "imitation": "learn the solver's optimal moves and distances, with DAgger",
    "ppo": "MaskablePPO, with exact shaping and a length curriculum",
    "dqn": "DQN, with hindsight replay as an option",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    methods = parser.add_subparsers(dest="method", required=True, metavar="METHOD")
    for name, summary in METHODS.items():
        method = methods.add_parser(name, help=summary, description=summary)
        method.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
        for item in dataclasses.fields(import_module(f"ricochet_agents.training.{name}").Settings):
            flag = "--" + item.name.replace("_", "-")
            text = item.metadata["help"] + ("" if item.default == "" else f" (default: {item.default})")
            if isinstance(item.default, bool):
                method.add_argument(
                    flag, action=argparse.BooleanOptionalAction, default=item.default, help=text
                )
            elif item.name in ("puzzles", "validation"):
                text += "; repeat it for several files"
                method.add_argument(flag, action="append", default=[], help=text, metavar="SOURCE")
            else:
                shown = "|".join(item.metadata["choices"]) or type(item.default).__name__.upper()
                method.add_argument(
                    flag, type=type(item.default), default=item.default, help=text, metavar=shown
                )


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory

    keep_freed_memory()
    module = import_module(f"ricochet_agents.training.{args.method}")
    values = {item.name: getattr(args, item.name) for item in dataclasses.fields(module.Settings)}
    for name in ("puzzles", "validation"):
        values[name] = named_source(values[name][0]) if len(values[name]) == 1 else values[name] or ""
    settings = module.Settings(**values)
    finished = module.train(settings, args.out)
    scores = finished.history[-1]
    print(
        f"{args.out}: {finished.step:,} steps in {finished.seconds:.0f} s; on validation puzzles, "
        f"{scores['val/solved']:.1%} solved and {scores['val/optimal']:.1%} optimally"
    )
