import random

import numpy as np
import pytest
import torch
from naive import random_puzzle

from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.network import build_network
from ricochet_agents.network.hardware import fast_dtype
from ricochet_agents.network.shape import DESIGNS, Shape
from ricochet_agents.network.wishes.geometry import make_views
from ricochet_agents.network.wishes.maps import ROBOTS_STANDING
from ricochet_agents.network.wishes.spread import WISHES, spread
from ricochet_env import Puzzle, deal_many
from ricochet_env.rules import MOVES, SYMMETRIES, pack
from ricochet_env.rules.play import landings


@pytest.fixture(params=DESIGNS)
def network(request, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    fast_dtype.cache_clear()
    torch.manual_seed(0)
    yield build_network(Shape(2, 8, 16, request.param))
    fast_dtype.cache_clear()


def random_batch(count):
    chance = random.Random(0)
    return pack(Puzzle.from_dict(random_puzzle(chance, 10**8)) for _ in range(count))


def test_the_maps_agree_with_the_rules():
    views = make_views(pack(deal_many(60, 0, "barriers")))
    size = views.maps.blocker.shape[1] // 4
    for view, slot in zip(*np.nonzero(views.cells >= 0), strict=True):
        stops = views.maps.stop[view, slot, ROBOTS_STANDING].reshape(-1, 4)[views.cells[view, slot]]
        assert np.where(stops == size, -1, stops).tolist() == views.landings[view, slot].tolist()


def test_the_gradient_of_spreading_is_its_transpose():
    views = make_views(random_batch(20))
    torch.manual_seed(0)
    wishes = torch.rand(*views.maps.blocker.shape, WISHES, requires_grad=True)
    values = spread(wishes, views, (0, 1, 5))
    weights, other = torch.rand_like(values), torch.rand_like(wishes) ** 8
    (values * weights).sum().backward()
    expected = (spread(other, views, (0, 1, 5)) * weights).sum((1, 2, 3))
    assert torch.allclose((wishes.grad * other).sum((1, 2)), expected, rtol=1e-4)


def test_any_puzzle_gets_a_distribution_over_its_legal_moves(network):
    batch = random_batch(100)
    scores, distances = network.score(batch)
    legal = landings(batch) >= 0
    assert (np.isfinite(scores) == legal).all()
    assert np.allclose(np.exp(scores).sum(axis=1)[legal.any(axis=1)], 1, atol=1e-4)
    assert np.isfinite(distances).all()


def test_symmetric_puzzles_get_nearly_the_same_scores(network):
    for puzzle in deal_many(12, 0, "full"):
        scores, _ = network.score(pack(symmetry.puzzle(puzzle) for symmetry in SYMMETRIES))
        for row, symmetry in zip(scores, SYMMETRIES, strict=True):
            assert np.allclose(row[[symmetry.move(move).code for move in MOVES]], scores[0], atol=0.02)


def test_a_score_does_not_depend_on_the_rest_of_the_batch(network):
    batch = random_batch(12)
    alone = np.concatenate([network.score(batch.take([row]))[0] for row in range(batch.size)])
    assert np.allclose(np.exp(alone), np.exp(network.score(batch)[0]), atol=1e-3)


def test_making_a_network_leaves_the_allocator_alone():
    keep_freed_memory.cache_clear()
    build_network(Shape(1, 4, 4)).score(random_batch(1))
    assert keep_freed_memory.cache_info().misses == 0
