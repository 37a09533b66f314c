"""Any torch module on the planes, or on the state, as a network that trainers and players can use.

The module takes float planes (B, 21, rows, cols). It gives logits (B, 4 × robots) by action number, or
a pair of those and a value (B,) or (B, 1). Further logits, up to 20, are ignored. With the attribute
`observation = "state"`, it takes those integers as floats (B, 24) instead.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.network.protocol import ILLEGAL, BatchNetwork, Output, evaluating
from ricochet_env.observations import encode
from ricochet_env.rules import ROBOTS, Batch, Board, Puzzle, RicochetError, check_batch, checks, pack
from ricochet_env.rules.play import action_codes, landings
from ricochet_env.rules.state import ABSENT, MAX_ROBOTS

_NEVER = -1e30


class TrainedOn(NamedTuple):
    """What a module was trained on. Trainers and `load_network` leave this on it as `trained_on`."""

    rows: int
    cols: int
    robots: int
    predicts_distance: bool = False
    """Whether its value was taught to be minus the optimal length."""


def trained_on(module: nn.Module) -> TrainedOn | None:
    note = getattr(module, "trained_on", None)
    return note if isinstance(note, TrainedOn) else None


def observation_of(network: nn.Module) -> str:
    """The observation that a network takes. Ours read the puzzle back from the planes."""
    module = network.module if isinstance(network, PlanesNetwork) else network
    named = getattr(module, "observation", None)
    return (
        checks.choice("the network's observation", named, ("planes", "state"))
        if isinstance(named, str)
        else "planes"
    )


class PlanesNetwork(BatchNetwork):
    """Wraps a module on the planes, and shares its weights.

    Boards smaller than `size` are padded with closed cells, as an environment pads them. The default is
    the size that our trainers trained the module on, or else no padding.
    """

    def __init__(self, module: nn.Module, size: tuple[int, int] | None = None) -> None:
        super().__init__()
        self.module = module
        note = trained_on(module)
        self.size = size or (note[:2] if note else (0, 0))
        self.has_value = False
        """Whether the module gave a value at the last call."""

    def forward(self, batch: Batch) -> Output:
        """The distance is minus the value, or without one, minus the best legal logit."""
        batch = check_batch(batch)
        by_action, value = self.call(
            self.observe(batch), int((batch.states["cells"] != ABSENT).sum(axis=1).max())
        )
        self.has_value = value is not None

        codes = torch.from_numpy(action_codes(batch.states)[:, : by_action.shape[1]]).to(by_action.device)
        illegal = torch.from_numpy(landings(batch) < 0).to(by_action.device)
        logits = by_action.new_zeros(illegal.shape).scatter(1, codes, by_action.clamp(min=_NEVER / 2))
        logits = logits.masked_fill(illegal, _NEVER)
        if value is None:
            value = logits.amax(1).clamp(min=ILLEGAL)
        # However unlikely a legal move is, it must stay above the illegal ones.
        log_probabilities = logits.log_softmax(1).clamp(min=ILLEGAL / 2).masked_fill(illegal, ILLEGAL)
        return Output(log_probabilities, -value, value.new_zeros((len(value), 0)))

    def observe(self, batch: Batch) -> Tensor:
        rows, cols = (int(sides.max()) for sides in self._padded_sides(batch))
        return self._like_weights(torch.from_numpy(encode(batch, observation_of(self.module), (rows, cols))))

    @torch.no_grad()
    def try_on(self, rows: int, cols: int, robots: int) -> None:
        """Raise unless the module takes boards of this size, and has logits for so many robots."""
        cells = [divmod(cell, cols) for cell in range(robots)]
        puzzle = Puzzle(Board.build(rows, cols), dict(zip(ROBOTS, cells, strict=False)), ("red", (1, 1)))
        with evaluating(self):
            self(pack([puzzle, puzzle]))

    def _padded_sides(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(batch.states["rows"], self.size[0]), np.maximum(batch.states["cols"], self.size[1])

    def _chunks(self, batch: Batch) -> list[np.ndarray]:
        """Boards of one size go together, so that no score depends on the other puzzles in the batch."""
        _, sizes = np.unique(np.column_stack(self._padded_sides(batch)), axis=0, return_inverse=True)
        groups = (np.flatnonzero(sizes == size) for size in np.unique(sizes))
        return [
            rows
            for group in groups
            for rows in self._cut(group, 4096 if observation_of(self) == "state" else 128)
        ]

    def _like_weights(self, planes: Tensor) -> Tensor:
        weights = itertools.chain(self.module.parameters(), self.module.buffers())
        model = next((weight for weight in weights if weight.is_floating_point()), None)
        return planes.float() if model is None else planes.to(model.device).to(model.dtype)

    def call(self, planes: Tensor, robots: int) -> tuple[Tensor, Tensor | None]:
        """The module's logits and value as float32, checked."""
        count = len(planes)
        try:
            answer = self.module(planes)
        except (RuntimeError, ValueError, TypeError, AssertionError) as error:
            raise RicochetError(
                f"the network fails on input of shape {tuple(planes.shape)}: {type(error).__name__}: {error}"
            ) from error
        logits, value = answer if isinstance(answer, tuple | list) and len(answer) == 2 else (answer, None)
        allowed = [(count, 4 * places) for places in range(robots, MAX_ROBOTS + 1)]
        if not (isinstance(logits, Tensor) and logits.shape in allowed):
            raise RicochetError(
                f"the network must give logits of shape {allowed[0]} for {robots} robots, or those and a "
                f"value; it gave {_describe(logits)}"
            )
        if value is None:
            return logits.float(), None
        if not (isinstance(value, Tensor) and value.shape in ((count,), (count, 1))):
            raise RicochetError(f"the network's value must have shape ({count},); it gave {_describe(value)}")
        return logits.float(), value.float().reshape(count)


def as_batch_network(network: nn.Module) -> BatchNetwork:
    return network if isinstance(network, BatchNetwork) else PlanesNetwork(network)


def _describe(answer: Any) -> str:
    return f"shape {tuple(answer.shape)}" if isinstance(answer, Tensor) else f"a {type(answer).__name__}"
