"""Races the solver against classic.c on the same puzzles, warm, and checks that the lengths agree.

    python experiments/solver_speed.py [FILE...]

Each FILE holds further long puzzles to race on.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from baseline import Baseline
from machine import cpu_name
from reporting import publish, table

from ricochet_env import Puzzle, deal, deal_many, load, optimal_moves, solve, solve_many
from ricochet_env.datasets import load_suite

COUNT = 2000
SEEDS = 5
TURN = 50
Row = list[str]


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The best wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def dealt(
    variant: str,
    count: int = COUNT,
    *,
    seed: int = 0,
    vortex: bool = False,
    barriers: str | None = None,
    must_turn: bool | None = None,
) -> list[Puzzle]:
    """Puzzles with the vortex as their goal, or without: the baseline has no vortex."""
    puzzles = deal_many(count * (20 if vortex else 2), seed, variant, barriers=barriers, must_turn=must_turn)
    return [puzzle for puzzle in puzzles if (puzzle.goal.robot == "any") == vortex][:count]


def race(baseline: Baseline, puzzles: list[Puzzle]) -> tuple[float, float]:
    """The baseline's time and ours. They take turns, so that a busy moment slows both."""
    theirs = ours = 0.0
    for first in range(0, len(puzzles), TURN):
        start = time.perf_counter()
        solutions = solve_many(puzzles[first : first + TURN])
        ours += time.perf_counter() - start
        for solution in solutions:
            if solution.length is None:
                raise SystemExit(f"we say {solution.status}: {solution.puzzle!r}")
            theirs += baseline.time_to_confirm(solution.puzzle, solution.length, time.perf_counter)
    return theirs, ours


def median_rows(baseline: Baseline, puzzles: list[Puzzle]) -> Iterator[Row]:
    alone: list[tuple[float, float]] = []
    repeated = []
    for first in range(0, len(puzzles), TURN):
        part = puzzles[first : first + TURN]
        calls = list(map(baseline.prepare, part))
        theirs = list(map(seconds, calls))
        alone += zip(theirs, [seconds(partial(solve_many, [puzzle])) for puzzle in part], strict=True)
        for puzzle, call, once in zip(part, calls, theirs, strict=True):
            # A slow puzzle is far from the median, and is not worth repeating.
            warm = mean_of_16(call) if once < 1e-3 else once
            # Nothing carries over between the puzzles of a call: each copy builds its own tables.
            repeated.append((warm, seconds(partial(solve_many, [puzzle] * 16)) / 16))
    yield race_row("the median one, 16 times in a row", *np.median(repeated, axis=0))
    yield race_row("the median one, in a call of its own", *np.median(alone, axis=0))


def mean_of_16(call: Callable[[], object]) -> float:
    return seconds(lambda: [call() for _ in range(16)]) / 16


def race_row(work: str, theirs: float, ours: float) -> Row:
    def shown(value: float) -> str:
        return f"{value * 1e6:.0f} µs" if value < 1e-3 else f"{value:.2f} s"

    return [work, shown(theirs), shown(ours), f"{theirs / ours:.1f}×"]


def races(files: list[Path]) -> Iterator[Row]:
    baseline = Baseline()
    for variant in "classic", "silver":
        times = np.array([race(baseline, dealt(variant, seed=seed)) for seed in range(SEEDS)])
        *row, total = race_row(
            f"{COUNT:,} dealt {variant} puzzles for each of {SEEDS} seeds", *times.sum(axis=0)
        )
        ratios = times[:, 0] / times[:, 1]
        yield [*row, f"{total} (median {np.median(ratios):.1f}; {min(ratios):.1f} to {max(ratios):.1f})"]
        if variant == "classic":
            yield from median_rows(baseline, dealt(variant))
    longest = sorted(
        (p for p in load_suite("hard") if p.goal.robot != "any"), key=lambda p: -p.metadata["length"]
    )[:10]
    groups = {"the 10 longest of the `hard` suite": longest}
    for puzzle in (puzzle for file in files for puzzle in load(file)):
        length = solve(puzzle).length or 0
        name = f"a puzzle of {length} moves" if length > 20 else "the other puzzles of the files given"
        groups.setdefault(name, []).append(puzzle)
    for name, puzzles in groups.items():
        counted = name.replace("the other", f"the other {len(puzzles)}")
        yield race_row(counted, *race(baseline, puzzles))


def by_length(puzzles: list[Puzzle]) -> dict[int, tuple[int, float]]:
    """For each length: how many puzzles have it, and their mean time."""
    groups: dict[int, list[Puzzle]] = {}
    for solution in solve_many(puzzles):
        groups.setdefault(solution.length or 0, []).append(solution.puzzle)
    return {
        n: (len(group), seconds(partial(solve_many, group), 2) / len(group)) for n, group in groups.items()
    }


def other_rules() -> Iterator[Row]:
    classic = by_length(dealt("classic", 4 * COUNT))
    for name, puzzles in {
        "barriers that deflect": dealt("barriers"),
        "barriers that stop": dealt("barriers", barriers="stop"),
        "the vortex": dealt("classic", vortex=True),
        "`must_turn`": dealt("classic", must_turn=True),
    }.items():
        times = by_length(puzzles)
        row = [name]
        for lengths in range(1, 15), range(1, 5), range(5, 9), range(9, 15):
            counts, ours, usual = np.array([(*times[n], classic[n][1]) for n in lengths if n in times]).T
            row.append(f"{counts @ ours / (counts @ usual):.1f}×")
        yield row


def other_costs() -> Iterator[Row]:
    puzzles = dealt("classic", 5 * COUNT)
    one, two = (seconds(partial(solve_many, puzzles, threads), 3) for threads in (1, 2))
    yield [f"two threads against one, on {len(puzzles):,} puzzles", f"{one / two:.2f}× as fast"]
    few = puzzles[:COUNT]
    solves = seconds(lambda: list(map(optimal_moves, few))) / seconds(lambda: list(map(solve, few)))
    legal = statistics.mean(len(puzzle.legal_moves()) for puzzle in few)
    yield [f"`optimal_moves`, with {legal:.1f} legal moves on average", f"{solves:.1f} solves"]
    commands = ["-c", "import numba"], ["-m", "ricochet_env", "solve", "0123+40+00112233+14"]
    imported, solved = (
        seconds(partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True), 5)
        for words in commands
    )
    yield ["`ricochet solve` on one easy puzzle", f"{solved:.2f} s, against {imported:.2f} s to import Numba"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    files = parser.parse_args().files
    solve(deal(0))
    publish(
        "solver_speed",
        table(["Work", "Baseline", "`solve_many`", "Speed-up"], races(files)),
        table(
            ["Time against classic puzzles of equal length", "Lengths 1–14", "1–4", "5–8", "9–14"],
            other_rules(),
        ),
        table(["Other", "Result"], other_costs()),
        f"Wall time on {cpu_name()}, from `experiments/solver_speed.py{' FILE...' * bool(files)}`.",
    )


if __name__ == "__main__":
    main()
