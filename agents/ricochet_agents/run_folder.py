"""Claiming and reading a run's folder."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ricochet_agents.migrations import record_of_config
from ricochet_agents.records import (
    CONFIG,
    DESCRIPTION,
    DIAGNOSIS,
    RUN_FORMAT,
    STATE,
    WEIGHTS,
    Record,
    checkpoint_folder,
    read_small_json,
)
from ricochet_env.extras import require_extra
from ricochet_env.files import claim, remove_drafts
from ricochet_env.rules import RicochetError

_OUR_FILES = CONFIG, STATE, DESCRIPTION, WEIGHTS, DIAGNOSIS
_POSITION_KEYS = ("step", "seconds", "notes", "history")


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Other programs' files may be there too. A folder that was made for nothing is removed."""
    is_new = not folder.exists()
    strays = (
        []
        if (folder / CONFIG).exists()
        else [*(folder / name for name in _OUR_FILES), *folder.glob(f"*/{STATE}")]
    )
    if found := next((path for path in strays if path.exists()), None):
        raise RicochetError(f"{folder} holds no run, but {found} is another's; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with claim(folder, f"{folder}: another process is training there"):
            for name in _OUR_FILES:
                remove_drafts(folder, name)
            yield
    finally:
        if is_new and {path.name for path in folder.iterdir()} <= {".lock"}:
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()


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
