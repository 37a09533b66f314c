"""Train `pretrained` from nothing: `python experiments/player_training.py RUN`.

It labels its own lessons as it goes, and the same command goes on after a kill.
"""

import argparse
import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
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
    steps=7_000_000,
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
# A second cycle of the learning rate goes mostly to long puzzles and mazes, where validation was weakest.
LAST = {
    **{"longest": 43, "many_mazes": 14, "three16": 5, "anywhere": 6, "walls": 4},
    **{"classic": 1.5, "silver": 3, "barriers": 7, "full": 5, "solved_walls": 3, "solved_anywhere": 4},
    **{"large": 1.5, "must_turn": 0.7, "turning": 1, "stop": 0.7},
}
# These go by the millions of states learned.
MIXES = (0.25, 0.75, 5, 5.01), (EARLY, LATE, LATE, LAST)
LEARNING_RATE = (0, 0.01, 0.25, 0.75, 5, 5.03, 7), (0.0002, 0.003, 0.003, 0.002, 0, 0.001, 0)
CHANGES_WEIGHT = (1.5, 4), (1, 0.3)  # In the end, the moves matter most.
LABELLING_AHEAD = 400_000


def scheduled(step: int, millions: Sequence[float], values: Sequence[float]) -> float:
    return float(np.interp(step / 1e6, millions, values))


def mix_at(step: int) -> Mix:
    millions, mixes = MIXES
    return {kind: scheduled(step, millions, [mix.get(kind, 0) for mix in mixes]) for kind in KINDS}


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


def set_gradients(network: RouteNetwork, lessons: Lessons, step: int, threads: Executor) -> Tensor:
    """Learn in parts, which keep the cores busy and fit their caches. Gives `learn`'s chances."""
    parts = map(lessons.take, np.array_split(np.arange(BATCH_SIZE), PARTS))
    learn_part = partial(learn, network, scheduled(step, *CHANGES_WEIGHT))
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
        supply.start(run.seed, lambda: mix_at(run.step + LABELLING_AHEAD))
        while run.progress < 1:
            for group in optimizer.param_groups:
                group["lr"] = scheduled(run.step, *LEARNING_RATE)
            done = []
            for _ in range(UPDATES_PER_LOG):
                drawn = supply.draw(mix_at(run.step), BATCH_SIZE)
                done.append((drawn, set_gradients(network, drawn.lessons, run.step, threads)))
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
