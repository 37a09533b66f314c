"""Keeps `player_training.py` supplied: processes label lessons, and pools hold the latest of each kind."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from player_lessons import KINDS, UNKNOWN, Lessons, Random

from ricochet_env.rules import Batch
from ricochet_env.rules.state import ABSENT

CAPACITY, ENOUGH = 1_000_000, 8000
"""A pool's room, and what it must hold to get its whole share of the training."""
NEW, MASTERED, DOUBTFUL = 1.0, 0.05, 0.3
"""How readily a state is drawn."""
CANDIDATES = 16

Mix = dict[str, float]


class Pool:
    """A ring of states, each with its own copy of its board."""

    def __init__(self, first: Lessons) -> None:
        grids, states = first.batch
        self.shape = int((states["cells"][0] != ABSENT).sum()), grids.shape[1]
        """Robots and cells."""
        self.count, self.priority = 0, np.empty(CAPACITY, np.float32)
        self._arrays = [np.empty((CAPACITY, *each.shape[1:]), each.dtype) for each in self._columns(first)]

    @staticmethod
    def _columns(lessons: Lessons) -> tuple[np.ndarray, ...]:
        grids, states = lessons.batch
        return grids[states["board"]], states, *lessons[1:]

    def add(self, lessons: Lessons) -> None:
        rows = (self.count + np.arange(lessons.batch.size)) % CAPACITY
        for array, column in zip(self._arrays, self._columns(lessons), strict=True):
            array[rows] = column
        self.priority[rows] = NEW
        self.count += len(rows)

    def draw(self, count: int, random: Random) -> tuple[np.ndarray, ...]:
        """Rows, and their columns: above all new states, and then those that the network was unsure of."""
        rows = random.integers(min(self.count, CAPACITY), size=CANDIDATES * count)
        rows = rows[np.argsort(random.exponential(size=len(rows)) / self.priority[rows])[:count]]
        self.priority[rows] = MASTERED
        *columns, changes = (array[rows] for array in self._arrays)
        return rows, *columns, changes if changes.size else np.full((count, *self.shape), UNKNOWN, np.int8)


class Drawn(NamedTuple):
    lessons: Lessons
    rows: dict[str, np.ndarray]
    """Where they are in the pool of each kind, in order."""


def _label(kind: str, seed: int) -> tuple[str, Lessons, float]:
    start = time.process_time()
    return kind, KINDS[kind](np.random.default_rng(seed)), time.process_time() - start


class Supply:
    """Make it before CUDA starts, since it may fork."""

    def __init__(self, labellers: int) -> None:
        self.pools: dict[str, Pool] = {}
        self._labellers, self._processes = labellers, multiprocessing.Pool(labellers, os.nice, (5,))
        self._lock, self._errors = threading.Lock(), list[BaseException]()
        self._costs = dict.fromkeys(KINDS, 1e6)  # So high that a kind's first order is its only one.

    def start(self, seed: int, wanted: Callable[[], Mix]) -> None:
        """From now on, label for the mix that `wanted` gives."""
        self._random, self._wanted = np.random.default_rng(seed), wanted
        self._first_orders = sorted(KINDS, key=wanted().__getitem__)
        with self._lock:
            for _ in range(self._labellers):
                self._order()

    def close(self) -> None:
        with self._lock:
            self._labellers = 0
        self._processes.terminate()

    def _order(self) -> None:
        mix = self._wanted()
        weights = np.array([mix[kind] / self._costs[kind] for kind in mix])
        chosen = self._random.choice(list(mix), p=weights / weights.sum())
        order = self._first_orders.pop() if self._first_orders else chosen, self._random.integers(2**63)
        self._processes.apply_async(_label, order, callback=self._receive, error_callback=self._errors.append)

    def _receive(self, answer: tuple[str, Lessons, float]) -> None:
        kind, lessons, seconds = answer
        with self._lock:
            # A kind that is four times as dear gets half the states. That makes for the fewest repeats.
            self._costs[kind] = np.sqrt(lessons.batch.size * seconds)
            if kind not in self.pools:
                self.pools[kind] = Pool(lessons)
            self.pools[kind].add(lessons)
            if self._labellers:
                self._order()

    def draw(self, mix: Mix, count: int) -> Drawn:
        """`count` states of one shape. It waits until a good part of the mix is labelled."""
        while sum((ready := self._ready(mix)).values()) < 0.3 * sum(mix.values()):
            time.sleep(0.1)
        kinds, shares = list(ready), np.array(list(ready.values()))
        with self._lock:
            shape = self.pools[self._random.choice(kinds, p=shares / shares.sum())].shape
            shares *= [self.pools[kind].shape == shape for kind in kinds]
            counts = zip(kinds, self._random.multinomial(count, shares / shares.sum()), strict=True)
            drawn = {kind: self.pools[kind].draw(number, self._random) for kind, number in counts if number}
        rows, *columns = zip(*drawn.values(), strict=True)
        grids, states, *labels = map(np.concatenate, columns)
        states["board"] = np.arange(count)
        return Drawn(Lessons(Batch(grids, states), *labels), dict(zip(drawn, rows, strict=True)))

    def _ready(self, mix: Mix) -> Mix:
        if self._errors:
            raise self._errors[0]
        return {kind: mix[kind] * min(1, pool.count / ENOUGH) for kind, pool in self.pools.copy().items()}

    def note(self, kind: str, rows: np.ndarray, chances: np.ndarray) -> None:
        """`chances` are what the network gave the optimal moves of those states."""
        self.pools[kind].priority[rows] = np.interp(chances, (0.7, 1), (DOUBTFUL, MASTERED))
