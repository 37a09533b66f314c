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
        # Matrices of one shape go together, as small ones cost little but the calls.
        alike: dict[Any, list[Any]] = {}
        for matrix in muon_group["params"]:
            if matrix.grad is not None:
                alike.setdefault((matrix.shape, matrix.dtype, matrix.device), []).append(matrix)
        with torch.no_grad():
            for matrices in alike.values():
                self._muon_step(matrices, muon_group["lr"])
        self._adam.param_groups, self._adam.state = [adam_group], self.state
        self._adam.step()
        return loss

    def _muon_step(self, matrices: list[Tensor], rate: float | Tensor) -> None:
        directions = _orthogonalise(torch.stack(list(map(self._look_ahead, matrices))).flatten(2))
        like_adam = 0.2 * math.sqrt(max(directions.shape[1:]))  # So that one rate suits both optimisers.
        kept, steps = 1 - rate * _WEIGHT_DECAY, directions.to(matrices[0].dtype) * (rate * like_adam)
        for matrix, step in zip(matrices, steps, strict=True):
            matrix.mul_(kept).sub_(step.reshape(matrix.shape))

    def _look_ahead(self, matrix: Any) -> Tensor:
        """Nesterov's momentum."""
        state = self.state[matrix]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(matrix.grad)
        return matrix.grad.lerp(state["momentum_buffer"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


OPTIMIZERS: dict[str, Any] = {"muon": MuonWithAdam, "adam": functools.partial(torch.optim.Adam, fused=True)}


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Newton-Schulz iteration, on (matrices, rows, cols)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    matrices = matrices.to(fast_dtype(matrices.device))
    matrices = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).contiguous()
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrices, beta=_LINEAR
        )
    return matrices
