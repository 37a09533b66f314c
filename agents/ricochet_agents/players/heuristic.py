"""The hand-written baseline: how far is the goal, if each robot is thought about on its own?

The estimate is the cheapest route of a robot that may finish, while the others stand still. A slide costs
one move. It may stop short where a helper could block it, for what the nearest helper needs to get there
alone, and it may pass a robot for the one move that takes that robot out of the way.
"""

from typing import NamedTuple

import numpy as np

from ricochet_env.jit.compiling import kernel, subroutine
from ricochet_env.rules import check_batch
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.play import landings, may_finish, play_moves
from ricochet_env.rules.sliding import BLOCKED, advance, axis_of
from ricochet_env.rules.state import ABSENT, BARRIER, BOTH_AXES, MAX_CELLS, MAX_ROBOTS, State

NO_ROUTE = 40
# The price of a blocker on a cell that no helper reaches alone in fewer moves.
FAR_BLOCKER = 6
# The log-probability that a move loses for each move that it adds to the estimate.
SHARPNESS = 2.0

_NODES = 4 * MAX_CELLS


class _Scratch(NamedTuple):
    """A node is `axes used * cells + cell`."""

    occupied: np.ndarray
    """bool (cells,)."""
    reach: np.ndarray
    """int32 (robots, cells): the moves in which each robot comes to rest on a cell."""
    blocker: np.ndarray
    """int32 (cells,): the price of having a helper on a cell."""
    cost: np.ndarray
    """int32 (nodes,)."""
    queue: np.ndarray
    """int32 (nodes,), a ring."""
    queued: np.ndarray
    """bool (nodes,)."""


def heuristic_scorer(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """A `Scorer` that prefers the moves after which the estimate is lowest."""
    parents, codes = np.nonzero(legal := landings(batch) >= 0)
    after = estimate_moves(play_moves(batch.take(parents), codes))
    logits = np.full(legal.shape, -np.inf)
    logits[legal] = -SHARPNESS * after
    logits[legal] -= np.logaddexp.reduce(logits, axis=1)[parents]
    return logits.astype(np.float32), estimate_moves(batch).astype(np.float32)


def estimate_moves(batch: Batch) -> np.ndarray:
    """int32 (N,): the estimate for each state. It may be above or below the optimum."""
    batch = check_batch(batch)
    scratch = _Scratch(
        np.zeros(MAX_CELLS, bool),
        np.empty((MAX_ROBOTS, MAX_CELLS), np.int32),
        np.empty(MAX_CELLS, np.int32),
        np.empty(_NODES, np.int32),
        np.empty(_NODES, np.int32),
        np.zeros(_NODES, bool),
    )
    estimates = np.empty(len(batch.states), np.int32)
    _estimate_all(batch.grids, batch.states, scratch, estimates)
    return estimates


@kernel
def _estimate_all(grids: np.ndarray, states: np.ndarray, scratch: _Scratch, estimates: np.ndarray) -> None:
    for index in range(len(states)):
        state = states[index]
        grid, cells = grids[state.board], np.int64(state.rows) * state.cols
        for cell in range(cells):
            scratch.occupied[cell] = False
        for color in range(MAX_ROBOTS):
            if state.cells[color] != ABSENT:
                scratch.occupied[state.cells[color]] = True
        for color in range(MAX_ROBOTS):
            if state.cells[color] != ABSENT and state.goal_robot != color:
                _map_reach(grid, state, color, scratch)
        best = NO_ROUTE
        for color in range(MAX_ROBOTS):
            if may_finish(state, color):
                _price_blockers(state, color, scratch)
                best = _cheapest_route(grid, state, color, best, scratch)
        estimates[index] = best


@subroutine
def _map_reach(grid: np.ndarray, state: State, color: int, scratch: _Scratch) -> None:
    """Breadth-first search over one robot's slides, up to FAR_BLOCKER moves."""
    reach, home = scratch.reach[color], np.int64(state.cells[color])
    for cell in range(np.int64(state.rows) * state.cols):
        reach[cell] = FAR_BLOCKER
    reach[home] = 0
    scratch.queue[0] = home
    head, tail = 0, 1
    while head < tail:
        start = scratch.queue[head]
        head += 1
        for direction in range(4):
            cell, heading = start, direction
            while True:
                ahead, heading = advance(grid, state.cols, cell, heading, color, state.barriers_stop)
                if ahead == BLOCKED or (scratch.occupied[ahead] and ahead != home):
                    break
                cell = ahead
                if cell == start and heading == direction:
                    break
            if reach[start] + 1 < reach[cell] and not grid[cell] & BARRIER:
                reach[cell] = reach[start] + 1
                scratch.queue[tail] = cell
                tail += 1


@subroutine
def _price_blockers(state: State, finisher: int, scratch: _Scratch) -> None:
    cells = np.int64(state.rows) * state.cols
    for cell in range(cells):
        scratch.blocker[cell] = NO_ROUTE
    for color in range(MAX_ROBOTS):
        if color != finisher and state.cells[color] != ABSENT:
            for cell in range(cells):
                scratch.blocker[cell] = min(scratch.blocker[cell], scratch.reach[color, cell])


@subroutine
def _cheapest_route(grid: np.ndarray, state: State, color: int, best: int, scratch: _Scratch) -> int:
    """The cost of one robot's cheapest route to the goal, or `best` if that is no more."""
    cells, home = np.int64(state.rows) * state.cols, np.int64(state.cells[color])
    cost, queue, queued = scratch.cost, scratch.queue, scratch.queued
    wanted_axes = BOTH_AXES if state.must_turn else 0
    for node in range((wanted_axes + 1) * cells):
        cost[node] = NO_ROUTE
    goal = wanted_axes * cells + state.goal
    cost[goal] = best
    queue[0] = state.axes[color] * cells + home
    cost[queue[0]] = 0
    head, tail = 0, 1
    while head < tail:
        node = queue[head % _NODES]
        head += 1
        queued[node] = False
        axes, start = divmod(node, cells)
        for direction in range(4):
            layer = ((axes | axis_of(direction)) & wanted_axes) * cells
            cell, heading, price = start, direction, cost[node] + 1
            while price < cost[goal]:
                ahead, heading = advance(grid, state.cols, cell, heading, color, state.barriers_stop)
                can_stop = ahead == BLOCKED or not grid[ahead] & BARRIER
                if can_stop and cell != start and not grid[cell] & BARRIER:
                    total = price if ahead == BLOCKED else price + scratch.blocker[ahead]
                    if total < min(cost[layer + cell], cost[goal]):
                        cost[layer + cell] = total
                        if not queued[layer + cell]:
                            queued[layer + cell] = True
                            queue[tail % _NODES] = layer + cell
                            tail += 1
                if ahead == BLOCKED or (ahead == start and heading == direction):
                    break
                price += scratch.occupied[ahead] and ahead != home
                cell = ahead
    return cost[goal]
