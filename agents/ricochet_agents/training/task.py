"""The puzzles that a run trains on, and those that it validates on."""

import abc
import logging
import zlib
from typing import Any

import numpy as np

from ricochet_agents.training.settings import CommonSettings, is_unset
from ricochet_agents.training.validation import Validation
from ricochet_env.datasets.dealing import deal_within
from ricochet_env.datasets.sources import Pool, is_shipped_pool, is_suite, open_puzzles, take_pool
from ricochet_env.generation import PuzzleGenerator, Source
from ricochet_env.generation.ranges import ANY_LENGTH, LengthRange
from ricochet_env.generation.source import extent_of
from ricochet_env.rules import Batch, Dealer, RicochetError, pack

# A shorter list is not worth splitting.
_FEWEST_TO_SPLIT = 200
_HELD_OUT_SHARE = 0.1
# No run's seed is as large.
_VALIDATION_SEED = 2**62

_log = logging.getLogger("ricochet_agents")


class Task(abc.ABC):
    """Make one with `task_of`."""

    lengths: LengthRange
    rows: int
    """The most rows, columns and robots of any puzzle."""
    cols: int
    robots: int
    env_keywords: dict[str, Any]
    """For an environment that plays these puzzles, apart from the length range."""
    fingerprint: str | None = None
    """Tells these puzzles from others, however they were named. None for the dealt ones."""

    @abc.abstractmethod
    def deal(self, count: int, random: np.random.Generator) -> Batch:
        """About `count` starts. Dealt ones may lie outside the length range."""

    def trial(self, count: int) -> Batch:
        """Some starts within the range, the same at every call."""
        return self.deal(count, np.random.default_rng(0))

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        """Optimal lengths that take no search, as a sweep has them; negative where there is none."""
        return None

    def validation(self, settings: CommonSettings) -> Validation:
        if is_unset(settings.validation):
            return self._own_validation(settings.val_puzzles)
        return _validation_on(open_puzzles(settings.validation), settings.val_puzzles, ANY_LENGTH)

    @abc.abstractmethod
    def _own_validation(self, count: int) -> Validation:
        """On puzzles like these that training does not see."""


class _Dealt(Task):
    def __init__(self, variants: list[str], lengths: LengthRange) -> None:
        self.lengths, self._dealers = lengths, [Dealer(variant, "train") for variant in variants]
        if len({dealer.deck.side for dealer in self._dealers}) > 1:
            raise RicochetError("variant: mini cannot be mixed with the real boards")
        self.rows = self.cols = self._dealers[0].deck.side
        self.robots = max(dealer.deck.robots for dealer in self._dealers)
        self.env_keywords = {"variant": variants[0]}

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        share = -(-count // len(self._dealers))
        return Batch.join(dealer.batch(int(random.integers(2**62)), share) for dealer in self._dealers)

    def trial(self, count: int) -> Batch:
        return pack(deal_within(self._dealers[0], 0, count, self.lengths).puzzles)

    def _own_validation(self, count: int) -> Validation:
        variants = [dealer.variant for dealer in self._dealers]
        return Validation(variants, count, self.lengths.max_length, self.lengths.min_length)


class _Listed(Task):
    """A shipped set, files, a label folder or a list."""

    def __init__(self, pool: Pool, lengths: LengthRange, holds_out: bool) -> None:
        if not pool.puzzles:
            raise RicochetError("puzzles: there are none")
        self.lengths, pool = lengths, take_pool(pool, None, None, lengths)
        held = _rows_to_hold_out(pool) if holds_out else np.zeros(len(pool.puzzles), bool)
        self._pool, self._held_out = _take(pool, np.flatnonzero(~held)), _take(pool, np.flatnonzero(held))
        self._batch = pack(self._pool.puzzles)
        self.rows, self.cols, self.robots = extent_of(self._batch.states)
        self.env_keywords, self.fingerprint = {"puzzles": self._pool}, _checksum(self._batch)

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        return self._batch.take(random.integers(self._batch.size, size=count))

    def _own_validation(self, count: int) -> Validation:
        # A network of a fixed size could not play any other.
        fitting = [
            row
            for row, puzzle in enumerate(self._held_out.puzzles)
            if puzzle.board.rows <= self.rows
            and puzzle.board.cols <= self.cols
            and len(puzzle.robots) <= self.robots
        ]
        if not fitting:
            _log.warning(
                "There are too few puzzles to hold some out, so validation plays the training puzzles."
            )
        return _validation_on(
            _take(self._held_out, np.array(fitting)) if fitting else self._pool, count, ANY_LENGTH
        )


class _Endless(Task):
    """A generator, a sweep or a function."""

    def __init__(self, source: Source, lengths: LengthRange) -> None:
        source.require(lengths)
        self.lengths, self._source, self.env_keywords = lengths, source, {"puzzles": source}
        self.rows, self.cols, self.robots = source.rows, source.cols, source.robots
        if isinstance(source, PuzzleGenerator):
            self.fingerprint = str(source)
        else:  # A function that takes its chances from elsewhere cannot be recognised.
            first, again = (_checksum(pack(source.sample(8, 0))) for _ in range(2))
            self.fingerprint = first if first == again else "unseeded"

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        return self._source.draw(random.integers(2**64, size=count, dtype=np.uint64), self.lengths).batch

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        return self._source.known_lengths(batch)

    def _own_validation(self, count: int) -> Validation:
        source = self._source
        twin = source.replace(split="val") if isinstance(source, PuzzleGenerator) else source
        return _validation_on(twin, count, self.lengths)


def task_of(settings: CommonSettings, variants: list[str]) -> Task:
    """The settings' `puzzles`, or else the variants as dealt on training boards."""
    if is_unset(settings.puzzles):
        return _Dealt(variants, settings.lengths)
    if is_suite(settings.puzzles) and not is_shipped_pool(settings.puzzles):
        _log.warning("%s is a test suite: after training on it, scores on it mean nothing.", settings.puzzles)
    opened = open_puzzles(settings.puzzles)
    if isinstance(opened, Source):
        return _Endless(opened, settings.lengths)
    return _Listed(opened, settings.lengths, holds_out=is_unset(settings.validation))


def _validation_on(opened: Source | Pool, count: int, lengths: LengthRange) -> Validation:
    if isinstance(opened, Pool):  # A list may be sorted by length or by board.
        opened = _take(opened, np.random.default_rng(0).permutation(len(opened.puzzles)))
    # With a range, every puzzle that is taken comes with its length.
    wanted = lengths._replace(min_length=lengths.min_length or 1)
    return Validation.on(take_pool(opened, count, _VALIDATION_SEED, wanted))


def _rows_to_hold_out(pool: Pool) -> np.ndarray:
    """bool (puzzles,): about a tenth. They are whole boards, if there are enough boards."""
    if len(pool.puzzles) < _FEWEST_TO_SPLIT:
        return np.zeros(len(pool.puzzles), bool)
    by_board = len({puzzle.board.grid for puzzle in pool.puzzles}) * _HELD_OUT_SHARE >= 1
    numbers: dict[Any, int] = {}
    kinds = [numbers.setdefault(p.board.grid if by_board else p, len(numbers)) for p in pool.puzzles]
    return np.random.default_rng(0).permutation(len(numbers))[kinds] < int(_HELD_OUT_SHARE * len(numbers))


def _take(pool: Pool, rows: np.ndarray) -> Pool:
    return Pool([pool.puzzles[row] for row in rows], pool.lengths[rows])


def _checksum(batch: Batch) -> str:
    checksum = zlib.crc32(batch.grids.tobytes())
    for name in ("board", "cells", "goal", "goal_robot", "axes", "cols", "barriers_stop", "must_turn"):
        checksum = zlib.crc32(batch.states[name].tobytes(), checksum)
    return f"checksum {checksum:08x}"
