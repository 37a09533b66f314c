"""Exact regret: how many moves a move throws away.

A move's regret is 1 + the optimal length after it - the optimal length before it. It is 0 for an optimal
move, and infinite for one into a dead end, from which the puzzle cannot be solved. None means unknown.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ricochet_agents.evaluation.episodes import Episode
from ricochet_agents.players.position import ends_of
from ricochet_env.envs.shaping import KnownLengths
from ricochet_env.rules import Batch, Puzzle, pack, position_keys
from ricochet_env.rules.play import solved
from ricochet_env.solver import solve_batch
from ricochet_env.solver.jobs import NO_SOLUTION, NOT_FOUND

EFFORT = 3_000_000
"""The solver's steps for one position, about a second. Unlike a timeout, it ends alike on every machine."""

_NO_LENGTH = {NO_SOLUTION: math.inf, NOT_FOUND: None}


class Oracle(NamedTuple):
    """Finds optimal lengths: by a look-up where it can, and else by a search within the effort."""

    known: KnownLengths
    effort: int

    def lengths(self, batch: Batch) -> list[float | None]:
        """Infinite in a dead end, and None where it is unknown."""
        found = self.known(batch) if self.effort else None
        lengths = np.where(solved(batch.states), 0, NOT_FOUND if found is None else found)
        unknown = np.flatnonzero((lengths == NOT_FOUND) & (self.effort > 0))
        # The bar shows only on a terminal, and only after a while.
        for row in tqdm(unknown, "regret", unit=" positions", leave=False, disable=None, delay=2):
            lengths[row] = solve_batch(batch.take(row), effort=self.effort).length[0]
        return [_NO_LENGTH.get(length, length) for length in lengths.tolist()]


def total_regrets(
    starts: Batch, lengths: Sequence[int | None], episodes: Sequence[Episode], oracle: Oracle
) -> list[float | None]:
    """The sum over each episode. The lengths in between cancel, so it takes one search at most."""
    ends = ends_of(starts, [episode.moves for episode in episodes])
    has_moved = position_keys(ends.states) != position_keys(starts.states)
    rows = [row for row in np.flatnonzero(has_moved).tolist() if lengths[row] is not None]
    found = dict(zip(rows, oracle.lengths(ends.take(rows)), strict=True)) if rows else {}
    totals: list[float | None] = []
    for row, (length, episode) in enumerate(zip(lengths, episodes, strict=True)):
        left = found.get(row, length)
        totals.append(None if length is None or left is None else len(episode.moves) + left - length)
    return totals


def regret_per_move(total: float | None, length: int | None, episode: Episode, limit: int) -> float | None:
    """A lost game counts all the moves allowed, and those that were not played as wasted.

    Where the moves left are unknown, it made no progress. After a dead end, they are the whole limit.
    """
    if length is None or (episode.solved and not episode.moves):
        return None
    if episode.solved:
        return (len(episode.moves) - length) / len(episode.moves)
    left = length if total is None else total + length - len(episode.moves)
    return (limit + (max(limit, length) if left == math.inf else left) - length) / limit


def regrets_by_move(
    puzzle: Puzzle, length: int | None, episode: Episode, oracle: Oracle
) -> list[float | None]:
    """The regret of each move. After a dead end there is nothing left to lose, so it is 0."""
    moves = episode.moves
    if length is None:
        return [None] * len(moves)
    if not moves or (episode.solved and len(moves) == length):
        return [0] * len(moves)
    positions = list(itertools.accumulate(moves, Puzzle.play, initial=puzzle))
    others = [position for position in dict.fromkeys(positions) if position != puzzle]
    lengths = {puzzle: length, **dict(zip(others, oracle.lengths(pack(others)), strict=True))}
    return [_regret(lengths[before], lengths[after]) for before, after in itertools.pairwise(positions)]


def first_mistake(regrets: Sequence[float | None]) -> int | None:
    """The index of the first move that is known not to be optimal."""
    return next((index for index, regret in enumerate(regrets) if regret), None)


def _regret(before: float | None, after: float | None) -> float | None:
    if before == math.inf:
        return 0
    return None if before is None or after is None else 1 + after - before
