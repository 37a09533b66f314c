"""Build the test suites that ship in the package, or with --check compare them with a fresh build.

A released suite never changes: to change one, raise VERSION and list the new name in `datasets/suites.py`.
"""

import argparse
import gzip
import json
import tempfile
from pathlib import Path
from typing import Any

from ricochet_env.datasets import iter_labelled, label, load_suite
from ricochet_env.files import write_atomically
from ricochet_env.rules import VARIANTS, Puzzle
from ricochet_env.rules.puzzle import FORMAT_VERSION

VERSION = 1
FOLDER = Path(__file__).parents[1] / "ricochet_env" / "datasets" / "suite_files"

# Seeds that nobody picks by chance, so that freshly dealt test puzzles are not a suite's own.
RECIPES: dict[str, dict[str, Any]] = {
    **{variant: {"variant": variant, "count": 1000, "seed": 1999_0001} for variant in VARIANTS},
    "hard": {"variant": "classic", "count": 200, "seed": 1999_0002, "min_length": 12},
}


def build(name: str) -> list[Puzzle]:
    """The puzzles as dealt. Only one that is proved unsolvable gives way, to the next one dealt."""
    recipe = RECIPES[name]
    with tempfile.TemporaryDirectory() as folder:
        counts = label(folder, **{"min_length": 1, **recipe}, split="test", effort=10**11, progress=True)
        if counts["optimal"] != recipe["count"]:
            raise SystemExit(f"{name}: not every optimum was proved: {counts}")
        return [
            puzzle.replace(
                metadata={"id": f"{name}-v{VERSION}/{index}"}
                | {key: puzzle.metadata[key] for key in ("length", "solution")}
            )
            for index, puzzle in enumerate(iter_labelled(folder))
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for name in RECIPES:
        puzzles, suite = build(name), f"{name}-v{VERSION}"
        lengths = [puzzle.metadata["length"] for puzzle in puzzles]
        if not check:
            records = [{"format_version": FORMAT_VERSION} | p.to_dict(metadata=True) for p in puzzles]
            lines = [json.dumps(record, separators=(",", ":")) + "\n" for record in records]
            write_atomically(FOLDER / f"{suite}.jsonl.gz", gzip.compress("".join(lines).encode(), mtime=0))
        shipped = load_suite(suite)
        if shipped != puzzles or [puzzle.metadata["length"] for puzzle in shipped] != lengths:
            raise SystemExit(f"{suite} differs from a fresh build")
        mean = sum(lengths) / len(lengths)
        print(f"{suite}: {len(lengths)} puzzles, lengths {min(lengths)} to {max(lengths)}, mean {mean:.2f}")


if __name__ == "__main__":
    main()
