"""Races the JAX and torch environments against the native batch: on a GPU if they find one, else on one core.

All play uniform actions, reset themselves, and make every observation and mask.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import jax
import numpy as np
import torch
from machine import cpu_name
from reporting import publish, table

from ricochet_env import PuzzleGenerator, sweep
from ricochet_env.functional import jax_env, torch_env

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SCALE = 1 if DEVICE == "cpu" else 16  # It takes larger batches to fill a GPU.
BATCH, ROUNDS = 1024 * SCALE, 20
LEVELS = {"size=8,robots=2": 1000, "size=16,robots=2": 40, "size=8,robots=3": 20}
GAMES = [("classic", "state", 80), ("full", "state", 40), ("classic", "planes", 4)]
"""The variant, the observation, and the steps of one turn."""

Rollout = Callable[[np.ndarray], object]


def in_python(envs: Any) -> Rollout:
    envs.reset(seed=0)

    def rollout(actions: np.ndarray) -> None:
        for row in actions:
            envs.step(row)
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return rollout


def compiled(**keywords: Any) -> Rollout:
    env = jax_env(**keywords).auto_reset()
    state = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), BATCH))[0]

    def step(state: Any, actions: Any) -> Any:
        state, *results, info = jax.vmap(env.step)(state, actions)
        return state, (*results, info["action_mask"], info["optimal_length"])

    scan = jax.jit(lambda state, actions: jax.lax.scan(step, state, actions))

    def rollout(actions: np.ndarray) -> None:
        nonlocal state
        state = jax.block_until_ready(scan(state, actions))[0]

    return rollout


def race(variant: str, observation: str, steps: int) -> list[str]:
    keywords: dict[str, Any] = {"variant": variant, "observation": observation, "labels": "none"}
    native = gym.make_vec("RicochetRobots-v0", BATCH, **keywords)
    rollouts = (
        in_python(native),
        compiled(**keywords),
        in_python(torch_env(num_envs=BATCH, device=DEVICE, **keywords)),
    )
    times, chance = np.zeros((ROUNDS + 1, len(rollouts))), np.random.default_rng(0)
    for row in times:
        actions = chance.integers(native.single_action_space.n, size=(steps, BATCH))  # type: ignore[attr-defined]
        for column, rollout in enumerate(rollouts):
            start = time.perf_counter()
            rollout(actions)
            row[column] = time.perf_counter() - start
    times = times[1:]  # The first round compiles.
    rates, ratios = steps * BATCH / times.mean(axis=0), times[:, :1] / times
    cells = [
        f"{rate:,.0f}: **{rate / rates[0]:.2f}×** ({np.median(ratio):.2f}; {min(ratio):.2f}–{max(ratio):.2f})"
        for rate, ratio in zip(rates[1:], ratios.T[1:], strict=True)
    ]
    return [f'{variant}, `"{observation}"`', *cells]


def solving(settings: str, count: int) -> list[str]:
    generator = PuzzleGenerator.parse(f"generate:walls=random,{settings}")
    make, times = (
        jax.jit(jax.vmap(jax_env(generator, labels="step", levels=1).sample_level)),
        np.zeros((4, 2)),
    )
    for seed, row in enumerate(times):
        start = time.perf_counter()
        jax.block_until_ready(make(jax.random.split(jax.random.key(seed), count)))
        row[0], start = time.perf_counter() - start, time.perf_counter()
        for puzzle in generator.sample(20, seed):
            sweep(puzzle, progress=False)
        row[1] = time.perf_counter() - start
    ours, native = (count, 20) / times[1:].mean(axis=0)
    return [f"`{settings}`", f"{native:,.0f}", f"{ours:,.0f}: **{ours / native:.1f}×**"]


def main() -> None:
    if DEVICE == "cpu":  # Before JAX sizes its threads.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        torch.set_num_threads(1)
    on_gpu = "" if jax.default_backend() == "cpu" else f", and JAX on {jax.devices()[0].device_kind}"
    on_gpu += f", and torch on {torch.cuda.get_device_name()}" if DEVICE == "cuda" else ""
    header = [f"Steps a second, {BATCH:,} envs", "JAX, under `scan`", "torch, eager"]
    publish(
        f"array_speed_{DEVICE}",
        table(header, [race(*game) for game in GAMES]),
        f"The ratio to the native batch in total, then its median and range over {ROUNDS} turns. Uniform "
        'actions, `labels="none"` and resets included.',
        table(
            ["Levels made and wholly solved a second", "`sample` and `sweep`", "`sample_level`"],
            [solving(settings, SCALE * count) for settings, count in LEVELS.items()],
        ),
        f"On one core of {cpu_name()}{on_gpu}, from `experiments/array_speed.py`.",
    )


if __name__ == "__main__":
    main()
