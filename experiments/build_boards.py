"""Choose the three boards of the track `one-board` from the census, and write their scored starts."""

import json

import numpy as np
from build_suites import VERSION, write
from reporting import RESULTS

from ricochet_env import Board, Puzzle, sweep
from ricochet_env.puzzles.splits import split_of

STARTS_PER_LENGTH = 40
POSITIONS = 656_239_500


def choose() -> dict[str, Puzzle]:
    """By mean length, among the coloured goals of `train` boards from which every position can be solved."""
    games = []
    for record in map(json.loads, (RESULTS / "census.jsonl").read_text().splitlines()[1:]):
        board = Board.from_faces(record["faces"])
        for target, counts in zip(board.targets, record["counts"], strict=True):
            if split_of(board) == "train" and target.color != "any" and sum(counts) == POSITIONS:
                games.append((np.average(range(len(counts)), weights=counts), len(counts) - 1, board, target))
    games.sort(key=lambda game: game[0])
    long = [game for game in games if game[1] > 20]
    chosen = {"easy": games[len(games) // 20], "medium": games[len(games) // 2], "long": long[len(long) // 2]}
    robots = {"red": (0, 0), "green": (0, 15), "blue": (15, 0), "yellow": (15, 15)}
    return {
        name: Puzzle(board, robots, (target.color, target[:2]))
        for name, (*_, board, target) in chosen.items()
    }


def main() -> None:
    for name, puzzle in choose().items():
        swept, suite = sweep(puzzle), f"board-{name}-v{VERSION}"
        counts = list(enumerate(swept.counts))[1:]
        starts = [
            start
            for length, count in counts
            for start in swept.sample(length, min(count, STARTS_PER_LENGTH), 1999_0003)
        ]
        labelled = []
        for index, place in enumerate(np.random.default_rng(0).permutation(len(starts))):
            plan = list(map(str, swept.plan(starts[place])))
            labelled.append(
                starts[place].replace(
                    metadata={"id": f"{suite}/{index}", "length": len(plan), "solution": plan}
                )
            )
        write(suite, labelled)
        print(suite, puzzle.board.faces, puzzle.goal, len(starts), swept.counts)


if __name__ == "__main__":
    main()
