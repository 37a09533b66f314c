"""Ending on SIGTERM or SIGHUP as on Ctrl-C, by an exception, so that every `finally` block cleans up."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

# `timeout` and job schedulers signal both a process and its group. The echo must not cut the cleanup short.
_ECHO_SECONDS = 2


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


@contextlib.contextmanager
def raising_on_termination() -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, or that has a handler already, is left as it is."""
    raised_at, received = -math.inf, 0

    def terminate(number: int, _frame: object) -> None:
        nonlocal raised_at, received
        if time.monotonic() - raised_at > _ECHO_SECONDS:
            raised_at, received = time.monotonic(), number
            raise Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    on_main_thread = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in numbers:
            if on_main_thread and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, terminate))
        try:
            yield
        except KeyboardInterrupt:
            if not received:
                raise
    if received:  # Libraries may swallow the exception, or, like Ray, replace it with a plain Ctrl-C.
        raise Terminated(received)
