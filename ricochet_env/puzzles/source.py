"""What every source of puzzles can do."""

import abc
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ricochet_env.puzzles.drawn import Drawn, Entry, extent_of
from ricochet_env.puzzles.ranges import ANY_LENGTH, LengthRange, solve_alike
from ricochet_env.puzzles.splits import ALL, ANY_BOARD, Boards, splits_of
from ricochet_env.rules import SPLITS, Batch, Puzzle, RicochetError, check_batch, checks
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.solver.jobs import LIMIT, NOT_FOUND

if TYPE_CHECKING:
    from ricochet_env.puzzles.lists import PuzzleList

DEFAULT_EFFORT = 1_000_000
MAX_SAMPLES = 10_000_000
HELD_OUT_SEED = 2**62
"""For puzzles that no run and no default seed draws."""

_TRIAL_PUZZLES = 200
_PROBE_TRIES = 10_000
_TRIES_PER_GIVING_UP = 200  # A search that runs out of effort takes about as long as this many others.
_MOST_TRIES_AT_ONCE = 128
CHUNK = 1024

Retry = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From tickets (N, 1) and the numbers of some tries, counted from 0, to the ticket of each try."""


def _scattered(tickets: np.ndarray, tries: np.ndarray) -> np.ndarray:
    return np.where(tries == 0, tickets, scramble(tickets) + tries)


class Source(abc.ABC):
    """A seeded supply of puzzles. A subclass sets `rows`, `cols` and `robots`, and writes `propose`.

    Each puzzle depends on its *ticket* alone, a uint64, so it is the same in any batch or process.
    No method changes a source: those that narrow it give a new one.
    """

    rows: int
    """The most rows, columns and robots of any puzzle. An environment's spaces follow from them."""
    cols: int
    robots: int
    size: int | None = None
    """How many puzzles it has; None if it is endless."""
    check: bool = False
    """Whether to keep only puzzles that are proved solvable."""
    effort: int = DEFAULT_EFFORT
    """The search steps that such a proof, or finding a length for a length range, may take."""
    keeps_unproved = False
    """Whether a puzzle that needs more than that is kept."""
    passed_over: list[int] | None = None
    """If it is given a list, that grows by the counts of the puzzles that need more, and are not kept."""
    origin = "the given source"
    length_range = ANY_LENGTH
    allowed_boards = ANY_BOARD
    changed_rules: tuple[str | None, bool | None] = (None, None)
    hint = "Change the puzzles, the range or the effort. For long puzzles, see sweep and mine"

    @abc.abstractmethod
    def propose(self, tickets: np.ndarray) -> Drawn:
        """A puzzle for each ticket."""

    def within(self, min_length: int | None = None, max_length: int | None = None) -> Self:
        """Only the puzzles whose optimal length is proved to be in this range, ends included."""
        wanted = self.length_range.narrowed(LengthRange.checked(min_length, max_length))
        return (self if wanted == self.length_range else self.changed(length_range=wanted)).required()

    def in_split(self, split: str) -> Self:
        """Only the puzzles on `"train"`, `"val"` or `"test"` boards, or on `"all"`."""
        split = checks.choice("split", split, (*SPLITS, ALL))
        return self if split == ALL else self.on_boards(Boards((split,)))

    def on_boards(self, boards: Boards) -> Self:
        old = self.allowed_boards
        splits = tuple(split for split in old.splits if split in boards.splits)
        return self.changed(allowed_boards=Boards(splits, old.left_out | boards.left_out)).required()

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> Self:
        """This source under other rules. None leaves a rule as it is."""
        old = self.changed_rules
        rules = barriers or old[0], old[1] if must_turn is None else must_turn
        return self if rules == old else self.changed(changed_rules=rules)

    def take(self, count: int | None = None, seed: int | None = 0) -> "PuzzleList":
        """The first `count` puzzles of a seed, which an environment with that seed plays; or of a list."""
        from ricochet_env.puzzles.lists import PuzzleList  # It is a kind of source itself.

        entries = list(
            self.stream(None if count is None else checks.integer("count", count, 0, MAX_SAMPLES), seed)
        )
        return PuzzleList(entries.__iter__, self.origin, (self.rows, self.cols, self.robots))

    def sample(
        self,
        count: int,
        seed: int | None = 0,
        *,
        min_length: int | None = None,
        max_length: int | None = None,
    ) -> list[Puzzle]:
        """`take` in a length range, as a plain list."""
        return list(self.within(min_length, max_length).take(count, seed))

    def train_and_val(self, count: int = 500) -> "tuple[Source, Source]":
        """Two sources that share no board, unless there is only one. The second has about `count` puzzles."""
        rest, held_out = self.take(10 * count, HELD_OUT_SEED).train_and_val()
        if rest.known_boards() & held_out.known_boards():
            return self, held_out
        return self.on_boards(Boards(left_out=held_out.known_boards())), held_out

    def stream(self, count: int | None, seed: int | None) -> Iterator[Entry]:
        """What `take` gives, one by one."""
        if count is None:
            raise RicochetError("count: these puzzles never run out, so say how many to take")
        key = self.key(seed)
        for first in range(0, count, CHUNK):
            drawn = self.draw(key + np.arange(first, min(first + CHUNK, count), dtype=np.uint64))
            stored = self.known_lengths(drawn.batch) is not None
            yield from map(Entry, drawn.puzzles(), drawn.lengths.tolist(), itertools.repeat(stored))

    def key(self, seed: int | None) -> np.uint64:
        """The ticket of a seed's first puzzle. The others count on from it."""
        return seed_key(seed, "source")

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        """Optimal lengths that take no search: -1 if unsolvable, -2 if not known. None if none ever is."""
        return None

    def known_boards(self) -> frozenset[int] | None:
        """The keys of all its boards, if they can be listed."""
        return None

    def trial(self) -> "PuzzleList":
        """Some unchecked puzzles that show what it is like; or all of a list."""
        return self.changed(check=False, length_range=ANY_LENGTH).take(_TRIAL_PUZZLES, HELD_OUT_SEED)

    def splits(self) -> list[str]:
        """Those that its boards are in, as far as a trial shows."""
        found = set(splits_of(self.trial().drawn.batch))
        return [split for split in SPLITS if split in found]

    def fingerprint(self) -> str:
        """Tells its puzzles from others, however they were named."""
        first, again = (self.take(8).fingerprint() for _ in range(2))
        return first if first == again else "unseeded"  # A function may take its chances from elsewhere.

    def longest(self) -> int:
        """The greatest optimal length to reckon with."""
        return min(2 * (self.length_range.min_length or 0), self.length_range.longest)

    def changed(self, **attributes: Any) -> Self:
        vars(self).setdefault("_examples", {})  # All its copies share them.
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **attributes)
        return copy

    def required(self) -> Self:
        """Itself; but it raises unless it has a puzzle. No seed has a say in that."""
        if self.filters:
            self._example()
        return self

    @property
    def filters(self) -> bool:
        """Whether it turns some proposals down."""
        return self.check or self.length_range.filters or self.allowed_boards != ANY_BOARD

    def draw(self, tickets: np.ndarray, threads: int = 1, *, or_example: bool = False) -> Drawn:
        """For each ticket, a puzzle that passes the check and is in the range."""
        if not self.filters:
            return self._proposals(tickets)
        return self.seek(tickets, _scattered, threads, or_example=or_example)[0]

    def seek(
        self, tickets: np.ndarray, retry: Retry, threads: int = 1, *, or_example: bool = False
    ) -> tuple[Drawn, np.ndarray]:
        """For each ticket, its first try that passes, and how many tries that took.

        A ticket that misses ten times as often as the probe may raises, or gets the probe's puzzle.
        """
        example = self._example()
        rows, parts, used = self._search(tickets, retry, 10 * self._tries, threads)
        if len(rows) < len(tickets):
            if not or_example:
                raise self._too_rare(int(used.max()))
            missed = np.setdiff1d(np.arange(len(tickets)), rows)
            rows, parts = np.concatenate([rows, missed]), [*parts, example.take(np.zeros(len(missed), int))]
        return parts[0] if len(parts) == 1 else Drawn.join(parts).take(np.argsort(rows)), used

    @property
    def _tries(self) -> int:
        """A source is refused if this many fixed proposals hold no puzzle that will do."""
        return _PROBE_TRIES * 256 // max(256, self.rows * self.cols)

    @property
    def _least_width(self) -> int:
        """How many tries a ticket gets in its first round."""
        return 1

    def _example(self) -> Drawn:
        examples = vars(self).setdefault("_examples", {})
        wanted = self.length_range, self.allowed_boards, self.changed_rules, self.effort, self.keeps_unproved
        if wanted not in examples:
            _, parts, used = self._search(np.array([seed_key(0, "probe")]), _scattered, self._tries, 1)
            if not parts:
                raise self._too_rare(int(used[0]))
            examples[wanted] = parts[0]
        return examples[wanted]

    def _too_rare(self, tries: int) -> RicochetError:
        where = "" if self.allowed_boards == ANY_BOARD else f" on {self.allowed_boards}"
        if not (self.check or self.length_range.filters):
            return RicochetError(f"split: none of {tries:,} puzzles was{where}")
        goal = "to have such an optimal length" if self.length_range.filters else "solvable"
        return RicochetError(
            f"{str(self.length_range) or 'check'}: none of {tries:,} puzzles was proved {goal}{where}, "
            f"within an effort of {self.effort:,} search steps. {self.hint}"
        )

    def _search(
        self, tickets: np.ndarray, retry: Retry, patience: int, threads: int
    ) -> tuple[np.ndarray, list[Drawn], np.ndarray]:
        """Propose until a puzzle will do: the rows that got one, their puzzles, and each row's tries."""
        seeking, left = np.arange(len(tickets)), np.full(len(tickets), patience)
        rows, parts, used, tried = [seeking[:0]], [], np.zeros(len(tickets), np.uint64), 0
        while len(seeking):
            # Growing rounds keep the calls few, and waste few solves beyond the first hit.
            width = min(self._least_width + tried // 3, _MOST_TRIES_AT_ONCE)
            tries = retry(tickets[seeking, None], np.arange(tried, tried + width, dtype=np.uint64))
            drawn, passed, gave_up = self._sift(self._proposals(tries.ravel()), threads)
            passed = passed.reshape(-1, width)
            lucky, left = passed.any(axis=1), left - width
            if gave_up.any():
                left -= _TRIES_PER_GIVING_UP * gave_up.reshape(-1, width).sum(axis=1)
                self._pass_over((gave_up.reshape(-1, width) & (passed.cumsum(axis=1) == 0)).sum())
            used[seeking] = tried + width
            if lucky.any():
                first = passed[lucky].argmax(axis=1)
                rows.append(seeking[lucky])
                parts.append(drawn.take(np.flatnonzero(lucky) * width + first))
                used[rows[-1]] = tried + first + 1
            goes_on = ~lucky & (left > 0)
            seeking, left, tried = seeking[goes_on], left[goes_on], tried + width
        return np.concatenate(rows), parts, used

    def _sift(self, drawn: Drawn, threads: int) -> tuple[Drawn, np.ndarray, np.ndarray]:
        """The puzzles with their lengths, which of them pass, and on which the solver gave up."""
        wanted, passed = self.length_range, self._hopeful(drawn.batch)
        gave_up = np.zeros(len(passed), bool)
        if (self.check or wanted.filters) and passed.any():
            labels = solve_alike(
                drawn.batch if passed.all() else drawn.batch.take(passed),
                wanted.max_length,
                self.effort,
                threads,
            )
            drawn = drawn._replace(lengths=np.full(len(passed), NOT_FOUND))
            drawn.lengths[passed] = labels.length
            gave_up[passed] = (labels.status == LIMIT) & (labels.lower_bound <= wanted.longest)
            passed = wanted.holds(drawn.lengths)
        return drawn, passed | gave_up if self.keeps_unproved else passed, gave_up

    def _pass_over(self, count: Any) -> None:
        if self.passed_over is not None:
            self.passed_over.append(int(count))

    def _hopeful(self, batch: Batch) -> np.ndarray:
        """Which puzzles are worth a search."""
        return (
            np.ones(batch.size, bool) if self.allowed_boards == ANY_BOARD else self.allowed_boards.hold(batch)
        )

    def _proposals(self, tickets: np.ndarray) -> Drawn:
        """Checked, and under the changed rules."""
        drawn = self.propose(tickets)
        if not isinstance(drawn, Drawn) or {len(drawn.lengths), len(drawn.boards)} != {len(tickets)}:
            raise RicochetError("propose: expected a puzzle for each ticket, as Drawn.of(puzzles) gives")
        grids, states = batch = check_batch(drawn.batch)
        if batch.size != len(tickets):
            raise RicochetError(f"propose: got {batch.size} puzzles for {len(tickets)} tickets")
        rows, cols, robots = extent_of(states)
        if rows > self.rows or cols > self.cols or robots > self.robots:
            raise RicochetError(
                f"puzzles: got up to {robots} robots on {rows}×{cols}, but expected at most {self.robots} on "
                f"{self.rows}×{self.cols}; say so with FunctionSource(function, size=..., robots=...)"
            )
        if self.changed_rules == (None, None):
            return drawn._replace(batch=batch)
        states, (barriers, must_turn) = states.copy(), self.changed_rules
        if barriers is not None:
            states["barriers_stop"] = barriers == "stop"
        if must_turn is not None:
            states["must_turn"] = must_turn
            states["axes"] *= must_turn
        return Drawn(Batch(grids, states), np.full(len(states), NOT_FOUND), drawn.boards)


class SplitSource(Source):
    """A source that makes its boards for one split, and could as well make them for another."""

    split: str | None
    """None for all three."""

    @abc.abstractmethod
    def in_split(self, split: str) -> Self:
        """The same kind of puzzles, on the boards of another split."""

    def splits(self) -> list[str]:
        return [split for split in self.allowed_boards.splits if self.split in (None, split)]

    def train_and_val(self, count: int = 500) -> tuple[Source, Source]:
        if self.split is None:
            return self.on_boards(Boards(("train", "test"))), self.in_split("val")
        return self, self.in_split("train" if self.split == "val" else "val")
