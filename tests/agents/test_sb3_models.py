import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

from ricochet_agents import evaluate, load_agent
from ricochet_env import RicochetError, deal_many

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
    episodes = evaluate({"model": model}, puzzles, max_moves=6).episodes["model"]
    assert [(e.moves, str(e.error).startswith(("IllegalMove", "PuzzleError: action"))) for e in episodes] == [
        moves_in_env(model, env, puzzle) for puzzle in puzzles
    ]
    assert any(episode.moves for episode in episodes)


def test_a_model_of_another_environment_is_refused():
    with pytest.raises(RicochetError, match="observation space"):
        load_agent(PPO("MlpPolicy", "CartPole-v1"))
