"""A user's function and a sweep, each as a source."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ricochet_env.generation.ranges import ANY_LENGTH, LengthRange
from ricochet_env.generation.source import DEFAULT_EFFORT, Drawn, Source, extent_of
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
        sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
        self.rows, self.cols = (checks.integer("size", side, 2, MAX_SIDE) for side in sides)
        self.robots = checks.integer("robots", robots, 1, MAX_ROBOTS)

    def propose(self, tickets: np.ndarray) -> Drawn:
        made = (self.function(np.random.default_rng(ticket)) for ticket in tickets.tolist())
        return Drawn.of([_as_puzzle(each) for each in made])


class SweepSource(Source):
    """Draws evenly from a sweep's positions in the range. Solved ones take `max_length=0`."""

    def __init__(self, swept: Sweep, barriers: str | None = None) -> None:
        puzzle = swept.puzzle
        self.rows, self.cols, self.robots = puzzle.board.rows, puzzle.board.cols, len(puzzle.robots)
        self._swept, self._grids = swept, pack([puzzle]).grids
        self._barriers = barriers or puzzle.rules.barriers

    def propose(self, tickets: np.ndarray) -> Drawn:
        return self.draw(tickets)

    def require(self, wanted: LengthRange = ANY_LENGTH) -> None:
        self.draw(np.empty(0, np.uint64), wanted)

    def draw(self, tickets: np.ndarray, wanted: LengthRange = ANY_LENGTH, threads: int = 1) -> Drawn:
        shortest = wanted.min_length or min(1, wanted.longest)
        try:
            states, lengths = self._swept.between(shortest, wanted.longest, scramble(tickets))
        except RicochetError as error:
            raise RicochetError(f"{wanted if wanted.filters else 'puzzles'}: {error}") from None
        states["barriers_stop"] = self._barriers == "stop"
        return Drawn(Batch(self._grids, states), lengths, np.full(len(states), self._swept.puzzle.board))

    def with_rules(self, barriers: str | None, must_turn: bool | None) -> Source:
        if must_turn:
            raise RicochetError("must_turn: a sweep's lengths are for the game without this rule")
        return SweepSource(self._swept, barriers or self._barriers)

    def known_lengths(self, batch: Batch) -> np.ndarray:
        return self._swept.look_up(batch)


def _as_puzzle(made: Any) -> Puzzle:
    if not isinstance(made, Puzzle | Mapping):
        raise RicochetError(f"puzzles: the function must return a Puzzle, but returned {brief(made)}")
    return made if isinstance(made, Puzzle) else Puzzle.from_dict(made)
