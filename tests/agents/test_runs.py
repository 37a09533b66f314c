"""A run's folder, its puzzles, its curves and its optimiser."""

import contextlib
import copy
import json
import pickle
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch
from small_networks import flat

from ricochet_agents import evaluate
from ricochet_agents.training import Run, TorchRun, dqn, imitation, load_curves, optimizer, plot_curves, ppo
from ricochet_env import PuzzleGenerator, RicochetError, deal, deal_many, save, solve_many, sweep
from ricochet_env.cli import main
from ricochet_env.datasets import label
from ricochet_env.solver import solve_batch

SMALL = "resnet:width=4,blocks=1"
QUICK = imitation.Settings(variant="mini", network=SMALL, steps=40, episodes=16, val_puzzles=2)
METHODS = {
    imitation: {"steps": 8, "episodes": 8},
    ppo: {"steps": 8, "num_envs": 2, "rollout_steps": 4, "batch_size": 8},
    dqn: {"steps": 16, "num_envs": 2, "max_episode_steps": 3, "batch_size": 4, "val_steps": 16},
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_weights_without_their_state_are_never_trained_over(tmp_path):
    imitation.train(QUICK, tmp_path)
    (tmp_path / "training.safetensors").unlink()
    before = contents(tmp_path)
    with pytest.raises(RicochetError, match=r"no training\.safetensors.*--init"):
        imitation.train(QUICK, tmp_path)
    assert contents(tmp_path) == before


def flip_last_byte(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize("name", ["weights.safetensors", "checkpoint.json", "training.safetensors"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", flip_last_byte])
def test_a_damaged_checkpoint_is_mended_and_a_damaged_state_refused(name, damage, tmp_path):
    imitation.train(QUICK, tmp_path)
    whole = contents(tmp_path)
    (tmp_path / name).write_bytes(damage(whole[name]))
    if name == "training.safetensors":
        with pytest.raises(RicochetError, match="damaged"):
            imitation.train(QUICK, tmp_path)
        assert contents(tmp_path) == whole | {name: damage(whole[name])}
        return
    imitation.train(QUICK, tmp_path)
    aside = {f"{name}.replaced-1": damage(whole[name])} if name == "weights.safetensors" else {}
    assert contents(tmp_path) == whole | aside


def test_a_kill_between_the_state_and_the_first_weights_loses_nothing(tmp_path):
    imitation.train(QUICK, tmp_path)
    whole = contents(tmp_path)
    for name in ("weights.safetensors", "checkpoint.json"):
        (tmp_path / name).rename(tmp_path / f".{name}.0123abcd.tmp")
    imitation.train(QUICK, tmp_path)
    assert contents(tmp_path) == whole


def test_diverged_weights_do_not_replace_good_ones(tmp_path):
    settings, net = QUICK, flat()
    imitation.train(settings, tmp_path, network=net)
    saved = contents(tmp_path)["weights.safetensors"]
    net[1].weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(RicochetError, match="diverged"):
        imitation.train(settings.overridden(steps=100), tmp_path, network=net)
    assert contents(tmp_path)["weights.safetensors"] == saved


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_going_on_leaves_no_file_mapped(tmp_path):
    imitation.train(QUICK, tmp_path)
    run = imitation.train(QUICK, tmp_path)
    assert run.step and str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_a_run_can_grow_but_not_shrink_or_change_its_puzzles(tmp_path):
    puzzles = deal_many(20, 0, "mini")
    save(puzzles, tmp_path / "own.jsonl")
    imitation.train(QUICK, tmp_path / "run", puzzles=puzzles)
    assert (
        imitation.train(QUICK.overridden(steps=80), tmp_path / "run", puzzles=tmp_path / "own.jsonl").step
        >= 80
    )
    with pytest.raises(RicochetError, match="its steps is 80"):
        imitation.train(QUICK, tmp_path / "run", puzzles=puzzles)
    with pytest.raises(RicochetError, match="its set of puzzles"):
        imitation.train(QUICK.overridden(steps=80), tmp_path / "run", puzzles=puzzles[1:])


def test_her_is_refused_with_the_sparse_reward(tmp_path, capsys):
    assert main(["train", "dqn", "--her", "--reward", "sparse", "--out", str(tmp_path)]) == 2
    assert "her needs the step reward" in capsys.readouterr().err


def mini_puzzle(random):
    return deal(int(random.integers(2**31)), "mini")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, puzzles = tmp_path_factory.mktemp("sources"), deal_many(40, 0, "mini")
    (folder / "levels").mkdir()
    files = [folder / "levels/a.jsonl", folder / "levels/b.jsonl"]
    save(puzzles[:20], files[0])
    save(puzzles[20:], files[1])
    label(folder / "labels", 40, variant="mini")
    return {
        "suite": "anywhere-val",
        "list": puzzles,
        "paths": files,
        "folder": folder / "levels",
        "labels": folder / "labels",
        "sweep": sweep(deal(0, "mini", split="train")),
        "generator": PuzzleGenerator(size=(range(5, 8), 6), robots=range(1, 6)),
        "function": mini_puzzle,
    }


@pytest.mark.parametrize(
    "kind", ["suite", "list", "paths", "folder", "labels", "sweep", "generator", "function"]
)
def test_every_source_is_trained_and_tested_within_a_length_range(kind, sources, tmp_path):
    common = {"network": SMALL, "puzzles": sources[kind], "min_length": 4, "max_length": 5, "val_puzzles": 3}
    with TorchRun(tmp_path / "draws", "none", **common) as run:
        assert set(solve_batch(run.draw(30)).length) <= {4, 5}
        run.keep(model=run.model)
    for method, keywords in METHODS.items():
        assert method.train(method.Settings(**common, **keywords), tmp_path / method.__name__).history
    result = evaluate(tmp_path / ppo.__name__, sources[kind], count=3, min_length=6, max_moves=2)
    lengths = [solution.length for solution in solve_many(result.puzzles)]
    assert [optimum.length for optimum in result.optima] == lengths and min(lengths) >= 6
    assert not result.summary["agents"][0]["errors"]


@pytest.fixture
def episodes_of(tmp_path):
    with contextlib.ExitStack() as stack:
        folders = (tmp_path / str(number) for number in range(9))

        def make(**keywords):
            settings = imitation.Settings(
                network=SMALL, focus_length=7, own_moves=0.5, val_puzzles=1, **keywords
            )
            run = stack.enter_context(TorchRun(next(folders), "test", settings=settings))
            run.keep(model=run.model)
            return imitation.Rollouts(run, np.random.default_rng(0))

        yield make


def test_imitation_learns_from_no_state_beyond_the_range_and_fits_its_effort(episodes_of):
    episodes = episodes_of(variant="mini", min_length=2, max_length=3, episodes=200)
    found = episodes.label()
    assert set(found.lengths) == {2, 3}
    episodes.move_on(np.zeros(found.optimal.shape), found.optimal)
    assert set(episodes.label().lengths) == {1, 2, 3}
    starved = episodes_of(min_length=9, episodes=4, effort=1)
    assert starved.label().lengths.min() >= 9 and starved.effort > 1


def test_imitation_looks_a_sweeps_labels_up(sources, episodes_of):
    found = episodes_of(puzzles=sources["sweep"], episodes=50, effort=1).label()
    labels = solve_batch(found.batch, first_moves=True)
    assert found.lengths.max() > 5 and not found.given_up
    assert (found.lengths == labels.length).all()
    assert (found.optimal @ 2 ** np.arange(20) == labels.first_moves).all()


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, seed, rate in ("a-0", 0, 0.004), ("a-1", 1, 0.004), ("a-2", 2, 0.004), ("b", 0, 0.001):
        settings = QUICK.overridden(seed=seed, learning_rate=rate, steps=50, val_steps=20)
        imitation.train(settings, folder / name)
    return folder


def test_seeds_line_up_in_the_curves_and_in_the_plot(seeds):
    curves = load_curves(seeds)
    validated = curves.dropna(subset="val/optimal")
    assert validated.groupby("run")["step"].apply(list).tolist() == [[20, 40, 50]] * 4
    assert curves.groupby("group")["seed"].nunique().to_dict() == {f"{seeds}/a-*": 3, f"{seeds}/b": 1}
    assert curves[["seconds", "train/accuracy"]].notna().all(axis=None)

    matplotlib.use("agg")
    ax = plot_curves({"a": sorted(seeds.glob("a-*")), "b": seeds / "b"}, "train/length")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a (3 seeds)", "b"]
    at_20 = curves[(curves["step"] == 20) & curves["group"].str.endswith("*")]["train/length"].mean()
    assert dict(ax.lines[0].get_xydata())[20] == pytest.approx(at_20)


def test_curves_forget_what_a_killed_process_did_not_save(tmp_path, monkeypatch):
    settings, log = QUICK.overridden(steps=60, val_steps=30, episodes=4), Run.log

    def killed_after_a_checkpoint(run, metrics):
        if run.history:
            log(run, {"lost": 1.0})
            raise KeyboardInterrupt
        log(run, metrics)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "log", killed_after_a_checkpoint)
        imitation.train(settings, tmp_path)
    curves = imitation.train(settings, tmp_path).curves()
    assert "lost" not in curves and curves["step"].min() < 30 and curves["step"].max() == 60


def test_evaluate_groups_the_seeds_of_one_method(seeds, capsys):
    runs = [str(seeds / name) for name in ("a-0", "a-1", "a-2", "b", "a-0")]
    result = evaluate(runs, "mini", count=40, regret_effort=0)
    (group,) = result.summary["groups"]
    shares = [result[name]["solved"]["value"] for name in runs[:3]]
    assert (group["group"], group["agents"]) == (f"{seeds}/a-*", runs[:3]) and np.std(shares) > 0
    assert group["solved"]["value"] == pytest.approx(np.mean(shares))
    assert group["solved"]["high"] > np.mean(shares) + 4.303 * np.std(shares, ddof=1) / 3**0.5
    assert "across seeds" in str(result)

    assert not main(
        ["evaluate", "--group", "mine", *runs[2:4], "--puzzles", "mini", "--count", "2", "--json"]
    )
    assert [(g["group"], g["agents"]) for g in json.loads(capsys.readouterr().out)["groups"]] == [
        ("mine", runs[2:4])
    ]


def take_steps(net, stepper, count=3):
    for step in range(count):
        stepper.zero_grad()
        net(torch.linspace(-1, step, 12).view(2, 6)).square().sum().backward()
        stepper.step()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon to compare with")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0), (torch.float32, 0.004)])
def test_muon_agrees_with_torch(dtype, tolerance, monkeypatch):
    monkeypatch.setattr(optimizer, "fast_dtype", lambda device: dtype)
    torch.manual_seed(0)
    ours = torch.nn.Linear(6, 9, bias=False)
    theirs = copy.deepcopy(ours)
    take_steps(ours, optimizer.MuonWithAdam(ours.parameters(), 0.01))
    take_steps(theirs, torch.optim.Muon(theirs.parameters(), 0.01, 0.02, adjust_lr_fn="match_rms_adamw"))
    torch.testing.assert_close(ours.weight, theirs.weight, atol=tolerance, rtol=0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda both: pickle.loads(pickle.dumps(both))])
def test_a_copied_optimiser_goes_on_like_the_original(clone):
    net = torch.nn.Linear(6, 9)
    stepper = optimizer.MuonWithAdam(net.parameters(), 0.01)
    take_steps(net, stepper)
    other_net, other_stepper = clone((net, stepper))
    take_steps(net, stepper)
    assert not torch.equal(net.bias, other_net.bias)
    take_steps(other_net, other_stepper)
    torch.testing.assert_close(other_net.state_dict(), net.state_dict(), atol=0, rtol=0)
