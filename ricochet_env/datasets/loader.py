"""Batches of observations and labels for training."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ricochet_env.datasets.columns import PACKED_COLUMNS, optional_columns, to_batch
from ricochet_env.datasets.folder import open_folder
from ricochet_env.datasets.settings import Settings
from ricochet_env.extras import require_extra
from ricochet_env.observations import OBSERVATIONS
from ricochet_env.observations.encoder import Encoder
from ricochet_env.observations.padding import pad_checked_batch
from ricochet_env.puzzles.drawn import extent_of
from ricochet_env.puzzles.splits import splits_of
from ricochet_env.rules import SPLITS, SYMMETRIES, Batch, RicochetError, checks
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import action_codes, landings
from ricochet_env.rules.state import ABSENT
from ricochet_env.sweeps.results import CANNOT_STAND

PACKED = "packed"
DEFAULT_POOL = 131_072

_COLUMNS = ("length", "optimal_mask", *PACKED_COLUMNS)
# For each symmetry, the original's move code for each of the image's.
_ORIGINAL_CODES = np.array([symmetry.inverse.codes for symmetry in SYMMETRIES], np.int8)
_ROWS_AT_ONCE = 4096  # Enough to make NumPy's overhead small, and few enough to stay in the cache.


class Contents(NamedTuple):
    """What a loader gives in one pass."""

    rows: int
    splits: tuple[str, ...]
    """Of the boards themselves, whatever the folder was made from."""
    labels: tuple[str, ...]
    """The keys of a batch that the solver or a sweep has answered."""
    lengths: tuple[int, int]
    """The least and the greatest optimal length."""
    size: tuple[int, int]
    """The most rows and columns of any board."""
    robots: int
    settings: Settings
    """What `label` was given."""


class LabelLoader:
    """Iterates over the rows of a label folder that have an optimal move, in constant memory.

    Each batch is a dict of `observation` (as an environment gives it), `action_mask` and
    `optimal_actions` (bool, by action number), and `length` (int64). If the folder has them, it also holds
    `move_values` (int64, by action number), and on request `what_if` (int16, as `Sweep.what_if` gives it).

    Args:
        folder: What `ricochet label` wrote.
        batch_size: Rows per batch. The last batch may be smaller.
        observation: `"planes"`, `"features"` or `"state"`; or `"packed"` for a `Batch`.
        shuffle: Whether each pass takes the rows in a new random order.
        symmetries: Whether to turn and mirror each row at random, with its labels.
        what_if: Whether to load the what-if maps.
        pool: How many rows are shuffled together. They come from all over the folder.
        seed: Decides the orders and the symmetries.
        device: A torch device such as `"cpu"` for tensors on it, or None for NumPy arrays.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        batch_size: int = 256,
        observation: str = "planes",
        *,
        shuffle: bool = True,
        symmetries: bool = False,
        what_if: bool = False,
        pool: int = DEFAULT_POOL,
        seed: int = 0,
        device: Any = None,
    ) -> None:
        self._batch_size = checks.integer("batch_size", batch_size, 1)
        self._observation = checks.choice("observation", observation, (*OBSERVATIONS, PACKED))
        self._shuffle = checks.boolean("shuffle", shuffle)
        self._symmetries = checks.boolean("symmetries", symmetries)
        self._pool = max(checks.integer("pool", pool, 1), self._batch_size)
        self._seed, self._epochs = checks.integer("seed", seed, 0), itertools.count()
        self._device = device
        if device is not None:
            require_extra("agents", "torch")
        self._folder = open_folder(folder)
        stored = optional_columns(self._folder.settings)
        if checks.boolean("what_if", what_if) and "what_if" not in stored:
            raise RicochetError(f"what_if: {folder} has no maps. Label with per_goal and what_if to get them")
        self._optional = [name for name in stored if what_if or name != "what_if"]
        self._groups: list[tuple[int, int, int]] = []
        self.contents = self._survey()

    def __len__(self) -> int:
        return -(-self.contents.rows // self._batch_size)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.epoch(next(self._epochs))

    def epoch(self, number: int, skip: int = 0) -> Iterator[dict[str, Any]]:
        """The batches of one pass, counted from 0, without its first `skip`. It lets a run go on."""
        number, skipped = (
            checks.integer("number", number, 0),
            checks.integer("skip", skip, 0) * self._batch_size,
        )
        random, groups = np.random.default_rng([self._seed, number]), self._groups
        if self._shuffle:
            groups = [groups[row] for row in random.permutation(len(groups))]
        # The pools cut the groups' rows into equal runs of whole batches.
        ends = np.cumsum([0, *(rows for _, _, rows in groups)])
        size = self._batch_size * -(-len(self) // max(1, -(-self.contents.rows // self._pool)))
        for start in range(0, self.contents.rows, max(1, size)):
            stop = min(start + size, self.contents.rows)
            if stop > skipped:
                first, last = np.searchsorted(ends, [start, stop - 1], side="right") - 1
                table = self._read(groups[first : last + 1]).slice(start - ends[first], stop - start)
                random = np.random.default_rng([self._seed, number, 1 + start])
                yield from self._batches(table, random, max(0, skipped - start))

    def _survey(self) -> Contents:
        """Lists each shard's groups of rows, with how many of them count."""
        splits, lengths, extent = set[str](), set[int](), np.zeros(3, int)
        for shard in range(self._folder.settings.shards):
            for group, table in enumerate(
                map(_with_optimal_moves, self._folder.read_groups(shard, _COLUMNS))
            ):
                if len(table):
                    self._groups.append((shard, group, len(table)))
                    batch = to_batch(table)
                    boards = batch.take(np.unique(batch.states["board"], return_index=True)[1])
                    splits.update(splits_of(boards).tolist())
                    lengths.update(table["length"].unique().to_pylist())
                    extent = np.maximum(extent, extent_of(batch.states))
        rows, cols, robots = extent.tolist()
        return Contents(
            rows=sum(count for _, _, count in self._groups),
            splits=tuple(split for split in SPLITS if split in splits),
            labels=("length", "optimal_actions", *self._optional),
            lengths=(min(lengths, default=0), max(lengths, default=0)),
            size=(rows, cols),
            robots=robots,
            settings=self._folder.settings,
        )

    def _read(self, groups: Sequence[tuple[int, int, int]]) -> pa.Table:
        tables: dict[tuple[int, int], pa.Table] = {}
        for shard, own in itertools.groupby(sorted(groups), key=lambda each: each[0]):
            numbers = [group for _, group, _ in own]
            read = self._folder.read_groups(shard, [*_COLUMNS, *self._optional], numbers)
            tables |= {(shard, group): table for group, table in zip(numbers, read, strict=True)}
        return pa.concat_tables(_with_optimal_moves(tables[shard, group]) for shard, group, _ in groups)

    def _batches(
        self, table: pa.Table, random: np.random.Generator, skipped: int
    ) -> Iterator[dict[str, Any]]:
        pool = _Pool(table, self.contents, random if self._symmetries else None)
        order = (random.permutation(len(table)) if self._shuffle else np.arange(len(table)))[skipped:]
        observe = pool.observer(self._observation)
        step = self._batch_size * max(1, _ROWS_AT_ONCE // self._batch_size)
        for rows in np.split(order, range(step, len(order), step)):
            labels = pool.labels(rows)
            for first in range(0, len(rows), self._batch_size):
                part = slice(first, first + self._batch_size)
                arrays = {"observation": observe(rows[part])} | {
                    name: each[part] for name, each in labels.items()
                }
                yield arrays if self._device is None else _to_tensors(arrays, self._device)


class _Pool:
    """Some rows in memory, each under one symmetry."""

    def __init__(self, table: pa.Table, contents: Contents, random: np.random.Generator | None) -> None:
        self._size, self._robots = contents.size, contents.robots
        self._stored = self._batch = to_batch(table)
        self._symmetries = np.zeros(len(table), int)
        if random is not None:
            # A quarter turn would change the shape of the observations, unless they are square.
            square = self._size[0] == self._size[1]
            fitting = [k for k, symmetry in enumerate(SYMMETRIES) if square or symmetry.turns % 2 == 0]
            self._symmetries = random.choice(fitting, len(table))
            self._batch = _images(self._stored, self._symmetries)
        self._lengths, self._masks = (table[name].to_numpy() for name in ("length", "optimal_mask"))
        self._values = self._maps = None
        if "move_values" in contents.labels:
            self._values = pc.list_flatten(table["move_values"]).to_numpy().reshape(-1, MOVE_CODES)
        if "what_if" in contents.labels:
            self._maps = table["what_if"].combine_chunks()

    def observer(self, observation: str) -> Callable[[np.ndarray], Any]:
        """A function from rows to their observations. Smaller boards are padded to one shape."""
        if observation == PACKED:
            return self._packed
        grids, states = pad_checked_batch(self._batch, *self._size)
        encoder = Encoder(observation, grids, *self._size)
        return lambda rows: encoder(states.take(rows))

    def labels(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        batch = Batch(self._batch.grids, self._batch.states.take(rows))
        codes, each = action_codes(batch.states)[:, : 4 * self._robots], np.arange(len(rows))[:, None]
        stored_codes = _ORIGINAL_CODES.take(MOVE_CODES * self._symmetries[rows, None] + codes)
        labels = {
            "optimal_actions": self._masks[rows, None] >> stored_codes.view(np.uint8) & 1 == 1,
            "length": self._lengths[rows].astype(np.int64),
        }
        if self._values is None:
            labels["action_mask"] = landings(batch).take(MOVE_CODES * each + codes) >= 0
        else:
            labels["move_values"] = self._values.take(MOVE_CODES * rows[:, None] + stored_codes).astype(
                np.int64
            )
            labels["action_mask"] = labels["move_values"] != 0
        if self._maps is not None:
            labels["what_if"] = self._what_if(self._maps, rows)
        return labels

    def _packed(self, rows: np.ndarray) -> Batch:
        states = self._batch.states.take(rows)
        boards, states["board"] = np.unique(states["board"], return_inverse=True)
        return Batch(self._batch.grids[boards], states)

    def _what_if(self, stored: pa.ListArray, rows: np.ndarray) -> np.ndarray:
        maps = np.full((len(rows), self._robots, *self._size), CANNOT_STAND, np.int16)
        states = self._stored.states.take(rows)
        shapes = np.column_stack([(states["cells"] != ABSENT).sum(axis=1), states["rows"], states["cols"]])
        kinds, kind_of = np.unique(
            np.column_stack([self._symmetries[rows], shapes]), axis=0, return_inverse=True
        )
        for kind, (symmetry, *shape) in enumerate(kinds.tolist()):
            chosen, (turns, mirrored) = np.flatnonzero(kind_of.ravel() == kind), SYMMETRIES[symmetry]
            images = stored.take(rows[chosen]).flatten().to_numpy().reshape(-1, *shape)
            images = np.rot90(np.flip(images, 3) if mirrored else images, -turns, axes=(2, 3))
            _, robots, height, width = images.shape
            maps[chosen, :robots, :height, :width] = images
        return maps


def _images(batch: Batch, symmetries: np.ndarray) -> Batch:
    """Each puzzle under the symmetry of its own index."""
    states, boards = np.empty_like(batch.states), list[np.ndarray]()
    for number, symmetry in enumerate(SYMMETRIES):
        rows = np.flatnonzero(symmetries == number)
        grids, images = symmetry.batch(Batch(batch.grids, batch.states.take(rows)))
        images["board"] += sum(map(len, boards))
        states.put(rows, images)
        boards.append(np.pad(grids, ((0, 0), (0, batch.grids.shape[1] - grids.shape[1]))))
    return Batch(np.concatenate(boards), states)


def _with_optimal_moves(table: pa.Table) -> pa.Table:
    kept = table["optimal_mask"].to_numpy() != 0
    return table if kept.all() else table.filter(kept)


def _to_tensors(arrays: dict[str, Any], device: Any) -> dict[str, Any]:
    import torch

    return {
        name: array if isinstance(array, Batch) else torch.from_numpy(array).to(device)
        for name, array in arrays.items()
    }
