"""What there is to draw, whatever the medium."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, TypeAlias

from ricochet_env.rules import Board, Cell, Goal, Move, Puzzle, PuzzleError, Rules
from ricochet_env.rules.errors import brief


class SolutionLike(Protocol):
    @property
    def puzzle(self) -> Puzzle: ...

    @property
    def moves(self) -> Iterable[Move]: ...


Subject: TypeAlias = Board | Puzzle | SolutionLike
Moves: TypeAlias = Iterable[Move | str | int]


class Step(NamedTuple):
    move: Move
    path: list[Cell]
    after: Puzzle


class Scene(NamedTuple):
    board: Board
    puzzle: Puzzle | None = None
    steps: tuple[Step, ...] = ()
    verdict: str = ""
    """What the moves or the solver achieved, in a few words."""
    first_number: int = 1
    """The number that the first step is shown with."""


def scene_of(subject: Subject, moves: Moves | None = None) -> Scene:
    """Replay the moves. A solution brings its own, unless others are given."""
    if not isinstance(moves, Iterable | None):
        raise PuzzleError(f"moves: expected a list of moves, got {brief(moves)}")
    given: list[Move | str | int] = []
    if moves is not None:
        given += moves.split() if isinstance(moves, str) else list(moves)
    if isinstance(subject, Board):
        if given:
            raise PuzzleError("moves: a board has no robots to move; pass a puzzle")
        return Scene(subject)
    if isinstance(subject, Puzzle):
        puzzle = subject
    elif isinstance(getattr(subject, "puzzle", None), Puzzle) and hasattr(subject, "moves"):
        puzzle, given = subject.puzzle, given or [*subject.moves]
    else:
        raise PuzzleError(f"expected a Board, a Puzzle or a Solution to draw, got {brief(subject)}")
    steps, now = [], puzzle
    for move in given:
        path, now = now.path(move), now.play(move)
        named = Move.parse(move) if isinstance(move, Move | str) else now.actions[move]
        steps.append(Step(named, path, now))
    if steps:
        verdict = f"solved in {count_moves(len(steps))}" if now.solved else count_moves(len(steps))
    else:
        status = getattr(subject, "status", "")
        verdict = {"unsolvable": "unsolvable", "limit": "no solution found"}.get(status, "")
    return Scene(puzzle.board, puzzle, tuple(steps), verdict)


def count_moves(count: int) -> str:
    return f"{count} move{'s' * (count != 1)}"


def describe_goal(goal: Goal) -> str:
    return f"{goal.robot} robot to {goal.cell}"


def describe_rules(rules: Rules) -> list[str]:
    """The rules that differ from the default."""
    return ["must turn"] * rules.must_turn + ["barriers stop"] * (rules.barriers == "stop")


def initial(color: str) -> str:
    """The letter that stands for a colour where colours cannot be seen."""
    return "*" if color == "any" else color[0]
