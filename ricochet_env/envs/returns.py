"""What a reward adds up to under optimal play, from optimal lengths."""

from typing import Any, NamedTuple

import numpy as np

UNSOLVABLE_DISTANCE = 100
"""Stands in for an unsolvable state's distance in Φ. At γ = 0.99 it is the cost of stepping for ever."""


class Returns(NamedTuple):
    """An environment's reward. Lengths are -1 where a state is unsolvable, and no step limit applies."""

    reward: str
    gamma: float
    shaping_cap: int | None = None
    goal_conditioned: bool = False

    @property
    def move_and_win(self) -> tuple[float, float]:
        """The reward of an action, and of the one that wins, before any shaping."""
        if self.reward == "sparse":
            return 0.0, 1.0
        # Hindsight replay rewrites only the reward, so it must tell a reached goal from a missed one.
        return -1.0, 0.0 if self.goal_conditioned else -1.0

    def of_steps(self, lengths: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The reward of an action, from the lengths before and after it."""
        move, win = self.move_and_win
        rewards = np.where(after == 0, win, move)
        if self.reward == "shaped":
            rewards = rewards + self.gamma * self.potentials(after) - self.potentials(lengths)
        return np.where(lengths == 0, 0.0, rewards)

    def of_states(self, lengths: np.ndarray) -> np.ndarray:
        """V*."""
        return self.of_plans(lengths, lengths)

    def of_plans(self, lengths: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The return of winning in so many moves, or with -1 never, from states of these lengths."""
        after = np.where(moves > 0, moves - 1, moves)
        return self.of_actions(np.where(moves == 0, 0, lengths), after[..., None])[..., 0]

    def of_actions(self, lengths: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Q*, from the lengths (states,) before the actions and (states, actions) after them."""
        (move, win), gamma = self.move_and_win, self.gamma
        moves = np.arange(after.max(initial=0) + 1)
        walking = moves if gamma == 1 else (1 - gamma**moves) / (1 - gamma)
        for_ever = move and (-np.inf if gamma == 1 else move / (1 - gamma))
        values = np.append(move * walking + win * gamma**moves, for_ever)[after]
        if self.reward == "shaped":
            values -= self.potentials(lengths)[..., None]
        values[lengths == 0] = 0  # The episode is over.
        return values

    def potentials(self, lengths: Any, xp: Any = np) -> Any:
        """Φ, with NumPy, JAX or torch."""
        cap = self.shaping_cap
        return -xp.where(
            lengths < 0, cap or UNSOLVABLE_DISTANCE, lengths if cap is None else lengths.clip(max=cap)
        )
