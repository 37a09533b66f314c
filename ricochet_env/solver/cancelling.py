"""Stopping a search from another thread, as Ctrl-C stops one on the main thread."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from ricochet_env.rules.errors import RicochetError

_EVENT: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


class SearchCancelledError(RicochetError):
    """The event given to `cancellable` was set."""


@contextlib.contextmanager
def cancellable(event: threading.Event) -> Iterator[None]:
    """Once the event is set, a search in this block that takes more than one slice raises an error."""
    token = _EVENT.set(event)
    try:
        yield
    finally:
        _EVENT.reset(token)


def raise_if_cancelled() -> None:
    if (event := _EVENT.get()) and event.is_set():
        raise SearchCancelledError("the search was cancelled")
