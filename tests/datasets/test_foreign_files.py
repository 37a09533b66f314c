"""Readers refuse whatever does not belong in a label folder, and `label` mends it without deleting it."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ricochet_env import RicochetError, deal_many
from ricochet_env.datasets import LabelLoader, iter_labelled, label, read_labels

FIRST, SECOND = "shard-000000.parquet", "shard-000001.parquet"
OWN = [
    puzzle.replace(metadata={"id": name})
    for puzzle, name in zip(
        deal_many(8, 5, "mini", must_turn=True), [7, (1, 2), None, *"abcd\udc80"], strict=True
    )
]
DEALT = {"count": 8, "variant": "mini"}


@pytest.fixture(params=["stamped", "released"])
def make(request, tmp_path):
    def make(name, settings):
        folder = tmp_path / name
        label(folder, **settings, shard_size=4, workers=1)
        if request.param == "released":
            manifest = json.loads((folder / "_manifest.json").read_text())
            del manifest["stamped"]
            (folder / "_manifest.json").write_text(json.dumps(manifest))
            for path in folder.glob("*.parquet"):
                pq.write_table(pq.read_table(path).replace_schema_metadata(), path)
        return folder

    return make


def assert_refused_then_mended(folder, settings, name, whole):
    for read in (read_labels, LabelLoader, lambda folder: next(iter_labelled(folder))):
        with pytest.raises(RicochetError, match=name):
            read(folder)
    before = {path.read_bytes() for path in folder.iterdir() if path.is_file()}
    label(folder, **settings, shard_size=4)
    assert read_labels(folder) == whole == pq.read_table(folder)
    assert before <= {path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        (DEALT, {"split": "test"}),
        (DEALT, {"seed": 1}),
        (DEALT, {"variant": "classic"}),
        (DEALT, {"must_turn": True}),
        (DEALT, {"count": 7}),
        (DEALT, {"states": "path"}),
        (DEALT | {"states": "near"}, {"states": "path"}),
        (DEALT | {"min_length": 7}, {"seed": 1}),
        (DEALT | {"min_length": 7}, {"min_length": None}),
        ({"puzzles": OWN}, {"puzzles": OWN[::-1]}),
    ],
)
def test_a_shard_of_another_run(make, settings, change):
    folder, other = make("mine", settings), make("other", settings | change)
    whole = read_labels(folder)
    shutil.copy(other / SECOND, folder)
    assert_refused_then_mended(folder, settings, SECOND, whole)


def swap(first, second):
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        (SECOND, shutil.copy),
        (SECOND, lambda _, path: pq.write_table(pq.read_table(path).take([0, 1, 2, 2]), path)),
        (SECOND, lambda _, path: pq.write_table(pa.table({"price": [3]}), path)),
        (SECOND, lambda _, path: path.write_text("my notes")),
        (SECOND, lambda _, path: (path.unlink(), path.mkdir())),
        (SECOND, lambda _, path: path.unlink()),
        (FIRST, lambda first, _: swap(first, first.with_name(SECOND))),
        ("shard-000002.parquet", shutil.copy),
        ("shard-0.parquet", shutil.copy),
        ("shard-000000 copy.parquet", shutil.copy),
        ("shard-000000.parquet.bak", shutil.copy),
        ("prices.parquet", lambda _, path: pq.write_table(pa.table({"price": [3]}), path)),
    ],
)
def test_a_file_out_of_place(make, name, spoil, caplog):
    folder = make("mine", DEALT)
    whole = read_labels(folder)
    spoil(folder / FIRST, folder / name)
    there = (folder / name).exists()
    assert_refused_then_mended(folder, DEALT, name, whole)
    assert (f"_{name}.rejected" in caplog.text) == there


def test_mending_writes_neither_through_a_link_nor_over_an_earlier_reject(make):
    folder, other = make("mine", DEALT), make("other", DEALT | {"seed": 1})
    whole, others = read_labels(folder), read_labels(other)
    (folder / f"_{SECOND}.rejected").write_text("earlier")
    (folder / SECOND).unlink()
    (folder / SECOND).symlink_to(other / SECOND)
    assert_refused_then_mended(folder, DEALT, SECOND, whole)
    assert read_labels(other) == others


@pytest.mark.parametrize(
    "settings",
    [
        {"count": 5, "variant": "full", "max_length": 4, "states": "near"},
        {"count": 9, "effort": 300, "min_length": 9, "states": "path"},
        {"puzzles": OWN, "states": "near"},
        {"puzzles": OWN, "min_length": 99},
    ],
)
def test_a_sound_folder_opens_with_notes_in_it_and_is_left_alone(make, settings):
    folder = make("mine", settings)
    for name in ("README.md", ".shard-ideas.tmp"):
        (folder / name).write_text("mine")
    before = {path: path.stat().st_ino for path in folder.glob("*") if path.name != ".lock"}
    assert len(read_labels(folder)) == label(folder, **settings, shard_size=4)["rows"]
    assert before == {path: path.stat().st_ino for path in folder.glob("*") if path.name != ".lock"}


def test_the_released_sample_needs_no_mending(tmp_path):
    sample = Path(__file__).parents[1] / "data" / "labels-v1"
    folder = shutil.copytree(sample, tmp_path / "copy")
    label(folder, 4, variant="barriers", shard_size=4)
    assert (folder / FIRST).read_bytes() == (sample / FIRST).read_bytes()


def test_a_users_file_named_like_the_lock_is_kept(tmp_path):
    (tmp_path / ".lock").write_text("mine")
    with pytest.raises(RicochetError, match="holds other files"):
        label(tmp_path, **DEALT)
    assert (tmp_path / ".lock").read_text() == "mine"
