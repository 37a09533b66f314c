"""A language model's replies, kept in a file as they come, so that none is paid for twice."""

import codecs
import contextlib
import json
import logging
import os
import secrets
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ricochet_env.formats.versions import Format
from ricochet_env.rules import RicochetError, checks

REPLY_FORMAT = Format("ricochet-reply", 1)
_LINE_START = json.dumps({"format": REPLY_FORMAT.name}).removesuffix("}").encode()

_log = logging.getLogger("ricochet_agents")


class Reply(NamedTuple):
    text: str
    seconds: float
    """Of the call that gave it, or its share of a batch's."""
    failed_calls: int
    """How often it was asked for in vain."""


class ReplyLog:
    """One agent's replies in a file of JSON lines. Each stored one is handed out once."""

    def __init__(self, path: str | os.PathLike[str], agent: str) -> None:
        self._path, self._agent = Path(path), agent
        self._stored: dict[str, deque[Reply]] = defaultdict(deque)
        with self._path.open("a+b") as file:  # A path that cannot be written fails before the first call.
            file.seek(0)
            content = file.read().removeprefix(codecs.BOM_UTF8)
            for number, line in enumerate(content.splitlines(), 1):
                if line.strip() and not _is_cut_short(line):
                    self._load(line, f"{path}:{number}")
            if content and not content.endswith(b"\n"):
                file.write(b"\n")
        if count := sum(map(len, self._stored.values())):
            _log.warning("%r goes on from %d replies in %s", agent, count, path)

    def take(self, question: str) -> Reply | None:
        stored = self._stored.get(question)
        return stored.popleft() if stored else None

    def add(self, question: str, reply: Reply) -> None:
        line = REPLY_FORMAT.header | {"agent": self._agent, "question": question} | reply._asdict()
        with self._path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")

    def _load(self, line: bytes, where: str) -> None:
        found = REPLY_FORMAT.parse(line, where)
        if not all(isinstance(found.get(key), str) for key in ("agent", "question", "text")):
            raise RicochetError(f"{where}: expected an agent, a question and a text")
        seconds = checks.number(f"{where}: seconds", found.get("seconds"), 0)
        failed_calls = checks.integer(f"{where}: failed_calls", found.get("failed_calls"), 0)
        if found["agent"] == self._agent:
            self._stored[found["question"]].append(Reply(found["text"], seconds, failed_calls))


def _is_cut_short(line: bytes) -> bool:
    """Whether it is the start of one of our lines, as a kill or a full disk leaves it."""
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return _LINE_START.startswith(line[: len(_LINE_START)])
    return False


@contextlib.contextmanager
def reply_file(path: str | os.PathLike[str] | None) -> Iterator[Path]:
    """The given file; or else a temporary one, which stays only if the block stops with replies in it."""
    if path is not None:
        yield Path(path)
        return
    temporary = Path(tempfile.gettempdir(), f"ricochet-replies-{secrets.token_hex(8)}.jsonl")
    try:
        yield temporary
    except BaseException:
        if temporary.exists() and temporary.stat().st_size:
            _log.warning(
                "The replies so far are kept. To go on, add replies=%r, or --replies %s",
                str(temporary),
                temporary,
            )
        else:
            temporary.unlink(missing_ok=True)
        raise
    temporary.unlink(missing_ok=True)
