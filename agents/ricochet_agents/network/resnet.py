"""A plain residual network of 3×3 convolutions."""

from torch import Tensor, nn

from ricochet_agents.network.readout import PLANE_COUNT, Readout, channels_last


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features.relu()).relu())


def residual_tower(planes: int, width: int, blocks: int) -> nn.Sequential:
    """From (B, planes, H, W) to (B, width, H, W)."""
    return nn.Sequential(nn.Conv2d(planes, width, 3, padding=1), *(Block(width) for _ in range(blocks)))


class ResNet(nn.Module):
    """Each block lets a cell see two cells further. It takes boards of any size."""

    def __init__(self, width: int = 32, blocks: int = 6) -> None:
        super().__init__()
        self.width, self.blocks = width, blocks
        self.tower = residual_tower(PLANE_COUNT, width, blocks)
        self.readout = Readout(width)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        return self.readout(self.tower(channels_last(planes)), planes)
