"""The recipes of the hard suites. Each takes a split, and gives puzzles with a shortest plan."""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from census import Entry, entries_of, read_census, upright_boards
from tqdm import tqdm

from ricochet_env import Move, Puzzle, PuzzleGenerator, sweep
from ricochet_env.rules import MOVES, Symmetry, pack
from ricochet_env.solver import LIMIT, solve_batch
from ricochet_env.sweeps import Sweep

# Nobody picks this seed by chance, so that freshly generated test puzzles are not a suite's own.
SEED = 1999_0003
COUNT = 400
LONG_FEWEST, LONG_SHORTEST = 300, 17
MAZES, PER_MAZE, MAZE_SHORTEST, MAZE_LONGEST = 75, 4, 25, 80

Solved = tuple[Puzzle, list[Move]]


def unlike(swept: Sweep, length: int, taken: list[Puzzle], seed: int) -> Puzzle | None:
    """A position that has at most one robot on the same cell as any that is taken."""
    for puzzle in swept.sample(length, min(500, swept.counts[length]), seed):
        cells = set(puzzle.robots.values())
        if all(len(cells.intersection(other.robots.values())) <= 1 for other in taken):
            return puzzle
    return None


def spread_over(swept: Sweep, lengths: list[int], seed: int) -> list[Puzzle]:
    taken: list[Puzzle] = []
    for length in sorted(lengths, reverse=True):  # The longest are the fewest to choose from.
        taken += filter(None, [unlike(swept, length, taken, seed)])
    return taken


def long(split: str) -> Iterator[Solved]:
    """Every target that has such positions gives as many of each length as all the others."""
    census, chance = read_census(), random.Random(f"long {split}")
    every = (entry for faces in upright_boards(split) for entry in entries_of(faces, census[faces]))
    entries: list[Entry] = [entry for entry in every if entry.longest >= LONG_SHORTEST]
    places = sum(entry.longest + 1 - LONG_SHORTEST for entry in entries)
    for number, entry in enumerate(tqdm(entries, "long", leave=False)):
        swept = sweep(entry.puzzle(), progress=False)
        lengths = [*range(LONG_SHORTEST, entry.longest + 1)] * -(-LONG_FEWEST // places)
        for puzzle in spread_over(swept, lengths, SEED + number):
            turn, plan = Symmetry(int(4 * chance.random())), swept.plan(puzzle)
            yield turn.puzzle(puzzle), list(map(turn.move, plan))


def maze(split: str) -> Iterator[Solved]:
    """Each board gives lengths from every quarter of what it has to offer."""
    mazes = PuzzleGenerator(
        walls="random", goal="anywhere", density=(0.29, 0.375), vortex=0, check=False, split=split
    )
    chance, found = random.Random(f"maze {split}"), Counter[int]()
    for number, start in enumerate(tqdm(mazes.sample(10 * MAZES, SEED), "maze", MAZES, leave=False)):
        swept = sweep(start, progress=False)
        span = min(swept.longest or 0, MAZE_LONGEST) + 1 - MAZE_SHORTEST
        if span < PER_MAZE or swept.unsolvable > swept.positions / 2:
            continue
        lengths = [
            MAZE_SHORTEST + int(span * (part + chance.random()) / PER_MAZE) for part in range(PER_MAZE)
        ]
        for puzzle in spread_over(swept, lengths, SEED + number):
            found[number] += 1
            yield puzzle, swept.plan(puzzle)
        if found.total() >= MAZES * PER_MAZE:
            return


def generated(settings: str, split: str) -> Iterator[Solved]:
    """The puzzles as they come, however hard. Only one that is proved unsolvable gives way to the next."""
    generator = PuzzleGenerator.parse(f"generate:check=false,split={split},{settings}")
    solved = filter(None, map(solve_exactly, generator.sample(2 * COUNT, SEED)))
    yield from tqdm(itertools.islice(solved, COUNT), settings, COUNT, leave=False)


def solve_exactly(puzzle: Puzzle) -> Solved | None:
    can_sweep = puzzle.board.rows <= 16
    labels = solve_batch(pack([puzzle]), effort=3 * 10**6 if can_sweep else None)
    plan = [MOVES[code] for code in labels.moves[0]]
    if labels.status[0] == LIMIT:
        plan = sweep(puzzle, progress=False).plan(puzzle)
    return (puzzle, plan) if plan else None


RECIPES: dict[str, Callable[[str], Iterator[Solved]]] = {
    "long": long,
    "anywhere": partial(generated, "walls=faces,goal=anywhere"),
    "walls": partial(generated, "walls=random,goal=anywhere,density=0.08..0.24"),
    "large": partial(generated, "size=24..32"),
    "maze": maze,
}
