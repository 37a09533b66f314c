"""Stable-Baselines3 features extractors for our observations."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from ricochet_agents.checkpoints import load_network
from ricochet_agents.network import Network, Shape
from ricochet_agents.network.building import build_named, parse_named
from ricochet_agents.network.planes import as_batch_network, observation_of
from ricochet_agents.network.protocol import ILLEGAL, BatchNetwork
from ricochet_agents.network.readout import ROBOT_PLANES, at_robots
from ricochet_agents.network.resnet import residual_tower
from ricochet_env.envs.goals import with_goal
from ricochet_env.observations import PLANES, STATE_FIELDS, decode_planes
from ricochet_env.rules import Batch, RicochetError
from ricochet_env.rules.play import action_codes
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


class InPlace:
    """As a policy's `network`, makes it train this very module. A target network still gets a copy."""

    def __init__(self, network: nn.Module) -> None:
        self._network, self._taken = network, False

    def take(self) -> nn.Module:
        taken, self._taken = self._taken, True
        return copy.deepcopy(self._network) if taken else self._network


class RicochetExtractor(BaseFeaturesExtractor):
    """Gives 20 probabilities by action, a tenth of the estimated distance, and features of the position.

    `network` is a name such as `"routes:rounds=2"`, a `Shape`, a checkpoint's path, or a module to copy.
    With `scaled=False` it gives log-probabilities, which are `ILLEGAL` for illegal moves, and the distance
    in moves. Those would saturate an ordinary layer.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], network: Any = None, scaled: bool = True
    ) -> None:
        is_goal_env = isinstance(observation_space, spaces.Dict) and "observation" in observation_space.spaces
        box: Any = observation_space["observation"] if is_goal_env else observation_space  # type: ignore[index]
        made, self._awaited = _make_network(network, observation_space)
        self.on_state = observation_of(made) == "state"
        if not self.on_state:
            _depth_of(box)
        elif len(box.shape) != 1 or box.shape[0] < len(STATE_FIELDS):
            raise RicochetError(f"observation: this network needs 'state', not {box}")
        self._rows = int(box.high[0]) + 1 if self.on_state else None
        summary = made.shape.action_width if isinstance(made, Network) else 0
        super().__init__(observation_space, ACTIONS + 1 + summary)
        self.network = made
        self.register_buffer("scaled", torch.tensor(True) if scaled else None)

    def forward(self, observations: Tensor | dict[str, Tensor]) -> Tensor:
        if self._awaited:
            raise self._awaited
        if self.on_state:
            return self._from_state(observations)
        batch = _decode(observations)
        output = self.network(batch)
        by_action = output.logits.gather(
            1, torch.from_numpy(action_codes(batch.states)).to(output.logits.device)
        )
        distance = output.distance[:, None]
        if self.scaled:
            by_action, distance = by_action.exp(), distance / _USUAL_LONGEST
        return torch.cat([by_action, distance, output.summary], 1)

    def _from_state(self, observations: Any) -> Tensor:
        """The module's own logits. A mask may follow the state's integers, and then it is applied."""
        if isinstance(observations, dict):
            parts = {name: part.cpu().numpy() for name, part in observations.items()}
            observations = torch.from_numpy(with_goal(parts, "state", self._rows or 0)).to(
                observations["observation"]
            )
        logits, value = self.network.call(observations[:, : len(STATE_FIELDS)], 1)  # type: ignore[operator]
        if (legal := observations[:, len(STATE_FIELDS) :]).shape[1]:
            logits = logits[:, : legal.shape[1]]
            logits = logits.masked_fill(legal[:, : logits.shape[1]] == 0, ILLEGAL)
        unused = logits.new_full((len(logits), ACTIONS - logits.shape[1]), ILLEGAL)
        distance = (unused.new_zeros(len(logits)) if value is None else -value)[:, None]
        features = torch.cat([logits, unused], 1)
        return torch.cat(
            [features.softmax(1), distance / _USUAL_LONGEST] if self.scaled else [features, distance], 1
        )

    def apply(self, fn: Callable[[nn.Module], None]) -> Self:
        """Lets SB3's `ortho_init` pass by, which would overwrite the network's weights."""
        return self if getattr(fn, "func", None) is BasePolicy.init_weights else super().apply(fn)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        self._awaited = None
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


def _make_network(network: Any, space: spaces.Space[Any]) -> tuple[BatchNetwork, RicochetError | None]:
    """The network; and if it is only a frame for a saved model's weights, the error for any use without."""
    if isinstance(network, InPlace):
        return as_batch_network(network.take()), None
    if isinstance(network, nn.Module):
        return as_batch_network(copy.deepcopy(network)), None
    if isinstance(network, Shape | None):
        return Network(network), None
    if isinstance(network, str) and not os.path.exists(network) and (named := parse_named(network)):
        return as_batch_network(build_named(*named)), None
    path, first = os.fspath(network), vars(space).setdefault("ricochet_first_networks", _FirstNetworks())
    saved = first.networks.get(path) if first.was_saved else None
    try:
        loaded = load_network(network)
        frame = loaded.shape if isinstance(loaded, Network) else copy.deepcopy(loaded)
        if saved is not None and repr(saved) != repr(frame):
            raise RicochetError(f"{path} no longer holds the network that this model started from")
    except RicochetError as error:
        if saved is None:
            raise
        return _make_network(saved, space)[0], error
    first.networks[path] = frame
    return as_batch_network(loaded), None


def _depth_of(space: spaces.Space[Any]) -> int:
    shape = space.shape or ()
    if len(shape) != 3 or shape[0] < len(PLANES):
        raise RicochetError(f"observation: this network needs 'planes' or 'features', not {space}")
    return shape[0]


def _decode(observations: Tensor | dict[str, Tensor]) -> Batch:
    if isinstance(observations, dict):
        parts = {
            name: _zeros_and_ones(observations[name][:, : len(PLANES) if name == "observation" else None])
            for name in ("observation", "desired_goal")
        }
        planes = with_goal(parts, "planes", parts["observation"].shape[-2])
    else:
        planes = _zeros_and_ones(observations[:, : len(PLANES)])
    robots = planes[:, ROBOT_PLANES].sum(axis=(2, 3))
    if robots.max() > 1 or not robots.any(axis=1).all():
        raise RicochetError(
            "observation: these planes show no puzzle, as a robot is on no cell or on several"
        )
    return decode_planes(planes)


def _zeros_and_ones(observed: Tensor) -> np.ndarray:
    values = observed.detach().cpu().float().numpy()
    ones = values == 1
    if not (ones | (values == 0)).all():
        raise RicochetError(
            "observation: this network reads the puzzle back from planes of exactly 0 and 1, so they must "
            "not be normalised, rescaled or noisy. Give VecNormalize norm_obs=False, or use ResNetExtractor"
        )
    return ones.view(np.uint8)
