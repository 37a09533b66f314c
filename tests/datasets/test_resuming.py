import errno
import os
import subprocess
import sys

import pytest

from ricochet_env import RicochetError
from ricochet_env.cli import main
from ricochet_env.datasets import label, read_labels

SETTINGS = {"count": 1500, "variant": "mini", "shard_size": 10}
COMMAND = ["label", "--count", "1500", "--variant", "mini", "--shard-size", "10", "--workers", "2", "--out"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    label(folder, **SETTINGS)
    return read_labels(folder)


def shard_inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("shard-*.parquet")}


def test_a_second_writer_is_refused_and_a_killed_one_is_continued(tmp_path, expected):
    # The first writer stalls inside its fifth write, with a draft on disk and the lock in its hand.
    stalling = (
        "import itertools, os, sys, time; from ricochet_env.cli import main; calls = itertools.count();"
        "os.fsync = lambda _: next(calls) == 5 and (print(flush=True), time.sleep(600)); main(sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", stalling, *COMMAND, tmp_path], stdout=subprocess.PIPE
    ) as first:
        try:
            assert first.stdout.readline() == b"\n"
            with pytest.raises(RicochetError, match=r"another .* is writing"):
                label(tmp_path, **SETTINGS)
        finally:
            first.kill()
    finished = shard_inodes(tmp_path)
    assert len(finished) == 4 and list(tmp_path.glob(".*.tmp"))
    with pytest.raises(RicochetError, match="unfinished, with 4 of 150"):
        read_labels(tmp_path)
    assert main([*COMMAND, str(tmp_path)]) == 0
    assert read_labels(tmp_path) == expected
    assert finished.items() <= shard_inodes(tmp_path).items()
    assert not list(tmp_path.glob(".*.tmp"))


def test_a_full_disk_gets_a_message_and_the_run_goes_on_later(tmp_path, expected, monkeypatch, capsys):
    def fsync(_):
        if len(shard_inodes(tmp_path)) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert main([*COMMAND, str(tmp_path)]) == 2
    assert "No space left on device; the finished shards are kept" in capsys.readouterr().err
    assert len(shard_inodes(tmp_path)) == 3
    assert main([*COMMAND, str(tmp_path)]) == 0
    assert read_labels(tmp_path) == expected


def test_a_damaged_shard_is_reported_and_redone(tmp_path):
    label(tmp_path, 30, variant="mini", shard_size=10)
    whole = read_labels(tmp_path)
    shard = tmp_path / "shard-000001.parquet"
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(RicochetError, match=r"shard-000001\.parquet is damaged"):
        read_labels(tmp_path)
    label(tmp_path, 30, variant="mini", shard_size=10)
    assert read_labels(tmp_path) == whole


@pytest.mark.parametrize("change", [{"seed": 1}, {"count": 6}, {"split": "val"}, {"states": "path"}])
def test_other_settings_are_refused(tmp_path, change):
    settings = {"count": 5, "variant": "mini"}
    label(tmp_path, **settings)
    before = shard_inodes(tmp_path)
    with pytest.raises(RicochetError, match=f"other settings .{next(iter(change))} was"):
        label(tmp_path, **settings | change)
    assert shard_inodes(tmp_path) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(RicochetError, match="holds other files"):
        label(tmp_path, 5)
    with pytest.raises(RicochetError, match="is a file"):
        label(tmp_path / "thesis.tex", 5)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_run_begins_and_goes_on_where_there_is_no_flock(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "no flock here")

    monkeypatch.setattr("fcntl.flock", flock)
    label(tmp_path, 4, variant="mini", shard_size=2)
    whole = read_labels(tmp_path)
    (tmp_path / "shard-000001.parquet").unlink()
    label(tmp_path, 4, variant="mini")
    assert read_labels(tmp_path) == whole
