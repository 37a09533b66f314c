"""The head that the plain networks share: it reads each robot's moves at that robot's cell."""

import torch
from torch import Tensor, nn

PLANE_COUNT = 21
ROBOT_PLANES = slice(10, 15)


def channels_last(planes: Tensor) -> Tensor:
    """The same planes, laid out so that convolutions run faster."""
    return planes.contiguous(memory_format=torch.channels_last)


def at_robots(features: Tensor, planes: Tensor) -> Tensor:
    """From features (B, width, H, W) to (B, 5, width), with the robots in the order of the actions.

    That is by colour, without gaps. The rows after the last robot are zeros.
    """
    robots = planes[:, ROBOT_PLANES].flatten(2)  # (B, 5, cells), one-hot
    present_first = robots.amax(2).argsort(dim=1, descending=True, stable=True)
    by_color = robots @ features.flatten(2).mT
    return by_color.take_along_dim(present_first[:, :, None], 1)


class Readout(nn.Module):
    """Gives logits (B, 20), of which the first 4 × robots count, and a value (B,)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.robot = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, 2 * width), nn.ReLU())
        self.moves = nn.Linear(2 * width, 4)
        self.value = nn.Linear(2 * width, 1)

    def forward(self, features: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
        robots = at_robots(features, planes)
        # A maximum, unlike a mean, does not fade on a larger board.
        board = features.amax((2, 3))[:, None].expand_as(robots)
        hidden = self.robot(torch.cat([robots, board], 2))  # (B, 5, 2 × width)
        return self.moves(hidden).flatten(1), self.value(hidden.amax(1))[:, 0]
