"""Times `sweep`, and races shaping from a sweep against shaping by search."""

import resource
import statistics
import time

import numpy as np
from env_speed import BATCH, CLASSIC, batched, mean_seconds, seconds
from machine import cpu_name
from reporting import publish
from tqdm import tqdm

from ricochet_env import Puzzle, deal_many, load, sweep
from ricochet_env.datasets import take_puzzles

RECORD = "7650+42+E2302B12+C9"
BOARDS = 10
SHAPED_BOARDS = 5
EPISODE = 41


def sweep_seconds(puzzle: Puzzle) -> float:
    start = time.process_time()
    sweep(puzzle, progress=False)
    return time.process_time() - start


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
    puzzles = [puzzle for puzzle in deal_many(2 * BOARDS, seed=0) if puzzle.goal.robot != "any"][:BOARDS]
    sweep_seconds(puzzles[0])  # Compiles.
    usual, record = (
        np.mean([sweep_seconds(puzzle) for puzzle in tqdm(some, "sweeps")])
        for some in (puzzles, load(RECORD))
    )
    print(f"The process peaked at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB.")
    search, look_up = np.array([shaped_rates(puzzle) for puzzle in tqdm(puzzles[:SHAPED_BOARDS], "envs")]).T
    publish(
        "sweep_speed",
        f"A sweep takes {usual:.2f} s on average for {BOARDS} dealt boards and goals, and {record:.2f} s for "
        f'the 25-move board. From a sweep, {BATCH:,} envs with `reward="shaped"` and `"state"` make '
        f"{statistics.median(look_up):,.0f} steps a second: {spread(list(look_up / search), 0)} as many as "
        f"by search, as the median and range of {SHAPED_BOARDS} boards. "
        f"CPU time on one thread of {cpu_name()}, from `experiments/sweep_speed.py`.",
    )


if __name__ == "__main__":
    main()
