"""Train an agent. The same command goes on with a run that was stopped."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

from ricochet_env.cli.inputs import named_source
from ricochet_env.cli.terminal import printable
from ricochet_env.references import import_reference
from ricochet_env.rules import RicochetError

METHODS = {
    "imitation": "learn the solver's optimal moves and distances",
    "ppo": "MaskablePPO, with exact shaping and a length curriculum",
    "dqn": "DQN, with hindsight replay as an option",
    "pqn": "Q(λ) without replay, which is the quickest",
    "self-taught": "learn from the network's own search, without the solver",
}
_SOURCES = ("puzzles", "validation")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    ours = "; ".join(f"{name}: {summary}" for name, summary in METHODS.items())
    parser.add_argument("method", metavar="METHOD", help=f"{ours}; or FILE.py, with `Settings` and `train`")
    parser.add_argument(
        "flags", nargs=argparse.REMAINDER, metavar="...", help="--out DIR and its settings; see METHOD --help"
    )


def run(args: argparse.Namespace) -> None:
    from ricochet_agents.allocator import keep_freed_memory

    keep_freed_memory()
    method = Method(args.method)
    given = method.parser(f"ricochet train {args.method}").parse_args(args.flags)
    for finished in method.train(method.settings(given), given.out):
        print(printable(describe(finished)))


def describe(finished: Any) -> str:
    text = f"{finished.folder}: {finished.step:,} steps in {finished.seconds:.0f} s"
    if finished.first_step == finished.step:
        text = f"{finished.folder}: nothing trained, as it had its {finished.step:,} steps"
    if not finished.history or "val/solved" not in (scores := finished.history[-1]):
        return text
    where = "the training board" if finished.task.shares_board else "held-out boards"
    return f"{text}; on {where}, {scores['val/solved']:.1%} solved and {scores['val/optimal']:.1%} optimally"


class Method:
    """One of ours, or a user's file. It has a dataclass `Settings`, and `train(settings, folder)`."""

    def __init__(self, name: str) -> None:
        if name.lower() in METHODS:
            module = import_module(f"ricochet_agents.training.{name.lower().replace('-', '_')}")
            self.kind, self._train = module.Settings, module.train
        elif name.endswith(".py"):
            self.kind, self._train = (
                import_reference(f"{name}:{part}", "method") for part in ("Settings", "train")
            )
        else:
            raise RicochetError(f"method: expected {', '.join(METHODS)} or FILE.py, got {name!r}")
        if not dataclasses.is_dataclass(self.kind):
            raise RicochetError(f"{name}: its Settings must be a dataclass")

    def train(self, settings: Any, folder: Any) -> list[Any]:
        """Its runs. A method that trains several seeds at once returns a list of them."""
        from ricochet_agents.training import Run

        returned = self._train(settings, folder)
        runs = returned if isinstance(returned, list) else [returned]
        if not (runs and all(isinstance(each, Run) for each in runs)):
            raise RicochetError("the method's `train` must return its Run")
        return runs

    def parser(self, command: str) -> argparse.ArgumentParser:
        """Each setting is a flag, with hyphens or with underscores."""
        from ricochet_agents.training.settings import kinds_of

        parser, kinds = argparse.ArgumentParser(command), kinds_of(self.kind)
        parser.add_argument("--out", required=True, metavar="DIR", help="the folder to train into")
        for item in (item for item in dataclasses.fields(self.kind) if item.init):
            flags, kind = _spellings(item.name), kinds[item.name]
            add = partial(parser.add_argument, dest=item.name, default=argparse.SUPPRESS)
            if kind is bool:
                add(*flags, nargs="?", const=True, type=_truth, metavar="BOOL", help=_help_of(item))
                add(*_spellings(f"no_{item.name}"), action="store_false", help=argparse.SUPPRESS)
            elif item.name in _SOURCES and kind is Any:
                add(
                    *flags, action="append", metavar="SOURCE", help=f"{_help_of(item)}; repeat it for several"
                )
            else:
                shown = "|".join(item.metadata.get("choices", ())) or _METAVARS.get(kind, "TEXT")
                is_required = item.default is item.default_factory is dataclasses.MISSING
                add(
                    *flags,
                    type=partial(_value, kind),
                    required=is_required,
                    metavar=shown,
                    help=_help_of(item),
                )
        return parser

    def settings(self, given: argparse.Namespace, **changes: Any) -> Any:
        names = [item.name for item in dataclasses.fields(self.kind)]
        if missing := changes.keys() - set(names):
            raise RicochetError(
                f"the method's Settings have no {missing.pop()}; derive them from RunSettings"
            )
        values = {name: getattr(given, name) for name in names if hasattr(given, name)}
        sources = {
            name: named_source(values[name]) for name in _SOURCES if isinstance(values.get(name), list)
        }
        return self.kind(**values | sources | changes)


_METAVARS = {int: "INT", float: "FLOAT"}


def _spellings(name: str) -> Sequence[str]:
    return list(dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]))


def _help_of(item: dataclasses.Field[Any]) -> str:
    usual = item.metadata.get("usual", None if item.default is dataclasses.MISSING else item.default)
    defaults = [] if usual is None else [f"default: {usual}"]
    for kind, words in ("plain", "with a plain network"), ("on_state", "with mlp"):
        if item.metadata.get(kind) not in (None, usual):
            defaults.append(f"{words}: {item.metadata[kind]}")
    text = item.metadata.get("help", "") + (f" ({'; '.join(defaults)})" if defaults else "")
    return text.replace("%", "%%")


def _truth(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise argparse.ArgumentTypeError(f"expected true or false, got {text!r}")
    return _FLAGS[text.lower()]


def _value(kind: Any, text: str) -> Any:
    """As tools for sweeps write it: `None`, `1e7` for an integer, and JSON for a list."""
    if text in ("None", "null"):
        return None
    try:
        if kind is int and not text.strip().lstrip("+-").replace("_", "").isdecimal():
            if not float(text).is_integer():
                raise ValueError("it is not a whole number")
            return int(float(text))
        is_container = getattr(kind, "__origin__", kind) in (list, tuple, dict)
        return (
            getattr(kind, "__origin__", kind)(json.loads(text))
            if is_container
            else kind(text)
            if kind in _METAVARS
            else text
        )
    except (ValueError, TypeError) as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None
