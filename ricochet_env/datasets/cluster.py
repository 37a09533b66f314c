"""Running jobs on Ray. Workers send their results back to the caller, so they need no shared disk."""

import contextlib
import itertools
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar
from unittest import mock
from urllib.parse import urlsplit

from ricochet_env.rules import RicochetError

Job = TypeVar("Job")
Result = TypeVar("Result")

# How often a job starts again after its worker has died. Kills by Ray's memory monitor do not count.
RETRIES = 5

_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name this holds on every system. Without it Ray listens on the machine's
    # outward address, which it finds by connecting a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def run_on_ray(
    work: Callable[[Job], Result], jobs: Iterator[Job], address: str, workers: int | None, memory: int = 0
) -> Generator[Result, None, None]:
    """Each job's result, as it finishes. `"local"` starts an instance, unless this process has one.

    Ray starts a job only on a machine that has `memory` bytes left for it.
    """
    with _connect(address, workers) as ray:
        remote = ray.remote(max_retries=RETRIES, memory=memory or None)(work)
        running: list[Any] = []
        try:
            while True:
                # Asked anew each time, so that machines may join during a run.
                window = workers or 2 * max(1, int(ray.cluster_resources().get("CPU", 0)))
                running += map(remote.remote, itertools.islice(jobs, max(0, window - len(running))))
                if not running:
                    return
                finished, running = ray.wait(running, timeout=5)
                yield from ray.get(finished)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), RicochetError):
                raise cause from None
            raise RicochetError(
                f"Ray failed; the same command will go on where it stopped: {error}"
            ) from error
        finally:
            for task in running:
                ray.cancel(task)


@contextlib.contextmanager
def _connect(address: str, workers: int | None) -> Iterator[Any]:
    with mock.patch.dict(os.environ, _LOCAL_ENVIRONMENT if address == "local" else {}):
        import ray

        if ray.is_initialized():
            yield ray
            return
        with contextlib.ExitStack() as stack:
            options: dict[str, Any] = {}
            if address == "local":
                _keep_to_this_machine(stack)
                options = {"num_cpus": workers, "include_dashboard": False}
            stack.callback(ray.shutdown)
            on_sigterm = signal.getsignal(signal.SIGTERM)
            try:
                _check_reachable(address)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except Exception as error:  # Ray raises a bare Exception when a start times out.
                raise RicochetError(f"ray: cannot connect to {address!r}: {error}") from error
            if callable(on_sigterm) and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own handler aborts, without our cleanup.
            yield ray


def _check_reachable(address: str) -> None:
    """Ray itself would try a mistyped address for many minutes."""
    if address not in ("local", "auto"):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("expected HOST:PORT, auto or local")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()


def _keep_to_this_machine(stack: contextlib.ExitStack) -> None:
    """What Ray has no option for. If a release renames either attribute, this raises before Ray starts."""
    # Ray read the environment variable on import, which may have been before it was set.
    stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    # With the dashboard and usage statistics off, this server's one remaining act is to ask the
    # metadata addresses of three clouds where it is running.
    stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
