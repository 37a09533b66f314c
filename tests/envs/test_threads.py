import gymnasium as gym
import numpy as np
import pytest

from ricochet_env import RicochetError, make_sb3_env

CLASSIC = "RicochetRobots-v0"


def history(count, **keywords):
    envs = gym.make_vec(CLASSIC, count, observation="state", max_episode_steps=4, **keywords)
    steps = [envs.reset(seed=0)]
    return steps + [envs.step(actions) for actions in np.random.default_rng(0).integers(16, size=(11, count))]


@pytest.mark.parametrize(
    "keywords",
    [
        {"reward": "shaped", "labels": "step"},
        {"reward": "shaped", "shaping_cap": 5, "variant": "full"},
        {"effort": 100},
        {"min_length": 7, "max_length": 9},
        {"puzzles": "generate:size=9"},
        {"puzzles": "classic", "split": "test", "barriers": "stop", "must_turn": True},
    ],
    ids=str,
)
def test_any_number_of_threads_gives_the_same(keywords):
    np.testing.assert_equal(history(80, threads=3, **keywords), history(80, **keywords))


def test_sb3_takes_threads():
    def rewards(threads):
        envs = make_sb3_env(CLASSIC, 8, seed=0, reward="shaped", threads=threads)
        envs.reset()
        return [envs.step(np.full(8, action))[1] for action in range(8)]

    np.testing.assert_array_equal(rewards(None), rewards(1))


@pytest.mark.parametrize("keyword", ["threads", "effort"])
@pytest.mark.parametrize("value", [0, 1.5, "2"])
def test_a_bad_value_is_named(keyword, value):
    with pytest.raises(RicochetError, match=keyword):
        gym.make_vec(CLASSIC, 2, **{keyword: value})
