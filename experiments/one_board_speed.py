"""How fast one board is learned and looked up, each beside a plain way to do the same in the same run."""

import os
import resource
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import minari
import numpy as np
import torch
from ledger import METHODS
from machine import cpu_name
from reporting import publish, table

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network.mlp import StateMLP
from ricochet_env import Sweep, sweep
from ricochet_env.datasets import export_minari, load_suite
from ricochet_env.rules import pack
from ricochet_env.solver import action_values_batch

STEPS, SEEDS = 409_600, range(3)


def seconds_of(call: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = time.process_time()
    call(*arguments, **keywords)
    return time.process_time() - start


def make_envs(swept: Sweep, **keywords: Any) -> Any:
    return gym.make_vec("RicochetRobots-v0", 1024, puzzles=swept, observation="state", **keywords)


def bare_loop(swept: Sweep) -> None:
    """The least that any learner does: act on each state and fit it once, with no targets, logs or checks."""
    envs, network = make_envs(swept, labels="none", autoreset_mode="SameStep"), StateMLP()
    optimizer, (seen, info) = torch.optim.Adam(network.parameters(), fused=True), envs.reset(seed=0)
    for _ in range(STEPS // 1024):
        states = torch.from_numpy(seen).float()
        with torch.no_grad():
            actions = (network(states)[0] + 1e4 * torch.from_numpy(info["action_mask"])).argmax(1)
        seen, *_, info = envs.step(actions.numpy())
        for part in states.split(512):
            optimizer.zero_grad()
            network(part)[0].square().mean().backward()
            optimizer.step()


def train(method: str, swept: Sweep, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = METHODS[method].Settings(network="mlp", steps=STEPS, seed=seed, val_puzzles=1)
        METHODS[method].train(settings, folder, puzzles=swept)


def training(swept: Sweep) -> list[list[str]]:
    methods = ("pqn", "ppo", "dqn")
    rounds = [
        [seconds_of(bare_loop, swept), *(seconds_of(train, m, swept, seed) for m in methods)]
        for seed in SEEDS
    ]
    bare, *others = np.median(rounds, axis=0)
    return [
        [f"`train {method}`", f"{STEPS / spent:,.0f} steps", f"{bare / spent:.2f}× a bare loop with `mlp`"]
        for method, spent in zip(methods, others, strict=True)
    ]


def looking_up(swept: Sweep) -> list[str]:
    envs = make_envs(swept)
    seen = np.concatenate([envs.reset(seed=seed)[0] for seed in range(1000)])
    envs.unwrapped.q_values(seen[:9])
    rate = len(seen) / min(seconds_of(envs.unwrapped.q_values, seen) for _ in SEEDS)
    solving = 1024 / seconds_of(action_values_batch, pack(envs.unwrapped.puzzles))
    return ['`q_values` of `"state"`', f"{rate:,.0f} states", f"{rate / solving:,.0f}× the solver"]


def recording(board: str) -> list[str]:
    swept = sweep(load_suite(board)[0])
    with tempfile.TemporaryDirectory() as os.environ["MINARI_DATASETS_PATH"]:
        export_minari(swept, "warm-v0", count=9, observation="state")
        spent = seconds_of(export_minari, swept, "ours-v0", count=20_000, mistakes=0.2, observation="state")
        collector = minari.DataCollector(
            gym.make("RicochetRobots-v0", puzzles=swept, observation="state", optimal_actions=True),
            record_infos=True,
        )
        start, steps = time.process_time(), 0
        for seed in range(300):
            info = collector.reset(seed=seed)[1]
            while not info["is_success"]:
                info, steps = collector.step(info["optimal_actions"].argmax())[-1], steps + 1
        theirs, rate = (
            steps / (time.process_time() - start),
            minari.load_dataset("ours-v0").total_steps / spent,
        )
        collector.close()
    return [
        f'`export_minari`, `"state"`, `mistakes=0.2`, `{board}`',
        f"{rate:,.0f} transitions, {rate * spent / 20_000:.0f} an episode",
        f"{rate / theirs:.0f}× Minari's `DataCollector`",
    ]


def largest_mdp(swept: Sweep) -> str:
    robots = dict(list(swept.puzzle.robots.items())[:3])
    small, start = sweep(swept.puzzle.replace(robots=robots)), time.process_time()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mdp = small.mdp(gamma=0.9)
    built, size = (
        time.process_time() - start,
        mdp.observations.nbytes + mdp.next_state.nbytes + 3 * len(mdp.terminal),
    )
    valued = seconds_of(getattr, mdp, "q")
    policy = np.eye(12, dtype=np.float32)[mdp.q.argmax(axis=1)]
    peak = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6
    return (
        f"The `mdp` of three robots on that board has {len(policy) / 1e6:.1f} million states, and takes "
        f"{built:.0f} s and {size / 1e9:.1f} GB. `q` and `rewards` each take {valued:.0f} s and "
        f"{mdp.q.nbytes / 1e9:.1f} GB more when first used; the peak with `q` and a policy is {peak:.1f} GB. "
        f"`evaluate` takes {seconds_of(mdp.evaluate, policy):.0f} s for the optimal policy, which needs two "
        "passes. One that wanders needs some hundreds at γ = 0.9."
    )


def main() -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    swept = sweep(load_suite("board-medium")[0])
    mdp = largest_mdp(swept)
    rows = [*training(swept), looking_up(swept), *map(recording, ("board-medium", "board-long"))]
    where = f"CPU time, on `board-medium` unless it says otherwise, on one thread of {cpu_name()}"
    where += ", from `experiments/one_board_speed.py`."
    publish("one_board_speed", table(["Work", "A second", "Which is"], rows), where, mdp)


if __name__ == "__main__":
    main()
