"""Any torch module on the planes, or on the state, as a `Network`.

The module takes float planes (B, 21, rows, cols). It gives logits (B, 4 × robots) by action number, or
a tuple of those, a value (B,) or (B, 1), and perhaps what-if maps. Further logits, up to 20, are ignored.
With the attribute `observation = "state"`, it takes those integers as floats (B, 24) instead.
"""

import collections
import itertools

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.network.interface import ILLEGAL, Network, Output, in_chunks
from ricochet_env.observations import encode
from ricochet_env.puzzles.drawn import extent_of
from ricochet_env.rules import Batch, RicochetError, check_batch, checks
from ricochet_env.rules.play import action_codes, landings
from ricochet_env.rules.state import MAX_ROBOTS

TrainedOn = collections.namedtuple("TrainedOn", "rows cols robots predicts_distance")
"""Saved SB3 models have it in their pickles."""

_CELLS_IN_CACHE = 8192  # A CPU scores larger batches more slowly.


class PlanesNetwork(Network):
    """Wraps a module on the planes, and shares its weights.

    Boards smaller than `size` are padded with closed cells, as an environment pads them.
    """

    def __init__(self, module: nn.Module, size: tuple[int, int] | None = None) -> None:
        super().__init__()
        self.module, self.size = module, size or (0, 0)
        inner = unwrap(module)
        if isinstance(named := getattr(inner, "observation", None), str):
            self.observation = checks.choice("the network's observation", named, ("planes", "state"))
        self.dueling = getattr(inner, "dueling", True) is not False

    def forward(self, batch: Batch) -> Output:
        batch = check_batch(batch)
        rows, cols, robots = extent_of(batch.states)
        size = max(rows, self.size[0]), max(cols, self.size[1])
        output = self._call(torch.from_numpy(encode(batch, self.observation, size)), robots)
        by_action = output.logits
        codes = torch.from_numpy(action_codes(batch.states)[:, : by_action.shape[1]]).to(by_action.device)
        legal = torch.from_numpy(landings(batch) >= 0).to(by_action.device)
        by_code = by_action.new_zeros(legal.shape).scatter(1, codes, by_action)
        return output._replace(logits=by_code.where(legal, ILLEGAL))

    def on_observations(self, observations: Tensor, legal: Tensor | None = None) -> Output:
        """Without `legal`, the planes tell which actions are. The state does not, so then all count."""
        if legal is None and self.observation == "planes":
            return super().on_observations(observations)
        output = self._call(observations, 1)
        if legal is None:
            return output
        actions = min(output.logits.shape[1], legal.shape[1])
        return output._replace(logits=output.logits[:, :actions].where(legal[:, :actions], ILLEGAL))

    def _chunks(self, batch: Batch) -> list[np.ndarray]:
        """Boards of one size go together, so that no score depends on the other puzzles in the batch."""
        rows, cols = (
            batch.states[side].clip(least) for side, least in zip(("rows", "cols"), self.size, strict=True)
        )
        sizes, chunks = 64 * rows.astype(int) + cols, []
        on_gpu = any(weight.is_cuda for weight in itertools.islice(self.parameters(), 1))
        for size, first in zip(*np.unique(sizes, return_index=True), strict=True):
            most = 128 if on_gpu else min(128, _CELLS_IN_CACHE // (int(rows[first]) * int(cols[first])))
            chunks += in_chunks(np.flatnonzero(sizes == size), 4096 if self.observation == "state" else most)
        return chunks

    def _call(self, observations: Tensor, robots: int) -> Output:
        """The module's answer by action number, as float32, checked."""
        weights = itertools.chain(self.module.parameters(), self.module.buffers())
        weight = next((each for each in weights if each.is_floating_point()), None)
        inputs, count = observations.float() if weight is None else observations.to(weight), len(observations)
        try:
            answer = self.module(inputs)
        except (RuntimeError, ValueError, TypeError, AssertionError) as error:
            raise RicochetError(
                f"the network fails on input of shape {tuple(inputs.shape)}: {type(error).__name__}: {error}"
            ) from error
        parts = answer if isinstance(answer, tuple | list) and len(answer) in (2, 3) else [answer]
        logits, value, maps = (*parts, None, None)[:3]
        allowed = [(count, 4 * places) for places in range(robots, MAX_ROBOTS + 1)]
        if not (isinstance(logits, Tensor) and logits.shape in allowed):
            raise RicochetError(
                f"the network must give logits of shape {allowed[0]} for {robots} robots, or those and a "
                f"value; it gave {_describe(logits)}"
            )
        if not (value is None or (isinstance(value, Tensor) and value.shape in ((count,), (count, 1)))):
            raise RicochetError(f"the network's value must have shape ({count},); it gave {_describe(value)}")
        logits = logits.float().clamp(min=ILLEGAL / 2)  # However unlikely, a legal move beats an illegal one.
        return Output(logits, None if value is None else value.float().reshape(count), logits[:, :0], maps)


def wrapped_name(module: nn.Module) -> str | None:
    """The attribute under which `torch.compile`, `DataParallel` or the like holds the module itself."""
    if isinstance(module, PlanesNetwork | nn.DataParallel | nn.parallel.DistributedDataParallel):
        return "module"
    return "_orig_mod" if "_orig_mod" in module._modules else None


def unwrap(module: nn.Module) -> nn.Module:
    while name := wrapped_name(module):
        module = getattr(module, name)
    return module


def as_network(module: nn.Module, size: tuple[int, ...] | None = None) -> Network:
    """A wrapper is called, so that it does its work; but not around a `Network`, which takes no tensor."""
    inner = module
    while not isinstance(inner, Network) and (name := wrapped_name(inner)):
        inner = getattr(inner, name)
    if isinstance(inner, PlanesNetwork) and inner.size == (0, 0):
        module = inner.module
    elif isinstance(inner, Network):
        return inner
    return PlanesNetwork(module, (size[0], size[1]) if size else None)


def _describe(answer: object) -> str:
    return f"shape {tuple(answer.shape)}" if isinstance(answer, Tensor) else f"a {type(answer).__name__}"
