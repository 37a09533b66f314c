"""Getting the most from the machine that the network runs on."""

import functools

import torch

from ricochet_env.rules import RicochetError, checks


def pick_device(name: str) -> torch.device:
    """`"auto"` is the GPU if there is one."""
    name = checks.choice("device", name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise RicochetError("device: torch finds no CUDA GPU")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@functools.cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def fast_arithmetic(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
