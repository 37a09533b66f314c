"""MaskablePPO, from scratch or from a checkpoint, with exact shaping and a length curriculum."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ricochet_agents.extractors import InPlace
from ricochet_agents.network import PlanesNetwork, ResNet
from ricochet_agents.network.hardware import as_default
from ricochet_agents.policies import RicochetPolicy
from ricochet_agents.training.episodes import EpisodeLog
from ricochet_agents.training.first_network import gives_value
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_env import make_sb3_env
from ricochet_env.envs.settings import REWARDS
from ricochet_env.puzzles.ranges import moves_allowed
from ricochet_env.rules import RicochetError

# Few deals are longer than this, so here the curriculum lifts its limit.
_CURRICULUM_END = 10


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    reward: str = setting("shaped", "the environment's reward", choices=REWARDS, may_give_way=True)
    shaping_cap: int = setting(12, "the length at which the shaping potential is clipped", low=1)
    start_length: int = setting(3, "the curriculum's first limit on the optimal length; 0 for no curriculum")
    promote_at: float = setting(0.8, "the share of solved episodes that raises the limit by one", high=1)
    max_episode_steps: int | None = setting(
        None, "when a training episode is cut off (default: the environment's)", low=1
    )
    num_envs: int = setting(16, "environments", low=1, high=65_536)
    rollout_steps: int = setting(48, "steps of each environment between updates", low=2)
    batch_size: int = setting(48, "steps per gradient update", low=2, high=4096)
    epochs: int = setting(1, "passes over each rollout", low=1)
    learning_rate: float = setting(0.005, "the peak rate, which falls to 0 at the end")
    gamma: float = setting(0.97, "the discount, of the learner and of the shaping alike", high=1)
    gae_lambda: float = setting(0.5, "GAE's lambda", high=1)
    entropy: float = setting(0.02, "the weight of the entropy bonus")


class _WithCritic(nn.Module):
    """Gives a value to a module that has only logits. The critic is no part of the checkpoint."""

    def __init__(self, actor: nn.Module) -> None:
        super().__init__()
        self.actor, self.critic = actor, ResNet(width=16, blocks=3)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(planes), self.critic(planes.float())[1]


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
            actor_critic = PlanesNetwork(_WithCritic(run.network), (source.rows, source.cols))
    games = make_sb3_env(
        n_envs=settings.num_envs,
        puzzles=source,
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
    episodes = EpisodeLog(model)
    with run.training(model.policy, model.policy.optimizer, settings.num_envs):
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
