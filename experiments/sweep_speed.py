"""Times `sweep`, and races shaping from a sweep against shaping by search."""

import resource
import statistics
import time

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
    rows = [
        [name, f"{np.mean([sweep_seconds(puzzle) for puzzle in tqdm(some, 'sweeps')]):.2f} s"]
        for name, some in ((f"{BOARDS} dealt boards and goals", puzzles), ("the 25-move board", load(RECORD)))
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    search, look_up = np.array([shaped_rates(puzzle) for puzzle in tqdm(puzzles[:SHAPED_BOARDS], "envs")]).T
    rates = [f"{statistics.median(each):,.0f}" for each in (search, look_up)]
    publish(
        "sweep_speed",
        table(["Mean time for", "`sweep`"], rows),
        table(
            [f'{BATCH:,} envs, `reward="shaped"`, `"state"`', "By search", "From a sweep", "Speed-up"],
            [[f"steps a second, on {SHAPED_BOARDS} boards", *rates, spread(list(look_up / search), 0)]],
        ),
        f"Medians, with the least and the greatest. CPU time on one thread of {cpu_name()}; random legal "
        f"actions and resets included. The process peaked at {peak:.2f} GiB. "
        "From `python experiments/sweep_speed.py`.",
    )


if __name__ == "__main__":
    main()
