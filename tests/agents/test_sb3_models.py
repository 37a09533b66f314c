import itertools
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from ricochet_agents import evaluate, load_agent
from ricochet_agents.checkpoints import load_network, save_checkpoint
from ricochet_agents.network import build_network
from ricochet_agents.network.interface import ILLEGAL
from ricochet_agents.network.shape import Shape
from ricochet_agents.policies import ResNetExtractor, RicochetExtractor, RicochetPolicy, RicochetQPolicy
from ricochet_env import Puzzle, RicochetError, deal_many, make_sb3_env
from ricochet_env.observations import encode
from ricochet_env.rules import pack

MINI = "RicochetRobots-Mini-v0"


def moves_in_env(model, env, puzzle):
    """What the model plays in its own environment, up to its first illegal action."""
    observation, info = env.reset(options={"puzzle": puzzle})
    moves = []
    while len(moves) < 6 and not info["is_success"]:
        masks = {"action_masks": info["action_mask"]} if isinstance(model, MaskablePPO) else {}
        action = int(model.predict(observation, deterministic=True, **masks)[0])
        if not info["action_mask"][action]:
            return moves, True
        moves.append(puzzle.actions[action])
        observation, *_, info = env.step(action)
    return moves, False


@pytest.mark.parametrize(
    ("algorithm", "env_id", "observation", "wrapper"),
    [
        (MaskablePPO, MINI, "planes", gym.Wrapper),
        (MaskablePPO, MINI, "features", gym.wrappers.FlattenObservation),
        (MaskablePPO, "RicochetRobots-v0", "planes", gym.Wrapper),
        (PPO, MINI, "state", gym.Wrapper),
        (DQN, "RicochetRobots-Goal-v0", "state", gym.Wrapper),
        (MaskablePPO, "RicochetRobots-Goal-v0", "planes", gym.Wrapper),
    ],
)
def test_a_model_plays_as_it_would_in_its_environment(algorithm, env_id, observation, wrapper):
    env = wrapper(gym.make(env_id, observation=observation, labels="none"))
    options = {"buffer_size": 1} if algorithm is DQN else {"n_steps": 64}
    model = algorithm("MultiInputPolicy" if "Goal" in env_id else "MlpPolicy", env, seed=0, **options)
    puzzles = deal_many(4, 0, "mini", split="val")  # A model for 16×16 boards gets these padded.
    puzzles += deal_many(4, 0, env.spec.kwargs["variant"], split="val")
    episodes = evaluate({"model": model}, puzzles, max_moves=6, avoid_repeats=False).episodes["model"]
    assert [(e.moves, str(e.error).startswith(("IllegalMove", "PuzzleError: action"))) for e in episodes] == [
        moves_in_env(model, env, puzzle) for puzzle in puzzles
    ]
    assert any(episode.moves for episode in episodes)


def test_a_model_of_another_environment_is_refused():
    with pytest.raises(RicochetError, match="observation space"):
        load_agent(PPO("MlpPolicy", "CartPole-v1"))


def mini_env(**keywords):
    return make_sb3_env(MINI, n_envs=2, seed=0, **keywords)


def spy_on(model):
    calls, predict = [], model.predict

    def watched(observation, state=None, episode_start=None, deterministic=False):
        action, new_state = predict(observation, state, episode_start, deterministic)
        calls.append((observation, state, bool(episode_start), new_state))
        return action, new_state

    model.predict = watched
    return calls


def test_a_recurrent_model_gets_its_state_back_within_an_episode_only():
    model = RecurrentPPO("MlpLstmPolicy", mini_env(), seed=0, policy_kwargs={"lstm_hidden_size": 8})
    calls = spy_on(model)
    evaluate(model, "mini", count=10, avoid_repeats=False)
    assert sum(starts for _, _, starts, _ in calls) == 10 < len(calls)
    for (*_, last_state), (_, state, starts, _) in itertools.pairwise(calls):
        assert state is (None if starts else last_state)


def test_a_model_behind_a_normaliser_is_scored_with_it_or_refused(tmp_path):
    env = VecNormalize(mini_env())
    model = PPO("MlpPolicy", env, n_steps=4, batch_size=8, n_epochs=1, seed=0).learn(8)
    model.save(tmp_path / "model")
    for without in (PPO.load(tmp_path / "model"), PPO.load(tmp_path / "model", mini_env())):
        with pytest.raises(RicochetError, match="normalised"):
            load_agent(without)
    loaded, puzzles, seen = PPO.load(tmp_path / "model", env), deal_many(1, 0, "mini"), env.obs_rms.count
    calls = spy_on(loaded)
    evaluate(loaded, puzzles, avoid_repeats=False)
    assert (
        np.array_equal(calls[0][0], env.normalize_obs(encode(pack(puzzles))[0])) and env.obs_rms.count == seen
    )

    rewards_only = PPO("MlpPolicy", VecNormalize(mini_env(), norm_obs=False), n_steps=4, batch_size=8).learn(
        8
    )
    rewards_only.save(tmp_path / "model")
    assert load_agent(PPO.load(tmp_path / "model")).act(puzzles[0]) in puzzles[0].actions
    with pytest.raises(RicochetError, match="stacked frames"):
        load_agent(PPO("MlpPolicy", VecFrameStack(mini_env(), 2)))


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, DQN, RecurrentPPO])
def test_any_model_can_have_the_rule_against_repeats(algorithm):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    model = algorithm(policy, mini_env(), seed=0, **({"buffer_size": 1} if algorithm is DQN else {}))
    plain, ruled = (
        evaluate({"m": model}, "mini", count=8, max_moves=6, avoid_repeats=rule) for rule in (False, None)
    )
    assert "May repeat: m." in str(plain) and "No repeats: m." in str(ruled)
    for puzzle, before, after in zip(ruled.puzzles, plain.episodes["m"], ruled.episodes["m"], strict=True):
        states = list(itertools.accumulate(after.moves, Puzzle.play, initial=puzzle))
        assert after.error is None and len(set(states)) == len(states)
        assert before.moves[:1] in ([], after.moves[:1])


@pytest.mark.parametrize(
    "spoil", [lambda x: x / 255, lambda x: x - 1e-4, lambda x: x + 1e-4, lambda x: 2 * x - 1, lambda x: 0 * x]
)
def test_our_network_refuses_planes_that_it_would_misread(spoil):
    env = mini_env()
    extractor, planes = (
        RicochetExtractor(env.observation_space, Shape(1, 4, 4)),
        torch.tensor(env.reset()).float(),
    )
    assert extractor(planes).shape == (2, 25)
    with pytest.raises(RicochetError, match="observation"):
        extractor(spoil(planes))


def with_extractor(env, network):
    keywords = {
        "features_extractor_class": RicochetExtractor,
        "features_extractor_kwargs": {"network": network},
    }
    return PPO("MlpPolicy", env, policy_kwargs=keywords, seed=0)


def test_the_extractor_keeps_its_weights_and_does_not_saturate_the_next_layer():
    env = make_sb3_env(n_envs=16)
    policy = with_extractor(env, "pretrained").policy.cpu()
    torch.testing.assert_close(
        policy.features_extractor.network.state_dict(), load_network("pretrained").state_dict()
    )
    env.seed(range(16))
    planes = torch.tensor(env.reset()).float()
    hidden = policy.mlp_extractor.policy_net[:2](policy.features_extractor(planes))
    assert (hidden.abs() > 0.99).float().mean() < 0.05

    # A released model was trained on the unscaled features, and keeps them.
    policy.load_state_dict({k: v for k, v in policy.state_dict().items() if not k.endswith("scaled")})
    assert policy.features_extractor(planes).min() == ILLEGAL


@pytest.mark.parametrize("replacement", [None, build_network(Shape(2, 4, 4))])
@pytest.mark.parametrize(
    "make",
    [
        with_extractor,
        lambda env, path: MaskablePPO(RicochetPolicy, env, policy_kwargs={"network": path}),
        lambda env, path: DQN(RicochetQPolicy, env, policy_kwargs={"network": path}, buffer_size=1),
    ],
)
def test_a_saved_model_loads_without_its_first_checkpoint(make, replacement, tmp_path):
    env, first = mini_env(), str(tmp_path / "first")
    save_checkpoint(first, build_network(Shape(1, 4, 8)))
    model = make(env, first)
    model.save(tmp_path / "model")
    shutil.rmtree(first)
    with pytest.raises(RicochetError, match="not a checkpoint"):
        make(env, first)
    if replacement:
        save_checkpoint(first, replacement)
    loaded, planes = type(model).load(tmp_path / "model"), env.reset()
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
    assert (
        loaded.predict(planes, deterministic=True)[0] == model.predict(planes, deterministic=True)[0]
    ).all()


@pytest.mark.parametrize("observation", ["planes", "features"])
def test_the_resnet_serves_cnn_policy(observation):
    keywords = {
        "features_extractor_class": ResNetExtractor,
        "features_extractor_kwargs": {"width": 4, "blocks": 1},
    }
    model = MaskablePPO(
        "CnnPolicy", mini_env(observation=observation), n_steps=4, batch_size=8, policy_kwargs=keywords
    )
    before = model.policy.features_extractor.tower[0].weight.clone()
    assert not torch.equal(model.learn(8).policy.features_extractor.tower[0].weight, before)
    assert not evaluate({"m": model}, "mini", count=2)["m"]["errors"]
