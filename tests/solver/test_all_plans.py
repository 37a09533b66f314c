"""All shortest plans, against a brute force that shares no code with the package."""

import itertools
import random

import numpy as np
import pytest
from naive import MIRROR, Game, ahead, random_puzzle

from ricochet_env import Puzzle, RicochetError, count_plans, deal_many, optimal_plans, solve
from ricochet_env.rules import VARIANTS, pack
from ricochet_env.solver import SolverLimitError, fewest_robots, plan_facts

FACTS = ("stops", "slides", "blocks")


def all_plans(game):
    """Each as a list of (state, move)."""
    ways, seen = {game.start: [[]]}, {game.start}
    while ways and not any(map(game.is_won, ways)):
        earlier, ways = ways, {}
        for state, plans in earlier.items():
            for move, _, child in game.successors(state):
                if child not in seen:
                    ways.setdefault(child, []).append((plans, (state, move)))
        seen |= set(ways)
    return [plan for state, links in ways.items() if game.is_won(state) for plan in unfolded(links)]


def unfolded(links):
    for link in links:
        yield from ([*plan, link[1]] for plan in unfolded(link[0])) if link else [[]]


def facts_of(game, plan):
    """A set of (fact, robot, row, col)."""
    facts = set()
    for state, move in plan:
        name, direction = move.split(":")
        robot, cells = game.names.index(name), [cell for cell, _ in state]
        path = [cells[robot]]
        while game.is_open(path[-1], direction):
            cell = ahead(path[-1], direction)
            if cell in cells and cell != path[0]:
                facts.add(("blocks", cells.index(cell), *cell))
                break
            if cell in game.barriers and game.barriers[cell]["color"] != name:
                if game.stop:
                    break
                direction = MIRROR[game.barriers[cell]["slant"]][direction]
            path.append(cell)
        facts |= {("stops", robot, *path[-1]), *(("slides", robot, *cell) for cell in path[1:-1])}
    return facts


def found(facts, row, which):
    cells = {fact: np.argwhere(getattr(getattr(facts, fact), which)[row]).tolist() for fact in FACTS}
    return {(fact, *place) for fact in FACTS for place in cells[fact]}


def test_plans_and_their_facts_match_brute_force():
    chance, differing = random.Random(2), set()
    records = [random_puzzle(chance, 800) for _ in range(400)]
    facts = plan_facts(pack(map(Puzzle.from_dict, records)))
    for row, data in enumerate(records):
        game = Game(data)
        plans = all_plans(game)
        names = [[move for _, move in plan] for plan in plans]
        assert sorted(list(map(str, plan)) for plan in optimal_plans(Puzzle.from_dict(data))) == sorted(names)
        each = [facts_of(game, plan) for plan in plans] or [set()]
        some, every = set.union(*each), set.intersection(*each)
        assert (found(facts, row, "some"), found(facts, row, "every")) == (some, every)
        teams = {len({move.split(":")[0] for move in plan}) for plan in names}
        assert facts.length[row] == (len(plans[0]) if plans else -1)
        assert facts.fewest_robots[row] == min(teams, default=-1)
        differing |= {fact for fact, *_ in some - every} | ({"robots"} if len(teams) > 1 else set())
    assert differing == {*FACTS, "robots"} and {-1, 0, 1, 2, 3} <= set(facts.fewest_robots)


@pytest.mark.parametrize("variant", VARIANTS)
def test_dealt_puzzles(variant):
    puzzles = deal_many(15, 1, variant)
    for puzzle, fewest in zip(puzzles, fewest_robots(pack(puzzles)), strict=True):
        plans, length = list(optimal_plans(puzzle)), solve(puzzle).length
        assert len(set(map(tuple, plans))) == len(plans) == count_plans(puzzle)
        assert plans == sorted(plans, key=lambda plan: [move.code for move in plan])
        assert all(len(plan) == length and puzzle.play_all(plan).solved for plan in plans[:50])
        assert fewest == min(len({move.robot for move in plan}) for plan in plans)


def test_a_limit_is_never_taken_for_an_answer():
    puzzles = deal_many(60, 0)
    batch = pack(puzzles)
    exact, limited = plan_facts(batch), plan_facts(batch, effort=200)
    known = limited.length != -2
    assert 0 < known.sum() < 60
    for fact, which in itertools.product(FACTS, ("some", "every")):
        cells, true = (getattr(getattr(facts, fact), which) for facts in (limited, exact))
        assert (cells[known] == true[known]).all() and not cells[~known].any()
    fewest = fewest_robots(batch, exact.length, effort=30)
    assert (fewest == -2).any() and ((fewest == -2) | (fewest == exact.fewest_robots)).all()
    backwards = plan_facts(batch.take(slice(None, None, -1)), effort=200, threads=2)
    assert backwards.length[::-1].tolist() == limited.length.tolist()
    with pytest.raises(SolverLimitError):
        optimal_plans(puzzles[known.argmin()], effort=200)


def test_empty_batches_and_bad_lengths():
    assert plan_facts(pack([])).stops.some.shape == (0, 0, 0, 0)
    with pytest.raises(RicochetError, match="lengths: expected 2 integers"):
        fewest_robots(pack(deal_many(2, 0)), [3.0, 4.0])
