import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def isolation():
    _header, *routes = Path("/proc/net/route").read_text().splitlines()
    if routes or os.getppid() != 1:
        pytest.exit("these checks start Ray: run them by `make test-libraries`, or under checks/isolated")


@pytest.fixture
def new_home():
    """Makes the environment of a machine with folders of its own. Ray's socket paths must be short."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:

        def new_home():
            folder = tempfile.mkdtemp(dir=root)
            return os.environ | {"HOME": folder, "RAY_TMPDIR": folder, "RAY_USAGE_STATS_ENABLED": "0"}

        yield new_home
