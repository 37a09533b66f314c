"""A training run's folder: its config, logs and checkpoints, and going on after a kill."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ricochet_agents.checkpoints import load_network, read_small_json, save_checkpoint
from ricochet_agents.network import Network
from ricochet_agents.training.settings import CommonSettings
from ricochet_agents.training.validation import Validation
from ricochet_env.datasets.versions import Format
from ricochet_env.files import write_atomically
from ricochet_env.rules import RicochetError
from ricochet_env.rules.chance import seed_key

FORMAT = Format("ricochet-run", 1)
CONFIG = "config.json"
STATE = "training.safetensors"

# These may differ when a run goes on.
_FREE_SETTINGS = ("device", "checkpoint_seconds", "val_puzzles")


class Run:
    """Counts steps and time, logs, and saves. Make one with `open_run`."""

    def __init__(self, folder: Path, method: str, settings: CommonSettings, steps: int) -> None:
        self.folder, self.method, self.settings, self.total_steps = folder, method, settings, steps
        self.step, self.seconds = 0, 0.0
        self.notes: dict[str, Any] = {}
        """Whatever else the method needs in order to go on, as JSON."""
        self.history: list[dict[str, float]] = []
        """The step, training seconds and validation scores of every checkpoint."""
        self.metrics: list[dict[str, float]] = []
        """All that this process has logged, with the step and the training seconds."""
        self.cleanup = contextlib.ExitStack()

    def begin(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer, validation: Validation) -> None:
        """Restore the last checkpoint, if any, and start the clock. `model` is or holds the network."""
        self._network = next(module for module in model.modules() if isinstance(module, Network))
        self._model, self._optimizer, self._validation = model, optimizer, validation
        if (self.folder / STATE).exists():
            self._restore()
        config = {**FORMAT.header, "method": self.method, "settings": asdict(self.settings)}
        write_atomically(self.folder / CONFIG, json.dumps(config, indent=2) + "\n")
        logs = SummaryWriter(self.folder / "tensorboard", purge_step=self.step + 1 if self.step else None)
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

    def advance(self, step: int, metrics: dict[str, float]) -> None:
        """Note that training has reached a step. Saves a checkpoint when one is due, and at the end."""
        self.step = step
        self.seconds += time.monotonic() - self._clock
        if self.progress == 1 or self.seconds - self._saved_at >= self.settings.checkpoint_seconds:
            scores = self._validation(self._network)
            self.history.append({"step": step, "seconds": self.seconds, **scores})
            self._save()
            self._bar.set_postfix({name: f"{score:.1%}" for name, score in scores.items()}, refresh=False)
            metrics = metrics | scores
        self.metrics.append({"step": step, "seconds": self.seconds, **metrics})
        for name, value in metrics.items():
            self._logs.add_scalar(name, value, step)
        self._bar.update(int(100 * self.progress) - self._bar.n)
        self._clock = time.monotonic()

    def _save(self) -> None:
        tensors = {f"model/{name}": value for name, value in self._model.state_dict().items()}
        for index, state in self._optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        position = {"step": self.step, "seconds": self.seconds, "notes": self.notes, "history": self.history}
        # The state is one file and is written last, so a kill leaves a whole one that is never ahead.
        save_checkpoint(self.folder, self._network, predicts_distance=self.method == "imitation")
        copies = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
        write_atomically(self.folder / STATE, save(copies, {"position": json.dumps(position)}))
        self._saved_at = self.seconds

    def _restore(self) -> None:
        try:
            with safe_open(self.folder / STATE, "pt") as file:
                position = json.loads(file.metadata()["position"])
                tensors = {tuple(name.split("/")): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            self._model.load_state_dict(
                {key[1]: value for key, value in tensors.items() if key[0] == "model"}
            )
            state: dict[int, dict[str, torch.Tensor]] = {}
            for key, value in tensors.items():
                if key[0] == "optimizer":
                    state.setdefault(int(key[1]), {})[key[2]] = value
            self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
            self.step, self.seconds = position["step"], position["seconds"]
            self.notes, self.history = position["notes"], position["history"]
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise RicochetError(f"{self.folder / STATE} is damaged: {error}") from None


_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


@contextlib.contextmanager
def open_run(out: str | os.PathLike[str], method: str, settings: CommonSettings, steps: int) -> Iterator[Run]:
    """A new run in an empty folder, or the rest of the same run. Any other folder is refused."""
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    _refuse_other_run(folder, method, settings)
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise RicochetError(f"{folder}: another process is training there") from None
    run = Run(folder, method, settings, steps)
    with lock, run.cleanup:
        yield run


def first_network(settings: CommonSettings) -> Network:
    """The network that a run starts from."""
    torch.manual_seed(settings.seed)
    return load_network(settings.init) if settings.init else Network(settings.shape)


def _refuse_other_run(folder: Path, method: str, settings: CommonSettings) -> None:
    if not (folder / CONFIG).exists():
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise RicochetError(f"{folder} is not empty and holds no run; choose another folder")
        return
    config = read_small_json(folder / CONFIG, FORMAT)
    saved = config.get("settings")
    theirs = {"method": config.get("method"), **(saved if isinstance(saved, dict) else {})}
    ours = {"method": method, **asdict(settings)}
    for name, value in theirs.items():
        if name not in _FREE_SETTINGS and ours.get(name) != value:
            raise RicochetError(
                f"{folder} holds another run: its {name} is {value!r}, not {ours.get(name)!r}; "
                "choose another folder"
            )
