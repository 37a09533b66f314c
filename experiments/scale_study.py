"""Optimal play against labelled states, with and without the what-if maps; and what the layers then know.

Each run is kept in results/scale.jsonl. See ledger.py for using several cores.
"""

import itertools
from functools import cache, partial
from typing import Any

import numpy as np
import plain_training
import torch
from curve_pictures import STYLES, save_figure
from ledger import Ledger, Record, with_range
from matplotlib.figure import Figure
from reporting import publish, table

from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import build_network
from ricochet_env.datasets import label
from ricochet_env.references import import_reference

LEDGER = Ledger("scale")
SIZES = 2_000, 20_000, 200_000
SEEDS = {"mini": range(3), "classic": range(1)}
ARMS = {"with the maps": 3.0, "without": 0.0}
COMMON = {
    "network": "experiments/plain_recurrence.py:quick_scan",
    "learning_rate": 0.012,
    "val_puzzles": 1000,
}
questions, probe_layers = (
    import_reference(f"examples/probe.py:{name}", "probe") for name in ("questions", "probe_layers")
)


@cache
def labels_for(variant: str) -> str:
    """More rows than any run takes, so that it sees none twice."""
    if variant == "classic":
        return plain_training.make_labels("classic", plain_training.Settings())
    folder = "runs/plain-labels/mini-2000"
    label(folder, 40_000, variant="mini", per_goal=20, min_length=3, spread=True, states="path", what_if=True)
    return folder


@cache
def probe_questions() -> tuple[Any, Any]:
    return questions(3000, "train"), questions(1500, "val")


def probed(network: Any) -> list[float]:
    shares = probe_layers(network, *probe_questions())
    return np.round(shares, 4).tolist()


def more_about(is_probed: bool, run: Any) -> Record:
    return {"probe": probed(load_network(run))} if is_probed else {}


def train_all() -> None:
    for size, (variant, seeds), weight in itertools.product(SIZES, SEEDS.items(), ARMS.values()):
        for seed in seeds:
            task = {"labels": labels_for(variant), "variant": variant, "steps": size, "val_steps": size}
            LEDGER.train(
                f"{variant}-{weight:g}-{size}-{seed}",
                "imitation",
                COMMON | task | {"what_if": weight, "seed": seed},
                partial(more_about, variant == "classic" and size == max(SIZES)),
            )


def report() -> None:
    records, rows = LEDGER.read(), []
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    *panels, layers = figure.subplots(1, 3)
    for axes, (variant, seeds) in zip(panels, SEEDS.items(), strict=True):
        for (arm, weight), (color, _) in zip(ARMS.items(), STYLES, strict=False):
            runs = [[records[f"{variant}-{weight:g}-{size}-{seed}"] for seed in seeds] for size in SIZES]
            shares = np.array([[run["curve"]["val/optimal"][-1] for run in row] for row in runs])
            axes.plot(SIZES, 100 * shares.mean(axis=1), marker="o", color=color, label=arm)
            axes.fill_between(
                SIZES, 100 * shares.min(axis=1), 100 * shares.max(axis=1), color=color, alpha=0.2
            )
            cells = (with_range(list(row)) if len(row) > 1 else f"{100 * row[0]:.1f}" for row in shares)
            rows.append([f"`{variant}`, {arm}", *cells])
        axes.set(
            title=f"{variant}: played optimally, %", xlabel="labelled states", xscale="log", ylim=(0, 100)
        )
    panels[0].legend()

    torch.manual_seed(0)
    probes = {arm: records[f"classic-{weight:g}-{max(SIZES)}-0"]["probe"] for arm, weight in ARMS.items()}
    probes["`pretrained-plain`"] = probed(load_network("pretrained-plain"))
    probes["untrained"] = probed(build_network("scan"))
    for (name, found), (color, _) in zip(probes.items(), STYLES, strict=True):
        layers.plot(100 * np.array(found), marker=".", color=color, label=name.strip("`"))
    layers.set(title="The blocker's cell is found, %", xlabel="layer", ylim=(0, 100), xticks=range(0, 17, 4))
    layers.legend(loc=(0.5, 0.12), fontsize="small")
    save_figure(figure, "scale")
    publish("scale", table(["Optimal, %, after so many states", *(f"{size:,}" for size in SIZES)], rows))
    best = ([name, f"{100 * max(found):.1f}", str(np.argmax(found))] for name, found in probes.items())
    publish("probes", table(["Network", "Its best probe is right, %", "At layer"], best))


if __name__ == "__main__":
    train_all()
    report()
