"""DQN, with hindsight experience replay (HER) as an option.

The replay buffer is not saved: a run that goes on after a kill fills a new one first.
"""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import DQN, HerReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnvWrapper

from ricochet_agents.policies import RicochetQPolicy
from ricochet_agents.training import TorchRun, TorchSettings, setting
from ricochet_env import RicochetError

_ROUNDS_BETWEEN_LOGS = 32
_USUAL_EPISODE = 20


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    steps: int = setting(100_000, "environment steps", low=1, on_state=10_000_000)
    reward: str = setting("step", "the environment's reward", choices=("step", "sparse"))
    her: bool = setting(False, "replay episodes with the cells that they reached as goals")
    max_episode_steps: int | None = setting(
        None, "when a training episode is cut off (default: 20, or more for long puzzles)", low=1
    )
    num_envs: int = setting(16, "environments", low=1, high=65_536, on_state=1024)
    updates: int = setting(1, "gradient updates after each step of all environments", low=1, on_state=2)
    n_steps: int = setting(1, "rewards that a target adds up before it takes a value", low=1)
    buffer_size: int = setting(50_000, "steps in the replay buffer", low=1, on_state=200_000)
    batch_size: int = setting(48, "steps per gradient update", low=1, high=4096, on_state=512)
    learning_rate: float = setting(0.002, "the peak rate, which falls to 0 at the end", on_state=0.016)
    gamma: float = setting(0.9, "the discount", high=1)
    target_steps: int = setting(256, "steps between updates of the target network", low=1, on_state=4096)
    exploration: float = setting(
        0.1, "the final share of random actions; it falls from 1 over a fifth of the run", high=1
    )


class EachExplores(DQN):
    """Each environment tosses its own coin, for a legal move. SB3 tosses one for all, and samples slowly."""

    def predict(self, observation: Any, *args: Any, **keywords: Any) -> tuple[np.ndarray, Any]:
        actions, state = self.policy.predict(observation)
        explores = np.flatnonzero(np.random.random(len(actions)) < self.exploration_rate)
        masks = self.env.action_masks()[explores]  # type: ignore[union-attr]
        actions[explores] = (np.random.random(masks.shape) * masks).argmax(axis=1)
        return actions, state


class WithMasks(VecEnvWrapper):
    """Puts the action mask after the state's integers, which do not show it, so that replay has it too."""

    def __init__(self, env: Any) -> None:
        space, actions = env.observation_space, int(env.action_space.n)
        box: Any = space["observation"] if isinstance(space, spaces.Dict) else space
        box = spaces.Box(
            np.pad(box.low, (0, actions)), np.pad(box.high, (0, actions), constant_values=1), dtype=box.dtype
        )
        super().__init__(
            env, spaces.Dict({**space, "observation": box}) if isinstance(space, spaces.Dict) else box
        )

    def reset(self) -> Any:
        return _joined(self.venv.reset(), self.action_masks())

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for info in map(infos.__getitem__, np.flatnonzero(dones)):
            info["terminal_observation"] = _joined(info["terminal_observation"], info["action_mask"])
        return _joined(observations, self.action_masks()), rewards, dones, infos

    def action_masks(self) -> np.ndarray:
        return self.venv.action_masks()  # type: ignore[attr-defined]


def _joined(observations: Any, masks: np.ndarray) -> Any:
    if isinstance(observations, dict):
        return observations | {"observation": _joined(observations["observation"], masks)}
    return np.concatenate([observations, masks], axis=-1)


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> TorchRun:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    if settings.her and settings.reward == "sparse":
        raise RicochetError(
            "reward: her needs the step reward. SB3 does not end an episode at a relabelled goal, so under "
            "the sparse reward the agent would learn to leave the goal and win again"
        )
    if settings.her and settings.n_steps > 1:
        raise RicochetError("n_steps: her replays single steps")
    with TorchRun(out, "dqn", settings=settings, network=network, puzzles=puzzles) as run:
        settings, longest = run.settings, run.longest
        episode_steps = settings.max_episode_steps or (
            _USUAL_EPISODE if longest < _USUAL_EPISODE else 2 * longest
        )
        warm_up = settings.num_envs * (episode_steps + 1)  # HER replays only whole episodes.
        if settings.buffer_size < 2 * warm_up:
            raise RicochetError(
                f"buffer_size: must hold two episodes of each environment, {2 * warm_up} steps"
            )
        env = run.sb3_envs(
            settings.num_envs,
            observation=run.model.observation,
            max_episode_steps=episode_steps,
            reward=settings.reward,
            gamma=settings.gamma,
            goal_conditioned=settings.her,
        )
        run.watch_network("q")
        model = EachExplores(
            RicochetQPolicy,
            WithMasks(env) if run.model.observation == "state" else env,
            policy_kwargs={
                "network": run.model,
                "in_place": True,
                "optimizer_class": run.optimizer,
                "step_cost": 1 if settings.reward == "step" else 1 - settings.gamma,
            },
            replay_buffer_class=HerReplayBuffer if settings.her else None,
            replay_buffer_kwargs={"n_sampled_goal": 1} if settings.her else None,
            learning_starts=warm_up,
            buffer_size=settings.buffer_size,
            batch_size=settings.batch_size,
            gamma=settings.gamma,
            train_freq=1,
            gradient_steps=settings.updates,
            n_steps=settings.n_steps,
            target_update_interval=settings.target_steps,
            seed=run.seed,
            device=run.device,
        )
        model.lr_schedule = lambda _: settings.learning_rate * min(1, 2 * (1 - run.progress))
        model.exploration_schedule = lambda _: max(settings.exploration, 1 - 5 * run.progress)
        model.set_logger(Logger(None, []))
        vars(model)["_update_info_buffer"] = lambda *_: None  # Its own statistics look at every `info`.
        run.keep(model=model.policy, optimizer=model.policy.optimizer)

        while run.progress < 1:
            rounds = min(_ROUNDS_BETWEEN_LOGS, max(1, run.steps_to_go() // settings.num_envs))
            model.learn(rounds * settings.num_envs, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            run.log(model.logger.name_to_value)
    return run
