"""The `scan` network's recurrence as one compiled loop, which makes training on a CPU quicker.

It computes what the network's own layer does, in bfloat16. Validation and the trained network never use it.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from ricochet_agents.network import build_network


@njit(inline="always")
def widen(bits: Any) -> Any:
    """NumPy has no bfloat16, but it is the upper half of a float32."""
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)


@njit(inline="always")
def narrow(number: Any) -> Any:
    return np.uint16(np.uint32(np.float32(number).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@cache
def kernels(n: int) -> tuple[Any, Any]:
    """For `n` channels: as a constant, it lets their loop become a few vector instructions.

    The arrays are (cells, parts × n), and `lines` (lines, length) numbers the cells of each line.
    """

    @njit(nogil=True, fastmath=True)
    def forward(lines: Any, signals: Any, gates: Any, states: Any) -> None:
        state, before = np.empty(n, np.float32), np.empty(n, np.float32)
        length = lines.shape[1]
        for line in range(len(lines)):
            for way in range(2):
                state[:] = before[:] = 0
                for step in range(length):
                    cell = lines[line, length - 1 - step if way else step]
                    for k in range(n):
                        kept = widen(gates[cell, way, k]) * state[k]
                        taken = widen(gates[cell, way, n + k]) * (widen(signals[cell, k]) + before[k])
                        state[k], before[k] = max(kept, taken), widen(signals[cell, n + k])
                        states[cell, way, k] = narrow(state[k])

    @njit(nogil=True, fastmath=True)
    def backward(lines: Any, signals: Any, gates: Any, d_states: Any, d_signals: Any, d_gates: Any) -> None:
        length, zero = lines.shape[1], np.float32(0)
        state, offered = np.zeros((length + 1, n), np.float32), np.zeros((length + 1, n), np.float32)
        d_state, d_offered = np.empty(n, np.float32), np.empty(n, np.float32)
        for line in range(len(lines)):
            for way in range(2):
                # Computing a line's states again is quicker than fetching them from memory.
                d_state[:] = d_offered[:] = offered[0] = 0
                for step in range(length):
                    cell = lines[line, length - 1 - step if way else step]
                    for k in range(n):
                        offer = offered[step, k] + widen(signals[cell, k])
                        kept = widen(gates[cell, way, k]) * state[step, k]
                        state[step + 1, k] = max(kept, widen(gates[cell, way, n + k]) * offer)
                        offered[step, k], offered[step + 1, k] = offer, widen(signals[cell, n + k])
                for step in range(length - 1, -1, -1):
                    cell = lines[line, length - 1 - step if way else step]
                    for k in range(n):
                        keep, take = widen(gates[cell, way, k]), widen(gates[cell, way, n + k])
                        total = d_state[k] + widen(d_states[cell, way, k])
                        d_taken = total if take * offered[step, k] > keep * state[step, k] else zero
                        d_gates[cell, way, k] = narrow((total - d_taken) * state[step, k])
                        d_gates[cell, way, n + k] = narrow(d_taken * offered[step, k])
                        d_signals[cell, k] = narrow(widen(d_signals[cell, k]) + d_taken * take)
                        d_signals[cell, n + k] = narrow(widen(d_signals[cell, n + k]) + d_offered[k])
                        d_state[k], d_offered[k] = (total - d_taken) * keep, d_taken * take

    return forward, backward


@cache
def lines_of(shape: tuple[int, ...], axis: int) -> np.ndarray:
    cells = np.arange(np.prod(shape), dtype=np.uint64).reshape(shape)
    return np.moveaxis(cells, axis, 2).reshape(-1, shape[axis]).copy()


def bits(tensor: Tensor, *parts: int) -> np.ndarray:
    return tensor.detach().view(torch.uint16).numpy().reshape(tensor.shape[:3].numel(), *parts, -1)


class Compiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, signals: Tensor, gates: Tensor, axis: int) -> Tensor:
        shape, channels = signals.shape[:3], signals.shape[3] // 2
        states, context.lines = signals.new_empty(*shape, 2, channels), lines_of(shape, axis)
        kernels(channels)[0](context.lines, bits(signals), bits(gates, 2), bits(states, 2))
        context.save_for_backward(signals, gates)
        return states

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor, Tensor, None]:
        (signals, gates), d_states = context.saved_tensors, given[0].contiguous()
        d_signals, d_gates = torch.zeros_like(signals), torch.empty_like(gates)
        arrays = bits(signals), bits(gates, 2), bits(d_states, 2), bits(d_signals), bits(d_gates, 2)
        kernels(d_states.shape[4])[1](context.lines, *arrays)
        return d_signals, d_gates, None


class QuickRecurrence(nn.Module):
    """Stands in for a network's `recurrence` while it learns in bfloat16 on a CPU."""

    def __init__(self, plain: nn.Module) -> None:
        super().__init__()
        self.plain = plain

    def forward(self, signals: Tensor, gates: Tensor, axis: int) -> Tensor:
        if signals.requires_grad and signals.dtype == torch.bfloat16 and signals.is_cpu:
            return Compiled.apply(signals.contiguous(), gates.contiguous(), axis)
        return self.plain(signals, gates, axis)


def quicken(network: nn.Module) -> None:
    for layer in list(network.modules()):
        if hasattr(layer, "recurrence"):
            layer.recurrence = QuickRecurrence(layer.get_submodule("recurrence"))


def quick_scan() -> nn.Module:
    """The default `scan`, for `--network experiments/plain_recurrence.py:quick_scan`."""
    quicken(network := build_network("scan"))
    return network
