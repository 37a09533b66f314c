"""Write the tables and the picture of docs/studies.md, from what `baselines.py` has finished."""

import numpy as np
from baselines import LEDGER, SEEDS, SHAPES, TASKS
from curve_pictures import draw_band, save_figure
from ledger import Record, machines_of, with_range
from matplotlib.figure import Figure
from reporting import publish, table

Finished = dict[str, dict[str, list[Record]]]
"""Each seed's record, by task and network."""


def finished(records: dict[str, Record]) -> Finished:
    """The tasks that have all their runs."""
    return {
        task: {network: [records[f"{task}-{network}-{seed}"] for seed in SEEDS] for network in SHAPES}
        for task in TASKS
        if all(f"{task}-{network}-{seed}" in records for network in SHAPES for seed in SEEDS)
    }


def plot(runs: Finished) -> Figure:
    figure = Figure(figsize=(10, 3.4 * -(-len(runs) // 2)), layout="constrained")
    for place, (task, networks) in enumerate(runs.items(), 1):
        axes = figure.add_subplot(-(-len(runs) // 2), 2, place)
        for style, (network, seeds) in enumerate(networks.items()):
            draw_band(axes, seeds, "step", network, style)
        axes.set(title=task, xlabel="steps", ylabel="played optimally, %", ylim=(0, 100))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(SHAPES))
    return figure


def flags_of(settings: Record) -> str:
    chosen = ("network", "reward", "learning_rate")
    return " ".join(f"--{name.replace('_', '-')} {settings[name]}" for name in chosen if name in settings)


def choices(runs: Finished) -> str:
    minutes: dict[tuple[str, str], list[str]] = {}
    for networks in runs.values():
        for seeds in networks.values():
            median = np.median([seed["curve"]["seconds"][-1] for seed in seeds]) / 60
            minutes.setdefault((seeds[0]["method"], flags_of(seeds[0]["settings"])), []).append(
                f"{median:.0f}"
            )
    rows = ([method, f"`{flags}`", " / ".join(each)] for (method, flags), each in minutes.items())
    return table(["Method", "Chosen", "Minutes a run, Mini / classic"], rows)


def thinking(runs: Finished) -> str:
    by_suite: dict[str, list[Record]] = {}
    for networks in runs.values():
        for seed in networks["recurrent"]:
            for suite, scores in seed.get("thinking", {}).items():
                by_suite.setdefault(suite, []).append(scores)
    counts = list(next(iter(by_suite.values()))[0])
    rows = []
    for suite, seeds in by_suite.items():
        for column, score in enumerate(("solved", "optimal")):
            cells = (with_range([seed[steps][column] for seed in seeds]) for steps in counts)
            rows.append([f"`{suite}`, {score} %", *cells])
    return table(["Thinking steps", *counts], rows)


def main() -> None:
    records = LEDGER.read()
    runs = finished(records)
    save_figure(plot(runs), "baselines")
    timing = f"The median wall time, on one thread of {machines_of(records)}, at times beside other work."
    publish("baselines", choices(runs), timing)
    publish("thinking", thinking(runs))


if __name__ == "__main__":
    main()
