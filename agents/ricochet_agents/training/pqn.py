"""Q(λ) without a replay buffer or a target network, as in PQN (Gallici and others, arXiv 2407.04811).

Many environments take a few steps, and the network learns from each of those once.
"""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.training import TorchRun, TorchSettings, setting


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    reward: str = setting("step", "the environment's reward", choices=("step", "sparse", "shaped"))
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


class Step(NamedTuple):
    """Of all the environments. A rollout is one whose tensors have a first axis for the steps."""

    observations: Tensor
    legal: Tensor
    values: Tensor
    actions: Tensor
    rewards: Tensor
    won: Tensor
    cut: Tensor


def lambda_returns(
    rewards: Tensor, values: Tensor, won: Tensor, cut: Tensor, gamma: float, weight: float
) -> Tensor:
    """(steps, envs). `values` has one more step. A step that was cut off stands for its own value."""
    returns = [values[-1]]
    for step in reversed(range(len(rewards))):
        ahead = torch.lerp(values[step + 1], returns[-1], weight) * ~won[step] * gamma
        returns.append(torch.where(cut[step], values[step], rewards[step] + ahead))
    return torch.stack(returns[:0:-1])


def learn(run: TorchRun, optimizer: torch.optim.Optimizer, rollout: Step, last_values: Tensor) -> None:
    settings, model = run.settings, run.model.train()
    values = torch.cat([rollout.values, last_values[None]])
    targets = lambda_returns(
        rollout.rewards, values, rollout.won, rollout.cut, settings.gamma, settings.q_lambda
    ).flatten()
    steps = Step(*(part.flatten(0, 1) for part in rollout))
    train_rows = torch.nonzero(~steps.cut)[:, 0]
    batches = max(1, round(len(train_rows) / settings.batch_size))
    for rows in train_rows[torch.randperm(len(train_rows))].tensor_split(batches):
        if len(rows) > 1:  # Batch normalisation needs two.
            q = model.q_values(model.on_observations(steps.observations[rows], steps.legal[rows]))
            model.zero_grad()
            nn.functional.mse_loss(q.gather(1, steps.actions[rows, None])[:, 0], targets[rows]).backward()
            optimizer.step()


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> TorchRun:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    with TorchRun(out, "pqn", settings=settings, network=network, puzzles=puzzles) as run:
        settings, model, random = run.settings, run.model, np.random.default_rng(run.seed)
        envs = run.envs(
            settings.num_envs,
            observation=model.observation,
            reward=settings.reward,
            gamma=settings.gamma,
            shaping_cap=settings.shaping_cap,
            max_episode_steps=settings.max_episode_steps,
            autoreset_mode="SameStep",
        )
        optimizer = run.optimizer(model.parameters(), settings.learning_rate)
        run.keep(model=model, optimizer=optimizer)
        run.watch_network("q")

        def on_device(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(run.device)

        @torch.no_grad()
        def look(observations: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            """The network's input, the legal actions, and each state's value and best action."""
            inputs, legal = on_device(observations).float(), on_device(envs.action_masks())
            return inputs, legal, *model.q_values(model.on_observations(inputs, legal)).max(1)

        observations, infos = envs.reset(seed=run.seed)
        while run.progress < 1:
            exploration = max(settings.exploration, 1 - 20 * run.progress)
            for group in optimizer.param_groups:
                group["lr"] = settings.learning_rate * (1 - run.progress)
            steps: list[Step] = []
            model.eval()
            while len(steps) < settings.rollout_steps and run.progress < 1:
                inputs, legal, values, best = look(observations)
                actions, explores = best.cpu().numpy(), np.flatnonzero(random.random(len(best)) < exploration)
                masks = infos["action_mask"][explores]
                actions[explores] = (random.random(masks.shape) * masks).argmax(axis=1)
                observations, rewards, won, cut, infos = envs.step(actions)
                outcome = map(on_device, (actions, rewards.astype(np.float32), won, cut & ~won))
                steps.append(Step(inputs, legal, values, *outcome))
            learn(run, optimizer, Step(*map(torch.stack, zip(*steps, strict=True))), look(observations)[2])
            run.log()
    return run
