"""The `ricochet` command. Each subcommand is a module here, with `add_arguments(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ricochet_env import __version__
from ricochet_env.cli.signals import Terminated, raising_on_termination
from ricochet_env.cli.terminal import printable
from ricochet_env.extras import MissingExtraError
from ricochet_env.jit.compiling import CompilerOffError
from ricochet_env.rules import RicochetError

COMMANDS = {
    "deal": "deal random puzzles",
    "show": "draw a puzzle or its solution as text, SVG, PNG or GIF",
    "solve": "find shortest solutions",
    "sweep": "count every position of a board and goal by its optimal length",
    "convert": "write puzzles in another format",
    "play": "play in the terminal",
    "compile": "compile all kernels now, for an image or a cluster",
    "speed": "measure the speed on this machine",
    "label": "write a data set of puzzles with their optimal moves",
    "train": "train an agent",
    "evaluate": "score agents against the optimum",
    "diagnose": "hold a run's values against the true ones, by distance from the goal",
    "benchmark": "play an agent through a track, and write its result",
    "enter": "train three seeds of a method under a track's rules, and write their results",
    "verify": "check a track's result by replay",
}

# These close all that they open and run no code of the user's, so nothing waits for a finalizer.
_QUICK = ("deal", "show", "solve", "convert")

USER_ERROR = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    chosen = words[0] if words and words[0] in COMMANDS else None
    if argv is None and chosen in _QUICK:
        atexit.register(gc.freeze)  # Collecting Numba's objects at exit would take a third of the run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can encode every ID.
    try:
        parser = build_parser(chosen)
        if not words:
            parser.print_help()
            return 0
        args = parser.parse_args(words)
        with raising_on_termination():
            code = import_module(f"{__name__}.{chosen}").run(args)
        sys.stdout.flush()
        return int(code or 0)
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except Terminated as signal:
        return signal.exit_code
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except (RicochetError, MissingExtraError, CompilerOffError, OSError) as error:
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        print(f"ricochet {chosen}: error: {printable(_describe(error))}", file=sys.stderr)
        return USER_ERROR


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """A parser that lists every command, but imports only the chosen one and knows only its flags."""
    parser = argparse.ArgumentParser(
        prog="ricochet", description="Ricochet Robots as a reinforcement-learning benchmark."
    )
    parser.add_argument("--version", action="version", version=f"ricochet-env {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _drop_output() -> None:
    """Python flushes stdout again as it exits, and would print that second failure."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
