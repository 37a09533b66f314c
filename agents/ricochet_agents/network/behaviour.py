"""Telling whether a user's module still computes what it did when its weights were stored."""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from ricochet_agents.network.building import describe_named
from ricochet_agents.network.hardware import as_default
from ricochet_agents.network.planes import TrainedOn, as_batch_network, trained_on
from ricochet_env.rules import ROBOTS, Batch, Board, Puzzle, RicochetError, pack

_PUZZLES = 4
# Shares of the outputs' range: for float32 on a CPU, and for the shorter arithmetic of anything else.
_EXACT, _ROUGH = 1e-3, 5e-2


def behaviour_of(network: nn.Module) -> dict[str, Any] | None:
    """Its outputs on fixed puzzles, and the rates of its layers, such as dropout's.

    None for our own networks, whose code is versioned, and for one that answers at random or not at all.
    """
    if describe_named(network):
        return None
    on_cpu = all(weight.is_cpu for weight in network.parameters())
    # A GPU rounds so coarsely that it hides small changes, so it is asked only if a copy on the CPU fails.
    if not on_cpu and (of_copy := _behaviour_on_cpu(network)):
        return of_copy
    batch = _fixed_puzzles(trained_on(network) or TrainedOn(16, 16, 4))
    try:
        with torch.random.fork_rng([]):
            first, again = (np.column_stack(as_batch_network(network).score(batch)) for _ in range(2))
    except RicochetError:
        return None
    if not np.allclose(first, again, atol=_EXACT):
        return None
    layers = [layer for layer in network.modules() if type(layer).__module__.startswith("torch.nn.")]
    in_float32 = all(weight.dtype == torch.float32 for weight in network.parameters())
    return {
        "outputs": np.where(np.isfinite(first), first, 0).ravel().tolist(),
        "exact": on_cpu and in_float32 and trained_on(network) is not None,
        "rates": sorted(value for layer in layers for value in vars(layer).values() if type(value) is float),
    }


def check_behaviour(network: nn.Module, stored: Any, advice: str, in_training: bool = False) -> None:
    """`stored` is what `behaviour_of` gave for the weights that the network now has."""
    if not isinstance(stored, dict) or (found := behaviour_of(network)) is None:
        return
    old, new = np.array(stored["outputs"]), np.array(found["outputs"])
    tolerance = (_EXACT if stored["exact"] and found["exact"] else _ROUGH) * max(np.ptp(old), _EXACT)
    if (
        old.shape != new.shape
        or np.abs(old - new).max() > tolerance
        or (in_training and stored["rates"] != found["rates"])
    ):
        raise RicochetError(f"the network's code has changed since these weights were stored. {advice}")


def _behaviour_on_cpu(network: nn.Module) -> dict[str, Any] | None:
    try:
        with as_default("cpu"):
            return behaviour_of(copy.deepcopy(network).cpu())
    except (RuntimeError, TypeError):  # Not every module can be copied.
        return None


def _fixed_puzzles(extent: TrainedOn) -> Batch:
    """Stored outputs depend on them, so they must never change."""
    rows, cols, puzzles = extent.rows, extent.cols, []
    for number in range(_PUZZLES):
        cells = sorted(
            np.ndindex(rows, cols), key=lambda at: pow(3, 17 + 37 * at[0] + at[1] + 1200 * number, 65_537)
        )
        walls = [
            (row, col, "NESW"[index % 4]) for index, (row, col) in enumerate(cells[-(rows * cols // 4) :])
        ]
        robots = dict(zip(ROBOTS[: extent.robots], cells, strict=False))
        puzzles.append(Puzzle(Board.build(rows, cols, walls), robots, ("red", cells[-1])))
    return pack(puzzles)
