import sys

import numpy as np
import pytest

from ricochet_agents import ScorerAgent, evaluate, load_agent
from ricochet_agents.players.heuristic import NO_ROUTE, estimate_moves, heuristic_scorer
from ricochet_agents.players.search import beam_search, beam_search_batch, decode_moves, play_greedily
from ricochet_env import Board, Puzzle, RicochetError, Rules, deal, deal_many, solve, solve_many
from ricochet_env.datasets import load_suite
from ricochet_env.rules import VARIANTS, Wall, pack
from ricochet_env.rules.play import landings
from ricochet_env.solver import solve_batch

EMPTY = Board.build(4, 4)
STUCK = Puzzle(
    Board.build(2, 2, [Wall(0, 0, "S"), Wall(0, 1, "S")]), {"red": (0, 0), "blue": (0, 1)}, ("red", (1, 1))
)
SOLVED = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (0, 0)))


def uniform(batch):
    return np.zeros((len(batch.states), 20), np.float32), np.zeros(len(batch.states), np.float32)


class Recording:
    def __init__(self, scorer):
        self.scorer, self.calls = scorer, []

    def __call__(self, batch):
        self.calls.append([state.tobytes() for state in batch.states])
        return self.scorer(batch)


def mixed_puzzles():
    return [STUCK, SOLVED, *(p for variant in VARIANTS for p in deal_many(6, 1, variant, split="val"))]


@pytest.mark.parametrize("width", [None, 1, 5])
def test_a_batch_plays_like_its_puzzles_alone_and_the_flags_are_true(width):
    def play(puzzles):
        if width is None:
            return play_greedily(heuristic_scorer, pack(puzzles), 12)
        return beam_search_batch(heuristic_scorer, pack(puzzles), width, 12)

    puzzles = mixed_puzzles()
    plans = play(puzzles)
    assert plans.moves.dtype == np.int8 and plans.moves.shape == (len(puzzles), 12)
    assert list(plans.solved[:2]) == [False, True] and (plans.moves[:2] == -1).all()
    for puzzle, codes, solved in zip(puzzles, *plans, strict=True):
        assert puzzle.play_all(decode_moves(codes)).solved == solved
        assert list(play([puzzle]).moves[0]) == list(codes)


def test_greedy_play_scores_one_state_per_move_and_does_not_peek_at_wins():
    scorer = Recording(uniform)
    puzzle = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (3, 0)))  # South wins at once, but east is scored first.
    moves = decode_moves(play_greedily(scorer, pack([puzzle])).moves[0])
    assert list(map(str, moves)) == ["red:E", "red:S", "red:W"]
    assert list(map(len, scorer.calls)) == [1, 1, 1]


def test_the_rule_against_repeats_can_be_turned_off_and_yields_when_it_must():
    puzzle = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (3, 0)))
    assert not play_greedily(uniform, pack([puzzle]), avoid_repeats=False).solved[0]
    unsolvable = puzzle.replace(goal=("red", (1, 1)))
    assert len(decode_moves(play_greedily(uniform, pack([unsolvable]), 9).moves[0])) == 9


def test_a_wide_enough_beam_is_exact_even_with_a_blind_scorer():
    puzzles = deal_many(15, 2, "mini", split="val") + deal_many(15, 3, "mini", split="val", must_turn=True)
    for puzzle in puzzles:
        assert len(beam_search(uniform, puzzle, 20_000)) == solve(puzzle).length
    assert beam_search(uniform, Puzzle(EMPTY, {"red": (0, 0)}, ("red", (1, 1))), 8) is None
    assert beam_search(uniform, SOLVED, 8) == []


def test_a_beam_scores_at_most_its_width_per_depth_and_no_state_twice():
    scorer = Recording(uniform)
    beam_search(scorer, deal_many(1, 5, split="val")[0], 7, max_moves=10)
    assert len(scorer.calls) <= 10 and max(map(len, scorer.calls)) == 7
    scored = [state for call in scorer.calls for state in call]
    assert len(set(scored)) == len(scored)


def test_the_estimated_distance_guides_the_beam():
    def distance_only(batch):
        return uniform(batch)[0], heuristic_scorer(batch)[1]

    batch = pack(deal_many(20, 4, "mini", split="val"))
    blind, guided = (beam_search_batch(distance_only, batch, 12, 6, weight).solved.sum() for weight in (0, 1))
    assert guided > blind


def test_a_scorer_that_gives_nan_still_plays_legal_moves():
    def broken(batch):
        return tuple(array + np.nan for array in uniform(batch))

    puzzle = deal_many(1, 0)[0]
    for beam in (None, 3):
        assert ScorerAgent(broken, beam=beam).plan(puzzle, 5)


def test_the_heuristic_counts_slides_blockers_and_turns():
    puzzles = [
        SOLVED,
        Puzzle(EMPTY, {"red": (0, 0)}, ("red", (3, 3))),
        Puzzle(EMPTY, {"red": (0, 0), "blue": (3, 3)}, ("red", (0, 2))),
        Puzzle(EMPTY, {"red": (0, 0)}, ("red", (0, 3)), Rules(must_turn=True)),
        Puzzle(EMPTY, {"red": (1, 1), "blue": (0, 1)}, ("any", (0, 3))),
        Puzzle(EMPTY, {"red": (0, 0)}, ("red", (1, 1))),
    ]
    assert list(estimate_moves(pack(puzzles))) == [0, 2, 2, 3, 1, NO_ROUTE]


@pytest.mark.parametrize("barriers", ["deflect", "stop"])
def test_the_heuristic_is_exact_for_a_lone_robot(barriers):
    dealt = deal_many(150, 0, "full", split="val", barriers=barriers)
    lone = [p.replace(robots={p.goal.robot: p.robots[p.goal.robot]}) for p in dealt if p.goal.robot != "any"]
    assert list(estimate_moves(pack(lone))) == [solution.length or NO_ROUTE for solution in solve_many(lone)]


def test_the_heuristic_gives_a_distribution_over_the_legal_moves():
    puzzles = mixed_puzzles()[1:]
    scores, _ = heuristic_scorer(pack(puzzles))
    np.testing.assert_array_equal(np.isfinite(scores), landings(pack(puzzles)) >= 0)
    agent = load_agent("heuristic")
    for puzzle in puzzles[1:]:
        probabilities = agent.probabilities(puzzle)
        assert list(probabilities) == puzzle.legal_moves()
        assert sum(probabilities.values()) == pytest.approx(1)
        assert agent.act(puzzle) == agent.plan(puzzle, 1)[0]
    with pytest.raises(RicochetError, match="no move"):
        agent.act(STUCK)


@pytest.mark.parametrize("name", ["heuristic", "pretrained"])
def test_scorer_agents_never_call_the_solver(name):
    def modules_called_by(agent):
        called = set()
        sys.setprofile(lambda frame, *_: called.add(frame.f_globals.get("__name__", "")))
        try:
            assert agent.plan(deal(0, split="val"))
        finally:
            sys.setprofile(None)
        return {
            module for module in called if module.startswith(("ricochet_env.solver", "ricochet_env.sweeps"))
        }

    assert modules_called_by(load_agent("optimal"))
    assert not modules_called_by(load_agent(name)) | modules_called_by(load_agent(name, beam=4))


def counting(scorer):
    calls = []

    def counted(batch):
        calls.append(batch.size)
        return scorer(batch)

    return counted, calls


def values_alone(batch):
    return heuristic_scorer(batch)[1]


def moves_alone(batch):
    return heuristic_scorer(batch)[0], np.zeros(batch.size)


@pytest.mark.parametrize("scorer", [heuristic_scorer, values_alone, moves_alone])
@pytest.mark.parametrize("search", [{"nodes": 1}, {"nodes": 7}, {"nodes": 150}, {"beam": 3}, {}])
def test_the_nodes_on_record_are_the_rows_that_the_scorer_got(scorer, search):
    puzzles, (counted, calls) = load_suite("long-val")[:4], counting(scorer)
    agent, spent = ScorerAgent(counted, **search), []
    for puzzle in puzzles:
        calls.clear()
        puzzle.play_all(agent.plan(puzzle))
        spent.append(sum(calls))
    assert max(spent) <= search.get("nodes", np.inf)
    result = evaluate(agent, puzzles, max_moves=40, timeout=0, regret_effort=0)
    assert [line["nodes"] for line in result.records()] == spent
    assert result["scorer"]["nodes"]["value"] == np.mean(spent)


def test_more_nodes_never_lengthen_a_plan_and_beat_a_beam_of_as_many():
    played = [
        evaluate("heuristic", "long-val", count=24, regret_effort=0, **search)
        for search in ({"nodes": 60}, {"nodes": 200}, {"beam": 10})
    ]
    few, many, beam = (
        [len(e.moves) if e.solved else 99 for e in each.episodes["heuristic"]] for each in played
    )
    assert all(np.less_equal(many, few)) and sum(many) < sum(few)
    assert sum(many) < sum(beam) and played[2]["heuristic"]["nodes"]["value"] >= 200


def test_puzzles_are_searched_in_batches():
    counted, calls = counting(heuristic_scorer)
    evaluate(ScorerAgent(counted, nodes=30), "long-val", count=40, regret_effort=0)
    assert max(calls) == 40 and len(calls) < 40


def test_blind_search_is_breadth_first():
    found = evaluate("blind", variant="mini", split="val", count=60, nodes=3000)
    assert found["blind"]["optimal"]["value"] == 1 and "3,000 nodes" in found.to_text()
    short = evaluate("blind", variant="mini", split="val", count=60, nodes=20)["blind"]
    assert 0 < short["optimal"]["value"] == short["solved"]["value"] < 1


def test_exact_values_alone_play_optimally_within_a_budget():
    agent = ScorerAgent(lambda batch: solve_batch(batch).distance, nodes=200)
    assert evaluate(agent, variant="mini", split="val", count=30)["scorer"]["optimal"]["value"] == 1


def test_a_beam_and_nodes_are_refused_together():
    with pytest.raises(RicochetError, match="beam and nodes"):
        load_agent("heuristic", beam=2, nodes=10)
