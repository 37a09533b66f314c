import numpy as np
import pytest
from scipy.special import expit

from ricochet_agents import evaluate
from ricochet_agents.evaluation import intervals, scores
from ricochet_env.datasets import load_suite

KINDS = ("solved", "optimal", "extra_moves", "regret", "seconds")
TRIALS = 400


def bounds(estimate):
    return estimate["low"], estimate["high"]


def test_independent_puzzles_get_clopper_and_pearsons_interval():
    assert bounds(intervals.share(np.ones(10, bool))) == pytest.approx((0.6915, 1), abs=1e-4)
    assert bounds(intervals.share(np.arange(100) < 50)) == pytest.approx((0.3983, 0.6017), abs=1e-3)


def test_too_little_data_gives_none_and_never_nan():
    nothing = np.zeros(0, bool)
    assert intervals.share(nothing) == intervals.mean(nothing) == {"value": None, "low": None, "high": None}
    assert intervals.share_difference(nothing, nothing)["value"] is None
    assert bounds(intervals.share(np.arange(100) < 50, np.arange(100) % 4)) == (None, None)
    for values in (np.zeros(1000), np.ones(1000), np.arange(1000) < 3, np.arange(4)):
        assert bounds(intervals.mean(values.astype(float))) == (None, None)


def play(random, hardness, clusters, skill):
    """Made-up games, with the long tails of real detours and times."""
    count = len(hardness)
    solved = random.random(count) < expit(skill + 2.5 - hardness)
    detours = np.minimum(39, np.ceil(random.lognormal(0.3, 1.0, count)))
    extra = np.where(solved, (random.random(count) > expit(skill - hardness)) * detours, np.nan)
    seconds, regret = random.lognormal(hardness / 3, 0.8), np.where(solved, extra / (extra + 6), 1.0)
    return scores.Outcomes(1.0 * solved, 1.0 * (extra == 0), extra, seconds, regret, clusters)


def estimates(random, count, per_board, way):
    boards = count // per_board
    clusters = (
        random.choice(boards, count, p=random.dirichlet(np.full(boards, 2)))
        if per_board > 1
        else np.arange(count)
    )
    hardness = 1.5 * random.normal(size=boards)[clusters]
    if way == "one agent":
        return scores.scores(play(random, hardness, clusters, 0.5))
    if way == "two agents":
        return scores.differences(*([play(random, hardness, clusters, skill)] for skill in (0.5, 0.0)))
    seeds = [
        play(random, hardness, clusters, random.normal(0.5, 0.2)) for _ in range(3 if count <= 1000 else 40)
    ]
    if way == "seeds":
        return scores.across_seeds(seeds)
    pairs = [
        scores.differences([seed], [play(random, hardness, clusters, 0.0)]) for seed in seeds if count > 1000
    ]
    if pairs:  # The truth: extra moves are paired where both solved, however many seeds there are.
        return {kind: {"value": np.mean([pair[kind]["value"] for pair in pairs])} for kind in KINDS}
    return scores.differences(seeds, [play(random, hardness, clusters, 0.0)])


@pytest.mark.parametrize("way", ["one agent", "two agents", "seeds", "seeds against one"])
def test_intervals_cover_the_truth(way):
    random = np.random.default_rng(0)
    truth = estimates(random, 200_000 if "seeds" not in way else 40_000, 1, way)
    for count, per_board in ((50, 1), (50, 5), (1000, 1), (1000, 20)):
        found = [estimates(random, count, per_board, way) for _ in range(TRIALS)]
        for kind in KINDS:
            given = [bounds(each[kind]) for each in found if each[kind]["low"] is not None]
            covered = np.mean([low <= truth[kind]["value"] <= high for low, high in given])
            assert covered >= 0.92 and len(given) > TRIALS / 2, (kind, count, per_board)
            if count == 1000:  # An interval that is far too wide would cover the truth too.
                spread = 3.92 * np.std([each[kind]["value"] for each in found])
                assert np.median(np.diff(given)) < 2.5 * spread, (kind, per_board)


def uneven_games(random):
    """Clusters of any sizes, and wins that are rare, common, scattered, or by whole boards."""
    boards = random.choice([5, 8, 48])
    clusters = np.repeat(np.arange(boards), random.integers(1, random.choice([2, 3, 40]), boards))
    skill = random.normal(0, 4) + random.choice([0, 1, 20]) * random.normal(size=boards)
    return random.random(len(clusters)) < expit(skill[clusters]), clusters


def test_a_further_win_never_lowers_a_bound():
    random = np.random.default_rng(0)
    for _ in range(100):
        won, clusters = uneven_games(random)
        found = [bounds(intervals.share(won, clusters))]
        for puzzle in random.permutation(np.flatnonzero(~won))[:5]:
            won[puzzle] = True
            found.append(bounds(intervals.share(won, clusters)))
        assert (np.diff(found, axis=0) > 0).all()


def test_the_interval_of_solved_is_never_below_that_of_optimal():
    random = np.random.default_rng(0)
    for _ in range(40):
        optimal, clusters = uneven_games(random)
        zeros = np.zeros(len(clusters))
        seeds = [
            scores.Outcomes(1.0 * (optimal | more), 1.0 * optimal, zeros, zeros, zeros, clusters)
            for more in random.random((3, len(clusters))) < random.choice([0, 0.01, 0.5], (3, 1))
        ]
        by_length = scores.scores_by(seeds[0], "length", random.integers(2, size=len(clusters)).tolist())
        for found in (scores.scores(seeds[0]), scores.across_seeds(seeds), *by_length):
            if found["solved"]["low"] is not None:
                assert np.greater_equal(bounds(found["solved"]), bounds(found["optimal"])).all()


@pytest.mark.parametrize("lost_whole, lost_singly", [(0.06, 0), (0.05, 0.02), (0.3, 0.1), (0, 0.002)])
def test_a_share_covers_an_agent_that_loses_whole_boards(lost_whole, lost_singly):
    random, truth, covered = np.random.default_rng(0), (1 - lost_whole) * (1 - lost_singly), []
    for _ in range(200):
        clusters = random.integers(48, size=1000)
        won = (random.random(48) > lost_whole)[clusters] & (random.random(1000) > lost_singly)
        low, high = bounds(intervals.share(won, clusters))
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.92


def test_intervals_know_that_puzzles_share_boards():
    puzzles = load_suite("maze")
    half = set(list(dict.fromkeys(puzzle.board for puzzle in puzzles))[::2])
    plans = {puzzle: puzzle.metadata["solution"] for puzzle in puzzles if puzzle.board in half}
    low, high = bounds(evaluate({"a": plans.get}, "maze", regret_effort=0)["a"]["solved"])
    assert high - low > 0.2


def test_seeds_that_agree_leave_the_luck_of_the_puzzles():
    result = evaluate({"g": [lambda puzzle: None] * 3, "h": "heuristic"}, "mini", count=50, regret_effort=0)
    assert result["g"]["optimal"]["high"] >= result["g #1"]["optimal"]["high"] > 0.05
    (pair,) = result.summary["group_differences"]
    assert pair["solved"]["value"] == -result["h"]["solved"]["value"] and "g - h" in result.to_text()
