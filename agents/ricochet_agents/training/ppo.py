"""MaskablePPO, from scratch or from a checkpoint, with exact shaping and a length curriculum."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ricochet_agents.network import PlanesNetwork, build_network
from ricochet_agents.policies import RicochetPolicy
from ricochet_agents.training import BreachError, TorchRun, TorchSettings, setting
from ricochet_env import RicochetError

# Few deals are longer than this, so here the curriculum lifts its limit.
_CURRICULUM_END = 10


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    reward: str = setting(
        "shaped", "the environment's reward", choices=("step", "sparse", "shaped"), on_state="step"
    )
    shaping_cap: int = setting(12, "the length at which the shaping potential is clipped", low=1)
    start_length: int = setting(
        3, "the curriculum's first limit on the optimal length; 0 for no curriculum", on_state=0
    )
    promote_at: float = setting(0.8, "the share of solved episodes that raises the limit by one", high=1)
    max_episode_steps: int | None = setting(
        None, "when a training episode is cut off (default: the environment's)", low=1
    )
    num_envs: int = setting(16, "environments", low=1, high=65_536, on_state=1024)
    rollout_steps: int = setting(48, "steps of each environment between updates", low=2, on_state=8)
    batch_size: int = setting(48, "steps per gradient update", low=2, high=4096, on_state=512)
    epochs: int = setting(1, "passes over each rollout", low=1)
    learning_rate: float = setting(0.005, "the peak rate, which falls to 0 at the end", on_state=0.008)
    gamma: float = setting(
        0.97, "the discount, of the learner and of the shaping alike", high=1, on_state=0.9
    )
    gae_lambda: float = setting(0.5, "GAE's lambda", high=1)
    entropy: float = setting(0.02, "the weight of the entropy bonus", on_state=0.5)


class WithCritic(nn.Module):
    """Gives a value to a module that has only logits. The critic is no part of the checkpoint."""

    def __init__(self, actor: nn.Module, observation: str, side: int) -> None:
        super().__init__()
        self.actor, self.observation = actor, observation
        self.critic = build_network(
            f"mlp:side={side}" if observation == "state" else "resnet:width=16,blocks=3"
        )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations), self.critic(observations.float())[1]


class Bootstrapping(BaseCallback):
    """Adds the value of where episodes were cut off to their rewards, all at once. SB3 does it one by one."""

    def _on_step(self) -> bool:
        model: Any = self.model
        infos, ended = self.locals["infos"], np.flatnonzero(self.locals["dones"])
        if cut := [env for env in ended if infos[env].pop("TimeLimit.truncated")]:
            last = np.stack([infos[env]["terminal_observation"] for env in cut])
            self.locals["rewards"][cut] += model.gamma * values_of(model, last)
        return True


@torch.no_grad()
def values_of(model: MaskablePPO, observations: np.ndarray) -> np.ndarray:
    return model.policy.predict_values(torch.from_numpy(observations).to(model.device))[:, 0].cpu().numpy()


def next_limit(limit: int) -> int:
    return limit + 1 if limit < _CURRICULUM_END else 0


def apply_limit(games: Any, limit: int) -> int:
    """Set the curriculum's limit, or the next one that some puzzle is short enough for, and give it."""
    try:
        games.set_length_range(None, limit or None)
    except RicochetError as error:
        if isinstance(error, BreachError) or not limit:
            raise
        return apply_limit(games, next_limit(limit))
    return limit


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> TorchRun:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    with TorchRun(out, "ppo", settings=settings, network=network, puzzles=puzzles) as run:
        settings, actor_critic = run.settings, run.model
        games = run.sb3_envs(
            settings.num_envs,
            observation=run.model.observation,
            max_episode_steps=settings.max_episode_steps,
            reward=settings.reward,
            gamma=settings.gamma,
            shaping_cap=settings.shaping_cap,
        )
        limit = apply_limit(games, run.notes.get("limit", settings.start_length))
        # Scaling the returns lets one set of settings serve all three rewards.
        env = VecNormalize(games, norm_obs=False, gamma=settings.gamma)
        vars(env.ret_rms).update(run.notes.get("returns", {}))
        if not run.has_value:
            actor_critic = PlanesNetwork(WithCritic(run.network, run.model.observation, max(run.size[:2])))
        model = MaskablePPO(
            RicochetPolicy,
            env,
            policy_kwargs={"network": actor_critic, "in_place": True, "optimizer_class": run.optimizer},
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            ent_coef=settings.entropy,
            seed=run.seed,
            device=run.device,
        )
        model.set_logger(Logger(None, []))
        vars(model)["_update_info_buffer"] = lambda *_: None  # Its own statistics look at every `info`.
        run.keep(model=model.policy, optimizer=model.policy.optimizer)
        # On our network the policy has a critic of its own, so the checkpoint then has no values.
        values_are_its_own = run.has_value and isinstance(run.model, PlanesNetwork)
        if not values_are_its_own:
            run.watch(v=lambda observations: env.unnormalize_reward(values_of(model, observations)))

        while run.progress < 1:
            rate = settings.learning_rate * min(1, 2 * (1 - run.progress))
            model.lr_schedule = lambda _, rate=rate: rate  # type: ignore[misc]
            steps_left = (run.total_steps - run.step) // settings.num_envs
            model.n_steps = model.rollout_buffer.buffer_size = min(settings.rollout_steps, steps_left)
            # A last batch of one step has no spread to normalise by.
            model.normalize_advantage = model.n_steps * settings.num_envs % settings.batch_size != 1
            model.learn(1, Bootstrapping(), log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

            metrics = {**model.logger.name_to_value, "train/length_limit": limit}
            if limit and run.episodes.solved >= settings.promote_at * max(1, run.episodes.count):
                limit = apply_limit(games, next_limit(limit))
            returns = {name: float(value) for name, value in vars(env.ret_rms).items()}
            run.notes = {"limit": limit, "returns": returns}
            if values_are_its_own:
                run.watch_network("v", scale=returns["var"] ** 0.5)
            run.log(metrics)
    return run
