"""`ricochet label --ray` on a cluster of two hosts: this network namespace, and a second one."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from ricochet_env.datasets import label, read_labels

HEAD, WORKER = "10.0.0.1", "10.0.0.2"
RAY = str(Path(sys.executable).with_name("ray"))
COUNT, SHARD_SIZE = 6000, 200
# Ray records where each task ran to its end, though a worker may exit before it has reported its last.
FINISHED_TASKS = f"""
import json, time, ray
ray.init("{HEAD}:6379", logging_level="ERROR")
time.sleep(5)
print(json.dumps([event["pid"] for event in ray.timeline() if event.get("cat") == "task::make_shard"]))
"""


def test_both_hosts_make_shards_and_the_rows_equal_a_local_run(tmp_path, new_home):
    label(tmp_path / "local", COUNT, shard_size=SHARD_SIZE, states="path")
    head, worker = ({**new_home(), "RAY_PROFILING": "1"} for _ in range(2))

    def run(command, environment=head):
        return subprocess.check_output(command, env=environment, text=True, timeout=900)

    # The second host gets an empty folder in place of the output's, as the two share no disk.
    hold = f"mount -t tmpfs none {tmp_path} && echo ready && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", hold], **pipes) as host:
        assert host.stdout.readline() == b"ready\n"
        there = ["nsenter", f"--target={host.pid}", "--net", "--mount"]
        run(f"ip link add wire type veth peer name wire netns {host.pid}".split())
        for place, address in ([], HEAD), (there, WORKER):
            run(
                [
                    *place,
                    "sh",
                    "-ec",
                    f"ip addr add {address}/24 dev wire; ip link set wire up; ip link set lo up",
                ]
            )

        run([RAY, "get-auth-token", "--generate"])
        shutil.copytree(Path(head["HOME"], ".ray"), Path(worker["HOME"], ".ray"))
        start = [RAY, "start", "--num-cpus=1", "--object-store-memory=200000000"]
        subprocess.run(
            [*start, "--head", "--port=6379", "--disable-usage-stats", f"--node-ip-address={HEAD}"],
            env=head,
            check=True,
        )
        subprocess.run([*there, *start, f"--address={HEAD}:6379"], env=worker, check=True)

        settings = f"--count {COUNT} --shard-size {SHARD_SIZE} --states path --ray {HEAD}:6379".split()
        run([sys.executable, "-m", "ricochet_env", "label", *settings, "--out", tmp_path / "cluster"])
        made = Counter(json.loads(run([sys.executable, "-c", FINISHED_TASKS]).splitlines()[-1]))
    print("shards by host:", dict(made))
    assert made.keys() == {HEAD, WORKER}
    assert read_labels(tmp_path / "cluster") == read_labels(tmp_path / "local")
