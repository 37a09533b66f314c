"""A run's record as it grows. What breaks its track's rules, or belongs to another run, is refused."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ricochet_agents.evaluation.track_rules import TRACKS, breach
from ricochet_agents.records import FREE_SETTINGS, Record
from ricochet_env.rules import RicochetError


class BreachError(RicochetError):
    """A run was asked for what its track forbids."""


class Books:
    def __init__(self, folder: Path, record: Record, track: str | None) -> None:
        self._folder, self._record, self._track = folder, record, track
        self._earlier: Mapping[str, str | None] = {}
        self._budget = (track and TRACKS[track].budget) or math.inf
        self._steps = 0

    @property
    def record(self) -> Record:
        record = replace(self._record, steps=self._steps)
        return record if self._steps else replace(record, complete=False)

    def go_on_from(self, stored: Record, steps: int, defaults: Mapping[str, Any]) -> None:
        """Take up a stored run. One from before a setting existed had its default."""
        ours, self._earlier = self._record, stored.fingerprints
        self.require_same("method", stored.method, ours.method)
        theirs = {**defaults, **stored.settings}
        self.fingerprint(ours.fingerprints)
        for name in [name for name in theirs | dict(ours.settings) if name not in FREE_SETTINGS]:
            old, new = theirs.get(name), ours.settings.get(name)
            extends = (
                name in ("steps", "minutes") and isinstance(old, int | float) and (new or math.inf) > old
            )
            self.require_same(name, new if extends else old, new)
        self._steps = steps
        self.change(value=stored.value)
        if steps:
            self.change(first_weights=stored.first_weights)
        self.note(stored if steps else replace(stored, complete=True))

    def fingerprint(self, fingerprints: Mapping[str, str | None]) -> None:
        """Note what tells this run from others. A stored run must have had the same."""
        for name, value in fingerprints.items():
            self.require_same(name, self._earlier.get(name, value), value)
        self.change(fingerprints={**self._record.fingerprints, **fingerprints})

    def change(self, **facts: Any) -> None:
        self._record = replace(self._record, **facts)

    def note(self, seen: Record) -> None:
        """Add what the learner is about to see."""
        self._record = self.checked(self._record.joined(seen), self._steps)

    def give(self, *given: str, max_length: int | None = 0, reported: bool = False) -> None:
        self.note(
            Record(given=frozenset(given), max_length=max_length, reported=reported, boards=frozenset())
        )

    def count(self, steps: int) -> None:
        if self._steps + steps > self._budget:
            self.checked(self._record, self._steps + steps)
        self._steps += steps

    def checked(self, record: Record, steps: int) -> Record:
        if self._track and (reason := breach(self._track, replace(record, steps=steps))):
            raise BreachError(f"track: this run could not enter the {self._track} track, as {reason}")
        return record

    def require_same(self, name: str, old: Any, new: Any) -> None:
        if old != new:
            change = "has changed" if name in self._earlier else f"is {old!r}, not {new!r}"
            raise RicochetError(
                f"{self._folder} holds another run: its {name} {change}; choose another folder"
            )
