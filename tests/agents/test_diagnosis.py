import copy
import itertools
import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from ricochet_agents import diagnose, load_diagnosis, policy_return
from ricochet_agents.diagnosis import TrueValues
from ricochet_env import Board, Puzzle, RicochetError, deal, make_sb3_env, sweep
from ricochet_env.observations import encode
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import pack

ID, MINI = "RicochetRobots-v0", "RicochetRobots-Mini-v0"
SAMPLE = Path(__file__).parents[1] / "data/diagnosis-v1.json"
ERRORS = ("value_bias", "value_error", "q_error", "td_error")
# One cell is closed, and two more are walled off from the goal.
PUZZLE = Puzzle(
    Board.build(4, 5, [(3, 0, "NE"), (0, 2, "E"), (3, 3, "NW"), (3, 4, "N")]),
    {"green": (0, 0), "silver": (1, 1)},
    ("green", (2, 2)),
)
CELLS = [cell for cell in np.ndindex(4, 5) if cell != (3, 0)]
POSITIONS = [PUZZLE.replace(robots={"green": a, "silver": b}) for a, b in itertools.permutations(CELLS, 2)]
GAMMA = 0.9


@pytest.fixture(scope="module")
def swept():
    return sweep(PUZZLE)


class Table:
    """The game as the environment plays it, solved by value iteration."""

    def __init__(self, **keywords):
        self.keywords = keywords | {"observation": "state", "gamma": GAMMA}
        env = gym.make(ID, puzzles=[PUZZLE], labels="step", **self.keywords).unwrapped
        self.seen, self.rows = encode(pack(POSITIONS), "state"), np.arange(len(POSITIONS))
        self._numbers = {row.tobytes(): number for number, row in enumerate(self.seen)}
        self.after, self.rewards = np.zeros((len(POSITIONS), 8), int), np.zeros((len(POSITIONS), 8))
        self.lengths = np.zeros(len(POSITIONS), int)
        for (number, position), action in itertools.product(enumerate(POSITIONS), range(8)):
            seen, info = env.reset(options={"puzzle": position})
            if not position.solved:
                seen, self.rewards[number, action], *_ = env.step(action)
            self.after[number, action], self.lengths[number] = self._numbers[seen.tobytes()], info["distance"]
        self.legal, self.q = self.after != self.rows[:, None], np.zeros_like(self.rewards)
        for _ in range(400):
            self.q = self.rewards + GAMMA * self.q.max(axis=1)[self.after]

    def function(self, values):
        return lambda observations: values[[self._numbers[row.tobytes()] for row in observations]]

    def value_of(self, policy):
        chances = np.zeros((len(self.rows),) * 2)
        np.add.at(chances, (self.rows[:, None], self.after), policy)
        return np.linalg.solve(np.eye(len(self.rows)) - GAMMA * chances, (policy * self.rewards).sum(axis=1))


@pytest.fixture(
    scope="module",
    params=[
        {"reward": "step"},
        {"reward": "sparse"},
        {"reward": "shaped"},
        {"reward": "shaped", "shaping_cap": 2},
    ],
    ids=str,
)
def table(request):
    return Table(**request.param)


@pytest.mark.parametrize("kind", ["q", "v"])
@pytest.mark.parametrize("by", ["look-up", "solver"])
def test_each_measure_equals_that_of_value_iteration(table, swept, by, kind):
    legal, true_value = table.legal, table.q.max(axis=1)
    noisy = table.q + np.random.default_rng(0).normal(0.1, 0.6, table.q.shape)
    value = (
        np.where(legal, noisy, -1e9).max(axis=1) if kind == "q" else noisy[:, 0] - table.q[:, 0] + true_value
    )
    targets = table.rewards + GAMMA * (value * (table.lengths != 0))[table.after]
    estimates = noisy if kind == "q" else targets
    greedy, moves = np.where(legal, estimates, -np.inf).argmax(axis=1), np.maximum(1, legal.sum(axis=1))
    residuals = abs(value - targets[table.rows, greedy])
    expected = {
        "true_value": true_value,
        "value_bias": value - true_value,
        "value_error": abs(value - true_value),
        "q_error": (abs(estimates - table.q) * legal).sum(axis=1) / moves,
        "td_error": (abs(noisy - targets) * legal).sum(axis=1) / moves if kind == "q" else residuals,
        "optimal_action": np.isclose(table.q[table.rows, greedy], true_value),
        "policy_value": table.value_of(np.eye(8)[greedy]),
    }
    env = gym.make(ID, puzzles=swept if by == "look-up" else [PUZZLE], **table.keywords)
    report = diagnose(env, **{kind: table.function(noisy if kind == "q" else value)}, observations=table.seen)

    distances, counts = np.unique(table.lengths[table.lengths > 0], return_counts=True)
    assert list(report.by_distance) == ["distance", "count", *expected]
    np.testing.assert_array_equal(
        [report.by_distance[name] for name in ("distance", "count")], [distances, counts]
    )
    for name, values in expected.items():
        means = [values[table.lengths == distance].mean() for distance in distances]
        np.testing.assert_allclose(report.by_distance[name], means, atol=1e-8, err_msg=name)
        assert report.overall[name] == pytest.approx(values[table.lengths > 0].mean())
    assert 0 < report.overall["optimal_action"] < 1
    assert report.left_out == {"solved": 18, "unsolvable": (table.lengths < 0).sum(), "limit": 0}
    playable = true_value[table.lengths > 0]
    assert report.overall["constant_error"] == pytest.approx(min(abs(playable - c).mean() for c in playable))


@pytest.mark.parametrize(
    "game",
    [
        {"variant": "full", "max_length": 4, "reward": "shaped"},
        {"variant": "mini", "goal_conditioned": True, "observation": "features"},
        {"puzzles": "generate:size=5..7,robots=1..3", "reward": "sparse"},
        {"puzzles": POSITIONS, "gamma": 1},
        {"puzzles": POSITIONS, "gamma": 0},
    ],
    ids=["full", "goals", "generated", "undiscounted", "myopic"],
)
def test_an_exact_critic_has_no_error(game):
    env = gym.make(ID, **game)
    report = diagnose(env, env.unwrapped.q_values, count=12 if "variant" in game else 80)
    found = report.by_distance
    np.testing.assert_allclose([found[name] for name in ERRORS], 0, atol=1e-9)
    np.testing.assert_allclose(found["policy_value"], found["true_value"])
    assert len(found["distance"]) > 1 and (game.get("gamma") == 0 or (found["optimal_action"] == 1).all())


def zeros(observations):
    return np.zeros((len(observations), 8))


def test_every_kind_of_environment_gives_the_same_report_and_plays_on():
    keywords = {"observation": "state", "min_length": 3, "max_episode_steps": 2}
    batch = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(MINI, 3, **keywords))
    kinds = [
        gym.wrappers.RecordEpisodeStatistics(gym.make(MINI, **keywords)),
        batch,
        gym.make_vec(MINI, 2, "sync", **keywords),
        VecMonitor(make_sb3_env(MINI, 2, **keywords)),
    ]
    batch.reset(seed=0)
    batch.step(np.ones(3, int))
    untouched = copy.deepcopy(batch)
    reports = [diagnose(env, zeros, count=30, seed=1).to_dict() for env in kinds]
    assert reports == reports[:1] * 4 and reports[0]["by_distance"]["distance"][0] == 3
    assert diagnose(batch, zeros, count=30, seed=2).to_dict() != reports[0]
    for _ in range(8):
        np.testing.assert_equal(*(env.step(np.arange(3))[:4] for env in (batch, untouched)))


def test_a_critic_may_be_of_any_library(swept):
    env = gym.make(ID, puzzles=swept, observation="state")
    expected = diagnose(env, lambda seen: seen[:, :8], count=50).to_dict()
    for q in (
        lambda seen: torch.tensor(seen[:, :8], dtype=torch.bfloat16, requires_grad=True) * 1,
        lambda seen: jnp.asarray(seen[:, :8], jnp.bfloat16),
    ):
        assert diagnose(env, q, count=50).to_dict() == expected


def test_states_beyond_the_effort_are_counted_and_solved_states_are_reused():
    source = open_puzzles("long-val").take(3)
    easy = [deal(seed, split="train") for seed in range(20)]
    truth = TrueValues([*source, *easy], source, None, effort=20_000)
    first, second = (truth.diagnose(v=lambda batch, c=c: np.full(batch.size, c)) for c in (0, -1))
    assert first.left_out["limit"] >= 3 and first.overall["count"] == 23 - first.left_out["limit"] > 0
    assert first.overall["value_bias"] - second.overall["value_bias"] == pytest.approx(1)
    assert "beyond the solver's effort" in str(first)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda env: diagnose(env), "one of them"),
        (lambda env: diagnose(env, zeros, v=zeros), "one of them"),
        (lambda env: diagnose(env, v=zeros, count=2), "one number for each"),
        (lambda env: diagnose(env, lambda seen: zeros(seen)[:, :5], count=2), r"\(observations, 8\)"),
        (lambda env: diagnose(env, lambda seen: (zeros(seen), None), count=2), "a row for each"),
        (lambda env: diagnose(env, zeros, count=0), "count"),
        (lambda env: diagnose(gym.wrappers.NormalizeObservation(env), zeros), "NormalizeObservation changes"),
        (lambda env: diagnose(gym.wrappers.FrameStackObservation(env, 2), zeros), "FrameStack"),
        (lambda env: diagnose(VecNormalize(make_sb3_env(MINI), norm_obs=False), zeros), "VecNormalize"),
        (lambda env: diagnose(gym.make(MINI, rounds=True), zeros), "chips"),
        (lambda env: diagnose(gym.make("CartPole-v1"), zeros), "expected one from gym.make"),
        (lambda env: policy_return(env, zeros, count=2), "add up to 1"),
        (lambda env: policy_return(env, lambda seen: np.full(len(seen), 8), count=2), "from 0 to 7"),
    ],
)
def test_what_would_give_wrong_numbers_is_refused(call, cause):
    with pytest.raises(RicochetError, match=cause):
        call(gym.make(MINI))


def test_a_report_is_shown_and_stored_whatever_its_numbers(swept, tmp_path):
    env = gym.make(ID, puzzles=swept, observation="state", gamma=1)
    diverged = diagnose(env, lambda seen: zeros(seen) * np.nan, count=50)
    assert np.isnan(diverged.overall["value_error"]) and diverged.overall["policy_value"] == -np.inf
    empty = diagnose(env, zeros, observations=np.empty((0, 24)))
    for report in diverged, empty:
        report.about["source"] = "<b>$x_$"
        report.save(tmp_path / "report.json")
        np.testing.assert_equal(vars(load_diagnosis(tmp_path / "report.json")), vars(report))
        assert "<b>$x_$" in str(report) and "&lt;b&gt;$x_$" in report._repr_html_()
    assert "image/png" in diverged._repr_html_()
    diverged.plot().savefig(tmp_path / "report.png")


def test_a_stored_report_opens_and_a_damaged_one_is_refused(tmp_path):
    report, data = load_diagnosis(SAMPLE), json.loads(SAMPLE.read_text())
    assert report.to_dict() | {"release": data["release"]} == data
    (path := tmp_path / "report.json").write_text("\ufeff\r\n" + json.dumps(data), "utf-8")
    assert str(load_diagnosis(path)) == str(report)
    short = data["by_distance"] | {"count": [1]}
    for change in {"overall": {}}, {"by_distance": short}, {"about": 3}, {"format_version": 2}:
        path.write_text(json.dumps(data | change))
        with pytest.raises(RicochetError, match=r"report\.json"):
            load_diagnosis(path)


def test_it_needs_no_torch():
    code = """
import sys, gymnasium as gym
from ricochet_agents import diagnose
print(diagnose(gym.make("RicochetRobots-Mini-v0"), v=lambda seen: seen[:, 0, 0, 0], count=3))
assert not {"torch", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_deterministic_policys_return_is_exact(table, swept):
    random = np.random.default_rng(0)
    actions = np.where(random.random(len(table.rows)) < 0.8, table.q.argmax(axis=1), random.integers(8))
    env, expected = gym.make(ID, puzzles=swept, **table.keywords), table.value_of(np.eye(8)[actions])
    for answers in actions, np.eye(8)[actions]:
        found = policy_return(env, table.function(answers), observations=table.seen)
        np.testing.assert_allclose(found.returns, expected, atol=1e-8)
        assert found.exact and found.low == found.value == found.high
    drawn = policy_return(env, table.function(actions))
    assert drawn.exact and drawn.low < expected[table.lengths > 0].mean() < drawn.high


def test_a_sampled_return_has_an_interval_that_covers(swept):
    mdp, env = swept.mdp(gamma=0.7), gym.make(ID, puzzles=swept, observation="state", gamma=0.7)
    # Sure of itself in some states, so that a repeated state is no proof of a loop.
    policy = np.where(mdp.lengths[:, None] % 2, np.eye(8)[mdp.q.argmax(axis=1)], 1 / 8)
    true = mdp.starts @ mdp.evaluate(policy)
    found = [policy_return(env, lambda seen: policy[mdp.index(seen)], count=300, seed=s) for s in range(20)]
    assert sum(each.low < true < each.high for each in found) >= 17 and not found[0].exact
    assert found[0].high - found[0].low < 0.4
    assert np.mean([each.value for each in found]) == pytest.approx(true, abs=0.03)


def test_a_policy_that_draws_its_own_actions_is_sampled(swept):
    mdp, env = swept.mdp(gamma=0.7), gym.make(ID, puzzles=swept, observation="state", gamma=0.7)
    random, starts = np.random.default_rng(0), np.flatnonzero(mdp.lengths == 1)[:2]
    found = policy_return(
        env, lambda seen: random.integers(8, size=len(seen)), observations=mdp.observations[starts]
    )
    np.testing.assert_allclose(found.returns, mdp.evaluate(np.full(mdp.q.shape, 1 / 8))[starts], atol=0.04)
    assert not found.exact
