"""Races `sweep` against a prototype in C, and shaping from a sweep against shaping by search.

    python experiments/sweep_speed.py PATH/TO/sweep.c

The C file must define `int sweep(const uint8_t *walls, int goal, int64_t *counts, uint8_t (*example)[4])`,
which counts the positions of a real board by length and returns the greatest.
"""

import argparse
import ctypes
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from env_speed import BATCH, CLASSIC, batched, mean_seconds, seconds
from machine import cpu_name
from reporting import publish, table
from tqdm import tqdm

from ricochet_env import Puzzle, deal_many, load, sweep
from ricochet_env.datasets import take_puzzles

RECORD = "7650+42+E2302B12+C9"
BOARDS = 10
SHAPED_BOARDS = 5
EPISODE = 41


def race(prototype: ctypes.CDLL, puzzle: Puzzle) -> tuple[float, float]:
    """The prototype's seconds and ours. They must count alike."""
    counts, examples = np.zeros(256, np.int64), np.zeros((256, 4), np.uint8)
    start = time.process_time()
    goal = puzzle.board.index(puzzle.goal.cell)
    longest = prototype.sweep(puzzle.board.grid, goal, counts.ctypes, examples.ctypes)
    between = time.process_time()
    ours = sweep(puzzle, progress=False)
    end = time.process_time()
    if ours.counts != counts[: longest + 1].tolist():
        raise SystemExit(f"the counts differ for {puzzle!r}")
    return between - start, end - between


def shaped_rates(puzzle: Puzzle) -> tuple[float, float]:
    """Steps a second by search and by look-up, from the same kind of starts."""
    swept, keywords = sweep(puzzle, progress=False), {"reward": "shaped", "observation": "state"}
    searching = batched(CLASSIC, BATCH, puzzles=take_puzzles(swept, 20_000), **keywords)
    searching(1)
    looking_up = batched(CLASSIC, BATCH, puzzles=swept, **keywords)
    return EPISODE * BATCH / seconds(searching, EPISODE), BATCH / mean_seconds(looking_up, 1.0)


def spread(ratios: list[float], digits: int) -> str:
    return (
        f"{statistics.median(ratios):,.{digits}f}× ({min(ratios):,.{digits}f} to {max(ratios):,.{digits}f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prototype", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        library, flags = Path(folder, "sweep.so"), ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, "-o", library, parser.parse_args().prototype], check=True)
        prototype = ctypes.CDLL(str(library))
    puzzles = [puzzle for puzzle in deal_many(2 * BOARDS, seed=0) if puzzle.goal.robot != "any"][:BOARDS]
    race(prototype, puzzles[0])  # Compiles, and lets the prototype allocate once and for all.
    rows = []
    for name, some in ((f"{BOARDS} dealt boards and goals", puzzles), ("the 25-move board", load(RECORD))):
        theirs, ours = np.array([race(prototype, puzzle) for puzzle in tqdm(some, "sweeps")]).T
        ratio = spread(list(ours / theirs), 2) if len(some) > 1 else f"{ours[0] / theirs[0]:.2f}×"
        rows.append([name, f"{theirs.mean():.2f} s", f"{ours.mean():.2f} s", ratio])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    search, look_up = np.array([shaped_rates(puzzle) for puzzle in tqdm(puzzles[:SHAPED_BOARDS], "envs")]).T
    rates = [f"{statistics.median(each):,.0f}" for each in (search, look_up)]
    publish(
        "sweep_speed",
        table(["Mean time for", "Prototype in C, counts only", "`sweep`", "Our share of its time"], rows),
        table(
            [f'{BATCH:,} envs, `reward="shaped"`, `"state"`', "By search", "From a sweep", "Speed-up"],
            [[f"steps a second, on {SHAPED_BOARDS} boards", *rates, spread(list(look_up / search), 0)]],
        ),
        f"Medians, with the least and the greatest. CPU time on one thread of {cpu_name()}; random legal "
        f"actions and resets included. The process peaked at {peak:.2f} GiB, with the prototype's 0.2. "
        "The prototype is our own first version, built with `gcc -O3 -march=native`, and is not in the "
        "repository. From `python experiments/sweep_speed.py PATH/TO/sweep.c`.",
    )


if __name__ == "__main__":
    main()
