"""Train `pretrained` on what `player_lessons.py` labelled: `python player_training.py LESSONS RUN`.

The same command goes on after a kill.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from player_lessons import KINDS, UNKNOWN, Lessons
from torch.nn import functional

from ricochet_agents.network.hardware import keep_freed_memory
from ricochet_agents.network.routes.model import RouteNetwork
from ricochet_agents.training.imitation import chance_of_optimal, loss_of
from ricochet_agents.training.optimizer import MuonWithAdam
from ricochet_agents.training.run import first_network, open_run
from ricochet_agents.training.settings import CommonSettings
from ricochet_agents.training.validation import Validation

SETTINGS = CommonSettings(design="routes", rounds=8, token_width=48, action_width=128, checkpoint_seconds=240)
PARTS, PART_SIZE = 2, 32
"""An update has this many parts, each of one kind of lesson."""
FILES_AT_ONCE = 24


class Stage(NamedTuple):
    end: int
    """In states."""
    rates: tuple[float, float]
    """The learning rate at its start and at its end."""
    mix: str
    """Each kind of lesson, and its share."""


# Small boards come first: they teach the same at a fraction of the cost. The last stage is for the variants.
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
)


def schedule(step: int) -> tuple[float, float, dict[str, int]]:
    """The learning rate, the weight of the loss on the changes, and the mix."""
    starts = (0, *(stage.end for stage in STAGES))
    start, stage = next(
        (start, stage) for start, stage in zip(starts, STAGES, strict=False) if step < stage.end
    )
    rate = np.interp(step, (start, stage.end), stage.rates) * min(1, (step + 100) / 3000)
    changes_weight = np.interp(step, (350_000, 700_000), (1, 0.3))  # In the end, the moves matter most.
    mix = {kind: int(share) for kind, share in (part.split("=") for part in stage.mix.split())}
    return float(rate), float(changes_weight), mix


def stream(folder: Path, kind: str, random: np.random.Generator) -> Iterator[Lessons]:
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
        yield from map(lessons.take, np.array_split(order, len(order) // PART_SIZE))


def learn(network: RouteNetwork, lessons: Lessons, changes_weight: float) -> dict[str, float]:
    """Add the gradient of one part."""
    output, guessed = network.with_changes(lessons.batch)
    lengths, optimal, changes = map(torch.from_numpy, lessons[1:])
    loss = loss_of(output, lengths, optimal, torch.ones(()), with_distance=False)
    # Errors count by their share of the length, or mazes would drown the rest.
    loss = loss + 0.1 * functional.smooth_l1_loss(8 * output.distance.log(), 8 * lengths.log())
    if changes.numel():
        errors = functional.smooth_l1_loss(guessed, 4 * (changes / 4).asinh(), reduction="none", beta=0.5)
        loss = loss + changes_weight * (errors * (changes != UNKNOWN)).mean()
    (loss / PARTS).backward()
    logits = output.logits.detach().numpy()
    return {
        "policy_loss": -np.log(chance_of_optimal(logits, lessons.optimal) + 1e-9).mean(),
        "accuracy": lessons.optimal[np.arange(len(logits)), logits.argmax(axis=1)].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", type=Path)
    parser.add_argument("run", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    network = first_network(SETTINGS).train()
    optimizer = MuonWithAdam(network.parameters(), 0)
    with open_run(args.run, "imitation", SETTINGS, STAGES[-1].end) as run:
        run.begin(network, optimizer, Validation(["classic"], 100))
        random = np.random.default_rng(run.seed)
        streams = {kind: stream(args.lessons, kind, random) for kind in KINDS}
        while run.progress < 1:
            rate, changes_weight, mix = schedule(run.step)
            for group in optimizer.param_groups:
                group["lr"] = rate
            shares, step = np.array(list(mix.values())), run.step
            metrics: dict[str, float] = {}
            network.zero_grad()
            for kind in random.choice(list(mix), PARTS, p=shares / shares.sum()):
                lessons = next(streams[kind])
                metrics |= {
                    f"{kind}/{name}": value for name, value in learn(network, lessons, changes_weight).items()
                }
                step += lessons.batch.size
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            run.advance(step, metrics)


if __name__ == "__main__":
    main()
