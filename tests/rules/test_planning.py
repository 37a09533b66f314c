import random

import numpy as np
import pytest
from naive import Game, random_puzzle

from ricochet_env import Puzzle, PuzzleError, deal_many
from ricochet_env.rules import MOVES, SYMMETRIES, Batch, children, pack, position_keys, puzzle_keys, unpack
from ricochet_env.rules.play import landings

CHANCE = random.Random(3)
RECORDS = [random_puzzle(CHANCE, 10**6) for _ in range(120)]
STARTS = list(map(Puzzle.from_dict, RECORDS))
# After a move, some robots have used an axis.
PUZZLES = [*STARTS, *(p.play(move) for p in STARTS for move in p.legal_moves()[:2]), *deal_many(5, 0, "full")]


def test_children_follow_the_naive_rules():
    after, parents, moves = children(pack(STARTS))
    found = []
    for state, parent, code in zip(after.states, parents, moves, strict=True):
        child, move = unpack(state, STARTS[parent].board), MOVES[code]
        assert child == STARTS[parent].play(move)
        found.append((parent, str(move), child.robots[move.robot]))
    games = enumerate(map(Game, RECORDS))
    assert found == [
        (row, move, cell) for row, game in games for move, cell, _ in game.successors(game.start)
    ]


def test_keys_are_equal_just_when_puzzles_are():
    first = next(puzzle for puzzle in STARTS if len(puzzle.robots) > 1 and puzzle.goal.robot != "any")
    twins = [
        first.replace(rules=(barriers, must_turn), goal=(robot, cell))
        for barriers in ("stop", "deflect")
        for must_turn in (False, True)
        for robot in (*first.robots, "any")
        for cell in ((0, 0), (0, 1))
    ]
    puzzles = PUZZLES + twins
    keys = puzzle_keys(pack(puzzles))
    assert len(set(keys)) == len(set(puzzles)) == len(set(zip(keys, puzzles, strict=True)))
    assert keys[::7] == [puzzle_keys(pack([puzzle]))[0] for puzzle in puzzles[::7]]


def test_a_search_by_position_keys_finds_the_naive_positions():
    chance = random.Random(4)
    for data in (random_puzzle(chance, 500) for _ in range(40)):
        game, layer, seen = Game(data), pack([Puzzle.from_dict(data)]), []
        positions, frontier = set(), {game.start}
        while layer.size:
            assert layer.size == len(frontier)
            seen, positions = [*seen, *position_keys(layer.states)], positions | frontier
            frontier = {child for state in frontier for *_, child in game.successors(state)} - positions
            layer = children(layer).batch
            keys, firsts = np.unique(position_keys(layer.states), return_index=True)
            layer = layer.take(firsts[~np.isin(keys, seen)])
        assert not frontier


@pytest.mark.parametrize("symmetry", SYMMETRIES, ids=str)
def test_a_symmetry_of_a_batch_is_that_of_each_puzzle(symmetry):
    batch = pack(PUZZLES)
    image = symmetry.batch(batch)
    expected = pack(map(symmetry.puzzle, PUZZLES))
    assert [array.tobytes() for array in image] == [array.tobytes() for array in expected]
    assert np.array_equal(landings(image)[:, symmetry.codes] >= 0, landings(batch) >= 0)
    assert symmetry.inverse.batch(image).states.tobytes() == batch.states.tobytes()


@pytest.mark.parametrize("call", [children, puzzle_keys, SYMMETRIES[5].batch])
def test_empty_batches_pass_and_bad_ones_do_not(call):
    call(pack([]))
    grids, states = pack(STARTS)
    for bad in Batch(grids[:5], states), STARTS:
        with pytest.raises(PuzzleError, match="batch"):
            call(bad)
