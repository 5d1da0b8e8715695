"""The whole home in one private file, and back again.

A backup is a zip of the home's files, with `backup.json` to give its format and list them.
"""

import json
import os
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from sqlalchemy import URL

from milkspec.fleet.home import RECORDS_FILE, Home
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import DRAFT_SUFFIX, PRIVATE, atomic_write, sync_to_disk

FORMAT = 1
BACKUPS_FOLDER = "backups"
_MANIFEST = "backup.json"
# The live database with its side files, and the copy that an upgrade keeps.
_NOT_COPIED = (RECORDS_FILE, "records-version-", _MANIFEST)
_MAX_MANIFEST_BYTES = 10_000_000
_SPARE_BYTES = 50_000_000  # left free, so that a backup never stops results being stored
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, sqlite3.DatabaseError, EOFError),
    *(LookupError, TypeError, ValueError, RuntimeError),
)


@dataclass(frozen=True)
class Contents:
    made: datetime
    heads: list[str]
    results: int | None
    """None if the records are in PostgreSQL, which has its own backups."""


def save_backup(home: Home, database: URL, path: Path) -> Contents:
    """Results may go on arriving meanwhile."""
    is_taken = path.exists() and not (path.is_file() and _is_backup(path))
    if is_taken or not path.parent.is_dir():
        raise MilkspecError(f"{path} cannot be written: name a new file in a folder that exists.")
    if path.resolve().is_relative_to(home.path.resolve()) and path.parent.name != BACKUPS_FOLDER:
        raise MilkspecError(f"{path} is inside the home: keep a backup somewhere else.")
    with atomic_write(path, PRIVATE) as file:
        return write_backup(home, database, file)


def write_backup(home: Home, database: URL, file: BinaryIO) -> Contents:
    made, results = datetime.now(UTC), None
    with (
        TemporaryDirectory(prefix=".", suffix=DRAFT_SUFFIX, dir=home.private_folder()) as scratch,
        zipfile.ZipFile(
            file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        # The records come first, so that every model and key that they name is in the backup.
        if database.get_backend_name() == "sqlite":
            records, snapshot = Path(str(database.database)), Path(scratch, RECORDS_FILE)
            _require_room(home.path, 2 * records.stat().st_size)
            results = _snapshot(records, snapshot)
            archive.write(snapshot, RECORDS_FILE)
        for path in _files_of(home):
            try:
                archive.write(path, path.relative_to(home.path))
            except FileNotFoundError:
                continue  # a head that runs on this computer has just dropped it
        manifest = {"format": FORMAT, "made": made.isoformat(), "files": archive.namelist()}
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
    return Contents(made, home.heads(), results)


def restore_backup(path: Path, home: Home, replace: bool = False) -> tuple[Contents, Path | None]:
    """Restore a backup, or change nothing if any of it is damaged. Also return the old home."""
    target = home.path.resolve()
    is_occupied = target.exists() and any(target.iterdir())
    if is_occupied and not replace:
        raise MilkspecError(
            f"{home.path} is not empty: choose another --home, or give --replace to move it aside."
        )
    if _is_open(target / RECORDS_FILE):
        raise MilkspecError(f"{home.path} is in use: stop `milkspec serve` or `collect` first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".milkspec-", dir=target.parent) as scratch:
        restored, aside = Home(Path(scratch, "home")), None
        try:
            contents = _unpack(path, restored)
        except _DAMAGE as error:
            raise MilkspecError(
                f"{path} is not a milkspec backup, or is damaged. Nothing was changed."
            ) from error
        if is_occupied:
            aside = target.with_name(f"{target.name}-replaced-{datetime.now():%Y-%m-%d-%H%M%S}")
            target.rename(aside)
        restored.path.rename(target)
    sync_to_disk(target.parent)
    return contents, aside


def _files_of(home: Home) -> Iterator[Path]:
    """A name that begins with a dot is a draft or a lock."""
    for folder, folders, names in os.walk(home.path, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        names = [name for name in names if not name.startswith(".")]
        if Path(folder) == home.path:
            folders[:] = [name for name in folders if name != BACKUPS_FOLDER]
            names = [name for name in names if not name.startswith(_NOT_COPIED)]
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def _snapshot(records: Path, copy: Path) -> int:
    """Copy a consistent snapshot. With the write-ahead log, writers do not have to wait."""
    try:
        with closing(sqlite3.connect(records)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        return _checked_count(copy)  # so a damaged backup never replaces a good one
    except sqlite3.Error as error:
        raise MilkspecError(f"Cannot copy the records in {records} ({error}).") from error


def _unpack(path: Path, home: Home) -> Contents:
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.open(_MANIFEST).read(_MAX_MANIFEST_BYTES))
        if manifest["format"] > FORMAT:
            raise MilkspecError(f"A newer milkspec wrote {path}: upgrade this one.")
        members = [archive.getinfo(name) for name in manifest["files"]]
        _require_room(home.private_folder(), sum(member.file_size for member in members))
        for member in members:
            name = PurePosixPath(member.filename)
            if name.is_absolute() or ".." in name.parts or member.header_offset < 0:
                raise ValueError("the file is outside the home, or outside the zip")
            destination = home.private_folder(*name.parts[:-1]) / name.name
            with archive.open(member) as source, atomic_write(destination, PRIVATE) as file:
                shutil.copyfileobj(source, file)  # which checks its CRC
    records = home.path / RECORDS_FILE
    results = _checked_count(records) if records.exists() else None
    return Contents(datetime.fromisoformat(manifest["made"]), home.heads(), results)


def _checked_count(records: Path) -> int:
    """The number of results, in records whose structure is sound."""
    with closing(sqlite3.connect(records)) as database:
        if database.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
            raise sqlite3.DatabaseError("they are damaged")
        return int(database.execute("SELECT count(*) FROM results").fetchone()[0])


def _is_backup(path: Path) -> bool:
    """An empty file counts, as `mktemp` makes one to be written over."""
    try:
        return not path.stat().st_size or zipfile.Path(path, _MANIFEST).exists()
    except zipfile.BadZipFile:
        return False


def _is_open(records: Path) -> bool:
    if not records.exists():
        return False
    with closing(sqlite3.connect(records, timeout=0)) as database:
        try:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _require_room(folder: Path, needed_bytes: int) -> None:
    if (short := needed_bytes + _SPARE_BYTES - shutil.disk_usage(folder).free) > 0:
        raise MilkspecError(f"The disk is too full: free {short // 10**6 + 1:,} MB and try again.")
