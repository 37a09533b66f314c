"""A transformer whose cells attend along their row, and then along their column (axial attention)."""

import torch
from torch import Tensor, nn

from ricochet_agents.network.readout import PLANE_COUNT, Readout, channels_last


class LineAttention(nn.Module):
    """Half of the heads look one way along a line of cells, and half the other way.

    Instead of a position code, each head has a learned penalty per cell of distance, which also holds
    on longer lines than it was trained on.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.log_penalty = nn.Parameter(-0.5 - 1.5 * (torch.arange(heads) // 2).float())

    def forward(self, cells: Tensor) -> Tensor:
        """`cells` and the result are (B, lines, length, width)."""
        lines = self.norm(cells).flatten(0, 1)
        depth = lines.shape[2] // self.heads
        parts = self.query_key_value(lines).split(depth, 2)  # Each is (B × lines, length, depth).
        heard = []
        # On lines this short, torch's own attention spends most of its time on copies.
        for head, bias in enumerate(self._bias(lines.shape[1])):
            query, key, value = parts[head :: self.heads]
            heard.append(bias.baddbmm(query, key.mT, alpha=depth**-0.5).softmax(2) @ value)
        return cells + self.out(torch.cat(heard, 2).view(cells.shape))

    def _bias(self, length: int) -> Tensor:
        """(heads, length, length)."""
        places = torch.arange(length, device=self.log_penalty.device)
        ways = 1 - 2 * (torch.arange(self.heads, device=places.device) % 2)
        ahead = ways[:, None, None] * (places - places[:, None])
        return (-self.log_penalty.exp()[:, None, None] * ahead).masked_fill(ahead < 0, -torch.inf)


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.rows, self.columns = LineAttention(width, heads), LineAttention(width, heads)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, cells: Tensor) -> Tensor:
        """`cells` and the result are (B, H, W, width)."""
        for attention in (self.rows, self.columns):
            cells = attention(cells).transpose(1, 2).contiguous()
        return cells + self.mlp(cells)


class AxialTransformer(nn.Module):
    """Each layer lets a cell see its whole row and column. It takes boards of any size."""

    def __init__(self, width: int = 32, layers: int = 4, heads: int = 4) -> None:
        super().__init__()
        if heads % 2 or width % heads:
            raise ValueError(f"heads must be even and divide the width, {width}; got {heads}")
        self.width, self.layers, self.heads = width, layers, heads
        self.embed = nn.Conv2d(PLANE_COUNT, width, 3, padding=1)
        self.tower = nn.Sequential(*(Layer(width, heads) for _ in range(layers)))
        self.readout = Readout(width)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.tower(self.embed(channels_last(planes)).permute(0, 2, 3, 1))
        return self.readout(cells.permute(0, 3, 1, 2), planes)
