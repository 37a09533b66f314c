"""The result of an evaluation, and its files."""

import codecs
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ricochet_agents.evaluation import tables
from ricochet_agents.evaluation.games import SUMMARY_FORMAT, Played
from ricochet_agents.evaluation.report import report_html
from ricochet_env.files import atomic_file, write_atomically
from ricochet_env.formats.versions import Format

EPISODES_FORMAT = Format("ricochet-episode", 1)


class Evaluation(Played):
    """What `evaluate` returns. It prints and draws as a table, and `evaluation[name]` gives the scores."""

    def records(self, regrets: bool = False) -> Iterator[dict[str, Any]]:
        """The lines of the episodes file: agent by agent, and for each the puzzles in order.

        With `regrets`, they also list each move's regret, which takes a search for each move.
        """
        for name, episodes in self.episodes.items():
            for index, (puzzle, optimum) in enumerate(zip(self.puzzles, self.optima, strict=True)):
                puzzle_id = puzzle.metadata.get("id")
                total = self.total_regrets[name][index]
                by_move = {"regrets": list(map(_finite, self.regrets(name, index)))} if regrets else {}
                yield {
                    "agent": name,
                    "solved": episodes[index].solved,
                    "moves": list(map(str, episodes[index].moves)),
                    "error": episodes[index].error,
                    "nodes": episodes[index].nodes,
                    "found_after": episodes[index].found_after,
                    "reply": episodes[index].reply,
                    "failed_calls": episodes[index].failed_calls,
                    "index": index,
                    "id": puzzle_id if isinstance(puzzle_id, int | None) else str(puzzle_id),
                    "optimal_length": optimum.length,
                    "regret": _finite(total),
                    "dead_end": total == math.inf,
                    **by_move,
                    **EPISODES_FORMAT.header,
                }

    def save_summary(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, json.dumps(self.summary, allow_nan=False) + "\n")

    def save_episodes(self, path: str | os.PathLike[str], regrets: bool = False) -> None:
        with atomic_file(path) as file:
            file.writelines(
                json.dumps(line, allow_nan=False).encode() + b"\n" for line in self.records(regrets)
            )

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        write_atomically(path, report_html(self).encode(errors="backslashreplace"))

    def to_text(self, breakdowns: bool = True) -> str:
        """Every table; or without `breakdowns`, the one that `print` shows."""
        return (tables.to_text if breakdowns else tables.to_brief_text)(self.summary)

    def __repr__(self) -> str:
        return self.to_text(breakdowns=False)

    def _repr_html_(self) -> str:
        # Plain tables without a style or a script, which is all that an untrusted notebook shows.
        return tables.to_html(self.summary)


def _finite(regret: float | None) -> float | None:
    """JSON has no infinity."""
    return None if regret == math.inf else regret


def load_summary(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read what `ricochet evaluate --json` printed."""
    return SUMMARY_FORMAT.parse(Path(path).read_bytes(), path)


def load_episodes(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Read an `--episodes` file, as one dict per line."""
    lines = enumerate(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    return [EPISODES_FORMAT.parse(line, f"{path}:{number}") for number, line in lines if line.strip()]
