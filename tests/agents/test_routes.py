import itertools
import random

import numpy as np
import pytest
import torch
from naive import random_puzzle

from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.routes.lanes import make_scene
from ricochet_agents.network.routes.layer import PRICES, UNIT, route
from ricochet_env import Goal, Puzzle, deal_many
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


@pytest.mark.parametrize("varied", [0, 1])
def test_the_gradient_agrees_with_small_steps(varied):
    chance = random.Random(0)
    scene = make_scene(pack(Puzzle.from_dict(random_puzzle(chance, 10**8)) for _ in range(16)))
    puzzles, robots, cells, _ = scene.cells.shape
    torch.manual_seed(0)
    inputs = [
        (torch.randn(puzzles, robots, *shape) + 1).requires_grad_()
        for shape in ((cells, PRICES), (robots, CHANNELS))
    ]
    weights = [torch.rand_like(part).double() for part in route(*inputs, scene.lanes, scene.goal)]

    def total(prices, passages):
        parts = route(prices, passages, scene.lanes, scene.goal)
        return sum((part * weight).flatten(1).sum(1) for part, weight in zip(parts, weights, strict=True))

    total(*inputs).sum().backward()
    step = 1e-3 * torch.rand_like(inputs[varied])
    with torch.no_grad():
        above, below = (
            total(*(x + sign * step if x is inputs[varied] else x for x in inputs)) for sign in (1, -1)
        )
    expected = (inputs[varied].grad * step).flatten(1).sum(1)
    assert expected.abs().max() > 0.01
    assert np.allclose((above - below) / 2, expected, rtol=0.01, atol=0.02)  # A step may cross a kink.
