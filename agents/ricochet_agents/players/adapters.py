"""Users' own players as agents: plain functions, and Stable-Baselines3 models."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ricochet_agents.players.agent import Agent, NoMoveError, start_episode, to_move
from ricochet_agents.players.observing import observer_for
from ricochet_agents.signatures import parameters_of
from ricochet_env.rules import Move, Puzzle, RicochetError


class _Follower(Agent):
    """Asks a user's player for one move at a time, and tells it when an episode starts."""

    avoid_repeats: bool | None = None
    """Whether the rule against repeats applies. None for a player that has given no logits."""

    _expected: Puzzle | None = None
    _visited: set[Puzzle]

    def act(self, puzzle: Puzzle) -> Move:
        """The episode goes on if this is the position that the last move led to. Otherwise one starts."""
        for move in self._play(puzzle, starts=puzzle != self._expected):
            return to_move(puzzle, move)
        raise NoMoveError(f"{self.name} has no move")

    def moves(self, puzzle: Puzzle, max_moves: int) -> Iterator[Move]:
        return self._play(puzzle, starts=True)

    def _play(self, puzzle: Puzzle, starts: bool) -> Iterator[Move]:
        if starts:
            self._visited = set()
        while legal := puzzle.legal_moves():
            self._visited.add(puzzle)
            self._expected = None
            answer = self._ask(puzzle, starts)
            if answer is None:
                return
            if (logits := _as_logits(answer)) is not None:
                answer = self._best_move(puzzle, logits)
            elif isinstance(answer, list | tuple | Iterator) and not isinstance(answer, Move):
                yield from answer
                return
            move = to_move(puzzle, answer)
            after = puzzle.play(move) if move in legal else None
            self._expected = None if after is None or after.solved else after
            yield move
            puzzle, starts = after or puzzle.play(move), False  # An illegal move raises here.

    def _ask(self, puzzle: Puzzle, starts: bool) -> Any:
        """A move, a line of moves, logits by action number, or None to give up."""
        raise NotImplementedError

    def _best_move(self, puzzle: Puzzle, logits: np.ndarray) -> Move:
        """The likeliest legal move. Under the rule, one back to an earlier state is the last resort."""
        if len(logits) < len(puzzle.actions):
            raise RicochetError(f"got {len(logits)} logits for {len(puzzle.actions)} actions")
        scores = dict(zip(puzzle.actions, np.where(np.isnan(logits), -np.inf, logits), strict=False))

        ranked = sorted(puzzle.legal_moves(), key=lambda move: -scores[move])
        new = (move for move in ranked if not (self.avoid_repeats and puzzle.play(move) in self._visited))
        return next(new, ranked[0])


class FunctionAgent(_Follower):
    """A function from a puzzle to its next move, all its remaining moves, logits by action, or None.

    If it has a parameter `episode_start`, that is true at an episode's first move. Before that move,
    `owner.reset()` is called if there is one. The owner is the object of a method, or else the function.
    """

    def __init__(self, function: Callable[..., Any], name: str, avoid_repeats: bool = True) -> None:
        self.function, self.name = function, name
        self.player = getattr(function, "__self__", function)
        self._rule_for_logits = avoid_repeats
        self._takes_start = "episode_start" in parameters_of(getattr(function, "forward", function))

    def _ask(self, puzzle: Puzzle, starts: bool) -> Any:
        if starts:
            start_episode(self.player, puzzle)
        return self.function(puzzle, **({"episode_start": starts} if self._takes_start else {}))

    def _best_move(self, puzzle: Puzzle, logits: np.ndarray) -> Move:
        self.avoid_repeats = self._rule_for_logits
        return super()._best_move(puzzle, logits)


class Sb3Agent(_Follower):
    """A model or policy with SB3's `predict`, played deterministically.

    Its logits or Q-values are read, and the best legal move under the rule against repeats is played.
    Without that rule it plays as in its environment, with masks if it takes them.
    """

    def __init__(self, model: Any, name: str, avoid_repeats: bool = True) -> None:
        self.model, self.name = model, name
        self.player = getattr(model, "policy", model)
        gives_logits = hasattr(self.player, "q_net") or hasattr(self.player, "get_distribution")
        self.avoid_repeats = avoid_repeats if gives_logits else None
        self._takes = parameters_of(model.predict)
        self._observe = observer_for(model, name)
        self._state: Any = None

    def _ask(self, puzzle: Puzzle, starts: bool) -> Any:
        if starts:
            self._state = None
        observation = self._observe(puzzle)
        if self.avoid_repeats:
            return self._logits(observation)
        options: dict[str, Any] = {}
        if "action_masks" in self._takes:
            options["action_masks"] = self._mask(puzzle)
        if self._state is not None:
            options["state"] = self._state
        if "episode_start" in self._takes:
            options["episode_start"] = np.array([starts])
        action, self._state = self.model.predict(observation, deterministic=True, **options)
        return action

    def _mask(self, puzzle: Puzzle) -> np.ndarray:
        legal, mask = puzzle.legal_moves(), np.zeros(self.model.action_space.n, bool)
        if len(puzzle.actions) > len(mask):
            raise RicochetError(f"the model moves {len(mask) // 4} robots, not {len(puzzle.robots)}")
        mask[: len(puzzle.actions)] = [move in legal for move in puzzle.actions]
        return mask

    def _logits(self, observation: Any) -> Any:
        import torch

        policy = self.player
        policy.set_training_mode(False)
        inputs, _ = policy.obs_to_tensor(observation)
        with torch.no_grad():
            if hasattr(policy, "q_net"):
                return policy.q_net(inputs)
            if not hasattr(policy, "lstm_hidden_state_shape"):
                return policy.get_distribution(inputs).distribution.logits
            blank = torch.zeros(policy.lstm_hidden_state_shape, device=policy.device)
            goes_on = torch.zeros(1, device=policy.device)
            chances, self._state = policy.get_distribution(inputs, self._state or (blank, blank), goes_on)
            return chances.distribution.logits


def _as_logits(answer: Any) -> np.ndarray | None:
    """An answer that is several floats, as a flat array."""
    if hasattr(answer, "is_floating_point"):  # A tensor.
        answer = answer.detach().cpu().double().numpy() if answer.is_floating_point() else None
    elif isinstance(answer, list | tuple) and any(isinstance(item, float | np.floating) for item in answer):
        answer = np.array(answer)
    several_floats = isinstance(answer, np.ndarray) and answer.dtype.kind == "f" and answer.size > 1
    return answer.ravel() if several_floats else None
