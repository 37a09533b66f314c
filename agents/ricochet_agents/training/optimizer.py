"""The optimiser that all methods use."""

from collections.abc import Iterable
from typing import Any

import torch


class MuonWithAdam(torch.optim.Optimizer):
    """Muon for the weight matrices and AdamW for the rest, as the single optimiser that SB3 expects."""

    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        groups: dict[bool, list[torch.Tensor]] = {True: [], False: []}
        for parameter in parameters:
            groups[parameter.dim() == 2 and min(parameter.shape) > 2].append(parameter)
        self._parts = (
            torch.optim.Muon(groups[True], lr, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(groups[False], lr, weight_decay=0),
        )
        super().__init__([part.param_groups[0] for part in self._parts], {})

    def step(self, closure: Any = None) -> Any:
        for part, group in zip(self._parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state  # Loading a state replaces both.
            part.step()
