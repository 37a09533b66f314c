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
from ricochet_env.puzzles.reading import as_puzzle
from ricochet_env.rules import IllegalMoveError, Puzzle, RicochetError, checks

_NOT_FOR_TEXT = ("observation", "labels", "goal_conditioned", "rounds", "optimal_actions")


class TextEnv(gym.Env[str, str]):
    """A turn is a reply with one or more moves. It takes `form`, and the usual keywords."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RicochetEnv.metadata["render_fps"]}  # noqa: RUF012

    def __init__(self, form: str = "list", **keywords: Any) -> None:
        if refused := [name for name in _NOT_FOR_TEXT if name in keywords]:
            raise RicochetError(f"{refused[0]}: the text environment does not take it")
        keywords = {"gamma": 1.0, "observation": "state", "labels": "step"} | keywords
        self._form, self._returns = (
            checks.choice("form", form, ("list", "grid")),
            read_settings(keywords).returns,
        )
        self._game = RicochetEnv(**keywords)
        self.set_length_range = self._game.set_length_range
        self.render_mode, self._info = self._game.render_mode, dict[str, Any]()
        self.observation_space, self.action_space = (
            gym.spaces.Text(LONGEST_ANSWER, charset=string.printable) for _ in "oa"
        )

    @property
    def puzzle(self) -> Puzzle:
        """The current state."""
        return self._game.puzzle

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        self._info, self._won = self._game.reset(seed=seed, options=options)[1], False
        super().reset(seed=seed)
        asked = (
            f"{FEW_MOVES} Each turn, end your reply with one or more moves in this form: "
            f"<answer>{example(self.puzzle)}</answer> You are then told where the robots stand."
        )
        return f"{describe(self.puzzle, self._form)}\n{asked}", self._report(0, 0, None)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        puzzle, before = self.puzzle, self._info["distance"]
        played, reward, error = list[str](), 0.0, None
        try:
            for move in () if self._won else read_reply(action, puzzle, bare=True):
                puzzle = puzzle.play(move)
                _, paid, self._won, _, self._info = self._game.step(puzzle.actions.index(move))
                played, reward = [*played, str(move)], reward + paid
                if self._won:
                    break
            error = None if played or self._won else "the answer is empty"
        except (ReplyError, IllegalMoveError) as failure:
            error = str(failure).encode("ascii", "backslashreplace").decode()
        lengths, returns = np.array([before, self._info["distance"]]), self._returns
        if error:  # It is a wasted move, as an illegal action is in the other environments.
            shaping = (
                (returns.gamma - 1) * returns.potentials(lengths)[1] if returns.reward == "shaped" else 0
            )
            reward += float(returns.move_and_win[0] + shaping)
        cost = len(played) + bool(error)
        regret = cost - int(np.diff(Returns("shaped", 1).potentials(lengths))[0])
        lines = [f"Played: {', '.join(played)}." * bool(played), f"Not played: {error}." * bool(error)]
        text = "\n".join(filter(None, [*lines, describe_robots(puzzle), "The puzzle is solved." * self._won]))
        return text, reward, self._won, False, self._report(cost, regret, error)

    def render(self) -> Any:
        return self._game.render()

    def _report(self, cost: int, regret: int, error: str | None) -> dict[str, Any]:
        kept = {name: value for name, value in self._info.items() if name != "action_mask"}
        return kept | {"moves": cost, "regret": regret, "error": error or ""}


class MoveTool:
    """The same game as one tool, `move`. The class is also an `environment_factory` for TRL."""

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

    def __init__(self, form: str = "list") -> None:
        self._form = form

    def reset(self, puzzle: Any, **row: Any) -> str:
        """Start on a `Puzzle` or its JSON. Returns the task, to show to the model."""
        self._env = TextEnv(self._form, puzzles=[start := as_puzzle("puzzle", puzzle)], split="all")
        self.info, self.regret = self._env.reset()[1], 0
        return f"{describe(start, self._form)}\n{FEW_MOVES} Play by calling the tool move."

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
