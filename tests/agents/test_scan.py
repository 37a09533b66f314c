"""The `scan` network, and the recipe that trains it on several label folders."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ricochet_agents import evaluate
from ricochet_agents.network import PlanesNetwork, build_network
from ricochet_agents.network.scan import Recurrence
from ricochet_agents.training import Run, imitation
from ricochet_env import PuzzleGenerator, RicochetError
from ricochet_env.datasets import label
from ricochet_env.observations import encode
from ricochet_env.rules import pack

SMALL = "scan:width=8,layers=3,channels=4"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("labels") for _ in range(2)]
    for path, size in zip(paths, (5, 6), strict=True):
        puzzles = f"generate:size={size},robots=2,walls=random"
        label(path, 40, puzzles=puzzles, per_goal=10, what_if=True, workers=1)
    return paths


@pytest.mark.parametrize(("size", "robots"), [((4, 9), 1), ((11, 6), 3), ((16, 16), 5)])
def test_it_takes_any_board_and_a_hook_gives_each_layers_cells(size, robots):
    batch = pack(PuzzleGenerator(size=size, robots=robots, walls="random", check=False).sample(2, 0))
    network, shapes = build_network(SMALL), []
    for layer in network.tower:
        layer.register_forward_hook(lambda layer, given, cells: shapes.append(cells.shape))
    logits, value, maps = network(torch.from_numpy(encode(batch)).float())
    assert (logits.shape, value.shape, maps.shape) == ((2, 20), (2,), (2, 5, *size))
    assert shapes == [(2, *size, 8)] * 3
    together, alone = (PlanesNetwork(network).score(each)[0] for each in (batch, batch.take(np.arange(1))))
    np.testing.assert_allclose(together[:1], alone, atol=0.02)


@pytest.mark.parametrize("axis", [1, 2])
def test_a_signal_fades_along_its_line_until_a_gate_is_shut(axis):
    signals, gates = torch.zeros(1, 5, 1, 2), torch.tensor([0.5, 1, 0.5, 1]).repeat(1, 5, 1, 1)
    signals[0, 1, 0] = torch.tensor([8.0, 6.0])
    gates[0, 4, 0, 0] = 0
    states = Recurrence()(signals.transpose(1, axis), gates.transpose(1, axis), axis)
    assert states.reshape(5, 2).T.tolist() == [[0, 8, 6, 3, 0], [6, 8, 0, 0, 0]]


@pytest.mark.parametrize("axis", [1, 2])
def test_the_recipes_compiled_recurrence_is_the_networks_own(axis, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    from plain_recurrence import QuickRecurrence

    torch.manual_seed(0)
    signals, gates, slopes = torch.randn(3, 5, 7, 8), torch.rand(3, 5, 7, 16), torch.randn(3, 5, 7, 2, 4)
    answers = []
    for layer, kind in ((QuickRecurrence(None), torch.bfloat16), (Recurrence(), torch.float32)):
        inputs = [each.bfloat16().to(kind).requires_grad_() for each in (signals, gates)]
        states = layer(*inputs, axis)
        answers.append([states, *torch.autograd.grad(states, inputs, slopes.bfloat16().to(kind))])
    for quick, plain in zip(*answers, strict=True):
        torch.testing.assert_close(quick.float(), plain, atol=0.02, rtol=0.01)


def test_imitation_teaches_it_the_maps_of_several_folders(folders, tmp_path):
    settings = imitation.Settings(labels=folders, what_if=1, network=SMALL, variant="mini", val_puzzles=2)
    run = imitation.train(settings, tmp_path)
    assert (run.record.steps, run.size) == (80, (6, 6, 2)) and "what-if maps" in run.record.given
    assert run.network.maps[1].weight.grad.any()
    stored, trained = (
        evaluate({"it": each}, variant="mini", count=5, split="val") for each in (tmp_path, run.network)
    )
    assert stored["it"]["solved"] == trained["it"]["solved"]


def test_a_run_mixes_folders_by_their_shares_and_goes_on_where_it_stopped(folders, tmp_path):
    def batches(name, stop=None):
        seen = []
        with Run(tmp_path / name, "mine", labels=folders, variant="mini", steps=120, val_puzzles=2) as run:
            run.keep(nothing=np.zeros(1))
            run.watch(agent="random")
            for found in run.label_batches(10, shares=lambda progress: [progress > 0.3, progress < 0.6]):
                seen.append(found.batch.states[["rows", "cells"]])
                if run.step == stop:
                    break
        return np.concatenate(seen), run.record.steps

    whole, counted = batches("whole")
    assert set(whole["rows"][:40]) == {6} and set(whole["rows"][80:]) == {5} and counted == 80
    first, (rest, counted) = batches("halves", stop=70)[0], batches("halves")
    assert (np.concatenate([first, rest]) == whole).all() and counted == 80


def test_wrong_folders_and_shares_are_refused(folders, tmp_path):
    with pytest.raises(RicochetError, match="a folder or a list"), Run(tmp_path, "mine", labels=[3]):
        pass
    with (
        pytest.raises(RicochetError, match="a weight for each"),
        Run(tmp_path, "mine", labels=folders) as run,
    ):
        next(run.label_batches(10, shares=lambda progress: [1]))
