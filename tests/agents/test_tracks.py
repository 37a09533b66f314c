import codecs
import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ricochet_agents import evaluate, load_agent, run_track, verify_result
from ricochet_agents.checkpoints import PRETRAINED, load_network, save_checkpoint
from ricochet_agents.network.resnet import ResNet
from ricochet_agents.training import dqn, imitation, ppo
from ricochet_env import RicochetError
from ricochet_env.cli import main
from ricochet_env.datasets import load_suite, move_limits

SAMPLE = Path(__file__).parents[1] / "data/result-v1.json"
RESULT = json.loads(SAMPLE.read_text())


def test_a_result_earns_by_replay_what_evaluate_gives(tmp_path, capsys):
    out = tmp_path / "result.json"
    assert not main(["benchmark", "Rewards", "heuristic", "--out", str(out), "--about", "no training"])
    printed = capsys.readouterr().out
    verified = verify_result(out)
    for suite, longest in (("mini-v1", None), ("classic-v1", 5)):
        expected = evaluate("heuristic", suite, max_length=longest, regret_effort=0)["heuristic"]
        assert verified[suite] == {key: expected.get(key, False) for key in verified[suite]}
    out.write_bytes(codecs.BOM_UTF8 + out.read_bytes().replace(b"\n", b"\r\n"))
    assert not main(["verify", str(out)])
    assert capsys.readouterr().out == printed and "About: no training" in printed


def test_a_version_1_result_verifies_and_names_what_it_left_out(capsys):
    assert verify_result(SAMPLE)["hard-v1"]["optimal"]["value"] == 0.22
    assert not main(["verify", str(SAMPLE)])
    assert "Not played: long-v1" in capsys.readouterr().out


def with_first_plan(change):
    def edit(played):
        index = next(index for index, plan in enumerate(played["plans"]) if plan)
        played["plans"][index] = change(played["plans"][index])

    return edit


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda played: played.update(optimal=0.23), "optimal is given as 0.23, but the plans earn 0.22"),
        (lambda played: played.update(solved=None), "solved is given as None"),
        (lambda played: played.update(beam=4), "allows no search"),
        (lambda played: played["plans"].pop(), "expected 200 plans, got 199"),
        (with_first_plan(lambda plan: None), "solved is given as"),
        (with_first_plan(lambda plan: plan.rpartition(" ")[0]), r"hard-v1/\d+: its plan does not solve it"),
        (
            with_first_plan(lambda plan: f"{plan.split()[0]} {plan}"),
            r"hard-v1/\d+: .*(cannot|illegal|blocked)",
        ),
        (with_first_plan(lambda plan: f"{plan} " * 4), "40 are allowed"),
        (with_first_plan(lambda plan: 7), "expected moves"),
    ],
)
def test_a_false_result_is_refused(edit, message):
    result = copy.deepcopy(RESULT)
    edit(result["suites"]["hard-v1"])
    with pytest.raises(RicochetError, match=message):
        verify_result(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"track": "imitation"}, "suite: expected"), ({"suites": {}}, "none"), ({"format_version": 4}, "newer")],
)
def test_a_result_that_is_not_of_its_track_is_refused(changes, message):
    with pytest.raises(RicochetError, match=message):
        verify_result(RESULT | changes)


def make_run(folder, method, **settings):
    shutil.copytree(SAMPLE.with_name("planes-checkpoint-v1"), folder, dirs_exist_ok=True)
    config = {"format": "ricochet-run", "format_version": 1, "method": method, "settings": settings}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("track", "method", "settings", "message"),
    [
        ("imitation", "ppo", {}, "learns from rewards"),
        ("imitation", "imitation", {"puzzles": "mini"}, "trained on test boards"),
        ("open", "imitation", {"validation": "long"}, "validated on test boards"),
        ("open", "imitation", {"puzzles": "long-val"}, "trained on val boards"),
        ("imitation", "imitation", {"init": "pretrained"}, "other weights"),
        ("rewards", "ppo", {"reward": "shaped"}, "comes from the solver"),
        ("short-to-long", "imitation", {"max_length": 0}, "at most 8"),
        ("short-to-long", "imitation", {"max_length": 9}, "at most 8"),
    ],
)
def test_a_run_that_breaks_the_rules_cannot_enter(tmp_path, track, method, settings, message):
    with pytest.raises(RicochetError, match=message):
        run_track(track, make_run(tmp_path, method, **settings))


SMALL = {"variant": "mini", "steps": 100, "val_puzzles": 5, "network": "resnet:blocks=1,width=4"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return imitation.train(imitation.Settings(**SMALL), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def result(run):
    return run_track("imitation", run.folder, suites=["mini"])


def test_a_run_is_known_however_it_is_named(run):
    folder = run.folder
    for agent in (folder / "weights.safetensors", load_agent(folder), load_network(folder), run.network):
        with pytest.raises(RicochetError, match="solver's labels"):
            run_track("rewards", agent, suites=["mini"])


def test_neither_the_solver_nor_pretrained_passes_for_a_learner(tmp_path):
    for agent in ("Pretrained", shutil.copytree(PRETRAINED, tmp_path / "mine"), load_network("pretrained")):
        with pytest.raises(RicochetError, match="what-if maps"):
            run_track("imitation", agent, name="mine")
    for agent in ("optimal", load_agent("optimal")):
        with pytest.raises(RicochetError, match="the solver helps"):
            run_track("open", agent)


def test_a_run_from_a_trained_module_starts_from_other_weights(run, tmp_path):
    imitation.train(imitation.Settings(**SMALL), tmp_path, network=load_network(run.folder))
    with pytest.raises(RicochetError, match="other weights"):
        run_track("imitation", tmp_path, suites=["mini"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"given": ["rewards"]}, "learns from rewards"),
        ({"steps": 200_001}, "budget of 200,000"),
        ({"splits": {"training": ["train"], "validation": ["test"]}}, "validated on test"),
        ({"splits": 5}, "splits: expected"),
    ],
)
def test_verify_checks_the_training_again(result, changes, message):
    assert not verify_result(result)["mini-v1"]["self_declared"]
    result = copy.deepcopy(result)
    result["suites"]["mini-v1"]["training"] |= changes
    with pytest.raises(RicochetError, match=message):
        verify_result(result)


def test_a_version_1_result_counts_whole_rollouts():
    result = copy.deepcopy(RESULT)
    settings = {"steps": 200_000, "envs": 1024, "rollout_steps": 128, "max_length": 8}
    result["suites"]["hard-v1"]["training"] = {"method": "ppo", "settings": settings}
    with pytest.raises(RicochetError, match="262,144 steps"):
        verify_result(result)


def test_training_that_is_not_on_record_is_self_declared(run, tmp_path, capsys):
    swapped = shutil.copytree(run.folder, tmp_path / "swapped")
    save_checkpoint(swapped, ResNet(4, 1))
    out = tmp_path / "result.json"
    assert not main(["benchmark", "imitation", str(swapped), "--suites", "mini", "--out", str(out)])
    assert "mini-v1 (no repeats, self-declared)" in capsys.readouterr().out
    claimed = run_track("rewards", lambda puzzle: None, suites=["mini"])
    claimed["suites"]["mini-v1"]["self_declared"] = False
    assert verify_result(claimed)["mini-v1"]["self_declared"]


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (imitation, {"track": "rewards"}, "solver's labels"),
        (ppo, {"track": "rewards", "reward": "shaped"}, "from the solver"),
        (dqn, {"track": "rewards", "steps": 300_000}, "budget"),
        (ppo, {"track": "short-to-long", "max_length": 9}, "at most 8"),
        (ppo, {"track": "open", "validation": "mini", "allow_test_boards": True}, "validated on test"),
    ],
)
def test_a_breach_is_refused_before_training(method, settings, message, tmp_path):
    with pytest.raises(RicochetError, match=message):
        method.train(method.Settings(**SMALL | settings), tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_a_curriculum_is_refused_on_one_board(tmp_path):
    settings = ppo.Settings(
        network="mlp:width=2", puzzles="sweep:board-easy", track="one-board", start_length=3
    )
    with pytest.raises(RicochetError, match="starts are chosen"):
        ppo.train(settings, tmp_path)


def test_a_track_sets_its_rules(tmp_path):
    brief = SMALL | {"steps": None, "minutes": 1e-5}
    rewards = ppo.train(ppo.Settings(**brief, track="rewards"), tmp_path / "a").settings
    short = dqn.train(dqn.Settings(**brief, track="short-to-long"), tmp_path / "b").settings
    assert (rewards.reward, rewards.steps, short.max_length, short.steps) == ("step", 200_000, 8, 200_000)
    played = run_track("rewards", tmp_path / "a", suites=["mini"])["suites"]["mini-v1"]
    assert played["training"]["steps"] == 16 * 48 and played["device"] and not played["self_declared"]


def test_numpy_floats_and_any_name_in_any_locale(tmp_path):
    result = copy.deepcopy(RESULT) | {"agent": "Müller-网络"}
    result["suites"]["hard-v1"]["optimal"] = np.float32(0.22)
    assert verify_result(result)["hard-v1"]["optimal"]["value"] == 0.22
    (tmp_path / "result.json").write_text(json.dumps(RESULT | {"agent": result["agent"]}))
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    report = ["evaluate", "--group", "Müller", "random", "--count", "2", "--report", "report.html"]
    for command in (["verify", "result.json"], report):
        done = subprocess.run(
            [sys.executable, "-m", "ricochet_env", *command],
            env=ascii_only,
            cwd=tmp_path,
            capture_output=True,
        )
        assert done.returncode == 0 and b"ller" in done.stdout, done.stderr


def test_only_the_open_track_allows_a_beam():
    for agent, beam in (("heuristic", 2), (load_agent("heuristic", 2), None)):
        with pytest.raises(RicochetError, match="allows no search"):
            run_track("imitation", agent, suites=["mini"], beam=beam)


def test_each_suite_can_have_its_own_run_which_is_never_overwritten(tmp_path, capsys):
    config = make_run(tmp_path / "mini", "imitation", steps=5) / "config.json"
    command = ["benchmark", "imitation", str(tmp_path / "{suite}"), "--suites", "mini", "--out"]
    assert main([*command, str(config)]) == 2 and "would overwrite" in capsys.readouterr().err
    assert not main([*command, str(tmp_path / "result.json")])
    played = json.loads((tmp_path / "result.json").read_text())["suites"]["mini-v1"]
    assert played["training"]["settings"]["steps"] == 5


@pytest.mark.parametrize(("beyond", "solved"), [(0, True), (1, False)])
def test_a_maze_allows_twice_its_optimum(beyond, solved):
    puzzles = load_suite("maze")[:12]
    plans = {puzzle: list(puzzle.metadata["solution"]) for puzzle in puzzles}
    shortest = min(puzzles, key=lambda puzzle: puzzle.metadata["length"])
    plans[shortest] = detour(shortest, 2 * shortest.metadata["length"] + beyond)
    games = evaluate({"mine": lambda puzzle: plans[puzzle]}, "maze", count=12, regret_effort=0)
    assert [e.solved for e in games.episodes["mine"]] == [solved or p != shortest for p in puzzles]
    assert evaluate({"mine": plans.get}, "maze", count=12, max_moves=999)["mine"]["solved"]["value"] == 1


def test_a_single_maze_does_not_give_its_optimum_away(monkeypatch):
    agent, told = load_agent("random"), set()
    monkeypatch.setattr(agent, "moves_for_many", lambda puzzles, limit: told.add(limit) or [[]])
    evaluate(agent, "maze", count=1, regret_effort=0)
    assert told == {max(move_limits("maze"))} != {move_limits("maze")[0]}


def detour(puzzle, length):
    """A solution of a given length, which finds a way back to a position of the stored one."""
    plan = puzzle.metadata["solution"]
    for played in range(len(plan)):
        here = puzzle.play_all(plan[:played])
        lines = {here: []}
        for _ in range(length - len(plan)):
            lines = {
                state.play(move): [*line, move]
                for state, line in lines.items()
                for move in state.legal_moves()
                if move.robot != puzzle.goal.robot and move.robot == plan[played].partition(":")[0]
            }
        if here in lines:
            return [*plan[:played], *lines[here], *plan[played:]]
    raise AssertionError("no detour")
