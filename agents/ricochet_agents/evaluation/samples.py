"""Telling whether an agent is the one that a run saved, whatever library it is in: by how it plays."""

import itertools
from collections.abc import Iterable
from typing import Any

from ricochet_agents.evaluation.episodes import play_episodes
from ricochet_agents.players.agent import Agent
from ricochet_env.rules import Puzzle

_PUZZLES, _MOVES = 32, 6
_ALIKE = 0.8  # Another device rounds differently, and so decides some close calls differently.


def sample_of_play(agent: Agent, puzzles: Iterable[Puzzle]) -> list[dict[str, Any]]:
    """Its first moves in some puzzles, as JSON."""
    chosen = list(itertools.islice(puzzles, _PUZZLES))
    episodes = play_episodes(agent, chosen, _MOVES)
    return [
        {"puzzle": puzzle.to_dict(), "moves": " ".join(map(str, episode.moves))}
        for puzzle, episode in zip(chosen, episodes, strict=True)
    ]


def plays_like(agent: Agent, sample: list[dict[str, Any]] | None) -> bool:
    if not sample:
        return False
    again = sample_of_play(agent, (Puzzle.from_dict(each["puzzle"]) for each in sample))
    alike = sum(old["moves"] == new["moves"] for old, new in zip(sample, again, strict=True))
    return alike >= _ALIKE * len(sample)
