"""Our network, in the design `wishes`. It treats all colours, and all eight symmetries of a board, alike.

geometry.py explains views, slots and tokens, and spread.py wishes and values. In the shapes below there
are 5 slots, 4 headings, and 4 tokens for each cell.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ricochet_agents.network.actions import BELOW_NORMED, ActionBlock
from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.hardware import fast_arithmetic, fast_dtype, full_precision
from ricochet_agents.network.interface import ILLEGAL, Network, Output
from ricochet_agents.network.shape import Shape
from ricochet_agents.network.wishes.geometry import (
    ACTION_FEATURES,
    FINISHER,
    TOKEN_FEATURES,
    TOKEN_SCALE,
    Views,
    make_views,
)
from ricochet_agents.network.wishes.maps import ANY_HELPER
from ricochet_agents.network.wishes.spread import WISHES, spread
from ricochet_env.rules.batches import Batch
from ricochet_env.rules.sliding import offset
from ricochet_env.rules.state import MAX_ROBOTS

_VALUES = 2 * CHANNELS  # A cell's values to one robot: on each map, one for each discount.
_LOG_SCALE = 4  # A wish is exp(_LOG_SCALE × score), and values come back to the scale of the scores.
_WISH_GAIN = _LOG_SCALE / math.log(2)  # exp2 is quicker than exp.
_WISH_LIMIT = 43.25  # Keeps the sums of wishes well inside float32.
_UNREACHABLE = 1e-20
_VALUE_LIMIT = 8.0
_USUAL_LENGTH, _LENGTH_SPREAD = 6, 3  # The distance head's output is in these units.


def _wishes(layer: nn.Linear, tokens: Tensor) -> Tensor:
    """(views, tokens, WISHES), all positive."""
    scores = functional.linear(tokens, layer.weight * _WISH_GAIN)
    return functional.hardtanh(scores, -_WISH_LIMIT, _WISH_LIMIT).float().exp2_()


def _log(values: Tensor) -> Tensor:
    return (values + _UNREACHABLE).log() / _LOG_SCALE


def _at_cells(by_cell: Tensor, cells: Tensor) -> Tensor:
    """Look up `by_cell` (views, cells, ...) at `cells` (views, ...). An absent cell reads cell 0."""
    first = torch.arange(len(by_cell), device=by_cell.device) * by_cell.shape[1]
    rows = cells.clamp(min=0).flatten(1) + first[:, None]
    return by_cell.flatten(0, 1).index_select(0, rows.flatten()).view(*cells.shape, *by_cell.shape[2:])


def _standing_values(here: Tensor, present: Tensor) -> Tensor:
    """From each robot's values where it stands, (views, slots, _VALUES), to (views, 2, _VALUES).

    The two are the finisher's and the best helper's.
    """
    helpers = here[:, 1:].masked_fill(~present[:, 1:, None], -2 * _VALUE_LIMIT)
    return torch.stack([here[:, FINISHER], helpers.amax(1)], 1)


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
        """New features (views, tokens, width), and the standing values (views, 2 × _VALUES)."""
        values, standing = self._spread(tokens, views, cells)
        heard = self._hear(values.to(tokens.dtype), standing, views.cols)
        hidden = torch.addmm(heard.flatten(0, 2), tokens.flatten(0, 1), self.own.weight.T)
        return hidden.relu_().view(*tokens.shape[:2], -1), standing

    def _spread(self, tokens: Tensor, views: Views, cells: Tensor) -> tuple[Tensor, Tensor]:
        """How much better each cell is than where the robots stand, (views, cells, 2 × _VALUES), and that."""
        values = _log(spread(_wishes(self.wish, tokens), views, (FINISHER, ANY_HELPER)))
        as_finisher, as_helper = _at_cells(values, cells).unbind(2)  # (views, slots, _VALUES)
        standing = _standing_values(torch.cat([as_finisher[:, :1], as_helper[:, 1:]], 1), cells >= 0)
        values = (values - standing[:, None]).clamp(-_VALUE_LIMIT, _VALUE_LIMIT)
        return values.flatten(2), standing.flatten(1)

    def _hear(self, values: Tensor, standing: Tensor, cols: int) -> Tensor:
        """(views, cells, headings, width)."""
        size = values.shape[1]
        here = self.here(values) + self.overall(standing / 2)[:, None].expand(-1, size, -1).contiguous()
        padded = functional.pad(self.ahead(values), (0, 0, cols, cols))  # A blank row above and below.
        first_cells_ahead = (cols + offset(heading, cols) for heading in range(4))
        # Sums of whole planes are much faster on a CPU than one sum broadcast over the headings.
        return torch.stack([here + padded[:, at : at + size] for at in first_cells_ahead], 2)


def _worth_of_moves(wishes: Tensor, views: Views, places: Tensor) -> tuple[Tensor, Tensor]:
    """Judge each move by what the cell where it lands is worth to its own robot.

    Gives (views, slots, headings, 8 × _VALUES), and the standing values (views, 2 × _VALUES).
    """
    slots = torch.arange(MAX_ROBOTS, device=places.device)
    values = spread(wishes, views, tuple(range(MAX_ROBOTS))).flatten(1, 2)  # (views, cells × slots, _VALUES)
    values = _log(_at_cells(values, places.clamp(min=0) * MAX_ROBOTS + slots[:, None]))
    here, there = values[:, :, :1], values[:, :, 1:]
    standing = _standing_values(here[:, :, 0], places[:, :, 0] >= 0)
    is_helper = slots != FINISHER
    best = standing[:, is_helper.long(), None]  # Of the robots in the mover's role.

    gain = there - here
    small_gain = 4 * gain.clamp(-0.75, 0.75)
    lead_after, lead_before = 2 * (there - best).clamp(-1, 1), (here - best).expand_as(there)
    worth = torch.cat([small_gain, gain, lead_after, lead_before], 3).clamp(-_VALUE_LIMIT, _VALUE_LIMIT)
    # Each role has its own half, and so its own weights.
    by_role = [worth * ~is_helper[:, None, None], worth * is_helper[:, None, None]]
    return torch.cat(by_role, 3), standing.flatten(1)


def _tokens_near_moves(tokens: Tensor, views: Views, places: Tensor) -> Tensor:
    """(views, slots, headings, 6 × token): the tokens of a move's first and last cell.

    Each cell gives three: the one that faces the move's way, the opposite one, and the other two summed.
    """
    by_cell = tokens.view(len(tokens), -1, 4, tokens.shape[2])
    around = _at_cells(by_cell, places)  # (views, slots, places, headings, token)

    # A token that faces a wall wishes nothing, and what it heard from beyond the wall is void.
    blockers = torch.from_numpy(views.maps.blocker).to(tokens.device).view(len(tokens), -1, 4)
    no_cell = blockers.shape[1]
    walled = _at_cells(blockers, places)[..., None] == no_cell
    learned = torch.arange(tokens.shape[2], device=tokens.device) >= TOKEN_FEATURES
    around = around.masked_fill(walled & learned, 0)

    behind, sideways = around.roll(2, 3), around.roll(1, 3) + around.roll(3, 3)
    turned = torch.cat([around, behind, sideways], 4)
    at_start = turned[:, :, 0]
    at_own_landing = turned[:, :, 1:].diagonal(dim1=2, dim2=3).transpose(2, 3)
    return torch.cat([at_start, at_own_landing], 3)


def _mix_views(per_view: tuple[Tensor, ...], preference: Tensor, views: Views, count: int) -> Output:
    """One output for each of `count` puzzles. The vortex has a view for each robot, mixed by preference.

    The logits come in by slot, (views, slots, headings), and go out by move code, as log-probabilities.
    """
    by_slot, value, summary = per_view
    puzzle, colors = (torch.from_numpy(array).to(by_slot.device) for array in (views.puzzle, views.colors))
    by_code = torch.zeros_like(by_slot).scatter(1, colors[..., None].expand_as(by_slot), by_slot).flatten(1)

    # Each view has a place among (puzzles, finishers), where the other places count for nothing.
    place = puzzle, colors[:, FINISHER]
    preferences = by_slot.new_full((count, MAX_ROBOTS), ILLEGAL).index_put(place, 2 * preference)
    log_share = preferences.log_softmax(1)[place]  # (views,)
    weighted = by_code.log_softmax(1) + log_share[:, None]
    mixed = (
        by_slot.new_full((count, MAX_ROBOTS, 4 * MAX_ROBOTS), ILLEGAL).index_put(place, weighted).logsumexp(1)
    )
    legal = torch.zeros_like(mixed, dtype=torch.bool).index_put((puzzle,), by_code > ILLEGAL)

    share = log_share.exp()
    return Output(
        mixed.masked_fill(~legal, ILLEGAL),
        value.new_zeros(count).index_add(0, puzzle, share * value),
        summary.new_zeros((count, summary.shape[1])).index_add(0, puzzle, share[:, None] * summary),
    )


class WishNetwork(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        token, width = TOKEN_FEATURES + shape.token_width, shape.action_width
        self.embed = nn.Linear(TOKEN_FEATURES, shape.token_width)
        self.rounds = nn.ModuleList(_Round(shape.token_width) for _ in range(shape.rounds - 1))
        self.wish = nn.Linear(token, WISHES, bias=False)
        self.from_values = nn.Linear(8 * _VALUES + ACTION_FEATURES, width)
        self.from_tokens = nn.Linear(6 * token, width, bias=False)
        self.from_overall = nn.Linear(2 * _VALUES * shape.rounds, width, bias=False)
        self.blocks = nn.ModuleList(ActionBlock(width) for _ in range(2))
        self.norm = nn.LayerNorm(width)
        self.logit = nn.Linear(width, 1)
        self.summary = nn.Linear(width, width)
        self.verdict = nn.Linear(width, 2)
        self.float()  # The kernels take nothing longer, whatever torch's default is.

    def forward(self, batch: Batch) -> Output:
        with full_precision(self.logit.weight.device):
            return self._judge(batch)

    def start_values_at_zero(self) -> None:
        nn.init.constant_(self.verdict.bias, -_USUAL_LENGTH / _LENGTH_SPREAD)

    def _judge(self, batch: Batch) -> Output:
        views, device = make_views(batch), self.logit.weight.device
        cells, landings = (torch.from_numpy(array).to(device) for array in (views.cells, views.landings))
        legal = landings >= 0  # (views, slots, headings)
        with fast_arithmetic(device):
            tokens, standings = self._run_rounds(views, cells)
            # (views, slots, places): where each robot stands, and where its four moves end.
            places = torch.cat([cells[..., None], landings], 2)
            actions = self._encode_actions(tokens, standings, views, places)
            for block in self.blocks:
                actions = block(actions, legal)
            actions = self.norm(actions)

        logits = self.logit(actions)[..., 0].masked_fill(~legal, ILLEGAL)
        summary = self.summary(actions.masked_fill(~legal[..., None], BELOW_NORMED).amax((1, 2))).relu()
        distance, preference = self.verdict(summary).unbind(1)
        per_view = logits, -_USUAL_LENGTH - _LENGTH_SPREAD * distance, summary
        return _mix_views(per_view, preference, views, len(batch.states))

    def _run_rounds(self, views: Views, cells: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The tokens (views, tokens, TOKEN_FEATURES + token_width), and each round's standing values."""
        given = torch.from_numpy(views.tokens).to(cells.device).to(fast_dtype(cells.device)).mul_(TOKEN_SCALE)
        tokens = torch.cat([given, self.embed(given).relu_()], 2)
        standings = []
        for layer in self.rounds:
            hidden, standing = layer(tokens, views, cells)
            tokens = torch.cat([given, hidden], 2)
            standings.append(standing)
        return tokens, standings

    def _encode_actions(
        self, tokens: Tensor, standings: list[Tensor], views: Views, places: Tensor
    ) -> Tensor:
        """The last round, which is read by the moves: (views, slots, headings, action_width)."""
        worth, standing = _worth_of_moves(_wishes(self.wish, tokens), views, places)
        given = torch.from_numpy(views.actions).to(places.device)
        nearby = _tokens_near_moves(tokens, views, places)
        context = self.from_overall(torch.cat([*standings, standing], 1) / 2)[:, None, None]
        return (self.from_values(torch.cat([worth, given], 3)) + self.from_tokens(nearby) + context).float()
