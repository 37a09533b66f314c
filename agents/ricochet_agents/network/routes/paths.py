"""Shortest paths of one robot along its lanes, and their gradient. Each channel has costs of its own.

A move costs 1. Stopping short of a wall adds the *blocker* cost of the cell ahead, and sliding into a cell
adds its *passage* cost. A way may end on any cell, for that cell's *ending* cost.
"""

from typing import Any, NamedTuple

import numpy as np

from ricochet_agents.network.channels import (
    add,
    any_less,
    each,
    higher,
    if_less,
    load,
    lower,
    store,
    where_flagged,
)
from ricochet_env.jit.compiling import inline, subroutine

NEVER = 1e4

FROM_START, TO_END, WITH_BLOCKER, THROUGH, KINDS = range(5)
"""What is found for each cell: the least cost to get there, to go on from there, of a whole way that stops
against a blocker on it (less that blocker's cost), and of a whole way that slides over it (less its passage).
"""
BLOCKER, PASSAGE = range(2)

# The choices that each entry of a lane made, which the gradient follows.
_STOPS, _LEAVES, _SETS_OFF, _ARRIVES, _BEST_WITH_BLOCKER, _BEST_THROUGH = (1 << bit for bit in range(6))


class Walk(NamedTuple):
    """One robot's lanes, and room to work on them. In the backward pass, floats hold gradients."""

    cell: np.ndarray
    ahead: np.ndarray
    choices: np.ndarray
    """uint8 (entries, CHANNELS)."""
    prices: np.ndarray
    """(2, cells + 2, CHANNELS): BLOCKER and PASSAGE."""
    found: np.ndarray
    """(KINDS, cells + 2, CHANNELS)."""
    onward: np.ndarray
    """(entries, CHANNELS): the cost to go on when sliding out of an entry's cell."""
    unclaimed: np.ndarray
    """(cells + 2, CHANNELS)."""


@inline
def _improve(array: np.ndarray, row: Any, costs: Any, flag: int) -> Any:
    """Lower a row, and give `flag` in the channels where it fell."""
    before = load(array, row)
    store(array, row, lower(costs, before))
    return if_less(costs, before, each(flag), each(0))


@inline
def _claim(unclaimed: np.ndarray, row: Any, costs: Any, flag: int) -> Any:
    """Give `flag` to the first entry that meets a cell's least cost."""
    least = load(unclaimed, row)
    store(unclaimed, row, if_less(least, costs, least, each(-NEVER)))
    return if_less(least, costs, each(0), each(flag))


@inline
def _take(array: np.ndarray, row: Any, choices: np.ndarray, entry: int, flag: int) -> Any:
    """Remove from a row what is due to the entry's choice."""
    pending = load(array, row)
    taken = where_flagged(choices, entry, flag, pending)
    store(array, row, pending - taken)
    return taken


@inline
def _from_the_end(cells: np.ndarray, step: int) -> Any:
    return np.uint32(len(cells) - 1 - step)  # An unsigned index spares Numba's test for a negative one.


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        store(target, row, load(source, row))


@subroutine
def find_paths(walk: Walk) -> None:
    """Fill `found` and `choices`. FROM_START begins as 0 at the start, TO_END as the ending costs."""
    cells, aheads, choices, prices, found, onward, unclaimed = walk
    blocker, passage, from_start, to_end = prices[BLOCKER], prices[PASSAGE], found[FROM_START], found[TO_END]
    with_blocker, through, one = found[WITH_BLOCKER], found[THROUGH], each(1)

    # 1. Bellman-Ford, in both directions.
    gain = one
    while any_less(each(0), gain):
        gain, sliding = each(0), each(NEVER)
        for entry in range(len(cells)):
            cell = cells[entry]
            before = load(to_end, cell)
            best = lower(sliding + one, before)
            store(to_end, cell, best)
            gain = higher(gain, before - best)
            sliding = load(passage, cell) + lower(load(blocker, aheads[entry]) + before, sliding)
    gain = one
    while any_less(each(0), gain):
        gain, sliding = each(0), each(NEVER)
        for step in range(len(cells)):
            entry = _from_the_end(cells, step)
            cell = cells[entry]
            before, sliding = load(from_start, cell), sliding + load(passage, cell)
            best = lower(sliding + load(blocker, aheads[entry]), before)
            store(from_start, cell, best)
            gain = higher(gain, before - best)
            sliding = lower(before + one, sliding)

    # 2. Once more each, to note the choices and to join the two halves of each way.
    _copy(to_end, unclaimed)
    sliding = each(NEVER)
    for entry in range(len(cells)):
        cell = cells[entry]
        store(onward, entry, sliding)
        stopping = load(blocker, aheads[entry]) + load(to_end, cell)
        leaves = _claim(unclaimed, cell, sliding + one, _LEAVES)
        store(choices, entry, leaves + if_less(sliding, stopping, each(0), each(_STOPS)))
        sliding = load(passage, cell) + lower(stopping, sliding)
    _copy(from_start, unclaimed)
    sliding = each(NEVER)
    for step in range(len(cells)):
        entry = _from_the_end(cells, step)
        cell, ahead = cells[entry], aheads[entry]
        chosen = load(choices, entry) + _improve(through, cell, sliding + load(onward, entry), _BEST_THROUGH)
        sliding, setting_off = sliding + load(passage, cell), load(from_start, cell) + one
        chosen = chosen + _improve(with_blocker, ahead, sliding + load(to_end, cell), _BEST_WITH_BLOCKER)
        chosen = chosen + _claim(unclaimed, cell, sliding + load(blocker, ahead), _ARRIVES)
        store(choices, entry, chosen + if_less(sliding, setting_off, each(0), each(_SETS_OFF)))
        sliding = lower(setting_off, sliding)


@inline
def _trace_from_start(walk: Walk, is_first: bool) -> Any:
    cells, aheads, choices, prices, found, onward, _ = walk
    blocker, passage, from_start, to_end = prices[BLOCKER], prices[PASSAGE], found[FROM_START], found[TO_END]
    with_blocker, through = found[WITH_BLOCKER], found[THROUGH]
    moved = flow = each(0)
    for entry in range(len(cells)):
        cell, ahead = cells[entry], aheads[entry]
        set_off = where_flagged(choices, entry, _SETS_OFF, flow)
        arrived = _take(from_start, cell, choices, entry, _ARRIVES)
        add(from_start, cell, set_off)
        add(blocker, ahead, arrived)
        moved, flow = moved + set_off * set_off, flow - set_off + arrived
        if is_first:
            stopped = _take(with_blocker, ahead, choices, entry, _BEST_WITH_BLOCKER)
            add(to_end, cell, stopped)
            flow = flow + stopped
        add(passage, cell, flow)
        if is_first:
            passed = _take(through, cell, choices, entry, _BEST_THROUGH)
            store(onward, entry, passed)
            flow = flow + passed
    return moved


@inline
def _trace_to_end(walk: Walk, is_first: bool) -> Any:
    cells, aheads, choices, prices, found, onward, _ = walk
    blocker, passage, to_end = prices[BLOCKER], prices[PASSAGE], found[TO_END]
    moved = flow = each(0)
    for step in range(len(cells)):
        entry = _from_the_end(cells, step)
        cell = cells[entry]
        add(passage, cell, flow)
        stopped = where_flagged(choices, entry, _STOPS, flow)
        left = _take(to_end, cell, choices, entry, _LEAVES)
        add(to_end, cell, stopped)
        add(blocker, aheads[entry], stopped)
        moved, flow = moved + stopped * stopped, flow - stopped + left
        if is_first:
            flow = flow + load(onward, entry)
    return moved


@subroutine
def trace_paths(walk: Walk) -> None:
    """Carry the gradient in `found` along the chosen ways: to `prices`, and to TO_END for the endings."""
    moved = _trace_from_start(walk, True)
    for _ in range(len(walk.unclaimed)):  # No way is longer, and a NaN could go round for ever.
        if not any_less(each(0), moved):
            break
        moved = _trace_from_start(walk, False)
    moved = _trace_to_end(walk, True)
    for _ in range(len(walk.unclaimed)):
        if not any_less(each(0), moved):
            break
        moved = _trace_to_end(walk, False)
