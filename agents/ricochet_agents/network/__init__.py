"""The policy and distance network."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

from ricochet_agents.network.model import Network, Shape  # noqa: E402
from ricochet_agents.network.protocol import ILLEGAL, Output  # noqa: E402

__all__ = ["ILLEGAL", "Network", "Output", "Shape"]
