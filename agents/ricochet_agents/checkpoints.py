"""Checkpoints: a folder with `checkpoint.json` and `weights.safetensors`.

Neither holds a pickle, and nothing that they name is ever imported. So a network of your own has to be
given again, as `network`, to load its weights.
"""

from ricochet_env.extras import require_extra

require_extra("agents", "torch", "safetensors")

# ruff: noqa: E402

import contextlib
import copy
import functools
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from ricochet_agents.migrations import CHECKPOINT_FORMAT, PLANES_FORMAT, description_of_checkpoint
from ricochet_agents.network import Network, PlanesNetwork
from ricochet_agents.network.behaviour import behaviour_of, check_behaviour
from ricochet_agents.network.building import PLAIN, build_named, build_network, describe_named, parse_named
from ricochet_agents.network.hardware import as_default, pick_device, quickest_device
from ricochet_agents.network.planes import as_network, unwrap
from ricochet_agents.network.weights import digest_of, load_weights, restored_on_error, weights_of
from ricochet_agents.players.learned import Learned
from ricochet_agents.records import (
    DESCRIPTION,
    MOVES_TO_GO,
    PRETRAINED,
    SHIPPED,
    STATE,
    WEIGHTS,
    Meaning,
    Record,
    Size,
    checkpoint_folder,
    read_small_json,
)
from ricochet_agents.run_folder import read_record
from ricochet_env.files import write_atomically
from ricochet_env.puzzles.drawn import extent_of
from ricochet_env.rules import Batch, RicochetError, checks
from ricochet_env.rules.play import action_codes
from ricochet_env.rules.state import MAX_ROBOTS, MAX_SIDE

__all__ = ["PRETRAINED", "load_network", "load_scorer", "save_checkpoint"]


@dataclass
class Checkpoint(Learned):
    """A network with what is known of its weights. It is a scorer."""

    network: Network
    size: Size | None = None
    """What it was trained on."""
    value: Meaning | None = None
    record: Record | None = None
    digest: str | None = None
    """Of the weights that the record is for."""
    chooses_device: bool = False
    """Whether it moves to the device that is quickest for each batch."""

    def __post_init__(self) -> None:
        self.observation = self.network.observation

    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        if self.chooses_device and torch.cuda.is_available():
            device = quickest_device(self.network, Size(*extent_of(batch.states)), learning=False)
            if str(device) != self.device:
                self.network.to(device)
        logits, moves_to_go = self.network.score(batch)
        return logits, moves_to_go if self.value == MOVES_TO_GO else np.zeros_like(moves_to_go)

    def values(self, batch: Batch) -> np.ndarray:
        output = self.network.predict(batch)
        if self.value and self.value.per_action:
            by_action = np.take_along_axis(
                self.network.q_values(output).numpy(), action_codes(batch.states), 1
            )
            return by_action * self.value.scale
        if self.value is None or output.value is None:
            raise RicochetError("its network has no value, or none whose meaning is known")
        return output.value.numpy() * self.value.scale

    def current_record(self) -> Record | None:
        """None once the weights are no longer those on record."""
        return self.record if self.digest == digest_of(self.network.state_dict(), self.network) else None

    @property
    def device(self) -> str | None:
        return next((str(weight.device) for weight in self.network.parameters()), None)

    def save(self, folder: Path) -> None:
        """The weights' file holds their outputs, so that a kill cannot part the two."""
        behaviour, weights = behaviour_of(self.network, self.size), weights_of(self.network)
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / WEIGHTS, save(weights, behaviour and {"behaviour": json.dumps(behaviour)}))
        write_atomically(folder / DESCRIPTION, json.dumps(self.remember(), indent=2, allow_nan=False) + "\n")

    def remember(self) -> dict[str, Any]:
        """Describe it, and know these weights from now on, in whatever module they turn up."""
        name, options = describe_named(self.network) or (None, {})
        self.digest = digest_of(weights_of(self.network))
        description = CHECKPOINT_FORMAT.header | {
            "network": name,
            "options": options,
            "size": self.size and self.size._asdict(),
            "value": self.value and self.value.to_json(),
            "weights": self.digest,
            "record": self.record and self.record.to_json(),
        }
        _descriptions()[self.digest] = description
        return description


def checkpoint_of(module: nn.Module) -> Checkpoint:
    """A module with what is known of its weights, if this process has saved or loaded them."""
    if description := _descriptions().get(digest_of(module.state_dict(), module)):
        return _described(module, description)
    network = as_network(module)
    return Checkpoint(network, value=None if isinstance(network, PlanesNetwork) else MOVES_TO_GO)


def records_within(module: nn.Module) -> list[Record]:
    """Of the trained weights that a module is known to have: its own, or those of a network in it."""
    layers = [module, *(layer for layer in module.modules() if isinstance(layer, Network))]
    digests = {digest_of(layer.state_dict(), layer) for layer in layers}
    known = {digest: _descriptions().get(digest, {}).get("record") for digest in digests}
    return [
        Record.from_json(each)
        for digest, each in known.items()
        if each and digest not in each["first_weights"]
    ]


def remember_record(module: nn.Module, record: Record) -> None:
    """For a module that has no checkpoint."""
    digest = digest_of(module.state_dict(), module)
    _descriptions().setdefault(digest, {"weights": digest})["record"] = record.to_json()


def save_checkpoint(
    folder: str | os.PathLike[str], network: nn.Module, *, predicts_distance: bool | None = None
) -> None:
    """Save our network, or any module on the planes.

    `predicts_distance` says whether minus its value was taught to be the optimal length. By default that is
    so for our network, and for another if it was trained by imitation.
    """
    checkpoint = checkpoint_of(network)
    if predicts_distance is not None:
        checkpoint.value = MOVES_TO_GO if predicts_distance else None
    checkpoint.save(Path(folder))


def load_network(path: str | os.PathLike[str], network: Any = None, *, same_code: bool = True) -> Any:
    """A checkpoint's network, by its folder, a file of it, `"pretrained"` or `"pretrained-plain"`.

    For a network of your own, `network` is the module to load the weights into, a function that makes it,
    or `"file.py:factory"`. For a plain one it may change an option, as `"recurrent:steps=32"` does.
    Your network is refused if it no longer computes what it did, unless `same_code` is false.
    """
    loaded = load_checkpoint(path, network, same_code).network
    if not isinstance(network, nn.Module):
        return loaded.module if isinstance(loaded, PlanesNetwork) else loaded
    if unwrap(loaded) is not unwrap(network):
        raise RicochetError(f"{path} holds a {type(unwrap(loaded)).__name__}, not a {type(network).__name__}")
    return network


def load_scorer(path: str | os.PathLike[str], network: Any = None, device: Any = "auto") -> Checkpoint:
    """A checkpoint's network as a scorer. A module given is left as it is."""
    checkpoint = load_checkpoint(path, copy.deepcopy(network))
    if str(device).strip().lower() == "auto":
        return replace(checkpoint, chooses_device=True)
    checkpoint.network.to(pick_device(device))
    return checkpoint


def load_checkpoint(path: str | os.PathLike[str], given: Any = None, same_code: bool = True) -> Checkpoint:
    folder = checkpoint_folder(path)
    if not ((folder / DESCRIPTION).is_file() and (folder / WEIGHTS).is_file()):
        raise RicochetError(f"{path} is not a checkpoint: expected a folder with {DESCRIPTION} and {WEIGHTS}")
    description = read_small_json(folder / DESCRIPTION, CHECKPOINT_FORMAT, PLANES_FORMAT)
    weights, behaviour = read_weights(folder / WEIGHTS)
    try:
        if description["format_version"] < CHECKPOINT_FORMAT.version:
            description = _from_earlier_version(description, folder, weights)
        elif description.get("weights") != digest_of(weights):
            description["record"] = None
        with as_default("cpu"), torch.random.fork_rng([]):
            module = _build(description, given, sum(part.numel() for part in weights.values()))
        checkpoint = _described(module, description)
    except RicochetError as error:
        raise RicochetError(f"{folder / DESCRIPTION}: {error}") from error.__cause__
    with restored_on_error(module):
        load_weights(module, weights, folder / WEIGHTS)
        advice = f"Train anew, or give load_network({os.fspath(path)!r}, ...) same_code=False"
        check_behaviour(module, checkpoint.size, behaviour if same_code else None, advice)
    checkpoint.network.eval()
    checkpoint.remember()
    return checkpoint


def read_weights(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, and what `behaviour_of` gave for them."""
    try:
        with safe_open(path, "pt") as file:
            behaviour = json.loads((file.metadata() or {}).get("behaviour", "null"))
        return load(path.read_bytes()), behaviour
    except (SafetensorError, ValueError) as error:
        raise RicochetError(f"{path} is damaged: {error}") from None


@functools.cache
def _descriptions() -> dict[str, dict[str, Any]]:
    """By the digest of their weights. So facts follow weights into a copy, and no module carries them."""
    shipped = (read_small_json(folder / DESCRIPTION, CHECKPOINT_FORMAT) for folder in SHIPPED.values())
    return {each["weights"]: each for each in shipped}


def _described(module: nn.Module, description: dict[str, Any]) -> Checkpoint:
    size, record = _size_in(description), description.get("record")
    value = Meaning.from_json(description.get("value"))
    record = record and Record.from_json(record)
    return Checkpoint(as_network(module, size), size, value, record, description.get("weights"))


def _size_in(description: dict[str, Any]) -> Size | None:
    if description.get("size") is None:
        return None
    limits = Size(MAX_SIDE, MAX_SIDE, MAX_ROBOTS)._asdict()
    stored = checks.fields("size", description["size"], list(limits))
    return Size(*(checks.integer(key, stored[key], 1, most) for key, most in limits.items()))


def _from_earlier_version(old: dict[str, Any], folder: Path, weights: dict[str, Tensor]) -> dict[str, Any]:
    """Its record is in the run's config, and counts if the run's state has these weights."""
    description = description_of_checkpoint(old)
    if known := _descriptions().get(digest_of(weights)):
        description["record"] = known["record"]
    with contextlib.suppress(RicochetError):
        record, kept = read_record(folder), list[Tensor]()
        with contextlib.suppress(RicochetError, FileNotFoundError):
            kept += read_weights(folder / STATE)[0].values()
        are_kept = all(any(map(weight.equal, kept)) for weight in weights.values())
        description["record"] = replace(record, complete=record.complete and are_kept).to_json()
        description["value"] = description["value"] or (record.value and record.value.to_json())
    return description


def _build(description: dict[str, Any], given: Any, stored_weights: int) -> nn.Module:
    name = description.get("network")
    if name is None and given is None:
        raise RicochetError(
            "these are the weights of a network of your own, and a checkpoint holds no code. "
            "Give the network again: --network file.py:factory, or network= in Python"
        )
    if name is None or (isinstance(given, nn.Module) and (describe_named(given) or [None])[0] == name):
        return build_network(given, _size_in(description))
    # What was given may be meant for another checkpoint of the same evaluation.
    given_name, changes = (isinstance(given, str) and parse_named(given)) or (None, {})
    options = dict(checks.mapping("options", description.get("options")))
    options |= changes if given_name == name and name in PLAIN else {}
    with torch.device("meta"):  # This takes no memory, whatever size the description claims.
        sizes = [weight.numel() for weight in build_named(name, options).parameters()]
    if sum(sizes) != stored_weights:
        raise RicochetError(f"{WEIGHTS} does not fit a {name} with {options}")
    return build_named(name, options)
