"""The puzzles that a run trains on, and those that it validates on."""

import logging
import zlib

from ricochet_agents.evaluation.track_rules import name_of_game
from ricochet_agents.training.settings import CommonSettings
from ricochet_env.generation import PuzzleGenerator
from ricochet_env.puzzles import PuzzleList, Source, open_puzzles
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.generator import UNNAMED
from ricochet_env.puzzles.ranges import ANY_LENGTH
from ricochet_env.puzzles.source import HELD_OUT_SEED, SplitSource
from ricochet_env.puzzles.splits import Boards, splits_of
from ricochet_env.puzzles.suites import BOARDS
from ricochet_env.rules import SPLITS, VARIANTS, Batch, RicochetError

_TRIAL_PUZZLES = 200

_log = logging.getLogger("ricochet_agents")


class Task:
    """Training and validation share no board, unless there is only one, and neither has a test board."""

    def __init__(self, settings: CommonSettings) -> None:
        self._settings = settings
        default_split = "train" if settings.puzzles is None else "all"  # Test boards are dealt with below.
        self.given = open_puzzles(settings.puzzles, variant=settings.variant, default_split=default_split)
        if isinstance(self.given, PuzzleList) and (
            scored := {e.suite for e in self.given.entries} & set(BOARDS)
        ):
            raise RicochetError(
                f"puzzles: these starts are for scoring; to train on their board, give sweep:{scored.pop()}"
            )
        self.sweep = name_of_game(self.given.swept.puzzle) if isinstance(self.given, SweepSource) else None
        train = self._without_test_boards("puzzles", self.given).within(*settings.lengths)
        if settings.validation is None:
            train, held_out = train.train_and_val(settings.val_puzzles)
            candidates = self._listed(held_out)
        else:
            named = open_puzzles(settings.validation, default_split="val")
            train, candidates = _apart(train, self._listed(self._without_test_boards("validation", named)))
        if settings.track and "val" in _splits(train):
            train = train.on_boards(Boards(("train",)))
        self.train = train
        self.validation = candidates.shuffled(0).within(1).take(settings.val_puzzles)
        try:
            boards = self.validation.known_boards()
        except RicochetError as error:
            raise RicochetError(f"validation: it needs a puzzle that takes a move or more; {error}") from None
        self.shares_board = len(boards) == 1 and _trial(train).known_boards() == boards
        if self.shares_board:
            _log.warning("There is one board only, so validation plays on the training board.")
        self.splits = {"training": _splits(train), "validation": _splits(self.validation)}
        is_labelled = isinstance(self.given, PuzzleList) and any(entry.stored for entry in self.given.entries)
        self.solver_chose = bool(is_labelled or train.length_range.filters)
        """Whether the training puzzles were picked by their lengths, as those of `long-train` are."""

    @property
    def fingerprint(self) -> str | None:
        """Tells these puzzles from others, however they were named. None for dealt ones."""
        source = self.given
        if self._settings.puzzles is None:
            return None
        if isinstance(source, PuzzleList):
            return checksum(source.drawn.batch)
        if isinstance(source, PuzzleGenerator) and source == PuzzleGenerator.parse(str(source)):
            return str(source.replace(split=UNNAMED) if source.split == "train" else source)
        first, again = (checksum(source.take(8).drawn.batch) for _ in range(2))
        return first if first == again else "unseeded"  # A function may take its chances from elsewhere.

    def _listed(self, source: Source) -> PuzzleList:
        if isinstance(source, PuzzleList):
            return source
        return source.within(1).take(self._settings.val_puzzles, HELD_OUT_SEED)

    def _without_test_boards(self, field: str, source: Source) -> Source:
        if isinstance(source, PuzzleList) and not len(source):
            raise RicochetError(f"{field}: there are none")
        if self._settings.allow_test_boards or "test" not in _splits(source):
            return source
        splits = splits_of(_trial(source).drawn.batch)
        found = int((splits == "test").sum())
        if found == len(splits):
            name = source.origin.removesuffix("-v1")
            raise RicochetError(
                f"{field}: all of them are on test boards, so test scores would mean nothing. "
                + (f'To deal on train boards, give variant="{name}" instead. ' if name in VARIANTS else "")
                + "To take them anyway, give --allow-test-boards (allow_test_boards=True)"
            )
        if found:
            counted = "puzzles" if isinstance(source, PuzzleList) else "trial draws"
            _log.warning(
                f"{field}: {found:,} of {len(splits):,} {counted} are on test boards, and are left out."
            )
        return source.on_boards(Boards(("train", "val")))


def _trial(source: Source) -> PuzzleList:
    """A list, or some puzzles that show what an endless source is like."""
    if isinstance(source, PuzzleList):
        return source
    return source.changed(check=False, length_range=ANY_LENGTH).take(_TRIAL_PUZZLES, HELD_OUT_SEED)


def _splits(source: Source) -> list[str]:
    """Those that its boards may be in."""
    possible = set(source.allowed_boards.splits)
    if isinstance(source, SplitSource):
        possible &= {source.split} if source.split else possible
    elif source.known_boards() is not None:
        possible &= set(splits_of(_trial(source).drawn.batch))
    return [split for split in SPLITS if split in possible]


def _apart(train: Source, validation: PuzzleList) -> tuple[Source, PuzzleList]:
    """Where the training boards can be listed, validation gives way; and otherwise training does."""
    wanted, trained = validation.known_boards(), train.known_boards()
    if set(_splits(train)).isdisjoint(_splits(validation)):
        return train, validation
    if len(wanted) == 1 and wanted == (trained or _trial(train).known_boards()):
        return train, validation
    if trained is None:
        return train.on_boards(Boards(left_out=wanted)), validation
    if wanted <= trained:
        raise RicochetError("validation: all of its boards are trained on; name others, or leave it out")
    kept = validation.on_boards(Boards(left_out=trained))
    if shared := len(validation) - len(kept):
        _log.warning(
            f"validation: {shared:,} of {len(validation):,} puzzles are on training boards, and are left out."
        )
    return train, kept


def checksum(batch: Batch) -> str:
    total = zlib.crc32(batch.grids.tobytes())
    for name in ("board", "cells", "goal", "goal_robot", "axes", "cols", "barriers_stop", "must_turn"):
        total = zlib.crc32(batch.states[name].tobytes(), total)
    return f"checksum {total:08x}"
