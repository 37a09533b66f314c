"""A network that thinks by repeating one block of convolutions. It keeps nothing between moves."""

import torch
from torch import Tensor, nn

from ricochet_agents.network.readout import PLANE_COUNT, Readout, channels_last


class RecurrentNet(nn.Module):
    """Each thinking step lets a cell see two cells further. Raise `steps` at test time to think longer."""

    def __init__(self, width: int = 32, steps: int = 8) -> None:
        super().__init__()
        self.width, self.steps = width, steps
        self.recall = nn.Conv2d(PLANE_COUNT, width, 3, padding=1)
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, 2 * width, 3, padding=1)
        self.readout = Readout(width)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        board = self.recall(channels_last(planes))  # (B, width, H, W), as is the thought.
        thought = torch.zeros_like(board)
        if self.training:
            # A head start of random length keeps it from counting steps, so that more of them can help.
            with torch.no_grad():
                for _ in range(int(torch.randint(self.steps + 1, ()))):
                    thought = self._think(thought, board)
        for _ in range(self.steps):
            thought = self._think(thought, board)
        return self.readout(thought, planes)

    def _think(self, thought: Tensor, board: Tensor) -> Tensor:
        """Every step sees the board again. A gate keeps the thought within ±1 however many there are."""
        proposal, gate = self.second((self.first(thought) + board).relu()).chunk(2, 1)
        return torch.lerp(thought, proposal.tanh(), gate.sigmoid())
