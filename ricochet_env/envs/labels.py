"""What the solver adds to an engine's episodes: the labels in `info`, and the shaping of rewards."""

from collections.abc import Callable

import numpy as np

from ricochet_env.envs.settings import Settings
from ricochet_env.envs.shaping import KnownLengths, Shaping
from ricochet_env.envs.values import optimal_actions
from ricochet_env.rules import Batch
from ricochet_env.solver.jobs import NOT_FOUND


class Labeller:
    def __init__(self, settings: Settings, count: int, actions: int) -> None:
        follows = settings.reward == "shaped" or settings.labels == "step"
        self.shaping = Shaping(settings, count) if follows else None
        self._settings, self._find_lengths = settings, settings.find_lengths
        self.current: dict[str, np.ndarray] = {}
        """Each label, for each environment."""
        self.final: dict[str, np.ndarray] = {}
        """With SAME_STEP: each label of the episodes that the last step ended."""
        if settings.labels != "none":
            self.current["optimal_length"] = np.zeros(count, np.int64)
        if self.shaping and settings.labels == "step":
            self.current["distance"] = self.shaping.distances
        if settings.levels is not None:
            self.current["level"] = np.zeros(count, np.int64)
        if settings.rounds:
            self.current["round"] = np.zeros(count, np.int64)
        if settings.optimal_actions:
            self.current["optimal_actions"] = np.zeros((count, actions), np.int8)
        self.follows_steps = follows or settings.rounds or settings.optimal_actions
        """Whether a step needs more than the kernel, even if it starts no episode."""

    @property
    def is_idle(self) -> bool:
        return not (self.shaping or self.current)

    def begin(
        self,
        envs: np.ndarray,
        starts: Batch,
        levels: np.ndarray,
        lengths: np.ndarray | None,
        find: Callable[[Batch], np.ndarray],
        known: KnownLengths,
    ) -> None:
        """Label new episodes. `lengths` has those that are at hand, and `find` is asked for the others."""
        if self.shaping:
            self.shaping.begin(starts, envs, known)
            lengths = self.shaping.distances[envs] if self.shaping.exact else lengths
        if "optimal_length" in self.current:
            if lengths is None or NOT_FOUND in lengths:
                lengths = find(starts)
            self.current["optimal_length"][envs] = lengths
        if "level" in self.current:
            self.current["level"][envs] = levels
        if "round" in self.current:
            self.current["round"][envs] = 0
        self.note_optimal(envs, starts, known)

    def note_optimal(self, envs: np.ndarray | None, states: Batch, known: KnownLengths) -> None:
        if (masks := self.current.get("optimal_actions")) is not None and states.size:
            masks[slice(None) if envs is None else envs] = optimal_actions(
                states, masks.shape[1], known, self._settings
            )

    def next_round(self, envs: np.ndarray, starts: Batch) -> None:
        """Label the rounds that a step has opened. Shaping must have seen that step."""
        self.current["round"][envs] += 1
        if "optimal_length" in self.current:
            exact = self.shaping.distances[envs] if self.shaping and self.shaping.exact else None
            self.current["optimal_length"][envs] = self._find_lengths(starts) if exact is None else exact

    def end(self, envs: np.ndarray) -> None:
        self.final = {name: values[envs] for name, values in self.current.items()}
