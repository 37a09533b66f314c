"""A training run's folder: its config, logs and checkpoints, and going on after a kill."""

import contextlib
import itertools
import json
import logging
import math
import os
import time
import zlib
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ricochet_agents import run_config
from ricochet_agents.checkpoints import (
    DESCRIPTION,
    WEIGHTS,
    describe_network,
    load_network,
    own_copies,
    save_checkpoint,
)
from ricochet_agents.network import Network, PlanesNetwork
from ricochet_agents.network.building import build_network, describe_plain
from ricochet_agents.network.planes import TrainedOn
from ricochet_agents.network.protocol import BatchNetwork
from ricochet_agents.run_config import CONFIG, FORMAT
from ricochet_agents.training.curves import LOGS, SECONDS, load_curves
from ricochet_agents.training.settings import CommonSettings, is_unset
from ricochet_agents.training.state import STATE, cannot_go_on, restore_state, save_state
from ricochet_agents.training.task import Task
from ricochet_agents.training.validation import Validation
from ricochet_env.files import remove_drafts, write_atomically
from ricochet_env.rules import RicochetError
from ricochet_env.rules.chance import seed_key

if TYPE_CHECKING:
    from pandas import DataFrame

_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"

_log = logging.getLogger("ricochet_agents")


class Run:
    """Counts steps and time, logs, and saves. Make one with `open_run`."""

    def __init__(self, folder: Path, method: str, settings: CommonSettings, steps: int) -> None:
        self.folder, self.method, self.settings, self.total_steps = folder, method, settings, steps
        self.step, self.seconds = 0, 0.0
        self.config = {**FORMAT.header, "method": method, "settings": settings.as_json()}
        self.notes: dict[str, Any] = {}
        """Whatever else the method needs in order to go on, as JSON."""
        self.history: list[dict[str, float]] = []
        """The step, training seconds and scores of every validation."""
        self.metrics: list[dict[str, float]] = []
        """All that this process has logged, with the step and the training seconds."""
        self.network: nn.Module | None = None
        """The network in training."""
        self.cleanup = contextlib.ExitStack()

    def begin(self, model: nn.Module, optimizer: torch.optim.Optimizer, validation: Validation) -> None:
        """Restore the last checkpoint, if any, and start the clock. `model` is or holds the network."""
        self._network = self.network = (
            next(module for module in model.modules() if isinstance(module, BatchNetwork))
            if self.network is None
            else self.network
        )
        self._model, self._optimizer, self._validation = model, optimizer, validation
        if (self.folder / STATE).exists():
            self._restore()
            self._mend_checkpoint()
        write_atomically(self.folder / CONFIG, json.dumps(self.config, indent=2, allow_nan=False) + "\n")
        logs = SummaryWriter(self.folder / LOGS, purge_step=self.step + 1)
        self._logs = self.cleanup.enter_context(logs)
        bar = tqdm(
            desc=self.method, total=100, initial=int(100 * self.progress), mininterval=1, bar_format=_BAR
        )
        self._bar = self.cleanup.enter_context(bar)
        self._saved_at, self._clock = self.seconds, time.monotonic()

    @property
    def seed(self) -> int:
        """A seed for what follows the current step, so that a run that goes on deals new puzzles."""
        return int(seed_key(self.settings.seed, self.step)) >> 34

    @property
    def progress(self) -> float:
        """From 0 to 1, by steps or by time, whichever is further on."""
        by_time = self.seconds / (60 * self.settings.minutes) if self.settings.minutes else 0
        return min(1.0, max(self.step / self.total_steps, by_time))

    def steps_before_validation(self, most: int) -> int:
        """`most`, or fewer where that would pass a step at which `val_steps` asks for a validation."""
        every = self.settings.val_steps
        return min(most, every - self.step % every, self.total_steps - self.step) if every else most

    def advance(self, step: int, metrics: dict[str, float]) -> None:
        """Note that training has reached a step. Validates and saves when that is due, and at the end."""
        every = self.settings.val_steps
        due_by_steps = bool(every) and step // every > self.step // every
        self.step = step
        self.seconds += time.monotonic() - self._clock
        due_by_time = self.seconds - self._saved_at >= self.settings.checkpoint_seconds
        validates = self.progress == 1 or (due_by_steps if every else due_by_time)
        if validates:
            scores = self._validation(self._network)
            self.history.append({"step": step, "seconds": self.seconds, **scores})
            self._bar.set_postfix({name: f"{score:.1%}" for name, score in scores.items()}, refresh=False)
            metrics = metrics | scores
        self.metrics.append({"step": step, "seconds": self.seconds, **metrics})
        for name, value in (metrics | {SECONDS: self.seconds}).items():
            self._logs.add_scalar(name, value, step)
        if validates or due_by_time:
            self._save()
        self._bar.update(int(100 * self.progress) - self._bar.n)
        self._clock = time.monotonic()

    def curves(self) -> "DataFrame":
        """All that the run has logged, in earlier processes too. See `load_curves`."""
        return load_curves(self.folder)

    def _save(self) -> None:
        if not all(weight.isfinite().all() for weight in self._model.parameters()):
            raise RicochetError(
                f"training has diverged: at step {self.step:,} some weights are not finite, so they are not "
                "saved. Try a lower learning_rate"
            )
        self._logs.flush()
        position = {"step": self.step, "seconds": self.seconds, "notes": self.notes, "history": self.history}
        # The state goes first. It holds the weights too, so a kill between the two loses nothing.
        save_state(self.folder, self._model, self._optimizer, position)
        save_checkpoint(self.folder, self._network, predicts_distance=self._predicts_distance)
        self._saved_at = self.seconds

    def _restore(self) -> None:
        position = restore_state(self.folder, self._model, self._optimizer)
        self.step, self.seconds = position["step"], position["seconds"]
        self.notes, self.history = position["notes"], position["history"]

    def _mend_checkpoint(self) -> None:
        """Write the checkpoint again unless it holds the restored network. Other weights are kept aside."""
        weights = self.folder / WEIGHTS
        with contextlib.suppress(FileNotFoundError):
            if not _holds(weights.read_bytes(), self._network):
                names = (f"{WEIGHTS}.replaced-{number}" for number in itertools.count(1))
                aside = weights.rename(next(self.folder / n for n in names if not (self.folder / n).exists()))
                _log.warning(
                    "%s differs from %s, so it is written again; the old one is %s", weights, STATE, aside
                )
        with contextlib.suppress(FileNotFoundError, ValueError):
            described = json.loads((self.folder / DESCRIPTION).read_bytes())
            if weights.exists() and described == describe_network(self._network, self._predicts_distance):
                return
        save_checkpoint(self.folder, self._network, predicts_distance=self._predicts_distance)

    @property
    def _predicts_distance(self) -> bool | None:
        """None leaves it to the note on a module on the planes."""
        return self.method == "imitation" if isinstance(self._network, Network) else None


@contextlib.contextmanager
def open_run(
    out: str | os.PathLike[str],
    method: str,
    settings: CommonSettings,
    steps: int,
    task: Task | None = None,
    network: nn.Module | None = None,
) -> Iterator[Run]:
    """A new run in an empty folder, or the rest of the same run. Any other folder is refused."""
    run = Run(Path(out), method, settings, steps)
    run.network = network
    run.config["task"] = task and task.fingerprint
    run.config["architecture"] = (
        None if is_unset(settings.network) or network is None else _fingerprint(network)
    )
    run.folder.mkdir(parents=True, exist_ok=True)
    _refuse_other_run(run)  # Before the lock, so that a stranger's folder gets no lock file.
    try:
        lock = FileLock(run.folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise RicochetError(f"{run.folder}: another process is training there") from None
    with lock, run.cleanup:
        _refuse_other_run(run)
        remove_drafts(run.folder, "*")
        yield run


def first_network(
    settings: CommonSettings,
    task: Task | None = None,
    teaches_distance: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Any:
    """The network that a run starts from. One on the planes is tried on the task, and told about it."""
    torch.manual_seed(settings.seed)
    note = TrainedOn(task.rows, task.cols, task.robots) if task else None
    if is_unset(settings.network):
        network = _start_from(settings.init, out) if settings.init else Network(settings.shape)
    else:
        network = build_network(settings.network, note)
        network = network.module if isinstance(network, PlanesNetwork) else network
        if settings.init:
            load_network(settings.init, network)
    if task and note and not isinstance(network, BatchNetwork):
        has_value = gives_value(network, task)
        network.trained_on = note._replace(predicts_distance=teaches_distance and has_value)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise RicochetError("network: it has no weights to train")
    return network


def _start_from(init: str, out: str | os.PathLike[str] | None) -> Any:
    """A run that goes on keeps the network that it has, as `pretrained` may since have become another."""
    if init == "pretrained" and out is not None and Path(out, STATE).exists():
        with contextlib.suppress(RicochetError):
            return load_network(Path(out))
    return load_network(init)


def gives_value(network: nn.Module, task: Task) -> bool:
    """Whether a network has a head for the value. It raises if the network does not fit the task."""
    if isinstance(network, BatchNetwork):
        return True
    trial = PlanesNetwork(network, (task.rows, task.cols))
    trial.try_on(task.rows, task.cols, task.robots)
    return trial.has_value


def _fingerprint(network: nn.Module) -> str:
    """The same for networks of the same layers and sizes, whatever their weights."""
    if plain := describe_plain(network):
        return f"{plain[0]}:{','.join(f'{name}={size}' for name, size in plain[1].items())}"
    layers = [type(layer).__name__ for layer in network.modules()]
    shapes = [(name, *weight.shape) for name, weight in network.named_parameters()]
    return f"{layers[0]} {zlib.crc32(json.dumps([layers, shapes]).encode()):08x}"


def _holds(stored: bytes, network: nn.Module) -> bool:
    try:
        found, wanted = load(stored), own_copies(network.state_dict())
    except SafetensorError:
        return False
    return found.keys() == wanted.keys() and all(torch.equal(found[name], wanted[name]) for name in wanted)


def _refuse_other_run(run: Run) -> None:
    folder = run.folder
    if not (folder / CONFIG).exists():
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise RicochetError(f"{folder} is not empty and holds no run; choose another folder")
        return
    # A run from before a setting existed had its default.
    defaults = {"method": run.method, "settings": {item.name: item.default for item in fields(run.settings)}}
    theirs = run_config.recipe_of(defaults) | run_config.recipe_of(run_config.read_config(folder))
    ours = run_config.recipe_of(run.config)
    for name, value in theirs.items():
        if ours.get(name) != value and not _extends(name, value, ours.get(name)):
            name_shown = {"task": "set of puzzles", "architecture": "network"}.get(name, name)
            raise RicochetError(
                f"{folder} holds another run: its {name_shown} is {value!r}, not {ours.get(name)!r}; "
                "choose another folder"
            )
    if (folder / WEIGHTS).exists() and not (folder / STATE).exists():
        raise RicochetError(
            f"{folder} has weights but no {STATE}, so the run cannot go on. {cannot_go_on(folder)}"
        )


def _extends(name: str, old: Any, new: Any) -> bool:
    """A run may be given more steps, or more minutes, where 0 is no limit."""
    return (
        name in ("steps", "minutes")
        and isinstance(old, int | float)
        and (new or math.inf) > (old or math.inf)
    )
