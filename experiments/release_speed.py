"""Races the environments against release 0.1, against the baseline solver, and on two threads.

    python experiments/release_speed.py

The release runs in a second process, from this repository's history. The two take short turns on the same
seeds, so that a change in the machine's load falls on both alike, and they must give the same answers.
"""

import argparse
import contextlib
import json
import os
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
SLOW_SILVER = {
    "board": {"faces": ["3B", "2B", "1A", "4B"]},
    "goal": {"robot": "blue", "cell": [6, 12]},
    "robots": {"red": [11, 15], "green": [11, 14], "blue": [15, 4], "yellow": [14, 2], "silver": [12, 5]},
}
LONG = 14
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
        _GAMES[name] = envs, np.random.default_rng(seed), envs.reset(seed=seed * count)[1]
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


def solve_one(record: dict[str, Any], turn: int, max_length: int | None = None) -> Timing:
    puzzle, start = Puzzle.from_dict(record), time.perf_counter()
    length = solve(puzzle, max_length).lower_bound
    return time.perf_counter() - start, length


def serve() -> None:
    functions: dict[str, Turn] = {"play": play, "solve_one": solve_one}
    for line in sys.stdin:
        name, arguments, keywords = json.loads(line)
        print(json.dumps(functions[name](*arguments, **keywords)), flush=True)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """The cores of a shared machine can differ in speed. A child process inherits this."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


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


def race(work: str, before: Turn, after: Turn, heats: Sequence[Any], turns: int, steps: int) -> list[str]:
    """A row of the table. A heat is a seed or a puzzle, and each of its turns makes so many steps, if any."""
    times = np.zeros((len(heats), 2))
    for row, heat in enumerate(tqdm(heats, work)):
        for turn in range(turns):
            (old, expected), (new, got) = before(heat, turn), after(heat, turn)
            if got != expected:
                raise SystemExit(f"{work}: the answers differ on {heat}")
            times[row] += old, new
    (old, new), ratios = times.sum(axis=0), times[:, 0] / times[:, 1]
    spread = f"{np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f})"
    speeds = (
        f"{steps * turns * len(heats) / each:,.0f}" if steps else f"{each:.1f} s" for each in (old, new)
    )
    line = [work, *speeds, f"**{old / new:.2f}×**", spread if len(heats) > 1 else ""]
    tqdm.write(" | ".join(line))
    return line


def race_batches(work: str, before: Turn, after: Turn, seeds: range, turns: int, count: int) -> list[str]:
    for turn in range(turns):  # A seed that does not count, to compile and to touch memory.
        before(0, turn), after(0, turn)
    return race(f"{count:,} envs, {work}", before, after, seeds, turns, count * TURN)


def against_the_release(seeds: range) -> Iterator[list[str]]:
    games: list[tuple[str, int, int, dict[str, Any]]] = [
        ('`reward="shaped"`', 21, 64, {"reward": "shaped"}),
        ('the defaults: planes, `labels="start"`', 31, 1024, {}),
        ('`"features"`, `labels="none"`', 3, 1024, {"observation": "features", "labels": "none"}),
    ]
    deals = deal_many(2000 * len(seeds), seeds[0], "silver")
    with on_one_core(), the_release() as ask:
        for warm_up in (partial(ask, "solve_one"), solve_one):
            warm_up(SLOW_SILVER, 0, max_length=16)
        for work, turns, count, keywords in games:
            old, new = partial(ask, "play", count=count, **keywords), partial(play, count=count, **keywords)
            yield race_batches(work, old, new, seeds, turns, count)
        long = [each.puzzle.to_dict() for each in solve_many(deals, max_length=LONG - 1) if not each.length]
        for work, puzzles in (
            (f"the {len(long)} of {len(deals):,} silver deals with {LONG} moves or more", long),
            ("a silver deal of 19 moves", [SLOW_SILVER]),
        ):
            yield race(f"`solve`: {work}", partial(ask, "solve_one"), solve_one, puzzles, 1, 0)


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
        return race(work, textbook, shaped, seeds, turns, steps)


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
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve()
    seeds, ratios = range(1, args.seeds + 1), ["In total", "Median (range)"]
    publish(
        "release_speed",
        table(["Steps a second, or time", "Release 0.1", "Now", *ratios], against_the_release(seeds)),
        table(["Steps a second", "`classic.c`", "Ours", *ratios], [against_the_baseline(seeds)]),
        table(["Steps a second", "`threads=1`", "`threads=2`", *ratios], on_two_threads(seeds)),
        f"Random legal actions, resets included, on {len(seeds)} seeds; the median and range are over "
        f"seeds, or over puzzles. Wall time on {cpu_name()}, from `python experiments/release_speed.py`.",
    )


if __name__ == "__main__":
    main()
