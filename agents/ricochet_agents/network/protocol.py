"""What trainers and players ask of a network."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_env.rules import check_batch
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.state import MAX_ROBOTS

ILLEGAL = -1e4
"""The logit of an illegal move."""


class Output(NamedTuple):
    logits: Tensor
    """(puzzles, 20): log-probabilities by move code, which is 4 × colour + direction."""
    distance: Tensor
    """(puzzles,): the estimated optimal length."""
    summary: Tensor
    """(puzzles, features) of the whole position."""


class BatchNetwork(nn.Module):
    """A network whose `forward` takes packed puzzles, and gives an `Output`."""

    @torch.no_grad()
    def score(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The network as a scorer: log-probabilities by move code (-inf where illegal), and distances."""
        batch = check_batch(batch)
        count = batch.size
        scores, distances = np.empty((count, 4 * MAX_ROBOTS), np.float32), np.empty(count, np.float32)
        with evaluating(self):
            for rows in self._chunks(batch):
                output = self(batch.take(rows))
                scores[rows] = output.logits.masked_fill(output.logits <= ILLEGAL, -torch.inf).cpu().numpy()
                distances[rows] = output.distance.cpu().numpy()
        return scores, distances

    def _chunks(self, batch: Batch) -> list[np.ndarray]:
        """The rows to score together."""
        # Small batches stay in a CPU's cache, but would leave a GPU waiting for the host.
        on_gpu = any(weight.is_cuda for weight in itertools.islice(self.parameters(), 1))
        return self._cut(np.arange(len(batch.states)), 512 if on_gpu else 32)

    @staticmethod
    def _cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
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
