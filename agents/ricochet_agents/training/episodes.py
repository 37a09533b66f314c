"""Statistics of the episodes that a learner plays."""

from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger


class EpisodeLog(BaseCallback):
    """Collects finished episodes, and takes over the model's logger."""

    def __init__(self, model: BaseAlgorithm) -> None:
        super().__init__()
        model.set_logger(Logger(None, []))
        vars(model)["_update_info_buffer"] = lambda *_: None  # Its own statistics look at every `info`.
        self._ended: list[dict[str, Any]] = []

    def _on_step(self) -> bool:
        self._ended += [self.locals["infos"][env] for env in np.flatnonzero(self.locals["dones"])]
        return True

    def take_metrics(self) -> dict[str, float]:
        """The learner's own figures, and those of the episodes since the last call."""
        metrics = {name: float(value) for name, value in self.logger.name_to_value.items()}
        ended, self._ended = self._ended, []
        outcomes = [(info["is_success"], info["episode"]["l"], info["optimal_length"]) for info in ended]
        return metrics | episode_metrics(*np.array(outcomes).astype(int).reshape(-1, 3).T)


def episode_metrics(solved: np.ndarray, moves: np.ndarray, optimum: np.ndarray) -> dict[str, float]:
    figures = {"solved": solved, "optimal": solved & (moves == optimum), "moves": moves}
    means = {f"episodes/{name}": float(values.mean()) for name, values in figures.items() if len(values)}
    return means and means | {"episodes/count": len(solved)}
