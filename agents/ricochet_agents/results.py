"""The result of an evaluation, and its files."""

import codecs
import functools
import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ricochet_agents import scores, tables
from ricochet_agents.episodes import Episode
from ricochet_env.datasets.versions import Format
from ricochet_env.files import atomic_file, write_atomically
from ricochet_env.rules import Puzzle

SUMMARY_FORMAT = Format("ricochet-evaluation", 1)
EPISODES_FORMAT = Format("ricochet-episode", 1)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` returns. It prints as a table, and `evaluation[name]` gives one agent's scores."""

    source: str
    max_moves: int
    puzzles: list[Puzzle]
    optima: list[scores.Optimum]
    """Each puzzle's `status`, optimal `length` and `moves`."""
    episodes: dict[str, list[Episode]]
    """By agent, each puzzle's `solved`, `moves`, `seconds` and `error`."""
    options: dict[str, dict[str, Any]]
    """By agent, its `beam` and `avoid_repeats`."""

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """All the statistics, as `ricochet evaluate --json` prints them."""
        outcomes = {name: scores.outcomes_of(played, self.optima) for name, played in self.episodes.items()}
        lengths = [optimum.length for optimum in self.optima]
        robots = [optimum.robots_moved for optimum in self.optima]
        statuses = [optimum.status for optimum in self.optima]
        return SUMMARY_FORMAT.header | {
            "source": self.source,
            "puzzles": len(self.puzzles),
            "max_moves": self.max_moves,
            "unsolvable": statuses.count("unsolvable"),
            "optimum_unknown": statuses.count("limit"),
            "beyond_max_moves": sum((length or 0) > self.max_moves for length in lengths),
            "agents": [
                {
                    "agent": name,
                    **self.options[name],
                    **scores.scores(outcome),
                    "errors": sum(episode.error is not None for episode in self.episodes[name]),
                    "by_length": scores.scores_by(outcome, "length", lengths),
                    "by_robots": scores.scores_by(outcome, "robots", robots),
                }
                for name, outcome in outcomes.items()
            ],
            "differences": [
                {"first": first, "second": second, **scores.differences(outcomes[first], outcomes[second])}
                for first, second in itertools.combinations(outcomes, 2)
            ],
        }

    def __getitem__(self, agent: str) -> dict[str, Any]:
        return {entry["agent"]: entry for entry in self.summary["agents"]}[agent]

    def worst(self, agent: str, count: int = 3) -> list[int]:
        """The puzzles that an agent did worst on: unsolved ones, easiest first, then the longest detours."""
        ranked = []
        for index, (episode, optimum) in enumerate(zip(self.episodes[agent], self.optima, strict=True)):
            if optimum.length is not None and not episode.solved:
                ranked.append((0, optimum.length, index))
            elif optimum.length is not None and len(episode.moves) > optimum.length:
                ranked.append((1, optimum.length - len(episode.moves), index))
        return [index for *_, index in sorted(ranked)[:count]]

    def records(self) -> Iterator[dict[str, Any]]:
        """The lines of the episodes file: agent by agent, and for each the puzzles in order."""
        for name, episodes in self.episodes.items():
            for index, (puzzle, optimum) in enumerate(zip(self.puzzles, self.optima, strict=True)):
                puzzle_id = puzzle.metadata.get("id")
                yield {
                    "agent": name,
                    "solved": episodes[index].solved,
                    "moves": list(map(str, episodes[index].moves)),
                    "error": episodes[index].error,
                    "index": index,
                    "id": puzzle_id if isinstance(puzzle_id, int | None) else str(puzzle_id),
                    "optimal_length": optimum.length,
                    **EPISODES_FORMAT.header,
                }

    def save_summary(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, json.dumps(self.summary) + "\n")

    def save_episodes(self, path: str | os.PathLike[str]) -> None:
        with atomic_file(path) as file:
            file.writelines(json.dumps(record).encode() + b"\n" for record in self.records())

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from ricochet_agents.report import report_html

        write_atomically(path, report_html(self).encode(errors="backslashreplace"))

    def to_text(self, breakdowns: bool = True) -> str:
        return tables.to_text(self.summary, breakdowns)

    def __repr__(self) -> str:
        return self.to_text(breakdowns=False)


def load_summary(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read what `ricochet evaluate --json` printed."""
    return SUMMARY_FORMAT.parse(Path(path).read_bytes(), path)


def load_episodes(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Read an `--episodes` file, as one dict per line."""
    lines = enumerate(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    return [EPISODES_FORMAT.parse(line, f"{path}:{number}") for number, line in lines if line.strip()]
