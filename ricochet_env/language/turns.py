"""Playing turn by turn: as a Gymnasium environment of text, and as a tool that a model calls."""

import string
from typing import Any

import gymnasium as gym
import numpy as np

from ricochet_env.envs.returns import Returns
from ricochet_env.envs.settings import RENDER_MODES, read_settings
from ricochet_env.envs.single import RicochetEnv
from ricochet_env.language.notation import ReplyError
from ricochet_env.language.prompts import FEW_MOVES, describe, describe_robots, example
from ricochet_env.language.replies import LONGEST_ANSWER, read_reply
from ricochet_env.language.scoring import replay
from ricochet_env.language.spaces import SharedText
from ricochet_env.puzzles.ranges import moves_allowed
from ricochet_env.puzzles.reading import as_puzzle
from ricochet_env.rules import Move, Puzzle, RicochetError, checks

_NOT_FOR_TEXT = ("observation", "labels", "goal_conditioned", "rounds", "optimal_actions")


class TextEnv(gym.Env[str, str]):
    """A turn is a reply with one or more moves. It takes `form`, and the usual keywords.

    `max_moves` is for all the turns of a game together, with the default of `score`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RicochetEnv.metadata["render_fps"]}  # noqa: RUF012

    def __init__(self, form: str = "list", max_moves: int | None = None, **keywords: Any) -> None:
        if refused := [name for name in _NOT_FOR_TEXT if name in keywords]:
            raise RicochetError(f"{refused[0]}: the text environment does not take it")
        keywords = {"gamma": 1.0, "observation": "state", "labels": "step"} | keywords
        self._form, self._returns = (
            checks.choice("form", form, ("list", "grid")),
            read_settings(keywords).returns,
        )
        self._max_moves = None if max_moves is None else checks.integer("max_moves", max_moves, 1)
        self._game = RicochetEnv(**keywords)
        self.set_length_range = self._game.set_length_range
        self.render_mode, self._info = self._game.render_mode, dict[str, Any]()
        self.observation_space = SharedText(LONGEST_ANSWER, charset=string.printable)
        self.action_space = gym.spaces.Text(LONGEST_ANSWER, charset=string.printable)

    @property
    def puzzle(self) -> Puzzle:
        """The current state."""
        return self._game.puzzle

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        self._info, self._won = self._game.reset(seed=seed, options=options)[1], False
        self._played, self._limit = 0, self._max_moves or moves_allowed(self._info["optimal_length"])
        super().reset(seed=seed)
        asked = (
            f"{FEW_MOVES} Each turn, end your reply with one or more moves in this form: "
            f"<answer>{example(self.puzzle)}</answer> You are then told where the robots stand."
        )
        return f"{describe(self.puzzle, self._form)}\n{asked}", self._report(0, 0, None)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        before, returns = self._info["distance"], self._returns
        moves, error = ([], None) if self._won else self._accept(action)
        end, reward = self.puzzle.play_all(moves), 0.0
        for move in moves:
            if self._won:  # The goal was reached early, and the rest of the turn costs its moves.
                reward += returns.move_and_win[0]
            else:
                _, paid, self._won, _, self._info = self._game.step(end.actions.index(move))
                reward += paid
        self._played += len(moves)

        lengths = np.array([before, self._info["distance"]])
        lines = [f"Played: {', '.join(map(str, moves))}."] if moves else []
        if error:  # It is a wasted move, as an illegal action is in the other environments.
            error = error.encode("ascii", "backslashreplace").decode()
            lines.append(f"Not played: {error}.")
            reward += returns.move_and_win[0]
            if returns.reward == "shaped":
                reward += float((returns.gamma - 1) * returns.potentials(lengths)[1])
        lines.append(describe_robots(end))
        truncated = not self._won and self._played >= self._limit
        if self._won or truncated:
            lines.append("The puzzle is solved." if self._won else "No moves are left.")
        cost = len(moves) + (1 if error else 0)
        regret = cost - int(np.diff(Returns("shaped", 1).potentials(lengths))[0])
        return "\n".join(lines), reward, self._won, truncated, self._report(cost, regret, error)

    def _accept(self, reply: str) -> tuple[list[Move], str | None]:
        """The moves that are played, and why any others are not. A turn wins only where `score` pays."""
        try:
            moves = read_reply(reply, self.puzzle, bare=True)
        except ReplyError as error:
            return [], str(error)
        if not moves:
            return [], "the answer is empty"
        if self._played + len(moves) > self._limit:
            return [], f"the game would have more than {self._limit} moves"
        positions, illegal = replay(self.puzzle, moves)
        if any(position.solved for position in positions) and (illegal or not positions[-1].solved):
            return [], "the moves pass the goal and do not end there"
        return moves[: len(positions) - 1], illegal

    def render(self) -> Any:
        return self._game.render()

    def _report(self, cost: int, regret: int, error: str | None) -> dict[str, Any]:
        kept = {name: value for name, value in self._info.items() if name != "action_mask"}
        return kept | {"moves": cost, "regret": regret, "error": error or ""}


class MoveTool:
    """The same game as one tool, `move`. The class is also an `environment_factory` for TRL.

    Its keywords are the text environment's, and choose what is dealt where `reset` gets no puzzle.
    """

    schema = {  # noqa: RUF012
        "type": "function",
        "function": {
            "name": "move",
            "description": "Slide robots, and learn where they then stand.",
            "parameters": {
                "type": "object",
                "properties": {
                    "moves": {"type": "string", "description": 'One or more, as in "red:N, green:E".'}
                },
                "required": ["moves"],
            },
        },
    }
    """For a chat API's list of tools."""

    def __init__(self, form: str = "list", **keywords: Any) -> None:
        self._form, self._keywords = form, keywords

    def reset(self, puzzle: Any = None, seed: int | None = None, **row: Any) -> str:
        """Start on a `Puzzle` or its JSON, or else deal one. Returns the task, to show to the model."""
        if puzzle is None:
            self._env = TextEnv(self._form, **self._keywords)
            self.info = self._env.reset(seed=seed)[1]
        else:
            given = [as_puzzle("puzzle", puzzle)]
            self._env = TextEnv(self._form, self._keywords.get("max_moves"), puzzles=given, split="all")
            self.info = self._env.reset()[1]
        self.regret = 0
        return f"{describe(self._env.puzzle, self._form)}\n{FEW_MOVES} Play by calling the tool move."

    def move(self, moves: str) -> str:
        """Slide robots, and learn where they then stand.

        Args:
            moves: One or more, as in "red:N, green:E".
        """
        text, *_, self.info = self._env.step(moves if isinstance(moves, str) else str(moves))
        self.regret += self.info["regret"]
        return text

    def get_reward(self) -> float:
        """The moves gained towards the goal, over the optimum plus the regret: for a win, as in `score`."""
        optimum, left = self.info["optimal_length"], self.info["distance"]
        return (
            max(0, optimum - left) / (optimum + self.regret)
            if optimum > 0 and left >= 0
            else float(left == 0)
        )
