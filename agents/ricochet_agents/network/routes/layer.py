"""The shortest-path layer: each robot prices the cells, and hears the best ways of itself and the others.

This is the CPU's kernel, and layer.cu the GPU's. plain.py says the same in far fewer lines.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ricochet_agents.network.channels import (
    CHANNELS,
    add,
    each,
    higher,
    if_less,
    load,
    lower,
    store,
    where_flagged as flagged,
)
from ricochet_agents.network.routes.lanes import NOWHERE, WALL, Lanes
from ricochet_agents.network.routes.paths import (
    BLOCKER,
    FROM_START,
    KINDS,
    NEVER,
    PASSAGE,
    THROUGH,
    TO_END,
    WITH_BLOCKER,
    Walk,
    find_paths,
    trace_paths,
)
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.state import ABSENT

_BLOCKER, _ENDING, _PRICES = range(3)
# A robot hears its own ways FROM_START and TO_END, and then three kinds of the others' best.
_OWN, _HEARD = 2, 5
PRICES, HEARD = _PRICES * CHANNELS, _HEARD * CHANNELS

UNIT = 4.0
"""The moves that 1 stands for, in prices and in what is heard."""
FAR = 40.0
_GOAL_BONUS = 128.0
BONUSES = np.repeat(np.array([_GOAL_BONUS, 0], np.float32), CHANNELS // 2)


class _Arrays(NamedTuple):
    """Each begins with (puzzles, robots). In the backward pass, the first four hold gradients."""

    prices: np.ndarray
    """(cells, PRICES)."""
    passages: np.ndarray
    """(robots, CHANNELS): the price of sliding over the cell where another robot now stands."""
    heard: np.ndarray
    """(cells, HEARD)."""
    best: np.ndarray
    """(CHANNELS,): the cost of the robot's best way."""
    choices: np.ndarray
    """uint8 (entries, CHANNELS)."""
    speakers: np.ndarray
    """uint8 (cells, HEARD): a bit for the robot that was heard, unless the cost was cut off."""
    leads: np.ndarray
    """uint8 (CHANNELS,): 1 for the finisher whose way is the best."""


class _Scratch(NamedTuple):
    found: np.ndarray
    """(robots, KINDS, cells + 2, CHANNELS)."""
    prices: np.ndarray
    onward: np.ndarray
    unclaimed: np.ndarray
    bonuses: np.ndarray


@inline
def _kind_heard(index: int) -> int:
    return (FROM_START, TO_END, FROM_START, WITH_BLOCKER, THROUGH)[index]


@inline
def _fill(array: np.ndarray, number: float) -> None:
    for row in range(array.size // CHANNELS):
        store(array, row, each(number))


@inline
def _walk(lanes: Lanes, arrays: _Arrays, scratch: _Scratch, puzzle: int, robot: int) -> Walk:
    count = lanes.used[puzzle, robot]
    return Walk(
        lanes.cell[puzzle, robot, :count],
        lanes.ahead[puzzle, robot, :count],
        arrays.choices[puzzle, robot],
        scratch.prices,
        scratch.found[robot],
        scratch.onward,
        scratch.unclaimed,
    )


@subroutine
def _set_prices(lanes: Lanes, goal: int, arrays: _Arrays, scratch: _Scratch, puzzle: int, robot: int) -> None:
    prices, found, starts = arrays.prices[puzzle, robot], scratch.found[robot], lanes.start[puzzle]
    blocker, passage, to_end, size = (
        scratch.prices[BLOCKER],
        scratch.prices[PASSAGE],
        found[TO_END],
        len(prices),
    )
    _fill(passage, 0)
    for cell in range(size):
        store(blocker, cell, higher(load(prices, _PRICES * cell + _BLOCKER) * each(UNIT), each(0)))
        store(to_end, cell, lower(load(prices, _PRICES * cell + _ENDING) * each(UNIT), each(NEVER / 2)))
        store(to_end, cell, higher(load(to_end, cell), each(-NEVER / 2)))
    for other in range(len(starts)):
        if other != robot and starts[other] != ABSENT:
            store(passage, starts[other], higher(load(arrays.passages[puzzle, robot], other), each(0)))
    store(blocker, size + WALL, each(0))
    store(blocker, size + NOWHERE, each(NEVER))
    store(passage, size + NOWHERE, each(NEVER))
    store(found[FROM_START], starts[robot], each(0))
    if lanes.finishes[puzzle, robot]:
        add(to_end, goal, each(0) - load(scratch.bonuses, 0))


@subroutine
def _measure_from_the_best(lanes: Lanes, arrays: _Arrays, scratch: _Scratch, puzzle: int) -> None:
    """Note each robot's best way, and count the finishers' costs from the best of theirs."""
    starts, finishes, least, leader = lanes.start[puzzle], lanes.finishes[puzzle], each(NEVER), each(0)
    for robot in range(len(starts)):
        best = each(0) if starts[robot] == ABSENT else load(scratch.found[robot, TO_END], starts[robot])
        if finishes[robot]:
            leader, least = if_less(best, least, each(1 << robot), leader), lower(best, least)
            best = best + load(scratch.bonuses, 0)
        store(arrays.best[puzzle], robot, best)
    store(arrays.leads, puzzle, leader)
    for robot in range(len(starts)):
        shifted = scratch.found[robot, TO_END:]
        for row in range(shifted.size // CHANNELS if finishes[robot] else 0):
            store(shifted, row, load(shifted, row) - least)


@kernel
def _forward(lanes: Lanes, goals: np.ndarray, arrays: _Arrays, scratch: _Scratch) -> None:
    found, (_, robots, size, _) = scratch.found, arrays.heard.shape
    for puzzle in range(len(goals)):
        _fill(found, NEVER)
        for robot in range(robots):
            if lanes.start[puzzle, robot] != ABSENT:
                _set_prices(lanes, goals[puzzle], arrays, scratch, puzzle, robot)
                find_paths(_walk(lanes, arrays, scratch, puzzle, robot))
        _measure_from_the_best(lanes, arrays, scratch, puzzle)
        for robot in range(robots):
            heard, speakers = arrays.heard[puzzle, robot], arrays.speakers[puzzle, robot]
            for index in range(_HEARD):
                kind = _kind_heard(index)
                for cell in range(size):
                    least, speaker = each(FAR), each(0)
                    for turn in range(1 if index < _OWN else robots - 1):
                        other = robot if index < _OWN else turn + (turn >= robot)
                        cost = load(found, (other * KINDS + kind) * (size + 2) + cell)
                        speaker, least = if_less(cost, least, each(1 << other), speaker), lower(cost, least)
                    store(heard, _HEARD * cell + index, higher(least, each(-FAR)) * each(1 / UNIT))
                    store(speakers, _HEARD * cell + index, if_less(least, each(-FAR), each(0), speaker))


@subroutine
def _gather_gradients(lanes: Lanes, arrays: _Arrays, found: np.ndarray, puzzle: int) -> None:
    """From what was heard to what was found."""
    (_, robots, size, _), starts = arrays.heard.shape, lanes.start[puzzle]
    _fill(found, 0)
    for robot in range(robots):
        heard, speakers = arrays.heard[puzzle, robot], arrays.speakers[puzzle, robot]
        for index in range(_HEARD):
            for other in range(robots):
                if (other == robot) == (index < _OWN):
                    gradients = found[other, _kind_heard(index)]
                    for cell in range(size):
                        gradient = load(heard, _HEARD * cell + index) * each(1 / UNIT)
                        add(gradients, cell, flagged(speakers, _HEARD * cell + index, 1 << other, gradient))
    shift = each(0)
    for robot in range(robots):
        shifted = found[robot, TO_END:]
        for row in range(shifted.size // CHANNELS if lanes.finishes[puzzle, robot] else 0):
            shift = shift + load(shifted, row)
    for robot in range(robots):
        if starts[robot] != ABSENT:
            gradient = load(arrays.best[puzzle], robot) - flagged(arrays.leads, puzzle, 1 << robot, shift)
            add(found[robot, TO_END], starts[robot], gradient)


@kernel
def _backward(lanes: Lanes, given: np.ndarray, arrays: _Arrays, scratch: _Scratch) -> None:
    """`given` are the prices of the forward pass."""
    (puzzles, robots, size, _), blocker = given.shape, scratch.prices[BLOCKER]
    for puzzle in range(puzzles):
        _gather_gradients(lanes, arrays, scratch.found, puzzle)
        starts = lanes.start[puzzle]
        for robot in range(robots):
            _fill(scratch.prices, 0)
            trace_paths(_walk(lanes, arrays, scratch, puzzle, robot))
            prices, old, to_end = (
                arrays.prices[puzzle, robot],
                given[puzzle, robot],
                scratch.found[robot, TO_END],
            )
            for cell in range(size):
                row = _PRICES * cell + _BLOCKER
                store(
                    prices, row, if_less(each(0), load(old, row), load(blocker, cell) * each(UNIT), each(0))
                )
                store(prices, _PRICES * cell + _ENDING, load(to_end, cell) * each(UNIT))
            for other in range(robots):
                stands = other != robot and starts[other] != ABSENT
                gradient = load(scratch.prices[PASSAGE], starts[other]) if stands else each(0)
                store(arrays.passages[puzzle, robot], other, gradient)


def _as_array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _scratch(lanes: Lanes, size: int) -> _Scratch:
    rows, (_, robots, entries) = size + 2, lanes.cell.shape
    shapes = (robots, KINDS, rows), (2, rows), (entries,), (rows,)
    # Unlike NumPy, torch aligns its memory to cache lines.
    found, prices, onward, unclaimed = (
        torch.empty(*shape, CHANNELS, dtype=torch.float32, device="cpu").numpy() for shape in shapes
    )
    return _Scratch(found, prices, onward, unclaimed, BONUSES)


class _Route(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, prices: Tensor, passages: Tensor, lanes: Lanes, goals: np.ndarray) -> Any:
        puzzles, robots, size, _ = prices.shape
        heard = prices.new_empty((puzzles, robots, size, HEARD))
        best = passages.new_empty((puzzles, robots, CHANNELS))
        shapes = (*lanes.cell.shape, CHANNELS), heard.shape, (puzzles, CHANNELS)
        notes = [np.empty(shape, np.uint8) for shape in shapes]
        arrays = _Arrays(*map(_as_array, (prices, passages, heard, best)), *notes)
        _forward(lanes, goals, arrays, _scratch(lanes, size))
        context.kept = lanes, arrays.prices, notes
        return heard, best

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (lanes, given, notes), (heard, best) = context.kept, gradients
        puzzles, robots, size, _ = given.shape
        prices = heard.new_empty(given.shape)
        passages = best.new_empty((puzzles, robots, robots, CHANNELS))
        arrays = _Arrays(*map(_as_array, (prices, passages, heard, best)), *notes)
        _backward(lanes, given, arrays, _scratch(lanes, size))
        return prices, passages, None, None


def route(
    prices: Tensor, passages: Tensor, lanes: Lanes, goals: np.ndarray, kernels: Any = _Route
) -> tuple[Tensor, Tensor]:
    """What each robot hears on each cell, and the cost of its best way. `_Arrays` has the shapes.

    In half of the channels the goal has a bonus, so that a finisher's ways end there.
    """
    heard, best = kernels.apply(prices, passages.float().relu(), lanes, goals)
    return heard, best.clamp(-2 * FAR, 2 * FAR) / UNIT
