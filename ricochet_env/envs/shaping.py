"""Each environment's exact distance from its goal, and the shaping that it gives."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ricochet_env.envs.returns import UNSOLVABLE_DISTANCE
from ricochet_env.envs.settings import Settings
from ricochet_env.jit.compiling import inline, kernel
from ricochet_env.puzzles.splits import is_real_game
from ricochet_env.rules import Batch
from ricochet_env.solver import DistanceTracker, SolverLimitError
from ricochet_env.solver.jobs import NOT_FOUND

LEAST_EFFORT = 30_000_000
"""The steps after which a state outside the real game is given up, unless `effort` is greater."""

_NO_CAP = 0

KnownLengths: TypeAlias = Callable[[Batch], np.ndarray | None]
"""A supplier's `known_lengths`, which spares the search where it has an answer."""


class Shaping:
    def __init__(self, settings: Settings, count: int) -> None:
        # As a label the distance is exact, so then the cap only clips Φ.
        self.exact = settings.labels == "step" or settings.shaping_cap is None
        cap, effort = None if self.exact else settings.shaping_cap, max(settings.effort, LEAST_EFFORT)
        self._tracker = DistanceTracker(count, cap, settings.threads, effort)
        self._settings, self._everyone = settings, np.arange(count)
        self.distances = np.zeros(count, np.int64)
        """-1 where a state is unsolvable or, unless `exact`, beyond the cap."""

    def begin(self, batch: Batch, envs: np.ndarray, known: KnownLengths) -> None:
        """Note the first states of some environments."""
        self.distances[envs] = self._measure(batch, envs, known)

    def follow(self, batch: Batch, envs: np.ndarray | None, rewards: np.ndarray, known: KnownLengths) -> None:
        """Note the next states of some environments, or of all. If rewards are shaped, add γ·Φ′ − Φ."""
        envs, settings = self._everyone if envs is None else envs, self._settings
        measured = self._measure(batch, envs, known)
        if settings.reward == "shaped":
            _add_shaping(
                envs, self.distances, measured, settings.gamma, settings.shaping_cap or _NO_CAP, rewards
            )
        else:
            self.distances[envs] = measured

    def _measure(self, batch: Batch, envs: np.ndarray, known: KnownLengths) -> np.ndarray:
        lengths = known(batch)
        if lengths is None:
            return self._search(batch, envs)
        if lengths.min() == NOT_FOUND:
            unknown = lengths == NOT_FOUND
            lengths[unknown] = self._search(batch.take(unknown), envs[unknown])
        return lengths

    def _search(self, batch: Batch, envs: np.ndarray) -> np.ndarray:
        try:
            return self._tracker.measure_checked(batch, envs)
        except SolverLimitError as error:
            if is_real_game(batch):  # Such a search is known to end, so a rare long one must not end a run.
                return DistanceTracker(batch.size, self._tracker.cap).measure(batch)
            raise SolverLimitError(
                f'{error}, whose exact length a shaped reward or labels="step" needs. Set a low shaping_cap '
                'and leave labels="step" off, or raise effort'
            ) from None


@inline
def _potential(distance: int, cap: int) -> int:
    """Φ. A won state is at distance 0, so it has the Φ of 0 that termination needs."""
    if cap == _NO_CAP:
        return -UNSOLVABLE_DISTANCE if distance < 0 else -distance
    return -cap if distance < 0 else -min(distance, cap)


@kernel
def _add_shaping(
    envs: np.ndarray, before: np.ndarray, after: np.ndarray, gamma: float, cap: int, rewards: np.ndarray
) -> None:
    for row, env in enumerate(envs):
        rewards[env] += gamma * _potential(after[row], cap) - _potential(before[env], cap)
        before[env] = after[row]
