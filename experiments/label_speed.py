"""How fast labels are made and loaded, against an earlier checkout, and what memory and disk they take."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from machine import cpu_name
from reporting import publish, table

from ricochet_env import deal, sweep
from ricochet_env.datasets import LabelLoader, label, load_suite
from ricochet_env.rules import SYMMETRIES

POOL_GOALS, TURNS = 6, 3
# Each case's keywords for `label`, and those for the baseline, which lacks `per_goal`.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any] | None]] = {
    "classic deals": ({"count": 3000}, {"count": 3000}),
    "one sweep": ({"count": 300_000, "puzzles": "sweep"}, {"count": 8000, "puzzles": "sweep"}),
    "`per_goal=100_000`, against deals": ({"count": 200_000, "per_goal": 100_000}, {"count": 6000}),
    "`long-train`, `near`": ({"puzzles": "pool", "states": "near"},) * 2,
    "`per_goal=200`, `spread`, `near`, `what_if`": (
        {"count": 400, "per_goal": 200, "spread": True, "states": "near", "what_if": True},
        None,
    ),
}
LOADED = {"count": 40_000, "max_length": 3, "states": "near"}


def pool_sample(turn: int) -> list[Any]:
    """All of the pool's puzzles for a few of its goals, which are drawn evenly."""
    by_goal: dict[Any, list[Any]] = {}
    upright = {}
    for puzzle in load_suite("long-train"):
        board, goal = puzzle.board, puzzle.goal
        if (board, goal) not in upright:
            upright[board, goal] = min((s.board(board).grid, s.cell(goal.cell, board)) for s in SYMMETRIES)
        by_goal.setdefault(upright[board, goal], []).append(puzzle)
    chosen = sorted(by_goal)[turn :: len(by_goal) // (POOL_GOALS * TURNS) * TURNS][:POOL_GOALS]
    return [puzzle for goal in chosen for puzzle in by_goal[goal]]


def measure(options: dict[str, Any], turn: int) -> dict[str, float]:
    """Runs in a process of its own, with either checkout's package."""
    loading, swept = options.pop("loader", None), sweep(deal(turn, "mini"))
    if options.get("puzzles") == "sweep":
        options["puzzles"] = sweep(deal(turn, split="train"))
    elif options.get("puzzles") == "pool":
        options["puzzles"] = pool_sample(turn)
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
            rows = sum(len(batch["length"]) for _ in range(3) for batch in loader)
        seconds, size = time.process_time() - started, sum(file.stat().st_size for file in folder.iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1 << 10
    )
    return {"rows": rows, "seconds": seconds, "bytes": size, "peak": peak}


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
    loading = LOADED | {"loader": {"symmetries": True}}, LOADED | {"loader": {}}
    cases = CASES | {"`LabelLoader`, planes, with symmetries against without": loading}
    rows = [compare(name, ours, theirs, args.baseline) for name, (ours, theirs) in cases.items()]
    small, large = (
        in_checkout(Path(__file__).parents[1], {"count": count, "per_goal": 100_000})
        for count in (10**6, 10**7)
    )
    publish(
        "label_speed",
        table(("Work", "Rows a second", "Against release 0.2.0 (range)", "Bytes a row"), rows),
        f"With `per_goal=100_000`, a million rows peak at {small['peak']:.0f} MiB, and ten million at "
        f"{large['peak']:.0f} MiB. Those take {large['seconds'] / 60:.1f} minutes.",
        f"One worker on {cpu_name()}, by CPU time, over {TURNS} seeds with the releases taking turns. "
        f"Sweeps are included, except in the row for one sweep. `long-train` is estimated from all the "
        f"puzzles of {POOL_GOALS * TURNS} of its goals. "
        "From `experiments/label_speed.py --baseline CHECKOUT`.",
    )


if __name__ == "__main__":
    main()
