"""Each environment's exact distance from its goal, and the shaping that it gives."""

import numpy as np

from ricochet_env.envs.settings import Settings
from ricochet_env.rules import Batch
from ricochet_env.solver import DistanceTracker

UNSOLVABLE_DISTANCE = 100
"""Stands in for an unsolvable state's distance in Φ. At γ = 0.99 it is the cost of stepping for ever."""


class Shaping:
    def __init__(self, settings: Settings, count: int) -> None:
        # As a label the distance is exact, so then the cap only clips Φ.
        self.exact = settings.labels == "step" or settings.shaping_cap is None
        self._tracker = DistanceTracker(count, None if self.exact else settings.shaping_cap)
        self._gamma, self._cap = settings.gamma, settings.shaping_cap
        self.distances = np.zeros(count, np.int64)
        """-1 where a state is unsolvable or, unless `exact`, beyond the cap."""
        self._potentials = np.zeros(count)

    def follow(self, batch: Batch, envs: np.ndarray) -> np.ndarray:
        """Note the new states of some environments, and return γ·Φ′ − Φ for each."""
        distances = self.distances[envs] = self._tracker.measure(batch, envs)
        potentials = -np.where(distances < 0, self._cap or UNSOLVABLE_DISTANCE, distances)
        if self._cap is not None:
            potentials = np.maximum(potentials, -self._cap)
        bonus: np.ndarray = self._gamma * potentials - self._potentials[envs]
        self._potentials[envs] = potentials
        return bonus
