"""The puzzles that a run trains on, and those that it validates on."""

import logging
import zlib
from typing import Any

import numpy as np

from ricochet_agents.selection import Lengths, first_within
from ricochet_agents.sources import Source
from ricochet_agents.training.settings import CommonSettings, is_unset
from ricochet_agents.training.validation import Validation
from ricochet_env.rules import Batch, Dealer, Puzzle, RicochetError, pack

# A smaller list is not worth splitting.
_FEWEST_TO_SPLIT = 200
_HELD_OUT_SHARE = 0.1
# No run's seed is as large.
_VALIDATION_SEED = 2**62

_log = logging.getLogger("ricochet_agents")


class Task:
    """Make one with `task_of`."""

    rows: int
    cols: int
    robots: int
    fingerprint: str | None = None
    """Tells these puzzles from others, however they were named. None for the dealt ones."""

    def __init__(self, lengths: Lengths) -> None:
        self.lengths = lengths

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        """About `count` starts. Some may be outside the length range."""
        raise NotImplementedError

    def trial(self, count: int) -> Batch:
        """Some starts, the same at every call."""
        return self.deal(count, np.random.default_rng(0))

    def env_keywords(self) -> dict[str, Any]:
        """The environment that plays these puzzles, apart from the length range."""
        raise NotImplementedError

    def own_validation(self, count: int) -> Validation:
        """On puzzles like these that training does not see."""
        raise NotImplementedError

    def validation(self, settings: CommonSettings) -> Validation:
        if is_unset(settings.validation):
            return self.own_validation(settings.val_puzzles)
        return _validation_from(Source(settings.validation), settings.val_puzzles, Lengths())


class _Dealt(Task):
    def __init__(self, variants: list[str], lengths: Lengths) -> None:
        super().__init__(lengths)
        self._dealers = [Dealer(variant, "train") for variant in variants]
        if len({dealer.deck.side for dealer in self._dealers}) > 1:
            raise RicochetError("variant: mini cannot be mixed with the real boards")
        self.rows = self.cols = self._dealers[0].deck.side
        self.robots = max(dealer.deck.robots for dealer in self._dealers)

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        share = -(-count // len(self._dealers))
        return Batch.join(dealer.batch(int(random.integers(2**62)), share) for dealer in self._dealers)

    def env_keywords(self) -> dict[str, Any]:
        return {"variant": self._dealers[0].variant}

    def own_validation(self, count: int) -> Validation:
        variants = [dealer.variant for dealer in self._dealers]
        return Validation(variants, count, self.lengths.high, self.lengths.low)


class _Listed(Task):
    """A suite, files, a label folder or a list."""

    def __init__(self, puzzles: list[Puzzle], labelled: bool, lengths: Lengths, hold_out: bool) -> None:
        super().__init__(lengths)
        if lengths.filters:
            puzzles = [puzzle for puzzle, _ in first_within(puzzles, None, lengths, labelled)]
        self._labelled = labelled
        self._puzzles, held_out = _split(puzzles) if hold_out else (puzzles, [])
        self._batch = pack(self._puzzles)
        self.rows, self.cols, self.robots = np.max(list(map(_extent, self._puzzles)), axis=0).tolist()
        # A network of a fixed size could not play any other.
        self._held_out = [
            p for p in held_out if (np.array(_extent(p)) <= (self.rows, self.cols, self.robots)).all()
        ]
        self.fingerprint = _fingerprint(self._batch)

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        return self._batch.take(random.integers(self._batch.size, size=count))

    def env_keywords(self) -> dict[str, Any]:
        return {"puzzles": self._puzzles}

    def own_validation(self, count: int) -> Validation:
        if not self._held_out:
            _log.warning(
                "There are too few puzzles to hold some out, so validation plays the training puzzles."
            )
        return Validation.on(
            first_within(_shuffled(self._held_out or self._puzzles), count, Lengths(), self._labelled)
        )


class _Endless(Task):
    """A generator, a sweep or a function."""

    def __init__(self, source: Source, lengths: Lengths) -> None:
        super().__init__(lengths)
        self._source = source
        sample = source.sample(64, 0)
        self.rows, self.cols, self.robots = np.max(list(map(_extent, sample)), axis=0).tolist()
        self.fingerprint = _fingerprint(pack(sample))

    def deal(self, count: int, random: np.random.Generator) -> Batch:
        return pack(self._source.sample(count, int(random.integers(2**62))))

    def env_keywords(self) -> dict[str, Any]:
        return {"puzzles": self._source.given}

    def own_validation(self, count: int) -> Validation:
        return _validation_from(self._source.on_split("val"), count, self.lengths)


def task_of(settings: CommonSettings, variants: list[str]) -> Task:
    """The settings' `puzzles`, or else the variants as dealt on training boards."""
    lengths = settings.lengths
    if is_unset(settings.puzzles):
        return _Dealt(variants, lengths)
    source = Source(settings.puzzles)
    if source.puzzles is None:
        return _Endless(source, lengths)
    if not source.puzzles:
        raise RicochetError("puzzles: there are none")
    return _Listed(source.puzzles, source.labelled, lengths, hold_out=is_unset(settings.validation))


def _validation_from(source: Source, count: int, lengths: Lengths) -> Validation:
    puzzles = (
        source.sample(20 * count, _VALIDATION_SEED) if source.puzzles is None else _shuffled(source.puzzles)
    )
    return Validation.on(first_within(puzzles, count, lengths, source.labelled))


def _shuffled(puzzles: list[Puzzle]) -> list[Puzzle]:
    """The same order for every run. A list may be sorted by length or by board."""
    return [puzzles[index] for index in np.random.default_rng(0).permutation(len(puzzles))]


def _split(puzzles: list[Puzzle]) -> tuple[list[Puzzle], list[Puzzle]]:
    """Those to train on, and about a tenth to validate on: whole boards, if there are enough of them."""
    if len(puzzles) < _FEWEST_TO_SPLIT:
        return puzzles, []
    by_board = len({puzzle.board.grid for puzzle in puzzles}) >= 1 / _HELD_OUT_SHARE
    keys = [puzzle.board.grid if by_board else puzzle for puzzle in puzzles]
    distinct = list(dict.fromkeys(keys))
    chosen = np.random.default_rng(0).permutation(len(distinct))[: int(_HELD_OUT_SHARE * len(distinct))]
    held = {distinct[index] for index in chosen}
    parts: tuple[list[Puzzle], list[Puzzle]] = [], []
    for puzzle, key in zip(puzzles, keys, strict=True):
        parts[key in held].append(puzzle)
    return parts


def _extent(puzzle: Puzzle) -> tuple[int, int, int]:
    return puzzle.board.rows, puzzle.board.cols, len(puzzle.robots)


def _fingerprint(batch: Batch) -> str:
    checksum = zlib.crc32(batch.grids.tobytes())
    for name in ("board", "cells", "goal", "goal_robot", "axes", "cols", "barriers_stop", "must_turn"):
        checksum = zlib.crc32(batch.states[name].tobytes(), checksum)
    return f"{checksum:08x}"
