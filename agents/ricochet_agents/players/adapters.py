"""Users' own players as agents: plain functions, and Stable-Baselines3 models."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from ricochet_agents.players.agent import Agent, to_move
from ricochet_env.envs.goals import GoalSplitter, goal_size
from ricochet_env.observations import encode
from ricochet_env.observations.encoder import NAMES
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import Move, Puzzle, RicochetError, pack


class FunctionAgent(Agent):
    """A function from a puzzle to its next move, to all its remaining moves as a list, or to None."""

    def __init__(self, function: Callable[[Puzzle], Any], name: str) -> None:
        self.function, self.name = function, name

    def moves(self, puzzle: Puzzle, max_moves: int) -> Iterator[Move]:
        while puzzle.legal_moves() and (answer := self.function(puzzle)) is not None:
            if isinstance(answer, list | tuple | Iterator) and not isinstance(answer, Move):
                yield from answer
                return
            move = to_move(puzzle, answer)
            yield move
            puzzle = puzzle.play(move)


class Sb3Agent(Agent):
    """A model or policy with SB3's `predict`, played deterministically, with masks if it takes them."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.name = model, name
        self._masked = "action_masks" in inspect.signature(model.predict).parameters
        self._observe = _observer(model.observation_space, name)

    def act(self, puzzle: Puzzle) -> Move:
        options = {}
        if self._masked:
            legal = puzzle.legal_moves()
            mask = options["action_masks"] = np.zeros(self.model.action_space.n, bool)
            if len(puzzle.actions) > len(mask):
                raise RicochetError(f"the model moves {len(mask) // 4} robots, not {len(puzzle.robots)}")
            mask[: len(puzzle.actions)] = [move in legal for move in puzzle.actions]
        action, _ = self.model.predict(self._observe(puzzle), deterministic=True, **options)
        return to_move(puzzle, action)


def _observer(space: gym.Space[Any], name: str) -> Callable[[Puzzle], Any]:
    """Tell from a model's observation space which observation it was trained on."""
    if not isinstance(space, gym.spaces.Dict):
        kind, size = _identify(space, name)
        return lambda puzzle: encode(pack([puzzle]), kind, size).reshape(space.shape or ())
    if set(space) != {"observation", "achieved_goal", "desired_goal"}:
        raise _unknown_space(space, name)
    kind, size = _identify(space["observation"], name)
    side = (math.prod(space["desired_goal"].shape or ()) - goal_size(0, 0)) // 2
    rows, cols = size or (side, side)

    def observe_with_goal(puzzle: Puzzle) -> dict[str, np.ndarray]:
        batch = pack([puzzle])
        observations = encode(batch, kind, (rows, cols))
        parts = GoalSplitter(kind, rows, cols)(observations, pad_batch(batch, rows, cols).states)
        return {key: part[0] for key, part in parts.items()}

    return observe_with_goal


def _identify(space: gym.Space[Any], name: str) -> tuple[str, tuple[int, int] | None]:
    """The kind of observation, and the size of board that it is padded to."""
    shape = space.shape or ()
    if shape == (len(NAMES["state"]),):
        return "state", None
    for kind in ("planes", "features"):
        depth = len(NAMES[kind])
        if len(shape) == 3 and shape[0] == depth:
            return kind, (shape[1], shape[2])
        side = math.isqrt(math.prod(shape) // depth)
        if shape == (depth * side * side,):  # Behind Gymnasium's FlattenObservation.
            return kind, (side, side)
    raise _unknown_space(space, name)


def _unknown_space(space: gym.Space[Any], name: str) -> RicochetError:
    return RicochetError(
        f"{name}: its observation space, a {type(space).__name__} of shape {space.shape}, is none of ours. "
        "Pass a function that builds the observation from a puzzle and returns the model's action"
    )
