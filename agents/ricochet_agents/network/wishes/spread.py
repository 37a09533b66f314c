"""The layer that carries wishes backwards along slides.

Each token emits positive *wishes*: for a mover to slide over it, and for a blocker to rest ahead of
it, each for the finisher and for a helper. A cell's *value* to a robot is the sum, over that robot's
ways from the cell, of the wish at the way's end, discounted per move. Its logarithm is so a soft
maximum of (wish less distance). The layer is linear, and its gradient is the same walk in reverse.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from ricochet_agents.network.channels import CHANNELS, add, load, store, zero
from ricochet_agents.network.wishes.geometry import FINISHER, Views
from ricochet_agents.network.wishes.maps import ANY_HELPER, Maps
from ricochet_env.jit.compiling import inline, kernel, subroutine
from ricochet_env.rules.state import ABSENT

_FINISHER_MOVES, _FINISHER_BLOCKS, _HELPER_MOVES, _HELPER_BLOCKS, _ROLES = range(5)

WISHES = _ROLES * CHANNELS
"""Per token: for each of the four roles, one wish for each discount."""

_DISCOUNTS = np.geomspace(0.22, 0.05, CHANNELS, dtype=np.float32)
_PASSES = 5


@inline
def _sum_four(array: np.ndarray, rows: np.ndarray, cell: int) -> Any:
    at = np.uint32(4 * cell)
    return (load(array, rows[at]) + load(array, rows[at + 1])) + (
        load(array, rows[at + 2]) + load(array, rows[at + 3])
    )


@inline
def _add_to_four(array: np.ndarray, rows: np.ndarray, cell: int, channels: Any) -> None:
    for direction in range(4):
        add(array, rows[np.uint32(4 * cell + direction)], channels)


@subroutine
def _list_visits(stop: np.ndarray, visits: np.ndarray) -> int:
    """The order of updates: several passes to and fro over the cells where moves end, then all cells once."""
    size = len(stop) // 4
    ends = visits[len(visits) - size - 1 :]
    ends[:] = 0
    for token in range(len(stop)):
        ends[np.uint16(stop[token])] = 1
    count = 0
    for cell in range(size):
        visits[count] = cell
        count += ends[cell]
    for index in range(count, _PASSES * count):
        visits[index] = visits[2 * (index // count) * count - 1 - index]
    for cell in range(size):
        visits[_PASSES * count + cell] = cell
    return _PASSES * count + size


class _Scratch(NamedTuple):
    """Sums for one robot on one map, all float32 rows of CHANNELS. The last row of each stands for none."""

    passing: np.ndarray
    """(tokens + 1,): the wishes for a mover, on a token and on the rest of its slide."""
    direct: np.ndarray
    """(cells + 1,): what resting on a cell fulfils, and what the next move from it does."""
    total: np.ndarray
    """(cells + 1,): that, and the discounted totals of the cells where its moves end."""
    visits: np.ndarray
    """int16: the cells in the order of their updates."""
    discounts: np.ndarray


class _Links(NamedTuple):
    """One robot's rows of `Maps`, for one map."""

    order: np.ndarray
    onward: np.ndarray
    stop: np.ndarray
    blocker: np.ndarray


@inline
def _wish_row(token: Any, role: int) -> int:
    return _ROLES * token + role


@inline
def _walk_forward(links: _Links, wishes: np.ndarray, mover: int, updates: int, scratch: _Scratch) -> None:
    """From the wishes of the role `mover`, and of the blocker's role after it, to `scratch.total`."""
    order, onward, stop, blocker = links
    passing, direct, total, visits, discounts = scratch
    discount, size = load(discounts, 0), len(total) - 1
    # 1. A wish for a blocker goes to the cell ahead. One for a mover goes back along its slide.
    for index in range(4 * size):
        add(direct, blocker[index], load(wishes, _wish_row(index, mover + 1)))
        token = np.uint16(order[index])
        if token < 4 * size:
            wish = load(wishes, _wish_row(token, mover)) if blocker[token] < size else zero()
            store(passing, token, wish + load(passing, onward[token]))
    # 2. Each cell collects the slides that start on it.
    for cell in range(size):
        add(direct, cell, discount * _sum_four(passing, onward, cell))
    # 3. Value iteration over whole moves.
    for index in range(updates):
        cell = visits[index]
        store(total, cell, load(direct, cell) + discount * _sum_four(total, stop, cell))


@inline
def _walk_back(links: _Links, wishes: np.ndarray, mover: int, updates: int, scratch: _Scratch) -> None:
    """`_walk_forward` transposed: from the gradient in `scratch.total`, add to that of the wishes."""
    order, onward, stop, blocker = links
    passing, direct, total, visits, discounts = scratch
    discount, size = load(discounts, 0), len(total) - 1
    for index in range(updates - 1, -1, -1):
        cell = visits[index]
        gradient = load(total, cell)
        store(total, cell, zero())
        add(direct, cell, gradient)
        _add_to_four(total, stop, cell, discount * gradient)
    for cell in range(size):
        _add_to_four(passing, onward, cell, discount * load(direct, cell))
    for index in range(4 * size - 1, -1, -1):
        add(wishes, _wish_row(index, mover + 1), load(direct, blocker[index]))
        token = np.uint16(order[index])
        if token < 4 * size:
            add(passing, onward[token], load(passing, token))
            add(wishes, _wish_row(token, mover), load(passing, token) if blocker[token] < size else zero())


@kernel
def _spread(
    maps: Maps,
    cells: np.ndarray,
    slots: np.ndarray,
    wishes: np.ndarray,
    values: np.ndarray,
    scratch: _Scratch,
    reverse: bool,
) -> None:
    """Fill `values` from `wishes`; or, in reverse, add to the wishes' gradient from that of the values."""
    size, outputs = len(scratch.total) - 1, 2 * len(slots)
    for view in range(len(cells)):
        wished, valued = wishes[view], values[view]
        for output in range(outputs):
            slot, which = slots[output // 2], output % 2
            if slot != ANY_HELPER and cells[view, slot] == ABSENT:
                continue
            onward, stop = maps.onward[view, slot, which], maps.stop[view, slot, which]
            links = _Links(maps.order[view, slot], onward, stop, maps.blocker[view])
            mover = _FINISHER_MOVES if slot == FINISHER else _HELPER_MOVES
            updates = _list_visits(stop, scratch.visits)
            scratch.passing[:] = 0
            scratch.direct[:] = 0
            scratch.total[:] = 0
            if reverse:
                for cell in range(size):
                    store(scratch.total, cell, load(valued, cell * outputs + output))
                _walk_back(links, wished, mover, updates, scratch)
            else:
                _walk_forward(links, wished, mover, updates, scratch)
                for cell in range(size):
                    store(valued, cell * outputs + output, load(scratch.total, cell))


def _run(
    views: Views, slots: tuple[int, ...], wishes: torch.Tensor, values: torch.Tensor, reverse: bool
) -> None:
    size = values.shape[1]
    passing, direct, total = (np.empty((count + 1, CHANNELS), np.float32) for count in (4 * size, size, size))
    scratch = _Scratch(passing, direct, total, np.empty((_PASSES + 2) * (size + 1), np.int16), _DISCOUNTS)
    _spread(views.maps, views.cells, np.array(slots), wishes.numpy(), values.numpy(), scratch, reverse)


class _Spread(torch.autograd.Function):
    """It runs on the CPU, wherever its tensors are."""

    @staticmethod
    def forward(context: Any, wishes: torch.Tensor, views: Views, slots: tuple[int, ...]) -> torch.Tensor:
        context.views, context.slots, context.shape = views, slots, wishes.shape
        values = wishes.new_zeros((len(wishes), wishes.shape[1] // 4, len(slots), 2 * CHANNELS), device="cpu")
        _run(views, slots, wishes.detach().cpu().contiguous(), values, False)
        return values.to(wishes.device)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        wishes = gradients[0].new_zeros(context.shape, device="cpu")
        _run(context.views, context.slots, wishes, gradients[0].cpu().contiguous(), True)
        return wishes.to(gradients[0].device), None, None


def spread(wishes: torch.Tensor, views: Views, slots: tuple[int, ...]) -> torch.Tensor:
    """Wishes (views, tokens, WISHES) to values (views, cells, slots, 2 maps × CHANNELS)."""
    return _Spread.apply(wishes.float(), views, slots)
