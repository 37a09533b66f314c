"""A deep and narrow network, whose layers run a gated recurrence along the columns and the rows in turn."""

import torch
from torch import Tensor, nn

from ricochet_agents.network.hardware import fast_arithmetic
from ricochet_agents.network.readout import PLANE_COUNT, at_robots, channels_last

AXES = 1, 2
"""Of features (B, rows, cols, width): down the columns, and along the rows."""


class Recurrence(nn.Module):
    """Passes the strongest signal along each line of cells, in both directions. It has no weights.

    state[i] = max(keep[i] × state[i − 1], take[i] × (own[i] + passed[i − 1]))
    """

    def forward(self, signals: Tensor, gates: Tensor, axis: int) -> Tensor:
        """From (B, rows, cols, 2 × channels) and (…, 4 × channels) to the states (…, 2, channels)."""
        own, passed = signals.movedim(axis, 0).chunk(2, 3)
        keep_on, take_on, keep_back, take_back = gates.movedim(axis, 0).chunk(4, 3)
        offers = _both_ways(own, own)
        offers[1:] += _both_ways(passed, passed)[:-1]
        offers = offers * _both_ways(take_on, take_back)
        state, states = torch.zeros_like(offers[0]), []
        for keep, offer in zip(_both_ways(keep_on, keep_back), offers, strict=True):
            state = torch.maximum(keep * state, offer)
            states.append(state)
        on, back = torch.stack(states, 1)
        return torch.stack([on, back.flip(0)]).movedim((0, 1), (3, axis))


class Layer(nn.Module):
    """A recurrence and an MLP. Both directions share their weights, so each lesson is learned once."""

    def __init__(self, width: int, channels: int, axis: int) -> None:
        super().__init__()
        self.axis = axis
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.signals = nn.Linear(width, 2 * channels)
        self.recurrence = Recurrence()
        self.mlp = nn.Sequential(
            nn.Linear(width + channels, 2 * width), nn.ReLU(), nn.Linear(2 * width, width, bias=False)
        )

    def forward(self, cells: Tensor, gates: Tensor) -> Tensor:
        """`cells` and the result are (B, rows, cols, width)."""
        normed = self.norm(cells)
        forwards, backwards = self.recurrence(self.signals(normed), gates, self.axis).unbind(3)
        return cells + self.mlp(torch.cat([normed, forwards + backwards], 3))


class ScanNet(nn.Module):
    """Gives logits (B, 20), a value (B,) and what-if maps (B, 5, rows, cols), on any board.

    A forward hook on `tower[k]` gets that layer's features as (B, rows, cols, width). They are bfloat16
    where the hardware has it, which halves the time.
    """

    def __init__(self, width: int = 32, layers: int = 10, channels: int = 32) -> None:
        super().__init__()
        self.width, self.layers, self.channels = width, layers, channels
        self.embed = nn.Conv2d(PLANE_COUNT, width, 3, padding=1)
        # All layers share the gates, so what stops a signal is learned only once for each direction.
        self.gates = nn.ModuleList(nn.Linear(width, 4 * channels) for _ in AXES)
        for gate in self.gates:
            nn.init.ones_(gate.get_parameter("bias"))  # Mostly open, so that signals carry from the start.
        self.tower = nn.ModuleList(Layer(width, channels, AXES[k % 2]) for k in range(layers))
        self.norm = nn.LayerNorm(width)
        self.signals, self.recurrence = nn.Linear(width, 2 * channels), Recurrence()
        self.moves = nn.Sequential(nn.Linear(2 * width + channels, 128), nn.ReLU(), nn.Linear(128, 1))
        self.value = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 1))
        self.map_cell, self.map_robot = nn.Linear(width, 32, bias=False), nn.Linear(2 * width, 32)
        self.maps = nn.Sequential(nn.ReLU(), nn.Linear(32, 1))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with fast_arithmetic(planes.device):
            cells = self.embed(channels_last(planes)).permute(0, 2, 3, 1)
            given = 3 * cells.relu()  # The factor lets a gate shut in fewer updates.
            gates = [gate(given).sigmoid() for gate in self.gates]
            for k, layer in enumerate(self.tower):
                cells = layer(cells, gates[k % 2])
            cells = self.norm(cells)

            # A robot is known by its cell and the whole board, and a move by what arrives from its direction.
            board, signals = cells.amax((1, 2)), self.signals(cells)
            own = _at_robots(cells, planes)
            robots = torch.cat([own, board[:, None].expand_as(own)], 2)
            (north, south), (west, east) = (
                _at_robots(self.recurrence(signals, gate, axis).flatten(3), planes).chunk(2, 2)
                for gate, axis in zip(gates, AXES, strict=True)
            )
            moves = torch.stack([torch.cat([robots, ahead], 2) for ahead in (north, east, south, west)], 2)
            maps = self.maps(self.map_cell(cells)[:, None] + self.map_robot(robots)[:, :, None, None])
        logits, value = self.moves(moves.to(planes)).flatten(1), 4 * self.value(board.to(planes))[:, 0]
        return logits, value, maps[..., 0].to(planes)


def _both_ways(on: Tensor, back: Tensor) -> Tensor:
    """(steps, 2, …), with the way back reversed, so that one loop runs both."""
    return torch.stack([on, back.flip(0)], 1)


def _at_robots(cells: Tensor, planes: Tensor) -> Tensor:
    return at_robots(cells.permute(0, 3, 1, 2), planes)
