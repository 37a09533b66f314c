"""A training run's folder: its config, logs and checkpoints, and going on after a kill."""

import contextlib
import itertools
import json
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from filelock import FileLock, Timeout
from numba.core.event import TimingListener, install_listener
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ricochet_agents.checkpoints import (
    DESCRIPTION,
    STORED_IN,
    WEIGHTS,
    describe_network,
    holds_weights,
    save_checkpoint,
)
from ricochet_agents.evaluation.track_rules import TRACKS, breach
from ricochet_agents.network import Network, StateMLP
from ricochet_agents.network.behaviour import behaviour_of, check_behaviour
from ricochet_agents.network.hardware import as_default, pick_device
from ricochet_agents.network.planes import observation_of
from ricochet_agents.network.protocol import evaluating
from ricochet_agents.run_config import CONFIG, FORMAT
from ricochet_agents.training.curves import LOGS, SECONDS, load_curves
from ricochet_agents.training.first_network import architecture_of, first_network
from ricochet_agents.training.resuming import carried_on, stored_config
from ricochet_agents.training.settings import CommonSettings
from ricochet_agents.training.state import STATE, restore_state, save_state
from ricochet_agents.training.task import Task
from ricochet_agents.training.validation import Estimator, validate, value_errors
from ricochet_env.files import remove_drafts, write_atomically
from ricochet_env.rules import RicochetError
from ricochet_env.rules.chance import seed_key

if TYPE_CHECKING:
    from pandas import DataFrame

_TEACH_DISTANCE = ("imitation", "self-taught")
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"

_log = logging.getLogger("ricochet_agents")


class Run:
    """A training run. It chooses the puzzles and the first network, counts steps and time, logs, and saves.

    A method makes one, and trains inside `with run.training(model, optimizer):`.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        method: str,
        settings: CommonSettings,
        network: Any = None,
        puzzles: Any = None,
    ) -> None:
        self.folder, self.method = Path(out), method
        self.settings: Any = settings.overridden(network=network)
        if puzzles is not None:
            self.settings = replace(self.settings, puzzles=puzzles, variant=None)
        self.step, self.seconds, self.first_step = 0, 0.0, 0
        """`first_step` is where this process took the run up."""
        self.notes: dict[str, Any] = {}
        """Whatever else the method needs in order to go on, as JSON."""
        self.history: list[dict[str, float]] = []
        """The step, training seconds and scores of every validation."""
        self.metrics: list[dict[str, float]] = []
        """All that this process has logged, with the step and the training seconds."""
        self._stored, self._unset = stored_config(self.folder) or {}, list[str]()
        self.device = pick_device(settings.device)
        self.fill(
            network=None if settings.init else "routes",
            variant="classic" if self.settings.puzzles is None else None,
        )
        by_track = TRACKS[settings.track].settings if settings.track else {}
        self.fill(**{name: value for name, value in by_track.items() if hasattr(settings, name)})
        self.task = Task(self.settings)
        with as_default(self.device):
            self.network: nn.Module = first_network(
                self.settings, self.task.train, self.folder, method in _TEACH_DISTANCE
            )
        """The network in training."""
        self.observation = observation_of(self.network)
        kind = "on_state" if self.observation == "state" else "usual"
        self.total_steps: int = self.fill(
            **{item.name: item.metadata[kind] for item in fields(settings)}
        ).steps

    def fill(self, **defaults: Any) -> Any:
        """Give these values to the settings that are unset, and return them all.

        A run that goes on keeps the values that it was given at its start.
        """
        unset = [
            name
            for name, value in defaults.items()
            if value is not None and getattr(self.settings, name) is None
        ]
        earlier = {name: self._stored["settings"][name] for name in self._stored.get("unset", ())}
        self._unset += unset
        self.settings = self.settings.overridden(**{name: (defaults | earlier)[name] for name in unset})
        return self.settings

    @contextlib.contextmanager
    def training(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        step_size: int = 1,
        estimate: Estimator | None = None,
    ) -> Iterator[None]:
        """Claim the folder, restore its last checkpoint, if any, and start the clock.

        `model` is or holds the network. Steps come `step_size` at a time, and never pass the setting.
        With `estimate`, validation also compares the learner's values with the true ones.
        """
        self._model, self._optimizer, self._estimate = model, optimizer, estimate
        self.total_steps -= self.total_steps % step_size
        if not self.total_steps:
            raise RicochetError(f"steps: {self.settings.steps} is less than one step of each environment")
        config = FORMAT.header | {
            "method": self.method,
            "settings": self.settings.as_json(),
            "unset": self._unset,
            "task": self.task.fingerprint,
            "architecture": architecture_of(self.network),
            "splits": self.task.splits,
            "sweep": self.task.sweep,
            "solver_chose": self.task.solver_chose,
            "validates_on": self.validation_name,
            "starts_trained": any(STORED_IN in vars(layer) for layer in self.network.modules()),
            "device": str(self.device),
        }
        started = {key: self._stored[key] for key in ("starts_trained",) if key in self._stored}
        if (track := self.settings.track) and (
            reason := breach(track, config | started | {"steps": self.total_steps})
        ):
            raise RicochetError(f"track: this run could not enter the {track} track, as {reason}")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock", timeout=0).acquire()
        except Timeout:
            raise RicochetError(f"{self.folder}: another process is training there") from None
        with lock, as_default(self.device), contextlib.ExitStack() as cleanup:
            self.config = carried_on(self.folder, config, self.settings, self.task)
            remove_drafts(self.folder, "*")
            self._begin(cleanup)
            yield

    @property
    def validation_name(self) -> str:
        return "the training board" if self.task.shares_board else "held-out boards"

    def _begin(self, cleanup: contextlib.ExitStack) -> None:
        if (self.folder / STATE).exists():
            self._restore()
            self._mend_checkpoint()
        self.first_step = self.step
        if self.progress == 1:
            _log.warning(
                "%s is finished, so nothing is trained. For a new run, choose another folder.", self.folder
            )
        write_atomically(self.folder / CONFIG, json.dumps(self.config, indent=2, allow_nan=False) + "\n")
        logs = SummaryWriter(self.folder / LOGS, purge_step=self.step + 1)
        self._logs = cleanup.enter_context(logs)
        bar = tqdm(
            desc=self.method,
            total=100,
            initial=int(100 * self.progress),
            mininterval=1,
            bar_format=_BAR,
            disable=self.progress == 1,
        )
        self._bar = cleanup.enter_context(bar)
        if isinstance(self.network, StateMLP) and "OMP_NUM_THREADS" not in os.environ:
            # More threads gain it little, and make it tens of times slower beside another process.
            cleanup.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        self._compiling = TimingListener()
        cleanup.enter_context(install_listener("numba:compiler_lock", self._compiling))
        self._saved_at, self._clock = self.seconds, self._now()
        vars(self.network)[STORED_IN] = str(self.folder.resolve())

    def _now(self) -> float:
        """A clock that stands still while kernels are compiled."""
        return time.monotonic() - (self._compiling.duration if self._compiling.done else 0)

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
        """`most`, or fewer where that would pass the last step, or one at which `val_steps` validates."""
        every = self.settings.val_steps or self.total_steps
        return min(most, every - self.step % every, self.total_steps - self.step)

    def advance(self, step: int, metrics: dict[str, float]) -> None:
        """Note that training has reached a step. Validates and saves when that is due, and at the end."""
        every = self.settings.val_steps
        due_by_steps = bool(every) and step // every > self.step // every
        self.step = step
        self.seconds += self._now() - self._clock
        due_by_time = self.seconds - self._saved_at >= self.settings.checkpoint_seconds
        validates = self.progress == 1 or (due_by_steps if every else due_by_time)
        if validates:
            scores = validate(self.network, self.task.validation)
            self._bar.set_postfix({name: f"{score:.1%}" for name, score in scores.items()}, refresh=False)
            if self._estimate:
                with torch.no_grad(), evaluating(self._model):
                    scores |= value_errors(self._estimate, self.task.validation, self.settings)
            self.history.append({"step": step, "seconds": self.seconds, **scores})
            metrics = metrics | scores
        self.metrics.append({"step": step, "seconds": self.seconds, **metrics})
        for name, value in (metrics | {SECONDS: self.seconds}).items():
            self._logs.add_scalar(name, value, step)
        if validates or due_by_time:
            self._save()
        self._bar.update(int(100 * self.progress) - self._bar.n)
        self._clock = self._now()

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
        save_state(
            self.folder, self._model, self._optimizer, position | {"behaviour": behaviour_of(self.network)}
        )
        save_checkpoint(self.folder, self.network, predicts_distance=self._predicts_distance)
        self._saved_at = self.seconds

    def _restore(self) -> None:
        position = restore_state(self.folder, self._model, self._optimizer)
        advice = f"{self.folder} holds another run, so choose another folder"
        check_behaviour(self.network, position.get("behaviour"), advice, in_training=True)
        self.step, self.seconds = position["step"], position["seconds"]
        self.notes, self.history = position["notes"], position["history"]

    def _mend_checkpoint(self) -> None:
        """Write the checkpoint again unless it holds the restored network. Other weights are kept aside."""
        weights = self.folder / WEIGHTS
        with contextlib.suppress(FileNotFoundError):
            if not holds_weights(weights, self.network.state_dict()):
                names = (f"{WEIGHTS}.replaced-{number}" for number in itertools.count(1))
                aside = weights.rename(next(self.folder / n for n in names if not (self.folder / n).exists()))
                _log.warning(
                    "%s differs from %s, so it is written again; the old one is %s", weights, STATE, aside
                )
        with contextlib.suppress(FileNotFoundError, ValueError):
            described = json.loads((self.folder / DESCRIPTION).read_bytes())
            if weights.exists() and described == describe_network(self.network, self._predicts_distance):
                return
        save_checkpoint(self.folder, self.network, predicts_distance=self._predicts_distance)

    @property
    def _predicts_distance(self) -> bool | None:
        """None leaves it to the note on a module on the planes."""
        return self.method in _TEACH_DISTANCE if isinstance(self.network, Network) else None
