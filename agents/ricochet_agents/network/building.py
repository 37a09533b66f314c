"""From whatever names a network to the module."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import nn

from ricochet_agents.network.mlp import StateMLP
from ricochet_agents.network.planes import unwrap
from ricochet_agents.network.recurrent import RecurrentNet
from ricochet_agents.network.resnet import ResNet
from ricochet_agents.network.routes.model import RouteNetwork
from ricochet_agents.network.scan import ScanNet
from ricochet_agents.network.shape import Shape
from ricochet_agents.network.transformer import AxialTransformer
from ricochet_agents.network.wishes.model import WishNetwork
from ricochet_agents.records import Size
from ricochet_agents.signatures import parameters_of, required_by
from ricochet_env.observations import PLANES
from ricochet_env.references import import_reference, is_reference
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief

PLAIN: dict[str, type[nn.Module]] = {
    "resnet": ResNet,
    "transformer": AxialTransformer,
    "recurrent": RecurrentNet,
    "scan": ScanNet,
    "mlp": StateMLP,
}
"""The reference networks. Each keeps its arguments as attributes of the same names."""

DESIGNS: dict[str, Any] = {"routes": RouteNetwork, "wishes": WishNetwork}
NAMES = (*DESIGNS, *PLAIN)

_LARGEST_OPTION = 2048
_SHAPE_OPTIONS = {"rounds": "rounds", "width": "token_width", "action_width": "action_width"}


def build_network(network: Any, size: Size | None = None) -> nn.Module:
    """A module from a network's name, `"file.py:factory"`, a factory, or the module itself.

    A name may have options, as in `"resnet:width=64,blocks=4"`. A factory needs no argument, but may ask
    for any of `channels`, `rows`, `cols`, `robots` and `actions`.
    """
    if isinstance(network, Shape):
        return DESIGNS[network.design](network)
    if isinstance(network, str):
        if named := parse_named(network):
            fitted = {"side": max(size.rows, size.cols)} if size and named[0] == "mlp" else {}
            return build_named(named[0], fitted | named[1])
        if not is_reference(network):
            raise RicochetError(f"network: expected {', '.join(NAMES)} or file.py:factory, got {network!r}")
        network = import_reference(network, "network")
    if callable(network) and not isinstance(network, nn.Module):
        network = _call_factory(network, size)
    if not isinstance(network, nn.Module):
        raise RicochetError(
            f"network: expected a torch.nn.Module or a function that makes one, got {brief(network)}"
        )
    return network


def parse_named(text: str) -> tuple[str, dict[str, Any]] | None:
    """The name and options in a text such as `"resnet:width=64"`, or None if it is of another kind."""
    name, _, listed = text.partition(":")
    if name.lower() not in NAMES or is_reference(text):
        return None
    pairs = (option.partition("=") for option in listed.split(",") if option.strip())
    return name.lower(), {
        key.strip(): int(value) if value.strip().isdecimal() else value for key, _, value in pairs
    }


def build_named(name: Any, options: Mapping[str, Any]) -> nn.Module:
    name = checks.choice("network", name, NAMES)
    known = _SHAPE_OPTIONS if name in DESIGNS else parameters_of(PLAIN[name])
    given = checks.fields(f"network {name}", options, (), list(known))
    sizes = {key: checks.integer(f"network {name}: {key}", given[key], 1, _LARGEST_OPTION) for key in given}
    try:
        if name in DESIGNS:
            fields = {_SHAPE_OPTIONS[key]: size for key, size in sizes.items()}
            return DESIGNS[name](Shape(design=name, **fields))
        return PLAIN[name](**sizes)
    except ValueError as error:
        raise RicochetError(f"network {name}: {error}") from None


def describe_named(module: nn.Module) -> tuple[str, dict[str, int]] | None:
    """The name and options that build one of our networks again. None for any other module."""
    module = unwrap(module)
    if type(module) in DESIGNS.values():
        shape: Any = module.shape
        return shape.design, {key: getattr(shape, field) for key, field in _SHAPE_OPTIONS.items()}
    for name, kind in PLAIN.items():
        if type(module) is kind:
            return name, {key: getattr(module, key) for key in inspect.signature(kind).parameters}
    return None


def _call_factory(factory: Any, size: Size | None) -> Any:
    known = {"channels": len(PLANES)}
    if size:
        known |= size._asdict() | {"actions": 4 * size.robots}
    wanted = required_by(factory)
    if unknown := [name for name in wanted if name not in known]:
        raise RicochetError(
            f"network: its factory needs {', '.join(unknown)}, but can be given only {', '.join(known)}"
        )
    try:
        return factory(**{name: known[name] for name in wanted})
    except Exception as error:
        raise RicochetError(f"network: its factory raised {type(error).__name__}: {error}") from error
