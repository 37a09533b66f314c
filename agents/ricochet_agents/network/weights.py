"""A module's weights, under the same names however it is wrapped."""

import contextlib
import copy
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ricochet_agents.network.planes import wrapped_name
from ricochet_env.rules import RicochetError


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """Copies on the CPU that share no memory, as tied weights do and safetensors refuses."""
    weights = {}
    for name, value in module.state_dict().items():
        if not isinstance(value, Tensor):
            raise RicochetError(f"the network's state {name!r} is no tensor, so it cannot be saved")
        weights[_plain_name(module, name)] = value.detach().cpu().contiguous().clone()
    return weights


def load_weights(module: nn.Module, weights: Mapping[str, Tensor], where: object) -> None:
    """The stored names are the plain ones, or those of the same wrappers."""
    own = {_plain_name(module, name): name for name in module.state_dict()}
    try:
        module.load_state_dict({own.get(name, name): value for name, value in weights.items()})
    except RuntimeError as error:
        first_problem = [line.strip() for line in str(error).splitlines()][:2][-1]
        raise RicochetError(f"{where} does not fit the network: {first_problem[:300]}") from None


def digest_of(weights: Mapping[str, Any], module: nn.Module | None = None) -> str:
    """The same for the same weights, on any device, in float32 or longer, and in any wrapper of `module`."""
    digest = hashlib.sha256()
    for name, value in sorted((_plain_name(module, name), value) for name, value in weights.items()):
        if isinstance(value, Tensor) and not (nn.parameter.is_lazy(value) or value.is_meta):
            digest.update(name.encode() + value.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:32]


@contextlib.contextmanager
def restored_on_error(module: Any) -> Iterator[None]:
    """Put a module's weights, device and mode back if the block raises. Anything else is left alone."""
    if not isinstance(module, nn.Module):
        yield
        return
    tensors = [each for each in (*module.parameters(), *module.buffers()) if not nn.parameter.is_lazy(each)]
    saved, modes = copy.deepcopy([each.data for each in tensors]), [m.training for m in module.modules()]
    try:
        yield
    except BaseException:
        with torch.no_grad():
            for tensor, data in zip(tensors, saved, strict=True):
                tensor.data = data
        for layer, mode in zip(module.modules(), modes, strict=True):
            layer.training = mode
        raise


def _plain_name(module: nn.Module | None, name: str) -> str:
    kept = []
    layer: Any = module
    for part in name.split("."):
        if not isinstance(layer, nn.Module) or part != wrapped_name(layer):
            kept.append(part)
        layer = getattr(layer, part, None)
    return ".".join(kept)
