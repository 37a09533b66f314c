import json
import random
from pathlib import Path

import numpy as np
import pytest
from naive import Game, random_puzzle

from ricochet_env import Puzzle, deal_many, optimal_moves, solve, solve_many
from ricochet_env.rules import SYMMETRIES, VARIANTS, Board, Wall, pack
from ricochet_env.solver import DistanceTracker, solve_batch


def check(solution, length):
    assert solution.status == ("unsolvable" if length is None else "optimal")
    assert solution.length == length
    if length is not None:
        assert len(solution.moves) == solution.lower_bound == length
        assert solution.puzzle.play_all(solution.moves).solved


def test_cases_have_the_listed_lengths():
    cases = list(map(json.loads, (Path(__file__).parents[1] / "data/cases.jsonl").read_text().splitlines()))
    for case, solution in zip(cases, solve_many(map(Puzzle.from_dict, cases)), strict=True):
        check(solution, case["length"])


@pytest.mark.parametrize("seed", range(4))
def test_lengths_match_brute_force(seed):
    chance = random.Random(seed)
    for _ in range(250):
        data = random_puzzle(chance)
        check(solve(Puzzle.from_dict(data)), Game(data).shortest())


@pytest.mark.parametrize(
    ("goal", "must_turn", "length"),
    [
        (("red", (3, 1)), False, 2),
        (("any", (3, 1)), True, 2),
        (("blue", (3, 1)), False, None),
        (("blue", (0, 3)), False, 0),
        (("blue", (0, 3)), True, None),
    ],
)
def test_a_robot_may_be_walled_in(goal, must_turn, length):
    board = Board.build(4, 4, [Wall(0, 3, "SW"), Wall(3, 1, "E")])
    check(solve(Puzzle(board, {"red": (0, 0), "blue": (0, 3)}, goal, ("deflect", must_turn))), length)


def test_optimal_moves_match_brute_force():
    chance = random.Random(10)
    for _ in range(200):
        data = random_puzzle(chance, 1500)
        game = Game(data)
        length = game.shortest()
        expected = [
            move
            for move, _, state in game.successors(game.start)
            if length and game.shortest(state) == length - 1
        ]
        assert list(map(str, optimal_moves(Puzzle.from_dict(data)))) == expected


@pytest.mark.parametrize("variant", VARIANTS)
def test_symmetric_puzzles_have_one_length(variant):
    for solution in solve_many(deal_many(25, 0, variant)):
        for symmetry in SYMMETRIES:
            check(solve(symmetry.puzzle(solution.puzzle)), solution.length)


@pytest.mark.parametrize("variant", VARIANTS)
def test_optimal_moves_are_those_that_shorten_the_plan(variant):
    for solution in solve_many(deal_many(30, 1, variant)):
        puzzle, left = solution.puzzle, solution.length - 1
        assert optimal_moves(puzzle) == [
            m for m in puzzle.legal_moves() if solve(puzzle.play(m), left).length == left
        ]


def snake(side):
    """One robot on a staircase through the whole board: far longer than deepening goes."""
    path = []
    for band in range(0, side - 1, 3):
        columns = range(side - 1) if band % 2 == 0 else range(side - 2, -1, -1)
        for step, col in enumerate(columns):
            path += [(band + step % 2, col), (band + 1 - step % 2, col)]
        path += [(band + 2, path[-1][1])]
    links = {frozenset(pair) for pair in zip(path, path[1:], strict=False)}  # noqa: RUF007
    walls = [
        {"row": row, "col": col, "sides": name}
        for row in range(side)
        for col in range(side)
        for name, beyond in (("E", (row, col + 1)), ("S", (row + 1, col)))
        if frozenset([(row, col), beyond]) not in links
    ]
    return {
        "board": {"rows": side, "cols": side, "walls": walls},
        "robots": {"red": list(path[0]), "green": list(path[-1])},
        "goal": {"robot": "red", "cell": list(path[-3])},
    }


def test_a_plan_of_hundreds_of_moves():
    data = snake(18)
    length = Game(data).shortest()
    assert length > 150
    short = deal_many(3, 0)
    for solution, expected in zip(
        solve_many([Puzzle.from_dict(data), *short]), [length, *(solve(p).length for p in short)], strict=True
    ):
        check(solution, expected)
    assert optimal_moves(Puzzle.from_dict(data)) == [("red", "S")]
    assert solve(Puzzle.from_dict(data), max_length=length - 1).status == "limit"


@pytest.mark.parametrize("cap", [None, 5])
def test_the_tracker_gives_what_a_fresh_search_does(cap):
    chance = random.Random(2)
    puzzles = [Puzzle.from_dict(random_puzzle(chance)) for _ in range(40)]
    puzzles += [puzzle for variant in VARIANTS for puzzle in deal_many(6, 2, variant)]
    together, alone = DistanceTracker(len(puzzles), cap), DistanceTracker(1, cap)
    history = []
    for _ in range(12):
        labels = solve_batch(pack(puzzles), cap)
        expected = np.where(labels.status == 0, labels.length, -1)
        assert together.measure(pack(puzzles)).tolist() == expected.tolist()
        history.append(list(zip(puzzles, expected, strict=True)))
        puzzles = [
            p.play(chance.choice(p.legal_moves())) if p.legal_moves() and chance.random() < 0.9 else p
            for p in puzzles
        ]
    for episode in zip(*history, strict=True):
        for puzzle, length in episode:
            assert alone.measure(pack([puzzle]))[0] == length


@pytest.mark.parametrize("threads", [1, 3])
def test_the_tracker_is_exact_when_homes_are_scarce_and_outgrown(monkeypatch, threads):
    monkeypatch.setattr("ricochet_env.solver.homes._MOST_HOMES", 4)
    chance, puzzles = random.Random(3), deal_many(40, 3) + deal_many(20, 3, "full")
    tracker = DistanceTracker(len(puzzles), threads=threads)
    for step in range(10):
        expected = solve_batch(pack(puzzles)).length
        with monkeypatch.context() as short_slices:
            short_slices.setattr("ricochet_env.solver.searcher._SLICE_STEPS", 60)
            assert tracker.measure(pack(puzzles)).tolist() == expected.tolist()
        puzzles = [puzzle.play(chance.choice(puzzle.legal_moves())) for puzzle in puzzles]
        puzzles[step], puzzles[-step] = puzzles[-step], puzzles[step]
