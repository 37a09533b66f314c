"""Train `pretrained` from nothing: `python experiments/player_training.py RUN`.

It labels its own lessons as it goes, and the same command goes on after a kill.
"""

import argparse
import contextlib
import os
from collections import defaultdict
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from player_lessons import KINDS, UNKNOWN, Lessons
from player_pools import Drawn, Mix, Supply
from torch import Tensor
from torch.nn import functional

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network.routes.model import RouteNetwork
from ricochet_agents.training.imitation import loss_of
from ricochet_agents.training.optimizer import MuonWithAdam
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings

SETTINGS = CommonSettings(
    network="routes:rounds=11,width=48,action_width=128",
    steps=5_000_000,
    validation="long-val",
    val_steps=500_000,
    checkpoint_seconds=15,
)
BATCH_SIZE, UPDATES_PER_LOG = 96, 25
CORES = os.cpu_count() or 1
PARTS = min(2 * CORES, BATCH_SIZE // 8)

# Each kind's share of the updates. Small boards come first: they teach the same at a fraction of the cost.
EARLY = {"small8": 45, "three11": 15, "small11": 40}
LATE = {
    **{"small11": 8, "three16": 5, "long": 16, "anywhere": 5, "walls": 13, "maze": 9},
    **{"classic": 4, "silver": 5, "barriers": 8, "full": 8, "solved_walls": 7, "solved_anywhere": 3},
    **{"large": 3, "must_turn": 1, "turning": 1.5, "stop": 1},
}
# These go by the run's progress.
LATENESS = (0.05, 0.15), (0, 1)
LEARNING_RATE = (0, 0.002, 0.05, 0.15, 1), (0.0002, 0.003, 0.003, 0.002, 0)
CHANGES_WEIGHT = (0.3, 0.8), (1, 0.3)  # In the end, the moves matter most.
LABELLING_AHEAD = 0.08


def mix_at(progress: float) -> Mix:
    late = float(np.interp(progress, *LATENESS))
    return {kind: (1 - late) * EARLY.get(kind, 0) + late * LATE.get(kind, 0) for kind in KINDS}


def learn(network: RouteNetwork, changes_weight: float, lessons: Lessons) -> tuple[Tensor, ...]:
    """For each state the chance of an optimal move, and then the gradients."""
    output, guessed = network.with_changes(lessons.batch)
    lengths, optimal, changes = (torch.as_tensor(each, device=guessed.device) for each in lessons[1:])
    loss = loss_of(output, lengths, optimal, 1.0, with_distance=False)
    # Errors count by their share of the length, or mazes would drown the rest.
    loss = loss + 0.1 * functional.smooth_l1_loss(8 * output.distance.log(), 8 * lengths.log())
    errors = functional.smooth_l1_loss(guessed, 4 * (changes / 4).asinh(), reduction="none", beta=0.5)
    loss = loss + changes_weight * (errors * (changes != UNKNOWN)).mean()
    chances = (output.logits.detach().exp() * optimal).sum(1)
    return chances, *torch.autograd.grad(loss, list(network.parameters()))


def set_gradients(network: RouteNetwork, lessons: Lessons, progress: float, threads: Executor) -> Tensor:
    """Learn in parts, which keep the cores busy and fit their caches. Gives `learn`'s chances."""
    parts = map(lessons.take, np.array_split(np.arange(BATCH_SIZE), PARTS))
    learn_part = partial(learn, network, float(np.interp(progress, *CHANGES_WEIGHT)))
    chances, *gradients = zip(*threads.map(learn_part, parts), strict=True)
    for weight, of_parts in zip(network.parameters(), gradients, strict=True):
        weight.grad = torch.stack(of_parts).mean(0)
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    return torch.cat(chances)


def review(supply: Supply, done: list[tuple[Drawn, Tensor]]) -> dict[str, float]:
    """Tell the pools how the network did, and give the metrics."""
    losses = defaultdict(list)
    for drawn, chances in done:
        by_kind = chances.cpu().split([len(rows) for rows in drawn.rows.values()])
        for (kind, rows), part in zip(drawn.rows.items(), by_kind, strict=True):
            supply.note(kind, rows, part.numpy())
            losses[kind].append(-np.log(part.numpy() + 1e-9))
    metrics = {f"policy_loss/{kind}": np.concatenate(parts).mean() for kind, parts in losses.items()}
    return metrics | {f"labelled/{kind}": supply.pools[kind].count for kind in losses}


def train(run: Run, supply: Supply, threads: Executor) -> None:
    network: Any = run.network.to(run.device).train()
    optimizer = MuonWithAdam(network.parameters(), 0)
    with run.training(network, optimizer, UPDATES_PER_LOG * BATCH_SIZE):
        if run.progress == 1:
            return
        supply.start(run.seed, lambda: mix_at(run.progress + LABELLING_AHEAD))
        while run.progress < 1:
            for group in optimizer.param_groups:
                group["lr"] = float(np.interp(run.progress, *LEARNING_RATE))
            done = []
            for _ in range(UPDATES_PER_LOG):
                drawn = supply.draw(mix_at(run.progress), BATCH_SIZE)
                done.append((drawn, set_gradients(network, drawn.lessons, run.progress, threads)))
                optimizer.step()
            run.advance(run.step + UPDATES_PER_LOG * BATCH_SIZE, review(supply, done))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    folder = parser.parse_args().run
    torch.set_num_threads(1)
    keep_freed_memory()
    threads = ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,))
    with contextlib.closing(Supply(labellers=max(1, CORES - 2))) as supply, threads:
        run = Run(folder, "imitation", SETTINGS)
        run.task.solver_chose = True  # The lessons stand in for the task's own puzzles.
        train(run, supply, threads)


if __name__ == "__main__":
    main()
