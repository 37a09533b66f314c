"""The recipes of the hard suites. Each takes a split, and gives puzzles with a shortest plan."""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from census import Entry, entries_of, read_census, upright_boards
from tqdm import tqdm

from ricochet_env import Move, Puzzle, PuzzleGenerator, solve, sweep
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import MOVES, Symmetry, pack
from ricochet_env.solver import LIMIT, solve_batch
from ricochet_env.sweeps import Sweep

# Nobody picks this seed by chance, so that freshly generated test puzzles are not a suite's own.
SEED, LADDER_SEED = 1999_0003, 1999_1000
COUNT = 400
LONG_FEWEST, LONG_SHORTEST = 300, 17
MAZES, PER_MAZE, MAZE_SHORTEST, MAZE_LONGEST = 75, 4, 25, 80
PER_RUNG, LADDER_DEALT, LADDER_LONGEST = 50, 14, 20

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


def turned(swept: Sweep, puzzle: Puzzle, chance: random.Random) -> Solved:
    turn = Symmetry(int(4 * chance.random()))
    return turn.puzzle(puzzle), list(map(turn.move, swept.plan(puzzle)))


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
            yield turned(swept, puzzle, chance)


def ladder(split: str) -> Iterator[Solved]:
    """Equally many puzzles of each length: as they are dealt, and from sweeps where deals are too rare."""
    deals = open_puzzles(variant="classic", split=split)
    for length in tqdm(range(1, LADDER_DEALT + 1), "ladder", leave=False):
        for puzzle in deals.sample(PER_RUNG, LADDER_SEED + length, min_length=length, max_length=length):
            yield puzzle, solve(puzzle).moves
    for length, offers in top_rungs(split).items():
        in_turns = [solved for turn in itertools.zip_longest(*offers) for solved in turn if solved]
        if len(in_turns) < PER_RUNG:
            raise SystemExit(f"ladder: only {len(in_turns)} unlike positions of {length} moves")
        yield from in_turns[:PER_RUNG]


def top_rungs(split: str) -> dict[int, list[list[Solved]]]:
    """By length, what each target offers: each board's deepest, and every one that reaches the top."""
    census, chance, entries = read_census(), random.Random(f"ladder {split}"), []
    for faces in upright_boards(split):
        *others, deepest = sorted(entries_of(faces, census[faces]), key=lambda entry: entry.longest)
        entries += [deepest, *(entry for entry in others if entry.longest >= LADDER_LONGEST)]
    entries.sort(key=lambda _: chance.random())
    rungs = range(LADDER_DEALT + 1, LADDER_LONGEST + 1)
    # Twice a target's share, since some have too few positions that are unlike each other.
    wanted = {rung: 2 * PER_RUNG // sum(entry.longest >= rung for entry in entries) for rung in rungs}
    offers: dict[int, list[list[Solved]]] = {rung: [] for rung in rungs}
    for number, entry in enumerate(tqdm(entries, "ladder", leave=False)):
        swept = sweep(entry.puzzle(), progress=False)
        lengths = [rung for rung in rungs if rung <= entry.longest for _ in range(wanted[rung])]
        found = [turned(swept, each, chance) for each in spread_over(swept, lengths, LADDER_SEED + number)]
        for rung in rungs:
            offers[rung].append([(puzzle, plan) for puzzle, plan in found if len(plan) == rung])
    return offers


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
    "ladder": ladder,
}
