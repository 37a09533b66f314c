"""Making shards on this machine.

Threads suffice, as the solver releases the GIL, and unlike worker processes none can outlive a `kill -9`.
"""

import itertools
import os
import queue
import threading
from collections.abc import Generator, Iterator

from ricochet_env.datasets.shards import Job, make_shard


def run_on_threads(jobs: Iterator[Job], workers: int | None) -> Generator[tuple[int, bytes], None, None]:
    """Each job's shard, as it finishes. None for `workers` means one per core."""
    if workers is None:
        workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers == 1:
        yield from map(make_shard, jobs)
        return
    cancelled = threading.Event()
    results: queue.SimpleQueue[tuple[int, bytes] | BaseException] = queue.SimpleQueue()

    def work(job: Job) -> None:
        try:
            results.put(make_shard(job, cancelled))
        except BaseException as error:
            results.put(error)

    running = 0
    try:
        while True:
            for job in itertools.islice(jobs, workers - running):
                # An executor's threads would make Ctrl-C wait until their searches had ended.
                threading.Thread(target=work, args=(job,), daemon=True).start()
                running += 1
            if not running:
                return
            result = results.get()
            running -= 1
            if isinstance(result, BaseException):
                raise result
            yield result
    finally:
        cancelled.set()
