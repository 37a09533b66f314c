"""`training.safetensors`: all that a run needs in order to go on."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ricochet_agents.checkpoints import own_copies
from ricochet_env.files import write_atomically
from ricochet_env.rules import RicochetError

STATE = "training.safetensors"

_POSITION_KEYS = ("step", "seconds", "notes", "history")


def save_state(
    folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer, position: dict[str, Any]
) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    tensors = own_copies(tensors)
    text = json.dumps(position | {"checksum": _checksum(tensors)}, allow_nan=False)
    write_atomically(folder / STATE, save(tensors, {"position": text}))


def restore_state(folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    """Load the model and the optimiser, and give the position."""
    position = read_position(folder)
    with safe_open(folder / STATE, "pt") as file:
        # These are views of the mapped file, which Windows would not let the next checkpoint replace.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    if position.get("checksum") not in (None, _checksum(tensors)):
        raise _damaged(folder, "its checksum is wrong")
    weights: dict[str, Tensor] = {}
    state: dict[int, dict[str, Tensor]] = {}
    try:
        for key, value in tensors.items():
            owner, _, name = key.partition("/")
            if owner == "model":
                weights[name] = value
            else:
                index, _, name = name.partition("/")
                state.setdefault(int(index), {})[name] = value
        model.load_state_dict(weights)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    except (ValueError, RuntimeError) as error:
        raise RicochetError(f"{folder / STATE} does not fit this network: {error}") from None
    return position


def read_position(folder: Path) -> dict[str, Any]:
    """The `step`, `seconds`, `notes` and `history` of a run."""
    try:
        with safe_open(folder / STATE, "pt") as file:
            position = json.loads(file.metadata()["position"])
        return dict(position) | {key: position[key] for key in _POSITION_KEYS}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(folder, error) from None


def cannot_go_on(folder: Path) -> str:
    return f"To train on from its weights, give another folder and --init {folder}"


def _damaged(folder: Path, cause: object) -> RicochetError:
    return RicochetError(f"{folder / STATE} is damaged: {cause}. {cannot_go_on(folder)}")


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
