"""A language model as a player."""

import copy
import hashlib
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from ricochet_agents.players.agent import Agent, WholeLine
from ricochet_agents.players.replies import Reply, ReplyLog
from ricochet_env.language import FORMS, picture, prompt
from ricochet_env.language.replies import read_reply
from ricochet_env.rules import Puzzle, RicochetError, checks
from ricochet_env.rules.errors import brief

_LONGEST_WAIT = 60

_log = logging.getLogger("ricochet_agents")


class NoReplyError(RicochetError, ConnectionError):
    """A model could not be asked. That is no failure of the model's, so it stops an evaluation."""


class RepliedLine(WholeLine):
    """The moves of a reply."""

    def __init__(self, reply: Reply, puzzle: Puzzle, thinks: bool) -> None:
        super().__init__(lambda: read_reply(reply.text, puzzle, thinks=thinks))
        self.reply = reply


class LanguageAgent(Agent):
    """Asks once for each puzzle, and is judged as by `score`. An unreadable or illegal answer is an error.

    Args:
        ask: From a prompt to a reply, where None is an empty one. With the form `"picture"` it also gets
            the Pillow image.
        form: As for `prompt`.
        name: For tables. By default the function's.
        batch_size: With this, `ask` gets lists of up to so many, and returns a list of replies. An
            exception in that list is a failed call for its prompt alone.
        thinks: As for `score`.
        retries: How often to ask again if `ask` raises: at once, then after 1, 2, 4, ... seconds, up to 60.
            After the last, it raises a `ConnectionError`.
    """

    def __init__(
        self,
        ask: Callable[..., Any],
        form: str = "list",
        name: str | None = None,
        *,
        batch_size: int | None = None,
        thinks: bool = False,
        retries: int = 6,
    ) -> None:
        self._ask, self._form = ask, checks.choice("form", form, FORMS)
        self.name = name or str(getattr(ask, "__name__", type(ask).__name__))
        self._takes_lists, self._thinks = batch_size is not None, checks.boolean("thinks", thinks)
        self.batch_size = 1 if batch_size is None else checks.integer("batch_size", batch_size, 1)
        self._retries = checks.integer("retries", retries, 0)
        self._replies: ReplyLog | None = None

    def keeping(self, replies: ReplyLog) -> Self:
        """A copy that asks only for the replies that the log lacks, and adds them to it."""
        agent = copy.copy(self)
        agent._replies = replies
        return agent

    def moves(self, puzzle: Puzzle, max_moves: int) -> RepliedLine:
        return self.moves_for_many([puzzle], max_moves)[0]

    def moves_for_many(self, puzzles: Sequence[Puzzle], max_moves: int) -> list[RepliedLine]:
        replies: dict[int, Reply] = {}
        for index, puzzle in enumerate(puzzles):
            if self._replies and (stored := self._replies.take(self._question(puzzle))):
                replies[index] = stored
        failed_calls = 0
        while missing := {index: puzzle for index, puzzle in enumerate(puzzles) if index not in replies}:
            if error := self._ask_for(missing, replies, failed_calls):
                failed_calls += 1
                self._wait_or_stop(error, failed_calls)
        return [RepliedLine(replies[index], puzzle, self._thinks) for index, puzzle in enumerate(puzzles)]

    def _ask_for(
        self, puzzles: dict[int, Puzzle], replies: dict[int, Reply], failed_calls: int
    ) -> Exception | None:
        """Ask once, and add what comes to `replies`. Returns why any is missing."""
        asked: list[list[Any]] = [[prompt(puzzle, self._form) for puzzle in puzzles.values()]]
        if self._form == "picture":
            asked.append(list(map(picture, puzzles.values())))
        started = time.perf_counter()
        answers, error = self._call(asked)
        seconds = (time.perf_counter() - started) / len(puzzles)
        for (index, puzzle), answer in zip(puzzles.items(), answers, strict=False):
            if isinstance(answer, Exception):
                error = answer
            elif isinstance(answer, str | None):
                replies[index] = Reply(answer or "", seconds, failed_calls)
                if self._replies:
                    self._replies.add(self._question(puzzle), replies[index])
            else:
                raise NoReplyError(f"ask: a reply must be text, got {brief(answer)}")
        if not isinstance(error, Exception | None):
            raise error
        return error

    def _call(self, asked: list[list[Any]]) -> tuple[list[Any], BaseException | None]:
        """The answers, and what cut them short. An iterator may give some before an error or a Ctrl-C."""
        answers = list[Any]()
        try:
            given = self._ask(*asked) if self._takes_lists else map(self._ask, *asked)
            if isinstance(given, Iterable) and not isinstance(given, str):
                answers.extend(given)
        except BaseException as error:
            return answers, error
        if len(answers) != len(asked[0]):
            raise NoReplyError(
                f"ask: with a batch_size it must return a reply for each of {len(asked[0])} prompts"
            )
        return answers, None

    def _wait_or_stop(self, error: Exception, failed_calls: int) -> None:
        cause = f"{type(error).__name__}: {error}"
        if failed_calls > self._retries:
            raise NoReplyError(f"{self.name} gave no reply after {self._retries} retries. {cause}") from error
        wait = min(2**failed_calls // 4, _LONGEST_WAIT)
        _log.warning("%r is asked again in %d s, after %r", self.name, wait, cause)
        time.sleep(wait)

    def _question(self, puzzle: Puzzle) -> str:
        """A digest of all that a reply depends on. The prompt of a picture leaves out the walls."""
        asked = f"{self.name!r} {prompt(puzzle, self._form)}".encode() + bytes(puzzle.board.grid)
        return hashlib.sha256(asked).hexdigest()[:32]
