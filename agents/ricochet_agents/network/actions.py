"""The last layers of both designs of our network, in which the moves are compared."""

from torch import Tensor, nn

BELOW_NORMED = -3
"""Hides an illegal move from a maximum over normalised features."""


class ActionBlock(nn.Module):
    """Lets each move see the best of its own robot's moves, and of all moves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own, self.robot, self.everyone = (nn.Linear(width, 2 * width) for _ in range(3))
        self.out = nn.Linear(2 * width, width)

    def forward(self, actions: Tensor, legal: Tensor) -> Tensor:
        """`actions` and the result are (views, slots, headings, width); `legal` lacks the width."""
        normed = self.norm(actions)
        robots = normed.masked_fill(~legal[..., None], BELOW_NORMED).amax(2, keepdim=True)
        hidden = self.own(normed) + (self.robot(robots) + self.everyone(robots.amax(1, keepdim=True)))
        return actions + self.out(hidden.relu())
