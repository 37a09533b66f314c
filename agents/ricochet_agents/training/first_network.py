"""The network that a run starts from."""

import contextlib
import json
import zlib
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import PlanesNetwork
from ricochet_agents.network.building import build_network, describe_named
from ricochet_agents.network.planes import TrainedOn
from ricochet_agents.network.protocol import BatchNetwork
from ricochet_agents.training.settings import CommonSettings
from ricochet_agents.training.state import STATE
from ricochet_env.puzzles import Source
from ricochet_env.rules import RicochetError


def first_network(settings: CommonSettings, puzzles: Source, folder: Path, teaches_distance: bool) -> Any:
    """One on the planes is tried on the puzzles' size, and told about it."""
    torch.manual_seed(settings.seed)
    note, goes_on = TrainedOn(puzzles.rows, puzzles.cols, puzzles.robots), (folder / STATE).exists()
    if settings.network is None:
        network = _load_first(str(settings.init), folder if goes_on else None)
    else:
        network = build_network(settings.network, note)
        network = network.module if isinstance(network, PlanesNetwork) else network
        if settings.init and not goes_on:
            load_network(settings.init, network, same_code=False)
    if not isinstance(network, BatchNetwork):
        has_value = gives_value(network, puzzles)
        network.trained_on = note._replace(predicts_distance=teaches_distance and has_value)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise RicochetError("network: it has no weights to train")
    return network


def _load_first(init: str, own: Path | None) -> Any:
    """A run that goes on keeps the network that it has, as `init` may since have gone or become another."""
    with contextlib.suppress(RicochetError):
        if own is not None:
            return load_network(own)
    return load_network(init)


def gives_value(network: nn.Module, puzzles: Source) -> bool:
    """Whether a network has a head for the value. It raises if the network does not fit the puzzles."""
    if isinstance(network, BatchNetwork):
        return True
    trial = PlanesNetwork(network, (puzzles.rows, puzzles.cols))
    trial.try_on(puzzles.rows, puzzles.cols, puzzles.robots)
    return trial.has_value


def architecture_of(network: nn.Module) -> str:
    """The same for networks of the same layers and sizes, whatever their weights."""
    if named := describe_named(network):
        return f"{named[0]}:{','.join(f'{name}={size}' for name, size in named[1].items())}"
    layers = [type(layer).__name__ for layer in network.modules()]
    shapes = [(name, *weight.shape) for name, weight in network.named_parameters()]
    return f"{layers[0]} {zlib.crc32(json.dumps([layers, shapes]).encode()):08x}"
