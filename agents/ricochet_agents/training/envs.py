"""The environments that a run hands out. They tell it all that they give to the learner."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ricochet_agents.training.books import Books
from ricochet_agents.training.task import Task
from ricochet_env.envs.engine import Engine
from ricochet_env.envs.labels import Labeller
from ricochet_env.envs.settings import Settings
from ricochet_env.puzzles.ranges import LengthRange
from ricochet_env.rules import Batch, Puzzle, RicochetError
from ricochet_env.solver.jobs import NOT_FOUND


class Owner(Protocol):
    books: Books
    task: Task
    episodes: "EpisodeCounts"

    def spend(self, steps: int) -> None: ...


class EpisodeCounts:
    """Of the training episodes that have ended since the last logged row."""

    def __init__(self) -> None:
        self.count = self.solved = self.moves = self.optimal = self.with_optimum = 0

    def metrics(self) -> dict[str, float]:
        if not self.count:
            return {}
        figures = {"solved": self.solved / self.count, "moves": self.moves / self.count, "count": self.count}
        if self.with_optimum:
            figures["optimal"] = self.optimal / self.with_optimum
        return {f"episodes/{name}": value for name, value in figures.items()}


def note_environment(run: Owner, settings: Settings) -> None:
    """Record what an environment with these keywords gives."""
    lengths = LengthRange.checked(settings.min_length, settings.max_length)
    given = {
        "rewards": True,
        "shaping": settings.reward == "shaped",
        "labels": settings.labels != "none" or settings.optimal_actions,
        "chosen starts": lengths.filters,
    }
    limit = run.task.lengths.narrowed(lengths).max_length
    run.books.give(*(name for name, holds in given.items() if holds), max_length=limit)


class RecordedEngine(Engine):
    """Once its run has ended, it is an ordinary engine."""

    run: Owner | None

    @staticmethod
    def take_over(envs: Any, run: Owner, with_optima: bool) -> "RecordedEngine":
        """With `with_optima`, the run learns each start's optimal length, which the learner does not see."""
        engine = envs._engine
        engine.__class__, engine.run = RecordedEngine, run  # In place, as each member holds it too.
        if with_optima:
            engine.labeller = _NotingOptima(engine.settings, *engine.episodes.masks.shape)
        return engine

    def step(self) -> np.ndarray:
        if self.run is None:
            return super().step()
        self.run.spend(self.count)
        episodes, counts = self.episodes, self.run.episodes
        optima = self.labeller.optima.copy() if isinstance(self.labeller, _NotingOptima) else None
        moves = episodes.slots["steps"] + 1
        restarted = super().step()
        if len(ended := np.flatnonzero(episodes.terminated | episodes.truncated)):
            won, moves = episodes.terminated[ended], moves[ended]
            counts.count += len(ended)
            counts.solved += int(np.count_nonzero(won))
            counts.moves += int(moves.sum())
            if optima is not None:
                counts.with_optimum += len(ended)
                counts.optimal += int(np.count_nonzero(won & (moves == optima[ended])))
        return restarted

    def set_length_range(self, min_length: int | None, max_length: int | None) -> None:
        if self.run:
            note_environment(self.run, self.settings._replace(min_length=min_length, max_length=max_length))
        super().set_length_range(min_length, max_length)

    def set_weights(self, weights: Any) -> None:
        if self.run:
            self.run.books.give("chosen starts")
        super().set_weights(weights)

    def set_puzzles(self, puzzles: Any, weights: Any) -> None:
        if self.run:
            raise RicochetError("set_puzzles: a run's environments play the run's puzzles")
        super().set_puzzles(puzzles, weights)

    def place(self, env: int, start: Puzzle | int) -> None:
        if self.run:
            if isinstance(start, Puzzle):
                self.run.books.note(self.run.task.record_of_start(start))
            self.run.books.give("chosen starts")
        super().place(env, start)

    def q_values(self, observations: Any) -> np.ndarray:
        if self.run:
            self.run.books.give("labels", max_length=None)
        return super().q_values(observations)


class _NotingOptima(Labeller):
    is_idle = False

    def __init__(self, settings: Settings, count: int, actions: int) -> None:
        super().__init__(settings, count, actions)
        self.optima = np.zeros(count, np.int64)

    def begin(
        self,
        envs: np.ndarray,
        starts: Batch,
        levels: np.ndarray,
        lengths: np.ndarray | None,
        find: Callable[[Batch], np.ndarray],
        known: Any,
    ) -> None:
        lengths = find(starts) if lengths is None or NOT_FOUND in lengths else lengths
        self.optima[envs] = lengths
        super().begin(envs, starts, levels, lengths, find, known)
