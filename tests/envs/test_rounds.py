import gymnasium as gym
import numpy as np
import pytest
from env_helpers import assert_same
from gymnasium.utils.env_checker import check_env

from ricochet_env import RicochetError, deal, make_sb3_env, solve
from ricochet_env.observations import STATE_FIELDS

ROUNDS = "RicochetRobots-Rounds-v0"


def play_optimally(env, seed):
    """Each round's puzzle and rewards."""
    info, rounds, terminated = env.reset(seed=seed)[1], [], False
    while not terminated:
        start = env.unwrapped.puzzle
        moves = solve(start).moves
        assert (info["round"], info["optimal_length"]) == (len(rounds), len(moves)) and moves
        assert not any(start.axes) and (not rounds or start.robots == rounds[-1][2].robots)
        rewards = []
        for move in moves:
            assert not terminated and info["round"] == len(rounds)
            _, reward, terminated, truncated, info = env.step(start.actions.index(move))
            assert info["is_success"] == terminated and not truncated
            rewards.append(reward)
        rounds.append((start, rewards, start.play_all(moves)))
    return rounds


@pytest.mark.parametrize("keywords", [{}, {"must_turn": True}, {"variant": "full"}])
def test_an_episode_takes_all_17_chips_where_the_robots_stand(keywords):
    env, orders = gym.make(ROUNDS, reward="sparse", **keywords), set()
    for seed in range(4):
        rounds = play_optimally(env, seed)
        targets = rounds[0][0].board.targets
        assert sorted(start.goal for start, *_ in rounds) == sorted((t.color, t[:2]) for t in targets)
        assert all(rewards == [0] * (len(rewards) - 1) + [1] for _, rewards, _ in rounds)
        orders.add(tuple(start.goal.robot for start, *_ in rounds))
    assert len(orders) == 4 and env.spec.max_episode_steps == 680


def test_a_last_robot_that_is_already_home_leaves_and_comes_back():
    envs, rng = gym.make_vec(ROUNDS, 300, variant="mini", observation="state"), np.random.default_rng(0)
    envs.reset(seed=range(300))
    turning = {}
    for _ in range(600):
        observations, *_, info = envs.step(rng.integers(8, size=300))
        for env in np.flatnonzero(observations[:, STATE_FIELDS.index("must_turn")]):
            if env not in turning:
                turning[env] = envs.puzzles[env], info["optimal_length"][env]
    assert turning
    for start, length in turning.values():
        assert start.robots[start.goal.robot] == start.goal.cell and length == solve(start).length > 2


def test_shaping_charges_a_winning_move_for_the_round_that_it_leaves():
    rounds = play_optimally(gym.make(ROUNDS, reward="shaped", gamma=1), 0)
    following = [len(rewards) for _, rewards, _ in rounds[1:]]
    assert [rewards for _, rewards, _ in rounds] == [
        [0] * (len(rewards) - 1) + [-length]
        for (_, rewards, _), length in zip(rounds, [*following, 0], strict=True)
    ]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("keywords", [{}, {"reward": "shaped", "labels": "step"}, {"labels": "none"}])
def test_a_batch_equals_single_environments(mode, keywords):
    mode, keywords = gym.vector.AutoresetMode(mode), keywords | {"variant": "mini", "max_episode_steps": 17}
    ours = gym.make_vec(ROUNDS, 6, autoreset_mode=mode, **keywords)
    theirs = gym.make_vec(ROUNDS, 6, "sync", {"autoreset_mode": mode}, **keywords)
    assert_same(ours.reset(seed=range(ours.num_envs)), theirs.reset(seed=0))
    endings = np.zeros(2, int)
    for _ in range(80):
        actions = np.array([next((move.code for move in solve(puzzle).moves), 0) for puzzle in ours.puzzles])
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        endings += result[2].sum(), result[3].sum()
    assert endings.all()


def test_the_checker_sb3_and_what_rounds_refuse():
    check_env(gym.make(ROUNDS).unwrapped, skip_render_check=True)
    for envs in (make_sb3_env(ROUNDS), gym.make_vec(ROUNDS)):
        assert envs.get_attr("spec")[0].max_episode_steps == 680
    for keywords in ({"puzzles": "hard"}, {"levels": 3}, {"min_length": 3}, {"goal_conditioned": True}):
        with pytest.raises(RicochetError, match="rounds"):
            gym.make(ROUNDS, **keywords)
    with pytest.raises(RicochetError, match="chips"):
        gym.make(ROUNDS).reset(options={"puzzle": deal(0)})
