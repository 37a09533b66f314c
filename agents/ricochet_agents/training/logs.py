"""A run's logged figures, as TensorBoard's files."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numba.core.event import TimingListener, install_listener
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tqdm import tqdm

LOGS = "tensorboard"
_SECONDS = "time/seconds"
_MOST_ROWS = 2000  # Of a whole run's log. What is logged more often is averaged.
_ON_THE_BAR: list[str] = ["val/solved", "val/optimal"]
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Journal:
    """Averages what is logged into rows and writes them. It also has the clock and the progress bar."""

    def __init__(
        self, cleanup: contextlib.ExitStack, folder: Path, name: str, step: int, progress: float
    ) -> None:
        self._file = cleanup.enter_context(contextlib.closing(EventFileWriter(str(folder / LOGS))))
        # What a killed process logged after `step` counts no more.
        self._add(step + 1, session_log=SessionLog(status=SessionLog.START))
        self._bar = cleanup.enter_context(
            tqdm(desc=name, total=100, initial=int(100 * progress), mininterval=1, bar_format=_BAR)
        )
        self._compiling = TimingListener()
        cleanup.enter_context(install_listener("numba:compiler_lock", self._compiling))
        self._noted: dict[str, list[float]] = defaultdict(list)
        self._written_at, self._clock = -1.0, time.monotonic()

    def lap(self) -> float:
        """The seconds since the last call, without those in which kernels were compiled."""
        compiling = self._compiling.duration if self._compiling.done else 0
        last, self._clock = self._clock, time.monotonic() - compiling
        return self._clock - last

    def note(self, metrics: Mapping[str, Any]) -> None:
        for name, value in metrics.items():
            self._noted[name].append(float(value.item() if hasattr(value, "item") else value))

    def wants_row(self, progress: float) -> bool:
        return progress >= self._written_at + 1 / _MOST_ROWS

    def write_row(
        self, step: int, seconds: float, progress: float, figures: dict[str, float]
    ) -> dict[str, float]:
        """The run's own figures, and the means of what was noted since the last row."""
        row = {name: sum(values) / len(values) for name, values in self._noted.items()} | figures
        self._noted, self._written_at = defaultdict(list), progress
        values = [
            Summary.Value(tag=name, simple_value=value) for name, value in (row | {_SECONDS: seconds}).items()
        ]
        self._add(step, summary=Summary(value=values))
        if shares := {name: f"{figures[name]:.1%}" for name in _ON_THE_BAR if name in figures}:
            self._bar.set_postfix(shares, refresh=False)
        self._bar.update(int(100 * progress) - self._bar.n)
        return {"step": step, "seconds": seconds, **row}

    def flush(self) -> None:
        self._file.flush()

    def _add(self, step: int, **content: Any) -> None:
        self._file.add_event(Event(wall_time=time.time(), step=step, **content))


def read_logs(folder: Path) -> dict[int, dict[str, float]]:
    """The figures by step."""
    rows: dict[int, dict[str, float]] = {}
    files = [list(LegacyEventFileLoader(str(path)).Load()) for path in (folder / LOGS).glob("*tfevents*")]
    for events in sorted(filter(None, files), key=lambda events: events[0].wall_time):
        for event in events:
            if event.session_log.status == SessionLog.START:
                rows = {step: row for step, row in rows.items() if step < event.step}
            for value in event.summary.value:
                name = "seconds" if value.tag == _SECONDS else value.tag
                rows.setdefault(event.step, {})[name] = value.simple_value
    return rows
