"""The games of an evaluation, and the statistics that follow from them."""

import functools
import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ricochet_agents.evaluation import regret, scores
from ricochet_agents.evaluation.episodes import Episode
from ricochet_agents.evaluation.exam import Exam
from ricochet_env.formats.versions import Format
from ricochet_env.rules import Puzzle, pack
from ricochet_env.solver import fewest_robots

SUMMARY_FORMAT = Format("ricochet-evaluation", 2)

_ROBOTS_EFFORT = 100_000  # It settles all but the mazes, at up to some tens of milliseconds a puzzle.


@dataclass(frozen=True, repr=False, eq=False)
class Played:
    """Several agents' episodes on the same puzzles."""

    exam: Exam
    episodes: dict[str, list[Episode]]
    """By agent, each puzzle's `solved`, `moves`, `seconds`, `error`, `nodes`, `reply` and so on."""
    options: dict[str, dict[str, Any]]
    """By agent, its `beam`, `node_budget`, `avoid_repeats`, `scores_children` and `device`."""
    groups: dict[str, list[str]] = field(default_factory=dict)
    """By method, the agents that are its seeds."""
    regret_effort: int = regret.EFFORT
    """The solver's steps for each position whose length a regret needs."""

    @property
    def source(self) -> str:
        return self.exam.description

    @property
    def max_moves(self) -> int:
        return max(self.exam.limits)

    @property
    def puzzles(self) -> list[Puzzle]:
        return self.exam.puzzles

    @property
    def optima(self) -> list[scores.Optimum]:
        """Each puzzle's `status`, optimal `length` and `moves`."""
        return self.exam.optima

    @property
    def oracle(self) -> regret.Oracle:
        return regret.Oracle(self.exam.known_lengths, self.regret_effort)

    @functools.cached_property
    def total_regrets(self) -> dict[str, list[float | None]]:
        """By agent, each episode's summed regret: infinite after a dead end, and None if it is unknown."""
        starts, lengths = pack(self.puzzles), [optimum.length for optimum in self.optima]
        return {
            name: regret.total_regrets(starts, lengths, played, self.oracle)
            for name, played in self.episodes.items()
        }

    @functools.cached_property
    def fewest_robots(self) -> list[int | None]:
        """The fewest robots that a shortest plan of each puzzle moves, or None if that is not known.

        Where only a length is stored, as in a sweep, no search is begun.
        """
        found: list[int | None] = [None] * len(self.optima)
        rows = [row for row, optimum in enumerate(self.optima) if optimum.length == len(optimum.moves)]
        if rows and (effort := min(self.regret_effort, _ROBOTS_EFFORT)):
            lengths = np.array([self.optima[row].length for row in rows])
            counts = fewest_robots(pack(self.puzzles[row] for row in rows), lengths, effort=effort)
            for row, count in zip(rows, counts.tolist(), strict=True):
                found[row] = count if count >= 0 else None
        return found

    def regrets(self, agent: str, index: int) -> list[float | None]:
        """How many moves each move of one episode threw away. The solver works them out now."""
        puzzle, length = self.puzzles[index], self.optima[index].length
        return regret.regrets_by_move(puzzle, length, self.episodes[agent][index], self.oracle)

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """All the statistics, as `ricochet evaluate --json` prints them."""
        clusters = scores.clusters_of(self.puzzles)
        lengths = [optimum.length for optimum in self.optima]
        outcomes = {}
        for name, played in self.episodes.items():
            per_move = map(
                regret.regret_per_move, self.total_regrets[name], lengths, played, self.exam.limits
            )
            outcomes[name] = scores.outcomes_of(played, self.optima, clusters, list(per_move))
        seeds = {group: [outcomes[name] for name in names] for group, names in self.groups.items()}
        grouped = {name for names in self.groups.values() for name in names}
        methods = seeds | {name: [outcome] for name, outcome in outcomes.items() if name not in grouped}
        robots = self.fewest_robots
        statuses = [optimum.status for optimum in self.optima]
        return SUMMARY_FORMAT.header | {
            "source": self.source,
            "puzzles": len(self.puzzles),
            "splits": self.exam.splits,
            "max_moves": self.max_moves,
            "least_max_moves": min(self.exam.limits),
            "unsolvable": statuses.count("unsolvable"),
            "passed_over": self.exam.passed_over,
            "optimum_unknown": statuses.count("limit"),
            "robots_unknown": robots.count(None) - lengths.count(None),
            "beyond_max_moves": sum(
                (length or 0) > limit for length, limit in zip(lengths, self.exam.limits, strict=True)
            ),
            "agents": [
                {
                    "agent": name,
                    **self.options[name],
                    **scores.scores(outcome),
                    "nodes": scores.nodes_scored(self.episodes[name], clusters),
                    "lost": int((outcome.solved == 0).sum()),
                    "errors": sum(episode.error is not None for episode in self.episodes[name]),
                    "failed_calls": sum(episode.failed_calls for episode in self.episodes[name]),
                    "dead_ends": self.total_regrets[name].count(math.inf),
                    "regret_unknown": self.total_regrets[name].count(None) - lengths.count(None),
                    "by_length": scores.scores_by(outcome, "length", lengths),
                    "by_robots": scores.scores_by(outcome, "robots", robots),
                }
                for name, outcome in outcomes.items()
            ],
            "groups": [
                {"group": group, "agents": names, **scores.across_seeds(seeds[group])}
                for group, names in self.groups.items()
            ],
            "differences": [
                {
                    "first": first,
                    "second": second,
                    **scores.differences([outcomes[first]], [outcomes[second]]),
                }
                for first, second in itertools.combinations(outcomes, 2)
            ],
            "group_differences": [
                {"first": first, "second": second, **scores.differences(methods[first], methods[second])}
                for first, second in itertools.combinations(methods, 2)
                if first in seeds
            ],
        }

    def __getitem__(self, agent: str) -> dict[str, Any]:
        groups = {entry["group"]: entry for entry in self.summary["groups"]}
        return (groups | {entry["agent"]: entry for entry in self.summary["agents"]})[agent]

    def worst(self, agent: str, count: int = 3) -> list[int]:
        """The puzzles that an agent did worst on: unsolved ones, easiest first, then the longest detours."""
        ranked = []
        for index, (episode, optimum) in enumerate(zip(self.episodes[agent], self.optima, strict=True)):
            if optimum.length is not None and not episode.solved:
                ranked.append((0, optimum.length, index))
            elif optimum.length is not None and len(episode.moves) > optimum.length:
                ranked.append((1, optimum.length - len(episode.moves), index))
        return [index for *_, index in sorted(ranked)[:count]]
