"""Train `pretrained` from nothing: `python experiments/player_training.py RUN`.

It labels its own lessons as it goes, and the same command goes on after a kill.
"""

import argparse
import contextlib
import os
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from player_lessons import KINDS, UNKNOWN
from player_pools import Drawn, Mix, Supply
from torch import Tensor
from torch.nn import functional

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network.routes import gpu
from ricochet_agents.network.routes.lanes import Scene, make_scene
from ricochet_agents.network.routes.model import RouteNetwork
from ricochet_agents.records import Record
from ricochet_agents.training import TorchRun, TorchSettings, imitation_loss
from ricochet_agents.training.optimizer import MuonWithAdam

SETTINGS = TorchSettings(
    network="routes:rounds=11,width=48,action_width=128",
    steps=12_800_000,
    validation="long-val",
    val_steps=3_200_000,
    checkpoint_seconds=30,
)
LESSONS = Record(given=frozenset(["labels", "what-if maps", "chosen starts"]), max_length=None)
"""They are made beside the run, so it has to be told of them."""
BATCH_SIZE, UPDATES_PER_LOG, LOADERS = 256, 50, 3
CORES = os.cpu_count() or 1
CPU_PART = 16

# Each kind's share of the updates. Small boards come first: they teach the same at a fraction of the cost.
EARLY = {"small8": 45, "three11": 15, "small11": 40}
LATE = {
    **{"small11": 3, "three16": 6, "long": 6, "longest": 19},
    **{"anywhere": 5, "walls": 9, "maze": 8, "maze13": 11},
    **{"classic": 3, "silver": 4, "barriers": 9, "full": 6, "solved_walls": 5, "solved_anywhere": 3},
    **{"large": 2.5, "must_turn": 1, "turning": 1.2, "stop": 0.8},
}
# These go by the run's progress.
LATENESS = (0.03, 0.1), (0, 1)
LEARNING_RATE = (0, 0.003, 0.03, 0.1, 1), (0.0002, 0.004, 0.004, 0.0025, 0)
CHANGES_WEIGHT = (0.3, 0.8), (1, 0.3)  # In the end, the moves matter most.
LABELLING_AHEAD = 0.05


def mix_at(progress: float) -> Mix:
    late = float(np.interp(progress, *LATENESS))
    return {kind: (1 - late) * EARLY.get(kind, 0) + late * LATE.get(kind, 0) for kind in KINDS}


class Update(NamedTuple):
    """All that one update reads."""

    scene: Scene
    lengths: Any
    optimal: Any
    changes: Any
    changes_weight: Any

    def map(self, convert: Callable[[Any], Any]) -> "Update":
        return Update(self.scene.map(convert), *map(convert, self[1:]))

    def arrays(self) -> list[Any]:
        return [*self.scene.lanes, *self.scene[1:], *self[1:]]


def prepare(supply: Supply, run: TorchRun) -> tuple[Drawn, list[Update]]:
    """On a CPU an update is cut into parts, which keep the cores busy and fit their caches."""
    drawn = supply.draw(mix_at(run.progress), BATCH_SIZE)
    weight = np.array(np.interp(run.progress, *CHANGES_WEIGHT), np.float32)
    rows = np.arange(BATCH_SIZE).reshape(-1, BATCH_SIZE if run.device.type == "cuda" else CPU_PART)
    parts = [
        Update(make_scene(each.batch), each.lengths, each.optimal, each.changes, weight)
        for each in map(drawn.lessons.take, rows)
    ]
    if gpu.fits(parts[0].scene, run.device):
        return drawn, [parts[0].map(lambda array: torch.as_tensor(array).contiguous().pin_memory())]
    return drawn, parts


def learn(network: RouteNetwork, update: Update) -> tuple[Tensor, ...]:
    """For each state the chance of an optimal move, and then the gradients."""
    output, guessed = network.with_changes(update.scene)
    lengths, optimal, changes, weight = (torch.as_tensor(each, device=guessed.device) for each in update[1:])
    loss = imitation_loss(output._replace(value=None), lengths, optimal)
    # Errors count by their share of the length, or mazes would drown the rest.
    assert output.value is not None
    level = torch.where(output.value < -1, (-output.value).clamp(min=1).log(), -output.value - 1)
    loss = loss + 0.1 * functional.smooth_l1_loss(8 * level, 8 * lengths.log())
    errors = functional.smooth_l1_loss(guessed, 4 * (changes / 4).asinh(), reduction="none", beta=0.5)
    loss = loss + weight * (errors * (changes != UNKNOWN)).mean()
    chances = (output.logits.detach().exp() * optimal).sum(1)
    return chances, *torch.autograd.grad(loss, list(network.parameters()))


class Recorded:
    """Updates of one shape as a CUDA graph, which spares the host thousands of launches."""

    def __init__(self, apply: Callable[[Update], Tensor], first: Update) -> None:
        self._given, self._graph = first.map(Tensor.cuda), torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            apply(self._given)  # Kernels cannot be compiled while recording.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._chances = apply(self._given)

    def __call__(self, update: Update) -> Tensor:
        for place, array in zip(self._given.arrays(), update.arrays(), strict=True):
            place.copy_(array, non_blocking=True)
        self._graph.replay()
        return self._chances.clone()


class Learner:
    """Makes an update and gives `learn`'s chances: recorded where the GPU has the kernels, or in threads."""

    def __init__(self, network: RouteNetwork, threads: Executor) -> None:
        self._network, self._threads, self._recorded = network, threads, dict[Any, Recorded]()
        self.rate = torch.zeros((), device=network.logit.weight.device)  # A graph would freeze a number.
        self.optimizer = MuonWithAdam(network.parameters(), 0)
        for group in self.optimizer.param_groups:
            group |= {"fused": True, "capturable": self.rate.is_cuda}

    def __call__(self, parts: list[Update]) -> Tensor:
        if isinstance(parts[0].changes, Tensor):
            if (shape := parts[0].changes.shape) not in self._recorded:
                self._recorded[shape] = Recorded(lambda part: self._step(*learn(self._network, part)), *parts)
            return self._recorded[shape](*parts)
        chances, *gradients = zip(*self._threads.map(partial(learn, self._network), parts), strict=True)
        return self._step(torch.cat(chances), *(torch.stack(each).mean(0) for each in gradients))

    def _step(self, chances: Tensor, *gradients: Tensor) -> Tensor:
        for weight, gradient in zip(self._network.parameters(), gradients, strict=True):
            weight.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate  # Not once for all: restoring a run replaces the groups with copies.
        self.optimizer.step()
        return chances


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


def train(run: TorchRun, supply: Supply, threads: Executor) -> None:
    learner, run.step_size = Learner(run.network, threads), UPDATES_PER_LOG * BATCH_SIZE
    run.keep(model=run.model, optimizer=learner.optimizer)
    run.watch_network("v")
    run.books.note(LESSONS)
    with ThreadPoolExecutor(LOADERS) as loaders:
        if run.progress == 1:
            return
        supply.start(run.seed, lambda: mix_at(run.progress + LABELLING_AHEAD))
        coming = deque(loaders.submit(prepare, supply, run) for _ in range(2 * LOADERS))
        while run.progress < 1:
            learner.rate.fill_(np.interp(run.progress, *LEARNING_RATE))
            done = []
            for _ in range(UPDATES_PER_LOG):
                coming.append(loaders.submit(prepare, supply, run))
                drawn, parts = coming.popleft().result()
                done.append((drawn, learner(parts)))
            run.report(run.step_size)
            run.log(review(supply, done))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--minutes", type=float, help="fit the schedule to this time, if it is up sooner")
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    threads = ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,))
    with (
        contextlib.closing(Supply(labellers=max(1, CORES - 2))) as supply,
        threads,
        TorchRun(args.run, "pretrained", settings=SETTINGS, minutes=args.minutes) as run,
    ):
        train(run, supply, threads)


if __name__ == "__main__":
    main()
