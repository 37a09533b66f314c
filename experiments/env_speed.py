"""How fast the environments step, beside Minigrid, and what each option costs.

    python experiments/env_speed.py

Everything runs in one process on one thread. Actions are random and legal; choosing them and
all resets are inside the timings.
"""

import argparse
import gc
import itertools
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numba
import numpy as np
import psutil
from machine import cpu_name
from reporting import publish, table
from tqdm import tqdm

from ricochet_env import make_sb3_env
from ricochet_env.envs.registration import ENV_IDS

CLASSIC = "RicochetRobots-v0"
MINI = "RicochetRobots-Mini-v0"
BATCH = 1024
OPTION_BATCH = 64
TURNS = 5
WARM_UP = 400
"""Steps before an option is timed. A shaped batch spends its first few hundred on touching fresh memory."""
UNCHECKED = "generate:check=false"

_CLASSIC_OPTIONS: list[dict[str, Any]] = [
    {"observation": "state"},
    {"observation": "features"},
    {"reward": "sparse"},
    {"reward": "shaped"},
    {"reward": "shaped", "shaping_cap": 8},
    {"reward": "shaped", "shaping_cap": 4},
    {"labels": "start"},
    {"labels": "step"},
    {"max_length": 1},
    {"max_length": 4},
    {"min_length": 8},
    {"min_length": 12},
    {"must_turn": True},
    {"split": "val"},
    {"puzzles": "classic", "split": "test"},
    {"puzzles": "generate:"},
    {"puzzles": UNCHECKED},
    {"render_mode": "ansi"},
    {"render_mode": "rgb_array"},
]
OPTIONS: list[tuple[str, dict[str, Any]]] = [
    *((env_id, {}) for env_id in ENV_IDS),
    *((CLASSIC, option) for option in _CLASSIC_OPTIONS),
]

Runner = Callable[[int], None]
"""Does something that many times."""


@numba.njit
def choose_legal(masks: np.ndarray, noise: np.ndarray, actions: np.ndarray) -> None:
    """Uniform legal actions, by rejection. NumPy would take longer over this than the step does."""
    used = np.uint16(np.random.randint(len(noise)))
    for env in range(len(masks)):
        for _ in range(64):  # Bounded, as a boxed-in state has no legal action.
            action = noise[used]
            for ahead in range(1, 4):  # Four draws at once leave the outer loop's branch predictable.
                other = noise[np.uint16(used + ahead)]
                action = other if masks[env, other] else action
            used = np.uint16(used + 4)
            if masks[env, action]:
                break
        actions[env] = action


def action_noise(space: Any) -> np.ndarray:
    return np.random.default_rng(0).integers(space.n, size=1 << 16, dtype=np.uint8)


def single(env: gym.Env[Any, Any], watch: Callable[..., object] | None = None) -> Runner:
    """Steps one environment. `watch` is called with the `info` of every step."""
    noise = itertools.cycle(action_noise(env.action_space).tolist())
    info = env.reset(seed=0)[1]

    def run(steps: int) -> None:
        nonlocal info
        for _ in range(steps):
            mask = info.get("action_mask")
            for action in noise:
                if mask is None or mask[action] or not any(mask):
                    break
            _, _, terminated, truncated, info = env.step(action)
            if watch:
                watch(info)
            if terminated or truncated:
                info = env.reset()[1]

    return run


def batched(env_id: str, count: int, **keywords: Any) -> Runner:
    envs = gym.make_vec(env_id, count, **keywords)
    noise, actions = action_noise(envs.single_action_space), np.zeros(count, np.int64)
    info = envs.reset(seed=0)[1]

    def run(steps: int) -> None:
        nonlocal info
        for _ in range(steps):
            choose_legal(info["action_mask"], noise, actions)
            info = envs.step(actions)[4]

    return run


def sb3(env_id: str, count: int, **keywords: Any) -> Runner:
    envs = make_sb3_env(env_id, count, seed=0, **keywords)
    noise, actions = action_noise(envs.action_space), np.zeros(count, np.int64)
    envs.reset()

    def run(steps: int) -> None:
        for _ in range(steps):
            choose_legal(envs.action_masks(), noise, actions)
            envs.step(actions)

    return run


def repeat(call: Callable[[], object]) -> Runner:
    def run(times: int) -> None:
        for _ in range(times):
            call()

    return run


def seconds(run: Runner, times: int) -> float:
    start = time.process_time()
    run(times)
    return time.process_time() - start


def mean_seconds(run: Runner, budget: float, chunk: int = 41) -> float:
    """Warms up, then runs for about `budget` seconds. The default chunk is an episode and its reset."""
    run(2)
    spent, times = 0.0, 0
    while spent < budget:
        more = max(chunk, times // chunk // 4 * chunk)
        spent, times = spent + seconds(run, more), times + more
    return spent / times


def against_minigrid(budget: float) -> Iterator[list[str]]:
    planes = gym.make_vec(CLASSIC, BATCH, labels="none").reset(seed=0)[0]
    target = planes.copy()
    runners = {
        "minigrid": single(gym.make("minigrid:MiniGrid-Empty-8x8-v0")),
        "single": single(gym.make(CLASSIC, labels="none")),
        "state": batched(CLASSIC, BATCH, labels="none", observation="state"),
        "planes": batched(CLASSIC, BATCH, labels="none"),
        "copy": repeat(lambda: np.copyto(target, planes)),
        "defaults": batched(CLASSIC, BATCH),
        "fresh state": batched(CLASSIC, BATCH, labels="none", observation="state", puzzles=UNCHECKED),
        "fresh planes": batched(CLASSIC, BATCH, labels="none", puzzles=UNCHECKED),
    }
    # Short turns, so that a change in the machine's load falls on all alike.
    rounds = [[mean_seconds(run, budget / 5) for run in runners.values()] for _ in range(15)]
    minigrid, one, state, full, copy, usual, *fresh = map(statistics.median, zip(*rounds, strict=True))
    yield ["`MiniGrid-Empty-8x8-v0`", f"{1 / minigrid:,.0f}", ""]
    yield ['One env, planes, `labels="none"`', "see below", f"{minigrid / one:,.0f}× Minigrid"]
    ratio = f"{minigrid * BATCH / state:,.0f}× Minigrid"
    yield [f'{BATCH:,} envs, `"state"`, `labels="none"`', f"{BATCH / state:,.0f}", ratio]
    ratio = f"{full / copy:.2f}× the time of `np.copyto` on its {planes.nbytes / 1e6:.1f} MB"
    yield [f'{BATCH:,} envs, planes, `labels="none"`', f"{BATCH / full:,.0f}", ratio]
    ratio = f"{minigrid * BATCH / usual:,.0f}× Minigrid"
    yield [f'{BATCH:,} envs with the defaults: planes, `labels="start"`', f"{BATCH / usual:,.0f}", ratio]
    for name, dealt, generated in zip(('`"state"`', "planes"), (state, full), fresh, strict=True):
        work = f'{BATCH:,} envs on generated 16×16 boards, `check=False`, {name}, `labels="none"`'
        yield [work, f"{BATCH / generated:,.0f}", f"{dealt / generated:.2f}× the dealt speed"]


def memory_growth() -> Iterator[float]:
    """Resident memory at the end, less that after a first tenth of the steps, which fills the caches."""
    runs = {
        'One env, `labels="none"`': (single(gym.make(CLASSIC, labels="none")), 1, 10**7),
        f'{BATCH:,} envs, `labels="none"`': (batched(CLASSIC, BATCH, labels="none"), BATCH, 10**7),
        f'{BATCH:,} Mini envs for SB3, `labels="start"`': (sb3(MINI, BATCH), BATCH, 10**7),
        f'{BATCH:,} envs on generated boards, `check=False`, `labels="none"`': (
            batched(CLASSIC, BATCH, labels="none", puzzles=UNCHECKED),
            BATCH,
            10**7,
        ),
        'One Mini env, `reward="shaped"`': (single(gym.make(MINI, reward="shaped")), 1, 10**6),
    }
    for name, (run, count, steps) in tqdm(runs.items(), "memory"):
        sizes = []
        for share in (0.1, 0.9):
            run(math.ceil(share * steps / count))
            gc.collect()  # Or freeing the earlier benchmarks' garbage could hide growth.
            sizes.append(psutil.Process().memory_info().rss / 2**20)
        tqdm.write(f"{name}: {sizes[1] - sizes[0]:+.1f} MiB in {steps:,} steps")
        yield sizes[1] - sizes[0]


def option_costs(budget: float) -> Iterator[list[str]]:
    """All cells take turns, so that neither the machine's load nor one long puzzle decides a cell."""
    rows: dict[str, list[Runner | None]] = {}
    for env_id, option in OPTIONS:
        keywords: dict[str, Any] = {"labels": "none"} | option
        name = ", ".join(f"{key}={json.dumps(value)}" for key, value in option.items()).replace(
            "true", "True"
        )
        one, mode = gym.make(env_id, **keywords), option.get("render_mode")
        rows[name or env_id] = [
            single(one, (lambda _, env=one: env.render()) if mode else None),
            *(None if mode else make(env_id, OPTION_BATCH, **keywords) for make in (batched, sb3)),
        ]
    same_step = batched(CLASSIC, OPTION_BATCH, labels="none", autoreset_mode="SameStep")
    rows['autoreset_mode="SameStep"'] = [None, same_step, None]
    for run in filter(None, itertools.chain(*rows.values())):
        run(WARM_UP)
    turns = [
        [[mean_seconds(run, budget / TURNS) if run else 0 for run in row] for row in rows.values()]
        for _ in tqdm(range(TURNS), "options")
    ]
    costs = np.moveaxis(np.array(turns) * 1e6 / (1, OPTION_BATCH, OPTION_BATCH), 0, -1)

    def shown(microseconds: float) -> str:
        return f"{microseconds:,.0f}" if microseconds >= 10 else f"{microseconds:.2g}"

    for name, row in zip(rows, costs, strict=True):
        cells = (f"{shown(t.mean())} ({shown(min(t))}–{shown(max(t))})" for t in row)
        yield [f"`{name}`", *(cell * bool(each.any()) for cell, each in zip(cells, row, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=1.0, help="to spend on each cell of a table")
    args = parser.parse_args()
    command = " ".join(["experiments/env_speed.py", *sys.argv[1:]])
    footer = f"One thread of {cpu_name()}; random legal actions and resets included. From `{command}`."

    rows = list(against_minigrid(args.seconds))
    growth = max(memory_growth())
    memory = f"Over a million steps or more, none of five set-ups grew by more than {growth:.1f} MiB."
    publish("env_speed", table(["Work", "Steps a second", "Compared"], rows), memory, footer)
    header = [
        "µs per step of one env",
        "`gym.make`",
        f"`gym.make_vec` ({OPTION_BATCH})",
        f"SB3 ({OPTION_BATCH})",
    ]
    publish(
        "env_options",
        table(header, option_costs(args.seconds)),
        f"The mean of {TURNS} turns after {WARM_UP} untimed steps, then their range. {footer}",
    )


if __name__ == "__main__":
    main()
