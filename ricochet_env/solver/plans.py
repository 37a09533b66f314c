"""All shortest plans of a puzzle, as a graph: its nodes are positions, and its edges optimal moves.

Plans that differ only in the order of their moves share most nodes, so the graph is far smaller than a list.
"""

import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ricochet_env.rules.batches import Batch
from ricochet_env.rules.moves import MOVES, Move
from ricochet_env.rules.packing import pack
from ricochet_env.rules.planning import position_keys
from ricochet_env.rules.play import mask_bits, play_moves
from ricochet_env.rules.puzzle import Puzzle
from ricochet_env.solver.batch import check_limits, run_jobs
from ricochet_env.solver.jobs import DEFAULT_MEMORY_MB, LIMIT, OPTIMAL, Limits, new_jobs
from ricochet_env.solver.solutions import SolverLimitError


class Layer(NamedTuple):
    """The positions that shortest plans reach after so many moves, and the optimal moves from them."""

    batch: Batch
    owners: np.ndarray
    """Each position's puzzle, in rising order."""
    jobs: np.ndarray
    """The solver's answer for each position. A puzzle ends with the layer in which one is at a limit."""
    parents: np.ndarray
    """For each move, its row in this layer."""
    moves: np.ndarray
    children: np.ndarray
    """And its row in the next."""


def layers(batch: Batch, longest: int, limits: Limits, threads: int = 1) -> Iterator[Layer]:
    """The graphs of a checked batch, from its starts to their goals. The timeout is for all of them."""
    owners, jobs, deadline = np.arange(batch.size), new_jobs(batch.size, longest), None
    while batch.size:
        # The searcher times each position by itself, so with a timeout for all it gets one at a time.
        timed = limits.timeout < math.inf
        for rows in [slice(row, row + 1) for row in range(batch.size)] if timed else [slice(None)]:
            seconds = limits.timeout if deadline is None else deadline - time.monotonic()
            if seconds >= 0:
                run_jobs(batch.take(rows), jobs[rows], limits._replace(timeout=seconds), threads, True)
            deadline = deadline or time.monotonic() + seconds  # The first call may compile.
        goes_on = (jobs["status"] == OPTIMAL) & ~np.isin(owners, owners[jobs["status"] == LIMIT])
        parents, moves = np.nonzero(mask_bits(jobs["first_moves"] * goes_on))
        after = play_moves(batch.take(parents), moves)
        keys = np.column_stack([owners[parents].astype(np.uint64), position_keys(after.states)])
        _, firsts, children = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        yield Layer(batch, owners, jobs, parents, moves, children.ravel())

        lengths = jobs["length"][parents[firsts]] - 1
        batch, owners, jobs = after.take(firsts), owners[parents[firsts]], new_jobs(len(firsts), longest)
        jobs["length"] = lengths  # Known, so that no shorter plan has to be refuted.
        jobs["reuse"][1:] = owners[1:] == owners[:-1]


def _whole_graph(
    puzzle: Puzzle, max_length: int | None, timeout: float | None, effort: int | None, memory_mb: int
) -> list[Layer]:
    """Empty if the puzzle is unsolvable."""
    longest, limits, _ = check_limits(max_length, timeout, effort, 1, memory_mb)
    graph = list(layers(pack([puzzle]), longest, limits))
    if (graph[-1].jobs["status"] == LIMIT).any():
        raise SolverLimitError("the solver reached its limit before it had found every shortest plan")
    return graph if graph[0].jobs["status"][0] == OPTIMAL else []


def count_plans(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> int:
    """The number of shortest move sequences: 0 if the puzzle is unsolvable, and 1 if it is solved.

    The limits are those of `solve`, but `timeout` is for the whole count, and `effort` for each position.

    Raises:
        SolverLimitError: If a limit comes first.
    """
    graph = _whole_graph(puzzle, max_length, timeout, effort, memory_mb)
    ways = np.ones(1 if graph else 0, object)  # Python's integers, since the counts can outgrow 64 bits.
    for layer, following in itertools.pairwise(graph):
        earlier, ways = ways, np.zeros(following.batch.size, object)
        np.add.at(ways, layer.children, earlier[layer.parents])
    return int(ways.sum())


def optimal_plans(
    puzzle: Puzzle,
    max_length: int | None = None,
    timeout: float | None = None,
    *,
    effort: int | None = None,
    memory_mb: int = DEFAULT_MEMORY_MB,
) -> Iterator[list[Move]]:
    """Every shortest plan, in the order of their move codes. A solved puzzle has one, with no moves.

    The search is done by the call, under the limits of `count_plans`. The plans are then made one by one.

    Raises:
        SolverLimitError: If a limit comes first.
    """
    return _paths(_whole_graph(puzzle, max_length, timeout, effort, memory_mb))


def _paths(graph: list[Layer]) -> Iterator[list[Move]]:
    unfinished: list[tuple[int, list[Move]]] = [(0, [])] if graph else []
    while unfinished:
        row, plan = unfinished.pop()
        layer = graph[len(plan)]
        if layer is graph[-1]:
            yield plan
        for edge in reversed(range(*np.searchsorted(layer.parents, [row, row + 1]))):
            unfinished.append((layer.children[edge], [*plan, MOVES[layer.moves[edge]]]))
