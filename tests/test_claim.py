"""One writer for a folder, also on a file system without flock."""

import errno
import subprocess
import sys
from unittest import mock

import pytest

from ricochet_env import RicochetError, files

KILLED_ON_ANOTHER_HOST = """
import errno, fcntl, os, socket, sys
from ricochet_env import files

def flock(*_):
    raise OSError(errno.ENOSYS, "no flock")

fcntl.flock, socket.gethostname, files._LEASE_SECONDS = flock, lambda: "another-host", 0.3
with files.claim(sys.argv[1], "busy"):
    os._exit(9)
"""


@pytest.fixture
def no_flock(monkeypatch):
    monkeypatch.setattr(files, "_LEASE_SECONDS", 0.3)
    with mock.patch("fcntl.flock", side_effect=OSError(errno.ENOSYS, "no flock")):
        yield


def test_a_second_writer_is_refused_until_the_first_is_done(tmp_path):
    with files.claim(tmp_path, "busy"), pytest.raises(RicochetError, match="busy"):
        files.claim(tmp_path, "busy").__enter__()
    with files.claim(tmp_path, "busy"):
        assert all(path.name.startswith(".") for path in tmp_path.iterdir())


def test_without_flock_a_dead_writer_gives_way_and_a_living_one_does_not(tmp_path, no_flock):
    assert subprocess.run([sys.executable, "-c", KILLED_ON_ANOTHER_HOST, tmp_path]).returncode == 9
    with files.claim(tmp_path, "busy"), pytest.raises(RicochetError, match="busy"):
        files.claim(tmp_path, "busy").__enter__()
