"""A user's function and a sweep, each as a source."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ricochet_env.puzzles.drawn import Drawn, extent_of
from ricochet_env.puzzles.source import DEFAULT_EFFORT, Source
from ricochet_env.puzzles.splits import keys_of, split_of
from ricochet_env.rules import Batch, Puzzle, RicochetError, checks, pack
from ricochet_env.rules.chance import scramble, seed_key
from ricochet_env.rules.errors import brief
from ricochet_env.rules.state import MAX_ROBOTS, MAX_SIDE
from ricochet_env.sweeps import Sweep

_CALLS_TO_MEASURE = 100


class FunctionSource(Source):
    """A function from a NumPy `Generator` to a `Puzzle`. `puzzles=` wraps a bare function in this.

    Args:
        function: It should take all its randomness from its argument.
        size: The most rows and columns, as a pair or one number. Default: the most in 100 trial calls.
        robots: The most robots. Default: likewise.
        check: Whether to call it again until its puzzle is proved solvable.
        effort: The search steps that such a proof may take.
    """

    def __init__(
        self,
        function: Callable[[np.random.Generator], Puzzle],
        size: int | tuple[int, int] | None = None,
        robots: int | None = None,
        *,
        check: bool = False,
        effort: int = DEFAULT_EFFORT,
    ) -> None:
        if not callable(function):
            raise RicochetError(f"function: expected a function, got {brief(function)}")
        self.function = function
        self.check, self.effort = checks.boolean("check", check), checks.integer("effort", effort, 1)
        if size is None or robots is None:
            trial = self.propose(seed_key(0, "extent") + np.arange(_CALLS_TO_MEASURE, dtype=np.uint64))
            most_rows, most_cols, most_robots = extent_of(trial.batch.states)
            size = (most_rows, most_cols) if size is None else size
            robots = most_robots if robots is None else robots
        sides = size if checks.is_list(size) and len(size) == 2 else (size, size)
        self.rows, self.cols = (checks.integer("size", side, 2, MAX_SIDE) for side in sides)
        self.robots = checks.integer("robots", robots, 1, MAX_ROBOTS)

    def propose(self, tickets: np.ndarray) -> Drawn:
        made = (self.function(np.random.default_rng(ticket)) for ticket in tickets.tolist())
        return Drawn.of([_as_puzzle(each) for each in made])


class SweepSource(Source):
    """Draws evenly from a sweep's positions in the range. Solved ones take `max_length=0`."""

    def __init__(self, swept: Sweep) -> None:
        puzzle = swept.puzzle
        self.rows, self.cols, self.robots = puzzle.board.rows, puzzle.board.cols, len(puzzle.robots)
        self.swept, self._batch, self.origin = swept, pack([puzzle]), "a sweep"

    def propose(self, tickets: np.ndarray) -> Drawn:
        puzzle, wanted = self.swept.puzzle, self.length_range
        try:
            states, lengths = self.swept.between(
                wanted.min_length or min(1, wanted.longest), wanted.longest, scramble(tickets)
            )
        except RicochetError as error:
            raise RicochetError(f"{str(wanted) or 'puzzles'}: {error}") from None
        states["barriers_stop"] = (self.changed_rules[0] or puzzle.rules.barriers) == "stop"
        return Drawn(Batch(self._batch.grids, states), lengths, np.full(len(states), puzzle.board))

    def draw(self, tickets: np.ndarray, threads: int = 1, *, or_example: bool = False) -> Drawn:
        return self.propose(tickets)

    def required(self) -> Self:
        if not self.allowed_boards.hold(self._batch)[0]:
            split = split_of(self.swept.puzzle.board)
            raise RicochetError(f"split: this sweep is of a {split} board, not of {self.allowed_boards}")
        self.propose(np.empty(0, np.uint64))
        return self

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> Self:
        if must_turn:
            raise RicochetError("must_turn: a sweep's lengths are for the game without this rule")
        return super().with_rules(barriers, None)

    def train_and_val(self, count: int = 500) -> tuple[Source, Source]:
        return self, self

    def known_boards(self) -> frozenset[int]:
        return frozenset(keys_of([self.swept.puzzle.board]).tolist())

    def longest(self) -> int:
        return self.swept.longest or 0

    def known_lengths(self, batch: Batch) -> np.ndarray:
        return self.swept.look_up(batch)


def _as_puzzle(made: Any) -> Puzzle:
    if not isinstance(made, Puzzle | Mapping):
        raise RicochetError(f"puzzles: the function must return a Puzzle, but returned {brief(made)}")
    return made if isinstance(made, Puzzle) else Puzzle.from_dict(made)
