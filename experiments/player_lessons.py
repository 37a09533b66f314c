"""The kinds of labelled states that `player_training.py` learns from. All are on `train` boards."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from census import Entry, entries_of, read_census, upright_boards

from ricochet_env import Puzzle, PuzzleGenerator, sweep
from ricochet_env.rules import Batch, Dealer, pack
from ricochet_env.rules.play import landings, mask_bits, play_moves
from ricochet_env.solver import OPTIMAL, solve_batch
from ricochet_env.sweeps.results import CANNOT_STAND, Sweep

UNKNOWN, FARTHEST = -128, 100
STRAY_MOVES = 0.12
LONGEST_START, FARTHEST_FOCUS = 90, 30
EFFORT = 60_000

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


def walk(batch: Batch, label: Callable[[Batch], tuple], focus: float, random: Random) -> Lessons:
    """Play to the goal, with some stray moves. States nearer than `focus` are thinned out."""
    parts = []
    for _ in range(200):
        lengths, first_moves = label(batch)
        here = Lessons(batch, lengths, mask_bits(first_moves), np.empty((batch.size, 0, 0), np.int8)).take(
            lengths > 0
        )
        if not here.batch.size:
            break
        parts.append(here.take(random.random(here.batch.size) < np.minimum(here.lengths / focus, 1) ** 2))
        strays = random.random((here.batch.size, 1)) < STRAY_MOVES
        allowed = np.where(strays, landings(here.batch) >= 0, here.optimal)
        batch = play_moves(here.batch, (allowed * random.random(allowed.shape)).argmax(axis=1))
    joined = Lessons.join(parts)
    return joined.take(random.permutation(np.unique(joined.batch.states, return_index=True)[1]))


def from_sweep(puzzle: Puzzle, count: int, reach: float, random: Random) -> Lessons | None:
    """Up to `count` states, from a few usual starts and from those with `reach` of the longest length."""
    swept = sweep(puzzle, progress=False)
    longest = min(swept.longest or 0, LONGEST_START)
    if longest < 4 or swept.unsolvable > swept.positions / 2:
        return None
    lengths = random.integers(round(reach * longest), longest + 1, count // 3)
    shortest = np.unique(np.where(random.random(len(lengths)) < 0.1, 1, lengths), return_counts=True)
    starts = [
        swept.between(length, longest, random.integers(2**63, size=number, dtype=np.uint64))[0]
        for length, number in zip(*shortest, strict=True)
    ]
    batch = Batch(pack([puzzle]).grids, np.concatenate(starts))
    focus = min(reach * longest, FARTHEST_FOCUS)
    lessons = walk(batch, lambda each: (swept.lengths(each), swept.first_moves(each)), focus, random)
    lessons = lessons.take(np.arange(lessons.batch.size)[:count])
    return lessons._replace(changes=changes_of(swept, lessons))


def changes_of(swept: Sweep, lessons: Lessons) -> np.ndarray:
    maps = swept.what_if(lessons.batch).reshape(lessons.batch.size, len(swept.puzzle.robots), -1)
    changes = np.where(maps < 0, FARTHEST, (maps - lessons.lengths[:, None, None]).clip(-FARTHEST, FARTHEST))
    taken = (lessons.batch.states["cells"][:, None, :, None] == np.arange(maps.shape[2])).any(axis=2)
    return np.where(taken | (maps == CANNOT_STAND), UNKNOWN, changes).astype(np.int8)


def swept(
    boards: int, count: int, choose: Callable[[Random], Puzzle], reach: float = 0.6
) -> Callable[[Random], Lessons]:
    def make(random: Random) -> Lessons:
        parts: list[Lessons] = []
        while len(parts) < boards:
            parts += filter(None, [from_sweep(choose(random), count, reach, random)])
        return Lessons.join(parts)

    return make


def search(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    labels = solve_batch(batch, effort=EFFORT, first_moves=True)
    return labels.length, labels.first_moves


def tricky_rows(batch: Batch, random: Random) -> np.ndarray:
    """Mostly the states that cost the solver some effort: the network hardly ever errs in the others."""
    levels = sum(solve_batch(batch, effort=effort).status != OPTIMAL for effort in (100, 300))
    return random.random(batch.size) < np.array([0.08, 0.45, 1])[levels]


def tricky(count: int, deal: Callable[[int, int], Batch]) -> Callable[[Random], Lessons]:
    """For the rules and sizes that cannot be swept, and for many boards where they can."""

    def make(random: Random) -> Lessons:
        batch = deal(int(random.integers(2**62)), count)
        lessons = walk(batch.take(tricky_rows(batch, random)), search, 2, random)
        return lessons.take(tricky_rows(lessons.batch, random))

    return make


def turning(random: Random) -> Lessons:
    """Starts that `must_turn` makes longer. They are short and rare, so the other kinds have next to none."""
    text = "size=11,robots=5,barrier_count=0..4,must_turn="
    seed = int(random.integers(2**62))
    batch, free = (drawn(text + rule)(seed, 12_000) for rule in ("true", "false"))
    with_rule, without = (solve_batch(each, effort=3000).distance for each in (batch, free))
    return walk(batch.take(with_rule > without), search, 2, random)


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
    "small8": swept(20, 300, generated("size=8,robots=4", CORNERS, ANYWHERE, WALLED, MAZE)),
    "small11": swept(6, 1200, generated("size=11,robots=4", CORNERS, ANYWHERE, WALLED, WALLED, MAZE, MAZE)),
    "three11": swept(30, 200, generated("size=11,robots=3", CORNERS, CORNERS, ANYWHERE, WALLED, MAZE)),
    "three16": swept(16, 500, generated("robots=3", REAL, REAL_ANYWHERE, WALLED, WALLED, MAZE, MAZE, MAZE)),
    "long": swept(1, 4000, deep_target),
    "anywhere": swept(1, 4000, generated("robots=4", REAL_ANYWHERE)),
    "walls": swept(1, 3000, generated("robots=4", WALLED)),
    "maze": swept(1, 5000, generated("robots=4", MAZE)),
    "longest": swept(1, 1500, deep_target, reach=0.85),
    "maze13": swept(1, 3000, generated("size=13,robots=4", MAZE)),
    **{name: tricky(3000, Dealer(name, "train").batch) for name in ("classic", "silver", "barriers", "full")},
    "solved_walls": tricky(500, drawn(f"robots=4,{WALLED}")),
    "solved_anywhere": tricky(500, drawn(f"robots=4,{REAL_ANYWHERE}")),
    "large": tricky(600, drawn("size=26")),
    "must_turn": tricky(2000, drawn("size=11,robots=5,must_turn=true,barrier_count=0..4")),
    "turning": turning,
    "stop": tricky(2000, drawn("size=11,robots=4,barriers=stop,barrier_count=2..6")),
}
