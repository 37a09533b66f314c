"""A language model as a player."""

from collections.abc import Callable
from typing import Any

from ricochet_agents.players.agent import Agent
from ricochet_env.language import FORMS, picture, prompt
from ricochet_env.language.replies import read_reply
from ricochet_env.rules import Move, Puzzle, checks


class LanguageAgent(Agent):
    """Asks once for each puzzle, and plays the answer. An unreadable or illegal one is that episode's error.

    Args:
        ask: From a prompt to a reply. With the form `"picture"` it also gets the Pillow image.
        form: As for `prompt`.
        name: For tables. By default the function's.
    """

    def __init__(self, ask: Callable[..., Any], form: str = "list", name: str | None = None) -> None:
        self._ask, self._form = ask, checks.choice("form", form, FORMS)
        self.name = name or str(getattr(ask, "__name__", type(ask).__name__))

    def moves(self, puzzle: Puzzle, max_moves: int) -> list[Move]:
        images = [picture(puzzle)] if self._form == "picture" else []
        return read_reply(self._ask(prompt(puzzle, self._form), *images))
