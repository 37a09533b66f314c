"""The size and design of our network."""

from dataclasses import dataclass

from ricochet_env.rules import checks

DESIGNS = ("routes", "wishes")


@dataclass(frozen=True)
class Shape:
    """The network's size and design."""

    rounds: int = 3
    """How often features are carried along the slides."""
    token_width: int = 40
    """The features of a cell: for each heading in `wishes`, and for each robot in `routes`."""
    action_width: int = 96
    design: str = "wishes"
    """Saved SB3 models hold shapes from before there was another."""

    def __post_init__(self) -> None:
        checks.integer("rounds", self.rounds, 1, 16)
        checks.integer("token_width", self.token_width, 1, 1024)
        checks.integer("action_width", self.action_width, 1, 2048)
        object.__setattr__(self, "design", checks.choice("design", self.design, DESIGNS))
