"""Train an agent. The same command goes on with a run that was stopped."""

import argparse
import dataclasses
from importlib import import_module
from typing import Any

from ricochet_env.cli.inputs import named_source
from ricochet_env.cli.terminal import printable

METHODS = {
    "imitation": "learn the solver's optimal moves and distances, with DAgger",
    "ppo": "MaskablePPO, with exact shaping and a length curriculum",
    "dqn": "DQN, with hindsight replay as an option",
    "pqn": "Q(λ) without replay, which is the quickest",
    "self-taught": "learn from the network's own search, without the solver",
}
_SOURCES = ("puzzles", "validation")


def _module_of(method: str) -> Any:
    return import_module(f"ricochet_agents.training.{method.replace('-', '_')}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from ricochet_agents.training.settings import kind_of

    methods = parser.add_subparsers(dest="method", required=True, metavar="METHOD")
    for name, summary in METHODS.items():
        method = methods.add_parser(name, help=summary, description=summary)
        method.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
        for item in dataclasses.fields(_module_of(name).Settings):
            flag = "--" + item.name.replace("_", "-")
            kind, text = kind_of(item), item.metadata["help"]
            usual, on_state = item.metadata["usual"], item.metadata["on_state"]
            text += (
                ""
                if usual is None
                else f" (default: {usual}{f'; with mlp: {on_state}' * (on_state not in (None, usual))})"
            )
            if kind is bool:
                method.add_argument(
                    flag, action=argparse.BooleanOptionalAction, default=item.default, help=text
                )
            elif item.name in _SOURCES:
                text += "; repeat it for several files"
                method.add_argument(flag, action="append", help=text, metavar="SOURCE")
            else:
                kind = str if kind is Any else kind
                shown = "|".join(item.metadata["choices"]) or kind.__name__.upper()
                method.add_argument(flag, type=kind, default=item.default, help=text, metavar=shown)


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory

    keep_freed_memory()
    module = _module_of(args.method)
    values = {item.name: getattr(args, item.name) for item in dataclasses.fields(module.Settings)}
    values |= {name: named_source(values[name]) for name in _SOURCES}
    finished = module.train(module.Settings(**values), args.out)
    scores = finished.history[-1]
    earlier = "nothing trained, as it had its " * (finished.first_step == finished.step)
    print(
        f"{printable(args.out)}: {earlier}{finished.step:,} steps in {finished.seconds:.0f} s; "
        f"on {finished.validation_name}, {scores['val/solved']:.1%} solved "
        f"and {scores['val/optimal']:.1%} optimally"
    )
