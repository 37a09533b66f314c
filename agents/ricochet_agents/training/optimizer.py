"""The optimiser that all methods use by default."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ricochet_agents.network.hardware import fast_dtype

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.02
# Keller Jordan's polynomial in a matrix's singular values. Five rounds of it take them all near 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
_ROUNDS = 5


class MuonWithAdam(torch.optim.Optimizer):
    """Muon for weight matrices and convolutions and AdamW for the rest, as one optimiser for SB3.

    `torch.optim.Muon` takes only matrices, and computes in bfloat16 even where that has to be emulated.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for parameter in parameters:
            is_matrix = parameter.dim() >= 2 and min(parameter.flatten(1).shape) > 2
            (matrices if is_matrix else others).append(parameter)
        adam_group = torch.optim.AdamW([{"params": others}], lr, weight_decay=0).param_groups[0]
        super().__init__([{"params": matrices, "lr": lr}, adam_group], {})

    @functools.cached_property
    def _adam(self) -> torch.optim.AdamW:
        """Only does the arithmetic. Copying or pickling an optimiser keeps just its groups and state."""
        return torch.optim.AdamW([{"params": []}])

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure and closure()
        muon_group, adam_group = self.param_groups
        with torch.no_grad():
            for matrix in muon_group["params"]:
                if matrix.grad is not None:
                    self._muon_step(matrix, matrix.grad, muon_group["lr"])
        self._adam.param_groups, self._adam.state = [adam_group], self.state
        self._adam.step()
        return loss

    def _muon_step(self, matrix: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[matrix]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(gradient)
        momentum = state["momentum_buffer"].lerp_(gradient, 1 - _MOMENTUM)
        direction = _orthogonalise(gradient.lerp(momentum, _MOMENTUM).flatten(1))  # Nesterov's look ahead.
        like_adam = 0.2 * math.sqrt(max(direction.shape))  # So that one rate suits both optimisers.
        matrix.mul_(1 - rate * _WEIGHT_DECAY).add_(direction.reshape(matrix.shape), alpha=-rate * like_adam)


OPTIMIZERS: dict[str, Any] = {"muon": MuonWithAdam, "adam": torch.optim.Adam}


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix.to(fast_dtype(matrix.device))
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix
