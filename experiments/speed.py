"""Times each feature through each interface, on a small and a large input, beside a reference.

    python experiments/speed.py [PATTERN] [--device cuda] [--publish]

A job and its reference take turns on fresh seeds, so that a change in the machine's load falls on both alike.
The clock is CPU time on one core, or wall time with a GPU. It needs Linux and gcc.
"""

import argparse
import gc
import json
import os
import re
import resource
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from machine import cpu_name
from reporting import RESULTS, publish, table
from speed_jobs import Job, Prepare, all_jobs

from ricochet_agents.allocator import keep_freed_memory
from ricochet_env.files import write_atomically

TURNS = 3
STORED = RESULTS / "speed.json"
FIRST_STEP = "import gymnasium as g; e = g.make('ricochet_env:RicochetRobots-v0'); e.reset(); e.step(0)"

HEADLINES = {
    "The defaults: the board as an image, and each puzzle's optimal length": "`make_vec`, the defaults",
    '`labels="none"` and `observation="state"`': '`make_vec`, `observation="state"`, `labels="none"`',
    'One board that is solved in advance, with `reward="shaped"` and `"state"`': (
        '`make_vec`, `puzzles="sweep"`, `reward="shaped"`, `observation="state"`'
    ),
}
Clock = Callable[[], float]


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def gpu_time() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def one_turn(prepare: Prepare, size: Any, seed: int, clock: Clock) -> tuple[int, float]:
    """The units of work done, and the seconds."""
    with tempfile.TemporaryDirectory() as tempfile.tempdir:  # For whatever the job writes.
        work = prepare(size, seed)
        gc.freeze()  # Or one pass over all that torch and JAX hold falls on some short turn.
        start = clock()
        units = work()
        spent = clock() - start
    tempfile.tempdir = None
    return units, spent


def measure(job: Job, size: Any, clock: Clock) -> dict[str, Any]:
    sides = [job.prepare, job.reference.prepare] if job.reference else [job.prepare]
    seeds = [secrets.randbits(30) for _ in range(TURNS)]
    turns = np.array([[one_turn(side, size, seed, clock) for side in sides] for seed in seeds])
    rates, totals = turns[..., 0] / turns[..., 1], turns[..., 0].sum(0) / turns[..., 1].sum(0)
    found = {"size": size, "seeds": seeds, "rate": totals[0]}
    if job.reference:
        found |= {"ratio": totals[0] / totals[1], "ratios": sorted(rates[:, 0] / rates[:, 1])}
    return found


def rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.10g}"


def row(job: Job, measured: list[dict[str, Any]]) -> list[str]:
    sizes = "; ".join(f"{size:,}" if isinstance(size, int) else f"`{size}`" for size in job.sizes)
    rates = "; ".join(rounded(each["rate"]) for each in measured)
    beside = ""
    if job.reference:
        ratios = "; ".join(f"{rounded(each['ratio'])}×" for each in measured)
        least, *_, most = map(rounded, measured[-1]["ratios"])
        beside = f"{ratios} ({least} to {most}) {job.reference.name}"
    return [job.name, sizes, f"{rates} {job.unit}", beside]


def first_run() -> list[float]:
    """The seconds until the first step, with an empty cache and with a full one."""
    with tempfile.TemporaryDirectory() as cache:
        times = [cpu_time()]
        for _ in range(2):
            subprocess.run(
                [sys.executable, "-c", FIRST_STEP], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            times.append(cpu_time())
    return np.diff(times).tolist()


def write_page(jobs: dict[str, list[Job]], stored: dict[str, Any]) -> None:
    def section(name: str) -> str:
        header = ["Work", "Small; large", "A second", "Speed beside a reference"]
        return table(header, [row(job, stored[job.name]) for job in jobs[name]])

    cold, warm = stored["first run"]
    publish(
        "first_run",
        f"On {cpu_name()}, the first step of the default environment comes after {cold:.0f} s with an empty "
        f"cache, and {warm:.1f} s with a full one.",
    )
    publish("speed_environments", section("environments"))
    publish("speed_solver", section("solver"))
    publish("speed_data", section("data"))
    publish("speed_agents", section("agents"))
    publish("speed_text", section("text"))
    rates = ([about, rounded(stored[name][-1]["rate"])] for about, name in HEADLINES.items())
    publish(
        "headline_speed",
        table(["[On one busy CPU core](docs/performance.md), 1,024 environments", "Steps a second"], rates),
        f"The solver is {rounded(stored['`solve_many`'][-1]['ratio'])} times as fast as our own C version of "
        "the textbook method over 1,000 classic deals, and about as fast on easy ones.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="only jobs whose name or section matches it")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--device", default="cpu", help="for JAX, torch and the networks")
    place.add_argument("--publish", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    if args.device == "cpu":  # Before JAX sizes its threads.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        jax.config.update("jax_platforms", "cpu")
    torch.set_num_threads(1)
    keep_freed_memory()  # As `ricochet train` does.
    jobs, clock = all_jobs(args.device), cpu_time if args.device == "cpu" else gpu_time
    stored = json.loads(STORED.read_text()) if STORED.exists() else {}

    def keep(name: str, measured: Any, *cells: str) -> None:
        print(*cells, sep=" | ", flush=True)
        if args.publish:
            stored[name] = measured
            write_atomically(STORED, json.dumps(stored) + "\n")

    for section, its_jobs in jobs.items():
        for job in its_jobs:
            if re.search(args.pattern, f"{section}: {job.name}"):
                for side in filter(None, (job, job.reference)):  # Untimed, to load the kernels.
                    one_turn(side.prepare, job.sizes[0], 0, clock)
                measured = [measure(job, size, clock) for size in job.sizes]
                keep(job.name, measured, *row(job, measured))
    if re.search(args.pattern, "first run"):
        seconds = first_run()
        keep("first run", seconds, "first run", *map(rounded, seconds))
    if args.publish and {"first run", *(job.name for each in jobs.values() for job in each)} <= stored.keys():
        write_page(jobs, stored)


if __name__ == "__main__":
    main()
