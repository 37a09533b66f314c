"""Statistics of the episodes that an SB3 learner plays."""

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
        self._ended: list[dict[str, Any]] = []

    def _on_step(self) -> bool:
        self._ended += [info for info in self.locals["infos"] if "episode" in info]
        return True

    def take_metrics(self) -> dict[str, float]:
        """The learner's own figures, and those of the episodes since the last call."""
        metrics = {name: float(value) for name, value in self.logger.name_to_value.items()}
        ended, self._ended = self._ended, []
        if ended:
            solved = np.array([info["is_success"] for info in ended])
            moves = np.array([info["episode"]["l"] for info in ended])
            optimum = np.array([info["optimal_length"] for info in ended])
            metrics |= {
                "episodes/count": len(ended),
                "episodes/solved": solved.mean(),
                "episodes/optimal": (solved & (moves == optimum)).mean(),
                "episodes/moves": moves.mean(),
            }
        return metrics
