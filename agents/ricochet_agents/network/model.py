"""The network. It treats all colours, and all eight symmetries of a board, alike."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ricochet_agents.network.geometry import (
    ACTION_FEATURES,
    TOKEN_FEATURES,
    Views,
    make_views,
)
from ricochet_agents.network.hardware import fast_dtype, keep_freed_memory
from ricochet_agents.network.lanes import CHANNELS
from ricochet_agents.network.maps import ANY_HELPER
from ricochet_agents.network.spread import WISHES, spread
from ricochet_env.rules import checks
from ricochet_env.rules.state import MAX_ROBOTS, Batch

ILLEGAL = -1e4
"""The logit of an illegal move."""

_VALUES = 2 * CHANNELS
_WISH_GAIN = 4 / math.log(2)
_WISH_LIMIT = 43.25
_UNREACHABLE = 1e-20
_FLOOR = -8.0


@dataclass(frozen=True)
class Shape:
    """The network's size."""

    rounds: int = 3
    """How often wishes are spread. Each round can account for one more bump."""
    token_width: int = 40
    action_width: int = 96

    def __post_init__(self) -> None:
        checks.integer("rounds", self.rounds, 1, 16)
        checks.integer("token_width", self.token_width, 1, 1024)
        checks.integer("action_width", self.action_width, 1, 2048)


class Output(NamedTuple):
    logits: Tensor
    """(puzzles, 20), by move code."""
    distance: Tensor
    """(puzzles,): the estimated optimal length."""
    summary: Tensor
    """(puzzles, action_width): features of the whole position."""


def _log(values: Tensor) -> Tensor:
    return (values + _UNREACHABLE).log() / 4


def _at_cells(table: Tensor, cells: Tensor) -> Tensor:
    """table (views, cells, ...) at cells (views, ...)."""
    first = torch.arange(len(table), device=table.device) * table.shape[1]
    rows = cells.clamp(min=0).flatten(1) + first[:, None]
    return table.flatten(0, 1).index_select(0, rows.flatten()).view(*cells.shape, *table.shape[2:])


def _standing_values(here: Tensor, present: Tensor) -> Tensor:
    """(views, 2, values): the finisher's value where it stands, and the best helper's."""
    helpers = here[:, 1:].masked_fill(~present[:, 1:, None], 2 * _FLOOR)
    return torch.stack([here[:, 0], helpers.amax(1)], 1)


class _Round(nn.Module):
    """Tokens wish, the wishes spread, and each token hears the values of its cell and the cell ahead."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.wish = nn.Linear(TOKEN_FEATURES + width, WISHES, bias=False)
        self.own = nn.Linear(TOKEN_FEATURES + width, width, bias=False)
        self.here = nn.Linear(2 * _VALUES, width, bias=False)
        self.ahead = nn.Linear(2 * _VALUES, width, bias=False)
        self.overall = nn.Linear(2 * _VALUES, width)

    def forward(self, tokens: Tensor, views: Views, cells: Tensor) -> tuple[Tensor, Tensor]:
        values = _log(spread(_wishes(self.wish, tokens), views, (0, ANY_HELPER)))
        at_robots = _at_cells(values, cells)
        standing = _standing_values(torch.cat([at_robots[:, :1, 0], at_robots[:, 1:, 1]], 1), cells >= 0)
        values = (values - standing[:, None]).clamp(_FLOOR, -_FLOOR).flatten(2).to(tokens.dtype)
        standing = standing.flatten(1)
        size, cols = values.shape[1], views.cols
        here = self.here(values) + self.overall(standing / 2)[:, None].expand(-1, size, -1).contiguous()
        ahead = functional.pad(self.ahead(values), (0, 0, cols, cols))
        # Sums of whole planes are much faster on a CPU than one sum broadcast over the headings.
        heard = torch.stack([here + ahead[:, at : at + size] for at in (0, cols + 1, 2 * cols, cols - 1)], 2)
        own = torch.addmm(heard.flatten(0, 2), tokens.flatten(0, 1), self.own.weight.T)
        return own.relu_().view(len(tokens), 4 * size, -1), standing


def _wishes(layer: nn.Linear, tokens: Tensor) -> Tensor:
    scores = functional.linear(tokens, layer.weight * _WISH_GAIN)
    return functional.hardtanh(scores, -_WISH_LIMIT, _WISH_LIMIT).float().exp2_()


class _ActionBlock(nn.Module):
    """Lets each move see the best of its own robot's moves, and of all moves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own, self.robot, self.everyone = (nn.Linear(width, 2 * width) for _ in range(3))
        self.out = nn.Linear(2 * width, width)

    def forward(self, actions: Tensor, legal: Tensor) -> Tensor:
        normed = self.norm(actions)
        robots = normed.masked_fill(~legal[..., None], -3).amax(2, keepdim=True)
        hidden = self.own(normed) + (self.robot(robots) + self.everyone(robots.amax(1, keepdim=True)))
        return actions + self.out(hidden.relu())


class Network(nn.Module):
    """From packed puzzles to a logit per move and a distance. It takes any board size and any rules."""

    def __init__(self, shape: Shape | None = None) -> None:
        super().__init__()
        keep_freed_memory()
        self.shape = shape = shape or Shape()
        token, width = TOKEN_FEATURES + shape.token_width, shape.action_width
        self.embed = nn.Linear(TOKEN_FEATURES, shape.token_width)
        self.rounds = nn.ModuleList(_Round(shape.token_width) for _ in range(shape.rounds - 1))
        self.wish = nn.Linear(token, WISHES, bias=False)
        self.from_values = nn.Linear(8 * _VALUES + ACTION_FEATURES, width)
        self.from_tokens = nn.Linear(6 * token, width, bias=False)
        self.from_overall = nn.Linear(2 * _VALUES * shape.rounds, width, bias=False)
        self.blocks = nn.ModuleList(_ActionBlock(width) for _ in range(2))
        self.norm = nn.LayerNorm(width)
        self.logit = nn.Linear(width, 1)
        self.summary = nn.Linear(width, width)
        self.verdict = nn.Linear(width, 2)

    def forward(self, batch: Batch) -> Output:
        views, device = make_views(batch), self.logit.weight.device
        with torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16):
            actions, legal = self._encode_actions(views, device)
        logits = self.logit(actions)[..., 0].masked_fill(~legal, ILLEGAL)
        summary = self.summary(actions.masked_fill(~legal[..., None], -3).amax((1, 2))).relu()
        distance, preference = self.verdict(summary).unbind(1)

        # The vortex has a view for each robot. They are mixed by how much each is preferred.
        count = len(batch.states)
        puzzle, colors = torch.from_numpy(views.puzzle).to(device), torch.from_numpy(views.colors).to(device)
        by_color = torch.zeros_like(logits).scatter(1, colors[..., None].expand_as(logits), logits).flatten(1)
        place = puzzle, colors[:, 0]
        share = (
            logits.new_full((count, MAX_ROBOTS), ILLEGAL)
            .index_put(place, 2 * preference)
            .log_softmax(1)[place]
        )
        mixed = by_color.log_softmax(1) + share[:, None]
        mixed = (
            logits.new_full((count, MAX_ROBOTS, 4 * MAX_ROBOTS), ILLEGAL).index_put(place, mixed).logsumexp(1)
        )
        allowed = torch.zeros_like(mixed, dtype=torch.bool).index_put((puzzle,), by_color > ILLEGAL)
        weight = share.exp()
        return Output(
            mixed.masked_fill(~allowed, ILLEGAL),
            distance.new_zeros(count).index_add(0, puzzle, weight * (6 + 3 * distance)),
            summary.new_zeros((count, summary.shape[1])).index_add(0, puzzle, weight[:, None] * summary),
        )

    def _encode_actions(self, views: Views, device: torch.device) -> tuple[Tensor, Tensor]:
        cells, landings, given, features = (
            torch.from_numpy(array).to(device)
            for array in (views.cells, views.landings, views.tokens, views.actions)
        )
        given = given.to(fast_dtype(device)).mul_(0.25)
        tokens = torch.cat([given, self.embed(given).relu_()], 2)
        overall = []
        for layer in self.rounds:
            hidden, standing = layer(tokens, views, cells)
            tokens = torch.cat([given, hidden], 2)
            overall.append(standing)

        # A move is judged by what the cell where it lands is worth to its own robot.
        places = torch.cat([cells[..., None], landings], 2)
        values = spread(_wishes(self.wish, tokens), views, tuple(range(MAX_ROBOTS)))
        slots = torch.arange(MAX_ROBOTS, device=device)[:, None]
        values = _log(_at_cells(values.flatten(1, 2), places.clamp(min=0) * MAX_ROBOTS + slots))
        here, there = values[:, :, :1], values[:, :, 1:]
        standing = _standing_values(here[:, :, 0], cells >= 0)
        best = standing[:, (slots[:, 0] > 0).long(), None]
        gain, lag = there - here, (here - best).expand_as(there)
        worth = torch.cat([4 * gain.clamp(-0.75, 0.75), gain, (there - best).clamp(-1, 1) * 2, lag], 3).clamp(
            _FLOOR, -_FLOOR
        )
        worth = torch.cat([worth * (slots == 0)[..., None], worth * (slots > 0)[..., None], features], 3)

        around = _at_cells(tokens.view(len(tokens), -1, 4, tokens.shape[2]), places)
        # A token that faces a wall wishes nothing, and what it heard from beyond the wall is void.
        blockers = torch.from_numpy(views.maps.blocker).to(device).view(len(tokens), -1, 4)
        walled = _at_cells(blockers, places)[..., None] == blockers.shape[1]
        around = around.masked_fill(
            walled & (torch.arange(around.shape[4], device=device) >= TOKEN_FEATURES), 0
        )
        turned = torch.cat([around, around.roll(2, 3), around.roll(1, 3) + around.roll(3, 3)], 4)
        nearby = torch.cat([turned[:, :, 0], turned[:, :, 1:].diagonal(dim1=2, dim2=3).transpose(2, 3)], 3)

        context = self.from_overall(torch.cat([*overall, standing.flatten(1)], 1) / 2)
        actions = (self.from_values(worth) + self.from_tokens(nearby) + context[:, None, None]).float()
        legal = landings >= 0
        for block in self.blocks:
            actions = block(actions, legal)
        return self.norm(actions), legal

    @torch.inference_mode()
    def score(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The network as a scorer: log-probabilities by move code (-inf where illegal), and distances."""
        count = len(batch.states)
        scores, distances = np.empty((count, 4 * MAX_ROBOTS), np.float32), np.empty(count, np.float32)
        for start in range(0, count, 32):  # Small batches stay in the CPU's cache.
            rows = slice(start, start + 32)
            output = self(Batch(batch.grids, batch.states[rows]))
            scores[rows] = output.logits.masked_fill(output.logits <= ILLEGAL, -torch.inf).cpu().numpy()
            distances[rows] = output.distance.cpu().numpy()
        return scores, distances
