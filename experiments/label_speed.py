"""How fast labels are made and loaded, against an earlier checkout, and what memory and disk they take."""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from machine import cpu_name
from reporting import publish, table

from ricochet_env import Puzzle, deal, sweep
from ricochet_env.datasets import LabelLoader, label, load_suite

POOL_GOALS, POOL_PUZZLES, TURNS = 6, 50, 3
# Each case's keywords for `label`, and those for the baseline, which lacks `per_goal`.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any] | None]] = {
    "classic deals": ({"count": 2000}, {"count": 2000}),
    "one sweep": ({"count": 300_000, "puzzles": "sweep"}, {"count": 8000, "puzzles": "sweep"}),
    "`per_goal=100_000`, against deals": ({"count": 200_000, "per_goal": 100_000}, {"count": 6000}),
    "`long-train`, `near`": (
        {"puzzles": "goals", "states": "near"},
        {"puzzles": "puzzles", "states": "near"},
    ),
    "`per_goal=200`, `spread`, `near`, `what_if`": (
        {"count": 400, "per_goal": 200, "spread": True, "states": "near", "what_if": True},
        None,
    ),
}
for kind, loaded in {
    "short deals": {"count": 8000, "max_length": 3, "states": "near"},
    "one sweep": {"count": 20_000, "puzzles": "sweep"},
}.items():
    CASES[f"`LabelLoader` on {kind}: planes, with symmetries against without"] = (
        loaded | {"loader": {"symmetries": True}},
        loaded | {"loader": {}},
    )


def pool_sample(unit: str, turn: int) -> tuple[list[Puzzle], float, int]:
    """Some of the pool, its share of the work, and the rows of the whole.

    A search's work is for each puzzle, and a sweep's for each goal.
    """
    pool = load_suite("long-train")
    rows = sum(2 * puzzle.metadata["length"] for puzzle in pool)
    if unit == "puzzles":
        return pool[turn * POOL_PUZZLES :][:POOL_PUZZLES], POOL_PUZZLES / len(pool), rows
    by_goal = defaultdict(list)
    for puzzle in pool:
        faces = puzzle.board.faces or ()
        first = faces.index(min(faces))
        symbol = next(target.symbol for target in puzzle.board.targets if target[:2] == puzzle.goal.cell)
        by_goal[faces[first:] + faces[:first], puzzle.goal.robot, symbol].append(puzzle)
    chosen = random.Random(turn).sample(list(by_goal.values()), POOL_GOALS)
    return [puzzle for goal in chosen for puzzle in goal], POOL_GOALS / len(by_goal), rows


def measure(options: dict[str, Any], turn: int) -> dict[str, float]:
    """Runs in a process of its own, with either checkout's package."""
    loading, swept = options.pop("loader", None), sweep(deal(turn, "mini"))
    share, whole = 1.0, None
    if options.get("puzzles") == "sweep":
        options["puzzles"] = sweep(deal(turn, split="train"))
    elif "puzzles" in options:
        options["puzzles"], share, whole = pool_sample(options["puzzles"], turn)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "labels")
        for name, source in ("search", None), ("sweep", swept):  # Loads the kernels.
            label(Path(scratch, name), 10, puzzles=source, states="near", workers=1)
        started = time.process_time()
        rows = label(folder, **options, seed=turn, workers=1)["rows"]
        if loading is not None:
            loader = LabelLoader(folder, **loading)
            next(iter(loader))
            started = time.process_time()
            rows = sum(len(batch["length"]) for _ in range(8) for batch in loader)
        seconds, size = time.process_time() - started, sum(file.stat().st_size for file in folder.iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1 << 10
    )
    return {
        "rows": whole or rows,
        "seconds": seconds / share,
        "bytes": size / rows * (whole or rows),
        "peak": peak,
    }


def in_checkout(root: Path, options: dict[str, Any], turn: int = 0) -> dict[str, float]:
    command = [sys.executable, __file__, "--measure", json.dumps([options, turn])]
    return dict(json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(root)})))


def compare(name: str, ours: dict[str, Any], theirs: dict[str, Any] | None, baseline: Path) -> list[str]:
    sides = [(Path(__file__).parents[1], ours), *([(baseline, theirs)] if theirs else [])]
    turns = [[in_checkout(root, options, turn) for root, options in sides] for turn in range(TURNS)]
    totals = [{key: sum(run[key] for run in side) for key in side[0]} for side in zip(*turns, strict=True)]
    speeds = [total["rows"] / total["seconds"] for total in totals]
    gains = [
        new["rows"] / new["seconds"] * old["seconds"] / old["rows"] for new, *rest in turns for old in rest
    ]
    gain = f"**{speeds[0] / speeds[1]:.1f}×** ({min(gains):.1f} to {max(gains):.1f})" if gains else ""
    sizes = (
        "" if "loader" in ours else " against ".join(f"{each['bytes'] / each['rows']:.0f}" for each in totals)
    )
    print(row := [name, f"{speeds[0]:,.0f}", gain, sizes], flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="a checkout of release 0.2.0")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(*args.measure)))
        return
    if args.baseline is None:
        parser.error("--baseline is required")
    rows = [compare(name, ours, theirs, args.baseline) for name, (ours, theirs) in CASES.items()]
    small, large = (
        in_checkout(Path(__file__).parents[1], {"count": count, "per_goal": 250_000})
        for count in (10**6, 10**7)
    )
    publish(
        "label_speed",
        table(("Work", "Rows a second", "Against release 0.2.0 (range)", "Bytes a row"), rows),
        f"With `per_goal=250_000`, a million rows peak at {small['peak']:.0f} MiB, and ten million at "
        f"{large['peak']:.0f} MiB. Those take {large['seconds'] / 60:.1f} minutes.",
        f"One worker on {cpu_name()}, by CPU time, over {TURNS} seeds with the releases taking turns. "
        f"Sweeps are included, except in the row for one sweep. `long-train` is estimated from all the "
        f"puzzles of {POOL_GOALS * TURNS} of its goals, against {POOL_PUZZLES * TURNS} of its puzzles. "
        "From `experiments/label_speed.py --baseline CHECKOUT`.",
    )


if __name__ == "__main__":
    main()
