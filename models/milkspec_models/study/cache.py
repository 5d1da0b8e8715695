"""Finished work, kept so that an interrupted or widened study repeats none of it.

An answer is filed under a digest of all that made it: the numbers, the settings, this project's
code and the libraries' versions. Change any of them and the old answer is simply never found.
"""

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats

_KEPT_S = 60 * 24 * 3600
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "jax", "optax")
_SHARED_CODE = ("bands.py", "features.py", "formulas.py")  # of the head's package


@cache
def software_digest() -> str:
    models, head = (
        Path(str(import_module(name).__file__)).parent
        for name in ("milkspec_models", "milkspec_head")
    )
    sources = [*sorted(models.rglob("*.py")), *(head / name for name in _SHARED_CODE)]
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    return digest(*versions, *(source.read_text("utf-8") for source in sources))


def digest(*parts: object) -> str:
    """Of values whose `repr` is exact and whole: text, numbers, bytes and tuples of them."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._software = database, software_digest()
        # Each answer is a transaction. With a write-ahead log, a power cut loses the last few.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, made_s REAL, numbers BLOB);"
            "CREATE INDEX IF NOT EXISTS by_age ON answers (made_s);"
        )
        database.execute("DELETE FROM answers WHERE made_s < ?", (time.time() - _KEPT_S,))

    def find(self, keys: Iterable[str]) -> Iterator[tuple[str, Floats]]:
        query = "SELECT numbers FROM answers WHERE key = ?"
        for key in keys:
            if found := self._database.execute(query, (self._software + key,)).fetchone():
                yield key, np.frombuffer(found[0], "<f8")

    def keep(self, key: str, numbers: Floats) -> None:
        row = self._software + key, time.time(), numbers.astype("<f8").tobytes()
        self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)


@contextmanager
def open_cache(folder: Path | None) -> Iterator[Cache]:
    """Without a folder, nothing outlasts the study."""
    path: Path | str = ":memory:"
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "study-1.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            yield Cache(database)
    except sqlite3.Error as error:
        raise MilkspecError(
            f"The cache {path} cannot be used ({error}): delete it, or give --cache another folder."
        ) from error
