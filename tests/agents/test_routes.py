import ctypes
import functools
import itertools
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from naive import random_puzzle
from torch.utils._python_dispatch import TorchDispatchMode

from ricochet_agents.network.building import build_network
from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.hardware import pick_device
from ricochet_agents.network.routes import gpu
from ricochet_agents.network.routes.lanes import make_scene
from ricochet_agents.network.routes.layer import PRICES, UNIT, route
from ricochet_agents.network.routes.plain import PlainLayer
from ricochet_env import Goal, Puzzle, deal_many
from ricochet_env.datasets import load_suite
from ricochet_env.rules import pack


def lone_distances(puzzle, robot):
    """Moves to each cell with the other robots taken off, by the rules' own slides."""
    alone = puzzle.replace(robots={robot: puzzle.robots[robot]}, goal=Goal(robot, puzzle.goal.cell))
    found, frontier = {puzzle.robots[robot]: 0}, [alone]
    for moves in itertools.count(1):
        after = {state.robots[robot]: state for old in frontier for state in map(old.play, old.legal_moves())}
        frontier = [state for cell, state in after.items() if cell not in found]
        if not frontier:
            return found
        found |= {state.robots[robot]: moves for state in frontier}


@pytest.mark.parametrize("variant", ["classic", "full"])
def test_where_blockers_are_dear_the_ways_are_those_of_a_lone_robot(variant):
    for puzzle in deal_many(6, 0, variant):
        scene, robots = make_scene(pack([puzzle])), len(puzzle.robots)
        prices, passages = (
            torch.full((1, robots, 256, PRICES), 100.0),
            torch.zeros(1, robots, robots, CHANNELS),
        )
        from_start = UNIT * route(prices, passages, scene.lanes, scene.goal)[0][0, :, :, 0].view(-1, 16, 16)
        for costs, robot in zip(from_start, puzzle.robots, strict=True):
            reached = {(row, col): costs[row, col].item() for row, col in (costs < 40).nonzero().tolist()}
            assert reached == lone_distances(puzzle, robot)


def odd_puzzles():
    chance = random.Random(0)
    return [Puzzle.from_dict(random_puzzle(chance, 10**8)) for _ in range(16)]


def cpu_kernel(scene, *inputs):
    return route(*inputs, scene.lanes, scene.goal)


def gpu_kernel(scene, *inputs):
    device = pick_device("auto")
    scene = scene.map(lambda array: torch.as_tensor(array, device=device).contiguous())
    outputs = route(*(each.to(device) for each in inputs), scene.lanes, scene.goal, gpu.Route)
    return tuple(each.cpu() for each in outputs)


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    """Without a GPU, layer.cu runs on threads of the CPU."""

    @functools.cache
    def compiled(robots, dtype):
        library, shim = (
            tmp_path_factory.mktemp("cuda") / "layer.so",
            Path(__file__).with_name("cuda_on_cpu.h"),
        )
        options = "-std=c++20", "-shared", "-fPIC", "-include", shim, *gpu.definitions(robots, dtype)
        subprocess.run(["g++", *options, "-x", "c++", gpu.SOURCE, "-o", library], check=True)
        return ctypes.CDLL(library)

    def launch(name, blocks, shared_bytes, arrays, prices):
        library = compiled(prices.shape[1], prices.dtype)
        assert library.launch(library[name], blocks, shared_bytes, arrays.ctypes) & 1

    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available():
            if not shutil.which("g++"):
                pytest.skip("needs a GPU or g++")
            patch.setattr(gpu, "THREADS", 3 * CHANNELS)
            patch.setattr(gpu, "launch", launch)
        yield


@pytest.mark.parametrize("kernel", [cpu_kernel, gpu_kernel])
@pytest.mark.parametrize(
    "puzzles", [odd_puzzles, lambda: deal_many(2, 0, "full"), lambda: load_suite("maze-val")[:2]]
)
def test_the_kernel_and_its_gradient_equal_the_plain_layer(kernel, puzzles, request, device):
    if kernel is gpu_kernel:
        request.getfixturevalue("cuda")
    scene = make_scene(pack(puzzles()))
    count, robots, cells, _ = scene.cells.shape
    torch.manual_seed(0)
    inputs = [
        (torch.randn(count, robots, *shape) + 1).requires_grad_()
        for shape in ((cells, PRICES), (robots, CHANNELS))
    ]
    ours = kernel(scene, *inputs)
    plain = [part.cpu() for part in PlainLayer.of(scene, device)(*(each.to(device) for each in inputs))]
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=0)

    # A cost right at a cut-off has no one gradient.
    weights = [torch.rand_like(part) * (part.abs() % 10 > 0.001) for part in ours]
    gradients = [torch.autograd.grad(parts, inputs, weights) for parts in (ours, plain)]
    assert all(each.abs().max() > 1 for each in gradients[0])
    torch.testing.assert_close(*gradients, atol=0.01, rtol=1e-3)


def test_the_kernels_round_alike_in_bfloat16(cuda):
    scene = make_scene(pack(deal_many(2, 0, "full")))
    torch.manual_seed(0)
    inputs = (torch.randn(2, 5, 256, PRICES) + 1).bfloat16(), torch.rand(2, 5, 5, CHANNELS).bfloat16()
    torch.testing.assert_close(gpu_kernel(scene, *inputs), cpu_kernel(scene, *inputs), atol=1e-4, rtol=0.008)


def test_off_the_cpu_a_pass_sends_its_input_once_and_nothing_back():
    """A `meta` tensor has no values, so copying one to the host is an error."""

    class Uploads(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            self.count += function is torch.ops.aten._to_copy.default and arguments[0].is_cpu
            return function(*arguments, **keywords or {})

    counts = []
    for rounds in (1, 3):
        network = build_network(f"routes:rounds={rounds}").to("meta")
        with Uploads() as uploads:
            network(pack(deal_many(2, 0, "mini"))).value.sum().backward()
        assert network.embed.weight.grad.is_meta
        counts.append(uploads.count)
    assert 0 < counts[0] == counts[1]
