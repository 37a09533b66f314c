"""A training run: it opens its folder, validates, logs and saves, and goes on after a kill."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ricochet_env.extras import require_extra

require_extra("agents", "safetensors", "tensorboard")

# ruff: noqa: E402

import numpy as np

from ricochet_agents.evaluation.track_rules import TRACKS
from ricochet_agents.migrations import LIST_OF_VERSION_1
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.learned import Learned, OnObservations, learned_of
from ricochet_agents.players.loading import load_agent
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.records import (
    CONFIG,
    DIAGNOSIS,
    MOVES_TO_GO,
    RUN_FORMAT,
    STATE,
    WEIGHTS,
    Meaning,
    Record,
)
from ricochet_agents.run_folder import cannot_go_on, claimed, read_record
from ricochet_agents.training import state
from ricochet_agents.training.books import Books
from ricochet_agents.training.curves import load_curves
from ricochet_agents.training.envs import EpisodeCounts
from ricochet_agents.training.handouts import Handouts
from ricochet_agents.training.logs import Journal
from ricochet_agents.training.process import seeded_globally, torch_threads
from ricochet_agents.training.settings import RunSettings, as_json
from ricochet_agents.training.task import HELD_OUT, Task
from ricochet_agents.training.validation import Validation
from ricochet_env.envs.settings import Settings as EnvSettings, read_settings
from ricochet_env.files import write_atomically
from ricochet_env.rules import RicochetError, checks

if TYPE_CHECKING:
    from pandas import DataFrame

_RESULTS = (
    "folder",
    "method",
    "step",
    "first_step",
    "total_steps",
    "step_size",
    "seconds",
    "history",
    "metrics",
)

_log = logging.getLogger("ricochet_agents")


class Run(Handouts):
    """Train inside `with Run(...) as run:`. The same code goes on with a run that was stopped.

    Inside the block, the global generators of Python, NumPy and torch are seeded. They are put back after it.

    Args:
        folder: For the record, the logs and the checkpoints.
        method: Your method's name.
        settings: Your method's own, as a dict, a dataclass or a namespace; they are recorded. Or a
            `RunSettings`, which then also gives the run's.
        options: Any field of `RunSettings`, such as `steps`, `seed`, `puzzles`, `variant` and `track`.
    """

    def __init__(
        self, folder: str | os.PathLike[str], method: str, *, settings: Any = None, **options: Any
    ) -> None:
        self.folder, self.method = Path(folder), str(method)
        self._own_settings = {}
        if not isinstance(settings, RunSettings):
            own = settings if isinstance(settings, Mapping | None) else vars(settings)
            self._own_settings, settings = as_json(own or {}), self._default_settings()
        options = checks.fields("Run", options, (), [item.name for item in fields(settings)])
        if options.get("puzzles") is not None:
            settings = replace(settings, variant=None)
        self.settings = settings.overridden(**options)
        """Inside the block, those that were unset have their values."""
        super().__init__()
        self.notes: dict[str, Any] = {}
        """Small things of your own, as JSON. They are saved and restored."""
        self.history: list[dict[str, float]] = []
        """The step, the seconds and the scores of every validation."""
        self.metrics: list[dict[str, float]] = []
        """All that this process has logged, with the step and the seconds."""
        self.agent: Agent | None = None
        """What `watch` was given, as an agent."""
        self._critic: Learned | None = None
        self._kept: dict[str, Any] = {}
        self._stored_state: dict[str, Any] = {}
        self._journal: Journal | None = None

    # What it keeps, watches and logs

    def keep(self, **things: Any) -> None:
        """Save these with the run, and restore them now, in place, if it goes on or has an `init`.

        Each has `state_dict()` and `load_state_dict()`, or is a NumPy array or generator, or a dict that
        holds arrays, such as JAX's, in any nesting.
        """
        for name, thing in things.items():
            state.state_of(name, thing)
            if state.is_module(thing):
                self._note_module(name, thing)
            elif isinstance(defaults := getattr(thing, "defaults", None), dict):  # A torch optimiser's.
                rates = {key: value for key, value in defaults.items() if isinstance(value, float | tuple)}
                self.books.fingerprint({f"{name}'s settings": json.dumps([type(thing).__name__, rates])})
        for name in things.keys() & self._stored_state.keys():
            state.restore(things[name], self._stored_state.pop(name), f"{self.folder / STATE}: {name}")
        self._kept |= things

    def watch(
        self,
        *,
        q: Callable[[Any], Any] | None = None,
        policy: Callable[[Any], Any] | None = None,
        v: Callable[[Any], Any] | None = None,
        agent: Any = None,
        observation: str | None = None,
    ) -> None:
        """Say what validation plays, and what it holds against the true values.

        Args:
            q: From a batch of observations to Q-values by action number. It is played, and diagnosed.
            policy: Likewise to logits. It is played.
            v: Likewise to state values, which are diagnosed.
            agent: To play instead: anything that `load_agent` takes, such as an SB3 model.
            observation: What the functions take. By default, that of the run's environments. Values are
                for those environments' reward and γ; without any, they are minus the moves to go.
        """
        if q and v:
            raise RicochetError("watch: give q or v, not both")
        shown = self._environment or EnvSettings()
        if observation is None and self._environment is None and (q or policy or v):
            raise RicochetError("watch: make the run's environments first, or name the observation")
        functions = OnObservations(
            policy or q,
            read_settings({"observation": observation or shown.observation}).observation,
            self.size[:2],
            shown.goal_conditioned,
            critic=q or v,
            value=self._meaning(per_action=bool(q)) if q or v else None,
        )
        if agent is not None or functions.policy:
            self.agent = ScorerAgent(functions, self.method) if agent is None else load_agent(agent)
            self.books.change(value=functions.value if agent is None else None)
        if functions.value:
            self._critic = functions
        if self.agent is None:
            raise RicochetError("watch: give q, policy or agent, so that there is something to play")

    def log(self, metrics: Mapping[str, Any] | None = None) -> None:
        """Log some numbers at the current step. It also validates and saves, when that is due."""
        journal = self._begin()
        journal.note(metrics or {})
        self.seconds += journal.lap()
        every, validated = self.settings.val_steps, self.history[-1]["step"] if self.history else 0
        saves = self.seconds - self._saved_at >= self.settings.checkpoint_seconds
        is_due = self.step // every > validated // every if every else saves
        validates = (is_due or self.progress == 1) and self.step > validated
        if validates or saves or journal.wants_row(self.progress):
            self._write_row(validates)
        if validates or saves:
            self._save()
        journal.lap()

    @property
    def record(self) -> Record:
        return self.books.record

    def curves(self) -> "DataFrame":
        """All that the run has logged, in earlier processes too. See `load_curves`."""
        return load_curves(self.folder)

    # Opening and closing

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(claimed(self.folder))
            cleanup.enter_context(seeded_globally(self.settings.seed))
            self._cleanup, self._until_begun = cleanup, cleanup.enter_context(contextlib.ExitStack())
            self._open()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            if error[0] is None:
                self._finish()
        except BaseException:
            error = sys.exc_info()
            raise
        finally:
            self._cleanup.__exit__(*error)

    def __getstate__(self) -> dict[str, Any]:
        """Its results. A setting that is an object, such as a function, leaves only its name."""
        objects = {
            name: text for name, value in vars(self.settings).items() if (text := as_json(value)) != value
        }
        settings = replace(self.settings, **objects)
        return {name: vars(self).get(name) for name in (*_RESULTS, "notes", "books")} | {"settings": settings}

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of one of its environments still counts its steps here."""
        return self

    def _default_settings(self) -> RunSettings:
        return RunSettings()

    def _open(self) -> None:
        # 1. Fill in the unset settings. A run that goes on keeps the values that they had at its start.
        stored = read_record(self.folder) if (self.folder / CONFIG).exists() else None
        given, track = self.settings, self.settings.track
        earlier = {name: stored.settings.get(name) for name in stored.unset} if stored else {}
        by_track = TRACKS[track].defaults if track else {}
        self.settings = given.with_defaults(
            {"variant": None if given.labels else "classic", **by_track, **earlier}
        )
        self.task = Task(self.settings)
        self.size = self.task.size
        self.books = Books(self.folder, replace(self.task.record, method=self.method), track)
        position = self._read_state()
        self._rows_used = position.get("rows used", [0] * len(self.task.folders))
        self.settings = self.settings.with_defaults(self._prepare(position))
        self.total_steps = self.settings.steps

        # 2. Start the record, and hold it against the stored one and the track.
        recorded = as_json(vars(self.settings))
        for name, value in self._own_settings.items():
            recorded[name if recorded.get(name, value) == value else f"own {name}"] = value
        unset = (
            name
            for name, value in vars(self.settings).items()
            if vars(given)[name] is None and value is not None
        )
        self.books.change(settings=recorded, unset=tuple(unset))
        if stored:
            if LIST_OF_VERSION_1 in stored.fingerprints:
                self.books.fingerprint({LIST_OF_VERSION_1: self.task.fingerprint_of_version_1()})
            if HELD_OUT not in stored.fingerprints:  # Before version 3, only the setting tells.
                named = (each.get("validation") and "named" for each in (stored.settings, recorded))
                self.books.require_same("validation", *named)
            steps = position.get("counted", self.step)
            self.books.go_on_from(stored, steps, as_json(self.settings.defaults_for("usual")))
        planned = min(self.total_steps, sum(each.rows for each in self.task.folders) or self.total_steps)
        self.books.checked(replace(self.record, max_length=self.task.lengths.max_length), planned)
        self._random = np.random.default_rng([self.seed, 1])

    def _read_state(self) -> dict[str, Any]:
        if not (self.folder / STATE).exists():
            if (self.folder / WEIGHTS).exists():
                raise cannot_go_on(
                    self.folder, f"{self.folder} has weights but no {STATE}, so it cannot go on"
                )
            return {}
        self._stored_state, position = state.read_state(self.folder)
        self.step = self.first_step = position["step"]
        self.seconds, self.notes, self.history = position["seconds"], position["notes"], position["history"]
        return position

    def _prepare(self, position: dict[str, Any]) -> dict[str, Any]:
        """Start from `init`, and give the settings' defaults."""
        if self.settings.init and not position:
            self._inherit(read_record(self.settings.init))
            self._stored_state = state.read_state(Path(self.settings.init))[0]
        return self.settings.defaults_for("usual")

    def _inherit(self, record: Record) -> None:
        self.books.note(replace(record, given=record.given | {"other weights"}))

    def _note_module(self, name: str, module: Any) -> None:
        from ricochet_agents.checkpoints import records_within
        from ricochet_agents.network.behaviour import fingerprints_of
        from ricochet_agents.network.weights import digest_of, restored_on_error

        self.books.fingerprint(fingerprints_of(module, name))
        if not self.first_step:
            inherited = records_within(module)
            for record in inherited:
                self._inherit(record)
            if not (inherited or self.settings.init):
                digests = (*self.record.first_weights, digest_of(module.state_dict(), module))
                self.books.change(first_weights=tuple(dict.fromkeys(digests)))
        if self._journal is None:
            self._until_begun.enter_context(restored_on_error(module))

    def _begin(self) -> Journal:
        """Nothing is written before the first step, so that a run that is refused leaves no trace."""
        if self._journal is None:
            if self.first_step and (self._stored_state or not self._kept):
                lost = ", ".join(self._stored_state) or "nothing"
                raise RicochetError(
                    f"{self.folder} cannot go on: it kept {lost}, so keep the same before any step"
                )
            if self.task.folders and "labels" not in self.record.given:
                raise RicochetError(f"labels: {self.method} does not learn from a label folder")
            self._until_begun.close()
            modules = list(filter(state.is_module, self._kept.values()))
            self._cleanup.enter_context(torch_threads(self.settings.threads, modules))
            self._write_record()
            self._validation = Validation(self.task)
            self._saved_at = self.seconds
            self._journal = Journal(self._cleanup, self.folder, self.method, self.step, self.progress)
        return self._journal

    def _finish(self) -> None:
        if self._journal is None and self.first_step:
            if self.progress == 1:
                _log.warning(
                    "%s is finished, so nothing is trained. For a new run, choose another folder.",
                    self.folder,
                )
        else:
            self.seconds += self._begin().lap()
            if not self.history or self.history[-1]["step"] < self.step:
                self._write_row(validates=True)
            self._save()
        if learned := learned_of(self.agent):
            learned.record = self.record
        for module in filter(state.is_module, self._kept.values()):
            from ricochet_agents.checkpoints import remember_record

            remember_record(module, self.record)

    def _meaning(self, per_action: bool, scale: float = 1.0) -> Meaning:
        return Meaning(
            self._environment.returns if self._environment else MOVES_TO_GO.returns, per_action, scale
        )

    def _write_row(self, validates: bool) -> None:
        figures, self.episodes = self.episodes.metrics(), EpisodeCounts()
        if validates:
            self._state_to_save()
            scores, details = self._validation.scores(self.agent, self._critic, list(self._kept.values()))
            self.history.append({"step": self.step, "seconds": self.seconds, **scores})
            figures |= scores | details
        self.metrics.append(self._begin().write_row(self.step, self.seconds, self.progress, figures))

    def _state_to_save(self) -> dict[str, Any]:
        kept = {name: state.state_of(name, thing) for name, thing in self._kept.items()}
        if state.has_diverged(kept):
            raise RicochetError(
                f"training has diverged: at step {self.step:,} some weights are not numbers, so they are not "
                "saved. Try a lower learning rate"
            )
        return kept

    def _write_record(self) -> None:
        config = RUN_FORMAT.header | self.record.to_json()
        write_atomically(self.folder / CONFIG, json.dumps(config, indent=2, allow_nan=False) + "\n")

    def _save(self, **more: Any) -> None:
        """The record goes first, so that it never knows of less than the weights have seen."""
        kept = self._state_to_save()
        position = {name: vars(self)[name] for name in ("step", "seconds", "notes", "history")}
        position["rows used"] = self._rows_used
        sample = self._validation.sample_of_play(self.agent, list(self._kept.values()))
        self._begin().flush()
        self._write_record()
        state.save_state(
            self.folder, kept, position | {"counted": self.record.steps, "sample": sample} | more
        )
        if self._validation.diagnosis:
            self._validation.diagnosis.save(self.folder / DIAGNOSIS)
        self._saved_at = self.seconds
