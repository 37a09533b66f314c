"""Build `long-train`, the pool of long classic puzzles, from sweeps that the census picks out.

Every `train` board gives two targets: its deepest, and one at random. Their positions are spread as evenly
over the lengths as they can be. A released pool never changes: --check compares it with a fresh build.
"""

import argparse
import random
import threading
from collections import Counter

from build_suites import FOLDER, write
from census import Entry, entries_of, read_census, upright_boards
from reporting import publish
from tqdm import tqdm

from ricochet_env import Puzzle, sweep
from ricochet_env.datasets import load_suite
from ricochet_env.datasets.threads import run_on_threads
from ricochet_env.rules import Symmetry

NAME = "long-train-v1"
FILE = FOLDER / f"{NAME}.jsonl.gz"
SHORTEST = 13
PER_LENGTH = 3000
MOST_ALIKE = 40
"""Of one board, target and length. The longest positions of a target differ in little."""


def choose_entries() -> list[Entry]:
    census, chance, chosen = read_census(), random.Random(NAME), []
    for faces in upright_boards("train"):
        entries = [entry for entry in entries_of(faces, census[faces]) if entry.longest >= SHORTEST]
        *others, deepest = sorted(entries, key=lambda entry: (entry.longest, entry.counts[-1]))
        chosen += [deepest, others[int(chance.random() * len(others))]]
    return chosen


def share_out(entries: list[Entry]) -> list[Counter[int]]:
    """For each entry, how many positions of each length to take. They take turns."""
    shares: list[Counter[int]] = [Counter() for _ in entries]
    for length in range(SHORTEST, max(entry.longest for entry in entries) + 1):
        available = [sum(entry.counts[length : length + 1]) for entry in entries]
        turns = (row for turn in range(MOST_ALIKE) for row, count in enumerate(available) if turn < count)
        for _, row in zip(range(PER_LENGTH), turns, strict=False):
            shares[row][length] += 1
    return shares


def take(job: tuple[int, Entry, Counter[int]], cancelled: threading.Event) -> tuple[int, list[Puzzle]]:
    number, entry, share = job
    chance = random.Random(number)
    swept = sweep(entry.puzzle(), progress=False)
    if swept.counts != entry.counts:
        raise SystemExit(f"the census is wrong about {entry.board.faces}, {entry.goal}")
    puzzles = [puzzle for length, count in share.items() for puzzle in swept.sample(length, count, number)]
    turned = (Symmetry(int(4 * chance.random())).puzzle(puzzle) for puzzle in puzzles)
    return number, [new.replace(metadata=old.metadata) for new, old in zip(turned, puzzles, strict=True)]


def build(entries: list[Entry]) -> list[Puzzle]:
    jobs = zip(range(len(entries)), entries, share_out(entries), strict=True)
    taken = dict(tqdm(run_on_threads(take, jobs, None), "sweeps", len(entries)))
    chance = random.Random(NAME)
    shuffled = sorted(
        (puzzle for number in sorted(taken) for puzzle in taken[number]), key=lambda _: chance.random()
    )
    return [p.replace(metadata={"id": f"{NAME}/{index}", **p.metadata}) for index, p in enumerate(shuffled)]


def describe(puzzles: list[Puzzle]) -> None:
    def task(puzzle: Puzzle) -> tuple[object, ...]:
        """The board and the target, however they are turned."""
        faces = puzzle.board.faces or ()
        first = faces.index(min(faces))
        symbol = next(target.symbol for target in puzzle.board.targets if target[:2] == puzzle.goal.cell)
        return faces[first:] + faces[:first], puzzle.goal.robot, symbol

    lengths = sorted({puzzle.metadata["length"] for puzzle in puzzles})
    tasks = set(map(task, puzzles))
    boards = len({each[0] for each in tasks})
    publish(
        "pool",
        f"It holds {len(puzzles):,} puzzles of {lengths[0]} to {lengths[-1]} moves, "
        f"for {len(tasks)} targets on {boards} boards.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, puzzles = parser.parse_args().check, build(choose_entries())
    if not check:
        write(NAME, puzzles)
    if [(p, p.metadata["length"]) for p in load_suite(NAME)] != [(p, p.metadata["length"]) for p in puzzles]:
        raise SystemExit(f"{NAME} differs from a fresh build")
    describe(puzzles)


if __name__ == "__main__":
    main()
