"""The wait for the first step, cold and warm: `experiments/first_run.py [CHECKOUT]`.

Another checkout, if given, is measured in turn with this one.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from machine import cpu_name
from reporting import publish

TURNS = 2
FIRST_STEP = """
import time, gymnasium as gym
env = gym.make("ricochet_env:RicochetRobots-v0")
env.reset(seed=0)
env.step(0)
print(time.process_time())
"""
ALL_KERNELS = "import time; from ricochet_env.cli import main; main(['compile']); print(time.process_time())"


def seconds(checkout: Path, *programs: str) -> list[float]:
    """The CPU time of each program, run one after another on a new cache."""
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
        outputs = (
            subprocess.check_output([sys.executable, "-c", code], cwd=checkout, env=variables)
            for code in programs
        )
        return [float(output.split()[-1]) for output in outputs]


def main() -> None:
    checkouts = [Path(__file__).parents[1], *map(Path, sys.argv[1:])]
    turns = [[seconds(checkout, FIRST_STEP, FIRST_STEP) for checkout in checkouts] for _ in range(TURNS)]
    (cold, warm), *others = (
        map(statistics.mean, zip(*each, strict=True)) for each in zip(*turns, strict=True)
    )
    for checkout, (their_cold, their_warm) in zip(checkouts[1:], others, strict=True):
        print(f"{checkout}: {cold / their_cold:.2f}× its {their_cold:.0f} s; warm, {warm / their_warm:.2f}×")
    publish(
        "first_run",
        f"The first step of the default environment comes after {cold:.0f} s with an empty cache, "
        f"and {warm:.1f} s with a full one. "
        f"`ricochet compile` takes {seconds(checkouts[0], ALL_KERNELS)[0]:.0f} s. "
        f"CPU time on {cpu_name()}, from `experiments/first_run.py`.",
    )


if __name__ == "__main__":
    main()
