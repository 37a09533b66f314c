"""What a computer player is, and the bots that use the solver."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ricochet_env.rules import MOVES, Move, Puzzle, RicochetError, pack
from ricochet_env.rules.errors import brief
from ricochet_env.solver import OPTIMAL, UNSOLVABLE, solve_batch
from ricochet_env.table.settings import positive

# Search steps: some seconds at worst. Unlike a timeout, it gives the same match on every machine.
_EFFORT = 50_000_000


class Idea(NamedTuple):
    seconds: float
    """Thinking time since the chip was turned over."""
    plan: Sequence[Move] | None
    """None if that time brought nothing."""


class Player(Protocol):
    def think(self, puzzle: Puzzle, rng: np.random.Generator) -> Iterator[Idea]:
        """Ideas in order of time. The next is asked for only once the last one's time has come."""


def round_puzzles(puzzle: Puzzle) -> list[Puzzle]:
    """Unsolved puzzles whose solutions, taken together, are those of a round.

    That is the round's own puzzle, unless a robot begins on the goal and has to leave and come back.
    Then it has to set off along one axis or the other, and `must_turn` can ask for each.
    """
    if not puzzle.solved:
        return [puzzle]
    resident = next(name for name, cell in puzzle.robots.items() if cell == puzzle.goal.cell)
    rules, free = puzzle.rules._replace(must_turn=True), dict.fromkeys(puzzle.robots, "both")
    return [puzzle.replace(rules=rules, axes_used=free | {resident: a}) for a in ("vertical", "horizontal")]


@functools.lru_cache(maxsize=256)
def shortest_plan(puzzle: Puzzle) -> tuple[Move, ...] | None:
    """A shortest demonstration, or None if there is none or it would take the solver long to find."""
    labels = solve_batch(pack(round_puzzles(puzzle)), effort=_EFFORT)
    # A search that gave up counts with its lower bound, so it wins only if it might hold a shorter plan.
    rows = np.flatnonzero(labels.status != UNSOLVABLE)
    row = min(rows, key=lambda row: (labels.length[row], labels.status[row] != OPTIMAL), default=None)
    if row is None or labels.status[row] != OPTIMAL:
        return None
    return tuple(MOVES[code] for code in labels.moves[row, : labels.length[row]])


@dataclass(frozen=True)
class SolverBot:
    """Finds the optimum of length n after `seconds × growth ** n`, times a log-normal factor."""

    seconds: float
    growth: float
    spread: float = 1
    """The standard deviation of that factor's logarithm."""

    def __post_init__(self) -> None:
        positive("seconds", self.seconds)
        if positive("growth", self.growth) < 1:
            raise RicochetError(f"growth: expected at least 1, got {brief(self.growth)}")
        if self.spread != 0:
            positive("spread", self.spread)

    def think(self, puzzle: Puzzle, rng: np.random.Generator) -> Iterator[Idea]:
        if plan := shortest_plan(puzzle):
            with np.errstate(over="ignore"):
                typical = self.seconds * np.float64(self.growth) ** len(plan)
            yield Idea(float(typical * rng.lognormal(0, self.spread)), plan)


STRENGTHS = {
    "novice": SolverBot(8, 1.55),
    "amateur": SolverBot(5, 1.45),
    "expert": SolverBot(3, 1.4),
    "master": SolverBot(2, 1.3),
}
