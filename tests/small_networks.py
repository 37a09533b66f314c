"""Networks as users write them."""

import torch
from torch import nn


def flat(side=8, actions=8):
    """Only logits, and only for boards of one size."""
    return nn.Sequential(nn.Flatten(), nn.Linear(21 * side * side, 32), nn.ReLU(), nn.Linear(32, actions))


class Awkward(nn.Module):
    """Any size, with a value of shape (B, 1), batch norm, dropout, a lazy layer and tied weights."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.drop = nn.LazyConv2d(8, 3, padding=1), nn.BatchNorm1d(8), nn.Dropout(0.2)
        self.mix, self.again = nn.Linear(8, 8), nn.Linear(8, 8)
        self.again.weight = self.mix.weight
        self.head = nn.Linear(8, 21)

    def forward(self, planes):
        out = self.head(self.again(self.mix(self.drop(self.norm(self.conv(planes).amax((2, 3)))))))
        return out[:, :20], out[:, 20:]


class Prefers(nn.Module):
    """The same logits everywhere. It notes the shapes that it is given."""

    def __init__(self, *logits):
        super().__init__()
        self.logits, self.shapes = nn.Parameter(torch.tensor(logits, dtype=torch.float)), set()

    def forward(self, planes):
        self.shapes.add(tuple(planes.shape[1:]))
        return self.logits.expand(len(planes), -1)


class OnState(nn.Module):
    """Logits and a value, from the state's integers."""

    observation = "state"

    def __init__(self):
        super().__init__()
        self.logits, self.value = nn.Linear(24, 8), nn.Linear(24, 1)

    def forward(self, state):
        return self.logits(state / 8), self.value(state / 8)


def linear():
    return nn.Sequential(nn.Flatten(), nn.Linear(21 * 64, 8))
