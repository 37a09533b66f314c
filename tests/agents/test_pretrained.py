import copy
import functools
from pathlib import Path

import pytest
import torch

from ricochet_agents import evaluate, load_agent, run_track, verify_result
from ricochet_agents.checkpoints import PRETRAINED, load_network
from ricochet_env import RicochetError, deal, solve
from ricochet_env.observations import encode
from ricochet_env.rules import pack

PUBLISHED = Path(__file__).parents[2] / "experiments/results/tracks"
SAMPLES = {"classic": 60, "full": 60, "long": 40, "anywhere": 40, "walls": 40, "large": 12, "maze": 10}


@functools.cache
def verified(agent):
    return verify_result(PUBLISHED / f"{agent}.json.gz")


@pytest.mark.parametrize(
    ("agent", "suite"),
    [
        *(("pretrained", suite) for suite in SAMPLES),
        ("pretrained-plain", "classic"),
        ("pretrained-plain", "long"),
    ],
)
def test_the_shipped_weights_score_near_what_is_published(agent, suite):
    count, published = SAMPLES[suite], verified(agent)[f"{suite}-v1"]
    found = evaluate(agent, suite, count=count, regret_effort=0)[agent]
    for score in ("solved", "optimal"):
        share = published[score]["value"]
        luck_of_the_sample = 2.5 * (share * (1 - share) / count) ** 0.5 + 1 / count
        assert found[score]["value"] == pytest.approx(share, abs=luck_of_the_sample)


def test_the_weights_stay_small():
    sizes = [path.stat().st_size for path in PRETRAINED.rglob("*.safetensors")]
    assert len(sizes) == 2 and max(sizes) <= 5 * 10**6


def test_the_plain_network_is_a_module_on_the_planes_and_stays_out_of_the_imitation_track():
    network = load_network("pretrained-plain")
    puzzle = deal(0, "mini", split="val")
    logits, value, maps = network(torch.from_numpy(encode(pack([puzzle]))).float())
    assert puzzle.actions[logits[0, :8].argmax()] == load_agent("pretrained-plain").act(puzzle)
    assert maps.shape == (1, 5, 8, 8) and -value.item() == pytest.approx(solve(puzzle).length, abs=1.5)
    for agent in "pretrained-plain", copy.deepcopy(network):
        with pytest.raises(RicochetError, match="what-if maps"):
            run_track("imitation", agent)
