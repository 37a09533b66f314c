"""Does a small TD error mean a small true error? `python experiments/critic_study.py`.

It trains `examples/double_q.py` in four ways, and the same network on Q* itself. The reports are kept in
results/critics.jsonl, and a run that is there already is skipped.
"""

import itertools
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from matplotlib import pyplot, ticker
from reporting import DOCS, RESULTS, publish, table

from ricochet_agents import Diagnosis, diagnose
from ricochet_agents.network import build_network
from ricochet_agents.training import Run
from ricochet_env import sweep
from ricochet_env.datasets import load_suite, take_puzzles
from ricochet_env.files import write_atomically
from ricochet_env.observations import encode
from ricochet_env.references import import_reference
from ricochet_env.rules import pack

EXAMPLE = Path(__file__).parents[1] / "examples/double_q.py"
REPORTS = RESULTS / "critics.jsonl"
STEPS, SEEDS, STATES_A_DISTANCE = 5_000_000, range(3), 500
ARMS: dict[str, dict[str, Any] | None] = {
    "1 step": {"n": 1, "double": False},
    "1 step, double": {"n": 1, "double": True},
    "4 steps": {"n": 4, "double": False},
    "4 steps, double": {"n": 4, "double": True},
    "fitted to Q*": None,
}
PANELS = {
    "td_error": "TD error",
    "value_bias": "bias of the value",
    "value_error": "true error of the value",
    "optimal_action": "greedy action is optimal",
}


def fit_to_true_values(settings: Any, folder: Path) -> Run:
    """As many updates of the same size, on the states that it meets, with Q* of every legal action."""
    with Run(folder, "fitted", settings=settings) as run:
        envs = run.envs(1024, observation="state", gamma=0.9)
        network = build_network("mlp")
        optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
        run.keep(network=network, optimizer=optimizer)
        run.watch(q=lambda observations: network(torch.as_tensor(observations).float())[0])
        observations, infos = envs.reset(seed=run.seed)
        while run.progress < 1:
            legal, q = infos["action_mask"] == 1, network(torch.as_tensor(observations).float())[0]
            loss = (q - torch.from_numpy(envs.q_values(observations)).float())[legal].square().mean()
            optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - run.progress)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            explores = np.random.random((len(legal), 1)) < max(settings.exploration, 1 - 10 * run.progress)
            scores = np.where(explores, np.random.random(legal.shape), q.detach().numpy())
            observations, _, _, _, infos = envs.step(np.where(legal, scores, -np.inf).argmax(axis=1))
            run.log({"train/loss": loss})
    return run


def stored() -> dict[tuple[str, int], Diagnosis]:
    lines = map(json.loads, REPORTS.read_text().splitlines() if REPORTS.exists() else [])
    return {(line["arm"], line["seed"]): Diagnosis.from_dict(line) for line in lines}


def train_all() -> None:
    kind, learn = (import_reference(f"{EXAMPLE}:{name}", "example") for name in ("Settings", "train"))
    swept = sweep(load_suite("board-long")[0])
    env = gym.make("RicochetRobots-v0", puzzles=swept, observation="state", gamma=0.9)
    spread = [
        puzzle
        for length in range(1, (swept.longest or 0) + 1)
        for puzzle in take_puzzles(swept, STATES_A_DISTANCE, seed=1, min_length=length, max_length=length)
    ]
    for seed, (number, (arm, changes)) in itertools.product(SEEDS, enumerate(ARMS.items())):
        if (arm, seed) not in (reports := stored()):
            settings = replace(kind(puzzles=swept, steps=STEPS, seed=seed), **changes or {})
            run: Any = (learn if changes else fit_to_true_values)(
                settings, Path(f"runs/critics/{number}-{seed}")
            )
            reports[arm, seed] = diagnose(
                env, run.agent.scorer.policy, observations=encode(pack(spread), "state")
            )
            lines = ({"arm": key[0], "seed": key[1]} | each.to_dict() for key, each in reports.items())
            write_atomically(REPORTS, "".join(json.dumps(line) + "\n" for line in lines))


def report() -> None:
    reports, rows = stored(), []
    figure, axes = pyplot.subplots(1, len(PANELS), figsize=(12, 3.2), layout="constrained")
    for arm, color in zip(ARMS, ("C0", "C9", "C3", "C1", "black"), strict=True):
        seeds = [reports[arm, seed] for seed in SEEDS]
        for ax, (measure, title) in zip(axes, PANELS.items(), strict=True):
            distances, values = (
                seeds[0].by_distance["distance"],
                np.array([each.by_distance[measure] for each in seeds]),
            )
            ax.plot(distances, values.mean(axis=0), color=color, label=arm)
            ax.fill_between(
                distances, values.min(axis=0), values.max(axis=0), color=color, alpha=0.15, linewidth=0
            )
            ax.set(title=title, xlabel="true distance to the goal")
            ax.xaxis.set_major_locator(ticker.MultipleLocator(5))
            ax.grid(alpha=0.3)
        cells = [
            [each.overall[measure] for each in seeds]
            for measure in ("td_error", "value_error", "q_error", "optimal_action")
        ]
        rows.append([arm, *(f"{np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in cells)])
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(ARMS), frameon=False
    )
    figure.savefig(DOCS / "images/critics.png", dpi=100)
    constant = reports["1 step", 0].overall["constant_error"]
    publish(
        "critics",
        table(["Targets", "TD error", "Value error", "Q error", "Greedy action optimal"], rows),
        f"The mean of {len(SEEDS)} seeds and their range, after {STEPS:,} steps, on {STATES_A_DISTANCE} "
        f"states of each distance. The best constant has a value error of {constant:.2f}. "
        "From `experiments/critic_study.py`.",
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    train_all()
    report()
