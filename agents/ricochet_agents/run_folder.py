"""Reading a run's folder."""

import contextlib
import json
from pathlib import Path
from typing import Any

from ricochet_agents.migrations import record_of_config
from ricochet_agents.records import CONFIG, RUN_FORMAT, STATE, Record, checkpoint_folder, read_small_json
from ricochet_env.extras import require_extra
from ricochet_env.rules import RicochetError

_POSITION_KEYS = ("step", "seconds", "notes", "history")


def read_record(run: Any) -> Record:
    """The record of a run, or of its folder."""
    folder = checkpoint_folder(run)
    if not (folder / CONFIG).is_file():
        raise RicochetError(f"{folder} holds no run: it has no {CONFIG}")
    config = read_small_json(folder / CONFIG, RUN_FORMAT)
    version, position = config["format_version"], {}
    if version < RUN_FORMAT.version:
        with contextlib.suppress(RicochetError, FileNotFoundError):  # Then the record is not complete.
            position = read_position(folder)
    try:
        return Record.from_json(config) if version >= 3 else record_of_config(config, version, position)
    except RicochetError as error:
        raise RicochetError(f"{folder / CONFIG}: {error}") from None


def read_position(folder: Path) -> dict[str, Any]:
    """The `step`, `seconds`, `notes` and `history` of a run's last checkpoint, and more."""
    require_extra("agents", "safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(folder / STATE, "np") as file:
            position = json.loads(file.metadata()["position"])
        return dict(position) | {key: position[key] for key in _POSITION_KEYS}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise cannot_go_on(folder, f"{folder / STATE} is damaged: {error}") from None


def cannot_go_on(folder: Path, cause: str) -> RicochetError:
    return RicochetError(f"{cause}. To train on from its weights, give another folder and --init {folder}")
