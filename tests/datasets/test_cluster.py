"""Real Ray instances, on loopback, each in a process of its own."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time

import psutil
import pytest

from ricochet_env import RicochetError
from ricochet_env.datasets import label, read_labels

SETTINGS = {"count": 1200, "shard_size": 100, "states": "path"}
LABEL = [sys.executable, "-m", "ricochet_env", "label", "--count", "1200", "--shard-size", "100"]
LABEL += ["--states", "path"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without-ray")
    label(folder, **SETTINGS)
    return read_labels(folder)


@pytest.fixture
def environment():
    # Ray's socket paths must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield os.environ | {"RAY_TMPDIR": folder, "HOME": folder}


def descendants(process):
    """Each live descendant, with its command line."""
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            yield child, " ".join(child.cmdline())


def wait_for_busy_worker(run, folder):
    while True:
        assert run.poll() is None, "the run ended before a worker could be killed"
        if any(folder.glob("shard-*.parquet")):
            for child, command in descendants(run):
                if command.startswith("ray::make_shard"):
                    return child
        time.sleep(0.01)


def test_a_local_instance_stays_on_loopback_and_survives_a_killed_worker(tmp_path, expected, environment):
    command = [*LABEL, "--out", tmp_path, "--ray", "local", "--workers", "2"]
    with subprocess.Popen(command, env=environment) as run:
        try:
            worker = wait_for_busy_worker(run, tmp_path)
            worker.kill()
            assert len(list(tmp_path.glob("shard-*.parquet"))) < 12
            addresses = []
            for child, line in descendants(run):
                assert "dashboard.py" not in line  # The process that would ask for cloud metadata.
                with contextlib.suppress(psutil.Error):
                    addresses += [ipaddress.ip_address(c.laddr.ip) for c in child.net_connections()]
            assert addresses
            assert all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in addresses)
            assert run.wait(300) == 0
        finally:
            run.terminate()
    assert read_labels(tmp_path) == expected


def test_a_running_cluster_by_its_address(tmp_path, expected, environment):
    hold = (
        "from ricochet_env.datasets.cluster import _connect\n"
        "with _connect('local', 1) as ray: print(ray.get_runtime_context().gcs_address, flush=True); input()"
    )
    environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], env=environment, text=True, **pipes) as head:
        try:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            command = [*LABEL, "--out", tmp_path / "searched", "--ray", address]
            subprocess.run(command, env=environment, check=True, timeout=300)
            swept = ["label", "--variant=mini", "--count=40", "--per-goal=10", "--what-if", "--out"]
            command = [*LABEL[:3], *swept, tmp_path / "swept", "--shard-size=10", "--ray", address]
            subprocess.run(command, env=environment, check=True, timeout=300)
        finally:
            head.communicate("\n")
    assert read_labels(tmp_path / "searched") == expected
    label(tmp_path / "local", 40, variant="mini", per_goal=10, what_if=True)
    assert read_labels(tmp_path / "swept") == read_labels(tmp_path / "local")


def test_an_address_where_nothing_listens_is_an_error(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(RicochetError, match="cannot connect"):
            label(tmp_path, 5, ray=f"127.0.0.1:{reserved.getsockname()[1]}")
    with pytest.raises(RicochetError, match="expected HOST:PORT"):
        label(tmp_path, 5, ray="")
