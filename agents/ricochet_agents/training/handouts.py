"""The half of a run that hands out what a method learns from, and counts it."""

import abc
import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ricochet_agents.records import Size
from ricochet_agents.training import labels
from ricochet_agents.training.books import Books
from ricochet_agents.training.envs import EpisodeCounts, RecordedEngine, note_environment
from ricochet_agents.training.settings import as_json
from ricochet_agents.training.task import Task
from ricochet_env.envs.settings import Settings as EnvSettings, read_settings
from ricochet_env.extras import require_extra
from ricochet_env.rules import Batch, RicochetError, check_batch, checks
from ricochet_env.rules.chance import seed_key


class Handouts(abc.ABC):
    """`Run` sets the attributes below when it opens."""

    settings: Any
    task: Task
    books: Books
    size: Size
    """The most rows, columns and robots in training."""
    total_steps: int
    _rows_used: list[int]
    _random: np.random.Generator
    _cleanup: contextlib.ExitStack

    def __init__(self) -> None:
        self.step = self.first_step = 0
        """The steps so far, and the one at which this process took the run up."""
        self.step_size = 1
        """The run ends once so many steps would not fit. Its environments set this to their number."""
        self.seconds = 0.0
        """Training time, without compiling kernels, validating and saving."""
        self.episodes = EpisodeCounts()
        self._environment: EnvSettings | None = None

    def envs(self, num_envs: int, **keywords: Any) -> Any:
        """A Gymnasium vector environment on the run's puzzles. It takes the keywords of `gym.make_vec`.

        Its `info` has no `optimal_length` unless `labels` asks for that.
        """
        from ricochet_env.envs.vector import RicochetVectorEnv

        return self._recorded(RicochetVectorEnv, num_envs, keywords)

    def sb3_envs(self, num_envs: int, **keywords: Any) -> Any:
        """The same as a Stable-Baselines3 `VecEnv`."""
        require_extra("agents", "stable_baselines3")
        from ricochet_env.envs.sb3_adapter import RicochetVecEnv

        return self._recorded(RicochetVecEnv, num_envs, {"max_episode_steps": None} | keywords)

    def jax_env(self, **keywords: Any) -> Any:
        """`functional.jax_env` on the run's puzzles. The run cannot see its steps, so `report` them."""
        from ricochet_env.functional import jax_env

        return jax_env(**self._environment_keywords(keywords))

    def torch_env(self, num_envs: int, **keywords: Any) -> Any:
        """`functional.torch_env`, likewise."""
        from ricochet_env.functional import torch_env

        return torch_env(**self._environment_keywords(keywords | {"num_envs": num_envs}))

    def draw(self, count: int) -> Batch:
        """Random training puzzles, without labels. Some may be solved already, or unsolvable."""
        self.books.give(max_length=self.task.lengths.max_length)
        return labels.draw(self.task.train, checks.integer("count", count, 0), self._random)

    def label(self, batch: Batch, *, min_length: Any = 1, effort: int = 30_000) -> labels.Labelled:
        """The states with their optimal lengths and moves. Each that is handed back counts as a step.

        Left out are those that need fewer moves than `min_length`, which may differ by state; more than the
        run's `max_length`; or more than `effort` search steps. So are any beyond `steps_to_go()`.
        """
        batch, shortest, longest = check_batch(batch), np.maximum(min_length, 1), self.task.lengths.max_length
        self.books.note(self.task.record_of(batch))
        self.books.give("labels", *["chosen starts"] if (shortest > 1).any() else [], max_length=longest)
        found = labels.label(self.task.train, batch, shortest, longest, effort).take(
            slice(self.steps_to_go())
        )
        self.spend(found.batch.size)
        return found

    def label_batches(
        self, batch_size: int, *, what_if: bool = False, shares: Callable[[float], Any] | None = None
    ) -> Iterator[labels.Labelled]:
        """Batches from the folders that `labels` names, epoch after epoch, until the run ends.

        Each row is turned and mirrored at random. It is a step each time, but counts once in the record.
        A batch is from one folder: the one least far through its rows, or one drawn by `shares(progress)`.
        """
        folders, used = self.task.folders, self._rows_used
        if not folders:
            raise RicochetError("labels: give the run a folder that `ricochet label` wrote")
        for folder in folders:
            self.books.note(self.task.record_of_folder(folder, what_if))
        streams = [
            labels.from_folder(path, batch_size, what_if, self.settings.seed, rows)
            for path, rows in zip(self.settings.label_folders, used, strict=True)
        ]
        while self.progress < 1:
            if shares is None:
                k = int(
                    np.argmin([done / max(1, each.rows) for done, each in zip(used, folders, strict=True)])
                )
            else:
                random = np.random.default_rng([self.settings.seed, self.step])
                k = labels.draw_folder(shares(self.progress), len(folders), random)
            found = next(streams[k]).take(slice(self.total_steps - self.step))
            self.spend(found.batch.size, min(found.batch.size, max(0, folders[k].rows - used[k])))
            used[k] += found.batch.size
            in_range = self.task.lengths.holds(found.lengths)
            yield found.take(in_range & self.task.allows(folders[k], found.batch))

    def report(self, steps: int) -> None:
        """Count steps that the run cannot see: of `jax_env` or `torch_env`, or else of a search of yours."""
        self.books.give(*[] if self._environment else ["simulator"], reported=True)
        self.spend(checks.integer("steps", steps, 0))

    @property
    def seed(self) -> int:
        """A seed for this process, so that a run that goes on plays new episodes."""
        return int(seed_key(self.settings.seed, self.first_step)) >> 34

    @property
    def progress(self) -> float:
        """From 0 to 1, by steps or by time, whichever is further on. 1 once another step would not fit."""
        if self.step + self.step_size > self.total_steps:
            return 1.0
        by_time = self.seconds / (60 * self.settings.minutes) if self.settings.minutes else 0
        return min(1.0, max(self.step / self.total_steps, by_time))

    def steps_to_go(self) -> int:
        """Until the end, or until the next validation that `val_steps` asks for."""
        every = self.settings.val_steps or self.total_steps
        return max(0, min(every - self.step % every, self.total_steps - self.step))

    @property
    def longest(self) -> int:
        """The greatest optimal length of the training puzzles, as far as it is known; or 0."""
        return self.task.train.longest()

    def spend(self, steps: int, new: int | None = None) -> None:
        """The run's own environments and labels call this. A method calls `report`."""
        self._begin()
        self.books.count(steps if new is None else new)
        self.step += steps

    @abc.abstractmethod
    def _begin(self) -> Any:
        """Called before each step."""

    def _environment_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Record an environment with these keywords, and add the run's own."""
        if named := keywords.keys() & {"puzzles", "variant", "split"}:
            raise RicochetError(
                f"{named.pop()}: a run's environments play the run's puzzles, so tell the Run"
            )
        keywords = {"labels": "none"} | keywords
        settings = read_settings({name: keywords[name] for name in keywords.keys() & EnvSettings._fields})
        note_environment(self, settings)
        if self._environment is None:
            decisive = {name: value for name, value in keywords.items() if name not in ("threads", "device")}
            self.books.fingerprint({"environment": json.dumps(as_json(decisive), sort_keys=True)})
        self._environment = settings
        return keywords | {"puzzles": self.task.train}

    def _recorded(self, kind: type, num_envs: int, keywords: dict[str, Any]) -> Any:
        if checks.integer("num_envs", num_envs, 1) > self.total_steps:
            raise RicochetError(f"steps: {self.total_steps} is less than one step of each environment")
        complete = self._environment_keywords(keywords | {"num_envs": num_envs})
        envs = kind(complete.pop("num_envs"), **complete)
        engine = RecordedEngine.take_over(envs, self, with_optima=keywords.get("labels") != "none")
        self._cleanup.callback(setattr, engine, "run", None)
        self.step_size = max(self.step_size, num_envs)
        return envs
