"""MaskablePPO, from scratch or from a checkpoint, with exact shaping and a length curriculum."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ricochet_agents.extractors import InPlace
from ricochet_agents.network import PlanesNetwork, ResNet, StateMLP
from ricochet_agents.network.hardware import as_default
from ricochet_agents.network.planes import observation_of
from ricochet_agents.policies import RicochetPolicy
from ricochet_agents.training.episodes import EpisodeLog
from ricochet_agents.training.first_network import gives_value
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_env import make_sb3_env
from ricochet_env.envs.settings import REWARDS
from ricochet_env.observations import encode
from ricochet_env.puzzles.ranges import moves_allowed
from ricochet_env.rules import Batch, RicochetError

# Few deals are longer than this, so here the curriculum lifts its limit.
_CURRICULUM_END = 10


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    reward: str = setting("shaped", "the environment's reward", choices=REWARDS, on_state="step")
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


class _WithCritic(nn.Module):
    """Gives a value to a module that has only logits. The critic is no part of the checkpoint."""

    def __init__(self, actor: nn.Module, side: int) -> None:
        super().__init__()
        self.actor, self.observation = actor, observation_of(actor)
        self.critic = StateMLP(side=side) if self.observation == "state" else ResNet(width=16, blocks=3)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(planes), self.critic(planes.float())[1]


class _BootstrappingLog(EpisodeLog):
    """Adds the value of where episodes were cut off to their rewards, all at once. SB3 does it one by one."""

    def _on_step(self) -> bool:
        model: Any = self.model
        infos, ended = self.locals["infos"], np.flatnonzero(self.locals["dones"])
        if cut := [env for env in ended if infos[env].pop("TimeLimit.truncated")]:
            last, _ = model.policy.obs_to_tensor(
                np.stack([infos[env]["terminal_observation"] for env in cut])
            )
            with torch.no_grad():
                self.locals["rewards"][cut] += (
                    model.gamma * model.policy.predict_values(last)[:, 0].cpu().numpy()
                )
        return super()._on_step()


def _next_limit(limit: int) -> int:
    return limit + 1 if limit < _CURRICULUM_END else 0


def _apply_limit(games: Any, limit: int) -> int:
    """Set the curriculum's limit, or the next one that some puzzle is short enough for, and give it."""
    while limit:
        with contextlib.suppress(RicochetError):
            games.set_length_range(None, limit)
            return limit
        limit = _next_limit(limit)
    games.set_length_range(None, None)
    return limit


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> Run:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    run = Run(out, "ppo", settings, network, puzzles)
    source, actor_critic = run.task.train, run.network
    settings = run.fill(max_episode_steps=moves_allowed(source.longest()))
    if not gives_value(run.network, source):
        with as_default(run.device):
            actor_critic = PlanesNetwork(
                _WithCritic(run.network, max(source.rows, source.cols)), (source.rows, source.cols)
            )
    games = make_sb3_env(
        n_envs=settings.num_envs,
        puzzles=source,
        observation=run.observation,
        max_episode_steps=settings.max_episode_steps,
        reward=settings.reward,
        gamma=settings.gamma,
        shaping_cap=settings.shaping_cap,
    )
    # Scaling the returns lets one set of settings serve all three rewards.
    env = VecNormalize(games, norm_obs=False, gamma=settings.gamma)
    with as_default(run.device):
        model = MaskablePPO(
            RicochetPolicy,
            env,
            policy_kwargs={
                "network": InPlace(actor_critic),
                "optimizer_class": OPTIMIZERS[settings.optimizer],
            },
            learning_rate=lambda _: settings.learning_rate * min(1, 2 * (1 - run.progress)),
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            ent_coef=settings.entropy,
            seed=settings.seed,
            device=run.device,
        )

    def estimate(batch: Batch) -> np.ndarray:
        size = (
            max(source.rows, int(batch.states["rows"].max())),
            max(source.cols, int(batch.states["cols"].max())),
        )
        observations = torch.from_numpy(encode(batch, run.observation, size)).to(run.device)
        return env.unnormalize_reward(model.policy.predict_values(observations)[:, 0].cpu().numpy())

    episodes = _BootstrappingLog(model)
    with run.training(model.policy, model.policy.optimizer, settings.num_envs, estimate):
        model.num_timesteps = run.step
        model.set_random_seed(run.seed)
        limit = run.notes.get("limit", settings.start_length)
        vars(env.ret_rms).update(run.notes.get("returns", {}))

        while run.progress < 1:
            limit = _apply_limit(games, limit)
            steps_left = (run.total_steps - run.step) // settings.num_envs
            model.n_steps = model.rollout_buffer.buffer_size = min(settings.rollout_steps, steps_left)
            # A last batch of one step has no spread to normalise by.
            model.normalize_advantage = model.n_steps * settings.num_envs % settings.batch_size != 1
            model.learn(1, episodes, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            metrics = episodes.take_metrics() | {"train/length_limit": limit}
            if limit and metrics.get("episodes/solved", 0) >= settings.promote_at:
                limit = _next_limit(limit)
            run.notes = {
                "limit": limit,
                "returns": {name: float(value) for name, value in vars(env.ret_rms).items()},
            }
            run.advance(model.num_timesteps, metrics)
    return run
