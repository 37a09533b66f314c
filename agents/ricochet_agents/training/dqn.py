"""DQN, with hindsight experience replay (HER) as an option.

The replay buffer is not saved: a run that goes on after a kill fills a new one first.
"""

import os
from dataclasses import dataclass
from typing import Any

from stable_baselines3 import DQN, HerReplayBuffer

from ricochet_agents.extractors import InPlace
from ricochet_agents.network.hardware import as_default
from ricochet_agents.policies import RicochetQPolicy
from ricochet_agents.training.episodes import EpisodeLog
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_env import make_sb3_env
from ricochet_env.rules import RicochetError

_STEPS_BETWEEN_LOGS = 512
_USUAL_EPISODE = 20


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    steps: int = setting(100_000, "environment steps", low=1, may_give_way=True)
    reward: str = setting("step", "the environment's reward", choices=("step", "sparse"))
    her: bool = setting(False, "replay episodes with the cells that they reached as goals")
    max_episode_steps: int | None = setting(
        None, "when a training episode is cut off (default: 20, or more for long puzzles)", low=1
    )
    num_envs: int = setting(16, "environments; one update follows each step of them all", low=1, high=65_536)
    buffer_size: int = setting(50_000, "steps in the replay buffer", low=1)
    batch_size: int = setting(48, "steps per gradient update", low=1, high=4096)
    learning_rate: float = setting(0.002, "the peak rate, which falls to 0 at the end")
    gamma: float = setting(0.9, "the discount", high=1)
    target_steps: int = setting(256, "steps between updates of the target network", low=1)
    exploration: float = setting(
        0.1, "the final share of random actions; it falls from 1 over a fifth of the run", high=1
    )


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> Run:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    if settings.her and settings.reward == "sparse":
        raise RicochetError(
            "reward: her needs the step reward. SB3 does not end an episode at a relabelled goal, so under "
            "the sparse reward the agent would learn to leave the goal and win again"
        )
    run = Run(out, "dqn", settings, network, puzzles)
    longest = run.task.train.longest()
    settings = run.fill(max_episode_steps=_USUAL_EPISODE if longest < _USUAL_EPISODE else 2 * longest)
    warm_up = settings.num_envs * (run.settings.max_episode_steps + 1)  # HER replays only whole episodes.
    if settings.buffer_size < 2 * warm_up:
        raise RicochetError(f"buffer_size: must hold two episodes of each environment, {2 * warm_up} steps")
    env = make_sb3_env(
        n_envs=settings.num_envs,
        puzzles=run.task.train,
        max_episode_steps=settings.max_episode_steps,
        reward=settings.reward,
        goal_conditioned=settings.her,
    )
    with as_default(run.device):
        model = DQN(
            RicochetQPolicy,
            env,
            policy_kwargs={
                "network": InPlace(run.network),
                "optimizer_class": OPTIMIZERS[settings.optimizer],
                "step_cost": 1 if settings.reward == "step" else 1 - settings.gamma,
            },
            replay_buffer_class=HerReplayBuffer if settings.her else None,
            replay_buffer_kwargs={"n_sampled_goal": 1} if settings.her else None,
            learning_rate=lambda _: settings.learning_rate * min(1, 2 * (1 - run.progress)),
            buffer_size=settings.buffer_size,
            batch_size=settings.batch_size,
            gamma=settings.gamma,
            train_freq=1,
            target_update_interval=settings.target_steps,
            seed=settings.seed,
            device=run.device,
        )
    model.exploration_schedule = lambda _: max(settings.exploration, 1 - 5 * run.progress)
    episodes = EpisodeLog(model)
    with run.training(model.policy, model.policy.optimizer, settings.num_envs):
        model.num_timesteps, model.learning_starts = run.step, run.step + warm_up
        model.set_random_seed(run.seed)

        while run.progress < 1:
            steps = run.steps_before_validation(_STEPS_BETWEEN_LOGS)
            model.learn(steps, episodes, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            run.advance(model.num_timesteps, episodes.take_metrics())
    return run
