"""Build the suites that ship in the package, or with --check compare them with a fresh build.

A released suite never changes: to change one, raise VERSION and list the new name in `datasets/suites.py`.
"""

import argparse
import gzip
import json
import random
import tempfile
from pathlib import Path
from typing import Any

import hard_suites
from reporting import publish, table

from ricochet_env.datasets import iter_labelled, label, load_suite, move_limits
from ricochet_env.files import write_atomically
from ricochet_env.rules import SYMMETRIES, VARIANTS, Puzzle
from ricochet_env.rules.puzzle import FORMAT_VERSION

VERSION = 1
FOLDER = Path(__file__).parents[1] / "ricochet_env" / "puzzles" / "suite_files"

# Seeds that nobody picks by chance, so that freshly dealt test puzzles are not a suite's own.
RECIPES: dict[str, dict[str, Any]] = {
    **{variant: {"variant": variant, "count": 1000, "seed": 1999_0001} for variant in VARIANTS},
    "hard": {"variant": "classic", "count": 200, "seed": 1999_0002, "min_length": 12},
}


NAMES = [*RECIPES, *(name + twin for twin in ("", "-val") for name in hard_suites.RECIPES)]


def deal(name: str) -> list[tuple[Puzzle, list[Any]]]:
    """The puzzles as dealt. Only one that is proved unsolvable gives way, to the next one dealt."""
    recipe = RECIPES[name]
    with tempfile.TemporaryDirectory() as folder:
        counts = label(folder, **{"min_length": 1, **recipe}, split="test", effort=10**11, progress=True)
        if counts["optimal"] != recipe["count"]:
            raise SystemExit(f"{name}: not every optimum was proved: {counts}")
        return [(puzzle, puzzle.metadata["solution"]) for puzzle in iter_labelled(folder)]


def build(name: str) -> list[Puzzle]:
    if name in RECIPES:
        solved = deal(name)
    else:  # Shuffled, so that the first N are a fair sample.
        kind, _, split = name.partition("-")
        chance = random.Random(name)
        solved = sorted(hard_suites.RECIPES[kind](split or "test"), key=lambda _: chance.random())
    return [
        puzzle.replace(
            metadata={
                "id": f"{name}-v{VERSION}/{index}",
                "length": len(plan),
                "solution": list(map(str, plan)),
            }
        )
        for index, (puzzle, plan) in enumerate(solved)
    ]


def write(suite: str, puzzles: list[Puzzle]) -> None:
    records = ({"format_version": FORMAT_VERSION} | puzzle.to_dict(metadata=True) for puzzle in puzzles)
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    write_atomically(FOLDER / f"{suite}.jsonl.gz", gzip.compress(text.encode(), mtime=0))


def describe(name: str) -> list[str]:
    """Boards and goals count once, however they are turned."""
    puzzles, limits = load_suite(name), move_limits(name)
    images = ([symmetry.puzzle(puzzle) for symmetry in SYMMETRIES] for puzzle in puzzles)
    tasks = {min((image.board.grid, image.goal.cell) for image in each) for each in images}
    lengths = [puzzle.metadata["length"] for puzzle in puzzles]
    return [
        f"`{name}`",
        *(f"{count:,}" for count in (len(puzzles), len({grid for grid, _ in tasks}), len(tasks))),
        f"{min(lengths)} to {max(lengths)}",
        f"{sum(lengths) / len(lengths):.1f}",
        str(limits[0]) if min(limits) == max(limits) else "twice the optimum",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="SUITE", help="default: all")
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no suite is named {', '.join(unknown)}; there are {', '.join(NAMES)}")
    for name in args.names:
        puzzles, suite = build(name), f"{name}-v{VERSION}"
        if not args.check:
            write(suite, puzzles)
        if [(p, p.metadata["length"]) for p in load_suite(suite)] != [
            (p, p.metadata["length"]) for p in puzzles
        ]:
            raise SystemExit(f"{suite} differs from a fresh build")
        print(*describe(name), sep=" | ", flush=True)
    if all((FOLDER / f"{name}-v{VERSION}.jsonl.gz").exists() for name in NAMES):
        header = "Suite", "Puzzles", "Boards", "Goals", "Optimal length", "Mean", "Moves allowed"
        publish("suites", table(header, (describe(name) for name in NAMES if not name.endswith("-val"))))


if __name__ == "__main__":
    main()
