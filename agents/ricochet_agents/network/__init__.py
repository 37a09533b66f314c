"""The interface of a network, our own networks, and the adapter for any module of a user's."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

from ricochet_agents.network.building import build_network  # noqa: E402
from ricochet_agents.network.interface import Network, Output  # noqa: E402
from ricochet_agents.network.planes import PlanesNetwork  # noqa: E402

__all__ = ["Network", "Output", "PlanesNetwork", "build_network"]
