"""Noticing that a user's code reads a file which the command is about to replace."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ricochet_env.rules import RicochetError


class _OutputIsRead(BaseException):
    """No `Exception`, because an agent's exceptions only lose it a puzzle."""


@contextlib.contextmanager
def stop_before_reading(outputs: Mapping[str, str]) -> Iterator[None]:
    """Raise as soon as Python code in the block opens one of the outputs, which are paths by flag.

    Arguments do not tell all that a command reads: an agent's module may load a model or its settings.
    """
    watched = {flag: path for flag, path in outputs.items() if os.path.isfile(path)}

    def audit(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            for flag, path in watched.items():
                with contextlib.suppress(OSError, ValueError):
                    if os.path.samefile(details[0], path):
                        raise _OutputIsRead(f"{flag}: {path} would overwrite an input: choose another name")

    if watched:
        sys.addaudithook(audit)
    try:
        yield
    except _OutputIsRead as error:
        raise RicochetError(str(error)) from None
    finally:
        watched.clear()  # A hook cannot be removed.
