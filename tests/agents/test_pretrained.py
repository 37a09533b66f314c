import functools
from pathlib import Path

import pytest

from ricochet_agents import evaluate, verify_result
from ricochet_agents.checkpoints import PRETRAINED

PUBLISHED = Path(__file__).parents[2] / "experiments/results/tracks"
SAMPLES = {"classic": 60, "full": 60, "long": 40, "anywhere": 40, "walls": 40, "large": 12, "maze": 10}


@functools.cache
def verified(agent):
    return verify_result(PUBLISHED / f"{agent}.json.gz")


@pytest.mark.parametrize("suite", SAMPLES)
def test_the_shipped_weights_score_near_what_is_published(suite, agent="pretrained"):
    count, published = SAMPLES[suite], verified(agent)[f"{suite}-v1"]
    found = evaluate(agent, suite, count=count, regret_effort=0)[agent]
    for score in ("solved", "optimal"):
        share = published[score]["value"]
        luck_of_the_sample = 2.5 * (share * (1 - share) / count) ** 0.5 + 1 / count
        assert found[score]["value"] == pytest.approx(share, abs=luck_of_the_sample)


def test_the_weights_stay_small():
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*.safetensors")) <= 10**7
