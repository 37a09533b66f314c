"""What a seed gives under each ID. If this fails, the behaviour has changed and the ID needs a new version.

To pin a new ID, run: python tests/envs/test_pinned_episodes.py
"""

import hashlib
import json
from pathlib import Path

import gymnasium as gym
import pytest

from ricochet_env.envs.registration import ALL_IDS, TEXT_ID
from ricochet_env.observations import OBSERVATIONS

PINNED = Path(__file__).parents[1] / "data" / "pinned_episodes.json"


def episode(env_id):
    """The first puzzle of seed 0, and for each observation a digest of all that 50 fixed actions bring."""
    pinned = {}
    for observation in OBSERVATIONS:
        reward = "step" if ALL_IDS[env_id].get("goal_conditioned") else "shaped"
        env = gym.make(env_id, observation=observation, reward=reward, labels="step")
        history = [env.reset(seed=0)]
        pinned["puzzle"] = env.unwrapped.puzzle.to_dict()
        for step in range(50):
            history.append(env.step(7 * step % env.action_space.n))
            if any(history[-1][2:4]):
                history.append(env.reset())
        text = json.dumps(history, default=lambda array: [array.dtype.name, array.tolist()], sort_keys=True)
        pinned[observation] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return pinned


@pytest.mark.parametrize("env_id", ALL_IDS)
def test_a_seeded_episode_is_as_pinned(env_id):
    assert episode(env_id) == json.loads(PINNED.read_text())[env_id]


def test_no_id_has_gone():
    assert {*json.loads(PINNED.read_text()), TEXT_ID} == {name for name in gym.registry if "Ricochet" in name}


if __name__ == "__main__":
    lines = (f"{json.dumps(env_id)}: {json.dumps(episode(env_id))}" for env_id in ALL_IDS)
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
