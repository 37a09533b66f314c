"""Expert iteration: the network searches, and learns the shortest plans that its own search found.

It uses the rules to play moves, and never the solver or a sweep. Only validation knows optimal lengths.
"""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ricochet_agents.players.budget import search_within
from ricochet_agents.training import TorchRun, TorchSettings, imitation_loss, setting
from ricochet_env import RicochetError
from ricochet_env.rules import Batch
from ricochet_env.rules.play import solved

_FIRST_DEPTH, _PASSES = 4, 4


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    steps: int = setting(
        400_000,
        "states that the network scores, to search and to choose puzzles",
        low=1,
        on_state=10_000_000,
    )
    nodes: int = setting(48, "in the end, states to score for one puzzle", low=2, high=100_000)
    episodes: int = setting(96, "puzzles that are searched together", low=1, high=100_000)
    choice: int = setting(
        8, "in the end, one of this many puzzles is searched: the one that looks longest", low=1
    )
    batch_size: int = setting(48, "states per update", low=2, high=4096, on_state=256)
    reuse: int = setting(2, "how often a state is learned from", low=1)
    learning_rate: float = setting(0.006, "the peak rate, which falls to 0 at the end")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lengths.filters:
            raise RicochetError(
                f"{self.lengths}: only the solver knows optimal lengths, and self-taught has none"
            )


def curriculum(settings: Settings, progress: float) -> tuple[int, int, int]:
    """The longest plan to look for, the nodes for it, and among how many puzzles the longest is chosen.

    A weak search finds long plans that are mostly detours, so it begins with short ones.
    """
    depth = _FIRST_DEPTH + int(settings.nodes * progress**1.5)
    choice = 1 + int((settings.choice - 1) * np.clip(2.5 * progress - 0.5, 0, 1))
    return depth, min(settings.nodes, _PASSES * depth), choice


Lessons = tuple[Batch, np.ndarray, np.ndarray]
"""States, their moves to go, and their best moves as bool (states, 20)."""


def lessons_of(graphs: list[Any], starts: Batch) -> Lessons:
    states, to_go, best = map(np.concatenate, zip(*(graph.best_moves() for graph in graphs), strict=True))
    return Batch(starts.grids, states), to_go, best


def in_hindsight(graphs: list[Any], starts: Batch, random: np.random.Generator) -> Batch:
    """Each lost puzzle with its goal on a cell that its robot did reach, so that there is a first win."""
    states = starts.states.copy()
    for state, graph in zip(states, graphs, strict=True):
        robot = state["goal_robot"] % len(state["cells"])  # For the vortex, the first.
        state["goal"] = random.choice(np.unique(graph.states()["cells"][:, robot].clip(0)))
    return Batch(starts.grids, states[[not graph.is_solved for graph in graphs]])


def learn(
    run: TorchRun, optimizer: torch.optim.Optimizer, lessons: list[Lessons], random: np.random.Generator
) -> None:
    batches, *labels = zip(*lessons, strict=True)
    batch, (to_go, best) = Batch.join(batches), map(np.concatenate, labels)
    for rows in np.array_split(random.permutation(batch.size), max(1, batch.size // run.settings.batch_size)):
        if len(rows) > 1:  # Batch normalisation needs two.
            run.model.zero_grad()
            imitation_loss(run.model(batch.take(rows)), to_go[rows], best[rows]).backward()
            torch.nn.utils.clip_grad_norm_(run.model.parameters(), 1.0)
            optimizer.step()


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> TorchRun:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    with TorchRun(out, "self-taught", settings=settings, network=network, puzzles=puzzles) as run:
        settings, model, random = run.settings, run.model, np.random.default_rng(run.seed)
        optimizer = run.optimizer(model.parameters(), settings.learning_rate)
        run.keep(model=model, optimizer=optimizer)
        run.watch_network("v")
        easier, lessons = list[Batch](), list[Lessons]()
        while run.progress < 1:
            rate = settings.learning_rate * min(1, 0.1 + 50 * run.progress, (1 - run.progress) / 0.7)
            for group in optimizer.param_groups:
                group["lr"] = rate

            # 1. Choose the puzzles that look longest, as many as the steps to go allow.
            depth, nodes, choice = curriculum(settings, run.progress)
            choice = choice if run.has_value else 1
            count = min(settings.episodes, run.steps_to_go() // (nodes + choice))
            if not count:
                nodes, choice, count = run.steps_to_go(), 1, 1
            starts = run.draw(count * choice)
            run.report(starts.size if choice > 1 else 0)
            if choice > 1:
                starts = starts.take(np.argsort(-model.score(starts)[1])[:count])
            starts = Batch.join([*easier, starts])
            starts, easier = starts.take(np.flatnonzero(~solved(starts.states))[:count]), []
            if not starts.size:
                run.report(1)
                continue

            # 2. Search them, and learn the best plans of the last rounds.
            graphs = search_within(model.score, starts, nodes, depth)
            run.report(sum(len(graph.nodes) for graph in graphs))
            won = [graph.length for graph in graphs if graph.is_solved]
            easier = [in_hindsight(graphs, starts, random).take(slice(max(0, count // 2 - len(won))))]
            lessons = [lessons_of(graphs, starts), *lessons][: settings.reuse]
            learn(run, optimizer, lessons, random)
            moves = sum(won) / max(1, len(won))
            run.log({"episodes/solved": len(won) / len(graphs), "episodes/moves": moves, "train/rate": rate})
    return run
