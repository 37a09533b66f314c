"""Checkpoints: a folder with `checkpoint.json` and `weights.safetensors`. Neither holds a pickle."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ricochet_agents.players.search import Scorer
from ricochet_env.datasets.versions import Format
from ricochet_env.extras import require_extra
from ricochet_env.files import write_atomically
from ricochet_env.rules import Batch, RicochetError, checks

if TYPE_CHECKING:
    from ricochet_agents.network import Network

FORMAT = Format("ricochet-checkpoint", 1)
DESCRIPTION = "checkpoint.json"
WEIGHTS = "weights.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained")

_MAX_JSON_BYTES = 1 << 20


def save_checkpoint(
    folder: str | os.PathLike[str], network: "Network", *, predicts_distance: bool = True
) -> None:
    """Save a network. `predicts_distance` says whether its distance head was taught the optimal length."""
    from safetensors.torch import save

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(
        folder / WEIGHTS, save({k: v.cpu().contiguous() for k, v in network.state_dict().items()})
    )
    description = {
        **FORMAT.header,
        "shape": asdict(network.shape),
        "predicts_distance": predicts_distance,
    }
    write_atomically(folder / DESCRIPTION, json.dumps(description, indent=2) + "\n")


def load_network(path: str | os.PathLike[str]) -> "Network":
    """The network of a checkpoint, on the CPU. `path` is its folder, a file of it, or `"pretrained"`."""
    return _load(path)[0]


def load_scorer(path: str | os.PathLike[str]) -> Scorer:
    """A checkpoint's network as a scorer for `ricochet_agents.players.search`, on the GPU if there is one."""
    network, predicts_distance = _load(path)
    from ricochet_agents.network.hardware import pick_device

    network.to(pick_device("auto"))
    if predicts_distance:
        return network.score

    def score(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return network.score(batch)[0], np.zeros(len(batch.states), np.float32)

    return score


def read_small_json(path: Path, expected: Format) -> dict[str, Any]:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise RicochetError(f"{path}: larger than 1 MiB")
    return expected.parse(path.read_bytes(), path)


def _load(path: str | os.PathLike[str]) -> tuple["Network", bool]:
    require_extra("agents", "torch", "safetensors")
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from ricochet_agents.network import Network, Shape

    folder = PRETRAINED if path == "pretrained" else Path(path)
    if folder.name in (DESCRIPTION, WEIGHTS):
        folder = folder.parent
    if not ((folder / DESCRIPTION).is_file() and (folder / WEIGHTS).is_file()):
        raise RicochetError(f"{path} is not a checkpoint: expected a folder with {DESCRIPTION} and {WEIGHTS}")
    description = read_small_json(folder / DESCRIPTION, FORMAT)
    try:
        shape = Shape(**checks.fields("shape", description.get("shape"), list(asdict(Shape()))))
        predicts_distance = checks.boolean("predicts_distance", description.get("predicts_distance"))
    except RicochetError as error:
        raise RicochetError(f"{folder / DESCRIPTION}: {error}") from None
    network = Network(shape)
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except SafetensorError as error:
        raise RicochetError(f"{folder / WEIGHTS} is damaged: {error}") from None
    except RuntimeError:
        raise RicochetError(f"{folder / WEIGHTS} does not fit the network in {DESCRIPTION}") from None
    return network.eval(), predicts_distance
