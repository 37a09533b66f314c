"""Races the JAX and torch environments against the native batch, on one core.

All play uniform actions, reset themselves, and make every observation and mask.
"""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from machine import cpu_name
from release_speed import CLASSIC, on_one_core
from reporting import publish, table

from ricochet_env.functional import jax_env, torch_env

BATCH, ROUNDS = 1024, 20
GAMES = [("classic", "state", 80), ("full", "state", 40), ("classic", "planes", 4)]
"""The variant, the observation, and the steps of one turn."""

Rollout = Callable[[np.ndarray], object]


def in_python(envs: Any) -> Rollout:
    envs.reset(seed=0)

    def rollout(actions: np.ndarray) -> None:
        for row in actions:
            envs.step(row)

    return rollout


def compiled(**keywords: Any) -> Rollout:
    import jax  # Only now, so that it sizes its threads for one core.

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
    native = gym.make_vec(CLASSIC, BATCH, **keywords)
    rollouts = in_python(native), compiled(**keywords), in_python(torch_env(num_envs=BATCH, **keywords))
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
    return [f'{variant}, `"{observation}"`', f"{rates[0]:,.0f}", *cells]


def main() -> None:
    with on_one_core():
        rows = [race(*game) for game in GAMES]
    publish(
        "array_speed",
        table([f"Steps a second, {BATCH:,} envs", "Native", "JAX, under `scan`", "torch, eager"], rows),
        f"The ratio to the native batch in total, then its median and range over {ROUNDS} turns. Uniform "
        f'actions, `labels="none"` and resets included, on one core of {cpu_name()}. '
        "From `python experiments/array_speed.py`.",
    )


if __name__ == "__main__":
    main()
