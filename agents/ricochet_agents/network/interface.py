"""What trainers and players ask of a network."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.network.readout import ROBOT_PLANES
from ricochet_agents.records import Size
from ricochet_env.observations import PLANES, decode_planes
from ricochet_env.rules import Batch, RicochetError, check_batch
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import action_codes

ILLEGAL = -1e4
"""The logit of an illegal move."""


class Output(NamedTuple):
    logits: Tensor
    """(puzzles, moves), and `ILLEGAL` for an illegal one."""
    value: Tensor | None
    """(puzzles,), of any sign, if the network has a head for it. Its training decides what it means."""
    summary: Tensor
    """(puzzles, features) of the whole position. There may be none."""
    maps: Tensor | None = None
    """In training, if it has a head for them: its guess at the what-if maps. See `what_if_loss`."""


class Network(nn.Module):
    """Its `forward` takes a `Batch`, and gives an `Output` with 20 logits by move code."""

    observation = "planes"
    """The environment's observation that `on_observations` takes."""
    dueling = True
    """Whether its value, if it has one, is a part of its Q-values."""

    def on_observations(self, observations: Tensor, legal: Tensor | None = None) -> Output:
        """The same by action number, from an environment's observations and its action masks."""
        batch = decode_exactly(observations)
        output = self(batch)
        codes = torch.from_numpy(action_codes(batch.states)).to(output.logits.device)
        return output._replace(logits=output.logits.gather(1, codes))

    def q_values(self, output: Output) -> Tensor:
        """The best move is worth the value, and each other one less by its logit. Or else the logits."""
        logits, value, *_ = output
        if value is None or not self.dueling:
            return logits
        return (value[:, None] + logits - logits.amax(1, keepdim=True)).masked_fill(
            logits <= ILLEGAL, ILLEGAL
        )

    @torch.no_grad()
    def predict(self, batch: Batch) -> Output:
        """The output for any number of puzzles, on the CPU, without dropout, gradients or a summary."""
        batch = check_batch(batch)
        logits = torch.empty(batch.size, MOVE_CODES, dtype=torch.float32, device="cpu")
        value, has_value = logits.new_zeros(batch.size), False
        with evaluating(self):
            for rows in self._chunks(batch):
                output = self(batch.take(rows))
                logits[rows] = output.logits.cpu()
                if output.value is not None:
                    value[rows], has_value = output.value.cpu(), True
        return Output(logits, value if has_value else None, logits[:, :0])

    def score(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """As a scorer: log-probabilities, which are -inf where illegal, and minus the value, or zeros."""
        logits, value, *_ = self.predict(batch)
        chances = logits.log_softmax(1).masked_fill(logits <= ILLEGAL, -torch.inf)
        return chances.numpy(), np.zeros(len(logits), np.float32) if value is None else -value.numpy()

    def start_values_at_zero(self) -> None:
        """For a new network whose value starts out as minus a usual distance, but is to learn a gain."""

    def slow_on(self, device: torch.device, size: Size, learning: bool) -> str | None:
        """Why a CPU would be quicker than this GPU, if it would."""
        return None

    def _chunks(self, batch: Batch) -> list[np.ndarray]:
        """The rows to score together."""
        # Small batches stay in a CPU's cache, but would leave a GPU waiting for the host.
        return in_chunks(np.arange(batch.size), 512 if next(self.parameters()).is_cuda else 32)


def in_chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@contextlib.contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Turn off dropout and the like for a while. Each layer then gets its own mode back."""
    in_training = [layer for layer in network.modules() if layer.training]
    if in_training:
        network.eval()
    try:
        yield
    finally:
        for layer in in_training:
            layer.training = True


def decode_exactly(observations: Tensor) -> Batch:
    """The puzzles that planes show. Planes that would be misread are refused."""
    values = observations[:, : len(PLANES)].detach().cpu().float().numpy()
    ones = values == 1
    if not (ones | (values == 0)).all():
        raise RicochetError(
            "observation: this network reads the puzzle back from planes of exactly 0 and 1, so they must "
            "not be normalised, rescaled or noisy. Give VecNormalize norm_obs=False, or use ResNetExtractor"
        )
    robots = ones[:, ROBOT_PLANES].sum(axis=(2, 3))
    if robots.max() > 1 or not robots.any(axis=1).all():
        raise RicochetError(
            "observation: these planes show no puzzle, as a robot is on no cell or on several"
        )
    return decode_planes(ones.view(np.uint8))
