import importlib
import random
import statistics
from pathlib import Path

import numpy as np
import pytest

from ricochet_agents.players.bidding import BeamPlayer
from ricochet_env import Board, Puzzle, RicochetError, deal, deal_many, solve
from ricochet_env.rules import Wall
from ricochet_env.table import STRENGTHS, Idea, Seat, Settings, SolverBot, Table, play_match, shortest_plan
from ricochet_env.table.game import reached_goal
from ricochet_env.table.seats import run_bidding

CORNER = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (2, 2)))
SHORT, LONG = ["red:E", "red:S"], ["red:E", "red:W", "red:E", "red:S"]


class Scripted:
    def __init__(self, *ideas):
        self.ideas = ideas

    def think(self, puzzle, rng):
        return (Idea(*idea) for idea in self.ideas)


def clueless(batch):
    return np.zeros((len(batch.states), 20), np.float32), np.zeros(len(batch.states), np.float32)


def test_a_bot_thinks_longer_about_longer_puzzles_and_less_when_stronger():
    by_length = {solve(puzzle).length: puzzle for puzzle in deal_many(60, seed=0)}
    rng = np.random.default_rng(0)

    def typical(bot, length):
        return statistics.median(next(bot.think(by_length[length], rng)).seconds for _ in range(200))

    seconds = np.array([[typical(bot, length) for length in (3, 6, 9)] for bot in STRENGTHS.values()])
    assert (np.diff(seconds, axis=1) > 0).all() and (np.diff(seconds, axis=0) < 0).all()


def test_a_seat_bids_its_best_plan_so_far():
    seats = [Seat(Scripted((5, None), (10, LONG), (20, LONG), (30, SHORT)), 0)]
    table = Table.start(CORNER, seed=0)
    assert [run_bidding(table, seats, until).bid_of(0) for until in (9, 10, 29, 30, 9)] == [
        None,
        4,
        4,
        2,
        None,
    ]


def test_an_idea_after_the_hourglass_is_too_late():
    assert play_match([Scripted((1, LONG)), Scripted((60.9, SHORT))], CORNER).winners == (1,)
    assert play_match([Scripted((1, LONG)), Scripted((61, SHORT))], CORNER).winners == (0,)


def test_a_wrong_plan_fails_its_demonstration():
    assert play_match([Scripted((1, ["red:N"])), Scripted((2, LONG))], CORNER).winners == (1,)


def test_equal_bots_win_equally_often_from_each_seat():
    bot = SolverBot(1, 1.2, spread=0)
    wins = sum(play_match([bot, bot], CORNER, seed=seed).winners == (0,) for seed in range(400))
    assert abs(wins - 200) < 33  # Binomial, p = 0.001.


def test_matches_are_seeded_and_the_stronger_bot_wins():
    players = [STRENGTHS["novice"], STRENGTHS["master"]]
    table = play_match(players, deal(1, "full"), seed=1)
    assert table.winners == (1,) and table == play_match(players, deal(1, "full"), seed=1)
    with pytest.raises(RicochetError, match="players"):
        play_match(players, CORNER, Settings(3))


def test_leaving_and_coming_back_is_solved_exactly():
    lengths = set()
    for seed in range(150):
        rng = random.Random(seed)
        walls = [Wall(rng.randrange(4), rng.randrange(4), rng.choice("ES")) for _ in range(3)]
        red, blue = (divmod(cell, 4) for cell in rng.sample(range(16), 2))
        puzzle = Puzzle(
            Board.build(4, 4, walls), {"red": red, "blue": blue}, (rng.choice(["red", "any"]), red)
        )
        plan = shortest_plan(puzzle)
        assert (plan and len(plan)) == breadth_first_return(puzzle)
        assert plan is None or reached_goal(puzzle.play_all(plan), plan[-1])
        lengths.add(plan and len(plan))
    assert {None, 2, 3, 4} <= lengths


def breadth_first_return(puzzle):
    frontier, seen, length = {puzzle}, set(), 0
    while frontier:
        seen |= frontier
        length += 1
        steps = [(state.play(move), move) for state in frontier for move in state.legal_moves()]
        if any(reached_goal(*step) for step in steps):
            return length
        frontier = {state for state, _ in steps} - seen
    return None


def test_the_beam_player_finds_ever_shorter_plans_and_pays_for_each_state():
    improved = 0
    for puzzle in deal_many(8, seed=0, variant="mini"):
        scored = []

        def scorer(batch, scored=scored):
            scored.append(len(batch.states))
            return clueless(batch)

        ideas = list(BeamPlayer(scorer, beam=100, states_per_second=4).think(puzzle, None))
        plans = [idea.plan for idea in ideas if idea.plan]
        assert all(puzzle.play_all(plan).solved for plan in plans)
        assert [len(plan) for plan in plans] == sorted({len(plan) for plan in plans}, reverse=True)
        assert ideas[-1].seconds == sum(scored) / 4 and max(scored) <= 100
        improved += len(plans) > 1
    assert improved


def test_the_beam_player_leaves_and_comes_back():
    home = CORNER.replace(goal=("red", (0, 0)))
    assert len(play_match([BeamPlayer(clueless)], home, Settings(1, must_turn=False)).shown) == 2


def test_the_tournament_counts_wins_from_both_seats(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    tournament = importlib.import_module("tournament")
    wins = tournament.round_robin({"master": STRENGTHS["master"], "mute": Scripted()}, matches=4, seed=0)
    assert wins == {("master", "mute"): [True] * 4, ("mute", "master"): [False] * 4}
    assert "| master | 100 |  | 100 |" in tournament.win_table(wins)
