"""Double Q-learning with n-step targets: `ricochet train examples/double_q.py --out runs/mine`."""

import copy
from dataclasses import dataclass

import numpy as np
import torch

from ricochet_agents.network import build_network
from ricochet_agents.training import Run, RunSettings

ENVS, MEMORY, GAMMA = 1024, 200, 0.9


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    n: int = 3
    double: bool = True
    learning_rate: float = 0.016
    exploration: float = 0.2


def train(settings: Settings, folder: str) -> Run:
    with Run(folder, "double-q", settings=settings) as run:
        envs = run.envs(ENVS, observation="state", reward="step", gamma=GAMMA)
        online = build_network("mlp")
        target = copy.deepcopy(online)
        optimizer = torch.optim.Adam(online.parameters(), settings.learning_rate)
        run.keep(online=online, target=target, optimizer=optimizer)

        def q(observations: np.ndarray, network: torch.nn.Module = online) -> torch.Tensor:
            return network(torch.as_tensor(observations).float())[0]

        run.watch(q=q)

        memory: list[dict[str, np.ndarray]] = []
        observations, infos = envs.reset(seed=run.seed)
        restarts = np.zeros(ENVS, bool)  # After an episode's end, the next step only starts a new one.
        while run.progress < 1:
            legal = infos["action_mask"] == 1
            explores = np.random.random((ENVS, 1)) < max(settings.exploration, 1 - 10 * run.progress)
            scores = np.where(explores, np.random.random(legal.shape), q(observations).detach().numpy())
            actions = np.where(legal, scores, -np.inf).argmax(axis=1)
            step = {"state": observations, "action": actions, "skip": restarts}
            observations, rewards, won, cut, infos = envs.step(actions)
            restarts = won | cut
            step |= {"reward": rewards, "won": won, "ended": restarts}
            step |= {"next": observations, "legal": infos["action_mask"] == 1}
            memory = [*memory[1 - MEMORY :], step]
            if len(memory) < settings.n:
                continue

            batch = sample(memory, settings.n)
            with torch.no_grad():
                values = q(batch["next"], target)
                chooser = q(batch["next"]) if settings.double else values
                best = chooser.where(batch["legal"], -torch.inf).argmax(1, keepdim=True)
                targets = batch["return"] + batch["discount"] * values.gather(1, best)[:, 0]
            loss = (q(batch["state"]).gather(1, batch["action"][:, None])[:, 0] - targets).square().mean()
            optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - run.progress)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if run.step % (4 * ENVS) == 0:
                target.load_state_dict(online.state_dict())
            run.log({"train/loss": loss})
    return run


def sample(memory: list[dict[str, np.ndarray]], n: int) -> dict[str, torch.Tensor]:
    """A stored step of every environment, with the return of up to n steps and the state after them."""
    first = np.random.randint(len(memory) - n + 1)
    batch = memory[first] | {"return": np.zeros(ENVS), "discount": np.ones(ENVS)}
    going = np.ones(ENVS, bool)
    for step in memory[first : first + n]:
        batch["return"] += going * batch["discount"] * step["reward"]
        batch["discount"] *= np.where(going, GAMMA * ~step["won"], 1)
        for name in "next", "legal":
            batch[name] = np.where(going[:, None], step[name], batch[name])
        going &= ~step["ended"]
    return {name: torch.from_numpy(values[~batch["skip"]]) for name, values in batch.items()}
