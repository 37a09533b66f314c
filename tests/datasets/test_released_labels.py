"""Label folders of the releases open and go on. Each folder of data/released was written by that one."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from ricochet_agents import evaluate
from ricochet_env import load, sweep
from ricochet_env.datasets import LabelLoader, label, read_labels

SAMPLES = sorted((Path(__file__).parents[1] / "data").glob("released/*/labels-*"))


def settings_of(sample):
    mine = sample.with_name("mine.jsonl")
    if sample.name == "labels-one-sweep":
        return {"count": 1003, "puzzles": sweep(load(mine)[0])}
    settings = {
        "labels-own": {"puzzles": mine},
        "labels-range": {"count": 6, "variant": "mini", "min_length": 6},
        "labels-near": {"count": 6, "variant": "mini", "states": "near"},
        "labels-generator": {"count": 6, "puzzles": "generate:size=6,robots=2", "min_length": 3},
        "labels-sweep": {"count": 6, "puzzles": sweep(load(mine)[0])},
        "labels-long-train": {
            "count": 4,
            "puzzles": "long-train",
            "min_length": 14,
            "max_length": 14,
            "shard_size": 2,
        },
    }
    return {"shard_size": 3} | settings[sample.name]


def test_the_second_format_opens_and_goes_on(tmp_path):
    sample = Path(__file__).parents[1] / "data/labels-v2"
    folder = shutil.copytree(sample, tmp_path / "labels")
    (folder / "shard-000001.parquet").unlink()
    label(folder, 6, variant="mini", per_goal=3, spread=True, what_if=True)
    assert read_labels(folder) == read_labels(sample)
    (batch,) = LabelLoader(sample, what_if=True, shuffle=False)
    assert batch["length"].tolist() == [1, 2, 3, 1, 2, 3] and batch["what_if"].shape == (6, 2, 8, 8)


@pytest.mark.parametrize("sample", SAMPLES, ids=[f"{path.parent.name}-{path.name}" for path in SAMPLES])
def test_a_label_folder_is_mended_with_the_same_puzzles(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "labels")
    (folder / "shard-000001.parquet").unlink()
    counts = label(folder, **settings_of(sample), workers=1)
    columns = ["index", "id", "puzzle", "length", "optimal_mask"]
    assert read_labels(folder, columns).equals(read_labels(sample, columns))
    assert read_labels(folder).schema == pq.read_table(folder).schema == pq.read_table(sample).schema
    for kept in ("_manifest.json", "shard-000000.parquet"):
        assert (folder / kept).read_bytes() == (sample / kept).read_bytes()
    assert sum(len(batch["length"]) for batch in LabelLoader(folder)) == counts["rows"]
    assert evaluate("optimal", sample, count=6)["optimal"]["optimal"]["value"] == 1
