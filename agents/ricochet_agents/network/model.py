"""The names under which saved SB3 models have pickled the design `wishes`."""

from ricochet_agents.network.actions import ActionBlock as _ActionBlock
from ricochet_agents.network.shape import Shape
from ricochet_agents.network.wishes.model import WishNetwork as Network, _Round

__all__ = ["Network", "Shape", "_ActionBlock", "_Round"]
