"""The policy and distance network."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

from ricochet_agents.network.model import ILLEGAL, Network, Output, Shape  # noqa: E402

__all__ = ["ILLEGAL", "Network", "Output", "Shape"]
