"""Expert iteration: the network searches, and learns the shortest plans that its own search found.

It uses the rules to play moves, and never the solver or a sweep. Only validation knows optimal lengths.
"""

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ricochet_agents.network.planes import as_batch_network
from ricochet_agents.players.budget import Graph, search_within
from ricochet_agents.training.first_network import gives_value
from ricochet_agents.training.imitation import loss_of
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_agents.training.validation import distance_estimates
from ricochet_env.puzzles import Source
from ricochet_env.puzzles.adapters import FunctionSource, SweepSource
from ricochet_env.rules import Batch, Puzzle, RicochetError
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import solved
from ricochet_env.rules.state import ANY_ROBOT, STATE

_FIRST_DEPTH, _PASSES = 4, 4


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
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


def without_solver(source: Source) -> Source:
    """Unchecked puzzles; and for a sweep, robots put anywhere on its board."""
    if not isinstance(source, SweepSource):
        return source.changed(check=False)
    puzzle = source.swept.puzzle
    cells = [cell for cell in np.ndindex(source.rows, source.cols) if not puzzle.board.is_closed(cell)]

    def scattered(random: np.random.Generator) -> Puzzle:
        places = random.choice(len(cells), source.robots, replace=False)
        return puzzle.replace(
            robots={name: cells[place] for name, place in zip(puzzle.robots, places, strict=True)}
        )

    return FunctionSource(scattered, (source.rows, source.cols), source.robots)


def lessons_of(graphs: list[Graph], grids: np.ndarray) -> tuple[Batch, np.ndarray, np.ndarray]:
    """The states on the best plans, their moves to go, and their best moves as bool (N, 20)."""
    found = [lesson for graph in graphs if graph.is_solved for lesson in graph.best_moves()]
    best = np.zeros((len(found), MOVE_CODES), bool)
    for row, (*_, codes) in enumerate(found):
        best[row, codes] = True
    states = np.frombuffer(b"".join(state for state, *_ in found), STATE)
    return Batch(grids, states), np.array([to_go for _, to_go, _ in found], int), best


def in_hindsight(graphs: list[Graph], starts: Batch, random: np.random.Generator) -> Batch:
    """Each lost puzzle with its goal on a cell that its robot did reach, so that there is a first win."""
    states = starts.states.copy()
    for state, graph in zip(states, graphs, strict=True):
        reached = np.frombuffer(b"".join(node.state for node in graph.nodes.values()), STATE)["cells"]
        state["goal"] = random.choice(np.unique(reached[:, state["goal_robot"] % ANY_ROBOT].clip(0)))
    return Batch(starts.grids, states[[not graph.is_solved for graph in graphs]])


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> Run:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    run = Run(out, "self-taught", settings, network, puzzles)
    settings, source = run.settings, without_solver(run.task.train)
    model = as_batch_network(run.network.to(run.device).train())
    optimizer = OPTIMIZERS[settings.optimizer](model.parameters(), settings.learning_rate)
    with_distance = gives_value(run.network, source)
    with run.training(
        model, optimizer, estimate=functools.partial(distance_estimates, model) if with_distance else None
    ):
        random = np.random.default_rng(run.seed)
        torch.manual_seed(run.seed)
        easier, lessons = list[Batch](), list[tuple[Batch, np.ndarray, np.ndarray]]()
        while run.progress < 1:
            room = run.steps_before_validation(run.total_steps)
            depth, nodes, choice = curriculum(settings, run.progress)
            choice = choice if with_distance else 1
            count = min(settings.episodes, room // (nodes + choice))
            nodes, choice, count = (nodes, choice, count) if count else (room, 1, 1)
            tickets = random.integers(2**64, size=count * choice, dtype=np.uint64)
            starts, spent = source.draw(tickets, or_example=True).batch, 0
            if choice > 1:
                starts, spent = starts.take(np.argsort(-model.score(starts)[1])[:count]), starts.size
            starts = Batch.join([*easier, starts])
            starts = starts.take(np.flatnonzero(~solved(starts.states))[:count])

            graphs = search_within(model.score, starts, nodes, depth)
            spent += sum(len(graph.nodes) for graph in graphs)
            wins = sum(graph.is_solved for graph in graphs)
            easier = [in_hindsight(graphs, starts, random).take(slice(max(0, count // 2 - wins)))]
            lessons = [lessons_of(graphs, starts.grids), *lessons][: settings.reuse]

            batches, *labels = zip(*lessons, strict=True)
            batch, (to_go, best) = Batch.join(batches), map(np.concatenate, labels)
            rate = settings.learning_rate * min(1, 0.1 + 50 * run.progress, (1 - run.progress) / 0.7)
            for group in optimizer.param_groups:
                group["lr"] = rate
            for rows in np.array_split(
                random.permutation(batch.size), max(1, batch.size // settings.batch_size)
            ):
                if len(rows) > 1:  # Batch normalisation needs two.
                    model.zero_grad()
                    lengths, moves = (torch.from_numpy(each[rows]).to(run.device) for each in (to_go, best))
                    loss_of(model(batch.take(rows)), lengths, moves, 1, with_distance).backward()
                    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                    optimizer.step()
            found = [graph.length for graph in graphs if graph.is_solved]
            metrics = {
                "episodes/solved": wins / max(1, len(graphs)),
                "episodes/moves": sum(found) / max(1, wins),
            }
            run.advance(run.step + max(1, spent), metrics | {"train/rate": rate})
    return run
