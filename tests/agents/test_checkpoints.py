import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from ricochet_agents import checkpoints
from ricochet_agents.checkpoints import load_network, load_scorer, save_checkpoint
from ricochet_agents.network import Network, Shape
from ricochet_agents.training import imitation
from ricochet_env import RicochetError, deal_many
from ricochet_env.rules import pack

SAMPLE = Path(__file__).parents[1] / "data/run-v1"


@pytest.mark.parametrize("design", ["wishes", "routes"])
def test_a_network_survives_saving(tmp_path, design):
    network, batch = Network(Shape(2, 8, 16, design)), pack(deal_many(5, 0))
    save_checkpoint(tmp_path, network, predicts_distance=False)
    scores, distances = load_scorer(tmp_path / "weights.safetensors")(batch)
    assert np.allclose(scores, network.score(batch)[0], atol=0.02)
    assert not distances.any()


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE.with_name("checkpoint-v2")])
def test_a_released_checkpoint_scores_as_it_did(sample):
    expected = np.array(json.loads((sample / "expected.json").read_text()))
    scores, _ = load_network(sample).score(pack(deal_many(8, 0, "mini")))
    assert np.allclose(np.exp(scores[:, :8]), expected, atol=0.03)


def test_a_version_1_run_goes_on(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    settings = imitation.Settings(**json.loads((folder / "config.json").read_text())["settings"])
    run = imitation.train(settings, folder)
    assert 0 < run.history[0]["step"] < run.metrics[0]["step"] <= run.step
    assert run.progress == 1


def test_a_run_that_began_from_the_first_pretrained_weights_goes_on(tmp_path, monkeypatch):
    settings = imitation.Settings(variant="mini", init="pretrained", steps=10, episodes=10, val_puzzles=2)
    with monkeypatch.context() as in_release_1:
        in_release_1.setitem(checkpoints._SHIPPED, "pretrained", checkpoints.PRETRAINED / "v1")
        first = imitation.train(settings, tmp_path).step
    assert imitation.train(settings.overridden(steps=first + 10), tmp_path).step > first
    assert (
        load_network(tmp_path).shape
        == load_network("pretrained-v1").shape
        != load_network("pretrained").shape
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "checkpoint.json: not in the format"),
        ({"format_version": 3}, "newer release"),
        ({"shape": {"rounds": 999, "token_width": 1, "action_width": 1}}, "rounds"),
        ({"shape": {"rounds": 1, "token_width": 1, "action_width": 1}}, "does not fit"),
    ],
)
def test_a_bad_description_is_explained(tmp_path, changes, message):
    description = shutil.copytree(SAMPLE, tmp_path / "run") / "checkpoint.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | changes))
    with pytest.raises(RicochetError, match=message):
        load_network(description)


def test_a_description_that_is_not_json_is_named(tmp_path):
    description = shutil.copytree(SAMPLE, tmp_path / "run") / "checkpoint.json"
    description.write_bytes(b"{")
    with pytest.raises(RicochetError, match=r"checkpoint\.json: not valid JSON"):
        load_network(description)


def test_damaged_weights_are_explained(tmp_path):
    weights = shutil.copytree(SAMPLE, tmp_path / "run") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(RicochetError, match="damaged"):
        load_network(weights)


def test_a_pickle_is_no_checkpoint(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(RicochetError, match="not a checkpoint"):
        load_network(tmp_path / "model.pt")
