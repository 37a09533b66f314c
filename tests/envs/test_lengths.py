import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, MINI, odd_puzzles

from ricochet_env import RicochetError, deal_many, make_sb3_env, solve, solve_many
from ricochet_env.envs.registration import ENV_IDS


@pytest.mark.parametrize(
    ("env_id", "low", "high"),
    [
        (CLASSIC, 12, None),
        (CLASSIC, None, 1),
        ("RicochetRobots-Barriers-v0", 5, 6),
        ("RicochetRobots-Full-v0", 3, 4),
        (MINI, 8, None),
    ],
)
def test_a_range_leaves_exactly_the_deals_in_it(env_id, low, high):
    dealt = deal_many(200, 1, ENV_IDS[env_id]["variant"], split="train")
    lengths = [solution.length for solution in solve_many(dealt, max_length=high)]
    wanted = [
        (puzzle, length)
        for puzzle, length in zip(dealt, lengths, strict=True)
        if length and length >= (low or 0)
    ]
    assert len(wanted) >= 2
    env = gym.make(env_id, min_length=low, max_length=high)
    for number, expected in enumerate(wanted):
        info = env.reset(seed=None if number else 1)[1]
        assert (env.unwrapped.puzzle, info["optimal_length"]) == expected


def test_a_range_filters_own_puzzles():
    puzzles = odd_puzzles(40, 4, longest_side=4, most_robots=2)
    env = gym.make(CLASSIC, puzzles=puzzles, max_length=1)
    for low, high in [(0, 1), (2, 3), (1, None)]:
        env.unwrapped.set_length_range(low, high)
        seen = set()
        for seed in range(200):
            env.reset(seed=seed)
            seen.add(env.unwrapped.puzzle)
        assert seen == {puzzle for puzzle in puzzles if solve(puzzle).length in range(low, (high or 99) + 1)}


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        (CLASSIC, {"min_length": 5, "max_length": 4}),
        (CLASSIC, {"max_length": 0}),
        (MINI, {"min_length": 70}),
        (CLASSIC, {"min_length": 30, "puzzles": deal_many(3, 0)}),
    ],
)
def test_a_range_that_cannot_be_met_is_refused(env_id, keywords):
    with pytest.raises(RicochetError, match=r"^m(in|ax)_length"):
        gym.make(env_id, **keywords)


def test_a_reset_that_runs_out_of_deals_still_gives_a_puzzle_in_range(monkeypatch):
    envs = gym.make_vec(MINI, 20, min_length=7, max_length=7)
    monkeypatch.setattr("ricochet_env.puzzles.deals.Deals._tries", 0)
    assert envs.reset(seed=0)[1]["optimal_length"].tolist() == [7] * 20
    assert {solve(puzzle).length for puzzle in envs.puzzles} == {7}
    assert len(set(envs.puzzles)) < 20


def test_a_label_gives_up_rather_than_hang():
    env = gym.make(CLASSIC, min_length=12, labels="none")
    env.reset(seed=1)
    options = {"puzzle": env.unwrapped.puzzle}
    assert gym.make(CLASSIC, effort=1).reset(options=options)[1]["optimal_length"] == -2
    assert gym.make(CLASSIC).reset(options=options)[1]["optimal_length"] >= 12


def test_the_range_changes_between_episodes_on_every_interface():
    keywords = {"max_episode_steps": 1, "labels": "none"}
    single, sb3 = gym.make(MINI, **keywords), make_sb3_env(MINI, 4, seed=0, **keywords)
    vector = gym.make_vec(MINI, 4, autoreset_mode="same_step", **keywords)
    single.reset(seed=0), vector.reset(seed=0), sb3.reset()

    def next_lengths():
        single.reset(), vector.step(np.zeros(4, int)), sb3.step(np.zeros(4, int))
        return {solve(puzzle).length for puzzle in [single.unwrapped.puzzle, *vector.puzzles, *sb3.puzzles]}

    for env in (single.unwrapped, vector, sb3):
        env.set_length_range(2, 2)
        with pytest.raises(RicochetError):
            env.set_length_range(0, 0)
        assert (env.min_length, env.max_length) == (2, 2)
    assert next_lengths() == {2}

    single.get_wrapper_attr("set_length_range")(5, 5)
    vector.call("set_length_range", 5, 5)
    sb3.env_method("set_length_range", min_length=5, max_length=5)
    assert next_lengths() == {5}

    for name in ("max_length", "min_length"):
        single.set_wrapper_attr(name, 6), vector.set_attr(name, 6), sb3.set_attr(name, 6)
    assert next_lengths() == {6}

    for env in (single.unwrapped, vector, sb3):
        env.set_length_range()
    assert len(next_lengths()) > 1
