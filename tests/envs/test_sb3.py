import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, GOAL, MINI, assert_same
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize, VecVideoRecorder

from ricochet_env import RicochetError, deal, make_sb3_env, solve
from ricochet_env.extras import MissingExtraError

TINY = {"net_arch": [32]}


@pytest.fixture(scope="module")
def one_puzzle():
    """Keywords for a task that takes a second to learn: one puzzle of two moves, and no move to spare."""
    env = gym.make(MINI, min_length=2, max_length=2)
    env.reset(seed=0)
    return {"puzzles": [env.unwrapped.puzzle], "max_episode_steps": 2}


def assert_equal_steps(ours, theirs):
    ours.seed(theirs.seed(3))
    history, rng = [(ours.reset(), theirs.reset())], np.random.default_rng(0)
    for _ in range(60):
        assert_same(get_action_masks(ours), get_action_masks(theirs))
        actions = rng.integers(ours.action_space.n, size=ours.num_envs)
        history.append((ours.step(actions), theirs.step(actions)))
    endings = set()
    for mine, other in history[1:]:
        assert_same(mine[0], other[0])
        assert_same(mine[2], other[2])
        assert mine[1] == pytest.approx(other[1])
        for info, expected in zip(mine[3], other[3], strict=True):
            if "episode" in expected:
                episode, monitored = info.pop("episode"), expected.pop("episode")
                assert (episode["r"], episode["l"]) == pytest.approx(
                    (monitored["r"], monitored["l"]), abs=1e-5
                )
                endings.add(info["TimeLimit.truncated"])
            assert_same(info, expected)
    assert_same(*history[0])
    assert endings == {True, False}


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        (MINI, {"reward": "shaped", "labels": "step"}),
        (CLASSIC, {"observation": "state"}),
        (GOAL, {"reward": "sparse"}),
    ],
)
def test_it_equals_a_dummy_vec_env_of_monitored_envs(env_id, keywords):
    keywords = keywords | {"max_length": 1, "max_episode_steps": 5}
    theirs = make_vec_env(lambda: gym.make(env_id, **keywords), 4)
    assert_equal_steps(make_sb3_env(f"ricochet_env:{env_id}", n_envs=4, **keywords), theirs)


def test_it_equals_a_subproc_vec_env():
    keywords = {"max_length": 1, "max_episode_steps": 5, "reward": "shaped"}
    theirs = make_vec_env(
        lambda: gym.make(f"ricochet_env:{MINI}", **keywords),
        2,
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "fork"},  # Any other would import torch again in each process.
    )
    try:
        assert_equal_steps(make_sb3_env(MINI, 2, **keywords), theirs)
    finally:
        theirs.close()


@pytest.mark.filterwarnings("error:.*Monitor")
@pytest.mark.parametrize(("method", "evaluate"), [(PPO, evaluate_policy), (MaskablePPO, evaluate_masked)])
def test_ppo_learns_with_no_wrapper(method, evaluate, one_puzzle):
    env = make_sb3_env(MINI, 16, reward="shaped", **one_puzzle)
    model = method("MlpPolicy", env, n_steps=8, n_epochs=4, learning_rate=0.005, policy_kwargs=TINY, seed=0)
    model.learn(2500)
    assert np.mean(model.ep_success_buffer) > 0.7
    assert {episode["l"] for episode in model.ep_info_buffer} == {2}
    assert evaluate(model, env, 4)[0] == pytest.approx(-2 + 2 - 0.99 + 1)


def test_stock_ppo_takes_a_single_env():
    model = PPO("MlpPolicy", gym.make(CLASSIC), n_steps=64, n_epochs=1, seed=0).learn(128)
    assert all(episode["r"] == -episode["l"] for episode in model.ep_info_buffer) and model.ep_info_buffer


@pytest.mark.parametrize("hindsight", [False, True])
def test_dqn_learns_with_no_wrapper(hindsight, one_puzzle):
    env = make_sb3_env(GOAL if hindsight else MINI, 8, reward="sparse", **one_puzzle)
    model = DQN(
        "MultiInputPolicy" if hindsight else "MlpPolicy",
        env,
        replay_buffer_class=HerReplayBuffer if hindsight else None,
        buffer_size=4000,
        learning_starts=800,
        learning_rate=0.003,
        gamma=0.5,
        train_freq=1,
        target_update_interval=200,
        exploration_fraction=1,
        policy_kwargs=TINY,
        seed=0,
    ).learn(4000)
    assert evaluate_policy(model, env, 4)[0] == 1
    if hindsight:  # Relabelled goals are reached far more often than the real one.
        assert model.replay_buffer.sample(500).rewards.mean() > 2 * model.replay_buffer.rewards.mean()


def test_options_attributes_and_wrappers(tmp_path):
    env, puzzle = make_sb3_env(MINI, 2, seed=0, render_mode="rgb_array"), deal(0, "mini", split="test")
    env.set_options([{}, {"puzzle": puzzle}])
    env.reset()
    assert env.get_attr("puzzle", 1) == [puzzle] != env.get_attr("puzzle", 0)
    assert env.reset_infos[1]["optimal_length"] == solve(puzzle).length
    assert not env.has_attr("compute_reward")
    with pytest.raises(RicochetError, match="indices"):
        env.env_method("set_length_range", 1, 2, indices=[0])

    stacked = VecNormalize(VecFrameStack(env, 2, channels_order="first"))
    recorder = VecVideoRecorder(stacked, str(tmp_path), lambda step: step == 0, video_length=2)
    recorder.reset()
    for _ in range(3):
        assert recorder.step(np.array([0, 1]))[0].shape == (2, 42, 8, 8)
    recorder.close()
    assert next(tmp_path.glob("*.mp4")).stat().st_size > 1000


def test_errors_name_their_cause(monkeypatch):
    for keywords in ({"env_id": "CartPole-v1"}, {"n_envs": 0}, {"seed": -1}, {"labels": "all"}):
        with pytest.raises(RicochetError, match=f"^{next(iter(keywords))}"):
            make_sb3_env(**keywords)
    monkeypatch.setattr("ricochet_env.extras.find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match="agents"):
        make_sb3_env()
