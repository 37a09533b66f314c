"""How fast `ricochet label` is, and whether its memory grows with the count. Takes some minutes."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import cpu_name
from reporting import publish, table

from ricochet_env import datasets

HEADER = ("classic puzzles", "rows", "rows a second", "peak MiB", "bytes a row")


def run_label(flags: str, folder: Path) -> resource.struct_rusage:
    command = [sys.executable, "-m", "ricochet_env", "label", "--workers", "1", "--out", str(folder)]
    run = subprocess.Popen([*command, *flags.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"ricochet label {flags} failed")
    return usage


def table_row(flags: str, folder: Path, usage: resource.struct_rusage) -> list[str]:
    rows = len(datasets.read_labels(folder, ["index"]))
    size = sum(file.stat().st_size for file in folder.iterdir())
    speed = rows / (usage.ru_utime + usage.ru_stime)
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return [f"`{flags}`", f"{rows:,}", f"{speed:,.0f}", f"{peak:.0f}", f"{size / rows:.0f}"]


def loader_speed(folder: Path) -> float:
    loader = datasets.LabelLoader(folder)
    next(iter(loader))
    started = time.process_time()
    return sum(len(batch["length"]) for batch in loader) / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=1_000_000, help="the count of the last run")
    largest = parser.parse_args().largest
    runs = ["--count 20000", "--count 3000 --states near"]
    runs += [f"--count {count} --max-length 3" for count in (20_000, largest)]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(runs))]
        run_label("--count 100 --states near", Path(scratch, "warm-up"))
        # All runs come before any reading, as a child's peak memory starts from its parent's.
        usages = list(map(run_label, runs, folders))
        rows = list(map(table_row, runs, folders, usages))
        loading = loader_speed(folders[1])
    publish(
        "label_speed",
        table(HEADER, rows),
        f"One worker on {cpu_name()}, by CPU time, start-up included. "
        f"`LabelLoader` gives {loading:,.0f} rows of planes a second. "
        f"From `experiments/label_speed.py --largest {largest}`.",
    )


if __name__ == "__main__":
    main()
