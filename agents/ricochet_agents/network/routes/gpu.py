"""Compiles and runs layer.cu, with the `cuda.bindings` that come with torch for CUDA from 2.10 on."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.hardware import fast_dtype
from ricochet_agents.network.routes import lanes, layer, paths

THREADS = 256
SOURCE = Path(__file__).with_name("layer.cu")
_REALS = {torch.float32: "float", torch.bfloat16: "bfloat16"}


def definitions(robots: int, dtype: torch.dtype) -> list[str]:
    """The compiler's options that give layer.cu its constants."""
    kinds = ("FROM_START", "TO_END", "WITH_BLOCKER", "THROUGH", "KINDS")
    floats = {"NEVER": paths.NEVER, "FAR": layer.FAR, "UNIT": layer.UNIT, "GOAL_BONUS": layer.BONUSES[0]}
    constants = {
        **{"ROBOTS": robots, "REAL": _REALS[dtype], "THREADS": THREADS, "CHANNELS": CHANNELS},
        **{"NOWHERE": lanes.NOWHERE, **{kind: getattr(paths, kind) for kind in kinds}},
        **{name: f"{number}f" for name, number in floats.items()},
    }
    return [f"-D{name}={value}" for name, value in constants.items()]


def _shared_bytes(robots: int, cells: int) -> int:
    return 4 * max(CHANNELS * (robots + 1 + 3 * (cells + 2)) + lanes.most_entries(cells) + 2 * cells, THREADS)


def fits(scene: lanes.Scene, device: torch.device) -> bool:
    _, robots, cells, _ = scene.cells.shape
    return obstacle(device, robots, cells, torch.is_grad_enabled()) is None


def obstacle(device: torch.device, robots: int, cells: int, learning: bool) -> str | None:
    """Why the kernels cannot run there, if they cannot."""
    if device.type != "cuda" or torch.version.hip:
        return "its kernel is for NVIDIA's GPUs"
    if learning and torch.are_deterministic_algorithms_enabled():
        return "its kernel is not deterministic"  # It sums a gradient in the order that threads arrive in.
    if _shared_bytes(robots, cells) > _room(device):
        return "the GPU has too little shared memory for such boards"
    return _failure_to_compile(device, robots)


@functools.cache
def _room(device: torch.device) -> int:
    return getattr(torch.cuda.get_device_properties(device), "shared_memory_per_block_optin", 0)


@functools.cache
def _failure_to_compile(device: torch.device, robots: int) -> str | None:
    try:
        with torch.cuda.device(device):
            _kernel("find_paths", device, robots, fast_dtype(device))
    except ImportError:
        return "its kernel needs the package cuda-bindings"
    except (RuntimeError, OSError) as error:
        return f"its kernel does not compile ({error})"
    return None


def _checked(answer: tuple[Any, ...]) -> Any:
    if answer[0]:
        raise RuntimeError(f"CUDA refused the kernels of the design routes: {answer[0]!r}")
    return answer[-1]


@functools.cache
def _module(device: torch.device, robots: int, dtype: torch.dtype) -> Any:
    from cuda.bindings import driver, nvrtc

    target = "--gpu-architecture=sm_{}{}".format(*torch.cuda.get_device_capability(device))
    options = [each.encode() for each in (target, "-default-device", *definitions(robots, dtype))]
    program = _checked(nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), SOURCE.name.encode(), 0, [], []))
    _checked(nvrtc.nvrtcCompileProgram(program, len(options), options))
    code = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, code))
    return _checked(driver.cuModuleLoadData(code))


@functools.cache
def _kernel(name: str, device: torch.device, robots: int, dtype: torch.dtype) -> Any:
    from cuda.bindings import driver

    kernel = _checked(driver.cuModuleGetFunction(_module(device, robots, dtype), name.encode()))
    limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    _checked(driver.cuFuncSetAttribute(kernel, limit, _room(device)))
    return kernel


def launch(name: str, blocks: int, shared_bytes: int, arrays: np.ndarray, prices: Tensor) -> None:
    """Queue a kernel on torch's stream. `arrays` is its argument."""
    from cuda.bindings import driver

    arguments = np.array([arrays.ctypes.data])
    with torch.cuda.device(prices.device):
        kernel = _kernel(name, prices.device, prices.shape[1], prices.dtype)
        sizes, stream = (blocks, 1, 1, THREADS, 1, 1), torch.cuda.current_stream().cuda_stream
        _checked(driver.cuLaunchKernel(kernel, *sizes, shared_bytes, stream, arguments.ctypes.data, 0))


def _run(names: tuple[str, str], given: Any, goals: Tensor, *tensors: Any) -> None:
    """`tensors` are the fields of `Arrays` from `prices` on, with None for those not in use."""
    prices = tensors[0]
    puzzles, robots, cells, _ = prices.shape
    addresses = (0 if each is None else each.data_ptr() for each in (*given, goals, *tensors))
    arrays = np.array([*addresses, cells, given.cell.shape[2]], np.uint64)
    by_robot, by_puzzle = (puzzles * robots, _shared_bytes(robots, cells)), (puzzles, 4 * THREADS)
    sizes = {
        "find_paths": by_robot,
        "trace_paths": by_robot,
        "hear": by_puzzle,
        "gather_gradients": by_puzzle,
    }
    for name in names:
        launch(name, *sizes[name], arrays, prices)


class Route(torch.autograd.Function):
    """As layer.py's, but with the lanes and goals as contiguous tensors on the GPU."""

    @staticmethod
    def forward(context: Any, prices: Tensor, passages: Tensor, given: Any, goals: Tensor) -> Any:
        prices, passages = prices.contiguous(), passages.contiguous()
        puzzles, robots, cells, _ = prices.shape
        found = passages.new_empty((puzzles, robots, paths.KINDS, cells, CHANNELS))
        slides = torch.empty_like(found, dtype=torch.int32)
        heard = prices.new_empty((puzzles, robots, cells, layer.HEARD))
        best = passages.new_empty((puzzles, robots, CHANNELS))
        _run(("find_paths", "hear"), given, goals, prices, passages, found, slides, heard, best, *[None] * 5)
        context.scene = given, goals
        context.save_for_backward(prices, passages, found, slides)
        return heard, best

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        prices, passages, found, _ = kept = context.saved_tensors
        given = [each.contiguous() for each in gradients]
        wanted = [torch.empty_like(each) for each in (found, prices, passages)]
        _run(("gather_gradients", "trace_paths"), *context.scene, *kept, None, None, *given, *wanted)
        return wanted[1], wanted[2], None, None
