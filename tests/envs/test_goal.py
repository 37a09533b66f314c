import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, GOAL, assert_same, odd_puzzles

from ricochet_env import RicochetError, deal, solve
from ricochet_env.observations import OBSERVATIONS


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_the_goal_is_kept_out_of_the_observation(observation):
    env, puzzle = gym.make(GOAL, observation=observation, labels="none"), deal(0)
    goals = [("red", (1, 2)), ("blue", (14, 3)), ("any", (1, 2))]
    seen = [env.reset(options={"puzzle": puzzle.replace(goal=goal)})[0] for goal in goals]
    for other in seen[1:]:
        assert_same(other["observation"], seen[0]["observation"])
    desired = [np.flatnonzero(each["desired_goal"]).tolist() for each in seen]
    assert desired == [[0, 5 + 1, 21 + 2], [2, 5 + 14, 21 + 3], [0, 1, 2, 3, 5 + 1, 21 + 2]]
    row, col = puzzle.robots["blue"]
    assert np.flatnonzero(seen[1]["achieved_goal"]).tolist() == [2, 5 + row, 21 + col]


@pytest.mark.parametrize(("reward", "win", "miss"), [("step", 0, -1), ("sparse", 1, 0)])
def test_compute_reward_gives_the_rewards_that_were_paid(reward, win, miss):
    envs = gym.make_vec(
        GOAL, 64, puzzles=odd_puzzles(200, 6), reward=reward, labels="none", autoreset_mode="SameStep"
    )
    envs.reset(seed=0)
    envs.action_space.seed(0)
    wins = 0
    for _ in range(60):
        seen, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
        for env in np.flatnonzero(terminated | truncated):
            for key in seen:
                seen[key][env] = info["final_obs"][env][key]
        assert_same(envs.compute_reward(seen["achieved_goal"], seen["desired_goal"], info), rewards)
        assert rewards.tolist() == np.where(terminated, win, miss).tolist()
        wins += terminated.sum()
    assert wins > 20


def test_a_goal_achieved_later_is_a_goal_missed_before():
    env = gym.make(GOAL, min_length=3, max_length=5)
    first = env.reset(seed=0)[0]["achieved_goal"]
    last = [env.step(move.code) for move in solve(env.unwrapped.puzzle).moves][-1][0]["achieved_goal"]
    assert env.unwrapped.compute_reward([first, last], [last, last], None).tolist() == [-1, 0]


def test_only_goal_envs_have_compute_reward_and_they_refuse_shaping():
    assert not hasattr(gym.make(CLASSIC).unwrapped, "compute_reward")
    with pytest.raises(RicochetError, match=r"^reward"):
        gym.make(GOAL, reward="shaped")
