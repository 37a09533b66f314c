import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from ricochet_agents.checkpoints import load_network, load_scorer, save_checkpoint
from ricochet_agents.network import build_network
from ricochet_env import RicochetError, deal_many
from ricochet_env.rules import pack

SAMPLE = Path(__file__).parents[1] / "data/run-v1"


@pytest.mark.parametrize("design", ["wishes", "routes"])
def test_a_network_survives_saving(tmp_path, design):
    network, batch = (
        build_network(f"{design}:rounds=2,width=8,action_width=16"),
        pack(deal_many(5, 0, split="all")),
    )
    save_checkpoint(tmp_path, network, predicts_distance=False)
    scores, distances = load_scorer(tmp_path / "weights.safetensors")(batch)
    assert np.allclose(scores, network.score(batch)[0], atol=0.02)
    assert not distances.any()


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE.with_name("checkpoint-v2")])
def test_a_released_checkpoint_scores_as_it_did(sample):
    expected = np.array(json.loads((sample / "expected.json").read_text()))
    scores, _ = load_network(sample).score(pack(deal_many(8, 0, "mini", split="all")))
    assert np.allclose(np.exp(scores[:, :8]), expected, atol=0.03)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "checkpoint.json: not in the format"),
        ({"format_version": 4}, "newer release"),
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
