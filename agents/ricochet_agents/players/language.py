"""A language model as a player."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ricochet_agents.players.agent import Agent, WholeLine
from ricochet_env.language import FORMS, picture, prompt
from ricochet_env.language.replies import read_reply
from ricochet_env.rules import Puzzle, RicochetError, checks


class LanguageAgent(Agent):
    """Asks once for each puzzle, and is judged as by `score`. An unreadable or illegal answer is an error.

    Args:
        ask: From a prompt to a reply. With the form `"picture"` it also gets the Pillow image.
        form: As for `prompt`.
        name: For tables. By default the function's.
        batch_size: With this, `ask` gets lists of up to so many, and returns a list of replies.
        thinks: As for `score`.
    """

    def __init__(
        self,
        ask: Callable[..., Any],
        form: str = "list",
        name: str | None = None,
        *,
        batch_size: int | None = None,
        thinks: bool = False,
    ) -> None:
        self._ask, self._form = ask, checks.choice("form", form, FORMS)
        self.name = name or str(getattr(ask, "__name__", type(ask).__name__))
        self._takes_lists, self._thinks = batch_size is not None, checks.boolean("thinks", thinks)
        self.batch_size = 1 if batch_size is None else checks.integer("batch_size", batch_size, 1)

    def moves(self, puzzle: Puzzle, max_moves: int) -> WholeLine:
        return self.moves_for_many([puzzle], max_moves)[0]

    def moves_for_many(self, puzzles: Sequence[Puzzle], max_moves: int) -> list[WholeLine]:
        asked: list[list[Any]] = [[prompt(puzzle, self._form) for puzzle in puzzles]]
        if self._form == "picture":
            asked.append(list(map(picture, puzzles)))
        replies = self._ask(*asked) if self._takes_lists else list(map(self._ask, *asked))
        if isinstance(replies, str) or len(replies := list(replies)) != len(puzzles):
            raise RicochetError(
                f"ask: with a batch_size it must return a reply for each of {len(puzzles)} prompts"
            )
        pairs = zip(replies, puzzles, strict=True)
        return [WholeLine(partial(read_reply, reply, puzzle, thinks=self._thinks)) for reply, puzzle in pairs]
