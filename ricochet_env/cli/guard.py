"""Keeping a command from writing over what it reads, or twice to one file."""

import os
import stat
import sys
from collections.abc import Iterable
from typing import IO, Any

from ricochet_env.files import is_stream
from ricochet_env.rules import RicochetError

# A file's device and inode, which all its names and links share; or the full path of one yet to be made.
_Identity = tuple[int, int] | str


class Guard:
    """Knows the files that a command reads, and approves each file that it is about to write.

    Args:
        inputs: The paths that it reads, with `-` for standard input. Whatever is not a file is ignored.

    Raises:
        RicochetError: standard output is redirected to one of them.
    """

    def __init__(self, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
        self._inputs: dict[_Identity | None, str] = {}
        for path in inputs:
            if path == "-":
                self._inputs[_identify_open(sys.stdin)] = "standard input"
            elif os.path.isfile(path):
                self._inputs[_identify(path)] = f"the input {path}"
        self._inputs.pop(None, None)
        self._outputs: dict[_Identity | None, str] = {_identify_open(sys.stdout): "standard output"}
        if read := self._inputs.get(_identify_open(sys.stdout)):
            raise RicochetError(f"standard output is the same file as {read}: redirect it to another")

    def claim(self, path: str | os.PathLike[str], flag: str = "--out") -> None:
        """Raises unless the path can be written without losing an input or another output."""
        real, identity = os.path.realpath(path), _identify(path)
        if os.path.isdir(real):
            raise RicochetError(f"{flag}: {os.fspath(path)!r} is a folder, not a file")
        if read := self._inputs.get(identity):
            raise RicochetError(f"{flag}: {path} would overwrite {read}: choose another name")
        if is_stream(path):
            return
        if not os.access(os.path.dirname(real), os.W_OK):
            raise RicochetError(f"{flag}: the folder of {path} does not exist or cannot be written")
        if os.path.exists(real) and not os.access(real, os.W_OK):
            raise RicochetError(f"{flag}: {path} is write-protected")
        if written := self._outputs.get(identity):
            raise RicochetError(f"{flag}: {path} is also given as {written}")
        self._outputs[identity] = f"{flag} {path}"


def _identify(path: str | os.PathLike[str]) -> _Identity:
    real = os.path.realpath(path)
    try:
        status = os.stat(real)
    except OSError:
        return real
    return (status.st_dev, status.st_ino) if status.st_ino else real  # Some network drives have no inodes.


def _identify_open(stream: IO[Any]) -> _Identity | None:
    try:
        status = os.fstat(stream.fileno())
    except (AttributeError, OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
