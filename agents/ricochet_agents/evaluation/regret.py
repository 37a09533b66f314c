"""Exact regret: how many moves a move throws away.

A move's regret is 1 + the optimal length after it - the optimal length before it. It is 0 for an optimal
move, and infinite for one into a dead end, from which the puzzle cannot be solved. None means unknown.
"""

import functools
import itertools
import math
from collections.abc import Sequence

from ricochet_agents.evaluation.episodes import Episode
from ricochet_env.rules import Puzzle, pack
from ricochet_env.solver import solve_batch

EFFORT = 3_000_000
"""The solver's steps for one position, about a second. Unlike a timeout, it ends alike on every machine."""


def total_regret(puzzle: Puzzle, length: int | None, episode: Episode, effort: int) -> float | None:
    """The sum over an episode. The lengths in between cancel, so it takes one search at most."""
    if length is None:
        return None
    end = puzzle.play_all(episode.moves)
    left = length if end == puzzle else _length_of(end, effort)
    return None if left is None else len(episode.moves) + left - length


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


def regrets_by_move(puzzle: Puzzle, length: int | None, episode: Episode, effort: int) -> list[float | None]:
    """The regret of each move. After a dead end there is nothing left to lose, so it is 0."""
    moves = episode.moves
    if length is None:
        return [None] * len(moves)
    if episode.solved and len(moves) == length:
        return [0] * len(moves)
    positions = list(itertools.accumulate(moves, Puzzle.play, initial=puzzle))
    length_of = functools.cache(
        lambda position: length if position == puzzle else _length_of(position, effort)
    )
    return [_regret(before, after) for before, after in itertools.pairwise(map(length_of, positions))]


def first_mistake(regrets: Sequence[float | None]) -> int | None:
    """The index of the first move that is known not to be optimal."""
    return next((index for index, regret in enumerate(regrets) if regret), None)


def _regret(before: float | None, after: float | None) -> float | None:
    if before == math.inf:
        return 0
    return None if before is None or after is None else 1 + after - before


def _length_of(position: Puzzle, effort: int) -> float | None:
    if position.solved:
        return 0
    if not effort:
        return None
    distance = solve_batch(pack([position]), effort=effort).distance[0]
    return None if math.isnan(distance) else int(distance) if math.isfinite(distance) else math.inf
