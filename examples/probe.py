"""Which layers of a `scan` network know where a helper will have to block?

    python examples/probe.py pretrained-plain

A linear probe scores each cell from one layer's features there. It is right if its best cell is one to which
a helper moves, and where it then stops another robot, in every shortest plan.
"""

import sys
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ricochet_agents.checkpoints import load_network
from ricochet_env import Puzzle, deal_many
from ricochet_env.observations import encode
from ricochet_env.rules import pack
from ricochet_env.solver import plan_facts


class Questions(NamedTuple):
    puzzles: list[Puzzle]
    answers: Tensor
    """bool (puzzles, cells)."""


def questions(deals: int, split: str, variant: str = "classic") -> Questions:
    """Those of some deals that have such a cell."""
    puzzles = [puzzle for puzzle in deal_many(deals, 1, variant, split=split) if puzzle.goal.robot != "any"]
    blocks = plan_facts(pack(puzzles), effort=100_000).blocks.every
    for puzzle, by_robot in zip(puzzles, blocks, strict=True):
        by_robot[list(puzzle.robots).index(puzzle.goal.robot)] = False
        for row, col in puzzle.robots.values():  # A robot that is there already would be too easy to find.
            by_robot[:, row, col] = False
    answers = blocks.any(axis=1).reshape(len(puzzles), -1)
    kept = np.flatnonzero(answers.any(axis=1))
    return Questions([puzzles[k] for k in kept], torch.from_numpy(answers[kept]))


@torch.no_grad()
def features_of(network: nn.Module, puzzles: list[Puzzle]) -> list[Tensor]:
    """(puzzles, cells, width) for the input of the first layer, and for the output of each."""
    found: list[list[Tensor]] = [[] for _ in range(len(network.tower) + 1)]
    hooks = [network.tower[0].register_forward_pre_hook(lambda _, given: found[0].append(given[0]))]
    for layer, outputs in zip(network.tower, found[1:], strict=True):
        hooks.append(layer.register_forward_hook(lambda _, __, cells, outputs=outputs: outputs.append(cells)))
    for planes in torch.from_numpy(encode(pack(puzzles))).split(32):
        network(planes.float())
    for hook in hooks:
        hook.remove()
    return [torch.cat(outputs).flatten(1, 2) for outputs in found]


def fit_probe(features: Tensor, answers: Tensor) -> Tensor:
    """The weights of a softmax over the cells."""
    scale = features.std((0, 1)) + 1e-6
    features, weights = features / scale, torch.zeros(len(scale), requires_grad=True)
    targets = answers / answers.sum(1, keepdim=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = nn.functional.cross_entropy(features @ weights, targets) + 1e-3 * weights.square().sum()
        value.backward()
        return value.detach()

    optimizer.step(loss)
    return weights.detach() / scale


def accuracy(scores: Tensor, answers: Tensor) -> float:
    return answers.gather(1, scores.argmax(1, keepdim=True)).float().mean().item()


def probe_layers(network: nn.Module, fit: Questions, held_out: Questions) -> list[float]:
    """For the input and for each layer: how often its probe is right on the held-out puzzles."""
    layers = zip(features_of(network, fit.puzzles), features_of(network, held_out.puzzles), strict=True)
    return [
        accuracy(unseen.float() @ fit_probe(seen.float(), fit.answers), held_out.answers)
        for seen, unseen in layers
    ]


if __name__ == "__main__":
    shares = probe_layers(load_network(sys.argv[1]), questions(3000, "train"), questions(1500, "val"))
    for layer, share in enumerate(shares):
        print(f"{f'layer {layer}' if layer else 'input'}: {share:.0%}")
