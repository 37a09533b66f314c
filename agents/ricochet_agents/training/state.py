"""`training.safetensors`: all that a run needs in order to go on, from any library and without a pickle."""

import dataclasses
import json
import sys
import zlib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ricochet_agents.migrations import kept_in_version_2
from ricochet_agents.records import STATE
from ricochet_agents.run_folder import cannot_go_on, read_position
from ricochet_env.envs.decoding import as_numpy
from ricochet_env.files import write_atomically
from ricochet_env.rules import RicochetError


def is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


def state_of(name: str, thing: Any) -> Any:
    """What there is to store of something that a run keeps."""
    if is_module(thing):
        from ricochet_agents.network.weights import weights_of

        return weights_of(thing)
    if hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict"):
        return thing.state_dict()
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, MutableMapping | np.ndarray):
        return thing
    raise RicochetError(
        f"keep: {name} is a {type(thing).__name__}, which cannot be restored in place. Keep what has "
        "state_dict() and load_state_dict(), a NumPy array or generator, or a dict that holds your arrays"
    )


def restore(thing: Any, state: Any, where: object) -> None:
    """The reverse of `state_of`, in place."""
    if is_module(thing):
        from ricochet_agents.network.weights import load_weights

        return load_weights(thing, state, where)
    try:
        if hasattr(thing, "load_state_dict"):
            thing.load_state_dict(thing.state_dict() | state if hasattr(thing, "param_groups") else state)
        elif isinstance(thing, np.random.Generator):
            thing.bit_generator.state = state
        elif isinstance(thing, np.ndarray):
            thing[...] = state.reshape(thing.shape)
        else:
            thing.update(_like(thing, state))
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise RicochetError(f"{where} does not fit what is kept: {error}") from None


def save_state(folder: Path, kept: dict[str, Any], position: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    position = position | {"kept": _taken_apart(kept, arrays), "checksum": _checksum(arrays)}
    write_atomically(folder / STATE, save(arrays, {"position": json.dumps(position)}))


def read_state(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the run kept, and its position."""
    position, content = read_position(folder), (folder / STATE).read_bytes()
    try:
        if "kept" in position:
            arrays = load(content)
        else:
            from safetensors.torch import load as load_tensors

            tensors = load_tensors(content)
            arrays = {name: _as_bytes(tensor) for name, tensor in tensors.items()}
        if position.get("checksum") not in (None, _checksum(arrays)):
            raise ValueError("its checksum is wrong")
        kept = _put_together(position["kept"], arrays) if "kept" in position else kept_in_version_2(tensors)
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise cannot_go_on(folder, f"{folder / STATE} is damaged: {error}") from None
    return kept, position


def has_diverged(state: Any) -> bool:
    """Whether an array in it has NaN. Infinity can be meant, as in a mask, and else soon leads to NaN."""
    if (parts := _parts_of(state)) is not None:
        return any(map(has_diverged, parts.values()))
    return "float" in str(getattr(state, "dtype", "")) and bool(np.isnan(as_numpy(state)).any())


def _parts_of(tree: Any) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(tree):
        return {item.name: getattr(tree, item.name) for item in dataclasses.fields(tree)}
    if isinstance(tree, list | tuple):
        return dict(enumerate(tree))
    return tree if isinstance(tree, Mapping) else None


def _taken_apart(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A tree as JSON, in which each array is the name of its bytes in `arrays`."""
    tree = tree.item() if isinstance(tree, np.generic) else tree
    if isinstance(tree, str | int | float | None):
        return tree
    if isinstance(tree, list | tuple):
        return {"list" if isinstance(tree, list) else "tuple": [_taken_apart(each, arrays) for each in tree]}
    if (parts := _parts_of(tree)) is not None:
        return {"dict": [[_taken_apart(each, arrays) for each in pair] for pair in parts.items()]}
    if str(getattr(tree, "dtype", "")).startswith("key<"):
        return {"key": _taken_apart(sys.modules["jax"].random.key_data(tree), arrays)}
    library = "torch" if hasattr(tree, "detach") else "numpy" if isinstance(tree, np.ndarray) else "jax"
    try:
        arrays[name := str(len(arrays))] = _as_bytes(tree)
    except (TypeError, ValueError, AttributeError) as error:
        raise RicochetError(f"keep: a {type(tree).__name__} cannot be saved ({error})") from None
    return {library: name, "dtype": str(tree.dtype).removeprefix("torch."), "shape": list(tree.shape)}


def _put_together(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if not isinstance(tree, dict):
        return tree
    kind, content = next(iter(tree.items()))
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(_put_together(each, arrays) for each in content)
    if kind == "dict":
        return {_put_together(key, arrays): _put_together(value, arrays) for key, value in content}
    if kind == "key":
        return sys.modules["jax"].random.wrap_key_data(_put_together(content, arrays))
    if kind == "torch":
        import torch

        return (
            torch.from_numpy(arrays[content].copy())
            .view(getattr(torch, tree["dtype"]))
            .reshape(tree["shape"])
        )
    array = arrays[content].copy().view(tree["dtype"]).reshape(tree["shape"])
    return sys.modules["jax"].numpy.asarray(array) if kind == "jax" and "jax" in sys.modules else array


def _like(template: Any, state: Any) -> Any:
    """A restored tree, with the named tuples and dataclasses that the template has, such as Optax's."""
    parts, stored = _parts_of(template), _parts_of(state)
    if parts is None or stored is None:
        if getattr(template, "shape", None) not in (None, getattr(state, "shape", ())):
            raise ValueError(f"an array of shape {template.shape} was stored as {np.shape(state)}")
        return state
    rebuilt = {key: _like(parts.get(key), value) for key, value in stored.items()}
    if dataclasses.is_dataclass(template) or hasattr(template, "_fields"):
        return type(template)(**rebuilt) if isinstance(state, dict) else type(template)(*rebuilt.values())
    return rebuilt if isinstance(state, dict) else type(state)(rebuilt.values())


def _as_bytes(array: Any) -> np.ndarray:
    if hasattr(array, "detach"):
        return array.detach().cpu().contiguous().flatten().view(sys.modules["torch"].uint8).numpy()
    return np.ascontiguousarray(array, array.dtype).reshape(-1).view(np.uint8)


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum
