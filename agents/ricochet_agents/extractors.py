"""Stable-Baselines3 features extractors for our observations."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.nn import functional

from ricochet_agents.checkpoints import load_checkpoint
from ricochet_agents.network import Network, PlanesNetwork
from ricochet_agents.network.building import build_network, parse_named
from ricochet_agents.network.interface import ILLEGAL
from ricochet_agents.network.planes import as_network, unwrap
from ricochet_agents.network.readout import at_robots
from ricochet_agents.network.resnet import residual_tower
from ricochet_agents.network.shape import Shape
from ricochet_env.envs.goals import with_goal
from ricochet_env.observations import PLANES, STATE_FIELDS
from ricochet_env.rules import RicochetError
from ricochet_env.rules.state import MAX_ROBOTS

ACTIONS = 4 * MAX_ROBOTS
_USUAL_LONGEST = 10


class ResNetExtractor(BaseFeaturesExtractor):
    """The plain ResNet for SB3's `CnnPolicy`, whose own network needs images of 36×36 or more."""

    def __init__(
        self, observation_space: spaces.Space[Any], features_dim: int = 256, width: int = 32, blocks: int = 6
    ) -> None:
        super().__init__(observation_space, features_dim)
        self.tower = residual_tower(_depth_of(observation_space), width, blocks)
        read = (MAX_ROBOTS + 1) * width  # At each robot, and the maximum over the board.
        self.out = nn.Sequential(nn.LayerNorm(read), nn.Linear(read, features_dim), nn.ReLU())

    def forward(self, observations: Tensor) -> Tensor:
        features = self.tower(observations)
        return self.out(torch.cat([at_robots(features, observations).flatten(1), features.amax((2, 3))], 1))


class RicochetExtractor(BaseFeaturesExtractor):
    """Gives 20 probabilities by action, a tenth of the estimated distance, and features of the position.

    `network` is a name such as `"routes:rounds=2"`, a checkpoint's path, or a module. That is copied, unless
    `in_place` is true. With `scaled=False` it gives logits, which are `ILLEGAL` for illegal moves, and minus
    the value. Those would saturate an ordinary layer.
    """

    def __init__(
        self, observation_space: Any, network: Any = None, scaled: bool = True, in_place: bool = False
    ) -> None:
        is_goal_env = isinstance(observation_space, spaces.Dict) and "observation" in observation_space.spaces
        box = observation_space["observation"] if is_goal_env else observation_space
        made, self._awaited = _make_network(network, observation_space, in_place)
        if made.observation != "state":
            _depth_of(box)
        elif len(box.shape) != 1 or box.shape[0] < len(STATE_FIELDS):
            raise RicochetError(f"observation: this network needs 'state', not {box}")
        self._rows = int(box.high[0]) + 1 if made.observation == "state" else box.shape[1]
        shape = getattr(made, "shape", None)
        super().__init__(observation_space, ACTIONS + 1 + (shape.action_width if shape else 0))
        self.network = made
        self.register_buffer("scaled", torch.tensor(True) if scaled else None)

    def forward(self, observations: Any) -> Tensor:
        if self._awaited:
            raise self._awaited
        if isinstance(observations, dict):
            parts = {name: part.cpu().numpy() for name, part in observations.items()}
            whole = with_goal(parts, self.network.observation, self._rows)
            observations = torch.from_numpy(whole).to(observations["observation"])
        if self.network.observation == "state":  # A mask may follow its integers.
            state, mask = observations.tensor_split([len(STATE_FIELDS)], 1)
            logits, value, summary, _ = self.network.on_observations(
                state, mask != 0 if mask.shape[1] else None
            )
        else:
            logits, value, summary, _ = self.network.on_observations(observations)
        distance = -(logits.amax(1) if value is None else value)[:, None]
        logits = functional.pad(logits, (0, ACTIONS - logits.shape[1]), value=ILLEGAL)
        if self.scaled:
            logits, distance = logits.softmax(1), distance / _USUAL_LONGEST
        elif self.network.observation == "planes":
            logits = logits.log_softmax(1).masked_fill(logits <= ILLEGAL, ILLEGAL)
        return torch.cat([logits, distance, summary], 1)

    def apply(self, fn: Callable[[nn.Module], None]) -> Self:
        """Lets SB3's `ortho_init` pass by, which would overwrite the network's weights."""
        return self if getattr(fn, "func", None) is BasePolicy.init_weights else super().apply(fn)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        self._awaited = None
        if f"{prefix}network.wish.weight" in state_dict:
            _check_wishes(
                self.network, {key.removeprefix(f"{prefix}network."): state_dict[key] for key in state_dict}
            )
        if self.scaled is not None:
            # A model that was saved without this mark was trained on the unscaled features.
            state_dict.setdefault(f"{prefix}scaled", torch.tensor(False))
        super()._load_from_state_dict(state_dict, prefix, *args)


@dataclass
class _FirstNetworks:
    """The checkpoints that a model was started from.

    SB3 builds a saved model from its `policy_kwargs` before it loads the weights, and by then a path in
    there may lead nowhere. Of what SB3 saves, an extractor can reach only the observation space. So this
    note rides on that.
    """

    networks: dict[str, Shape | nn.Module] = field(default_factory=dict)
    was_saved: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, was_saved=True)


def _make_network(network: Any, space: Any, in_place: bool = False) -> tuple[Network, RicochetError | None]:
    """The network; and if it is only a frame for a saved model's weights, the error for any use without."""
    if network is None:
        network = Shape(design="routes")
    if isinstance(network, nn.Module):
        return as_network(network if in_place else copy.deepcopy(network)), None
    is_name = isinstance(network, str) and not os.path.exists(network) and parse_named(network)
    if is_name or isinstance(network, Shape):
        return as_network(build_network(network)), None
    path, first = os.fspath(network), vars(space).setdefault("ricochet_first_networks", _FirstNetworks())
    saved = first.networks.get(path) if first.was_saved else None
    try:
        loaded = load_checkpoint(network).network.train()
        frame: Any = copy.deepcopy(unwrap(loaded)) if isinstance(loaded, PlanesNetwork) else loaded.shape
        if saved is not None and repr(saved) != repr(frame):
            raise RicochetError(f"{path} no longer holds the network that this model started from")
    except RicochetError as error:
        if saved is None:
            raise
        return _make_network(saved, space)[0], error
    first.networks[path] = frame
    return loaded, None


def _check_wishes(network: Network, weights: dict[str, Tensor]) -> None:
    """A saved model that names no network, or `pretrained`, may have meant another one than that is today."""
    rounds = 1 + sum(key.startswith("rounds.") and key.endswith(".wish.weight") for key in weights)
    width, action_width = len(weights["embed.weight"]), len(weights["norm.weight"])
    if getattr(network, "shape", None) != Shape(rounds, width, action_width, "wishes"):
        named = {"network": f"wishes:rounds={rounds},width={width},action_width={action_width}"}
        raise RicochetError(
            f"this model was saved with the network `wishes`. Load it with custom_objects="
            f"{ {'policy_kwargs': named} }, or put that `network` where its own policy_kwargs had one"
        )


def _depth_of(space: spaces.Space[Any]) -> int:
    shape = space.shape or ()
    if len(shape) != 3 or shape[0] < len(PLANES):
        raise RicochetError(f"observation: this network needs 'planes' or 'features', not {space}")
    return shape[0]
