"""What `diagnose` returns: its table, and its file."""

import json
import math
import os
import textwrap
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.diagnosis import figure
from ricochet_agents.evaluation.tables import TextTable, align, html_table
from ricochet_env.envs.returns import Returns
from ricochet_env.files import write_atomically
from ricochet_env.formats.versions import Format
from ricochet_env.rules import RicochetError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = Format("ricochet-diagnosis", 1)

_HEADINGS = {
    "true_value": "V*",
    "value_bias": "bias",
    "value_error": "error",
    "q_error": "Q error",
    "td_error": "TD error",
    "optimal_action": "optimal %",
    "policy_value": "return",
}
MEASURES = tuple(_HEADINGS)
_REASONS = {"solved": "already solved", "unsolvable": "unsolvable", "limit": "beyond the solver's effort"}


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """A critic's errors. It prints as a table; docs/true-values.md defines each measure."""

    about: dict[str, Any]
    """The `critic` (`"q"` or `"v"`), the `source`, and the environment's `reward`, `gamma` and the like."""
    by_distance: dict[str, np.ndarray]
    """Equally long arrays: each `distance` that occurs, the `count` of its states, and their means."""
    overall: dict[str, float]
    """The same over all states; and the best `constant` value, with its `constant_error`."""
    left_out: dict[str, int]
    """How many states were `solved`, `unsolvable`, or beyond the solver's `limit`."""

    @staticmethod
    def of_states(
        about: dict[str, Any], lengths: np.ndarray, measures: dict[str, np.ndarray], left_out: dict[str, int]
    ) -> "Diagnosis":
        distances, groups, counts = np.unique(lengths, return_inverse=True, return_counts=True)
        means = {name: np.bincount(groups, measures[name]) / counts for name in MEASURES}
        true_values = measures["true_value"]
        constant = float(np.median(true_values)) if len(lengths) else math.nan  # Its mean error is least.
        overall = {
            name: float(values.mean()) if len(lengths) else math.nan
            for name, values in (measures | {"constant_error": abs(true_values - constant)}).items()
        }
        by_distance = {"distance": distances.astype(np.int64), "count": counts} | means
        return Diagnosis(
            about, by_distance, {"count": len(lengths), **overall, "constant": constant}, left_out
        )

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it. A number that is not finite becomes `"inf"`, `"-inf"` or `"nan"`."""
        columns = {name: list(map(_to_json, values.tolist())) for name, values in self.by_distance.items()}
        overall = {name: _to_json(value) for name, value in self.overall.items()}
        parts = {"about": self.about, "by_distance": columns, "overall": overall, "left_out": self.left_out}
        return FORMAT.header | parts

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Diagnosis":
        try:
            columns, overall = data["by_distance"], data["overall"]
            by_distance = {name: np.array(columns[name], np.int64) for name in ("distance", "count")}
            by_distance |= {name: np.array(columns[name], float) for name in MEASURES}
            if {values.shape for values in by_distance.values()} != {(len(columns["distance"]),)}:
                raise ValueError("its columns differ in length")
            means = {name: float(overall[name]) for name in (*MEASURES, "constant_error", "constant")}
            about = dict(data["about"])
            about |= {"critic": str(about["critic"]), "source": str(about["source"])}
            about |= {"reward": str(about["reward"]), "gamma": float(about["gamma"])}
            left_out = {reason: int(data["left_out"][reason]) for reason in _REASONS}
            return Diagnosis(about, by_distance, {"count": int(overall["count"]), **means}, left_out)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise RicochetError(f"not a whole diagnosis ({type(error).__name__}: {error})") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, json.dumps(self.to_dict(), allow_nan=False) + "\n")

    def plot(self) -> "Figure":
        """The values, the errors and the greedy policy, by distance. It needs matplotlib."""
        return figure.draw(self.by_distance, self.overall, self._title())

    def __repr__(self) -> str:
        notes = (textwrap.fill(note, 100) for note in self._notes())
        return "\n".join([align(self._table()), *notes])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self._notes()))
        drawable = find_spec("matplotlib") and self.overall["count"]
        picture = figure.as_html(self.by_distance, self.overall) if drawable else ""
        title, table = escape(self._title()), html_table(self._table())
        return f"<div><p><b>{title}</b></p>{picture}{table}<p>{notes}</p></div>"

    def _title(self) -> str:
        about = self.about
        return (
            f"{about['critic'].upper()} against the true values, on {self.overall['count']:,} states of "
            f"{about['source']}: {about['reward']} reward, γ = {about['gamma']:g}"
        )

    def _table(self) -> TextTable:
        def cells(row: dict[str, Any]) -> list[str]:
            formats = {"value_bias": "+z.3f", "optimal_action": ".1%"}
            means = (format(row[name], formats.get(name, "z.3f")).rstrip("%") for name in MEASURES)
            return [str(row.get("distance", "all")), f"{row['count']:,}", *means]

        columns = self.by_distance
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        header = ["distance", "states", *_HEADINGS.values()]
        return TextTable(self._title(), header, [cells(row) for row in (*rows, self.overall)])

    def _notes(self) -> list[str]:
        constant, error = self.overall["constant"], self.overall["constant_error"]
        notes = [
            "Bias and error are the value's. Optimal and return are the greedy policy's.",
            f"For scale: the best constant value, {constant:.3f}, has an error of {error:.3f}.",
        ]
        if reasons := [f"{count:,} {_REASONS[reason]}" for reason, count in self.left_out.items() if count]:
            notes.append(f"Left out: {', '.join(reasons)}.")
        return notes


def diagnose_values(values: np.ndarray, lengths: np.ndarray, returns: Returns, source: str) -> Diagnosis:
    """Only the errors of some values themselves. The other measures need a critic to ask, and are NaN."""
    true_values = returns.of_states(lengths)
    measures = {name: np.full(len(lengths), np.nan) for name in MEASURES}
    errors = values - true_values
    measures |= {"true_value": true_values, "value_bias": errors, "value_error": abs(errors)}
    about = {"critic": "v", "source": source, **returns._asdict()}
    return Diagnosis.of_states(about, lengths, measures, dict.fromkeys(_REASONS, 0))


def load_diagnosis(path: str | os.PathLike[str]) -> Diagnosis:
    """Read what `Diagnosis.save` wrote."""
    data = FORMAT.parse(Path(path).read_bytes(), path)
    try:
        return Diagnosis.from_dict(data)
    except RicochetError as error:
        raise RicochetError(f"{path}: {error}") from None


def _to_json(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)
