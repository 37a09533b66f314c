"""`ricochet speed`: how fast the solver and the environments are on this machine."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import gymnasium as gym
import numpy as np

from ricochet_env.rules import VARIANTS, checks, deal_many
from ricochet_env.solver import solve_many

_ENV = "RicochetRobots-v0"
_BATCH = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count", type=int, default=2000, metavar="N", help="puzzles per variant (default: 2000)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="for the deals (default: 0)")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each figure")


def run(args: argparse.Namespace) -> None:
    for work, rate, unit in _measure(checks.integer("--count", args.count, 1, 10**6), args.seed):
        figure = {"work": work, "per_second": rate, "unit": unit}
        print(json.dumps(figure) if args.json else f"{work:<36}{rate:>13,.0f} {unit} a second", flush=True)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _measure(count: int, seed: int) -> Iterator[tuple[str, float, str]]:
    for variant in VARIANTS:
        puzzles = deal_many(count, seed, variant)
        solve_many(puzzles[:100])
        yield f"solve {variant}", count / _seconds(partial(solve_many, puzzles)), "puzzles"
        if variant == "classic":
            yield (
                "solve classic, on all cores",
                count / _seconds(partial(solve_many, puzzles, None)),
                "puzzles",
            )
    actions = np.random.default_rng(seed).integers(16, size=(1 + count // 10, _BATCH))
    for reward in "step", "shaped":
        env = gym.make(_ENV, labels="none", reward=reward)
        env.reset(seed=seed)
        env.step(0)
        steps = actions.flatten()[: 5 * count].tolist()
        yield f"one env, {reward} reward", len(steps) / _seconds(partial(_play_one, env, steps)), "steps"
    for observation in "planes", "state":
        envs = gym.make_vec(_ENV, _BATCH, labels="none", observation=observation)
        envs.reset(seed=seed)
        envs.step(actions[0])
        yield (
            f"{_BATCH} envs, {observation}",
            actions.size / _seconds(partial(_play_many, envs, actions)),
            "steps",
        )


def _play_one(env: gym.Env, actions: list[int]) -> None:
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()


def _play_many(envs: gym.vector.VectorEnv, actions: np.ndarray) -> None:
    for row in actions:
        envs.step(row)
