import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from ricochet_agents.checkpoints import load_network, load_scorer, save_checkpoint
from ricochet_agents.network import Network, Shape
from ricochet_agents.training import imitation
from ricochet_env import RicochetError, deal_many
from ricochet_env.rules import pack

SAMPLE = Path(__file__).parents[1] / "data/run-v1"


def test_a_network_survives_saving(tmp_path):
    network, batch = Network(Shape(2, 8, 16)), pack(deal_many(5, 0))
    save_checkpoint(tmp_path, network, predicts_distance=False)
    scores, distances = load_scorer(tmp_path / "weights.safetensors")(batch)
    assert np.allclose(scores, network.score(batch)[0], atol=0.02)
    assert not distances.any()


def test_a_version_1_checkpoint_scores_as_it_did():
    expected = np.array(json.loads((SAMPLE / "expected.json").read_text()))
    scores, _ = load_network(SAMPLE).score(pack(deal_many(8, 0, "mini")))
    assert np.allclose(np.exp(scores[:, :8]), expected, atol=0.03)


def test_a_version_1_run_goes_on(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    settings = imitation.Settings(**json.loads((folder / "config.json").read_text())["settings"])
    run = imitation.train(settings, folder)
    assert 0 < run.history[0]["step"] < run.metrics[0]["step"] <= run.step
    assert run.progress == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("checkpoint.json", b"{", "checkpoint.json"),
        ("checkpoint.json", b'{"format_version": 2}', "newer release"),
        (
            "checkpoint.json",
            b'{"format_version": 1, "shape": {"rounds": 999, "token_width": 1, "action_width": 1}}',
            "rounds",
        ),
        (
            "checkpoint.json",
            b'{"format_version": 1, "predicts_distance": true,'
            b'"shape": {"rounds": 1, "token_width": 1, "action_width": 1}}',
            "does not fit",
        ),
        ("weights.safetensors", b"junk", "damaged"),
    ],
)
def test_a_bad_checkpoint_is_explained(tmp_path, name, content, message):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    (folder / name).write_bytes(content)
    with pytest.raises(RicochetError, match=message):
        load_network(folder)


def test_a_pickle_is_no_checkpoint(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(RicochetError, match="not a checkpoint"):
        load_network(tmp_path / "model.pt")
