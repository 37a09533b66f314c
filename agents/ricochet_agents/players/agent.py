"""What every agent can do."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

from ricochet_agents.players.position import Position
from ricochet_agents.signatures import required_by
from ricochet_env.rules import MOVES, Move, Puzzle, RicochetError, checks

MAX_MOVES = 40
MOST_MOVES = 10_000

_MOVES = frozenset(MOVES)


class NoMoveError(RicochetError):
    """An agent was asked for a move and has none."""


class CountedLine(list[Move]):
    """Moves, with the states that were scored for them: in all, and until they were found."""

    def __init__(self, moves: Iterable[Move], nodes: int, found_after: int) -> None:
        super().__init__(moves)
        self.nodes, self.found_after = nodes, found_after


class WholeLine:
    """Moves that are judged where they end, even if they pass the goal. Reading them may raise."""

    def __init__(self, read: Callable[[], list[Move]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[Move]:
        return iter(self._read())


class Agent:
    """A player. A subclass defines `act`, or `moves` if it thinks of a whole line at once.

    One that remembers things between calls of `act` can define `reset()`, to hear that an episode starts.
    """

    name = "agent"
    batch_size = 1
    """How many puzzles `moves_for_many` likes to get at once."""
    scores_children = False
    """Whether it has scored the state after each move, in order to choose one."""

    def act(self, puzzle: Puzzle) -> Move:
        """The move to play now."""
        if type(self).moves is Agent.moves:
            raise NotImplementedError(f"{type(self).__name__} must define act or moves")
        for move in self.moves(puzzle, MAX_MOVES):
            return to_move(puzzle, move)
        reason = ": the puzzle is solved" if puzzle.solved else ""
        raise NoMoveError(f"{self.name} has no move{reason}")

    def plan(self, puzzle: Puzzle, max_moves: int = MAX_MOVES) -> list[Move]:
        """The moves that it plays, until the puzzle is solved, it gives up or `max_moves` are used."""
        checks.integer("max_moves", max_moves, 1, MOST_MOVES)
        return (
            [] if puzzle.solved else list(referee(Position(puzzle), self.moves(puzzle, max_moves), max_moves))
        )

    def moves(self, puzzle: Puzzle, max_moves: int) -> Iterable[Move]:
        """Its line of play. The caller takes only as much as it needs, and checks each move."""
        start_episode(self, puzzle)
        position = Position(puzzle)
        with contextlib.suppress(NoMoveError):
            while position.legal_moves():
                move = to_move(puzzle, self.act(puzzle))
                yield move
                position.play(move)
                puzzle = position.puzzle

    def moves_for_many(self, puzzles: Sequence[Puzzle], max_moves: int) -> Sequence[Iterable[Move]]:
        """`moves` for each puzzle. An agent that is quicker on batches overrides this."""
        return [self.moves(puzzle, max_moves) for puzzle in puzzles]

    def warm_up(self, puzzle: Puzzle) -> None:
        """Called once before the clock starts, to compile or load whatever is needed."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def start_episode(player: Any, puzzle: Puzzle) -> None:
    """Call the player's `reset()` or `reset(puzzle)`, if it has one."""
    if callable(reset := getattr(player, "reset", None)):
        wanted = required_by(reset)
        if wanted == ["puzzle"]:
            reset(puzzle=puzzle)
        elif not wanted:
            reset()


def referee(position: Position, moves: Iterable[Any], max_moves: int) -> Iterator[Move]:
    """Play the moves of a line up to its first solved state. Raises at an illegal one."""
    is_whole, moves = isinstance(moves, WholeLine), iter(moves)
    for given in itertools.islice(moves, max_moves):
        move = to_move(position.start, given)
        position.play(move)
        yield move
        if position.solved and not is_whole:
            return
    if is_whole and next(moves, None):
        raise RicochetError(f"the answer has more than {max_moves} moves")


def to_move(puzzle: Puzzle, move: Any) -> Move:
    """A `Move` from a `Move`, from `"red:N"`, or from an action number, which may be a tensor."""
    if type(move) is Move and move in _MOVES:
        return move
    if hasattr(move, "item") and all(side == 1 for side in getattr(move, "shape", ())):
        move = move.item()
    if isinstance(move, Integral):
        return puzzle.actions[checks.integer("action", move, 0, len(puzzle.actions) - 1)]
    return Move.parse(move)
