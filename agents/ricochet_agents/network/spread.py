"""The layer that carries wishes backwards along slides.

Each token emits positive *wishes*: for a mover to slide over it, and for a blocker to rest ahead of
it, each for the finisher and for a helper. A cell's *value* to a robot is the sum, over that robot's
ways from the cell, of the wish at the way's end, discounted per move. Its logarithm is so a soft
maximum of (wish less distance). The layer is linear, and its gradient is the same walk in reverse.
"""

from typing import Any

import numpy as np
import torch

from ricochet_agents.network.geometry import Views
from ricochet_agents.network.lanes import CHANNELS, load, store, zero
from ricochet_agents.network.maps import ANY_HELPER, Maps
from ricochet_env.rules.jit import helper, inline, kernel
from ricochet_env.rules.state import ABSENT

WISHES = 4 * CHANNELS
"""Per token: the finisher as mover and as blocker, then a helper as mover and as blocker."""

_DISCOUNTS = np.geomspace(0.22, 0.05, CHANNELS, dtype=np.float32)
_SWEEPS = 5


@inline
def _add(array: np.ndarray, row: int | np.integer, lanes: Any) -> None:
    store(array, row, load(array, row) + lanes)


@inline
def _sum_four(array: np.ndarray, rows: np.ndarray, cell: int) -> Any:
    at = np.uint32(4 * cell)
    return (load(array, rows[at]) + load(array, rows[at + 1])) + (
        load(array, rows[at + 2]) + load(array, rows[at + 3])
    )


@inline
def _add_to_four(array: np.ndarray, rows: np.ndarray, cell: int, lanes: Any) -> None:
    for direction in range(4):
        _add(array, rows[np.uint32(4 * cell + direction)], lanes)


@helper
def _list_sweeps(stop: np.ndarray, visits: np.ndarray) -> int:
    """The order of updates: several sweeps to and fro over the cells where moves end, then all cells once."""
    size = len(stop) // 4
    ends = visits[len(visits) - size - 1 :]
    ends[:] = 0
    for token in range(len(stop)):
        ends[np.uint16(stop[token])] = 1
    count = 0
    for cell in range(size):
        visits[count] = cell
        count += ends[cell]
    for index in range(count, _SWEEPS * count):
        visits[index] = visits[2 * (index // count) * count - 1 - index]
    for cell in range(size):
        visits[_SWEEPS * count + cell] = cell
    return _SWEEPS * count + size


@kernel
def _spread(
    maps: Maps,
    cells: np.ndarray,
    slots: np.ndarray,
    wishes: np.ndarray,
    values: np.ndarray,
    scratch: Any,
    reverse: bool,
) -> None:
    """Add to `values` from `wishes`; or, in reverse, to the wishes' gradient from that of the values."""
    passing, direct, total, visits, discounts = scratch
    discount, size = load(discounts, 0), len(total) - 1
    for view in range(len(cells)):
        wished, valued, blocker = wishes[view], values[view], maps.blocker[view]
        for output in range(2 * len(slots)):
            slot, which = slots[output >> 1], output & 1
            if slot != ANY_HELPER and cells[view, slot] == ABSENT:
                continue
            order, onward, stop = (
                maps.order[view, slot],
                maps.onward[view, slot, which],
                maps.stop[view, slot, which],
            )
            mover = 2 if slot else 0
            count = _list_sweeps(stop, visits)
            passing[:] = 0
            direct[:] = 0
            total[:] = 0
            if not reverse:
                for index in range(4 * size):
                    _add(direct, blocker[index], load(wished, 4 * index + mover + 1))
                    token = np.uint16(order[index])
                    if token < 4 * size:
                        wish = load(wished, 4 * token + mover) if blocker[token] < size else zero()
                        store(passing, token, wish + load(passing, onward[token]))
                for cell in range(size):
                    _add(direct, cell, discount * _sum_four(passing, onward, cell))
                for index in range(count):
                    cell = visits[index]
                    store(total, cell, load(direct, cell) + discount * _sum_four(total, stop, cell))
                for cell in range(size):
                    store(valued, cell * 2 * len(slots) + output, load(total, cell))
                continue
            for cell in range(size):
                store(total, cell, load(valued, cell * 2 * len(slots) + output))
            for index in range(count - 1, -1, -1):
                cell = visits[index]
                gradient = load(total, cell)
                store(total, cell, zero())
                _add(direct, cell, gradient)
                _add_to_four(total, stop, cell, discount * gradient)
            for cell in range(size):
                _add_to_four(passing, onward, cell, discount * load(direct, cell))
            for index in range(4 * size - 1, -1, -1):
                _add(wished, 4 * index + mover + 1, load(direct, blocker[index]))
                token = np.uint16(order[index])
                if token < 4 * size:
                    _add(passing, onward[token], load(passing, token))
                    _add(wished, 4 * token + mover, load(passing, token) if blocker[token] < size else zero())


def _run(
    views: Views, slots: tuple[int, ...], wishes: torch.Tensor, values: torch.Tensor, reverse: bool
) -> None:
    size = values.shape[1]
    rows = (np.empty((count + 1, CHANNELS), np.float32) for count in (4 * size, size, size))
    scratch = (*rows, np.empty((_SWEEPS + 2) * (size + 1), np.int16), _DISCOUNTS)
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
