"""One interface to SQLite and PostgreSQL: transactions, versions, and readable errors."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

from milkspec.fleet.home import RECORDS_FILE, Home
from milkspec.records.migrations.upgrade import bring_up_to_date, version_of
from milkspec.records.schema import VERSION, counters
from milkspec_head.errors import MilkspecError
from milkspec_models.extras import require_extra

_WAIT_S = 30
_MAKING_S = 5  # for another process that has just made the file to write to it
_WRITERS_LOCK = int.from_bytes(b"milkspec")  # any number that no other program locks


class DatabaseError(MilkspecError):
    """The database is unreachable, full or locked. The transaction was rolled back."""


class Database:
    """Thread-safe. Several processes may share one."""

    def __init__(self, home: Home, url: str | None = None) -> None:
        """By default the SQLite file in `home`; `url` names a PostgreSQL database instead."""
        address = _address(url) if url else _file(_home_file(home))
        is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(address) if is_sqlite else _postgresql_engine(address)
        self._writer = threading.Lock()  # fairer to this process's threads than SQLite's polling
        with self.reading() as connection:
            is_current = version_of(connection) == VERSION
        if not is_current:
            with self.writing() as connection:
                bring_up_to_date(connection)

    def __str__(self) -> str:
        url = self.engine.url
        return f"{url.host}/{url.database}" if url.host else str(url.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise  # a fault in the statement, which trying later would not cure
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseError(f"Cannot use the database {self} ({cause}).") from error

    def rows(self, query: str, **values: object) -> Sequence[Sequence[Any]]:
        """Run SQL that both databases understand, with `:name` for each of the values."""
        with self.reading() as connection:
            return connection.execute(text(query), values).all()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A write transaction. Writers take turns, so what one reads stays true. Never nest it."""
        with self._writer, self.reading() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_WRITERS_LOCK)))
            yield connection
            connection.commit()


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert rows that name the same columns, or set those columns where the key exists."""
    if rows:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        changes = {name: insert.excluded[name] for name in rows[0] if name not in table.primary_key}
        statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
        connection.execute(statement, rows)


def read_counter(connection: Connection, name: str) -> int:
    return connection.scalar(select(counters.c.value).where(counters.c.name == name)) or 0


def write_counter(connection: Connection, name: str, value: int) -> None:
    upsert(connection, counters, [{"name": name, "value": value}])


def _address(url: str) -> URL:
    # The URL is not quoted back, as it may hold a password.
    form = "A database is written postgresql://[USER:PASSWORD@]HOST[:PORT]/NAME or sqlite:///FILE."
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise MilkspecError(form) from None
    if address.get_backend_name() in ("postgresql", "postgres"):
        return address.set(drivername="postgresql+psycopg")
    if address.drivername != "sqlite" or address.database in (None, "", ":memory:"):
        raise MilkspecError(form)
    return _file(Path(str(address.database)))


def _home_file(home: Home) -> Path:
    """SQLite would take an emptied file for a new one, and nobody would hear of the loss."""
    path, deadline = home.private_folder() / RECORDS_FILE, time.monotonic() + _MAKING_S
    while path.exists() and not path.stat().st_size:
        if time.monotonic() > deadline:
            raise DatabaseError(
                f"{path} is empty, so the records in it are lost. Restore a backup. If you have "
                "none, delete the file: the heads then send the results that they still hold."
            )
        time.sleep(0.05)
    return path


def _file(path: Path) -> URL:
    if not path.exists():
        path.touch(mode=0o600)  # suppliers are people; SQLite's side files take the same mode
    return URL.create("sqlite", database=str(path))


def _sqlite_engine(address: URL) -> Engine:
    engine = create_engine(address, connect_args={"timeout": _WAIT_S}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def set_up(connection: sqlite3.Connection, _: object) -> None:
        # Readers never wait for the collector, and a commit outlasts a power cut.
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA cache_size=-16000")  # kB
        connection.execute("PRAGMA wal_autocheckpoint=10000")  # pages

    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """When two processes make this change to a new file at once, SQLite does not let one wait."""
    deadline = time.monotonic() + _WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _postgresql_engine(address: URL) -> Engine:
    deadlines = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": _WAIT_S * 1000}
    require_extra("postgres", "PostgreSQL")
    engine = create_engine(address, connect_args=deadlines, pool_pre_ping=True, max_overflow=40)

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        # Parallel workers read on past a page's LIMIT, and compiling a query outlasts running it.
        connection.execute("SET max_parallel_workers_per_gather = 0; SET jit = off")
        connection.commit()

    return engine
