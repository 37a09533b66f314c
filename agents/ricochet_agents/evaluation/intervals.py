"""Estimates with 95% intervals, for puzzles that come in clusters: those on one board are alike."""

import math
from typing import Any

import numpy as np
from scipy import optimize, special

Estimate = dict[str, Any]
"""`value`, `low` and `high`. Each is None where the data do not give one."""

FEWEST_CLUSTERS = 5
"""With fewer there is no interval. A mean needs as many in which the value is not 0."""

_TAIL = 0.025


def clusters_of(boards: np.ndarray) -> np.ndarray:
    """A number for each puzzle, from its board's key. On a single board, the puzzles are independent."""
    distinct, numbers = np.unique(boards, return_inverse=True)
    return numbers if len(distinct) > 1 else np.arange(len(boards))


def share(outcomes: np.ndarray, clusters: np.ndarray | None = None) -> Estimate:
    """A share of wins, from booleans or each puzzle's share of several seeds. A win never lowers a bound.

    Independent puzzles get Clopper and Pearson's interval, and clusters one by empirical likelihood.
    """
    if not len(outcomes):
        return estimate(None)
    value, (wins, sizes) = float(outcomes.mean()), _by_cluster(outcomes, clusters)
    if len(sizes) < FEWEST_CLUSTERS:
        return estimate(value)
    return estimate(value, _least_share(wins, sizes), 1 - _least_share(sizes - wins, sizes))


def _least_share(wins: np.ndarray, sizes: np.ndarray) -> float:
    """The least share that any likely weighting of the clusters gives, with one more that is lost whole.

    Which weightings are likely does not depend on the wins, and under each a win raises the share. So it
    raises the bound. The imaginary cluster stands for a kind of board that the sample may have missed.
    """
    won, count = wins.sum(), sizes.sum()
    if not won:
        return 0.0
    if len(sizes) == count:
        return float(special.betaincinv(won, count - won + 1, _TAIL))
    wins, sizes = np.append(wins, 0), np.append(sizes, sizes @ sizes / count)
    likeliest = won / sizes.sum()

    def excess(share: float) -> float:
        return _deviations(wins - share * sizes) - special.ndtri(1 - _TAIL)

    return float(optimize.brentq(excess, likeliest * 1e-6, likeliest))


def _deviations(residuals: np.ndarray) -> float:
    """How far the mean lies above 0, in standard errors: the root of Owen's likelihood ratio statistic."""

    def slope(tilt: float) -> float:
        return float((residuals / (1 + tilt * residuals)).sum())

    if slope(0) <= 0:
        return 0.0
    # The likeliest weights with a mean of 0 are 1 / (n (1 + tilt * residual)), and none of them exceeds 1.
    tilt = optimize.brentq(slope, 0, (1 - 0.5 / len(residuals)) / -residuals.min())
    return math.sqrt(max(0.0, 2 * np.log1p(tilt * residuals).sum()))


def mean(values: np.ndarray, clusters: np.ndarray | None = None, least: float = -math.inf) -> Estimate:
    """Student's interval over the clusters, with room for one more, twice as extreme as any seen.

    Detours and times have long tails, which a sample tends to miss.
    """
    if not len(values):
        return estimate(None)
    value, (sums, sizes) = float(values.mean()), _by_cluster(values, clusters)
    residuals = sums - value * sizes
    if np.count_nonzero(sums) < FEWEST_CLUSTERS or not np.ptp(values):
        return estimate(value)
    extreme = 2 * np.abs(residuals).max()
    below = extreme if least == -math.inf else -residuals.min()  # Values with a floor have no lower tail.
    low, high = (
        value + sign * _margin(residuals, end, len(values)) for sign, end in ((-1, below), (1, extreme))
    )
    return estimate(value, max(least, low), high)


def share_difference(first: np.ndarray, second: np.ndarray, clusters: np.ndarray | None = None) -> Estimate:
    """The difference of two shares on the same puzzles. It has a width even if the two agree."""
    gains = first.astype(float) - second
    counts = {"wins": int((gains > 0).sum()), "losses": int((gains < 0).sum())}
    if not len(gains):
        return estimate(None) | counts
    value, (sums, sizes) = float(gains.mean()), _by_cluster(gains, clusters)
    if len(sizes) < FEWEST_CLUSTERS:
        return estimate(value) | counts
    differing = np.count_nonzero(_by_cluster(np.abs(gains), clusters)[0])
    unseen = max(1.0, sizes @ sizes / len(gains) / math.sqrt(1 + differing))
    margin = _margin(sums - value * sizes, unseen, len(gains))
    return estimate(value, max(-1.0, value - margin), min(1.0, value + margin)) | counts


def across_seeds(values: Any, puzzles: Estimate, most: float = math.inf) -> Estimate:
    """The mean of some seeds' scores, with the luck of training and that of the `puzzles` added up."""
    if not len(values):
        return estimate(None)
    value = float(np.mean(values))
    if len(values) < 2 or puzzles["low"] is None:
        return estimate(value)
    moved = estimate(value, *(value + puzzles[end] - puzzles["value"] for end in ("low", "high")))
    return widened(moved, luck_of_seeds(values), 0.0, most)


def luck_of_seeds(values: Any) -> float:
    """Half the width of Student's interval; 0 for a single agent."""
    count = len(values)
    return _t(count - 1) * float(np.std(values, ddof=1)) / math.sqrt(count) if count > 1 else 0.0


def widened(found: Estimate, margin: float, least: float, most: float) -> Estimate:
    """With a second, independent kind of luck."""
    if found["low"] is None:
        return found
    value = found["value"]
    below, above = (math.hypot(margin, found[end] - value) for end in ("low", "high"))
    return estimate(value, max(least, value - below), min(most, value + above))


def estimate(value: float | None, low: float | None = None, high: float | None = None) -> Estimate:
    if value is not None and low is not None and high is not None:
        low, high = min(float(low), value), max(float(high), value)  # Rounding must not leave the value out.
    return {"value": value, "low": low, "high": high}


def _by_cluster(values: np.ndarray, clusters: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's sum and size."""
    numbers = np.arange(len(values)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    return np.bincount(numbers, values), np.bincount(numbers)


def _variance(residuals: np.ndarray, count: int) -> float:
    """Of the mean of `count` values, from their clusters' summed residuals."""
    return float(residuals @ residuals) * len(residuals) / (len(residuals) - 1) / count**2


def _margin(residuals: np.ndarray, unseen: float, count: int) -> float:
    """With one more cluster, whose residual is `unseen`."""
    shift = unseen / count
    return shift + _t(len(residuals) - 1) * math.sqrt(_variance(residuals, count) + shift**2)


def _t(freedom: int) -> float:
    return float(special.stdtrit(freedom, 1 - _TAIL))
