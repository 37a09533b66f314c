"""Races a shaped environment against the baseline solver, and batches on one thread against two.

    python experiments/solving_env_speed.py

The two sides take short turns on the same seeds, so that a change in the machine's load falls on both alike.
"""

import argparse
import contextlib
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from baseline import Baseline
from machine import cpu_name
from reporting import publish, table
from tqdm import tqdm

CLASSIC = "RicochetRobots-v0"
TURN = 8
"""Steps of a batch, before the other side has its turn."""

Timing = tuple[float, int]
"""The seconds, and a checksum of the answers."""
Turn = Callable[..., Timing]

_GAMES: dict[str, Any] = {}


def play(seed: int, turn: int, count: int, **keywords: Any) -> Timing:
    """A turn of random legal actions in a batch. The clock runs only inside `step`, which also resets."""
    name = repr((count, keywords))
    if turn == 0:
        envs = _GAMES[name][0] if name in _GAMES else gym.make_vec(CLASSIC, count, **keywords)
        _GAMES[name] = envs, np.random.default_rng(seed), envs.reset(seed=seed)[1]
    (envs, chance, info), spent, checksum = _GAMES[name], 0.0, 0
    for _ in range(TURN):
        actions = (chance.random(info["action_mask"].shape) * info["action_mask"]).argmax(axis=1)
        start = time.perf_counter()
        observations, rewards, _, _, info = envs.step(actions)
        spent += time.perf_counter() - start
        for answer in (observations[0], rewards, info.get("optimal_length", b"")):
            checksum = zlib.crc32(answer, checksum)
    _GAMES[name] = envs, chance, info
    return spent, checksum


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """The cores of a shared machine can differ in speed."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def race(work: str, against: str, before: Turn, after: Turn, heats: Sequence[Any], turns: int) -> list[str]:
    """A row of the table. A heat is a seed."""
    times = np.zeros((len(heats), 2))
    for row, heat in enumerate(tqdm(heats, work)):
        for turn in range(turns):
            (old, expected), (new, got) = before(heat, turn), after(heat, turn)
            if got != expected:
                raise SystemExit(f"{work}: the answers differ on {heat}")
            times[row] += old, new
    (old, new), ratios = times.sum(axis=0), times[:, 0] / times[:, 1]
    spread = f"{np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f})"
    line = [work, against, f"**{old / new:.2f}×**", spread if len(heats) > 1 else ""]
    tqdm.write(" | ".join(line))
    return line


def race_batches(work: str, before: Turn, after: Turn, seeds: range, turns: int, count: int) -> list[str]:
    for turn in range(turns):  # A seed that does not count, to compile and to touch memory.
        before(0, turn), after(0, turn)
    return race(f"{count:,} envs, {work}, `threads=2`", "one thread", before, after, seeds, turns)


def against_the_baseline(seeds: range, turns: int = 20, episodes: int = 10, moves: int = 20) -> list[str]:
    """One shaped environment, and `classic.c` on every state that it meets."""
    baseline, visited, steps = Baseline(), [], episodes * (moves + 1)
    make = partial(gym.make, CLASSIC, reward="shaped", max_episode_steps=moves)
    envs: dict[str, Any] = {labels: make(labels=labels) for labels in ("start", "step")}

    def shaped(seed: int, turn: int, labels: str = "start") -> Timing:
        env, chance, spent = envs[labels], np.random.default_rng([seed, turn]), 0.0
        step = partial(env.reset, seed=seed * turns + turn)
        for _ in range(steps):
            start = time.perf_counter()
            _, *ending, info = step()
            spent += time.perf_counter() - start
            if labels == "step":
                visited.append((env.unwrapped.puzzle, info["distance"]))
            action = (chance.random(16) * info["action_mask"]).argmax()
            step = env.reset if any(ending[1:]) else partial(env.step, action)
        return spent, 0

    def textbook(seed: int, turn: int) -> Timing:
        visited.clear()
        shaped(seed, turn, "step")
        return sum(baseline.time_to_confirm(*state, time.perf_counter) for state in visited), 0

    shaped(0, 0)
    work = f'One env, `reward="shaped"`, {episodes * turns * len(seeds):,} episodes of up to {moves} moves'
    with on_one_core():
        return race(work, "`classic.c`", textbook, shaped, seeds, turns)


def on_two_threads(seeds: range) -> Iterator[list[str]]:
    games: list[tuple[str, int, int, dict[str, Any]]] = [
        ('`reward="shaped"`', 21, 64, {"reward": "shaped"}),
        ('`reward="shaped"`', 2, 1024, {"reward": "shaped"}),
        ('`labels="start"`', 21, 1024, {}),
    ]
    for work, turns, count, keywords in games:
        one, two = (partial(play, count=count, observation="state", threads=n, **keywords) for n in (1, 2))
        yield race_batches(f'{work}, `"state"`', one, two, seeds, turns, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    seeds, ratios = range(1, args.seeds + 1), ["Speed-up", "Median (range)"]
    publish(
        "solving_env_speed",
        table(["Work", "Against", *ratios], [against_the_baseline(seeds), *on_two_threads(seeds)]),
        f"Random legal actions, resets included, on {len(seeds)} seeds; the median and range are over "
        f"seeds. Wall time on {cpu_name()}, from `experiments/solving_env_speed.py`.",
    )


if __name__ == "__main__":
    main()
