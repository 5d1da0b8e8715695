"""Writes a file in one step, so that a failure or a power cut leaves the earlier one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600
ORDINARY = 0o666  # less the user's umask
DRAFT_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path, mode: int = ORDINARY) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` if the block ends without an error."""
    # A name of its own, so that two writers of one path never mix their bytes.
    draft = path.with_name(f".{secrets.token_hex(8)}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
    sync_to_disk(path.parent)


def write_atomically(path: Path, text: str, mode: int = ORDINARY) -> None:
    with atomic_write(path, mode) as file:
        file.write(text.encode())


def sync_to_disk(path: Path) -> None:
    """A file's content, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
