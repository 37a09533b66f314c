"""Drawing the validation curves of several seeds, for the manual."""

import io

import numpy as np
from ledger import Record
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from reporting import DOCS

from ricochet_env.files import write_atomically

# Colours that the colour-blind can tell apart, and a line for each in print.
STYLES = (("#0072b2", ":"), ("#d55e00", "--"), ("#009e73", "-"), ("#cc79a7", "-."))


def draw_band(axes: Axes, seeds: list[Record], clock: str, label: str, style: int) -> None:
    """The mean share played optimally, with the seeds' range, against the median steps or seconds."""
    color, line = STYLES[style]
    x = np.median([seed["curve"][clock] for seed in seeds], axis=0)
    shares = 100 * np.array([seed["curve"]["val/optimal"] for seed in seeds])
    middle, low, high = shares.mean(axis=0), shares.min(axis=0), shares.max(axis=0)
    axes.plot(x, middle, line, marker=".", color=color, label=label)
    axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
    axes.locator_params("x", nbins=5)


def save_figure(figure: Figure, name: str) -> None:
    figure.savefig(picture := io.BytesIO(), dpi=90)
    write_atomically(DOCS / "images" / f"{name}.png", picture.getvalue())
