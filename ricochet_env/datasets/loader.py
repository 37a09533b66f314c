"""Batches of observations and labels for training."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ricochet_env.datasets.columns import PACKED_COLUMNS, to_batch
from ricochet_env.datasets.folder import open_folder
from ricochet_env.extras import require_extra
from ricochet_env.observations import OBSERVATIONS, encode
from ricochet_env.rules import Batch, checks
from ricochet_env.rules.play import action_codes, landings, mask_bits
from ricochet_env.rules.state import ABSENT

# Rows are shuffled in groups of at least this many, drawn from shards in random order.
SHUFFLED_ROWS = 32_768

_COLUMNS = ("length", "optimal_mask", *PACKED_COLUMNS)


class LabelLoader:
    """Iterates over the rows of a label folder that have an optimal move, in constant memory.

    Each batch is a dict of `observation` (as an environment gives it), `action_mask` and
    `optimal_actions` (bool, by action number), and `length` (int64).

    Args:
        folder: What `ricochet label` wrote.
        batch_size: Rows per batch. The last batch may be smaller.
        observation: `"planes"`, `"features"` or `"state"`.
        shuffle: Whether each pass takes the rows in a new random order.
        seed: Decides those orders.
        device: A torch device such as `"cpu"` for tensors on it, or None for NumPy arrays.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        batch_size: int = 256,
        observation: str = "planes",
        *,
        shuffle: bool = True,
        seed: int = 0,
        device: Any = None,
    ) -> None:
        self._batch_size = checks.integer("batch_size", batch_size, 1)
        self._observation = checks.choice("observation", observation, OBSERVATIONS)
        self._shuffle = checks.boolean("shuffle", shuffle)
        self._random = np.random.default_rng(checks.integer("seed", seed, 0))
        self._device = device
        if device is not None:
            require_extra("agents", "torch")
        self._folder = open_folder(folder)
        self._rows, largest = 0, np.zeros(3, int)
        for shard in range(self._folder.settings.shards):
            if len(table := self._read(shard)):
                states = to_batch(table).states
                robots = (states["cells"] != ABSENT).sum(axis=1)
                largest = np.maximum(largest, [states["rows"].max(), states["cols"].max(), robots.max()])
                self._rows += len(table)
        # Smaller puzzles are padded, so that every batch has one shape.
        self._size, self._actions = (int(largest[0]), int(largest[1])), 4 * int(largest[2])

    def __len__(self) -> int:
        return -(-self._rows // self._batch_size)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        shards = np.arange(self._folder.settings.shards)
        if self._shuffle:
            self._random.shuffle(shards)
        waiting: list[pa.Table] = []
        for shard in shards:
            waiting.append(self._read(int(shard)))
            last, rows = shard == shards[-1], sum(map(len, waiting))
            if rows and (last or rows >= max(SHUFFLED_ROWS, self._batch_size)):
                table = pa.concat_tables(waiting)
                order = self._random.permutation(rows) if self._shuffle else np.arange(rows)
                used = rows if last else rows - rows % self._batch_size
                yield from self._batches(table, order[:used])
                waiting = [table.take(order[used:])]

    def _read(self, shard: int) -> pa.Table:
        table = self._folder.read_shard(shard, _COLUMNS)
        return table.filter(pc.not_equal(table["optimal_mask"], 0))

    def _batches(self, table: pa.Table, order: np.ndarray) -> Iterator[dict[str, Any]]:
        grids, all_states = to_batch(table)
        lengths, masks = table["length"].to_numpy(), table["optimal_mask"].to_numpy()
        for first in range(0, len(order), self._batch_size):
            rows = order[first : first + self._batch_size]
            states = all_states[rows]
            boards, states["board"] = np.unique(states["board"], return_inverse=True)
            batch = Batch(grids[boards], states)
            codes = action_codes(states)[:, : self._actions]
            arrays = {
                "observation": encode(batch, self._observation, self._size),
                "action_mask": np.take_along_axis(landings(batch) >= 0, codes, axis=1),
                "optimal_actions": np.take_along_axis(mask_bits(masks[rows]), codes, axis=1),
                "length": lengths[rows].astype(np.int64),
            }
            yield arrays if self._device is None else _to_tensors(arrays, self._device)


def _to_tensors(arrays: dict[str, np.ndarray], device: Any) -> dict[str, Any]:
    import torch

    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
