"""The floor and the ceiling: random play, and the solver."""

import random
from collections.abc import Callable, Iterator, Mapping

from ricochet_agents.players.agent import MAX_MOVES, Agent, NoMoveError
from ricochet_agents.players.position import Position
from ricochet_env.rules import Move, Puzzle, checks
from ricochet_env.solver import solve

SOLVER_TIMEOUT = 60.0
_MOMENT = 1_000_000  # search steps


class RandomAgent(Agent):
    """Plays a legal move, each with the same chance."""

    name = "random"

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(checks.integer("seed", seed, 0))

    def act(self, puzzle: Puzzle) -> Move:
        if legal := puzzle.legal_moves():
            return self._random.choice(legal)
        raise NoMoveError("no move is legal")

    def moves(self, puzzle: Puzzle, max_moves: int) -> Iterator[Move]:
        position = Position(puzzle)
        while legal := position.legal_moves():
            move = self._random.choice(legal)
            yield move
            position.play(move)

    def probabilities(self, puzzle: Puzzle) -> dict[Move, float]:
        legal = puzzle.legal_moves()
        return {move: 1 / len(legal) for move in legal}


class OptimalAgent(Agent):
    """Plays the solver's solution. It gives up if there is none within the moves and seconds allowed."""

    name = "optimal"

    def __init__(self, timeout: float | None = SOLVER_TIMEOUT) -> None:
        self.timeout = timeout
        self.stored_plans: Mapping[Puzzle, Callable[[], list[Move]]] = {}
        """What it plays where the solver needs more than a moment."""

    def moves(self, puzzle: Puzzle, max_moves: int = MAX_MOVES) -> list[Move]:
        if (stored := self.stored_plans.get(puzzle)) is None:
            return solve(puzzle, max_moves, self.timeout).moves
        return solve(puzzle, max_moves, effort=_MOMENT).moves or stored()

    def probabilities(self, puzzle: Puzzle) -> dict[Move, float]:
        return dict.fromkeys(self.moves(puzzle)[:1], 1.0)

    def warm_up(self, puzzle: Puzzle) -> None:
        solve(puzzle, 1)
