"""Our policy and distance network, four plain ones, and the wrapper for any module of a user's."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

from ricochet_agents.network.mlp import StateMLP as StateMLP  # noqa: E402
from ricochet_agents.network.model import Network as Network  # noqa: E402
from ricochet_agents.network.planes import PlanesNetwork  # noqa: E402
from ricochet_agents.network.protocol import ILLEGAL as ILLEGAL, Output as Output  # noqa: E402
from ricochet_agents.network.recurrent import RecurrentNet as RecurrentNet  # noqa: E402
from ricochet_agents.network.resnet import ResNet as ResNet  # noqa: E402
from ricochet_agents.network.routes.model import RouteNetwork as RouteNetwork  # noqa: E402
from ricochet_agents.network.shape import Shape as Shape  # noqa: E402
from ricochet_agents.network.transformer import AxialTransformer as AxialTransformer  # noqa: E402

__all__ = ["PlanesNetwork"]
