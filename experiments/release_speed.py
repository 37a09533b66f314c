"""Races the environments against release 0.1, against the baseline solver, and on two threads.

    python experiments/release_speed.py

The release runs in a second process, from this repository's history. The two take short turns on the same
seeds, so that a change in the machine's load falls on both alike, and they must give the same answers.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from baseline import Baseline
from machine import cpu_name
from reporting import publish, table
from tqdm import tqdm

from ricochet_env import Puzzle, deal_many, solve, solve_many

RELEASE = "2712a53"
CLASSIC = "RicochetRobots-v0"
EPISODE = 41
"""Steps, with the reset."""
SLOW_SILVER = {
    "board": {"faces": ["3B", "2B", "1A", "4B"]},
    "goal": {"robot": "blue", "cell": [6, 12]},
    "robots": {"red": [11, 15], "green": [11, 14], "blue": [15, 4], "yellow": [14, 2], "silver": [12, 5]},
}
LONG = 14

Timing = tuple[float, int]
"""The seconds, and a checksum of the answers."""
Turn = Callable[..., Timing]


def play(seed: int, count: int, episodes: int, **keywords: Any) -> Timing:
    """Random legal actions in a batch. The clock runs only inside `step`, which also resets."""
    envs, chance = gym.make_vec(CLASSIC, count, **keywords), np.random.default_rng(seed)
    info, spent, checksum = envs.reset(seed=seed * count)[1], 0.0, 0
    for _ in range(episodes * EPISODE):
        actions = (chance.random(info["action_mask"].shape) * info["action_mask"]).argmax(axis=1)
        start = time.perf_counter()
        observations, rewards, _, _, info = envs.step(actions)
        spent += time.perf_counter() - start
        for answer in (observations[0], rewards, info.get("optimal_length", b"")):
            checksum = zlib.crc32(answer, checksum)
    return spent, checksum


def solve_one(record: dict[str, Any]) -> Timing:
    puzzle, start = Puzzle.from_dict(record), time.perf_counter()
    length = solve(puzzle).lower_bound
    return time.perf_counter() - start, length


def serve() -> None:
    for line in sys.stdin:
        name, arguments, keywords = json.loads(line)
        print(json.dumps({"play": play, "solve_one": solve_one}[name](*arguments, **keywords)), flush=True)  # type: ignore[operator]


@contextlib.contextmanager
def the_release() -> Iterator[Turn]:
    """Calls a function of this file, by name, on the release."""
    folder = Path(tempfile.gettempdir(), f"ricochet-{RELEASE}")  # It is kept, with its compiled kernels.
    if not folder.exists():
        git = ["git", "-C", str(Path(__file__).parents[1]), "archive", RELEASE, "ricochet_env"]
        archive = subprocess.run(git, check=True, capture_output=True).stdout
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    variables = os.environ | {"PYTHONPATH": str(folder)}
    with subprocess.Popen([sys.executable, __file__, "--serve"], env=variables, **pipes) as child:

        def ask(name: str, *arguments: Any, **keywords: Any) -> Timing:
            assert child.stdin and child.stdout
            print(json.dumps([name, arguments, keywords]), file=child.stdin, flush=True)
            seconds, checksum = json.loads(child.stdout.readline())
            return seconds, checksum

        yield ask


def race(work: str, before: Turn, after: Turn, turns: Sequence[Any], units: int) -> list[str]:
    """A row of the table. Each turn does so many steps, or else one puzzle."""
    times = []
    for turn in tqdm(turns, work):
        (old, expected), (new, got) = before(turn), after(turn)
        if got != expected:
            raise SystemExit(f"{work}: the answers differ on {turn}")
        times.append((old, new))
    old, new = map(sum, zip(*times, strict=True))
    ratios = [before / after for before, after in times]
    spread = f"{statistics.median(ratios):.1f}× ({min(ratios):.1f} to {max(ratios):.1f})"
    speeds = (f"{units * len(turns) / each:,.0f}" if units else f"{each:.1f} s" for each in (old, new))
    row = [work, *speeds, f"**{old / new:.2f}×**", spread if len(turns) > 1 else ""]
    tqdm.write(" | ".join(row))
    return row


def against_the_release(seeds: range) -> Iterator[list[str]]:
    games: dict[str, dict[str, Any]] = {
        '64 envs, `reward="shaped"`': {"count": 64, "episodes": 5, "reward": "shaped"},
        '1,024 envs, the defaults: planes, `labels="start"`': {"count": 1024, "episodes": 5},
        '1,024 envs, `"features"`, `labels="none"`': {
            "count": 1024,
            "episodes": 1,
            "observation": "features",
            "labels": "none",
        },
    }
    with the_release() as ask:
        for work, game in games.items():
            old, new = partial(ask, "play", **game), partial(play, **game)
            for warm_up in (old, new):
                warm_up(0, episodes=1, count=2)
            yield race(work, old, new, seeds, game["count"] * game["episodes"] * EPISODE)
        old, deals = partial(ask, "solve_one"), deal_many(2000 * len(seeds), seeds[0], "silver")
        long = [each.puzzle.to_dict() for each in solve_many(deals, max_length=LONG - 1) if not each.length]
        work = f"`solve`: the {len(long)} of {len(deals):,} silver deals with {LONG} moves or more"
        yield race(work, old, solve_one, long, 0)
        yield race("`solve`: a silver deal of 19 moves", old, solve_one, [SLOW_SILVER], 0)


def against_the_baseline(seeds: range, episodes: int, moves: int = 20) -> list[str]:
    """One shaped environment, and `classic.c` on every state that it meets."""
    baseline, visited = Baseline(), []
    make = partial(gym.make, CLASSIC, reward="shaped", max_episode_steps=moves)
    envs: dict[str, Any] = {labels: make(labels=labels) for labels in ("start", "step")}

    def shaped(seed: int, labels: str = "start") -> Timing:
        env, chance, spent = envs[labels], np.random.default_rng(seed), 0.0
        step = partial(env.reset, seed=seed)
        for _ in range(episodes * (moves + 1)):
            start = time.perf_counter()
            _, *ending, info = step()
            spent += time.perf_counter() - start
            if labels == "step":
                visited.append((env.unwrapped.puzzle, info["distance"]))
            action = (chance.random(16) * info["action_mask"]).argmax()
            step = env.reset if any(ending[1:]) else partial(env.step, action)
        return spent, 0

    def textbook(seed: int) -> Timing:
        visited.clear()
        shaped(seed, "step")
        return sum(baseline.time_to_confirm(*state, time.perf_counter) for state in visited), 0

    work = f'One env, `reward="shaped"`, {episodes * len(seeds):,} episodes of {moves} moves'
    return race(work, textbook, shaped, seeds, episodes * (moves + 1))


def on_two_threads(seeds: range) -> Iterator[list[str]]:
    games: dict[str, dict[str, Any]] = {
        '64 envs, `reward="shaped"`': {"count": 64, "episodes": 5, "reward": "shaped"},
        '1,024 envs, `reward="shaped"`': {"count": 1024, "episodes": 1, "reward": "shaped"},
        '1,024 envs, `labels="start"`': {"count": 1024, "episodes": 5},
    }
    for work, game in games.items():
        one, two = (partial(play, **game, observation="state", threads=threads) for threads in (1, 2))
        two(0, episodes=1, count=2)
        yield race(f'{work}, `"state"`', one, two, seeds, game["count"] * game["episodes"] * EPISODE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve()
    seeds, ratios = range(1, args.seeds + 1), ["In total", "Median (range)"]
    publish(
        "release_speed",
        table(["Steps a second, or time", "Release 0.1", "Now", *ratios], against_the_release(seeds)),
        table(["Steps a second", "`classic.c`", "Ours", *ratios], [against_the_baseline(seeds, 200)]),
        table(["Steps a second", "`threads=1`", "`threads=2`", *ratios], on_two_threads(seeds)),
        f"Random legal actions, resets included, on {len(seeds)} seeds; the median and range are over "
        f"seeds, or over puzzles. Wall time on {cpu_name()}, from `python experiments/release_speed.py`.",
    )


if __name__ == "__main__":
    main()
