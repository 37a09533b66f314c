"""A diagnosis as one figure."""

import base64
import io
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_env.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE: dict[str, Any] = {"figsize": (11, 4), "layout": "constrained"}
_LEGEND: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": 2, "frameon": False}
_FEW_STATES = 30


def draw(columns: dict[str, np.ndarray], overall: dict[str, float], title: str) -> "Figure":
    require_extra("notebooks", "matplotlib")
    from matplotlib import pyplot

    figure = pyplot.figure(**_STYLE)
    figure.suptitle(title, parse_math=False)
    _fill(figure, columns, overall)
    return figure


def as_html(columns: dict[str, np.ndarray], overall: dict[str, float]) -> str:
    """A PNG, which an untrusted notebook shows too. Without pyplot, which would show it a second time."""
    from matplotlib.figure import Figure

    figure, file = Figure(**_STYLE), io.BytesIO()
    _fill(figure, columns, overall)
    figure.savefig(file, format="png")
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="Values, errors and optimal actions by distance" src="data:image/png;base64,{data}">'


def _fill(figure: "Figure", columns: dict[str, np.ndarray], overall: dict[str, float]) -> None:
    values, errors, actions = panels = figure.subplots(1, 3, sharex=True)
    distances, is_rare = columns["distance"], columns["count"] < _FEW_STATES

    def line(panel: Any, means: np.ndarray, color: str, label: str | None = None) -> None:
        panel.plot(distances, means, color=color, marker="o", markersize=4, label=label)
        panel.plot(
            distances[is_rare], means[is_rare], "o", color=color, markersize=4, markerfacecolor="white"
        )

    line(values, columns["true_value"] + columns["value_bias"], "tab:blue", "the critic's")
    line(values, columns["policy_value"], "tab:green", "greedy return")
    values.plot(distances, columns["true_value"], "k--", label="true, V*")
    values.set_title("Value")
    values.legend(**_LEGEND)

    line(errors, columns["value_error"], "tab:blue", "value")
    line(errors, columns["q_error"], "tab:purple", "Q")
    line(errors, columns["td_error"], "tab:orange", "TD")
    errors.axhline(overall["constant_error"], color="gray", linestyle="--", label="best constant, overall")
    errors.set(title="Mean absolute error", ylim=(0, None))
    errors.legend(**_LEGEND)

    line(actions, 100 * columns["optimal_action"], "tab:green")
    actions.set(title="Greedy action is optimal, %", ylim=(-3, 103))

    for panel in panels:
        panel.set_xlabel("true distance, in moves")
        panel.grid(alpha=0.3)
        panel.locator_params(axis="x", integer=True)
    if is_rare.any():
        actions.plot([], "o", color="gray", markerfacecolor="white", label=f"fewer than {_FEW_STATES} states")
        actions.legend(**_LEGEND)
