"""Train `pretrained` on what `player_lessons.py` labelled: `python player_training.py LESSONS RUN`.

The same command goes on after a kill.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from player_lessons import UNKNOWN, Lessons
from torch.nn import functional

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network.routes.model import RouteNetwork
from ricochet_agents.training.imitation import chance_of_optimal, loss_of
from ricochet_agents.training.optimizer import MuonWithAdam
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings

SETTINGS = CommonSettings(
    network="routes:rounds=8,width=48,action_width=128", val_puzzles=100, checkpoint_seconds=240
)
FILES_AT_ONCE = 24


class Stage(NamedTuple):
    end: int
    """In states."""
    rates: tuple[float, float]
    """The learning rate at its start and at its end."""
    mix: str
    """Each kind of lesson, and its share."""
    parts: int = 2
    """An update has this many, each of one kind of lesson."""
    part_size: int = 32


# Small boards come first: they teach the same at a fraction of the cost. The fourth stage is for the
# variants, and the fifth for the states in which the network still errs.
STAGES = (
    Stage(210_000, (0.004, 0.004), "small8=7 three11=3"),
    Stage(
        455_000, (0.004, 0.002), "small8=20 three11=10 small11=40 three16=20 barriers=4 must_turn=3 stop=3"
    ),
    Stage(
        700_000,
        (0.002, 0),
        "small11=12 three16=12 long=28 anywhere=17 maze=8 classic=4 silver=5 barriers=5 full=4 large=2 "
        "must_turn=2 stop=1",
    ),
    Stage(
        810_000,
        (0.0012, 0),
        "small11=3 three16=5 long=11 anywhere=13 maze=6 classic=6 silver=8 barriers=15 full=17 large=2 "
        "must_turn=2 stop=1 turning=11",
    ),
    Stage(
        1_330_000,
        (0.002, 0),
        "small11=4 three16=4 long=9 anywhere=3 walls=9 maze=4 tricky_classic=6 tricky_silver=7 "
        "tricky_barriers=11 tricky_full=10 tricky_walls=23 tricky_anywhere=5 tricky_large=2 "
        "must_turn=1 stop=1 turning=2",
        parts=10,
        part_size=12,
    ),
)


def schedule(step: int) -> tuple[Stage, float, float]:
    """The stage, the learning rate, and the weight of the loss on the changes."""
    starts = (0, *(stage.end for stage in STAGES))
    start, stage = next(
        (start, stage) for start, stage in zip(starts, STAGES, strict=False) if step < stage.end
    )
    rate = np.interp(step, (start, stage.end), stage.rates) * min(1, (step + 100) / 3000)
    changes_weight = np.interp(step, (350_000, 700_000), (1, 0.3))  # In the end, the moves matter most.
    return stage, float(rate), float(changes_weight)


def draw_kinds(stage: Stage, random: np.random.Generator) -> list[str]:
    kinds, shares = zip(*(part.split("=") for part in stage.mix.split()), strict=True)
    weights = np.array(shares, float)
    return list(random.choice(kinds, stage.parts, p=weights / weights.sum()))


def stream(folder: Path, kind: str, size: int, random: np.random.Generator) -> Iterator[Lessons]:
    """Parts of an update. A file comes again only when no other has come less often."""
    uses: dict[Path, float] = {}
    while True:
        uses = {path: uses.get(path, random.random()) for path in sorted(folder.glob(f"{kind}-*.npz"))}
        if not uses:
            raise SystemExit(f"{folder} has no lessons of the kind {kind}")
        chosen = sorted(uses, key=uses.__getitem__)[:FILES_AT_ONCE]
        uses |= {path: uses[path] + 1 for path in chosen}
        lessons = Lessons.join([Lessons.load(path) for path in chosen])
        order = random.permutation(lessons.batch.size)
        yield from map(lessons.take, np.array_split(order, len(order) // size))


def learn(
    network: RouteNetwork, changes_weight: float, lessons: Lessons
) -> tuple[tuple[torch.Tensor, ...], dict[str, float]]:
    """The gradients and the metrics of one part."""
    output, guessed = network.with_changes(lessons.batch)
    lengths, optimal, changes = map(torch.from_numpy, lessons[1:])
    loss = loss_of(output, lengths, optimal, torch.ones(()), with_distance=False)
    # Errors count by their share of the length, or mazes would drown the rest.
    loss = loss + 0.1 * functional.smooth_l1_loss(8 * output.distance.log(), 8 * lengths.log())
    if changes.numel():
        errors = functional.smooth_l1_loss(guessed, 4 * (changes / 4).asinh(), reduction="none", beta=0.5)
        loss = loss + changes_weight * (errors * (changes != UNKNOWN)).mean()
    gradients = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
    logits = output.logits.detach().numpy()
    return gradients, {
        "policy_loss": -np.log(chance_of_optimal(logits, lessons.optimal) + 1e-9).mean(),
        "accuracy": lessons.optimal[np.arange(len(logits)), logits.argmax(axis=1)].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--threads", type=int, default=2, help="each takes whole parts of an update")
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    run = Run(args.run, "imitation", SETTINGS.overridden(steps=STAGES[-1].end, device="cpu"))
    network: Any = run.network.train()
    optimizer = MuonWithAdam(network.parameters(), 0)
    pool = ThreadPoolExecutor(args.threads, initializer=torch.set_num_threads, initargs=(1,))
    with pool, run.training(network, optimizer):
        random = np.random.default_rng(run.seed)
        parts_of = cache(partial(stream, args.lessons, random=random))
        while run.progress < 1:
            stage, rate, changes_weight = schedule(run.step)
            for group in optimizer.param_groups:
                group["lr"] = rate
            kinds = draw_kinds(stage, random)
            parts = [next(parts_of(kind, stage.part_size)) for kind in kinds]
            gradients, metrics = zip(*pool.map(partial(learn, network, changes_weight), parts), strict=True)
            for weight, *of_parts in zip(network.parameters(), *gradients, strict=True):
                weight.grad = torch.stack(of_parts).mean(0)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            by_kind = dict(zip(kinds, metrics, strict=True))
            run.advance(
                run.step + sum(part.batch.size for part in parts),
                {f"{kind}/{name}": value for kind in by_kind for name, value in by_kind[kind].items()},
            )


if __name__ == "__main__":
    main()
