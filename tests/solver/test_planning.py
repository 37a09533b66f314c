import math
import random

import numpy as np
import pytest
from naive import Game, random_puzzle

from ricochet_env import Board, Puzzle, PuzzleError, deal, deal_many, optimal_moves, solve
from ricochet_env.rules import MOVES, VARIANTS, Batch, pack
from ricochet_env.solver import SolverLimitError, action_values, action_values_batch, count_plans, solve_batch


def samples(seed, count):
    chance = random.Random(seed)
    return [random_puzzle(chance, 800) for _ in range(count)]


def test_action_values_match_brute_force():
    records = samples(0, 150)
    together = action_values_batch(pack(map(Puzzle.from_dict, records)))
    for data, values, legal, lower_bound in zip(records, *together, strict=True):
        game = Game(data)
        lengths = {move: game.shortest(state) for move, _, state in game.successors(game.start)}
        expected = {move: None if length is None else 1 + length for move, length in lengths.items()}
        assert {str(move): value for move, value in action_values(Puzzle.from_dict(data)).items()} == expected
        assert legal.tolist() == [str(move) in expected for move in MOVES]
        assert (
            values.tolist() == lower_bound.tolist() == [expected.get(str(move)) or math.inf for move in MOVES]
        )


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_best_action_values_are_the_optimal_moves(variant):
    for puzzle in deal_many(4, 5, variant):
        values = action_values(puzzle)
        assert values == {move: 1 + solve(puzzle.play(move)).length for move in puzzle.legal_moves()}
        assert [move for move in values if values[move] == solve(puzzle).length] == optimal_moves(puzzle)


def test_plans_are_counted_as_by_brute_force():
    counts = []
    for data in samples(1, 400):
        counts.append(Game(data).count_plans())
        assert (
            count_plans(Puzzle.from_dict(data))
            == count_plans(Puzzle.from_dict(data), timeout=60)
            == counts[-1]
        )
    assert {0, 1, 2} < set(counts) and max(counts) > 20


def test_a_count_can_outgrow_64_bits():
    """Two robots climb staircases of their own, in any order, and then one stops against the other."""
    side = 32
    red = [(step // 2, (step + 1) // 2) for step in range(41)]  # from (0, 0) to (20, 20)
    green = [(row, 2 + col) for row, col in red]
    joins = [((20, 20), (20, 21)), ((20, 21), (20, 22))]
    links = {frozenset(pair) for pair in [*zip(red, red[1:]), *zip(green, green[1:]), *joins]}  # noqa: B905, RUF007
    walls = [
        {"row": row, "col": col, "sides": name}
        for row, col in np.ndindex(side, side)
        for name, beyond in (("E", (row, col + 1)), ("S", (row + 1, col)))
        if frozenset([(row, col), beyond]) not in links
    ]
    data = {
        "board": {"rows": side, "cols": side, "walls": walls},
        "robots": {"red": [0, 0], "green": [0, 2]},
        "goal": {"robot": "red", "cell": [20, 21]},
    }
    assert count_plans(Puzzle.from_dict(data)) == Game(data).count_plans() > 2**64


def test_limits_are_never_taken_for_answers():
    board = Board.build(3, 3)
    won, lost = (
        Puzzle(board, {"red": (0, 0)}, ("red", (0, 0))),
        Puzzle(board, {"red": (0, 0)}, ("red", (1, 1))),
    )
    long = next(puzzle for puzzle in deal_many(20, 0) if solve(puzzle).length > 6)
    batch = pack([won, lost, long])
    assert np.array_equal(solve_batch(batch, 4).distance, [0, math.inf, math.nan], equal_nan=True)
    assert (count_plans(won), count_plans(lost)) == (1, 0)
    for call in action_values, count_plans:
        with pytest.raises(SolverLimitError):
            call(long, 4)
    with pytest.raises(SolverLimitError):
        count_plans(long, timeout=0)
    limited, exact = action_values_batch(batch, 4), action_values_batch(batch)
    assert np.array_equal(np.isnan(limited.values[2]), limited.legal[2])
    assert (limited.lower_bound[2] > 5).all() and (limited.lower_bound <= exact.values).all()


def test_effort_gives_the_same_values_in_any_company():
    batch = pack(deal_many(40, 0, "silver")).take(np.arange(40).repeat(2))  # Neighbours share an arena.
    forwards = action_values_batch(batch, effort=500)
    backwards = action_values_batch(batch.take(slice(None, None, -1)), effort=500, threads=2)
    assert 0 < np.isnan(forwards.values).sum() < forwards.legal.sum()
    for first, second in zip(forwards, backwards, strict=True):
        assert np.array_equal(first, second[::-1], equal_nan=True)
        assert np.array_equal(first[::2], first[1::2], equal_nan=True)


def test_empty_and_bad_batches():
    assert action_values_batch(pack([])).values.shape == (0, 20)
    with pytest.raises(PuzzleError, match="another board"):
        action_values_batch(Batch(pack([deal(0)]).grids, pack([deal(1)]).states))
