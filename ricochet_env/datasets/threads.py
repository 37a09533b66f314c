"""Running jobs on this machine.

Threads suffice, as the kernels release the GIL, and unlike worker processes none can outlive a `kill -9`.
"""

import itertools
import queue
import threading
from collections.abc import Callable, Generator, Iterator

from ricochet_env.datasets.cluster import Job, Result
from ricochet_env.solver.batch import check_threads


def run_on_threads(
    work: Callable[[Job, threading.Event], Result], jobs: Iterator[Job], workers: int | None
) -> Generator[Result, None, None]:
    """Each job's result, as it finishes. None for `workers` means one per core.

    The event that `work` is given tells it when its result is no longer wanted.
    """
    workers, cancelled = check_threads(workers), threading.Event()
    if workers == 1:
        yield from (work(job, cancelled) for job in jobs)
        return
    results: queue.SimpleQueue[Result | BaseException] = queue.SimpleQueue()

    def run(job: Job) -> None:
        try:
            results.put(work(job, cancelled))
        except BaseException as error:
            results.put(error)

    running = 0
    try:
        while True:
            for job in itertools.islice(jobs, workers - running):
                # An executor's threads would make Ctrl-C wait until their searches had ended.
                threading.Thread(target=run, args=(job,), daemon=True).start()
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
