"""What the solver and an agent make of each move in a position."""

import os
from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from ricochet_env.rules import Move, Puzzle, RicochetError
from ricochet_env.rules.errors import brief
from ricochet_env.solver import Solution, solve, solve_many


@runtime_checkable
class Agent(Protocol):
    def probabilities(self, puzzle: Puzzle) -> Mapping[Move, float]: ...


class Verdict(NamedTuple):
    kind: str
    """optimal, worse or dead; where the solver gave up, bounded or unknown."""
    text: str


class Analysis(NamedTuple):
    solution: Solution
    verdicts: dict[Move, Verdict]
    """For every legal move, unless the position is solved."""

    @property
    def open_moves(self) -> int:
        """How many moves the solver gave up on."""
        return sum(verdict.kind in ("bounded", "unknown") for verdict in self.verdicts.values())


def analyse(puzzle: Puzzle, timeout: float | None) -> Analysis:
    """The position gets `timeout` seconds, and its moves share as much again."""
    solution = solve(puzzle, timeout=timeout)
    moves = [] if puzzle.solved else puzzle.legal_moves()
    if solution.status == "unsolvable" or not moves:
        return Analysis(solution, dict.fromkeys(moves, Verdict("dead", "dead end")))
    share = None if timeout is None else timeout / len(moves)
    afters = solve_many([puzzle.play(move) for move in moves], timeout=share)
    verdicts = {move: _judge(solution, move, after) for move, after in zip(moves, afters, strict=True)}
    return Analysis(solution, verdicts)


def _judge(now: Solution, move: Move, after: Solution) -> Verdict:
    if after.status == "unsolvable":
        return Verdict("dead", "dead end")
    if now.length is None:
        return Verdict("unknown", "unknown")
    if move == now.moves[0] or after.length == now.length - 1:
        return Verdict("optimal", "optimal")
    if after.length is not None:
        return Verdict("worse", f"+{after.length + 1 - now.length}")
    lost = after.lower_bound + 1 - now.length
    return Verdict("bounded", f"≥ +{lost}") if lost > 0 else Verdict("unknown", "unknown")


def open_agent(agent: Agent | str | os.PathLike[str]) -> Agent:
    loaded: object = agent
    if isinstance(agent, str | os.PathLike):
        from ricochet_agents import load_agent  # Only they can load an agent's name.

        loaded = load_agent(agent)
    if not isinstance(loaded, Agent):
        raise RicochetError(f"agent: expected one with probabilities(puzzle), got {brief(agent)}")
    return loaded


def ask(agent: Agent, puzzle: Puzzle) -> dict[Move, float]:
    """The agent's probability for each move. It may name the moves as text, and leave some out."""
    found = {Move.parse(move): float(chance) for move, chance in agent.probabilities(puzzle).items()}
    for move, chance in found.items():
        if not 0 <= chance <= 1.001:
            raise ValueError(f"{chance} is no probability, for {move}")
    return found
