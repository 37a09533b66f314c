"""Endless supplies of puzzles: what `puzzles=` asks of a generator, a sweep or a user's function."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ricochet_env.generation.ranges import ANY_LENGTH, NOT_FOUND, LengthRange, solve_alike
from ricochet_env.rules import Batch, Board, Puzzle, RicochetError, check_batch, checks, pack
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.packing import puzzle_of
from ricochet_env.rules.state import ABSENT
from ricochet_env.solver import LIMIT, OPTIMAL

DEFAULT_EFFORT = 1_000_000
MAX_SAMPLES = 10_000_000
PROBE_TRIES = 10_000
"""A source is refused if this many fixed proposals hold no puzzle that will do. Large boards get fewer."""

_TRIES_PER_GIVING_UP = 200  # A search that runs out of effort takes about as long as this many others.
_CHUNK = 1024


class Drawn(NamedTuple):
    """Some puzzles of a source."""

    batch: Batch
    lengths: np.ndarray
    """int64 (puzzles,): each optimal length, or -2 where it is not known."""
    boards: np.ndarray
    """object (puzzles,): each `Board`, or None where its grid says all there is to say."""

    @staticmethod
    def of(puzzles: Sequence[Puzzle]) -> "Drawn":
        boards = np.fromiter((puzzle.board for puzzle in puzzles), object, len(puzzles))
        return Drawn(pack(puzzles), np.full(len(puzzles), NOT_FOUND), boards)

    def take(self, rows: np.ndarray) -> "Drawn":
        return Drawn(self.batch.take(rows), self.lengths[rows], self.boards[rows])

    def puzzles(self) -> list[Puzzle]:
        """Each one whose length is known has it in its metadata."""
        found = []
        for state, length, board in zip(self.batch.states, self.lengths.tolist(), self.boards, strict=True):
            rows, cols = int(state["rows"]), int(state["cols"])
            grid = self.batch.grids[state["board"], : rows * cols]
            puzzle = puzzle_of(state, board or Board(rows, cols, grid.tobytes()))
            found.append(puzzle if length < 0 else puzzle.replace(metadata={"length": length}))
        return found


class Source(abc.ABC):
    """An endless, seeded supply of puzzles. A subclass sets `rows`, `cols` and `robots`, and has `propose`.

    Each puzzle depends on its *ticket* alone, a uint64, so it is the same in any batch or process.
    """

    rows: int
    """The most rows, columns and robots of any puzzle. An environment's spaces follow from them."""
    cols: int
    robots: int
    check: bool = False
    """Whether to keep only puzzles that are proved solvable."""
    effort: int = DEFAULT_EFFORT
    """The search steps that such a proof, or finding a length for a length range, may take."""

    @abc.abstractmethod
    def propose(self, tickets: np.ndarray) -> Drawn:
        """A puzzle for each ticket."""

    def sample(
        self,
        count: int,
        seed: int | None = 0,
        *,
        min_length: int | None = None,
        max_length: int | None = None,
    ) -> list[Puzzle]:
        """The first `count` puzzles of a seed: those that an environment with that seed plays."""
        count = checks.integer("count", count, 0, MAX_SAMPLES)
        return self.numbered(range(count), self.key(seed), LengthRange.checked(min_length, max_length))

    def numbered(self, numbers: range, key: np.uint64, wanted: LengthRange) -> list[Puzzle]:
        """Some puzzles of the stream that a `key` names."""
        self.require(wanted)
        puzzles = []
        for first in range(numbers.start, numbers.stop, _CHUNK):
            tickets = key + np.arange(first, min(first + _CHUNK, numbers.stop), dtype=np.uint64)
            puzzles += self.draw(tickets, wanted).puzzles()
        return puzzles

    def key(self, seed: int | None) -> np.uint64:
        """The ticket of a seed's first puzzle. The others count on from it."""
        return seed_key(seed, "source")

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> "Source":
        """This source under other rules. None leaves a rule as it is."""
        return self if barriers is None and must_turn is None else _UnderOtherRules(self, barriers, must_turn)

    def known_lengths(self, batch: Batch) -> np.ndarray | None:
        """Optimal lengths that take no search: -1 if unsolvable, -2 if not known. None if none ever is."""
        return None

    def require(self, wanted: LengthRange = ANY_LENGTH) -> None:
        """Raise unless puzzles in the range can be had. No seed has a say in that."""
        if wanted.filters or self.check:
            self._example(wanted)

    def draw(self, tickets: np.ndarray, wanted: LengthRange = ANY_LENGTH, threads: int = 1) -> Drawn:
        """For each ticket, a puzzle that passes the check and is in the range."""
        if not (wanted.filters or self.check):
            return self._checked_proposals(tickets)
        example = self._example(wanted)
        rows, parts, _ = self._search(tickets, wanted, 10 * self._tries, threads)
        missed = np.setdiff1d(np.arange(len(tickets)), rows)
        parts.append(example.take(np.zeros(len(missed), int)))
        batches, lengths, boards = zip(*parts, strict=True)
        joined = Drawn(Batch.join(batches), np.concatenate(lengths), np.concatenate(boards))
        return joined.take(np.argsort(np.concatenate([rows, missed])))

    @property
    def _tries(self) -> int:
        return PROBE_TRIES * 256 // max(256, self.rows * self.cols)

    def _example(self, wanted: LengthRange) -> Drawn:
        examples: dict[LengthRange, Drawn] = vars(self).setdefault("_examples", {})
        if wanted not in examples:
            rows, parts, tried = self._search(np.array([seed_key(0, "probe")]), wanted, self._tries)
            if not len(rows):
                goal = "to have such an optimal length" if wanted.filters else "solvable"
                raise RicochetError(
                    f"{wanted if wanted.filters else 'check'}: none of {tried:,} puzzles was proved {goal} "
                    f"within an effort of {self.effort:,} search steps; change the puzzles, the range or "
                    "the effort. For long puzzles, see sweep and mine"
                )
            examples[wanted] = parts[0]
        return examples[wanted]

    def _search(
        self, tickets: np.ndarray, wanted: LengthRange, tries: int, threads: int = 1
    ) -> tuple[np.ndarray, list[Drawn], int]:
        """Propose until a puzzle will do: the rows that got one, their puzzles, and the rounds it took."""
        seeking, patience = np.arange(len(tickets)), np.full(len(tickets), tries)
        rows, parts, rounds = [seeking[:0]], [], 0
        while len(seeking):
            again = scramble(tickets[seeking]) + np.uint64(rounds)
            drawn = self._checked_proposals(again if rounds else tickets)
            labels = solve_alike(drawn.batch, wanted.max_length, self.effort, threads)
            lengths = np.where(labels.status == OPTIMAL, labels.length, NOT_FOUND).astype(np.int64)
            if (hits := wanted.holds(lengths)).any():
                rows.append(seeking[hits])
                parts.append(drawn._replace(lengths=lengths).take(hits))
            gave_up = (labels.status == LIMIT) & (labels.length <= wanted.longest)
            patience[seeking] -= np.where(gave_up, _TRIES_PER_GIVING_UP, 1)
            seeking, rounds = seeking[~hits & (patience[seeking] > 0)], rounds + 1
        return np.concatenate(rows), parts, rounds

    def _checked_proposals(self, tickets: np.ndarray) -> Drawn:
        drawn = self.propose(tickets)
        if not isinstance(drawn, Drawn) or {len(drawn.lengths), len(drawn.boards)} != {len(tickets)}:
            raise RicochetError("propose: expected a puzzle for each ticket, as Drawn.of(puzzles) gives")
        batch = check_batch(drawn.batch)
        if batch.size != len(tickets):
            raise RicochetError(f"propose: got {batch.size} puzzles for {len(tickets)} tickets")
        rows, cols, robots = extent_of(batch.states)
        if rows > self.rows or cols > self.cols or robots > self.robots:
            raise RicochetError(
                f"puzzles: got up to {robots} robots on {rows}×{cols}, but expected at most {self.robots} on "
                f"{self.rows}×{self.cols}; say so with FunctionSource(function, size=..., robots=...)"
            )
        return drawn._replace(batch=batch)


class _UnderOtherRules(Source):
    def __init__(self, source: Source, barriers: str | None, must_turn: bool | None) -> None:
        self.rows, self.cols, self.robots = source.rows, source.cols, source.robots
        self.check, self.effort = source.check, source.effort
        self._source, self._barriers, self._must_turn = source, barriers, must_turn

    def propose(self, tickets: np.ndarray) -> Drawn:
        (grids, states), _, boards = self._source._checked_proposals(tickets)
        states = states.copy()
        if self._barriers is not None:
            states["barriers_stop"] = self._barriers == "stop"
        if self._must_turn is not None:
            states["must_turn"] = self._must_turn
            states["axes"] *= self._must_turn
        return Drawn(Batch(grids, states), np.full(len(states), NOT_FOUND), boards)


def extent_of(states: np.ndarray) -> tuple[int, int, int]:
    """The most rows, columns and robots of any of the states."""
    robots = (states["cells"] != ABSENT).sum(axis=1)
    return int(states["rows"].max(initial=0)), int(states["cols"].max(initial=0)), int(robots.max(initial=0))
