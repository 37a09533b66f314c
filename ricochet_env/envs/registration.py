"""The environment IDs. `import ricochet_env` registers them, so this module imports none of their code."""

from typing import Any

import gymnasium as gym

from ricochet_env.envs.limits import USUAL_STEPS, DefaultLimit, RegisteredSpec

ENV_IDS: dict[str, dict[str, Any]] = {
    "RicochetRobots-v0": {"variant": "classic"},
    "RicochetRobots-Silver-v0": {"variant": "silver"},
    "RicochetRobots-Barriers-v0": {"variant": "barriers"},
    "RicochetRobots-Full-v0": {"variant": "full"},
    "RicochetRobots-Mini-v0": {"variant": "mini"},
    "RicochetRobots-Goal-v0": {"variant": "classic", "goal_conditioned": True},
}
"""Each ID whose episode is one puzzle, and the keywords that it sets."""

ROUNDS_ID = "RicochetRobots-Rounds-v0"
CHIPS = 17
ALL_IDS = ENV_IDS | {ROUNDS_ID: {"variant": "classic", "rounds": True}}
TEXT_ID = "RicochetRobots-Text-v0"


def register_envs() -> None:
    if TEXT_ID not in gym.registry:
        turns = DefaultLimit(USUAL_STEPS)
        gym.registry[TEXT_ID] = RegisteredSpec(
            TEXT_ID, "ricochet_env.language.turns:TextEnv", max_episode_steps=turns
        )
    for env_id, keywords in ALL_IDS.items():
        if env_id not in gym.registry:
            gym.registry[env_id] = RegisteredSpec(
                env_id,
                entry_point="ricochet_env.envs.single:RicochetEnv",
                vector_entry_point="ricochet_env.envs.vector:RicochetVectorEnv",
                max_episode_steps=DefaultLimit(USUAL_STEPS * (CHIPS if env_id == ROUNDS_ID else 1)),
                kwargs=dict(keywords),
            )
