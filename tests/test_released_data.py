"""What users stored with a release still opens. Each folder of data/released was written by that one."""

import ast
import gzip
import json
import re
import shutil
from importlib.metadata import version
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from sb3_contrib import MaskablePPO
from small_networks import OnState
from stable_baselines3 import DQN

from ricochet_agents import evaluate, load_episodes, load_summary, run_track, verify_result
from ricochet_agents.checkpoints import load_network, load_scorer
from ricochet_agents.training import dqn, imitation, load_curves, ppo, pqn, self_taught
from ricochet_env import RicochetError, deal_many, make_sb3_env
from ricochet_env.datasets import label
from ricochet_env.rules import pack

DATA = Path(__file__).parent / "data"
SECOND = DATA / "released/860fd3a"
TINY = "wishes:rounds=1,width=4,action_width=4"
IMITATION = {"episodes": 20, "steps": 80}
ROUTES = "routes:rounds=1,width=4,action_width=4"
RUNS = {
    "run-ppo-routes": (
        ppo,
        {
            "variant": "mini",
            "network": ROUTES,
            "steps": 64,
            "num_envs": 4,
            "rollout_steps": 8,
            "batch_size": 16,
        },
    ),
    "run-pqn-routes": (pqn, {"variant": "mini", "network": ROUTES, "steps": 64, "num_envs": 4}),
    "run-her": (
        dqn,
        {
            "variant": "mini",
            "network": "mlp:width=4",
            "steps": 400,
            "num_envs": 2,
            "buffer_size": 200,
            "max_episode_steps": 5,
            "her": True,
        },
    ),
    "run-own": (imitation, {"variant": "mini", "network": OnState, **IMITATION}),
    "run-ppo-board": (
        ppo,
        {"puzzles": "sweep:board-easy", "network": "mlp:width=2", "steps": 128, "num_envs": 8},
    ),
    "run-ppo": (
        ppo,
        {
            "variant": "mini",
            "network": TINY,
            "steps": 64,
            "num_envs": 4,
            "rollout_steps": 8,
            "batch_size": 16,
        },
    ),
    "run-dqn": (
        dqn,
        {
            "variant": "mini",
            "network": TINY,
            "steps": 600,
            "num_envs": 2,
            "buffer_size": 200,
            "max_episode_steps": 5,
        },
    ),
    "run-routes": (
        imitation,
        {"variant": "mini", "network": "routes:rounds=1,width=4,action_width=4", **IMITATION},
    ),
    "run-pqn": (
        pqn,
        {"variant": "mini", "network": "mlp:width=4", "steps": 64, "num_envs": 4, "rollout_steps": 8},
    ),
    "run-taught": (
        self_taught,
        {"variant": "mini", "network": "routes:rounds=1,width=4,action_width=4", "steps": 80},
    ),
    "run-resnet": (imitation, {"variant": "mini", "network": "resnet:width=4,blocks=1", **IMITATION}),
    "run-transformer": (
        imitation,
        {
            "puzzles": "generate:size=8,robots=2",
            "network": "transformer:width=4,layers=1,heads=2",
            **IMITATION,
        },
    ),
    "run-recurrent": (
        imitation,
        {
            "puzzles": deal_many(220, 3, "mini", split="train"),
            "network": "recurrent:width=4,steps=2",
            **IMITATION,
        },
    ),
}


def samples(pattern):
    paths = sorted(DATA.glob(f"released/*/{pattern}"))
    return pytest.mark.parametrize("sample", paths, ids=[f"{path.parent.name}-{path.name}" for path in paths])


def expected(sample):
    return np.array(json.loads(sample.with_name("expected.json").read_text())[sample.name])


@samples("run-*")
def test_a_run_scores_as_it_did_and_goes_on(sample, tmp_path):
    assert np.exp(
        load_scorer(sample, OnState)(pack(deal_many(4, 0, "mini", split="all")))[0][:, :8]
    ) == pytest.approx(expected(sample), abs=0.03)
    (method, settings), folder = RUNS[sample.name], shutil.copytree(sample, tmp_path / "run")
    before = load_curves(folder)["step"].max()
    for more in (0, 64):  # The second time from the config that the first has written.
        steps = settings["steps"] + more
        run = method.train(method.Settings(**settings | {"steps": steps}, val_puzzles=3), folder)
        assert before < run.metrics[0]["step"] <= run.step == steps
    with pytest.raises(RicochetError, match="another run"):
        method.train(
            method.Settings(
                **settings | {"variant": None, "puzzles": "generate:size=8,robots=2,walls=random"}
            ),
            folder,
        )


def test_a_run_of_the_former_default_network_goes_on_with_it(tmp_path):
    """By the command that began it, although a new run would now get another network."""
    settings = imitation.Settings(variant="mini", network="wishes", steps=10, episodes=10, val_puzzles=2)
    imitation.train(settings, tmp_path)
    config = json.loads((SECOND / "run-routes/config.json").read_text())
    config["settings"] |= {
        "design": "wishes",
        "rounds": 3,
        "token_width": 40,
        "action_width": 96,
        "steps": 10,
        "episodes": 10,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    for steps in (20, 30):
        assert (
            imitation.train(
                imitation.Settings(variant="mini", steps=steps, episodes=10, val_puzzles=2), tmp_path
            ).step
            == steps
        )
    assert load_network(tmp_path).shape.design == "wishes"


def test_an_unfinished_run_of_the_first_release_goes_on(tmp_path):
    folder = shutil.copytree(DATA / "run-v1", tmp_path / "run")
    first = {
        "network": "wishes:rounds=2,width=8,action_width=12",
        "steps": 3000,
        "episodes": 200,
        "learning_rate": 0.02,
    }
    run = imitation.train(imitation.Settings(variant="mini", val_puzzles=2, **first), folder)
    assert 0 < run.history[0]["step"] < run.metrics[0]["step"] <= run.step == 3000


def test_a_run_goes_on_when_its_first_checkpoint_is_gone(tmp_path):
    first = shutil.copytree(SECOND / "run-routes", tmp_path / "first")
    settings = imitation.Settings(variant="mini", init=first, steps=10, episodes=10, val_puzzles=2)
    imitation.train(settings, tmp_path / "run")
    shutil.rmtree(first)
    assert imitation.train(settings.overridden(steps=20), tmp_path / "run").step == 20


@samples("sb3-*.zip")
def test_a_saved_model_acts_as_it_did(sample):
    step = {}
    if sample.stem == "sb3-no-network" or (sample.parent.name, sample.stem) == ("2712a53", "sb3-pretrained"):
        with pytest.raises(RicochetError, match="custom_objects=") as error:  # It names the upgrade step.
            MaskablePPO.load(sample)
        step = ast.literal_eval(re.search(r"\{.*\}", str(error.value))[0])
    policy = (DQN if "dqn" in sample.name else MaskablePPO).load(sample, custom_objects=step).policy
    planes = torch.tensor(make_sb3_env("RicochetRobots-Mini-v0", 1, seed=0).reset()).float()
    with torch.no_grad():
        found = (
            policy.q_net(planes)
            if "dqn" in sample.name
            else policy.get_distribution(planes).distribution.probs
        )
    assert found.numpy() == pytest.approx(expected(sample), abs=0.05)


@samples("result.json")
def test_results_open(sample):
    claimed = json.loads(sample.read_text())["suites"]["mini-v1"]["solved"]
    assert verify_result(sample)["mini-v1"]["solved"]["value"] == claimed
    agents = load_summary(sample.with_name("evaluation.json"))["agents"]
    assert [agent["agent"] for agent in agents] == ["heuristic", "run-routes"]
    assert len(load_episodes(sample.with_name("episodes.jsonl"))) == 6


def test_a_run_and_a_result_keep_their_record_and_their_values():
    stored = verify_result(DATA / "released/0537528/result-board.json")
    again = verify_result(
        run_track("one-board", DATA / "released/0537528/run-ppo-board", suites=["board-easy"])
    )
    for found in stored["board-easy-v1"], again["board-easy-v1"]:
        assert not found["self_declared"]
        assert found["value_error"]["value"] == pytest.approx(
            stored["board-easy-v1"]["value_error"]["value"], abs=1e-3
        )


def test_a_result_opens_compressed_and_says_if_that_is_damaged(tmp_path):
    packed = gzip.compress((SECOND / "result.json").read_bytes())
    (path := tmp_path / "result.json.GZ").write_bytes(packed)
    assert verify_result(path) == verify_result(SECOND / "result.json")
    for damaged in packed[:100], b"{}", packed[:20] + bytes(50) + packed[70:]:
        path.write_bytes(damaged)
        with pytest.raises(RicochetError, match=r"result\.json\.GZ: not valid gzip"):
            verify_result(path)


def test_what_is_stored_names_its_release(tmp_path):
    imitation.train(imitation.Settings(**RUNS["run-routes"][1], val_puzzles=3), tmp_path)
    result = evaluate(tmp_path, count=1)
    label(tmp_path / "labels", 1, workers=1)
    files = ("config.json", "checkpoint.json", "labels/_manifest.json")
    stored = [
        result.summary,
        *result.records(),
        *(json.loads((tmp_path / name).read_text()) for name in files),
    ]
    assert {each["release"] for each in stored} == {version("ricochet-env")}


@pytest.mark.parametrize("text", (SECOND / "env-specs.jsonl").read_text().splitlines(), ids=range(5))
def test_an_env_spec_makes_its_environment(text):
    env = gym.make(EnvSpec.from_json(text))
    assert env.reset(seed=0)[1]["optimal_length"] > 0 and env.spec.max_episode_steps == 40
