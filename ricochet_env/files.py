"""Writing files so that a crash, a full disk or a second writer never leaves half of one."""

import contextlib
import errno
import os
import re
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from ricochet_env.rules import RicochetError

_OPEN_FILE = re.compile(r"/dev/stdout|(?:/dev|/proc/self)/fd/(\d+)")
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")
_LEASE_SECONDS = 10


class Drafts:
    """Files that replace their paths together, once the `with` block has ended without an error."""

    def __init__(self) -> None:
        self._targets: dict[Path, Path | None] = {}  # None until the draft is complete.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            for draft, target in self._targets.items():
                if kind is None and target is not None:
                    os.replace(draft, target)
        finally:
            for draft in self._targets:
                with contextlib.suppress(OSError):
                    draft.unlink()

    @contextlib.contextmanager
    def open(self, path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
        """A binary file for `path`. A stream has no draft: it is written as the bytes come."""
        if is_stream(path):
            with _open_stream(path) as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):  # Renaming would ignore the protection.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
        draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
        self._targets[draft] = None
        try:
            with open(draft, "xb") as file:
                with contextlib.suppress(FileNotFoundError):
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            self._targets[draft] = target
        except OSError as error:
            if error.filename == str(draft):
                error.filename = os.fspath(path)
            raise


@contextlib.contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only once the block has ended without an error."""
    with Drafts() as drafts, drafts.open(path) as file:
        yield file


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def remove_drafts(folder: str | os.PathLike[str], targets: str) -> None:
    """Delete the drafts that `kill -9` left in a folder, of the files whose names match a glob pattern."""
    for path in Path(folder).glob(f".{targets}.*.tmp"):
        if _DRAFT.fullmatch(path.name):
            path.unlink()


@contextlib.contextmanager
def claim(folder: str | os.PathLike[str], busy_message: str) -> Iterator[None]:
    """Keep other writers out of a folder. The claim ends with its process, even after `kill -9`."""
    from filelock import FileLock, SoftFileLease, Timeout

    held: contextlib.AbstractContextManager[object]
    try:
        try:
            held = FileLock(Path(folder, ".lock"), fallback_to_soft=False).acquire(timeout=0)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            # Some clusters have no flock. A lease is free once its holder has stopped renewing it.
            lease = SoftFileLease(Path(folder, ".lease"), lease_duration=_LEASE_SECONDS)
            held = lease.acquire(timeout=1.5 * _LEASE_SECONDS)
    except Timeout:
        raise RicochetError(busy_message) from None
    with held:
        yield


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a pipe, a device, or a name such as /dev/stdout for a file that is open already."""
    return (os.path.exists(path) and not os.path.isfile(path)) or _descriptor(path) is not None


def _descriptor(path: str | os.PathLike[str]) -> int | None:
    """Of /dev/stdout, /dev/fd/3 or a link to one of them."""
    for name in (os.path.abspath(path), os.readlink(path) if os.path.islink(path) else ""):
        if found := _OPEN_FILE.fullmatch(name):
            return 1 if name == "/dev/stdout" else int(found[1])
    return None


def _open_stream(path: str | os.PathLike[str]) -> BinaryIO:
    if (number := _descriptor(path)) is None:
        return open(path, "ab")
    sys.stdout.flush()  # Only the descriptor itself knows whether the shell meant > or >>.
    return open(number, "wb", closefd=False)
