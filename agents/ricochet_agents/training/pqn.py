"""Q(λ) without a replay buffer or a target network, as in PQN (Gallici and others, arXiv 2407.04811).

Many environments take a few steps, and the network learns from each of those once.
"""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.extractors import InPlace, RicochetExtractor
from ricochet_agents.network.hardware import as_default
from ricochet_agents.policies import q_head
from ricochet_agents.training.episodes import episode_metrics
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_agents.training.validation import q_estimates
from ricochet_env.envs.settings import REWARDS
from ricochet_env.envs.vector import RicochetVectorEnv


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    reward: str = setting("step", "the environment's reward", choices=REWARDS)
    shaping_cap: int = setting(12, "the length at which the shaping potential is clipped", low=1)
    max_episode_steps: int | None = setting(
        None, "when a training episode is cut off (default: the environment's)", low=1
    )
    num_envs: int = setting(32, "environments", low=1, high=65_536, on_state=1024)
    rollout_steps: int = setting(8, "steps of each environment between updates", low=1)
    batch_size: int = setting(48, "steps per gradient update", low=2, high=65_536, on_state=512)
    learning_rate: float = setting(0.002, "the first rate, which falls to 0 at the end", on_state=0.016)
    gamma: float = setting(0.9, "the discount, of the learner and of the shaping alike", high=1)
    q_lambda: float = setting(0.5, "the weight of later rewards in a target, against the next value", high=1)
    exploration: float = setting(
        0.1,
        "the final share of random moves; it falls from 1 in a twentieth of the run",
        high=1,
        on_state=0.3,
    )


def lambda_returns(
    rewards: Tensor, values: Tensor, won: Tensor, cut: Tensor, gamma: float, weight: float
) -> Tensor:
    """(steps, envs). `values` has one more step. A step that was cut off stands for its own value."""
    returns = [values[-1]]
    for step in reversed(range(len(rewards))):
        ahead = gamma * ~won[step] * torch.lerp(values[step + 1], returns[-1], weight)
        returns.append(torch.where(cut[step], values[step], rewards[step] + ahead))
    return torch.stack(returns[:0:-1])


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> Run:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    run = Run(out, "pqn", settings, network, puzzles)
    settings, device = run.settings, run.device
    keywords = {
        name: getattr(settings, name)
        for name in ("num_envs", "max_episode_steps", "reward", "gamma", "shaping_cap")
    }
    envs = RicochetVectorEnv(
        **keywords, puzzles=run.task.train, observation=run.observation, autoreset_mode="SameStep"
    )
    with as_default(device):
        extractor = RicochetExtractor(envs.single_observation_space, InPlace(run.network), scaled=False)
    step_cost = 1 - settings.gamma if settings.reward == "sparse" else 1
    model = nn.Sequential(extractor, q_head(extractor, envs.action_masks().shape[1], step_cost)).to(device)
    optimizer = OPTIMIZERS[settings.optimizer](model.parameters(), settings.learning_rate)

    def look(observations: np.ndarray) -> tuple[Tensor, Tensor, np.ndarray]:
        """The network's input, and each state's value and best legal action."""
        inputs = torch.from_numpy(observations).to(device, torch.float32)
        with torch.no_grad():
            values, actions = (
                model(inputs).masked_fill(torch.from_numpy(~envs.action_masks()).to(device), -1e4).max(1)
            )
        return inputs, values, actions.cpu().numpy()

    with run.training(model, optimizer, settings.num_envs, partial(q_estimates, run.network)):
        random, moves = np.random.default_rng(run.seed), np.zeros(settings.num_envs, int)
        torch.manual_seed(run.seed)
        observations, info = envs.reset(seed=run.seed)
        while run.progress < 1:
            exploration = max(settings.exploration, 1 - 20 * run.progress)
            steps = min(settings.rollout_steps, (run.total_steps - run.step) // settings.num_envs)
            seen, played, ended = [], [], []
            model.eval()
            for _ in range(steps):
                inputs, values, actions = look(observations)
                explores = np.flatnonzero(random.random(len(actions)) < exploration)
                legal, optimum = info["action_mask"][explores], info["optimal_length"]
                actions[explores] = (random.random(legal.shape) * legal).argmax(axis=1)
                observations, rewards, won, cut, info = envs.step(actions)
                seen.append((inputs, values))
                played.append((actions, rewards.astype(np.float32), won, cut & ~won))
                ended.append(np.stack([won, moves + 1, optimum])[:, won | cut])
                moves = np.where(won | cut, 0, moves + 1)

            inputs = torch.cat([each for each, _ in seen])
            values = torch.stack([*(each for _, each in seen), look(observations)[1]])
            taken, *outcome = (
                torch.from_numpy(np.stack(part)).to(device) for part in zip(*played, strict=True)
            )
            targets = lambda_returns(
                outcome[0], values, outcome[1], outcome[2], settings.gamma, settings.q_lambda
            ).flatten()
            taught = torch.nonzero(~outcome[2].flatten())[:, 0]
            for group in optimizer.param_groups:
                group["lr"] = settings.learning_rate * (1 - run.progress)
            model.train()
            for rows in taught[torch.randperm(len(taught))].tensor_split(
                max(1, round(len(taught) / settings.batch_size))
            ):
                if len(rows) > 1:  # Batch normalisation needs two.
                    model.zero_grad()
                    nn.functional.mse_loss(
                        model(inputs[rows]).gather(1, taken.view(-1, 1)[rows])[:, 0], targets[rows]
                    ).backward()
                    optimizer.step()
            run.advance(run.step + steps * settings.num_envs, episode_metrics(*np.concatenate(ended, axis=1)))
    return run
