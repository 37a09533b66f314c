"""A list of puzzles as a source."""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Self, overload

import numpy as np

from ricochet_env.puzzles.drawn import Drawn, Entry, extent_of
from ricochet_env.puzzles.ranges import EFFORT, LengthRange, solve_alike
from ricochet_env.puzzles.source import CHUNK, Source
from ricochet_env.puzzles.splits import Boards, board_keys, splits_of
from ricochet_env.rules import Puzzle, RicochetError, Rules, checks, pack
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.solver.jobs import NOT_FOUND

_LABELS = ("length", "solution", "status", "lower_bound")


class PuzzleList(Source):
    """A finite source: a sequence of puzzles, with what is known of each as its `entries`.

    It reads and solves only as far as it is asked to, so going through a long file takes little memory.
    """

    effort = EFFORT

    def __init__(
        self,
        read: Callable[[], Iterator[Entry]],
        origin: str = "the given puzzles",
        least_extent: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        self._read, self.origin, self._least_extent = read, origin, least_extent

    @functools.cached_property
    def entries(self) -> list[Entry]:
        return list(self._read())

    @functools.cached_property
    def drawn(self) -> Drawn:
        """All of it, packed."""
        return Drawn.of(list(self))._replace(lengths=np.array([e.length for e in self.entries], np.int64))

    @functools.cached_property
    def _extent(self) -> tuple[int, int, int]:
        rows, cols, robots = map(max, extent_of(self.drawn.batch.states), self._least_extent)
        return rows, cols, robots

    rows = property(lambda self: self._extent[0])
    cols = property(lambda self: self._extent[1])
    robots = property(lambda self: self._extent[2])
    size = property(len)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Puzzle]:
        return (entry.puzzle for entry in self.stream())

    @overload
    def __getitem__(self, index: int) -> Puzzle: ...

    @overload
    def __getitem__(self, index: slice) -> "PuzzleList": ...

    def __getitem__(self, index: int | slice) -> "Puzzle | PuzzleList":
        if isinstance(index, slice):
            return self._rows(np.arange(len(self))[index])
        return self.entries[index].puzzle

    def stream(self, count: int | None = None, seed: int | None = None) -> Iterator[Entry]:
        return itertools.islice(vars(self).get("entries") or self._read(), count)

    def propose(self, tickets: np.ndarray) -> Drawn:
        return self.drawn.take(scramble(tickets) % np.uint64(len(self)))

    def take(self, count: int | None = None, seed: int | None = 0) -> "PuzzleList":
        count = None if count is None else checks.integer("count", count, 0)
        return self._like(functools.partial(self.stream, count))

    def shuffled(self, seed: int | None) -> "PuzzleList":
        lots = scramble(seed_key(seed, "deal") + np.arange(len(self), dtype=np.uint64))
        return self._rows(np.argsort(lots))

    def within(self, min_length: int | None = None, max_length: int | None = None) -> Self:
        wanted = LengthRange.checked(min_length, max_length)

        def in_range(entries: list[Entry]) -> Iterable[Entry]:
            lengths, unproved = np.array([entry.length for entry in entries]), np.zeros(len(entries), bool)
            if len(unknown := np.flatnonzero(lengths == NOT_FOUND)):
                labels = solve_alike(
                    pack(entries[row].puzzle for row in unknown), wanted.max_length, self.effort, 1
                )
                lengths[unknown] = labels.length
                unproved[unknown] = (labels.length == NOT_FOUND) & (labels.lower_bound <= wanted.longest)
            for row in np.flatnonzero(wanted.holds(lengths) | unproved):
                if unproved[row]:
                    self._pass_over(1)
                else:
                    yield entries[row]._replace(length=int(lengths[row]))

        return self._filtered(in_range, str(wanted), "has such an optimal length") if wanted.filters else self

    def on_boards(self, boards: Boards) -> Self:
        def held(entries: list[Entry]) -> Iterable[Entry]:
            return itertools.compress(entries, boards.hold(pack(entry.puzzle for entry in entries)))

        return self._filtered(held, "split", f"is on {boards}")

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> Self:
        def ruled(entry: Entry) -> Entry:
            puzzle, old = entry.puzzle, entry.puzzle.rules
            rules = Rules(barriers or old.barriers, old.must_turn if must_turn is None else must_turn)
            if rules.must_turn == old.must_turn and (rules == old or not puzzle.board.barriers):
                return entry._replace(puzzle=puzzle.replace(rules=rules))
            still_true = {key: value for key, value in puzzle.metadata.items() if key not in _LABELS}
            return Entry(puzzle.replace(rules=rules, metadata=still_true))

        return (
            self if (barriers, must_turn) == (None, None) else self._like(lambda: map(ruled, self.stream()))
        )

    def train_and_val(self, count: int = 500) -> "tuple[PuzzleList, PuzzleList]":
        """A tenth of its boards are held out, `val` boards first; or of its puzzles, if it has one board."""
        batch = self.drawn.batch
        groups = board_keys(batch)
        if len(set(groups.tolist())) == 1:
            numbers: dict[Puzzle, int] = {}
            groups = np.array([numbers.setdefault(puzzle, len(numbers)) for puzzle in self], np.uint64)
        distinct, firsts = np.unique(groups, return_index=True)
        if len(distinct) == 1:
            return self, self
        order = np.lexsort((scramble(distinct + np.uint64(1)), splits_of(batch)[firsts] != "val"))
        # NumPy 2.0's own choice of method overflows on such large keys.
        held = np.isin(groups, distinct[order[: max(1, len(distinct) // 10)]], kind="sort")
        return self._rows(np.flatnonzero(~held)), self._rows(np.flatnonzero(held))

    def known_boards(self) -> frozenset[int]:
        return frozenset(board_keys(self.drawn.batch).tolist())

    def trial(self) -> "PuzzleList":
        return self

    def fingerprint(self) -> str:
        grids, states = self.drawn.batch
        total = zlib.crc32(grids.tobytes())
        for name in ("board", "cells", "goal", "goal_robot", "axes", "cols", "barriers_stop", "must_turn"):
            total = zlib.crc32(states[name].tobytes(), total)
        return f"checksum {total:08x}"

    def longest(self) -> int:
        return int(self.drawn.lengths.max(initial=0))

    def _like(self, read: Callable[[], Iterator[Entry]]) -> Self:
        return type(self)(read, self.origin, self._least_extent)

    def _rows(self, rows: np.ndarray) -> "PuzzleList":
        """Its spaces stay those of the whole, so that one network fits every part."""
        return PuzzleList([self.entries[row] for row in rows].__iter__, self.origin, self._extent)

    def _filtered(self, keep: Callable[[list[Entry]], Iterable[Entry]], field: str, wish: str) -> Self:
        def read() -> Iterator[Entry]:
            entries, seen, found = self.stream(), 0, False
            while chunk := list(itertools.islice(entries, CHUNK)):
                seen += len(chunk)
                for entry in keep(chunk):
                    found = True
                    yield entry
            if seen and not found:
                raise RicochetError(f"{field}: none of the {seen:,} puzzles {wish}")

        return self._like(read)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return PuzzleList, (functools.partial(iter, self.entries), self.origin, self._least_extent)

    def __repr__(self) -> str:
        return f"<PuzzleList of {len(self):,} from {self.origin}>"
