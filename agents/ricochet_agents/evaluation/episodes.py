"""Playing an agent through puzzles, under a referee."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ricochet_agents.players.agent import Agent, CountedLine, referee
from ricochet_agents.players.language import LanguageAgent, RepliedLine
from ricochet_agents.players.position import Position
from ricochet_env.rules import Move, Puzzle

_LONGEST_MESSAGE = 500


class Episode(NamedTuple):
    """One agent's attempt at one puzzle."""

    solved: bool
    moves: list[Move]
    """The legal moves that it played."""
    seconds: float
    error: str | None = None
    """What it raised, or which of its moves was illegal."""
    nodes: int | None = None
    """The states that its scorer scored. None for an agent that has none."""
    found_after: int | None = None
    """How many of them it took to find these moves."""
    reply: str | None = None
    """A language model's whole reply."""
    failed_calls: int = 0
    """How often its server had to be asked again. They cost it nothing."""


def play_episodes(agent: Agent, puzzles: Sequence[Puzzle], max_moves: int) -> Iterator[Episode]:
    """An episode for each puzzle, in order. The agent sees the positions without their metadata.

    An agent's exception loses its puzzle. A `ConnectionError` is not the agent's failure, and is raised.
    """
    with contextlib.suppress(Exception, SystemExit):  # If it matters, it will happen again in an episode.
        agent.warm_up(_unlabelled(puzzles[0]))
    for first in range(0, len(puzzles), agent.batch_size):
        group = [_unlabelled(puzzle) for puzzle in puzzles[first : first + agent.batch_size]]
        played = iter(_play_group(agent, [puzzle for puzzle in group if not puzzle.solved], max_moves))
        yield from (Episode(True, [], 0.0) if puzzle.solved else next(played) for puzzle in group)


def _unlabelled(puzzle: Puzzle) -> Puzzle:
    return Puzzle.unchecked(puzzle.board, puzzle.goal, puzzle.rules, puzzle.cells, puzzle.axes)


def _play_group(agent: Agent, puzzles: list[Puzzle], max_moves: int) -> list[Episode]:
    if not puzzles:
        return []
    if isinstance(agent, LanguageAgent):  # Until it has a reply, no error is the model's.
        replied = zip(puzzles, agent.moves_for_many(puzzles, max_moves), strict=True)
        return [_play_line(puzzle, line, max_moves) for puzzle, line in replied]
    started = time.perf_counter()
    try:
        lines = list(zip(puzzles, agent.moves_for_many(puzzles, max_moves), strict=True))
    except ConnectionError:
        raise
    except (Exception, SystemExit) as error:
        if len(puzzles) == 1:
            return [Episode(False, [], time.perf_counter() - started, _describe(error))]
        # Only the puzzles that cause the error are lost.
        return [_play_group(agent, [puzzle], max_moves)[0] for puzzle in puzzles]
    shared = time.perf_counter() - started
    episodes = [_play_line(puzzle, line, max_moves) for puzzle, line in lines]
    # A batch's time is shared out by moves played, since each move is one round of scoring.
    weights = [max(1, len(episode.moves)) for episode in episodes]
    return [
        episode._replace(seconds=episode.seconds + shared * weight / sum(weights))
        for episode, weight in zip(episodes, weights, strict=True)
    ]


def _play_line(puzzle: Puzzle, line: Iterable[Move], max_moves: int) -> Episode:
    position, moves, message = Position(puzzle), [], None
    started = time.perf_counter()
    try:
        for move in referee(position, line, max_moves):
            moves.append(move)
    except ConnectionError:
        raise
    except (Exception, SystemExit) as error:
        message = _describe(error)
    seconds = time.perf_counter() - started
    episode = Episode(not message and position.solved, moves, seconds, message)
    if isinstance(line, CountedLine):
        return episode._replace(nodes=line.nodes, found_after=line.found_after)
    if isinstance(line, RepliedLine):
        reply = line.reply
        return episode._replace(seconds=reply.seconds, reply=reply.text, failed_calls=reply.failed_calls)
    return episode


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
