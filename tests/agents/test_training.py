import json
from dataclasses import replace

import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ricochet_agents import evaluate
from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import build_network
from ricochet_agents.policies import RicochetPolicy, RicochetQPolicy
from ricochet_agents.training import Run, dqn, imitation, ppo, pqn, self_taught
from ricochet_env import RicochetError, deal_many, make_sb3_env
from ricochet_env.cli import main
from ricochet_env.files import claim
from ricochet_env.puzzles import open_puzzles

TINY = {"variant": "mini", "network": "wishes:rounds=1,width=16,action_width=32", "val_puzzles": 150}
BRIEF = TINY | {"val_puzzles": 4, "checkpoint_seconds": 0}


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (imitation, {"steps": 4000, "episodes": 256}),
        (imitation, {"steps": 4000, "episodes": 256, "easy_share": 0.1}),
        (ppo, {"steps": 5000, "max_length": 3}),
        (dqn, {"steps": 3000, "max_length": 3}),
        (dqn, {"steps": 3000, "max_length": 3, "her": True}),
    ],
    ids=["imitation", "selective", "ppo", "dqn", "her"],
)
def test_each_method_learns_short_puzzles(method, keywords, tmp_path):
    settings = method.Settings(**TINY, **keywords)
    method.train(settings, tmp_path)
    puzzles = open_puzzles(variant="mini", split="val").within(1, 3).take(150)
    agents = {"before": build_network(settings.network), "after": tmp_path}
    result = evaluate(agents, puzzles, regret_effort=0)
    before, after = (result[name]["optimal"]["value"] for name in agents)
    assert after > max(0.7, before + 0.3)
    assert "val/optimal" in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"]


SHORT_RUNS = [
    (imitation, {"steps": 300, "episodes": 64}),
    (ppo, {"steps": 192, "num_envs": 4, "rollout_steps": 12}),
    (dqn, {"steps": 1100, "num_envs": 32, "max_episode_steps": 5}),
    (pqn, {"steps": 128, "num_envs": 8}),
    (self_taught, {"steps": 200, "episodes": 4, "nodes": 8}),
]


@pytest.mark.parametrize(("method", "keywords"), SHORT_RUNS)
def test_a_seed_fixes_the_weights(method, keywords, tmp_path):
    weights = []
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        method.train(method.Settings(**BRIEF, **keywords, seed=seed), tmp_path / name)
        weights.append((tmp_path / name / "weights.safetensors").read_bytes())
    assert weights[0] == weights[1] != weights[2]


@pytest.mark.parametrize(("method", "keywords"), SHORT_RUNS)
def test_a_stopped_run_goes_on(method, keywords, tmp_path, monkeypatch):
    settings, log, keep = method.Settings(**BRIEF, **keywords), Run.log, Run.keep
    kept, stopped = {}, {}

    def states():
        return {"model": kept["model"].state_dict(), "optimizer": kept["optimizer"].state_dict()["state"]}

    def stop_after_saving(run, *args):
        log(run, *args)
        stopped.update(step=run.step, states=states())
        raise KeyboardInterrupt

    def check_restored(run, **things):
        keep(run, **things)
        kept.update(things)
        if "states" in stopped:
            torch.testing.assert_close(states(), stopped.pop("states"))

    monkeypatch.setattr(Run, "keep", check_restored)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "log", stop_after_saving)
        method.train(settings, tmp_path)
    run = method.train(settings, tmp_path)
    assert run.history[0]["step"] == stopped["step"] < run.metrics[0]["step"]
    assert settings.steps - keywords.get("num_envs", 1) < run.step <= settings.steps
    assert method.train(settings, tmp_path).metrics == []


def test_other_folders_are_left_alone(tmp_path):
    settings = imitation.Settings(**BRIEF, steps=1, episodes=16)
    imitation.train(settings, tmp_path / "run")
    saved = (tmp_path / "run/weights.safetensors").read_bytes()
    with pytest.raises(RicochetError, match="its seed is 0, not 1"):
        imitation.train(replace(settings, seed=1), tmp_path / "run")
    with pytest.raises(RicochetError, match="holds no run"):
        imitation.train(settings, tmp_path)
    with (
        claim(tmp_path / "run", ""),
        pytest.raises(RicochetError, match="another process"),
    ):
        imitation.train(settings, tmp_path / "run")
    assert (tmp_path / "run/weights.safetensors").read_bytes() == saved


def test_ppo_starts_from_a_checkpoint(tmp_path, capsys):
    flags = "--variant mini --steps 8 --num-envs 2 --rollout-steps 4 --val-puzzles 2 --learning-rate 0"
    assert not main(["train", "ppo", "--out", str(tmp_path), "--init", "pretrained", *flags.split()])
    torch.testing.assert_close(load_network(tmp_path).state_dict(), load_network("pretrained").state_dict())
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["init"] == "pretrained"
    assert "solved" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags",
    [
        "ppo --steps 0",
        "ppo --reward best",
        "dqn --gamma 2",
        "imitation --variant huge",
        "imitation --init nowhere",
        "dqn --network routes:rounds=99",
    ],
)
def test_a_bad_flag_is_named(flags, tmp_path, capsys):
    method, flag, value = flags.split()
    assert main(["train", method, "--out", str(tmp_path / "run"), flag, value]) == 2
    assert ("nowhere" if flag == "--init" else flag[2:]) in capsys.readouterr().err
    assert not (tmp_path / "run/config.json").exists()


@pytest.mark.parametrize(
    ("learner", "policy", "env_id"),
    [(MaskablePPO, RicochetPolicy, "RicochetRobots-v0"), (DQN, RicochetQPolicy, "RicochetRobots-Goal-v0")],
)
def test_the_sb3_policies_carry_the_network(learner, policy, env_id, tmp_path):
    small = {"buffer_size": 10} if learner is DQN else {}
    learner(policy, make_sb3_env(env_id), policy_kwargs={"network": "pretrained"}, **small).save(
        tmp_path / "model"
    )
    model, puzzles = learner.load(tmp_path / "model"), deal_many(20, 0, split="val")
    scores = evaluate({"model": model}, puzzles)["model"]
    assert scores["optimal"]["value"] > 0.7
