"""The environment IDs. `import ricochet_env` registers them, so this module imports none of their code."""

from typing import Any

from ricochet_env.envs.limits import USUAL_STEPS, register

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
    register(TEXT_ID, USUAL_STEPS, entry_point="ricochet_env.language.turns:TextEnv")
    for env_id, keywords in ALL_IDS.items():
        register(
            env_id,
            USUAL_STEPS * (CHIPS if env_id == ROUNDS_ID else 1),
            entry_point="ricochet_env.envs.single:RicochetEnv",
            vector_entry_point="ricochet_env.envs.vector:RicochetVectorEnv",
            kwargs=dict(keywords),
        )
