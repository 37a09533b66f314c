"""A label folder on disk: a manifest, a lock, and one Parquet file for each finished shard.

A shard's file appears whole or not at all, so the files present are all that a restart needs to know.
The other names start with `_` or `.`, which Parquet readers skip.
"""

import contextlib
import itertools
import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ricochet_env.datasets import provenance
from ricochet_env.datasets.columns import schema_of
from ricochet_env.datasets.settings import Settings
from ricochet_env.files import claim, remove_drafts, write_atomically
from ricochet_env.formats.versions import Format
from ricochet_env.rules import Puzzle, RicochetError

FORMAT = Format("ricochet-labels", 2)
MANIFEST = "_manifest.json"
_LOCK = ".lock"
_SHARD_NAME = re.compile(r"shard-([0-9]+)\.parquet")
_PUZZLE_COLUMNS = ("index", "kind", "id", "puzzle")


class ShardError(RicochetError):
    """A file of a label folder is damaged, or does not belong where it is."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return (
            f"{self.path} {self.fault}: the same `ricochet label` again will set it aside and mend the folder"
        )


class Folder(NamedTuple):
    path: Path
    settings: Settings
    stamped: bool = True
    """Whether every shard must carry a stamp. A manifest that does not say so has shards without."""

    def shard_path(self, shard: int) -> Path:
        digits = max(6, len(str(self.settings.shards)))  # Readers take the files in the order of their names.
        return self.path / f"shard-{shard:0{digits}}.parquet"

    def survey(self) -> tuple[list[int], list[ShardError]]:
        """The numbers of the shards present, and the other files that a Parquet reader would take too."""
        present, strays = [], []
        for path in sorted(self.path.iterdir()):
            shard = int(found[1]) if (found := _SHARD_NAME.fullmatch(path.name)) else self.settings.shards
            if shard < self.settings.shards and path == self.shard_path(shard):
                present.append(shard)
            elif not path.name.startswith((".", "_")) and _is_parquet(path):
                strays.append(ShardError(path, "is none of this folder's shards"))
        return present, strays

    def read_shard(
        self, shard: int, columns: Sequence[str] | None = None, *, as_dictionaries: bool = False
    ) -> pa.Table:
        with self._open(shard, read_dictionary=columns if as_dictionaries else None) as file:
            return file.read(columns, use_threads=False).replace_schema_metadata()

    def read_groups(
        self, shard: int, columns: Sequence[str] | None = None, groups: Sequence[int] | None = None
    ) -> Iterator[pa.Table]:
        """A shard's groups of rows, one at a time and with each board once, which takes little memory."""
        with self._open(shard, read_dictionary=["grid"]) as file:
            for group in range(file.num_row_groups) if groups is None else groups:
                yield file.read_row_group(group, columns, use_threads=False).replace_schema_metadata()

    def check_shard(self, shard: int) -> bool:
        """Raises `ShardError` unless the file is that shard. Returns whether a stamp proves it."""
        with self._open(shard) as file:
            if _stamp_of(file):
                return True
            table = file.read(provenance.EVIDENCE, use_threads=False)
            self._raise(shard, provenance.rows_fault(table, self.settings, shard))
        return False

    def check_puzzles(self, shard: int, puzzles: Sequence[Puzzle]) -> None:
        """Raises `ShardError` unless the shard's rows stem from these puzzles."""
        table, first = self.read_shard(shard, _PUZZLE_COLUMNS), self.settings.numbers(shard)[0]
        self._raise(shard, provenance.puzzles_fault(table, puzzles, first))

    @contextlib.contextmanager
    def _open(self, shard: int, **options: Any) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.shard_path(shard), page_checksum_verification=True, **options) as file:
                if not file.schema.to_arrow_schema().equals(schema_of(self.settings)):
                    self._raise(shard, "has other columns than a shard")
                if text := _stamp_of(file):
                    self._raise(shard, provenance.stamp_fault(text, self.settings, shard))
                elif self.stamped:
                    self._raise(shard, "lacks this run's stamp, so it comes from elsewhere or was rewritten")
                yield file
        except PermissionError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise ShardError(self.shard_path(shard), f"is damaged ({error})") from None

    def _raise(self, shard: int, fault: str | None) -> None:
        if fault:
            raise ShardError(self.shard_path(shard), fault)


def _stamp_of(file: pq.ParquetFile) -> bytes | None:
    return (file.metadata.metadata or {}).get(provenance.STAMP)


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() == ".parquet":
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def open_folder(path: str | os.PathLike[str]) -> Folder:
    """A finished folder that holds its own shards and no others, for reading."""
    folder = _read_manifest(Path(path))
    settings = folder.settings
    present, strays = folder.survey()
    if strays:
        raise strays[0]
    proved = [folder.check_shard(shard) for shard in present]
    if len(present) < settings.shards:
        missing = next(shard for shard, found in enumerate([*present, None]) if shard != found)
        raise RicochetError(
            f"{path} is unfinished, with {len(present)} of {settings.shards} shards and without "
            f"{folder.shard_path(missing).name}: run the same `ricochet label` again"
        )
    if not all(proved) and settings.variant is None and not settings.has_range:
        _check_fingerprint(folder, [shard for shard in present if not proved[shard]])
    return folder


def stored_settings(path: str | os.PathLike[str]) -> Settings | None:
    """Those of a folder that has been begun."""
    return _read_manifest(Path(path)).settings if Path(path, MANIFEST).is_file() else None


def _check_fingerprint(folder: Folder, suspects: list[int]) -> None:
    """The manifest knows the user's own puzzles only as a whole, so it cannot tell which shard is wrong."""
    tables = (folder.read_shard(shard, _PUZZLE_COLUMNS) for shard in range(folder.settings.shards))
    entries = (entry for table in tables for entry in provenance.stored_entries(table).values())
    if provenance.fingerprint(entries)[1] != folder.settings.puzzles_sha256:
        names = [folder.shard_path(shard).name for shard in suspects]
        listed = ", ".join(names) if len(names) < 10 else f"{names[0]} to {names[-1]}"
        raise RicochetError(
            f"{folder.path} holds other puzzles than it was made from, somewhere in {listed}: "
            "the same `ricochet label` again will find the shard and mend the folder"
        )


def set_aside(error: ShardError) -> None:
    """Give a file a name that Parquet readers skip. It may be the user's only copy of something."""
    for attempt in itertools.count(1):
        aside = error.path.with_name(f"_{error.path.name[:50]}.rejected{attempt if attempt > 1 else ''}")
        if not os.path.lexists(aside):
            break
    error.path.rename(aside)
    logging.getLogger(__name__).warning("%r %s: renamed to %r", str(error.path), error.fault, aside.name)


@contextlib.contextmanager
def claim_folder(path: str | os.PathLike[str], settings: Settings) -> Iterator[Folder]:
    """A new or half-filled folder with these settings, which no other process may write meanwhile."""
    folder = Folder(Path(path), settings)
    if folder.path.exists() and not folder.path.is_dir():
        raise RicochetError(f"{path} is a file, but labels go into a folder")
    folder.path.mkdir(parents=True, exist_ok=True)
    _refuse_other_content(folder)  # Before the lock too, so as to leave nothing in a stranger's folder.
    with claim(folder.path, f"another `ricochet label` is writing to {path}"):
        _refuse_other_content(folder)
        remove_drafts(folder.path, "shard-*.parquet")
        remove_drafts(folder.path, MANIFEST)
        if not (folder.path / MANIFEST).exists():
            manifest = FORMAT.header | {"stamped": True, "settings": asdict(settings)}
            write_atomically(folder.path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        try:
            yield _read_manifest(folder.path)
        except RicochetError:
            # Settings that gave no row must not bar the way for better ones.
            if not any(folder.path.glob("shard-*.parquet")):
                (folder.path / MANIFEST).unlink()
            raise


def _refuse_other_content(folder: Folder) -> None:
    # Our lock is empty. Locking would empty a user's file of that name.
    visible = any(
        not entry.name.startswith(".") or (entry.name == _LOCK and entry.lstat().st_size)
        for entry in folder.path.iterdir()
    )
    if not (folder.path / MANIFEST).exists():
        if visible:
            raise RicochetError(f"{folder.path} holds other files: choose a new or empty folder")
        return
    if changes := _read_manifest(folder.path).settings.differences(folder.settings):
        raise RicochetError(f"{folder.path} was made with other settings ({changes}): choose another folder")


def _read_manifest(path: Path) -> Folder:
    manifest = path / MANIFEST
    if not manifest.is_file():
        raise RicochetError(f"{path} is not a folder made by `ricochet label`: it has no {MANIFEST}")
    data = FORMAT.parse(manifest.read_bytes(), manifest)
    try:
        return Folder(path, Settings(**data.get("settings", {})), data.get("stamped") is True)
    except (TypeError, RicochetError) as error:
        raise RicochetError(f"{manifest}: damaged settings ({error})") from None
