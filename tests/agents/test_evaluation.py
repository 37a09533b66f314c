import json
import math
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from ricochet_agents import Agent, ScorerAgent, evaluate, load_agent, load_episodes, load_summary
from ricochet_agents.evaluation import exam
from ricochet_agents.players.heuristic import heuristic_scorer
from ricochet_env import (
    Board,
    Puzzle,
    RicochetError,
    action_values,
    deal,
    deal_many,
    optimal_plans,
    save,
    solve,
    sweep,
)
from ricochet_env.cli import main
from ricochet_env.datasets import label, load_suite

DATA = Path(__file__).parents[1] / "data"
EMPTY = Board.build(4, 4)
ONE_MOVE = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (0, 3)))
TWO_MOVES = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (3, 3)))
ONE_MOVE_SOUTH = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (3, 0)))
WITH_HELPER = Puzzle(EMPTY, {"red": (0, 0), "blue": (3, 3)}, ("red", (0, 2)))
UNSOLVABLE = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (1, 1)))
SOLVED = Puzzle(EMPTY, {"red": (0, 0)}, ("red", (0, 0)))


def clockwise(puzzle):
    return ["red:E", "red:S", "red:W", "red:N"]


def values(entry):
    return [entry[score]["value"] for score in ("solved", "optimal", "extra_moves")]


def test_scores_breakdowns_and_differences_on_a_worked_example():
    puzzles = [ONE_MOVE, TWO_MOVES, ONE_MOVE_SOUTH, WITH_HELPER, UNSOLVABLE]
    result = evaluate(["optimal", clockwise], puzzles)
    assert values(result["optimal"]) == [1, 1, 0]
    scores = result["clockwise"]
    assert values(scores) == [3 / 4, 2 / 4, 2 / 3]
    assert [(g["length"], g["puzzles"], *values(g)) for g in scores["by_length"]] == [
        (1, 2, 1, 0.5, 1),
        (2, 2, 0.5, 0.5, 0),
    ]
    assert [(g["robots"], *values(g)) for g in scores["by_robots"]] == [(1, 1, 2 / 3, 2 / 3), (2, 0, 0, None)]
    (pair,) = result.summary["differences"]
    assert (pair["first"], pair["second"], *values(pair)) == ("optimal", "clockwise", 1 / 4, 2 / 4, -2 / 3)
    assert (pair["optimal"]["wins"], pair["optimal"]["losses"]) == (2, 0)
    assert result.worst("clockwise") == [3, 2] and result.worst("optimal") == []
    assert "Unsolvable, and left out of the shares: 1" in str(result)


def test_a_solved_start_the_move_limit_and_an_unknown_optimum(monkeypatch):
    result = evaluate(["optimal", clockwise], [SOLVED, TWO_MOVES], max_moves=1)
    assert [[episode.solved for episode in played] for played in result.episodes.values()] == [
        [True, False]
    ] * 2
    assert result.summary["beyond_max_moves"] == 1
    monkeypatch.setattr(exam, "solve", lambda puzzle, timeout: solve(puzzle, max_length=1))
    unknown = evaluate("optimal", [TWO_MOVES, WITH_HELPER])
    assert unknown.summary["optimum_unknown"] == 2 and values(unknown["optimal"]) == [1, None, None]
    assert "unknown optimum" in unknown.to_text()


@pytest.mark.parametrize(
    ("player", "message"),
    [
        (lambda puzzle: 1 / 0, "ZeroDivisionError"),
        (lambda puzzle: sys.exit(1), "SystemExit"),
        (lambda puzzle: "red:N", "red:N is illegal"),
        (lambda puzzle: 99, "action"),
        (lambda puzzle: {"robot": "red"}, "expected robot:direction"),
    ],
)
def test_a_faulty_agent_loses_that_puzzle_only(player, message, caplog):
    result = evaluate(lambda p: (player if p == TWO_MOVES else clockwise)(p), [TWO_MOVES, ONE_MOVE])
    lost, won = result.episodes["<lambda>"]
    assert not lost.solved and message in lost.error and message in caplog.text
    assert won.solved and result["<lambda>"]["errors"] == 1


def test_a_scorer_that_raises_loses_only_the_puzzle_that_causes_it():
    def scorer(batch):
        if (batch.states["goal"] == 15).any():
            raise RuntimeError("not this one")
        return heuristic_scorer(batch)

    episodes = evaluate(ScorerAgent(scorer), [ONE_MOVE, SOLVED, TWO_MOVES, WITH_HELPER]).episodes["scorer"]
    assert [episode.solved for episode in episodes] == [True, True, False, True]


def test_no_agent_sees_a_label():
    seen = []

    class Spy(Agent):
        def warm_up(self, puzzle):
            seen.append(puzzle)

        def moves(self, puzzle, max_moves):
            seen.append(puzzle)
            return []

    result = evaluate([Spy(), seen.append], "classic", count=3)
    assert len(seen) == 7 and not any(puzzle.metadata for puzzle in seen)
    assert all("solution" in puzzle.metadata for puzzle in result.puzzles)


def test_a_length_in_a_file_is_not_believed(tmp_path):
    save([TWO_MOVES.replace(metadata={"length": 1, "solution": ["red:E"]})], tmp_path / "own.jsonl")
    assert values(evaluate(clockwise, tmp_path / "own.jsonl")["clockwise"]) == [1, 1, 0]


def test_sources_of_puzzles(tmp_path):
    assert evaluate("optimal", count=5).puzzles == load_suite("classic")[:5]
    assert evaluate("optimal", variant="mini", count=5, seed=2).puzzles == deal_many(
        5, 2, "mini", split="test"
    )
    label(tmp_path, 5, variant="mini", states="near")
    result = evaluate("optimal", tmp_path)
    assert result.puzzles == deal_many(5, 0, "mini", split="train") and values(result["optimal"]) == [1, 1, 0]


def test_every_form_of_answer():
    class Player:
        def act(self, puzzle):
            return solve(puzzle).moves[0]

    class Subclass(Player, Agent):
        pass

    agents = {
        "move": Player().act,
        "text": lambda puzzle: str(Player().act(puzzle)),
        "action": lambda puzzle: puzzle.actions.index(Player().act(puzzle)),
        "plan": lambda puzzle: solve(puzzle).moves,
        "object": Player(),
        "class": Player,
        "subclass": Subclass(),
    }
    result = evaluate(agents, [WITH_HELPER, TWO_MOVES])
    assert {name: values(result[name]) for name in agents} == {name: [1, 1, 0] for name in agents}
    assert str(load_agent(clockwise).act(TWO_MOVES)) == "red:E"


def test_random_follows_the_seed_and_search_options_reach_the_agent():
    def moves(seed):
        return [episode.moves for episode in evaluate("random", [UNSOLVABLE], seed=seed).episodes["random"]]

    assert moves(1) == moves(1) != moves(2)
    dealt = {"split": "val", "count": 60}
    plain = evaluate("heuristic", **dealt, avoid_repeats=False)["heuristic"]
    result = evaluate(["heuristic", load_agent("heuristic", beam=8)], **dealt)
    assert plain["solved"]["value"] < result["heuristic"]["solved"]["value"]
    assert result["heuristic"]["optimal"]["value"] < result["heuristic #2"]["optimal"]["value"]


def test_the_command_with_a_users_module_and_without_torch(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def play(puzzle):\n    print('thinking')\n    return puzzle.legal_moves()[0]\n"
    )
    script = "import sys; sys.modules['torch'] = None; from ricochet_env.cli import main; sys.exit(main())"
    agents = ["random", "heuristic", "optimal", "mine:play", "mine.py:play"]
    options = ["--puzzles", "mini", "--count", "4", "--beam", "2", "--json", "--episodes", "e.jsonl"]
    run = subprocess.run(
        [sys.executable, "-P", "-c", script, "evaluate", *agents, *options, "--report", "r.html"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert [(agent["agent"], agent["errors"]) for agent in json.loads(run.stdout)["agents"]] == [
        (name, 0) for name in agents
    ]
    lines = load_episodes(tmp_path / "e.jsonl")
    assert [(line["agent"], line["index"]) for line in lines] == [(a, i) for a in agents for i in range(4)]
    puzzles = load_suite("mini")
    assert all(puzzles[line["index"]].play_all(line["moves"]).solved == line["solved"] for line in lines)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["clever"], "not one of random"),
        (["no_such_module:play"], "cannot be loaded"),
        (["json:no_such_function"], "cannot be loaded"),
        (["math:pi"], "expected a name, a function"),
        (["model.zip"], "pass my_agent:model"),
        (["model"], "holds pickles"),
        (["random", "--beam", "0"], "beam"),
        (["random", "--count", "0"], "count"),
        (["random", "--timeout", "-1"], "timeout"),
        (["random", "--puzzles", "nowhere"], "no such file"),
        (["random", "--puzzles", "empty"], "not a folder made by"),
        (["random", "--puzzles", "mini", "--variant", "full"], "cannot go with puzzles"),
        (["random", "--report", "missing/r.html"], "--report"),
        (["random", "--puzzles", "own.jsonl", "--episodes", "own.jsonl"], "would overwrite the input"),
    ],
)
def test_mistakes_get_one_message(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "model.zip").write_bytes(b"PK")
    (tmp_path / "empty").mkdir()
    save([ONE_MOVE], "own.jsonl")
    assert main(["evaluate", *words]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err


def test_the_first_formats_still_open_and_newer_ones_are_refused(tmp_path):
    summary, episodes = load_summary(DATA / "evaluation-v1.json"), load_episodes(DATA / "episodes-v1.jsonl")
    today = evaluate(["heuristic", "optimal"], "mini-v1", count=2)
    assert summary.keys() <= today.summary.keys() and summary["agents"][1].keys() <= today["optimal"].keys()
    assert values(summary["agents"][1]) == values(today["optimal"])
    assert len(episodes) == 4 and episodes[0].keys() <= next(today.records()).keys()
    today.save_summary(tmp_path / "today.json")
    assert load_summary(tmp_path / "today.json") == today.summary
    for read, record in ((load_summary, summary), (load_episodes, episodes[0])):
        (tmp_path / "new").write_text(json.dumps(record | {"format_version": 9}))
        with pytest.raises(RicochetError, match="newer release"):
            read(tmp_path / "new")


def test_a_checkpoint_by_its_path(tmp_path):
    from ricochet_agents.checkpoints import save_checkpoint
    from ricochet_agents.network.building import build_network

    save_checkpoint(tmp_path / "run", build_network("routes"))
    result = evaluate(tmp_path / "run", [ONE_MOVE, TWO_MOVES], beam=8)
    assert values(result[str(tmp_path / "run")]) == [1, 1, 0]  # The beam holds every state of these puzzles.
    with pytest.raises(RicochetError, match="not a checkpoint"):
        load_agent(tmp_path)


def test_a_player_hears_when_an_episode_starts():
    heard = []

    def function(puzzle, episode_start):
        heard.append(episode_start)
        return solve(puzzle).moves[0]

    class Player:
        starts = False

        def reset(self):
            self.starts = True

        def act(self, puzzle):
            starts, self.starts = self.starts, False
            return function(puzzle, starts)

    class Subclass(Player, Agent):
        pass

    evaluate([function, Player, Subclass()], [TWO_MOVES, TWO_MOVES])
    assert heard == [True, False] * 6
    agent = load_agent(function)
    agent.act(TWO_MOVES.play(agent.act(TWO_MOVES)))
    agent.act(TWO_MOVES)
    assert heard[12:] == [True, False, True]


def test_a_function_that_gives_logits_has_the_rule_against_repeats_and_every_table_says_so():
    agents = {"mine": lambda puzzle: np.array([3.0, 1, 0, 2]), "<b>": clockwise}
    result = evaluate(agents, [TWO_MOVES])
    assert values(result["mine"]) == [1, 1, 0]
    assert result.to_text().count("mine (no repeats)") == result.to_text().count("<b>") == 4
    assert result._repr_html_().count("<table>") == result._repr_html_().count("&lt;b&gt;") == 2
    repeating = evaluate(agents, [TWO_MOVES], avoid_repeats=False)
    assert values(repeating["mine"])[0] == 0 and repeating.to_text().count("mine (may repeat)") == 4


def test_regrets_agree_with_the_action_values():
    result = evaluate(["random", "heuristic"], "mini", count=12, max_moves=8)
    for name, episodes in result.episodes.items():
        per_move = []
        for index, (puzzle, episode) in enumerate(zip(result.puzzles, episodes, strict=True)):
            expected = []
            for move in episode.moves:
                expected.append(action_values(puzzle)[move] - solve(puzzle).length)
                puzzle = puzzle.play(move)
            assert result.regrets(name, index) == expected and result.total_regrets[name][index] == sum(
                expected
            )
            per_move.append(np.mean(expected))
        assert result[name]["regret"]["value"] == pytest.approx(np.mean(per_move))
    assert result["random"]["regret"]["value"] > 0.5


def test_a_dead_end_and_an_unknown_regret_are_counted_apart_and_stay_valid_json(tmp_path):
    def refuse(constant):
        raise AssertionError(constant)

    # From the middle, the robot can reach the middle of a side only with its first move.
    trap = Puzzle(Board.build(3, 3), {"red": (1, 1)}, ("red", (0, 1)), metadata={"id": float("nan")})
    result = evaluate({"a": lambda puzzle: ["red:E", "red:S"]}, [trap, ONE_MOVE_SOUTH, UNSOLVABLE])
    assert [result.regrets("a", index) for index in range(3)] == [[math.inf, 0], [2, 0], [None, None]]
    assert (result["a"]["dead_ends"], result["a"]["regret_unknown"]) == (1, 0)
    assert result["a"]["regret"]["value"] == pytest.approx(((40 + 40 - 1) / 40 + 2 / 2) / 2)
    result.save_episodes(tmp_path / "e.jsonl", regrets=True)
    result.save_summary(tmp_path / "s.json")
    lines = [
        json.loads(line, parse_constant=refuse) for line in (tmp_path / "e.jsonl").read_text().splitlines()
    ]
    assert [(line["regret"], line["dead_end"], line["regrets"]) for line in lines[:2]] == [
        (None, True, [None, 0]),
        (2, False, [2, 0]),
    ]
    assert json.loads((tmp_path / "s.json").read_text(), parse_constant=refuse) == result.summary
    assert (
        evaluate({"a": lambda puzzle: ["red:E"]}, [ONE_MOVE_SOUTH], regret_effort=0)["a"]["regret_unknown"]
        == 1
    )


def test_the_long_pool_is_not_solved_again(monkeypatch, tmp_path):
    monkeypatch.setattr(exam, "solve", None)
    result = evaluate("random", "long-train", count=2, min_length=14, max_moves=2, regret_effort=0)
    assert [optimum.length for optimum in result.optima] == [p.metadata["length"] for p in result.puzzles]
    assert result["random"]["by_length"][0]["length"] >= 14 and result["random"]["by_robots"] == []
    result.save_report(tmp_path / "r.html")
    assert "No solution is stored" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "words",
    [
        "keen.py:play --report keen.py",
        "keen:play --episodes link",
        "run --report run/checkpoint.json",
        "run/weights.safetensors --episodes run/config.json",
        "random --group seeds run --episodes run/training.safetensors",
        "random --puzzles levels --episodes levels/own.jsonl",
        "random --puzzles sweep:levels/own.jsonl --episodes levels/own.jsonl",
    ],
)
def test_no_input_is_overwritten(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "keen", raising=False)
    Path("keen.py").write_text("def play(puzzle):\n    return 'red:E'\n")
    Path("link").symlink_to("keen.py")
    shutil.copytree(DATA / "run-v1", "run")
    Path("levels").mkdir()
    save([ONE_MOVE], "levels/own.jsonl")
    target = Path(words.split()[-1])
    before = target.read_bytes()
    assert main(["evaluate", *words.split(), "--count", "1"]) == 2
    assert "would overwrite" in capsys.readouterr().err and target.read_bytes() == before


def test_an_earlier_result_may_be_overwritten(tmp_path):
    for name in "e.jsonl", "r.html":
        (tmp_path / name).write_text("old")
    outputs = ["--episodes", str(tmp_path / "e.jsonl"), "--regrets", "--report", str(tmp_path / "r.html")]
    assert not main(["evaluate", "optimal", "--count", "1", *outputs])
    assert set(load_episodes(tmp_path / "e.jsonl")[0]["regrets"]) == {0}


def test_the_command_prints_one_table_that_fits_a_terminal(capsys):
    names = ["runs/2026/first/agent", "runs/2026/second/agent", "x" * 40 + "a" * 30, "y" * 40 + "a" * 30]
    agents = dict.fromkeys(names, "heuristic") | {"runs/2026/mine": ["random", "heuristic"]}
    lines = str(evaluate(agents, "mini", count=30)).splitlines()
    assert max(map(len, lines)) <= 100
    shown = [line.split()[0] for line in lines if "[" in line]
    assert (
        shown[:5] == ["mine", "random", "heuristic", "first/agent", "second/agent"]
        and len(set(shown[3:])) == 4
    )
    assert any(line.startswith("No repeats: first/agent, second/agent") for line in lines)

    for flags, tables in ([], 1), (["--details"], 4):
        assert not main(["evaluate", "heuristic", "random", "--puzzles", "mini", "--count", "9", *flags])
        assert capsys.readouterr().out.count("optimal %") == tables


def test_the_breakdown_by_robots_takes_the_best_of_all_shortest_plans():
    puzzles = deal_many(60, 0, split="val")
    fewest = [min(len({move.robot for move in plan}) for plan in optimal_plans(each)) for each in puzzles]
    result = evaluate("optimal", puzzles)
    assert {group["robots"]: group["puzzles"] for group in result["optimal"]["by_robots"]} == Counter(fewest)
    assert fewest != [len({move.robot for move in optimum.moves}) for optimum in result.optima]
    assert result.summary["robots_unknown"] == 0

    hurried = evaluate("optimal", "long-val", count=3, regret_effort=100)
    counted = sum(group["puzzles"] for group in hurried["optimal"]["by_robots"])
    assert 0 < hurried.summary["robots_unknown"] == 3 - counted


@pytest.mark.parametrize("variant", ["classic", "full"])
def test_random_play_is_pythons_choice_among_the_legal_moves(variant):
    result, chance = evaluate("random", variant=variant, split="val", count=20, seed=3), random.Random(3)
    for puzzle, episode in zip(result.puzzles, result.episodes["random"], strict=True):
        moves = []
        while len(moves) < 40 and not puzzle.solved:
            moves.append(chance.choice(puzzle.legal_moves()))
            puzzle = puzzle.play(moves[-1])
        assert (episode.moves, episode.solved) == (moves, puzzle.solved)


def test_a_sweeps_regrets_are_looked_up():
    swept = sweep(deal(0, "mini"))
    result = evaluate("random", swept, count=30, max_moves=5, regret_effort=1)  # No search ends in one step.
    games = zip(result.puzzles, result.episodes["random"], strict=True)
    expected = [
        len(game.moves) + solve(puzzle.play_all(game.moves)).length - solve(puzzle).length
        for puzzle, game in games
    ]
    assert result.total_regrets["random"] == expected and sum(result.regrets("random", 0)) == expected[0]


def test_own_boards_are_not_called_train_boards_and_intervals_stay_whole():
    puzzles = [Puzzle(Board.build(3, cols), {"red": (0, 0)}, ("red", (2, 0))) for cols in range(2, 12)]
    result = evaluate("optimal", puzzles)
    assert result.summary["splits"]["train"] and "train boards" not in result.to_text()
    assert "hash of its walls" in result.to_text()
    assert 'nowrap">[69.2, 100.0]<' in result._repr_html_()
