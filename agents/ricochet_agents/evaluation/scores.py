"""From episodes to statistics."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.evaluation import intervals
from ricochet_agents.evaluation.episodes import Episode
from ricochet_env.rules import Move


class Optimum(NamedTuple):
    """What the solver says of a puzzle."""

    status: str
    length: int | None
    moves: list[Move]
    """A shortest solution. It is empty if only the length was stored."""

    @property
    def robots_moved(self) -> int | None:
        return None if self.length != len(self.moves) else len({move.robot for move in self.moves})


class Outcomes(NamedTuple):
    """One agent's results, with one item per puzzle."""

    solvable: np.ndarray
    """bool: not proved unsolvable."""
    known: np.ndarray
    """bool: the optimum is known."""
    solved: np.ndarray
    extra: np.ndarray
    """float: moves beyond the optimum, or NaN if that is unknown or the puzzle was not solved."""
    seconds: np.ndarray
    regret: np.ndarray
    """float: the regret per move; infinite after a dead end, and NaN if it is unknown or there is no move."""


def outcomes_of(
    episodes: Sequence[Episode], optima: Sequence[Optimum], regrets: Sequence[float | None] | None = None
) -> Outcomes:
    """`regrets` has each episode's total."""
    moves = np.array([len(episode.moves) or np.nan for episode in episodes])
    lengths = np.array([optimum.length for optimum in optima], float)
    solved = np.array([episode.solved for episode in episodes], bool)
    return Outcomes(
        np.array([optimum.status != "unsolvable" for optimum in optima], bool),
        ~np.isnan(lengths),
        solved,
        np.where(solved, [len(episode.moves) for episode in episodes] - lengths, np.nan),
        np.array([episode.seconds for episode in episodes]),
        np.array(np.nan if regrets is None else regrets, float) / moves,
    )


def scores(outcomes: Outcomes) -> dict[str, Any]:
    return {
        "puzzles": len(outcomes.solved),
        "solved": intervals.share(outcomes.solved[outcomes.solvable]),
        "optimal": intervals.share(outcomes.extra[outcomes.known] == 0),
        "extra_moves": intervals.mean(outcomes.extra[~np.isnan(outcomes.extra)], least=0.0),
        "seconds": intervals.mean(outcomes.seconds, least=0.0),
        "regret": intervals.mean(outcomes.regret[np.isfinite(outcomes.regret)], least=0.0),
    }


def across_seeds(seeds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean of several agents' `scores`, with intervals that cover the luck of training."""
    means = {}
    for key in ("solved", "optimal", "extra_moves", "seconds", "regret"):
        values = np.array([seed[key]["value"] for seed in seeds if seed[key]["value"] is not None])
        means[key] = intervals.mean(values, least=0.0, most=1.0 if key in ("solved", "optimal") else np.inf)
    return means


def scores_by(outcomes: Outcomes, key: str, values: Sequence[int | None]) -> list[dict[str, Any]]:
    """The scores on each group of puzzles that share a value."""
    groups = np.array(values, float)
    return [
        {key: value, **scores(Outcomes(*(field[groups == value] for field in outcomes)))}
        for value in sorted({value for value in values if value is not None})
    ]


def differences(first: Outcomes, second: Outcomes) -> dict[str, Any]:
    """The first agent's scores less the second's, puzzle by puzzle."""
    solvable, known, extra = first.solvable, first.known, first.extra - second.extra
    both = np.isfinite(first.regret) & np.isfinite(second.regret)
    return {
        "solved": intervals.share_difference(first.solved[solvable], second.solved[solvable]),
        "optimal": intervals.share_difference(first.extra[known] == 0, second.extra[known] == 0),
        "extra_moves": intervals.mean(extra[~np.isnan(extra)]),
        "seconds": intervals.mean(first.seconds - second.seconds),
        "regret": intervals.mean(first.regret[both] - second.regret[both]),
    }
