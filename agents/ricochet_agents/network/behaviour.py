"""Telling whether a user's module is still the one that its weights were stored with.

Its outputs tell for playing. Training also depends on what changes no output, such as dropout or
`.detach()`, so a run compares the code itself.
"""

import copy
import dis
import json
import sys
import types
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ricochet_agents.network.building import describe_named
from ricochet_agents.network.hardware import as_default
from ricochet_agents.network.planes import as_network, unwrap, wrapped_name
from ricochet_agents.records import Size
from ricochet_env.rules import ROBOTS, Batch, Board, Puzzle, RicochetError, pack

_PUZZLES = 4
# Shares of the outputs' range: for float32 on a CPU, and for the shorter arithmetic of anything else.
_EXACT, _ROUGH = 1e-3, 5e-2


def behaviour_of(module: nn.Module, size: Size | None) -> dict[str, Any] | None:
    """Its outputs on fixed puzzles.

    None for our own networks, whose code is versioned, and for one that answers at random or not at all.
    """
    if describe_named(module):
        return None
    on_cpu = all(weight.is_cpu for weight in module.parameters())
    # A GPU rounds so coarsely that it hides small changes, so it is asked only if a copy on the CPU fails.
    if not on_cpu and (of_copy := _behaviour_on_cpu(module, size)):
        return of_copy
    try:
        with torch.random.fork_rng([]), torch.autocast("cpu", enabled=False):
            first, again = (_outputs(module, size) for _ in range(2))
    except RicochetError:
        return None
    if not np.allclose(first, again, atol=_EXACT):
        return None
    in_float32 = all(weight.dtype == torch.float32 for weight in module.parameters())
    return {"outputs": first.ravel().tolist(), "exact": on_cpu and in_float32 and size is not None}


def check_behaviour(module: nn.Module, size: Size | None, stored: Any, advice: str) -> None:
    """`stored` is what `behaviour_of` gave for the weights that the module now has."""
    if not isinstance(stored, dict) or (found := behaviour_of(module, size)) is None:
        return
    old, new = np.array(stored["outputs"]), np.array(found["outputs"])
    tolerance = (_EXACT if stored["exact"] and found["exact"] else _ROUGH) * max(np.ptp(old), _EXACT)
    if old.shape != new.shape or np.abs(old - new).max() > tolerance:
        raise RicochetError(f"the network's code has changed since these weights were stored. {advice}")


def fixed_puzzles(size: Size) -> Batch:
    """Stored outputs depend on them, so they must never change."""
    rows, cols, puzzles = size.rows, size.cols, []
    for number in range(_PUZZLES):
        cells = sorted(
            np.ndindex(rows, cols), key=lambda at: pow(3, 17 + 37 * at[0] + at[1] + 1200 * number, 65_537)
        )
        walls = [
            (row, col, "NESW"[index % 4]) for index, (row, col) in enumerate(cells[-(rows * cols // 4) :])
        ]
        robots = dict(zip(ROBOTS[: size.robots], cells, strict=False))
        puzzles.append(Puzzle(Board.build(rows, cols, walls), robots, ("red", cells[-1])))
    return pack(puzzles)


def architecture_of(module: nn.Module) -> str:
    """The same for networks of the same layers and sizes, whatever their weights."""
    if named := describe_named(module):
        return f"{named[0]}:{','.join(f'{name}={size}' for name, size in named[1].items())}"
    layers = [type(layer).__name__ for layer in unwrap(module).modules()]
    shapes = [(name, *weight.shape) for name, weight in unwrap(module).named_parameters()]
    return f"{layers[0]} {_checksum([layers, shapes])}"


def fingerprints_of(module: nn.Module, name: str) -> dict[str, str]:
    """Of its layers' settings, and of the user's code, whose bytes differ between versions of Python."""
    settings, code = list[Any](), list[Any]()
    for layer in (layer for layer in module.modules() if not wrapped_name(layer)):
        attributes = {key: value for key, value in sorted(vars(layer).items()) if key != "training"}
        if own := [kind for kind in type(layer).__mro__ if not _is_library(kind)]:
            settings.append({key: value for key, value in attributes.items() if _is_plain(value, str)})
            methods = (value for kind in own for key, value in vars(kind).items() if key != "__firstlineno__")
            for value in (*attributes.values(), *methods):
                code += _code_of(getattr(value, "__func__", value), set())
        elif type(layer).__module__.startswith("torch."):
            # Only rates, as torch adds other attributes with its releases.
            settings.append(
                [type(layer).__name__, *(each for each in attributes.values() if type(each) is float)]
            )
    settings += [list(weight.shape) for weight in module.parameters() if not nn.parameter.is_lazy(weight)]
    python = "{}.{}".format(*sys.version_info)
    return {f"{name}'s layers": _checksum(settings), f"{name}'s code in Python {python}": _checksum(code)}


def _code_of(thing: Any, seen: set[int]) -> Iterator[Any]:
    """A function's instructions, with the constants and the user's other functions that it names."""
    if isinstance(thing, types.CodeType):
        yield thing.co_code.hex(), thing.co_names
        for constant in thing.co_consts:
            yield from _code_of(constant, seen)
    elif _is_plain(thing):
        yield repr(thing)
    elif isinstance(thing, types.BuiltinFunctionType | types.FunctionType) and id(thing) not in seen:
        seen.add(id(thing))
        if isinstance(thing, types.BuiltinFunctionType) or _is_library(thing):
            yield thing.__name__
            return
        steps = dis.get_instructions(thing)
        named = [thing.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
        captured = [cell.cell_contents for cell in thing.__closure__ or ()]
        for part in (thing.__code__, *named, *captured, *(thing.__defaults__ or ())):
            yield from _code_of(part, seen)


def _is_plain(value: Any, *others: type) -> bool:
    """Numbers and flags. Text counts only on request, as docstrings and the names of files are text."""
    if isinstance(value, tuple):
        return all(_is_plain(each, *others) for each in value)
    return isinstance(value, (int, float, *others))


def _is_library(thing: Any) -> bool:
    package = str(thing.__module__).partition(".")[0]
    return package in ("builtins", "abc", "torch", "stable_baselines3", "sb3_contrib", "ricochet_agents")


def _checksum(parts: Any) -> str:
    return f"{zlib.crc32(json.dumps(parts).encode()):08x}"


def _outputs(module: nn.Module, size: Size | None) -> np.ndarray:
    """The log-probabilities, and minus the value, or minus the best logit."""
    network, batch = as_network(module, size), fixed_puzzles(size or Size(16, 16, 4))
    logits, value, *_ = network.predict(batch)
    level = logits.amax(1) if value is None else value
    outputs = np.column_stack([network.score(batch)[0], -level.numpy()])
    return np.where(np.isfinite(outputs), outputs, 0)


def _behaviour_on_cpu(module: nn.Module, size: Size | None) -> dict[str, Any] | None:
    try:
        with as_default("cpu"):
            return behaviour_of(copy.deepcopy(unwrap(module)).cpu(), size)
    except (RuntimeError, TypeError):  # Not every module can be copied.
        return None
