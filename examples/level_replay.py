"""Level replay driven by exact regret: MaskablePPO plays most the levels on which it wastes most moves.

    python examples/level_replay.py [STEPS]

Other environments have to estimate regret from the learner's value errors. Here `info["distance"]` gives it:
a move's regret is 1 plus the distance after it, less the distance before it, which is 0 for an optimal move.
"""

import sys

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from ricochet_agents import evaluate
from ricochet_env import PuzzleGenerator, make_sb3_env

LEVELS = 200
MOST_MOVES = 12
TEMPERATURE = 0.5  # The lower, the more the highest ranks are favoured.
STALE_SHARE = 0.3  # of the episodes go to levels by how long ago they were last played


class RegretReplay(BaseCallback):
    """Scores each level by its last episode's regret, and turns the scores into the environment's weights."""

    def __init__(self) -> None:
        super().__init__()
        self.regrets = np.full(LEVELS, np.inf)  # A level that was never played ranks first.
        self.last_played = np.zeros(LEVELS)

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if "episode" in info:
                # The moves' regrets add up to this. A lost cause counts as the worst that a solvable one can.
                left = info["distance"] if info["distance"] >= 0 else MOST_MOVES
                self.regrets[info["level"]] = info["episode"]["l"] + left - info["optimal_length"]
                self.last_played[info["level"]] = self.num_timesteps
        return True

    def _on_rollout_end(self) -> None:
        ranks = 1 + (self.regrets > self.regrets[:, None]).sum(axis=1)  # Equal regrets share a rank.
        by_regret, by_age = ranks ** (-1 / TEMPERATURE), 1 + self.num_timesteps - self.last_played
        weights = (1 - STALE_SHARE) * by_regret / by_regret.sum() + STALE_SHARE * by_age / by_age.sum()
        self.training_env.env_method("set_level_weights", weights)


def main(steps: int) -> None:
    generator = PuzzleGenerator(size=5, robots=2)
    envs = make_sb3_env(
        n_envs=32,
        seed=0,
        puzzles=generator,
        levels=LEVELS,
        labels="step",
        reward="shaped",
        max_length=5,
        max_episode_steps=MOST_MOVES,
    )
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, batch_size=256, learning_rate=1e-3, seed=0)
    replay = RegretReplay()
    model.learn(steps, callback=replay)

    played = np.isfinite(replay.regrets)
    print(f"{played.sum()} levels played, last with a mean regret of {replay.regrets[played].mean():.2f}")
    unseen = generator.replace(split="val").sample(LEVELS, max_length=5)
    for name, puzzles in (("training levels", envs.levels), ("unseen boards", unseen)):
        print(f"\nOn {name}:\n{evaluate({'replay': model}, puzzles, max_moves=MOST_MOVES).to_text()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
