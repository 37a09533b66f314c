"""Sweep every classic board, up to rotation, with each of its 17 targets.

Each finished board is added to results/census.jsonl, so the same command goes on after a kill.
When all are done, it writes the manual's figures and draws the longest puzzle.
"""

import argparse
import contextlib
import json
import threading
from collections import Counter
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from reporting import DOCS, RESULTS, publish, table
from tqdm import tqdm

from ricochet_env import Board, Goal, Puzzle, solve, sweep
from ricochet_env.datasets.cluster import run_on_ray
from ricochet_env.datasets.threads import run_on_threads
from ricochet_env.extras import require_extra
from ricochet_env.files import write_atomically
from ricochet_env.formats import dumps
from ricochet_env.formats.versions import Format
from ricochet_env.render import to_svg
from ricochet_env.rules import ROBOTS, variant_boards
from ricochet_env.sweeps.sweeper import Sweeper

FORMAT = Format("ricochet-census", 1)
CENSUS = RESULTS / "census.jsonl"
PICTURE = DOCS / "images/longest.svg"

Faces = tuple[str, ...]


class Entry(NamedTuple):
    """A board and one of its targets."""

    board: Board
    goal: Goal
    counts: list[int]

    @property
    def longest(self) -> int:
        return len(self.counts) - 1

    def puzzle(self) -> Puzzle:
        """Any position, to sweep from."""
        return Puzzle(self.board, {name: (0, col) for col, name in enumerate(ROBOTS[:4])}, self.goal)


def upright_boards(split: str | None = None) -> list[Faces]:
    """With mark 1 in the NW corner, a board stands for its four rotations."""
    return [b.faces for b in variant_boards("classic", split) if b.faces and b.faces[0].startswith("1")]


def count_board(faces: Faces, cancelled: threading.Event | None = None) -> tuple[Faces, list[list[int]]]:
    """The positions by length, for each of the board's `targets` in order."""
    board = Board.from_faces(faces)
    sweeper, counts = Sweeper(board, 4), []
    for target in board.targets:
        if cancelled and cancelled.is_set():
            raise CancelledError
        counts.append(sweeper.count((target.row, target.col), target.color == "any"))
    return faces, counts


def read_census(path: Path = CENSUS) -> dict[Faces, list[list[int]]]:
    if not path.exists():
        return {}
    header, *lines = path.read_bytes().splitlines() or [b""]
    FORMAT.parse(header, path)
    return {tuple(record["faces"]): record["counts"] for record in map(json.loads, lines)}


def write_census(done: dict[Faces, list[list[int]]], path: Path = CENSUS) -> None:
    records: list[Any] = [FORMAT.header, *({"faces": faces, "counts": done[faces]} for faces in sorted(done))]
    write_atomically(path, "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


def entries_of(faces: Faces, counts: list[list[int]]) -> list[Entry]:
    board = Board.from_faces(faces)
    goals = (Goal(target.color, (target.row, target.col)) for target in board.targets)
    return [Entry(board, goal, each) for goal, each in zip(goals, counts, strict=True)]


def fill(
    path: Path, boards: list[Faces], ray: str | None, workers: int | None
) -> dict[Faces, list[list[int]]]:
    with filelock.FileLock(path.with_suffix(".lock"), timeout=0):
        done = read_census(path)
        missing = [faces for faces in boards if faces not in done]
        if ray is None:
            results = run_on_threads(count_board, iter(missing), workers)
        else:
            require_extra("cluster", "ray")
            results = run_on_ray(count_board, iter(missing), ray, workers)
        with contextlib.closing(results):
            for faces, counts in tqdm(results, "boards", len(boards), initial=len(boards) - len(missing)):
                done[faces] = counts
                write_census(done, path)
    return done


def report(done: dict[Faces, list[list[int]]]) -> None:
    entries = [entry for faces, counts in done.items() for entry in entries_of(faces, counts)]
    coloured, sweeper = Counter[int](), Sweeper(entries[0].board, 4)
    for entry in entries:
        coloured.update(dict(enumerate(entry.counts)) if entry.goal.robot != "any" else {})
    total = sum(sweeper.positions(entry.goal.robot == "any") for entry in entries)
    unsolvable = total - sum(sum(entry.counts) for entry in entries)
    longest, cuts = max(entry.longest for entry in entries), (8, 12, 16, 20, 24)
    rarity = (coloured.total() / sum(coloured[n] for n in coloured if n >= cut) for cut in cuts)
    rows = (
        ["One position in", *(f"{each:,.0f}" for each in rarity)],
        ["Targets that have any", *(f"{sum(entry.longest >= cut for entry in entries):,}" for cut in cuts)],
    )
    records = [entry for entry in entries if entry.longest == longest]
    hardest = [p for entry in records for p in sweep(entry.puzzle()).sample(longest, entry.counts[-1])]
    solutions = [solve(puzzle) for puzzle in hardest]
    if {solution.length for solution in solutions} != {longest}:
        raise SystemExit("the solver disagrees with the sweep about the longest puzzles")
    write_atomically(PICTURE, to_svg(solutions[0]))
    mean = sum(length * count for length, count in coloured.items()) / coloured.total()
    verdict = f"{unsolvable:,} are unsolvable" if unsolvable else "Every one is solvable"
    publish(
        "census",
        f"The {len(done)} boards and their {len(entries):,} targets have {total:,} positions. **{verdict}, "
        f"and the longest needs {longest} moves.** With a coloured target the mean is {mean:.3f} moves.",
        table(["At least so many moves", *map(str, cuts)], rows),
        f"The solver confirms all {len(hardest)} positions of {longest} moves. "
        f"The picture shows `{dumps(hardest[0], 'id').strip()}`.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workers", type=int, metavar="N", help="boards at once, 0.2 GiB each (default: cores)"
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    parser.add_argument(
        "--out", type=Path, default=CENSUS, metavar="FILE", help="another file, for a new count"
    )
    parser.add_argument("--boards", type=int, metavar="N", help="only the first N boards")
    args = parser.parse_args()
    boards = upright_boards()
    try:
        done = fill(args.out, boards[: args.boards], args.ray, args.workers)
    except filelock.Timeout:
        raise SystemExit(f"another census is writing to {args.out}") from None
    if args.out == CENSUS and len(done) == len(boards):
        report(done)


if __name__ == "__main__":
    main()
