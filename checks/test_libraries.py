"""Runs the examples for other libraries, and then checks what they did."""

import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
AFTERWARDS = {
    "TorchRL": """
from torchrl.envs import check_env_specs

assert batch["action_mask"].gather(1, batch["action"][:, None]).all() and not batch["action_mask"].all()
assert batch["next", "terminated"].any()
assert 0 < parts["kl_approx"].abs() < 1  # The policy has changed.
check_env_specs(env)
check_env_specs(GymEnv("ricochet_env:RicochetRobots-v0"))
""",
    "RLlib": """
assert result["num_env_steps_sampled_lifetime"] >= 4096
assert result["fault_tolerance"]["num_healthy_workers"] == 1
assert 0 < result["learners"]["default_policy"]["mean_kl_loss"] < 1  # The policy has changed.
""",
}


@pytest.mark.parametrize("library", AFTERWARDS)
def test_the_example_trains(library, tmp_path, new_home):
    example = (EXAMPLES / f"ppo_{library.lower()}.py").read_text("utf-8")
    (tmp_path / "example.py").write_text(example + AFTERWARDS[library], "utf-8")
    command = [sys.executable, "example.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=new_home(), text=True, timeout=900)
    print(printed)
    scores = [float(score) for score in re.findall(r"^mean \w+ (.+)", printed, re.MULTILINE)]
    assert len(scores) >= 4 and all(map(math.isfinite, scores))


@pytest.mark.parametrize("observation", ["planes", "state"])
def test_jumanji_accepts_the_adapter(observation):
    import jax
    from jumanji.testing.env_not_smoke import check_env_does_not_smoke, check_env_specs_does_not_smoke
    from jumanji.wrappers import AutoResetWrapper

    from ricochet_env.functional import jumanji_env

    env = jumanji_env(variant="full", levels=50, observation=observation, max_episode_steps=3)
    check_env_does_not_smoke(env)
    check_env_specs_does_not_smoke(env)
    assert env.render(env.reset(jax.random.PRNGKey(0))[0]).shape[2] == 3
    wrapped = AutoResetWrapper(env)
    (state, _), step, ends = wrapped.reset(jax.random.PRNGKey(0)), jax.jit(wrapped.step), []
    for _ in range(6):
        state, timestep = step(state, 0)
        ends.append((bool(timestep.last()), float(timestep.discount)))
    assert ends == [(False, 1), (False, 1), (True, 1)] * 2
