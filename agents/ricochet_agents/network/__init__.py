"""Our policy and distance network, four plain ones, and the wrapper for any module of a user's."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

from ricochet_agents.network.mlp import StateMLP  # noqa: E402
from ricochet_agents.network.model import Network  # noqa: E402
from ricochet_agents.network.planes import PlanesNetwork  # noqa: E402
from ricochet_agents.network.protocol import ILLEGAL, Output  # noqa: E402
from ricochet_agents.network.recurrent import RecurrentNet  # noqa: E402
from ricochet_agents.network.resnet import ResNet  # noqa: E402
from ricochet_agents.network.routes.model import RouteNetwork  # noqa: E402
from ricochet_agents.network.shape import Shape  # noqa: E402
from ricochet_agents.network.transformer import AxialTransformer  # noqa: E402

__all__ = [
    "ILLEGAL",
    "AxialTransformer",
    "Network",
    "Output",
    "PlanesNetwork",
    "RecurrentNet",
    "ResNet",
    "RouteNetwork",
    "Shape",
    "StateMLP",
]
