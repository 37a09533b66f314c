"""A few thousand steps of PPO in RLlib, on short Mini puzzles. It shows the wiring, and learns little."""

import gymnasium as gym
import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.tune import register_env


def make_env(keywords: dict) -> gym.Env:
    env = gym.make("ricochet_env:RicochetRobots-Mini-v0", **keywords)
    space = gym.spaces.Box(0, 1, (8, 8, 21), np.float32)
    return gym.wrappers.TransformObservation(
        env, lambda planes: np.moveaxis(planes, 0, -1).astype(np.float32), space
    )


register_env("ricochet", make_env)
algorithm = (
    PPOConfig()
    .environment("ricochet", env_config={"reward": "shaped", "max_length": 3})
    .env_runners(num_env_runners=1, num_envs_per_env_runner=8)
    .rl_module(
        model_config=DefaultModelConfig(conv_filters=[[16, 3, 1], [16, 3, 1]], head_fcnet_hiddens=[64])
    )
    .training(train_batch_size_per_learner=1024, num_epochs=4, lr=1e-3)
    .debugging(seed=0)
    .build_algo()
)
for _ in range(4):
    result = algorithm.train()
    print(f"mean return {result['env_runners']['episode_return_mean']:.3f}")
algorithm.stop()
