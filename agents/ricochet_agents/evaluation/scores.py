"""From episodes to statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.evaluation import intervals
from ricochet_agents.evaluation.episodes import Episode
from ricochet_env.puzzles.splits import board_keys
from ricochet_env.rules import Move, Puzzle, pack

_SHARES, _MEANS = ("solved", "optimal"), ("extra_moves", "seconds", "regret")


class Optimum(NamedTuple):
    """What the solver says of a puzzle."""

    status: str
    length: int | None
    moves: list[Move]
    """A shortest solution. It is empty if only the length was stored."""


class Outcomes(NamedTuple):
    """One agent's results: a float for each puzzle, which is NaN where the puzzle is left out of a score."""

    solved: np.ndarray
    optimal: np.ndarray
    extra_moves: np.ndarray
    seconds: np.ndarray
    regret: np.ndarray
    clusters: np.ndarray
    """int: equal for puzzles that share a board."""


def clusters_of(puzzles: Sequence[Puzzle]) -> np.ndarray:
    return intervals.clusters_of(board_keys(pack(puzzles)))


def outcomes_of(
    episodes: Sequence[Episode], optima: Sequence[Optimum], clusters: np.ndarray, regrets: Any = np.nan
) -> Outcomes:
    """`regrets` has each episode's regret per move."""
    lengths = np.array([optimum.length for optimum in optima], float)
    solved = np.array([episode.solved for episode in episodes], bool)
    extra = np.where(solved, [len(episode.moves) for episode in episodes] - lengths, np.nan)
    return Outcomes(
        np.where([optimum.status == "unsolvable" for optimum in optima], np.nan, solved),
        np.where(np.isnan(lengths), np.nan, extra == 0),
        extra,
        np.array([episode.seconds for episode in episodes]),
        np.broadcast_to(np.array(regrets, float), len(episodes)),
        clusters,
    )


def scores(outcomes: Outcomes) -> dict[str, Any]:
    found: dict[str, Any] = {"puzzles": len(outcomes.solved)}
    for key in (*_SHARES, *_MEANS):
        found[key] = _score(key, getattr(outcomes, key)[None], outcomes.clusters)
    return found


def nodes_scored(episodes: Sequence[Episode], clusters: np.ndarray) -> intervals.Estimate:
    """The mean for a puzzle, over those where they were counted."""
    counts = np.array([episode.nodes for episode in episodes], float)
    return _score("nodes", counts[None], clusters)


def across_seeds(seeds: Sequence[Outcomes]) -> dict[str, Any]:
    """The mean of several agents' scores, with intervals for the luck of training and of the puzzles."""
    found = {}
    for key in (*_SHARES, *_MEANS):
        table = np.array([getattr(seed, key) for seed in seeds])
        means = [np.nanmean(row) for row in table if not np.isnan(row).all()]
        pooled = _score(key, table, seeds[0].clusters)
        found[key] = intervals.across_seeds(means, pooled, 1.0 if key in _SHARES else math.inf)
    # Seeds can differ more in one share than in the other. Widening keeps the two in order, and the coverage.
    solved, optimal = found["solved"], found["optimal"]
    same_puzzles = np.array_equal(np.isnan(seeds[0].solved), np.isnan(seeds[0].optimal))
    if same_puzzles and solved["low"] is not None:
        optimal["low"] = min(optimal["low"], solved["low"])
        solved["high"] = max(solved["high"], optimal["high"])
    return found


def _score(key: str, table: np.ndarray, clusters: np.ndarray) -> intervals.Estimate:
    """From (seeds, puzzles)."""
    counted = ~np.isnan(table)
    if key in _SHARES:  # Every seed has the same puzzles left out of a share.
        return intervals.share(table.mean(axis=0)[counted[0]], clusters[counted[0]])
    return intervals.mean(table[counted], np.broadcast_to(clusters, table.shape)[counted], least=0.0)


def scores_by(outcomes: Outcomes, key: str, values: Sequence[int | None]) -> list[dict[str, Any]]:
    """The scores on each group of puzzles that share a value."""
    groups = np.array(values, float)
    return [
        {key: value, **scores(Outcomes(*(field[groups == value] for field in outcomes)))}
        for value in sorted({value for value in values if value is not None})
    ]


def differences(first: Sequence[Outcomes], second: Sequence[Outcomes]) -> dict[str, Any]:
    """The scores of one agent, or of one method's seeds, less another's, puzzle by puzzle."""
    found: dict[str, Any] = {}
    for key in (*_SHARES, *_MEANS):
        tables = [np.array([getattr(seed, key) for seed in side]) for side in (first, second)]
        both = ~np.isnan(np.concatenate(tables)).any(axis=0)
        ours, theirs = (table[:, both] for table in tables)
        pair, clusters = (ours.mean(axis=0), theirs.mean(axis=0)), first[0].clusters[both]
        if key in _SHARES:
            found[key] = intervals.share_difference(*pair, clusters)
        else:
            found[key] = intervals.mean(pair[0] - pair[1], clusters)
        if both.any():
            luck = math.hypot(*(intervals.luck_of_seeds(side.mean(axis=1)) for side in (ours, theirs)))
            most = 1.0 if key in _SHARES else math.inf
            found[key] |= intervals.widened(found[key], luck, -most, most)
        if key == "extra_moves":
            found["both_solved"] = int(both.sum())
    return found
