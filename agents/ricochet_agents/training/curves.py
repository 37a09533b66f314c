"""Training curves as a table and as a plot. They need the `notebooks` extra, for pandas and matplotlib."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.evaluation.seeds import group_seeds
from ricochet_agents.records import CONFIG, STATE
from ricochet_agents.run_folder import read_position, read_record
from ricochet_agents.training.logs import read_logs
from ricochet_env.extras import require_extra
from ricochet_env.rules import RicochetError, checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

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
        seeds = group_seeds({str(folder): read_record(folder) for folder in groups})
        groups |= {Path(name): group for group, names in seeds.items() for name in names}
    rows = [row for folder, group in groups.items() for row in _rows(folder, group)]
    leading = [*_NAMING_COLUMNS, "step", "seconds"]
    return pandas.DataFrame(
        rows, columns=leading + sorted({key for row in rows for key in row} - set(leading))
    )


def plot_curves(
    runs: Any, y: str = "val/optimal", x: str = "step", ax: "Axes | None" = None, *, by_distance: bool = False
) -> "Axes":
    """Each group's mean with each seed as a thin line, and a band from the worst to the best.

    `runs` is what `load_curves` takes or gives. `x` may be `"seconds"`. With `by_distance`, one group's
    `y`, such as `"val/value_bias"`, has a line for each true distance.
    """
    require_extra("notebooks", "pandas", "matplotlib")
    from matplotlib import pyplot
    from pandas import DataFrame

    curves = runs if isinstance(runs, DataFrame) else load_curves(runs)
    logged = tuple(column for column in curves if column not in _NAMING_COLUMNS)
    x, y = checks.choice("x", x, logged), checks.choice("y", y, logged)
    ax = ax or pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.3)
    if by_distance:
        _draw_distances(ax, curves, x, y)
        return ax
    lines = []
    for group, rows in curves.dropna(subset=[x, y]).groupby("group", sort=False):
        seeds = _seeds(rows, x, y)
        label = f"{group} ({len(seeds)} seeds)" if len(seeds) > 1 else str(group)
        lines.append(_draw_group(ax, seeds, label.replace("$", r"\$")))
    ax.legend(lines, [line.get_label() for line in lines])
    return ax


def _seeds(rows: "DataFrame", x: str, y: str) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(run[x].to_numpy(), run[y].to_numpy()) for _, run in rows.groupby("run", sort=False)]


def _aligned(seeds: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The points where every seed has a curve, and each seed's values there, read between its own."""
    first, last = max(xs[0] for xs, _ in seeds), min(xs[-1] for xs, _ in seeds)
    points = np.unique(np.concatenate([xs for xs, _ in seeds]))
    points = points[(first <= points) & (points <= last)] if first <= last else np.array([last])
    return points, np.array([np.interp(points, xs, ys) for xs, ys in seeds])


def _draw_distances(ax: "Axes", curves: "DataFrame", x: str, y: str) -> None:
    from matplotlib import cm, colors, ticker

    columns = {int(name.rpartition("/")[2]): name for name in curves if name.startswith(f"{y}/")}
    if not columns or curves["group"].nunique() > 1:
        raise RicochetError(
            f"by_distance: expected the seeds of one method, which has logged {y} by distance"
        )
    scale = cm.ScalarMappable(colors.Normalize(min(columns), max(columns)), "viridis")
    for distance, name in sorted(columns.items()):
        points, values = _aligned(_seeds(curves.dropna(subset=[x, name]), x, name))
        ax.plot(points, values.mean(axis=0), color=scale.to_rgba(np.array(distance)), marker=".")
    ax.figure.colorbar(
        scale, ax=ax, label="true distance to the goal", ticks=ticker.MaxNLocator(integer=True)
    )


def _draw_group(ax: "Axes", seeds: list[tuple[np.ndarray, np.ndarray]], label: str) -> Any:
    points, values = _aligned(seeds)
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
    record, by_step = read_record(folder), read_logs(folder)
    for validated in read_position(folder)["history"] if (folder / STATE).exists() else ():
        by_step.setdefault(validated["step"], {}).update(validated)
    names = dict(zip(_NAMING_COLUMNS, (str(folder), group, record.method, record.seed), strict=True))
    return [names | by_step[step] | {"step": step} for step in sorted(by_step)]
