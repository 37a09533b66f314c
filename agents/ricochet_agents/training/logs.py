"""A run's logged figures, as TensorBoard's files."""

import time
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

LOGS = "tensorboard"
_SECONDS = "time/seconds"


class LogWriter(EventFileWriter):
    def __init__(self, folder: Path, step: int) -> None:
        """What a killed process logged after `step` counts no more."""
        super().__init__(str(folder / LOGS))
        self.add_event(
            Event(wall_time=time.time(), step=step + 1, session_log=SessionLog(status=SessionLog.START))
        )

    def add_row(self, step: int, seconds: float, metrics: dict[str, float]) -> None:
        values = [
            Summary.Value(tag=name, simple_value=value)
            for name, value in (metrics | {_SECONDS: seconds}).items()
        ]
        self.add_event(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))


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
