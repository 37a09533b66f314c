"""The losses for learning from the solver's labels."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ricochet_agents.network.interface import ILLEGAL, Output
from ricochet_env.rules import RicochetError
from ricochet_env.solver.jobs import NO_SOLUTION
from ricochet_env.sweeps.results import CANNOT_STAND


def imitation_loss(output: Output, lengths: Any, optimal: Any, weights: Any = 1.0) -> Tensor:
    """For the policy, and for minus the value as the length, if there is a value.

    `optimal` is bool (states, 20). `weights` are for each state's policy. Any of them may be NumPy's.
    """
    chances = output.logits.log_softmax(1)
    lengths, optimal, weights = (
        torch.as_tensor(each, device=chances.device) for each in (lengths, optimal, weights)
    )
    # Any optimal move will do, so their summed probability is what counts. A little weight on each
    # of them keeps the policy from forgetting the alternatives.
    any_optimal = -(weights * chances.masked_fill(~optimal, ILLEGAL).logsumexp(1)).mean()
    each_optimal = -((chances * optimal).sum(1) / optimal.sum(1)).mean()
    distance = 0 if output.value is None else functional.smooth_l1_loss(-output.value, lengths.float())
    return 0.8 * any_optimal + 0.2 * each_optimal + 0.2 * distance


def what_if_loss(output: Output, lengths: Any, what_if: Any) -> Tensor:
    """For a network's maps, against the true ones (states, robots, rows, cols).

    Maps of that shape guess how the length would change. Maps with one more axis after the robots' are
    logits for each length from 0, of which the last also stands for any greater one, and for no plan.
    """
    maps = output.maps
    if maps is None or maps.dim() not in (4, 5):
        raise RicochetError("what_if: the network has no output for the maps; see docs/networks.md")
    lengths, true = (torch.as_tensor(each, device=maps.device).long() for each in (lengths, what_if))
    # Either may be padded further than the other.
    robots, rows, cols = map(min, true.shape[1:], (maps.shape[1], *maps.shape[-2:]))
    maps, true = maps[:, :robots, ..., :rows, :cols].float(), true[:, :robots, :rows, :cols]
    if maps.dim() == 5:
        last = maps.shape[2] - 1
        classes = true.clamp(max=last).masked_fill(true == NO_SOLUTION, last)
        return functional.cross_entropy(maps.transpose(1, 2), classes, ignore_index=CANNOT_STAND)
    # Great changes count for less, or a few far cells would drown the rest.
    changes = 4 * ((true - lengths[:, None, None, None]) / 4).asinh()
    return (functional.smooth_l1_loss(maps, changes, reduction="none", beta=0.5) * (true >= 0)).mean()
