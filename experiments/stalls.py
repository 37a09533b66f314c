"""The slowest reset and step in many deals of each variant, and how far two keywords bound them.

Each deal gets a reset and one random move, with exact shaping. The slowest are then played again under
other keywords, in new environments that remember nothing.
"""

import argparse
import heapq
import time
from typing import Any

import gymnasium as gym
import numpy as np
from machine import cpu_name
from reporting import publish, table
from tqdm import tqdm

from ricochet_env import Puzzle, load
from ricochet_env.rules import VARIANTS

REPLAYED = 10
WARM_UP = "0765+42+2E21BD0F+93"
"""Hard enough to compile every kernel."""


def timed(call: Any, *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = call(*arguments, **keywords)
    return time.process_time() - start, result


def replay(variant: str, games: list[tuple[Puzzle, int]], **keywords: Any) -> tuple[float, int]:
    """The slowest call, and how many puzzles got no optimal length."""
    env, slowest, unlabelled = gym.make("RicochetRobots-v0", variant=variant, **keywords), 0.0, 0
    env.reset(seed=0), env.step(0)
    for puzzle, action in games:
        seconds, (_, info) = timed(env.reset, options={"puzzle": puzzle})
        slowest = max(slowest, seconds, timed(env.step, action)[0])
        unlabelled += info.get("optimal_length") == -2
    return slowest, unlabelled


def measure(variant: str, deals: int) -> list[str]:
    env: Any = gym.make("RicochetRobots-v0", variant=variant, reward="shaped")
    chance, times = np.random.default_rng(0), np.zeros((deals, 2))
    slowest: list[tuple[float, int, Puzzle, int]] = []
    env.reset(seed=0), env.step(0)
    for deal in tqdm(range(deals), variant):
        times[deal, 0], (_, info) = timed(env.reset)
        puzzle, action = env.unwrapped.puzzle, int(chance.choice(np.flatnonzero(info["action_mask"])))
        times[deal, 1] = timed(env.step, action)[0]
        keep = heapq.heappushpop if len(slowest) == REPLAYED else heapq.heappush
        keep(slowest, (times[deal].max(), deal, puzzle, action))
    games = [(puzzle, action) for _, _, puzzle, action in slowest]
    usual, unlabelled = replay(variant, games)
    seconds = [
        np.quantile(times[:, 0], 0.999),
        *times.max(axis=0),
        usual,
        replay(variant, games, effort=100_000)[0],
        replay(variant, games, reward="shaped", shaping_cap=8, labels="none")[0],
    ]
    cells = [f"{1000 * each:,.0f}" if each >= 0.01 else f"{1000 * each:.1f}" for each in seconds]
    return [variant, *cells[:3], cells[3] + f" ({unlabelled} × −2)" * bool(unlabelled), *cells[4:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=100_000)
    deals = parser.parse_args().deals
    replay("classic", [(load(WARM_UP)[0], 0)], effort=500_000)
    header = ["Milliseconds", "1 reset in 1,000", "Slowest reset", "Slowest shaped step", "The defaults"]
    header += ["`effort=100_000`", '`shaping_cap=8`, `labels="none"`']
    publish(
        "stalls",
        table(header, [measure(variant, deals) for variant in VARIANTS]),
        f'The first three figures are for {deals:,} deals with `reward="shaped"`, each with one random move. '
        f"The others are the slowest call when the {REPLAYED} slowest of those deals are played again. "
        f"CPU time on {cpu_name()}, from `experiments/stalls.py`.",
    )


if __name__ == "__main__":
    main()
