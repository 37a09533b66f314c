"""A user's own learner on the public `Run`."""

import copy
import json
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from small_networks import linear
from torch import nn

from ricochet_agents import ObservationAgent, evaluate, load_agent, load_diagnosis, run_track, verify_result
from ricochet_agents.checkpoints import load_network
from ricochet_agents.training import BreachError, Run, imitation, load_curves, plot_curves, pqn
from ricochet_env import RicochetError, deal, deal_many, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import label, load_suite
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import pack

ROOT = Path(__file__).parents[2]
MINI = {"variant": "mini", "steps": 64, "val_puzzles": 20}


@pytest.fixture(scope="module")
def easy():
    return sweep(load_suite("board-easy")[0])


class LinearQ:
    def __init__(self, seed=0, actions=8):
        self.weights = np.random.default_rng(seed).normal(size=(24, actions))

    def __call__(self, observations):
        return np.sin(observations @ self.weights)


def train(folder, q=None, stop_at=None, keywords=(), **options):
    """A learner in NumPy, whose weights count its updates."""
    q = q or LinearQ()
    with Run(folder, "mine", **options) as run:
        envs = run.envs(8, observation="state", gamma=0.9, **dict(keywords))
        run.keep(weights=q.weights)
        run.watch(q=q)
        envs.reset(seed=run.seed)
        while run.progress < 1:
            envs.step(np.zeros(8, int))
            q.weights += 1
            run.log({"train/weight": q.weights[0, 0]})
            if run.step == stop_at:
                raise KeyboardInterrupt
    return run


def test_a_run_counts_validates_logs_and_goes_on(tmp_path):
    options, q = MINI | {"steps": 70, "val_steps": 24, "settings": {"n": 3}}, LinearQ()
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=40, **options)
    run = train(tmp_path, q, **options)
    assert (run.first_step, run.step, run.record.steps) == (24, 64, 64)
    assert q.weights == pytest.approx(LinearQ().weights + 8)
    curves = load_curves(tmp_path)
    assert curves["step"].tolist() == list(range(8, 72, 8))
    assert curves.dropna(subset="val/td_error")["step"].tolist() == [24, 48, 64]
    stored = load_diagnosis(tmp_path / "diagnosis.json")
    assert stored.overall["value_error"] == pytest.approx(run.history[-1]["val/value_error"])
    lines = plot_curves(run, "val/value_bias", by_distance=True).lines
    assert [line.get_ydata()[-1] for line in lines] == pytest.approx(stored.by_distance["value_bias"])
    for changes in {"settings": {"n": 1}}, {"settings": {"n": 3, "m": 1}}, {"keywords": {"reward": "sparse"}}:
        with pytest.raises(RicochetError, match="holds another run"):
            train(tmp_path, **options | changes)


def test_a_run_does_not_go_on_without_what_it_kept(tmp_path):
    train(tmp_path, **MINI)
    with (
        pytest.raises(RicochetError, match="it kept weights"),
        Run(tmp_path, "mine", **MINI | {"steps": 99}) as run,
    ):
        run.report(1)


def test_frequent_logs_are_averaged(tmp_path):
    with Run(tmp_path, "mine", **MINI | {"steps": 10_000}) as run:
        while run.progress < 1:
            run.report(1)
            run.log({"count": run.step})
    assert 1000 < len(run.metrics) <= 2001 and run.step - 5 <= run.metrics[-1]["count"] < run.step


def test_jax_and_torch_states_come_back_as_they_were(tmp_path):
    def make(fill):
        weights = {"layer": (jnp.full((2, 3), fill, jnp.bfloat16), jnp.float32(fill))}
        tree = {"weights": weights, "adam": optax.adam(0.1).init(weights), "count": fill}
        return {
            "tree": tree,
            "keys": {"key": jax.random.key(fill)},
            "net": nn.Linear(2, 2).bfloat16(),
            "random": np.random.default_rng(fill),
        }

    first, second = make(1), make(2)
    for things, steps in (first, 1), (second, 2):
        with Run(tmp_path, "mine", **MINI | {"steps": steps}) as run:
            run.keep(**things)
            run.report(1)
    assert jax.tree.structure(first["tree"]) == jax.tree.structure(second["tree"])
    for old, new in zip(jax.tree.leaves(first["tree"]), jax.tree.leaves(second["tree"]), strict=True):
        assert type(old) is type(new) and np.array_equal(old, new)
    assert torch.equal(first["net"].weight, second["net"].weight)
    assert first["keys"]["key"] == second["keys"]["key"]
    assert first["random"].random() == second["random"].random()
    with (
        pytest.raises(RicochetError, match="cannot be restored in place"),
        Run(tmp_path / "b", "mine", **MINI) as run,
    ):
        run.keep(weights=jnp.zeros(2))


def test_a_run_in_numpy_needs_no_torch(tmp_path):
    code = f"""
import sys
sys.modules["torch"] = None
import numpy as np
from ricochet_agents.training import Run
with Run({str(tmp_path)!r}, "mine", variant="mini", steps=4, val_puzzles=2) as run:
    envs = run.envs(4, observation="state")
    run.watch(q=lambda observations: np.zeros((len(observations), 8)))
    envs.reset()
    envs.step(np.zeros(4, int))
assert "val/q_error" in run.history[0]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_checked_entry_needs_the_agent_that_the_run_watched(easy, tmp_path, capsys):
    q = LinearQ(actions=16)
    train(tmp_path, q, puzzles=easy, track="one-board", steps=64, val_puzzles=20)
    mine, other = (
        verify_result(
            run_track("one-board", ObservationAgent(each, "state"), run=tmp_path, suites=["board-easy"])
        )
        for each in (q, LinearQ(1, 16))
    )
    assert not mine["board-easy-v1"]["self_declared"] and mine["board-easy-v1"]["value_error"]["value"] > 1
    assert other["board-easy-v1"]["self_declared"]
    with pytest.raises(RicochetError, match="learns from rewards"):
        run_track("imitation", ObservationAgent(q, "state"), run=tmp_path)
    assert not main(["diagnose", str(tmp_path)]) and "TD error" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run: run.envs(2, reward="shaped"), "shaped reward"),
        (lambda run: run.sb3_envs(2, labels="step"), "labels"),
        (lambda run: run.envs(2, optimal_actions=True), "labels"),
        (lambda run: run.jax_env(labels="start"), "labels"),
        (lambda run: run.envs(2, max_length=3), "starts are chosen"),
        (lambda run: run.envs(2).set_length_range(9, None), "starts are chosen"),
        (lambda run: run.sb3_envs(2).set_attr("max_length", 4), "starts are chosen"),
        (lambda run: run.envs(2).reset(options={"puzzle": deal(0)}), "starts are chosen"),
        (lambda run: (envs := run.envs(2)).q_values(envs.reset()[0]), "labels"),
        (lambda run: (envs := run.sb3_envs(2)).env_method("q_values", envs.reset()), "labels"),
        (lambda run: run.label(run.draw(2)), "labels"),
        (lambda run: run.report(1), "simulator"),
        (lambda run: run.keep(net=load_network("pretrained")), "other weights"),
        (lambda run: (run.jax_env(), run.report(10_000_001)), "budget"),
    ],
)
def test_a_breach_is_refused_at_its_call(call, cause, easy, tmp_path):
    with Run(tmp_path, "pqn", puzzles=easy, track="one-board", val_puzzles=1) as run:
        with pytest.raises(BreachError, match=cause):
            call(run)
        assert run.record.given <= {"rewards"} and not run.record.steps


def test_the_step_beyond_the_budget_is_refused_and_info_holds_no_answer(tmp_path):
    with Run(tmp_path, "mine", variant="mini", track="rewards", val_puzzles=1) as run:
        envs = run.envs(50_000, observation="state", labels="none")
        assert {name.lstrip("_") for name in run.envs(2).reset()[1]} == {"action_mask", "is_success"}
        envs.reset()
        while run.progress < 1:
            envs.step(np.zeros(50_000, int))
        with pytest.raises(BreachError, match="250,000 steps"):
            envs.step(np.zeros(50_000, int))


def test_episodes_are_logged_as_they_were_played(tmp_path):
    with Run(tmp_path, "mine", **MINI | {"steps": 800}) as run:
        envs = run.envs(8, optimal_actions=True, autoreset_mode="SameStep")
        infos, wins = envs.reset(seed=0)[1], 0
        while run.progress < 1:
            _, _, won, _, infos = envs.step(infos["optimal_actions"].argmax(axis=1))
            wins += won.sum()
    assert [run.metrics[0][f"episodes/{name}"] for name in ("count", "solved", "optimal")] == [wins, 1, 1]


def test_no_door_of_a_run_opens_on_test_boards_or_scored_starts(easy, tmp_path):
    with Run(tmp_path / "a", "mine", **MINI) as run:
        for call in (
            lambda: run.label(pack(load_suite("mini")[:2])),
            lambda: run.label(run.task.validation.drawn.batch),
            lambda: run.envs(1).reset(options={"puzzle": load_suite("mini")[0]}),
            lambda: run.envs(1, split="test"),
            lambda: run.envs(1).set_puzzles(load_suite("mini")),
        ):
            with pytest.raises(RicochetError):
                call()
    starts = load_suite("board-easy")
    for options in {"puzzles": starts}, {"puzzles": easy, "validation": starts}:
        with pytest.raises(RicochetError, match="for scoring"), Run(tmp_path / "b", "mine", **options):
            pass


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"puzzles": lambda random: deal(int(random.integers(999)), "mini")}, None),
        ({"puzzles": lambda random: deal(int(random.integers(999)), "mini", split="all")}, "val boards"),
        ({"puzzles": deal_many(30, 0, "mini", split="test"), "allow_test_boards": True}, "test boards"),
        ({"puzzles": open_puzzles(variant="mini").within(3)}, "starts are chosen"),
        ({"puzzles": open_puzzles(variant="mini").within(3).take(30)}, "starts are chosen"),
    ],
)
def test_the_record_knows_what_was_seen_and_survives_init(options, cause, tmp_path):
    train(tmp_path / "a", steps=16, val_puzzles=30, **options)
    q = LinearQ(5)
    second = train(tmp_path / "b", q, init=tmp_path / "a", **MINI)
    assert q.weights == pytest.approx(LinearQ().weights + 10) and "other weights" in second.record.given
    first = json.loads((tmp_path / "a/config.json").read_text())
    assert set(first["splits"]["training"]) <= second.record.training_splits
    claims = run_track("search", "blind", nodes=100, suites=["hard"])
    claims["suites"]["hard-v1"]["training"] = first
    if cause is None:
        assert not verify_result(claims)["hard-v1"]["self_declared"]
    else:
        with pytest.raises(RicochetError, match=cause):
            verify_result(claims)


def test_a_run_keeps_its_held_out_boards_and_evaluate_names_those_that_it_saw(tmp_path):
    puzzles, brief = deal_many(40, 0, "mini"), {"steps": 20, "episodes": 10, "val_puzzles": 5}
    imitation.train(
        imitation.Settings(**brief, validation=deal_many(5, 0, "mini", split="val")),
        tmp_path,
        network=linear,
        puzzles=puzzles,
    )
    with pytest.raises(RicochetError, match="held-out boards has changed"):
        imitation.train(imitation.Settings(**brief), tmp_path, network=linear, puzzles=puzzles)
    result = evaluate({"a": tmp_path}, puzzles[:7] + load_suite("mini")[:5], network=linear, regret_effort=0)
    assert "On boards that the agent was trained on: 7 by a" in str(result)


def test_evaluate_plays_other_starts_than_validation(easy, tmp_path):
    with Run(tmp_path, "mine", puzzles=easy, val_puzzles=50) as run:
        assert not set(run.task.validation) & set(evaluate("optimal", easy, count=50).puzzles)


def test_the_global_generators_are_seeded_and_put_back(tmp_path):
    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()

    inside, after = set(), set()
    for name in "ab":
        with Run(tmp_path / name, "mine", **MINI):
            inside.add(draws())
        after.update(draws())
    assert len(inside) == 1 and len(after) == 6


def test_runs_and_agents_can_be_pickled(tmp_path):
    (tmp_path / "job.log").touch()
    run = pqn.train(pqn.Settings(**MINI, num_envs=8), tmp_path, network=lambda: linear())
    copied, puzzle = pickle.loads(pickle.dumps(run)), deal(0, "mini")
    assert (copied.history, copied.record) == (run.history, run.record)
    agents = [run.agent, load_agent("pretrained", nodes=5), ObservationAgent(LinearQ(), "state")]
    assert [pickle.loads(pickle.dumps(each)).plan(puzzle) for each in agents] == [
        a.plan(puzzle) for a in agents
    ]


@pytest.mark.parametrize(
    "convert", [np.asarray, jnp.asarray, lambda x: torch.tensor(x).bfloat16().requires_grad_()]
)
def test_an_observation_agent_plays_the_best_legal_action_in_any_library(convert):
    preferences = np.array([7.0, 1, 2, 6, 0, 3, 5, 4])
    agent = ObservationAgent(lambda planes: convert(np.tile(preferences, (len(planes), 1))))
    puzzles = deal_many(11, 0, "mini")
    best = [max(p.legal_moves(), key=lambda move, p=p: preferences[p.actions.index(move)]) for p in puzzles]
    assert [agent.act(puzzle) for puzzle in puzzles] == best
    assert [line[0] for line in agent.moves_for_many(puzzles, 1)] == best
    assert load_agent(agent, nodes=9).nodes == 9
    with pytest.raises(RicochetError, match=r"shape \(1, 16\), got shape \(1, 8\)"):
        agent.act(deal(0))


@pytest.mark.parametrize(
    ("method", "track", "suite"),
    [
        ("imitation", "imitation", "mini"),
        *((name, "rewards", "mini") for name in ("ppo", "dqn", "pqn")),
        ("self-taught", "search", "hard"),
    ],
)
def test_each_of_ours_enters_its_track_as_a_renamed_copy(method, track, suite, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    name = method.replace("-", "_")
    source = (ROOT / f"agents/ricochet_agents/training/{name}.py").read_text(encoding="utf-8")
    (renamed := tmp_path / f"my_{name}.py").write_text(
        source.replace(f'"{method}"', '"mine"'), encoding="utf-8"
    )
    flags = [
        "--steps=1e3",
        "--val_puzzles=2",
        "--network=resnet:width=2,blocks=1",
        "--out",
        str(tmp_path / "run"),
    ]
    assert not main(
        ["train", str(renamed), "--track", track, *flags, *(["--variant", "mini"] if suite == "mini" else [])]
    )
    result = run_track(track, tmp_path / "run", suites=[suite], nodes=100 if track == "search" else None)
    assert result["suites"][f"{suite}-v1"]["training"]["method"] == "mine"
    assert not verify_result(result)[f"{suite}-v1"]["self_declared"]


def test_the_example_enters_with_one_command_and_joins_the_leaderboard_safely(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    command = [
        "enter",
        "one-board",
        str(ROOT / "examples/double_q.py"),
        "--suites",
        "board-easy",
        "--seeds",
        "0",
        "1",
    ]
    command += ["--steps", "5e4", "--val-puzzles", "50", "--double=False", "--out", str(tmp_path / "mine")]
    assert not main(command)
    results = sorted((tmp_path / "mine").glob("result-*.json"))
    for found in map(verify_result, results):
        assert (
            not found["board-easy-v1"]["self_declared"] and found["board-easy-v1"]["optimal"]["value"] > 0.1
        )
    assert load_curves(tmp_path / "mine")["group"].nunique() == 1

    # A copy of the script, with one published result.
    (tracks := tmp_path / "experiments/results/tracks").mkdir(parents=True)
    for name in (
        "leaderboard.py",
        "machine.py",
        "reporting.py",
        *(
            f"results/tracks/{n}.json.gz"
            for n in ("pretrained", "pretrained-plain", "heuristic", "one-board-pqn-0")
        ),
    ):
        shutil.copy(ROOT / "experiments" / name, tmp_path / "experiments" / name)
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)

    def add(*files):
        before = {path: path.read_bytes() for path in tracks.iterdir()}
        script = tmp_path / "experiments/leaderboard.py"
        done = subprocess.run([sys.executable, script, "--add", *files], capture_output=True, text=True)
        assert all(path.read_bytes() == content for path, content in before.items())
        assert len(list(tracks.iterdir())) == len(before) + (0 if done.returncode else len(files))
        return done.stdout + done.stderr

    (tmp_path / "renamed.json").write_text(json.dumps(json.loads(results[0].read_text()) | {"agent": "pqn"}))
    assert "another method is called pqn" in add(results[1], tmp_path / "renamed.json")
    assert "mine, 2 seeds" in add(*results)
    assert "is a copy" in add(results[0])


def test_imitation_learns_from_a_label_folder_without_the_solver(tmp_path, monkeypatch):
    label(tmp_path / "labels", 600, variant="mini", per_goal=20, what_if=True, workers=1)
    monkeypatch.setattr(Run, "label", None)
    common = {
        "labels": tmp_path / "labels",
        "network": "routes:rounds=1,width=16,action_width=16",
        "val_puzzles": 100,
    }
    run = imitation.train(imitation.Settings(**common, epochs=4, track="imitation"), tmp_path / "a")
    assert (run.step, run.record.steps, run.record.given) == (2400, 600, {"labels"})
    assert run.metrics[-1]["train/policy_loss"] < 0.9 * run.metrics[0]["train/policy_loss"]
    with pytest.raises(BreachError, match="what-if maps"):
        imitation.train(imitation.Settings(**common, what_if=1, track="imitation"), tmp_path / "b")
    with pytest.raises(RicochetError, match="no output for the maps"):
        imitation.train(imitation.Settings(**common, what_if=1), tmp_path / "c", network="resnet")
    with pytest.raises(RicochetError, match="does not learn from a label folder"):
        pqn.train(pqn.Settings(**common), tmp_path / "d")


class WithMaps(nn.Module):
    """Its maps are the same for every state, so they can learn only how common each length is."""

    def __init__(self, *classes):
        super().__init__()
        self.policy, self.maps = linear(), nn.Parameter(torch.zeros(2, *classes, 1, 1))

    def forward(self, planes):
        return self.policy(planes), None, self.maps.expand(len(planes), *self.maps.shape[:-2], 8, 8)


@pytest.mark.parametrize("classes", [(), (12,)])
def test_any_network_with_an_output_for_the_maps_learns_them(classes, tmp_path):
    label(tmp_path / "labels", 400, variant="mini", per_goal=20, what_if=True, min_length=7, workers=1)
    net = WithMaps(*classes)
    imitation.train(
        imitation.Settings(labels=tmp_path / "labels", what_if=1, epochs=3, val_puzzles=2),
        tmp_path / "run",
        network=net,
    )
    if classes:
        assert (net.maps[:, 7] > 0).all() and (net.maps[:, 0] < 0).all()
    else:  # From so long a start, most other cells are nearer.
        assert (net.maps < 0).all()


@pytest.mark.parametrize(("weights", "threads", "expected"), [(10, None, 1), (10, 2, 2), (10**6, None, 3)])
def test_a_small_network_trains_on_one_thread(weights, threads, expected, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with Run(tmp_path, "mine", **MINI, threads=threads) as run:
            run.keep(net=nn.Linear(weights, 1))
            run.report(1)
            assert torch.get_num_threads() == expected
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_weights_that_a_run_trained_are_known_in_the_next_and_untrained_ones_are_not(tmp_path):
    def run_with(folder, net, change, **options):
        with Run(tmp_path / folder, "mine", **MINI, **options) as run:
            run.envs(1)
            run.keep(net=net)
            net.bias.data += change
            run.report(1)

    net = nn.Linear(2, 2)
    run_with("idle", net, 0)
    run_with("first", net, 1, track="rewards")
    with pytest.raises(BreachError, match="other weights"):
        run_with("second", copy.deepcopy(net), 1, track="rewards")
