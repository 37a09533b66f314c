"""Does exact shaping help? PPO with each reward, three seeds each, for equal steps.

    python experiments/shaping_study.py

It writes results/shaping.json after every run and skips the runs that are already there, so delete
that file to start afresh. Then it writes the table of docs/shaping.md and docs/images/shaping.png.
"""

import io
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from machine import cpu_name
from matplotlib.figure import Figure
from reporting import RESULTS, publish, table

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.evaluation.intervals import mean
from ricochet_agents.training import ppo
from ricochet_env.files import write_atomically

# A small network, so that 18 runs fit in half an hour on one core. There is no curriculum.
COMMON: dict[str, Any] = {
    "rounds": 1,
    "token_width": 24,
    "action_width": 48,
    "start_length": 0,
    "checkpoint_seconds": 1e6,
}
TASKS: dict[str, dict[str, Any]] = {
    "Mini": {"variant": "mini", "steps": 24_576},
    "Classic, up to 5 moves": {"variant": "classic", "max_length": 5, "steps": 24_576},
}
REWARDS = {"sparse": ("#0072b2", ":"), "step": ("#d55e00", "--"), "shaped": ("#009e73", "-")}
SEEDS = (0, 1, 2)
POINTS = 12
CURVES = RESULTS / "shaping.json"


def train(task: str, reward: str, seed: int) -> dict[str, list[float]]:
    """A run's curve: its training episodes in POINTS equal spans. Each is a puzzle that it has not seen."""
    with tempfile.TemporaryDirectory() as folder:
        run = ppo.train(ppo.Settings(**COMMON, **TASKS[task], reward=reward, seed=seed), folder)
    names = ("step", "seconds", "episodes/count", "episodes/solved", "episodes/optimal")
    spans = np.array_split(
        np.array([[logged.get(name, 0) for name in names] for logged in run.metrics]), POINTS
    )
    curve = [[*span[-1, :2], *np.average(span[:, 3:], axis=0, weights=span[:, 2])] for span in spans]
    columns = dict(zip(("step", "seconds", "solved", "optimal"), np.round(curve, 4).T.tolist(), strict=True))
    return columns | {name: [run.history[-1][name]] for name in ("val/solved", "val/optimal")}


def across_seeds(curves: dict[str, Any], task: str, reward: str, name: str) -> np.ndarray:
    """(3, points): the mean over seeds, and the ends of its 95% interval."""
    values = np.array([curves[f"{task}/{reward}/{seed}"][name] for seed in SEEDS])
    return np.array(
        [[estimate[key] for key in ("value", "low", "high")] for estimate in map(mean, values.T)]
    ).T


def plot(curves: dict[str, Any]) -> bytes:
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    panels = list(itertools.product(("solved", "optimal"), ("step", "seconds")))
    for row, task in zip(figure.subplots(len(TASKS), len(panels), sharey=True), TASKS, strict=True):
        for axes, (score, clock) in zip(row, panels, strict=True):
            for reward, (color, style) in REWARDS.items():
                x = across_seeds(curves, task, reward, clock)[0]
                middle, low, high = across_seeds(curves, task, reward, score)
                axes.plot(x, middle, style, color=color, label=reward)
                axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
            axes.set(
                title=f"{task}: {score}",
                xlabel="steps" if clock == "step" else "wall time (s)",
                ylim=(0, 1.02),
            )
            axes.locator_params("x", nbins=5)
        row[0].set_ylabel("share of training episodes")
    figure.axes[0].legend(title="reward", loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, dpi=90)
    return picture.getvalue()


def main() -> None:
    keep_freed_memory()
    torch.set_num_threads(1)
    curves = json.loads(CURVES.read_bytes()) if CURVES.exists() else {}
    with tempfile.TemporaryDirectory() as folder:  # Keeps loading the kernels out of the first run's time.
        ppo.train(ppo.Settings(**COMMON, variant="mini", steps=1, val_puzzles=1), folder)
    for task, seed, reward in itertools.product(TASKS, SEEDS, REWARDS):
        if (name := f"{task}/{reward}/{seed}") not in curves:
            curves[name] = train(task, reward, seed)
            write_atomically(CURVES, json.dumps(curves) + "\n")
    rows = []
    for task, reward in itertools.product(TASKS, REWARDS):
        final = [across_seeds(curves, task, reward, name)[:, -1] for name in ("val/solved", "val/optimal")]
        seconds = across_seeds(curves, task, reward, "seconds")[0, -1]
        rows.append(
            [task, reward, *(f"{m:.1%} ± {100 * (high - m):.1f}" for m, _, high in final), f"{seconds:.0f} s"]
        )
    write_atomically(Path(__file__).parents[1] / "docs/images/shaping.png", plot(curves))
    publish(
        "shaping",
        table(["Task", "Reward", "Solved", "Optimal", "Training time"], rows),
        "Greedy play on 500 validation puzzles at the end; means of three seeds, with 95% t intervals. "
        f"One thread of {cpu_name()}, from `python experiments/shaping_study.py`.",
    )


if __name__ == "__main__":
    main()
