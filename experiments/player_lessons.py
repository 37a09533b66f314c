"""Label the states that `player_training.py` learns from: `python player_lessons.py FOLDER KIND=FILES ...`.

Each file is decided by its name, and those that exist are kept, so the same command goes on after a kill.
"""

import argparse
import io
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from census import Entry, entries_of, read_census, upright_boards

from ricochet_env import Puzzle, PuzzleGenerator, sweep
from ricochet_env.files import write_atomically
from ricochet_env.rules import Batch, Dealer, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import landings, play_moves
from ricochet_env.rules.state import ABSENT, WALLS
from ricochet_env.solver import OPTIMAL, solve_batch
from ricochet_env.sweeps import Sweep

UNKNOWN, FARTHEST = -128, 100
STRAY_MOVES = 0.12

Random = np.random.Generator


class Lessons(NamedTuple):
    """States on boards of one size, with one number of robots."""

    batch: Batch
    lengths: np.ndarray
    optimal: np.ndarray
    """bool (states, 20)."""
    changes: np.ndarray
    """int8 (states, robots, cells): how the length would change if a robot stood on another cell."""

    def take(self, rows: np.ndarray) -> "Lessons":
        return Lessons(self.batch.take(rows), *(array[rows] for array in self[1:]))

    @staticmethod
    def join(parts: list["Lessons"]) -> "Lessons":
        batches, *arrays = zip(*parts, strict=True)
        return Lessons(Batch.join(batches), *map(np.concatenate, arrays))

    def save(self, path: Path) -> None:
        np.savez_compressed(file := io.BytesIO(), *self.batch, *self[1:])
        write_atomically(path, file.getvalue())

    @staticmethod
    def load(path: Path) -> "Lessons":
        grids, states, *arrays = np.load(path).values()
        return Lessons(Batch(grids, states), *arrays)


def walk(batch: Batch, label: Callable[[Batch], tuple], focus: float, random: Random) -> Lessons:
    """Play to the goal, with some stray moves. States nearer than `focus` are thinned out."""
    parts = []
    for _ in range(200):
        lengths, optimal = label(batch)
        here = Lessons(batch, lengths, optimal, np.empty((batch.size, 0, 0), np.int8)).take(lengths > 0)
        if not here.batch.size:
            break
        parts.append(here.take(random.random(here.batch.size) < np.minimum(here.lengths / focus, 1) ** 2))
        strays = random.random((here.batch.size, 1)) < STRAY_MOVES
        allowed = np.where(strays, landings(here.batch) >= 0, here.optimal)
        batch = play_moves(here.batch, (allowed * random.random(allowed.shape)).argmax(axis=1))
    joined = Lessons.join(parts)
    return joined.take(random.permutation(np.unique(joined.batch.states, return_index=True)[1]))


def look_up(swept: Sweep, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    lengths, optimal = swept.look_up(batch), np.zeros((batch.size, MOVE_CODES), bool)
    after, parents, moves = children(batch)
    optimal[parents, moves] = swept.look_up(after) == lengths[parents] - 1
    return lengths, optimal


def from_sweep(puzzle: Puzzle, count: int, random: Random) -> Lessons | None:
    """Up to `count` states, on the way from long starts and from some usual ones."""
    swept = sweep(puzzle, progress=False)
    longest = swept.longest or 0
    if longest < 4 or swept.unsolvable > swept.positions / 2:
        return None
    starts = [
        swept.between(
            1 if random.random() < 0.1 else length, longest, random.integers(2**63, size=1, dtype=np.uint64)
        )[0]
        for length in random.integers(round(0.55 * longest), longest + 1, count // 2)
    ]
    batch = Batch(pack([puzzle]).grids, np.concatenate(starts))
    lessons = walk(batch, partial(look_up, swept), 0.6 * longest, random)
    lessons = lessons.take(np.arange(lessons.batch.size)[:count])
    return lessons._replace(changes=changes_of(swept, lessons))


def changes_of(swept: Sweep, lessons: Lessons) -> np.ndarray:
    grids, states = lessons.batch
    cells, count = np.arange(grids.shape[1]), len(states)
    free = (grids[0] != WALLS) & (states["cells"][:, :, None] != cells).all(axis=1)
    changes = []
    for color in np.flatnonzero(states["cells"][0] != ABSENT):
        moved = states.repeat(len(cells))
        moved["cells"][:, color] = np.where(free, cells, states["cells"][:, color, None]).ravel()
        lengths = swept.look_up(Batch(grids, moved)).reshape(count, -1)
        change = np.where(
            lengths < 0, FARTHEST, (lengths - lessons.lengths[:, None]).clip(-FARTHEST, FARTHEST)
        )
        changes.append(np.where(free, change, UNKNOWN))
    return np.stack(changes, axis=1).astype(np.int8)


def swept(boards: int, count: int, choose: Callable[[Random], Puzzle]) -> Callable[[Random], Lessons]:
    def make(random: Random) -> Lessons:
        parts: list[Lessons] = []
        while len(parts) < boards:
            parts += filter(None, [from_sweep(choose(random), count, random)])
        return Lessons.join(parts)

    return make


def search(effort: int, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    labels = solve_batch(batch, effort=effort, first_moves=True)
    optimal = labels.first_moves[:, None] >> np.arange(MOVE_CODES) & 1
    return np.where(labels.status == OPTIMAL, labels.length, -1), optimal.astype(bool)


def solved(count: int, effort: int, deal: Callable[[int, int], Batch]) -> Callable[[Random], Lessons]:
    """For the rules and sizes that cannot be swept."""

    def make(random: Random) -> Lessons:
        batch = deal(int(random.integers(2**62)), count)
        lengths = solve_batch(batch, effort=effort).lower_bound
        return walk(
            batch.take(random.random(count) < (lengths / 10) ** 3), partial(search, effort), 8, random
        )

    return make


def tricky_rows(batch: Batch, random: Random) -> np.ndarray:
    """Mostly the states that cost the solver some effort: the network hardly ever errs in the others."""
    levels = sum(solve_batch(batch, effort=effort).status != OPTIMAL for effort in (100, 300))
    return random.random(batch.size) < np.array([0.08, 0.45, 1])[levels]


def tricky(count: int, effort: int, deal: Callable[[int, int], Batch]) -> Callable[[Random], Lessons]:
    def make(random: Random) -> Lessons:
        batch = deal(int(random.integers(2**62)), count)
        lessons = walk(batch.take(tricky_rows(batch, random)), partial(search, effort), 2, random)
        return lessons.take(tricky_rows(lessons.batch, random))

    return make


def turning(random: Random) -> Lessons:
    """Starts that `must_turn` makes longer. They are short and rare, so the other kinds have next to none."""
    text = "size=11,robots=5,barrier_count=0..4,must_turn="
    seed, effort = int(random.integers(2**62)), 3000
    batch, free = (drawn(text + rule)(seed, 12_000) for rule in ("true", "false"))
    with_rule, without = (solve_batch(each, effort=effort).distance for each in (batch, free))
    return walk(batch.take(with_rule > without), partial(search, effort), 2, random)


@cache
def generator(text: str) -> PuzzleGenerator:
    return PuzzleGenerator.parse(f"generate:check=false,split=train,{text}")


def generated(common: str, *styles: str) -> Callable[[Random], Puzzle]:
    return lambda random: generator(f"{common},{random.choice(styles)}").sample(
        1, int(random.integers(2**62))
    )[0]


def drawn(text: str) -> Callable[[int, int], Batch]:
    return lambda seed, count: generator(text).draw(np.arange(seed, seed + count, dtype=np.uint64)).batch


@cache
def deep_targets() -> list[Entry]:
    census = read_census()
    entries = (entry for faces in upright_boards("train") for entry in entries_of(faces, census[faces]))
    return [entry for entry in entries if entry.longest >= 17]


def deep_target(random: Random) -> Puzzle:
    """The longer its longest position, the likelier."""
    weights = np.array([entry.longest - 15 for entry in deep_targets()])
    return deep_targets()[random.choice(len(weights), p=weights / weights.sum())].puzzle()


CORNERS, ANYWHERE = "walls=corners", "walls=corners,goal=anywhere"
WALLED, MAZE = (
    "walls=random,goal=anywhere,density=0.08..0.24",
    "walls=random,goal=anywhere,density=0.26..0.38",
)
REAL, REAL_ANYWHERE = "walls=faces", "walls=faces,goal=anywhere"
KINDS = {
    "small8": swept(100, 40, generated("size=8,robots=4", CORNERS, ANYWHERE, WALLED, MAZE)),
    "small11": swept(30, 130, generated("size=11,robots=4", CORNERS, CORNERS, ANYWHERE, WALLED, MAZE)),
    "three11": swept(160, 25, generated("size=11,robots=3", CORNERS, CORNERS, ANYWHERE, WALLED, MAZE)),
    "three16": swept(100, 40, generated("robots=3", REAL, REAL, REAL_ANYWHERE, WALLED, MAZE, MAZE)),
    "long": swept(8, 500, deep_target),
    "anywhere": swept(8, 400, generated("robots=4", REAL_ANYWHERE, WALLED)),
    "maze": swept(3, 700, generated("robots=4", MAZE)),
    **{
        name: solved(3000, 100_000, Dealer(name, "train").batch)
        for name in ("classic", "silver", "barriers", "full")
    },
    **{
        f"tricky_{name}": tricky(6000, 30_000, Dealer(name, "train").batch)
        for name in ("classic", "silver", "barriers", "full")
    },
    "tricky_walls": tricky(1500, 30_000, drawn(f"robots=4,{WALLED}")),
    "tricky_anywhere": tricky(1500, 30_000, drawn(f"robots=4,{REAL_ANYWHERE}")),
    "tricky_large": tricky(600, 30_000, drawn("size=26")),
    "walls": swept(8, 600, generated("robots=4", WALLED)),
    "large": solved(400, 300_000, drawn("size=26")),
    "must_turn": solved(2000, 30_000, drawn("size=11,must_turn=true,barrier_count=0..4")),
    "turning": turning,
    "stop": solved(2000, 30_000, drawn("size=11,barriers=stop,barrier_count=2..6")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("amounts", nargs="+", metavar="KIND=FILES", help=f"kinds: {', '.join(KINDS)}")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    amounts = {kind: int(files) for kind, files in (amount.split("=") for amount in args.amounts)}
    wanted = [(number / files, kind, number) for kind, files in amounts.items() for number in range(files)]
    for _, kind, number in sorted(wanted):
        if not (path := args.folder / f"{kind}-{number:04}.npz").exists():
            lessons = KINDS[kind](np.random.default_rng(zlib.crc32(path.name.encode())))
            lessons.save(path)
            print(
                f"{path.name}: {lessons.batch.size:,} states, {lessons.lengths.mean():.1f} moves on average",
                flush=True,
            )


if __name__ == "__main__":
    main()
