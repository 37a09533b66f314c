"""Checkpoints: a folder with `checkpoint.json` and `weights.safetensors`.

Neither holds a pickle, and nothing that they name is ever imported. So a network of your own has to be
given again, as `network`, to load its weights.
"""

import copy
import functools
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.players.search import Scorer
from ricochet_env.extras import require_extra
from ricochet_env.files import write_atomically
from ricochet_env.formats.versions import Format
from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.rules.state import MAX_ROBOTS, MAX_SIDE

if TYPE_CHECKING:
    from torch import Tensor, nn

FORMAT = Format("ricochet-checkpoint", 2)
"""Version 2 adds `design` to the shape. Without it, that is `wishes`."""
PLANES_FORMAT = Format("ricochet-planes-checkpoint", 1)
DESCRIPTION = "checkpoint.json"
WEIGHTS = "weights.safetensors"
STORED_IN = "ricochet_stored_in"
"""The attribute of a trained or loaded module that has its checkpoint's folder."""
PRETRAINED = Path(__file__).with_name("pretrained")

_MAX_JSON_BYTES = 1 << 20
_SIZES = ("rounds", "token_width", "action_width")


def save_checkpoint(
    folder: str | os.PathLike[str], network: "nn.Module", *, predicts_distance: bool | None = None
) -> None:
    """Save our network, or any module on the planes.

    `predicts_distance` says whether its distance, or minus its value, was taught the optimal length.
    By default that is so for our network, and for another if it was trained by imitation.
    """
    from safetensors.torch import save

    from ricochet_agents.network import PlanesNetwork
    from ricochet_agents.network.behaviour import behaviour_of

    if isinstance(network, PlanesNetwork):
        network = network.module
    description = json.dumps(describe_network(network, predicts_distance), indent=2, allow_nan=False)
    behaviour = behaviour_of(network)  # In the weights' own file, so that a kill cannot part the two.
    weights = save(own_copies(network.state_dict()), behaviour and {"behaviour": json.dumps(behaviour)})
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / WEIGHTS, weights)
    write_atomically(folder / DESCRIPTION, description + "\n")


def load_network(path: str | os.PathLike[str], network: Any = None, *, same_code: bool = True) -> Any:
    """The network of a checkpoint. `path` is its folder, a file of it, or `"pretrained"`.

    For a network of your own, `network` is the module to load the weights into, a function that makes it,
    or `"file.py:factory"`. For a plain one it may change an option, as `"recurrent:steps=32"` does.
    Your network is refused if it no longer computes what it did, unless `same_code` is false.
    """
    loaded = _load(path, network, same_code)[0]
    if hasattr(network, "state_dict") and not isinstance(network, type) and loaded is not network:
        raise RicochetError(f"{path} holds a {type(loaded).__name__}, not a {type(network).__name__}")
    return loaded


def load_scorer(path: str | os.PathLike[str], network: Any = None, device: Any = "auto") -> Scorer:
    """A checkpoint's network as a scorer. A module given is left as it is."""
    loaded, predicts_distance = _load(path, copy.deepcopy(network))
    from ricochet_agents.network.hardware import pick_device

    return scorer_of(loaded.to(pick_device(device)), predicts_distance)


def scorer_of(network: "nn.Module", predicts_distance: bool | None = None) -> Scorer:
    """A network as a scorer. Unless it predicts distances, it gives zeros for them."""
    from ricochet_agents.network.planes import as_batch_network

    score = as_batch_network(network).score
    if _predicts_distance(network) if predicts_distance is None else predicts_distance:
        return score

    @functools.wraps(score)
    def without_distance(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return score(batch)[0], np.zeros(len(batch.states), np.float32)

    return without_distance


def describe_network(network: "nn.Module", predicts_distance: bool | None = None) -> dict[str, Any]:
    """What `checkpoint.json` says of a network."""
    from ricochet_agents.network import Network
    from ricochet_agents.network.building import describe_named
    from ricochet_agents.network.planes import trained_on

    if predicts_distance is None:
        predicts_distance = _predicts_distance(network)
    if isinstance(network, Network):
        return FORMAT.header | {"shape": asdict(network.shape), "predicts_distance": predicts_distance}
    name, options = describe_named(network) or (None, {})
    task = trained_on(network)
    return PLANES_FORMAT.header | {
        "network": name,
        "options": options,
        "trained_on": task and {"rows": task.rows, "cols": task.cols, "robots": task.robots},
        "predicts_distance": predicts_distance,
    }


def own_copies(tensors: dict[str, Any]) -> dict[str, "Tensor"]:
    """Tensors as safetensors takes them: on the CPU, and with no memory shared, as tied weights share it."""
    import torch

    for name, value in tensors.items():
        if not isinstance(value, torch.Tensor):
            raise RicochetError(f"the network's state {name!r} is no tensor, so it cannot be saved")
    return {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}


def holds_weights(path: Path, weights: Mapping[str, "Tensor"]) -> bool:
    """Whether a file's tensors are all among these, where their names may have more in front."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        stored = load(path.read_bytes())
    except SafetensorError:
        return False
    return bool(stored) and all(
        any(key.endswith(name) and torch.equal(value, ours.cpu()) for key, ours in weights.items())
        for name, value in stored.items()
    )


def checkpoint_folder(path: str | os.PathLike[str]) -> Path:
    folder = PRETRAINED if path == "pretrained" else Path(path)
    return folder.parent if folder.name in (DESCRIPTION, WEIGHTS) else folder


def read_small_json(path: Path, expected: Format, *others: Format) -> dict[str, Any]:
    """A file in one of the given formats."""
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise RicochetError(f"{path}: larger than 1 MiB")
    text = path.read_bytes()
    named = (other for other in others if json.dumps(other.name).encode() in text)
    return next(named, expected).parse(text, path)


def _predicts_distance(network: "nn.Module") -> bool:
    from ricochet_agents.network import Network, PlanesNetwork
    from ricochet_agents.network.planes import trained_on

    task = trained_on(network.module if isinstance(network, PlanesNetwork) else network)
    return task.predicts_distance if task else isinstance(network, Network)


def _load(path: str | os.PathLike[str], given: Any, same_code: bool = True) -> tuple["nn.Module", bool]:
    require_extra("agents", "torch", "safetensors")
    from safetensors import SafetensorError, safe_open
    from safetensors.torch import load

    from ricochet_agents.network import Network, Shape
    from ricochet_agents.network.behaviour import check_behaviour
    from ricochet_agents.network.hardware import as_default

    folder = checkpoint_folder(path)
    if not ((folder / DESCRIPTION).is_file() and (folder / WEIGHTS).is_file()):
        raise RicochetError(f"{path} is not a checkpoint: expected a folder with {DESCRIPTION} and {WEIGHTS}")
    description = read_small_json(folder / DESCRIPTION, FORMAT, PLANES_FORMAT)
    try:
        weights = load((folder / WEIGHTS).read_bytes())
        with safe_open(folder / WEIGHTS, "pt") as file:
            behaviour = json.loads((file.metadata() or {}).get("behaviour", "null"))
    except (SafetensorError, ValueError) as error:
        raise RicochetError(f"{folder / WEIGHTS} is damaged: {error}") from None
    try:
        predicts_distance = checks.boolean("predicts_distance", description.get("predicts_distance"))
        with as_default("cpu"):
            if description["format"] == FORMAT.name:
                shape = Shape(**checks.fields("shape", description.get("shape"), _SIZES, ["design"]))
                network: nn.Module = given if isinstance(given, Network) else Network(shape)
            else:
                network = _build_on_planes(description, given, sum(part.numel() for part in weights.values()))
    except RicochetError as error:
        raise RicochetError(f"{folder / DESCRIPTION}: {error}") from error.__cause__
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        first_problem = [line.strip() for line in str(error).splitlines()][:2][-1]
        raise RicochetError(f"{folder / WEIGHTS} does not fit the network: {first_problem[:300]}") from None
    if same_code:
        check_behaviour(
            network,
            behaviour,
            f"Train anew, or give load_network({os.fspath(path)!r}, ...) same_code=False",
        )
    vars(network)[STORED_IN] = str(folder.resolve())
    return network.eval(), predicts_distance


def _build_on_planes(description: dict[str, Any], given: Any, stored_weights: int) -> "nn.Module":
    import torch
    from torch import nn

    from ricochet_agents.network.building import PLAIN, build_named, build_network, parse_named
    from ricochet_agents.network.planes import TrainedOn

    task = None
    if (stored := description.get("trained_on")) is not None:
        limits = {"rows": MAX_SIDE, "cols": MAX_SIDE, "robots": MAX_ROBOTS}
        extent = checks.fields("trained_on", stored, list(limits))
        rows, cols, robots = (checks.integer(key, extent[key], 1, most) for key, most in limits.items())
        task = TrainedOn(rows, cols, robots, description["predicts_distance"])

    name, options = description.get("network"), description.get("options")
    if name is None and given is None:
        raise RicochetError(
            "these are the weights of a network of your own, and a checkpoint holds no code. "
            "Give the network again: --network file.py:factory, or network= in Python"
        )
    given_name, changes = (isinstance(given, str) and parse_named(given)) or (None, {})
    if name is None or (isinstance(given, nn.Module) and type(given) is PLAIN.get(str(name))):
        network = build_network(given, task)
    else:  # What was given may be meant for another checkpoint of the same evaluation.
        options = {**checks.mapping("options", options), **(changes if given_name == name else {})}
        with torch.device("meta"):  # This takes no memory, whatever size the description claims.
            sizes = [weight.numel() for weight in build_named(name, options).parameters()]
        if sum(sizes) != stored_weights:
            raise RicochetError(f"{WEIGHTS} does not fit a {name} with {options}")
        network = build_named(name, options)
    if task:
        network.trained_on = task  # type: ignore[assignment]
    return network
