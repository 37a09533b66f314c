"""The environments with the tools that researchers bring along."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from env_helpers import CLASSIC, GOAL, MINI, assert_same, rollout
from gymnasium import wrappers

from ricochet_env import deal_many, solve


def test_a_single_file_ppo_learns_on_make_vec():
    """A linear policy, on the puzzles of up to two moves among twenty."""
    torch.manual_seed(0)
    task = {"puzzles": deal_many(20, 0, "mini", split="train"), "max_length": 2, "reward": "sparse"}
    envs = gym.make_vec(MINI, 32, **task, max_episode_steps=2, autoreset_mode="SameStep")
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(21 * 8 * 8, 8 + 1))
    optimizer = torch.optim.Adam(net.parameters(), 0.01)

    def judge(observations, masks):
        out = net(observations)
        return torch.distributions.Categorical(logits=out[:, :8].masked_fill(masks == 0, -1e9)), out[:, 8]

    observations, info = envs.reset(seed=0)
    success = []
    for _ in range(20):
        steps = []
        for _ in range(8):
            seen, masks = torch.as_tensor(observations).float(), torch.as_tensor(info["action_mask"])
            with torch.no_grad():
                policy, values = judge(seen, masks)
                actions = policy.sample()
            observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
            outcome = torch.as_tensor(rewards).float(), torch.as_tensor(terminated | truncated)
            steps.append((seen, masks, actions, policy.log_prob(actions), values, *outcome))
        seen, masks, actions, old, values, returns, ended = map(torch.stack, zip(*steps, strict=True))
        success.append(float(returns.sum() / ended.sum()))
        for step in reversed(range(7)):
            returns[step] += 0.5 * returns[step + 1] * ~ended[step]
        advantages = (returns - values).flatten()
        for _ in range(3):
            policy, estimates = judge(seen.flatten(0, 1), masks.flatten(0, 1))
            ratio = (policy.log_prob(actions.flatten()) - old.flatten()).exp()
            loss = -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
            optimizer.zero_grad()
            (loss + 0.5 * (estimates - returns.flatten()).square().mean()).backward()
            optimizer.step()
    assert success[0] < 0.5 and success[-1] > 0.8, success


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.FlattenObservation,
        wrappers.RecordEpisodeStatistics,
        wrappers.NormalizeObservation,
        wrappers.NormalizeReward,
        wrappers.TimeAwareObservation,
        wrappers.Autoreset,
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: wrappers.DtypeObservation(env, np.float32),
        lambda env: wrappers.ClipReward(env, 0, 1),
        lambda env: wrappers.StickyAction(env, 0.2),
        lambda env: wrappers.AddRenderObservation(env),
    ],
)
def test_common_wrappers(wrap):
    env = wrap(gym.make(MINI, render_mode="rgb_array", max_episode_steps=4))
    for observation, *_, info in rollout(env, 0, 10):
        assert observation in env.observation_space
        assert info["action_mask"].shape == (8,)


@pytest.mark.parametrize("env_id", [MINI, GOAL])
@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.vector.FlattenObservation,
        wrappers.vector.RecordEpisodeStatistics,
        wrappers.vector.NormalizeReward,
        wrappers.vector.DictInfoToList,
        lambda envs: wrappers.vector.NormalizeObservation(wrappers.vector.FlattenObservation(envs)),
        lambda envs: wrappers.vector.ClipReward(envs, 0, 1),
    ],
)
def test_vector_wrappers_treat_it_like_a_sync_vector_env(wrap, env_id):
    pair = [wrap(gym.make_vec(env_id, 3, mode, max_episode_steps=3)) for mode in (None, "sync")]
    assert_same(*(envs.reset(seed=list(range(envs.num_envs))) for envs in pair))
    for action in range(8):
        results = [envs.step(np.full(3, action)) for envs in pair]
        for *_, info in results:
            if "episode" in info:
                del info["episode"]["t"]
        assert_same(*results)


@pytest.mark.parametrize("batched", [False, True])
def test_record_video(tmp_path, batched):
    from moviepy import VideoFileClip

    keywords = {"render_mode": "rgb_array", "max_episode_steps": 3, "min_length": 4}
    if batched:
        env, action = (
            wrappers.vector.RecordVideo(gym.make_vec(MINI, 2, **keywords), tmp_path / "v"),
            np.ones(2, int),
        )
    else:
        env, action = wrappers.RecordVideo(gym.make(MINI, **keywords), tmp_path / "v"), 1
    env.reset(seed=0)
    for _ in range(3):
        env.step(action)
    env.close()
    with VideoFileClip(next(tmp_path.glob("v/*.mp4"))) as clip:
        assert clip.duration * clip.fps == pytest.approx(4)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env(context):
    keywords = {"reward": "shaped", "max_episode_steps": 3}
    ours = gym.make_vec(CLASSIC, 2, **keywords)
    theirs = gym.make_vec(f"ricochet_env:{CLASSIC}", 2, "async", {"context": context}, **keywords)
    try:
        assert_same(ours.reset(seed=range(ours.num_envs)), theirs.reset(seed=0))
        for envs in (ours, theirs):
            envs.call("set_length_range", 2, 3)
        for action in range(10):
            assert_same(*(envs.step(np.full(2, action)) for envs in (ours, theirs)))
        assert ours.get_attr("puzzle") == theirs.get_attr("puzzle")
    finally:
        theirs.close()


def test_a_tree_search_on_saved_states_finds_the_optimum():
    env = gym.make(MINI, labels="none", observation="state", min_length=4, max_length=4)
    env.reset(seed=0)
    root = env.unwrapped.puzzle
    plans, queue = {root: []}, [root]
    while not queue[0].solved:
        saved = queue.pop(0)
        for action in np.flatnonzero(env.reset(options={"puzzle": saved})[1]["action_mask"]):
            env.reset(options={"puzzle": saved})
            env.step(action)
            if (child := env.unwrapped.puzzle) not in plans:
                plans[child] = [*plans[saved], action]
                queue.append(child)
    assert root.play_all(plans[queue[0]]).solved
    assert len(plans[queue[0]]) == solve(root).length
