import numpy as np
import pytest

from ricochet_agents.evaluation import intervals


def bounds(estimate):
    return estimate["low"], estimate["high"]


def test_known_intervals():
    assert bounds(intervals.share(np.arange(100) < 50)) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert bounds(intervals.share(np.ones(10, bool))) == pytest.approx((0.7225, 1), abs=1e-4)
    assert bounds(intervals.mean(np.array([1.0, 2, 3]))) == pytest.approx((-0.484, 4.484), abs=1e-3)
    assert bounds(intervals.mean(np.arange(11.0))) == pytest.approx((5 - 2.228, 5 + 2.228), abs=2e-3)


def test_too_little_data_gives_none_and_never_nan():
    nothing = np.zeros(0, bool)
    assert intervals.share(nothing) == intervals.mean(nothing) == {"value": None, "low": None, "high": None}
    assert intervals.mean(np.array([2.0])) == {"value": 2, "low": None, "high": None}
    assert intervals.share_difference(nothing, nothing)["value"] is None


def test_intervals_cover_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1500):
        luck = random.random(300)
        first, second = luck < 0.9, (luck > 0.04) & (luck < 0.92)
        estimates = intervals.share(first), intervals.mean(luck), intervals.share_difference(first, second)
        covered.append(
            [e["low"] <= true <= e["high"] for e, true in zip(estimates, (0.9, 0.5, 0.02), strict=True)]
        )
    assert list(np.mean(covered, axis=0)) == pytest.approx([0.95] * 3, abs=0.02)
