"""Train `pretrained-plain` from nothing: `ricochet train experiments/plain_training.py --out runs/plain`.

It first makes its label folders, and the same command goes on after a kill. The folders grow with `--steps`,
so a smaller run needs only that flag. All of them are on `train` boards.

The rule of choice: the weights are those of the last step, of seed 0. No test suite is played before that.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from plain_recurrence import quicken
from torch import Tensor

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network import PlanesNetwork
from ricochet_agents.training import TorchRun, TorchSettings, imitation_loss, setting, what_if_loss
from ricochet_env import Puzzle
from ricochet_env.datasets import label
from ricochet_env.puzzles import PuzzleList, open_puzzles
from ricochet_env.rules import SYMMETRIES

STEPS = 4_800_000


class Lesson(NamedTuple):
    """A label folder. Each goal's starts are spread over its lengths, and played to the end."""

    puzzles: str
    goals: int
    """In a run of `STEPS`."""
    starts: int
    """For each goal."""
    shortest: int
    shares: tuple[float, ...]
    """Of the batches, at each of the `STAGES`."""


# Small boards come first: they teach the same at a fraction of the cost. Three robots are cheap to sweep.
STAGES = 0, 0.25, 0.4, 0.65, 0.75, 1
GENERATE = "generate:check=false,split=train,"
LESSONS = {
    "small": Lesson(GENERATE + "size=8", 6000, 20, 3, (90, 80, 20, 10, 0, 0)),
    "middle": Lesson(GENERATE + "size=11", 1600, 55, 4, (0, 10, 60, 60, 10, 5)),
    "walls": Lesson(GENERATE + "size=9,walls=random,density=0.1..0.25", 1200, 25, 4, (10, 10, 15, 10, 3, 0)),
    "three": Lesson(GENERATE + "walls=faces,robots=3", 1000, 25, 3, (0, 0, 3, 8, 12, 5)),
    "classic": Lesson(GENERATE + "walls=faces", 300, 220, 3, (0, 0, 2, 8, 50, 60)),
    "long": Lesson("long-train", 180, 130, 12, (0, 0, 0, 4, 25, 30)),
}
# An update has four parts, which cores can share. A part learns from 20 of 32 rows, mostly the longer ones.
PARTS, DRAWN, KEPT, LONG_ENOUGH = 4, 32, 20, 7
RATE_BY_PROGRESS = (0, 0.002, 0.03, 0.15, 0.6, 1), (0.05, 1, 1, 0.5, 0.3, 0)
MAPS_BY_PROGRESS = (0.6, 0.9), (1, 0.4)  # In the end, the moves matter most.


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    network: Any = "scan:width=64,layers=16"
    steps: int = STEPS
    variant: str | None = "classic"
    device: Any = "cpu"
    val_steps: int | None = 400_000
    learning_rate: float = setting(0.012, "the peak rate")
    what_if: float = setting(3.0, "the weight of the maps' loss; 0 leaves them out")
    store: str = setting("runs/plain-labels", "where the label folders are kept")


def goals_of(pool: str) -> list[Puzzle]:
    """One puzzle for each board and goal that has long ones, in a fixed random order."""
    goals: dict[Any, Puzzle] = {}
    long_ones = open_puzzles(pool).within(17)
    assert isinstance(long_ones, PuzzleList)
    for puzzle in long_ones:
        if (puzzle.board, puzzle.goal.cell) not in goals:
            images = (symmetry.puzzle(puzzle) for symmetry in SYMMETRIES)
            goals |= {(image.board, image.goal.cell): puzzle for image in images}
    puzzles = list(dict.fromkeys(goals.values()))
    return [puzzles[k] for k in np.random.default_rng(0).permutation(len(puzzles))]


def make_labels(name: str, settings: Settings) -> str:
    lesson = LESSONS[name]
    goals = max(1, lesson.goals * settings.steps // STEPS)
    folder = Path(settings.store) / f"{name}-{goals}"
    label(
        folder,
        goals * lesson.starts,
        puzzles=lesson.puzzles if lesson.puzzles.startswith(GENERATE) else goals_of(lesson.puzzles),
        per_goal=lesson.starts,
        min_length=lesson.shortest,
        spread=True,
        states="path",
        what_if=True,
        progress=True,
    )
    return folder.as_posix()


def shares_at(progress: float) -> list[float]:
    return [float(np.interp(progress, STAGES, lesson.shares)) for lesson in LESSONS.values()]


def thinned(found: Any, random: np.random.Generator) -> Any:
    """Paths are mostly of short states, which are soon learned."""
    log_weights = 2 * np.log(np.minimum(found.lengths, LONG_ENOUGH))
    return found.take(np.argsort(log_weights + random.gumbel(size=found.batch.size))[-KEPT:])


def learn(model: PlanesNetwork, maps_weight: float, found: Any) -> tuple[dict[str, float], list[Tensor]]:
    """One part's metrics and gradients."""
    output = model(found.batch)
    loss = imitation_loss(output, found.lengths, found.optimal)
    best = output.logits.argmax(1).cpu().numpy()
    metrics = {"moves_loss": loss.item(), "accuracy": found.optimal[np.arange(len(best)), best].mean()}
    if maps_weight:
        maps_loss = what_if_loss(output, found.lengths, found.what_if)
        loss, metrics["maps_loss"] = loss + maps_weight * maps_loss, maps_loss.item()
    side = found.batch.states["rows"][0]
    gradients = torch.autograd.grad(loss / PARTS, list(model.parameters()), materialize_grads=True)
    return {f"side {side}/{name}": value for name, value in metrics.items()}, list(gradients)


def train(settings: Settings, out: str | os.PathLike[str]) -> TorchRun:
    settings = replace(settings, labels=[make_labels(name, settings) for name in LESSONS])
    keep_freed_memory()
    torch.set_num_threads(1)
    threads = ThreadPoolExecutor(min(PARTS, os.cpu_count() or 1), "part", torch.set_num_threads, (1,))
    with threads, TorchRun(out, "pretrained-plain", settings=settings) as run:
        optimizer = run.optimizer(run.model.parameters(), settings.learning_rate)
        run.keep(model=run.model, optimizer=optimizer)
        run.watch_network("v")
        quicken(run.network)
        unpadded = PlanesNetwork(run.network)  # The run's own model would pad small boards to 16×16.
        batches = run.label_batches(DRAWN, what_if=settings.what_if > 0, shares=shares_at)
        for drawn in zip(*[batches] * PARTS, strict=False):
            random = np.random.default_rng([settings.seed, run.step, 1])
            parts = [thinned(found, random) for found in drawn]
            maps_weight = settings.what_if * float(np.interp(run.progress, *MAPS_BY_PROGRESS))
            metrics, gradients = zip(*threads.map(partial(learn, unpadded, maps_weight), parts), strict=True)
            for weight, *each in zip(unpadded.parameters(), *gradients, strict=True):
                weight.grad = torch.stack(each).sum(0)
            torch.nn.utils.clip_grad_norm_(unpadded.parameters(), 1.0)
            for group in optimizer.param_groups:
                group["lr"] = settings.learning_rate * float(np.interp(run.progress, *RATE_BY_PROGRESS))
            optimizer.step()
            run.log({name: value for part in metrics for name, value in part.items()})
    return run
