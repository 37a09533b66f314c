"""The puzzles that a run trains on, and those that it validates on."""

import functools
import json
import logging
import zlib
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.evaluation.track_rules import name_of_game
from ricochet_agents.records import MOST_BOARDS, Record, Size
from ricochet_agents.training.settings import RunSettings
from ricochet_env.puzzles import PuzzleList, Source, open_puzzles
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.source import HELD_OUT_SEED, SplitSource
from ricochet_env.puzzles.splits import Boards, board_keys, splits_of
from ricochet_env.puzzles.suites import ONE_BOARD, load_suite
from ricochet_env.rules import SPLITS, VARIANTS, Batch, Puzzle, RicochetError, pack

if TYPE_CHECKING:
    from ricochet_env.datasets.loader import Contents

HELD_OUT = "choice of held-out boards"

_log = logging.getLogger("ricochet_agents")


class Task:
    """Training and validation share no board, unless there is only one, and neither has a test board."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings, self._has_scored_starts = settings, False
        self.folders: list[Contents] = []
        """What its label folders hold. If it has any, `train` only shows what to validate on."""
        variant = settings.variant
        if paths := settings.label_folders:
            from ricochet_env.datasets import LabelLoader

            self.folders = [LabelLoader(path, observation="packed").contents for path in paths]
            variant = variant or self.folders[0].settings.variant
        default_split = "train" if settings.puzzles is None else "all"  # Test boards are dealt with below.
        variant = variant if settings.puzzles is None else settings.variant
        self._given = open_puzzles(settings.puzzles, variant=variant, default_split=default_split)
        train = self._unscored("puzzles", self._given).within(*settings.lengths)
        if settings.validation is None:
            train, held_out = train.train_and_val(settings.val_puzzles)
            candidates = self._listed(held_out)
        else:
            named = open_puzzles(settings.validation, default_split="val")
            train, candidates = _apart(train, self._listed(self._unscored("validation", named)))
        self._splits = found = train.splits()
        if settings.track and "train" in found:
            self._splits = [split for split in found if split != "val"]
        if self._splits != found or not (isinstance(train, SplitSource) or train.known_boards()):
            # A function is held to the splits that its trial showed.
            train = train.on_boards(Boards(tuple(self._splits)))
        self.train, self.lengths = train, train.length_range.narrowed(settings.lengths)
        self.validation = candidates.shuffled(0).within(1).take(settings.val_puzzles)
        try:
            boards = self.validation.known_boards()
        except RicochetError as error:
            raise RicochetError(f"validation: it needs a puzzle that takes a move or more; {error}") from None
        self.shares_board = len(boards) == 1 and train.trial().known_boards() == boards
        if self.shares_board:
            _log.warning("There is one board only, so validation plays on the training board.")
        allowed = SPLITS if settings.allow_test_boards else SPLITS[: 1 if settings.track else 2]
        self._allowed = Boards(allowed, frozenset() if self.shares_board else boards)

    @property
    def size(self) -> Size:
        if self.folders:
            return Size(*np.max([(*each.size, each.robots) for each in self.folders], axis=0).tolist())
        return Size(self.train.rows, self.train.cols, self.train.robots)

    @property
    def record(self) -> Record:
        """What is settled before anything is handed out."""
        given, train, boards = self._given, self.train, self.train.known_boards()
        by_length = self.lengths.filters or (
            isinstance(given, PuzzleList)
            and any(e.length >= 0 or "length" in e.puzzle.metadata for e in given.entries)
        )
        seen = {"chosen starts": by_length, "scored starts": self._has_scored_starts}
        held_out = [sorted(each) for each in (boards or (), train.allowed_boards.left_out, self._splits)]
        fingerprints = {
            "set of puzzles": None if self._settings.puzzles is None else given.fingerprint(),
            HELD_OUT: _checksum(held_out),
        }
        if self.folders:
            fingerprints["label folder"] = _checksum([asdict(each.settings) for each in self.folders])
        return Record(
            fingerprints=fingerprints,
            given=frozenset(name for name, holds in seen.items() if holds),
            training_splits=frozenset(() if self.folders else self._splits),
            validation_splits=frozenset(self.validation.splits()),
            boards=boards if boards and len(boards) <= MOST_BOARDS else None,
            sweep=name_of_game(given.swept.puzzle) if isinstance(given, SweepSource) else None,
        )

    def record_of(self, batch: Batch) -> Record:
        """What a learner sees of states that it brings itself. Those that it may not see are refused."""
        keys, firsts = np.unique(board_keys(batch), return_index=True)
        splits, boards = frozenset(splits_of(batch.take(firsts)).tolist()), frozenset(keys.tolist())
        if boards & self._allowed.left_out or ("test" in splits and not self._settings.allow_test_boards):
            raise RicochetError("puzzles: some are on test boards, or on those that the run validates on")
        return Record(training_splits=splits, boards=boards)

    def record_of_start(self, puzzle: Puzzle) -> Record:
        self._unscored("options.puzzle", open_puzzles([puzzle]))
        scored = Record(
            given=frozenset(["scored starts"] if self._has_scored_starts else []), boards=frozenset()
        )
        return self.record_of(pack([puzzle])).joined(scored)

    def record_of_folder(self, folder: "Contents", what_if: bool) -> Record:
        made, splits = folder.settings, frozenset(folder.splits) & frozenset(self._allowed.splits)
        if not splits:
            raise RicochetError(f"labels: all of them are on {' and '.join(folder.splits)} boards")
        given = {"labels": True, "what-if maps": what_if, "chosen starts": made.has_range or made.spread}
        return Record(
            given=frozenset(name for name, holds in given.items() if holds),
            max_length=None if what_if else min(folder.lengths[1], self.lengths.longest),
            training_splits=splits,
        )

    def allows(self, folder: "Contents", batch: Batch) -> np.ndarray:
        """Which rows of a label folder are on boards that the run may learn."""
        is_safe = folder.splits == ("train",) and "train" not in self._validation_splits
        return np.ones(batch.size, bool) if is_safe else self._allowed.hold(batch)

    def fingerprint_of_version_1(self) -> str:
        """It was taken of a list's puzzles in range, less the tenth that was then held out."""
        if not isinstance(self._given, PuzzleList):
            return ""
        puzzles = list(self._given.within(*self._settings.lengths))
        if len(puzzles) >= 200 and self._settings.validation is None:
            by_board, numbers = len({puzzle.board.grid for puzzle in puzzles}) >= 10, dict[Any, int]()
            kinds = [numbers.setdefault(p.board.grid if by_board else p, len(numbers)) for p in puzzles]
            places = np.random.default_rng(0).permutation(len(numbers))[kinds]
            puzzles = [
                p for p, place in zip(puzzles, places, strict=True) if place >= int(0.1 * len(numbers))
            ]
        return open_puzzles(puzzles).fingerprint()

    @functools.cached_property
    def _validation_splits(self) -> list[str]:
        return self.validation.splits()

    def _unscored(self, field: str, source: Source) -> Source:
        """Without test boards, and without the starts that the suites of `one-board` score."""
        source = self._without_test_boards(field, source)
        if not isinstance(source, PuzzleList) or not source.known_boards() & _scored_starts()[1]:
            return source
        unscored = [entry for entry in source.entries if entry.puzzle not in _scored_starts()[0]]
        if self._settings.allow_test_boards:
            self._has_scored_starts |= len(unscored) < len(source)
            return source
        if not unscored:
            board = _scored_starts()[0][source[0]]
            raise RicochetError(
                f"{field}: these starts are for scoring; to learn their board, give sweep:{board}"
            )
        return PuzzleList(unscored.__iter__, source.origin, (source.rows, source.cols, source.robots))

    def _listed(self, source: Source) -> PuzzleList:
        if isinstance(source, PuzzleList):
            return source
        return source.within(1).take(self._settings.val_puzzles, HELD_OUT_SEED)

    def _without_test_boards(self, field: str, source: Source) -> Source:
        if isinstance(source, PuzzleList) and not len(source):
            raise RicochetError(f"{field}: there are none")
        if self._settings.allow_test_boards or "test" not in source.splits():
            return source
        splits = splits_of(source.trial().drawn.batch)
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


@functools.cache
def _scored_starts() -> tuple[dict[Puzzle, str], frozenset[int]]:
    """Each with the name of its suite; and their boards."""
    starts = {puzzle: name for name in ONE_BOARD for puzzle in load_suite(name)}
    return starts, frozenset(board_keys(pack(starts)).tolist())


def _apart(train: Source, validation: PuzzleList) -> tuple[Source, PuzzleList]:
    """Where the training boards can be listed, validation gives way; and otherwise training does."""
    wanted, trained = validation.known_boards(), train.known_boards()
    if set(train.splits()).isdisjoint(validation.splits()):
        return train, validation
    if len(wanted) == 1 and wanted == (trained or train.trial().known_boards()):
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


def _checksum(data: Any) -> str:
    return f"{zlib.crc32(json.dumps(data).encode()):08x}"
