"""Estimates with 95% intervals."""

import math
from typing import Any

import numpy as np

Estimate = dict[str, Any]
"""`value`, `low` and `high`. Each is None where the data do not give one."""

_Z = 1.959964
_FIRST_T_QUANTILES = (12.706, 4.303, 3.182, 2.776, 2.571)


def share(outcomes: np.ndarray) -> Estimate:
    """The share of true outcomes with Wilson's interval, which stays honest near 0 and 1."""
    count = len(outcomes)
    if not count:
        return _estimate(None)
    value, weight = float(outcomes.mean()), _Z**2 / count
    centre = (value + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * (value * (1 - value) + weight / 4)) / (1 + weight)
    return _estimate(value, max(0.0, centre - margin), min(1.0, centre + margin))


def mean(values: np.ndarray, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """The mean with Student's interval, cut off at the least and the greatest value possible."""
    count = len(values)
    if count < 2:
        return _estimate(float(values[0]) if count else None)
    value = float(values.mean())
    margin = _t_quantile(count - 1) * float(values.std(ddof=1)) / math.sqrt(count)
    return _estimate(value, max(least, value - margin), min(most, value + margin))


def share_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The difference of two shares on the same puzzles, with Agresti and Min's interval.

    It adds half a puzzle to each of the four joint outcomes, so it has a width even if the two agree.
    """
    count = len(first)
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    counts = {"wins": wins, "losses": losses}
    if not count:
        return _estimate(None) | counts
    total = count + 2
    centre = (wins - losses) / total
    margin = _Z * math.sqrt(wins + losses + 1 - (wins - losses) ** 2 / total) / total
    return _estimate((wins - losses) / count, max(-1.0, centre - margin), min(1.0, centre + margin)) | counts


def _t_quantile(freedom: int) -> float:
    """Student's 97.5% quantile to within 0.01, which spares us SciPy."""
    if freedom <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[freedom - 1]
    return _Z + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3


def _estimate(value: float | None, low: float | None = None, high: float | None = None) -> Estimate:
    if value is not None and low is not None and high is not None:
        low, high = min(low, value), max(high, value)  # Rounding must not leave the value outside.
    return {"value": value, "low": low, "high": high}
