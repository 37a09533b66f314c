"""Scoring a reply by playing it."""

import functools
from typing import Any, NamedTuple

from ricochet_env.language.notation import ReplyError
from ricochet_env.language.replies import read_reply
from ricochet_env.puzzles.ranges import moves_allowed
from ricochet_env.rules import IllegalMoveError, Move, Puzzle, PuzzleError, checks, pack
from ricochet_env.rules.errors import brief
from ricochet_env.solver import solve_batch

EFFORT = 30_000_000
"""The search steps that finding an optimum may take."""


class Score(NamedTuple):
    """What a reply is worth."""

    solved: bool
    optimal: bool
    """Whether it is solved in the fewest moves."""
    moves: list[Move]
    """As they were read, legal or not. Empty if the answer could not be read."""
    reward: float
    """0 unless it is solved, and then the optimal length divided by the number of moves."""
    error: str | None
    """Why it is not solved."""


def score(
    puzzle: Puzzle,
    reply: Any,
    *,
    length: int | None = None,
    max_moves: int | None = None,
    thinks: bool = False,
    bare: bool = False,
) -> Score:
    """Play the last `<answer>` of a reply. No reply raises an error, whatever it holds.

    Args:
        puzzle: The puzzle that was asked.
        reply: The model's text.
        length: The optimal length, if it is known. Otherwise the solver finds it once a reply has solved
            the puzzle. Should that take over 30 million steps, its lower bound stands in, which underpays.
        max_moves: A longer answer fails. By default 40, or twice an optimum of 40 or more, as in `evaluate`.
        thinks: Whether the chat template opens `<think>`, so that a reply begins inside its reasoning.
        bare: Whether an answer without tags will do.
    """
    if not isinstance(puzzle, Puzzle):
        raise PuzzleError(f"puzzle: expected a Puzzle, got {brief(puzzle)}")
    length = None if length is None else checks.integer("length", length, 0)
    max_moves = None if max_moves is None else checks.integer("max_moves", max_moves, 1)
    try:
        moves = read_reply(reply, puzzle, bare=bare, thinks=thinks)
    except ReplyError as error:
        return Score(False, False, [], 0.0, str(error))
    positions, illegal = replay(puzzle, moves)
    if illegal:
        return Score(False, False, moves, 0.0, f"move {len(positions)}: {illegal}")
    position = positions[-1]
    if not position.solved:
        return Score(False, False, moves, 0.0, _why_unsolved(position) if moves else "the answer is empty")
    if length is None or length > len(moves):  # A length that a reply beats was wrong.
        length = _least_length(puzzle)
    if len(moves) > (limit := max_moves or moves_allowed(length)):
        return Score(False, False, moves, 0.0, f"the answer has more than {limit} moves")
    return Score(True, length == len(moves), moves, length / len(moves) if moves else 1.0, None)


def replay(puzzle: Puzzle, moves: list[Move]) -> tuple[list[Puzzle], str | None]:
    """The start and the position after each move, up to the first illegal one; and why that is illegal."""
    positions = [puzzle]
    try:
        for move in moves:
            positions.append(positions[-1].play(move))
    except IllegalMoveError as error:
        return positions, str(error)
    return positions, None


@functools.lru_cache(4096)
def _least_length(puzzle: Puzzle) -> int:
    """The optimum, or else a lower bound."""
    return int(solve_batch(pack([puzzle]), effort=EFFORT).lower_bound[0])


def _why_unsolved(position: Puzzle) -> str:
    finisher, goal = position.goal
    if any(cell == goal and finisher in (name, "any") for name, cell in position.robots.items()):
        return "the robot on the goal has not moved both vertically and horizontally"
    if finisher == "any":
        return f"no robot ends on the goal {goal}"
    return f"{finisher} ends on {position.robots[finisher]}, not on the goal {goal}"
