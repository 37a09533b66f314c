"""Training runs whose curves are kept, a line each, in a file of `results/`.

A run that is there already is skipped, and so is one that another process is working on. So a script
goes on after a kill, and can be started once for each core.
"""

import contextlib
import itertools
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock, Timeout
from machine import cpu_name
from reporting import RESULTS

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.training.settings import as_json
from ricochet_env.cli.train import Method
from ricochet_env.files import write_atomically

FOLDERS = Path("runs/experiments")
PLAIN_PPO: dict[str, Any] = {"num_envs": 50, "rollout_steps": 16, "batch_size": 50, "max_episode_steps": 10}
"""Short episodes suit a network that starts out lost, and rollouts of 800 steps end on the budget."""

Record = dict[str, Any]
"""A run's name, method, settings that are not the defaults, machine, time, and validation curve."""


class Ledger(NamedTuple):
    name: str

    @property
    def path(self) -> Path:
        return RESULTS / f"{self.name}.jsonl"

    def read(self) -> dict[str, Record]:
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        return {record["name"]: record for record in map(json.loads, lines)}

    def train(
        self,
        name: str,
        method: str,
        options: dict[str, Any],
        then: Callable[[Any], Record] = lambda run: {},
        wait: bool = False,
    ) -> None:
        """`method` is as for `ricochet train`. `then` gives more for the record, from the finished run."""
        with contextlib.suppress(Timeout), self.locked(name, wait):
            if name not in self.read():
                run, record = _train(method, options, FOLDERS / self.name / name)
                self._add({"name": name, **record, **then(run)})

    def best(
        self, name: str, method: str, choices: list[dict[str, Any]], steps: int, **task: Any
    ) -> dict[str, Any]:
        """The choice with the most optimal play in validation after a short run: on Mini, or `task`."""
        brief = {"steps": steps, "val_steps": steps} | (task or {"variant": "mini", "val_puzzles": 1000})
        for wait, (number, choice) in itertools.product((False, True), enumerate(choices)):
            self.train(f"{name}-{number}", method, choice | brief, wait=wait)
        records = self.read()
        scores = [records[f"{name}-{number}"]["curve"]["val/optimal"][-1] for number in range(len(choices))]
        return choices[np.argmax(scores)]

    @contextlib.contextmanager
    def locked(self, name: str, wait: bool = True) -> Iterator[None]:
        with FileLock(FOLDERS / self.name / f"{name}.lock", timeout=-1 if wait else 0):
            yield

    def _add(self, record: Record) -> None:
        with self.locked("ledger"):
            records = self.read() | {record["name"]: record}
            write_atomically(self.path, "".join(json.dumps(records[name]) + "\n" for name in sorted(records)))


def _train(method: str, options: dict[str, Any], folder: Path) -> tuple[Any, Record]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Some CPUs crawl on them, and sharp attention makes many.
    keep_freed_memory()
    learner = Method(method)
    settings = learner.kind(**options)
    started = time.process_time()
    (run,) = learner.train(settings, folder)
    defaults = {item.name: item.default for item in fields(settings)}
    return run, {
        "method": method,
        "settings": {
            name: value for name, value in as_json(vars(settings)).items() if value != defaults[name]
        },
        "machine": cpu_name(),
        "cpu_seconds": round(time.process_time() - started, 1),
        "curve": {key: [round(point[key], 4) for point in run.history] for key in run.history[0]},
    }


def with_range(shares: list[float]) -> str:
    """The seeds' mean, and the worst and the best of them, in percent."""
    return f"{100 * np.mean(shares):.1f} ({100 * min(shares):.1f} to {100 * max(shares):.1f})"


def machines_of(records: dict[str, Record]) -> str:
    return " or ".join(sorted({record["machine"] for record in records.values()}))
