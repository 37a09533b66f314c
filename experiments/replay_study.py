"""Runs examples/level_replay.py with each ranking and three seeds, and writes the table of its results."""

import json
import subprocess
import sys
from pathlib import Path

from ledger import with_range
from reporting import publish, table

EXAMPLE = Path(__file__).parents[1] / "examples" / "level_replay.py"
RANKS = {
    "none": "Random levels",
    "estimated": "Replay by positive value loss",
    "exact": "Replay by true regret",
}


def main() -> None:
    rows = []
    for rank, name in RANKS.items():
        command = [sys.executable, str(EXAMPLE), "--rank", rank, "--split", "test", "--seeds", "0", "1", "2"]
        seeds = list(map(json.loads, subprocess.check_output(command).splitlines()))
        columns = [(pool, score) for pool in seeds[0] for score in ("solved", "optimal")]
        rows.append([name, *(with_range([seed[pool][score] for seed in seeds]) for pool, score in columns)])
    publish(
        "replay_study", table(["", *(f"{pool.capitalize()}: {score}, %" for pool, score in columns)], rows)
    )


if __name__ == "__main__":
    main()
