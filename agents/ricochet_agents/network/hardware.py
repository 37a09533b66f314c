"""Getting the most from the machine that the network runs on."""

import contextlib
import functools
import logging
from typing import Any

import torch

from ricochet_agents.network.interface import Network
from ricochet_agents.records import Size
from ricochet_env.rules import RicochetError
from ricochet_env.rules.errors import brief


def pick_device(name: Any) -> torch.device:
    """A device that works, with its index. `"auto"` is a CUDA GPU if there is one."""
    name = name.strip().lower() if isinstance(name, str) else name
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        trial = torch.zeros(1, device=name)
        trial.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise RicochetError(
            f"device: expected auto, cpu, or a GPU such as cuda:1 or mps; {brief(name)} fails: {cause}"
        ) from None
    return trial.device


def quickest_device(network: Network, size: Size, learning: bool) -> torch.device:
    """What `"auto"` means for a network: a CUDA GPU, unless it would be the slower choice."""
    device = pick_device("auto")
    if device.type != "cpu" and (reason := network.slow_on(device, size, learning)):
        _say_once(f"The network runs on the CPU, which is quicker here, as {reason}.")
        return torch.device("cpu")
    return device


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("ricochet_agents").warning(message)


def as_default(device: Any) -> contextlib.AbstractContextManager[Any]:
    """Make new tensors there, if `torch.set_default_device` has named a place. Otherwise it costs nothing."""
    # In torch 2.8, `get_default_device` cannot be relied on here.
    return contextlib.nullcontext() if torch.empty(0).is_cpu else torch.device(device)


@functools.cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def fast_arithmetic(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    return _autocast(device, fast_dtype(device) == torch.bfloat16)


def full_precision(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    """Turn a caller's `autocast` off. Our networks choose for themselves which layers may round."""
    return _autocast(device, False)


def _autocast(device: torch.device, enabled: bool) -> contextlib.AbstractContextManager[Any]:
    if not torch.amp.is_autocast_available(device.type):
        return contextlib.nullcontext()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)
