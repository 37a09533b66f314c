"""Training curves as a table and as a plot. They need the `notebooks` extra, for pandas and matplotlib."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.evaluation.seeds import group_seeds
from ricochet_agents.run_config import CONFIG, read_config
from ricochet_agents.training.state import STATE, read_position
from ricochet_env.extras import require_extra
from ricochet_env.rules import RicochetError, checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

LOGS = "tensorboard"
SECONDS = "time/seconds"

_NAMING_COLUMNS = ["run", "group", "method", "seed"]


def load_curves(runs: Any) -> "DataFrame":
    """A row for each run and logged step, and a column for each figure. Unlogged ones are NaN.

    The first columns are `run`, `group`, `method`, `seed`, `step` and `seconds`. Runs that differ only in
    their seed share a `group`.

    Args:
        runs: A run or its folder, a folder of runs, a list of such, or a dict of such by group.
    """
    require_extra("notebooks", "pandas")
    import pandas

    if isinstance(runs, Mapping):
        groups = {folder: str(group) for group, members in runs.items() for folder in _folders(members)}
    else:
        groups = {folder: str(folder) for folder in _folders(runs)}
        seeds = group_seeds({str(folder): folder for folder in groups})
        groups |= {Path(name): group for group, names in seeds.items() for name in names}
    rows = [row for folder, group in groups.items() for row in _rows(folder, group)]
    leading = [*_NAMING_COLUMNS, "step", "seconds"]
    return pandas.DataFrame(
        rows, columns=leading + sorted({key for row in rows for key in row} - set(leading))
    )


def plot_curves(runs: Any, y: str = "val/optimal", x: str = "step", ax: "Axes | None" = None) -> "Axes":
    """Each group's mean with each seed as a thin line, and a band from the worst to the best.

    `runs` is what `load_curves` takes or gives. `x` may be `"seconds"`.
    """
    require_extra("notebooks", "pandas", "matplotlib")
    from matplotlib import pyplot
    from pandas import DataFrame

    curves = runs if isinstance(runs, DataFrame) else load_curves(runs)
    logged = tuple(column for column in curves if column not in _NAMING_COLUMNS)
    x, y = checks.choice("x", x, logged), checks.choice("y", y, logged)
    ax = ax or pyplot.subplots(layout="constrained")[1]
    lines = []
    for group, rows in curves.dropna(subset=[x, y]).groupby("group", sort=False):
        seeds = [(run[x].to_numpy(), run[y].to_numpy()) for _, run in rows.groupby("run", sort=False)]
        label = str(group).replace("$", r"\$") + f" ({len(seeds)} seeds)" * (len(seeds) > 1)
        lines.append(_draw_group(ax, seeds, label))
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.3)
    ax.legend(lines, [line.get_label() for line in lines])
    return ax


def _draw_group(ax: "Axes", seeds: list[tuple[np.ndarray, np.ndarray]], label: str) -> Any:
    # The mean is drawn where every seed has a curve, and each is read between its own points.
    first, last = max(xs[0] for xs, _ in seeds), min(xs[-1] for xs, _ in seeds)
    points = np.unique(np.concatenate([xs for xs, _ in seeds]))
    points = points[(first <= points) & (points <= last)] if first <= last else np.array([last])
    values = np.array([np.interp(points, xs, ys) for xs, ys in seeds])
    (line,) = ax.plot(points, values.mean(axis=0), label=label, marker="." if len(points) < 30 else None)
    if len(seeds) > 1:
        low, high = values.min(axis=0), values.max(axis=0)
        ax.fill_between(points, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        for xs, ys in seeds:
            ax.plot(xs, ys, color=line.get_color(), alpha=0.4, linewidth=0.6)
    return line


def _folders(runs: Any) -> list[Path]:
    runs = getattr(runs, "folder", runs)
    if isinstance(runs, str | os.PathLike):
        if (Path(runs) / CONFIG).is_file():
            return [Path(runs)]
        found = sorted(config.parent for config in Path(runs).glob(f"*/{CONFIG}"))
    else:
        found = [folder for run in runs for folder in _folders(run)] if isinstance(runs, Iterable) else []
    if not found:
        raise RicochetError(f"{runs}: neither a run's folder nor a folder of runs")
    return found


def _rows(folder: Path, group: str) -> list[dict[str, Any]]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    config = read_config(folder)
    by_step: dict[int, dict[str, float]] = {}
    if (folder / LOGS).is_dir():
        # It drops what a killed process logged after its last checkpoint.
        logs = EventAccumulator(str(folder / LOGS), size_guidance={"scalars": 0}).Reload()
        for tag in logs.Tags()["scalars"]:
            for event in logs.Scalars(tag):
                by_step.setdefault(event.step, {})["seconds" if tag == SECONDS else tag] = event.value
    for validated in read_position(folder)["history"] if (folder / STATE).exists() else ():
        by_step.setdefault(validated["step"], {}).update(validated)
    names = dict(
        zip(_NAMING_COLUMNS, (str(folder), group, config["method"], config["settings"]["seed"]), strict=True)
    )
    return [names | by_step[step] | {"step": step} for step in sorted(by_step)]
