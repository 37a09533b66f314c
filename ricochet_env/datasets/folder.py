"""A label folder on disk: a manifest, a lock, and one Parquet file for each finished shard.

A shard's file appears whole or not at all, so the files present are all that a restart needs to know.
The other names start with `_` or `.`, which Parquet readers skip.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from ricochet_env import __version__
from ricochet_env.datasets.settings import Settings
from ricochet_env.datasets.versions import Format
from ricochet_env.files import write_atomically
from ricochet_env.rules import RicochetError

FORMAT = Format("ricochet-labels", 1)
MANIFEST = "_manifest.json"
_LOCK = ".lock"
_DRAFTS = (".shard-*.tmp", f".{MANIFEST}.*.tmp")


class Folder(NamedTuple):
    path: Path
    settings: Settings

    def shard_path(self, shard: int) -> Path:
        digits = max(6, len(str(self.settings.shards)))  # Readers take the files in the order of their names.
        return self.path / f"shard-{shard:0{digits}}.parquet"

    def read_shard(self, shard: int, columns: Sequence[str] | None = None) -> pa.Table:
        path = self.shard_path(shard)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return file.read(columns, use_threads=False)
        except (FileNotFoundError, PermissionError):
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise RicochetError(f"{path} is damaged; label the folder again to redo it ({error})") from None

    def has_sound_shard(self, shard: int) -> bool:
        try:
            self.read_shard(shard)
        except (FileNotFoundError, RicochetError):
            return False
        return True


def open_folder(path: str | os.PathLike[str]) -> Folder:
    """A finished folder, for reading."""
    folder = Folder(Path(path), _read_settings(Path(path)))
    shards = folder.settings.shards
    found = sum(1 for _ in folder.path.glob("shard-*.parquet"))
    if found < shards:
        raise RicochetError(
            f"{path} is unfinished, with {found} of {shards} shards: run the same `ricochet label` again"
        )
    return folder


@contextlib.contextmanager
def claim_folder(path: str | os.PathLike[str], settings: Settings) -> Iterator[Folder]:
    """A new or half-filled folder with these settings, which no other process may write meanwhile."""
    folder = Folder(Path(path), settings)
    if folder.path.exists() and not folder.path.is_dir():
        raise RicochetError(f"{path} is a file, but labels go into a folder")
    folder.path.mkdir(parents=True, exist_ok=True)
    _refuse_other_content(folder)  # Before the lock too, so as to leave nothing in a stranger's folder.
    lock = filelock.FileLock(folder.path / _LOCK)  # The system frees it when its process dies.
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise RicochetError(f"another `ricochet label` is writing to {path}") from None
    try:
        _refuse_other_content(folder)
        for pattern in _DRAFTS:
            for draft in folder.path.glob(pattern):
                draft.unlink()
        if not (folder.path / MANIFEST).exists():
            manifest = FORMAT.header | {"made_by": __version__, "settings": asdict(settings)}
            write_atomically(folder.path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        try:
            yield folder
        except RicochetError:
            # Settings that gave no row must not bar the way for better ones.
            if not any(folder.path.glob("shard-*.parquet")):
                (folder.path / MANIFEST).unlink()
            raise
    finally:
        lock.release()


def _refuse_other_content(folder: Folder) -> None:
    visible = any(not entry.name.startswith(".") for entry in folder.path.iterdir())
    if not (folder.path / MANIFEST).exists():
        if visible:
            raise RicochetError(f"{folder.path} holds other files: choose a new or empty folder")
        return
    stored, wanted = asdict(_read_settings(folder.path)), asdict(folder.settings)
    changes = [f"{key} was {was}, not {wanted[key]}" for key, was in stored.items() if was != wanted[key]]
    if changes:
        raise RicochetError(
            f"{folder.path} was made with other settings ({'; '.join(changes)}): choose another folder"
        )


def _read_settings(path: Path) -> Settings:
    manifest = path / MANIFEST
    if not manifest.is_file():
        raise RicochetError(f"{path} is not a folder made by `ricochet label`: it has no {MANIFEST}")
    data = FORMAT.parse(manifest.read_bytes(), manifest)
    try:
        return Settings(**data.get("settings", {}))
    except (TypeError, RicochetError) as error:
        raise RicochetError(f"{manifest}: damaged settings ({error})") from None
