"""The network keeps features for each robot on each cell.

In each round they price the cells, layer.py finds each robot's cheapest ways at those prices, and the
features take in what it found. So a robot learns where a blocker would help it, and what it costs the
others to put one there.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ricochet_agents.network.actions import BELOW_NORMED, ActionBlock
from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.hardware import fast_arithmetic, fast_dtype, full_precision
from ricochet_agents.network.interface import ILLEGAL, Network, Output
from ricochet_agents.network.routes import gpu
from ricochet_agents.network.routes.lanes import CELL_FEATURES, MOVE_FEATURES, Scene, make_scene
from ricochet_agents.network.routes.layer import HEARD, PRICES, UNIT, route
from ricochet_agents.network.routes.plain import PlainLayer
from ricochet_agents.network.shape import Shape
from ricochet_agents.records import Size
from ricochet_env.puzzles.drawn import extent_of
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.state import MAX_ROBOTS

_USUAL_LENGTH = 8

Layer = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class _AlsoAtRows(torch.autograd.Function):
    """Passes features on, with a copy of some rows. Indexing would fill a second whole gradient."""

    @staticmethod
    def forward(context: Any, features: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        context.rows = rows
        return features.view_as(features), features.index_select(0, rows)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0].index_add_(0, context.rows, gradients[1]), None


class _Update(torch.autograd.Function):
    """features + out(relu(own(features) + heard + context)), with half of autograd's passes over memory."""

    @staticmethod
    def forward(notes: Any, features: Tensor, heard: Tensor, context: Tensor, *weights: Tensor) -> Tensor:
        own, hearing, out = weights
        hidden = context.repeat_interleave(len(features) // len(context), 0)
        hidden.addmm_(features, own.T).addmm_(heard, hearing.T).relu_()
        notes.save_for_backward(features, heard, hidden, *weights)
        notes.robots = len(context)
        return torch.addmm(features, hidden, out.T)

    @staticmethod
    def backward(notes: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        features, heard, hidden, own, hearing, out = notes.saved_tensors
        outer = gradients[0].contiguous()
        inner = torch.ops.aten.threshold_backward(outer @ out, hidden, 0)
        context = inner.view(notes.robots, -1, inner.shape[1]).sum(1)
        weights = inner.T @ features, inner.T @ heard, outer.T @ hidden
        return torch.addmm(outer, inner, own), inner @ hearing, context, *weights


def _rows_at(cells: Tensor, scene: Scene) -> Tensor:
    """For `cells` (puzzles, places), the row of each robot's features there: (puzzles, robots, places)."""
    puzzles, robots, size, _ = scene.cells.shape
    first = torch.arange(0, puzzles * robots * size, size, device=cells.device).view(puzzles, robots, 1)
    return first + cells.clamp(min=0)[:, None]


class _Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.price = nn.Linear(width, PRICES)
        self.passage = nn.Linear(width, CHANNELS)
        self.robot = nn.Linear(CHANNELS + width, width)
        self.everyone = nn.Linear(CHANNELS + width, width, bias=False)
        self.own = nn.Linear(width, width, bias=False)
        self.heard = nn.Linear(HEARD, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        with torch.no_grad():
            # At first the channels range from blockers that are nearly free to dear ones.
            self.price.bias[:CHANNELS] = torch.linspace(0.1, 3, CHANNELS // 2).square().div(3).repeat(2)
            self.passage.bias.fill_(1)
            self.heard.weight.mul_(0.5)
            self.out.weight.mul_(0.5)

    def forward(self, features: Tensor, layer: Layer, starts: Tensor, present: Tensor) -> Tensor:
        """`features` and the result are (puzzles × robots × cells, width)."""
        by_cell = *present.shape, -1, PRICES
        features, standing = _AlsoAtRows.apply(features, starts.flatten())
        standing = standing.view(*starts.shape, -1)  # (puzzles, robots, on whose cell, width)
        prices = self.price(features).view(by_cell)
        heard, best = layer(prices, self.passage(standing))

        summary = torch.cat([best / 2, standing.diagonal(dim1=1, dim2=2).mT], 2)
        of_all = self.everyone(summary).masked_fill(~present[..., None], -torch.inf).amax(1, keepdim=True)
        context = (self.robot(summary) + of_all).flatten(0, 1)
        weights = (each.weight.to(features.dtype) for each in (self.own, self.heard, self.out))
        return _Update.apply(features, heard.view(-1, HEARD), context, *weights)


class RouteNetwork(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        width, action_width = shape.token_width, shape.action_width
        self.embed = nn.Linear(CELL_FEATURES, width)
        self.rounds = nn.ModuleList(_Round(width) for _ in range(shape.rounds))
        self.moves = nn.Linear(4 * width + MOVE_FEATURES, action_width)
        self.blocks = nn.ModuleList(ActionBlock(action_width) for _ in range(2))
        self.norm = nn.LayerNorm(action_width)
        self.logit = nn.Linear(action_width, 1)
        self.summary = nn.Linear(action_width, action_width)
        self.distance = nn.Linear(action_width, 1)
        self.worth = nn.Linear(width, 1, bias=False)
        self.float()  # The kernels take nothing longer, whatever torch's default is.

    def forward(self, batch: Batch) -> Output:
        with full_precision(self.logit.weight.device):
            if not self.training:
                return self._choose(*self._think(make_scene(batch)))
            output, changes = self.with_changes(batch)
            return output._replace(maps=changes.unflatten(2, extent_of(batch.states)[:2]))

    def start_values_at_zero(self) -> None:
        nn.init.constant_(self.distance.bias, -2 * (1 + math.log(_USUAL_LENGTH)))

    def slow_on(self, device: torch.device, size: Size, learning: bool) -> str | None:
        return gpu.obstacle(device, size.robots, size.rows * size.cols, learning)

    def with_changes(self, batch: Batch | Scene) -> tuple[Output, Tensor]:
        """Also guess how the optimal length would change if a robot stood on another cell.

        That is (puzzles, robots, cells). It is for training: a sweep knows all those answers. Given a scene
        that is on the GPU already, the pass can be recorded as a CUDA graph.
        """
        scene, features = self._think(batch if isinstance(batch, Scene) else make_scene(batch))
        with fast_arithmetic(features.device):
            worth = self.worth(features).view(scene.cells.shape[:3]).float()
        at_start = worth.gather(2, scene.lanes.start.clamp(min=0)[..., None])
        return self._choose(scene, features), UNIT * (worth - at_start)

    def _think(self, given: Scene) -> tuple[Any, Tensor]:
        """The scene as tensors, and the features after the last round."""
        device = self.logit.weight.device
        scene = given.map(lambda array: torch.as_tensor(array, device=device).contiguous())
        layer: Any
        if device.type == "cpu":
            layer = partial(route, lanes=given.lanes, goals=given.goal)
        elif gpu.fits(scene, device):
            layer = partial(route, lanes=scene.lanes, goals=scene.goal, kernels=gpu.Route)
        else:
            layer = PlainLayer.of(given, device)
        starts, present = _rows_at(scene.lanes.start, scene), scene.lanes.start >= 0
        with fast_arithmetic(device):
            features = self.embed(scene.cells.to(fast_dtype(device)).flatten(0, 2))
            for each in self.rounds:
                features = each(features, layer, starts, present)
        return scene, features

    def _choose(self, scene: Any, features: Tensor) -> Output:
        legal, colors = scene.landings >= 0, scene.colors
        with fast_arithmetic(features.device):
            actions = self.moves(_features_of_moves(scene, features)).float()
            for block in self.blocks:
                actions = block(actions, legal)
            actions = self.norm(actions)
        by_robot = self.logit(actions)[..., 0].masked_fill(~legal, ILLEGAL)
        by_color = by_robot.new_full((len(legal), MAX_ROBOTS, 4), ILLEGAL)
        logits = by_color.scatter(1, colors[..., None].expand_as(by_robot), by_robot).flatten(1)
        summary = self.summary(actions.masked_fill(~legal[..., None], BELOW_NORMED).amax((1, 2))).relu()
        # From one move up the distance is exponential, for mazes. Below, it is linear, for any sign.
        level = self.distance(summary)[:, 0] / 2 + math.log(_USUAL_LENGTH)
        value = -torch.where(level > 0, level.exp(), 1 + level)
        return Output(logits.log_softmax(1).masked_fill(logits <= ILLEGAL, ILLEGAL), value, summary)


def _features_of_moves(scene: Any, features: Tensor) -> Tensor:
    """(puzzles, robots, 4, features): how the mover and the others see a move's first cell and its last."""
    puzzles, robots = scene.colors.shape
    places = torch.cat([scene.lanes.start[..., None], scene.landings], 2)
    rows = _rows_at(places.flatten(1), scene).flatten()
    # (puzzles, the robot that sees, the robot that moves, places, width)
    seen = features.index_select(0, rows).view(puzzles, robots, *places.shape[1:], -1).float()
    present = scene.lanes.start >= 0
    by_mover = seen.diagonal(dim1=1, dim2=2).permute(0, 3, 1, 2)
    by_others = (seen * present[:, :, None, None, None]).sum(1) - by_mover
    first, last = torch.cat([by_mover, by_others / 2], 3).split([1, 4], 2)
    return torch.cat([2 * (last - first), first.expand_as(last), scene.moves], 3)
