"""Makes the tables of a new database, and upgrades those of an earlier release."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select

from milkspec.records import schema
from milkspec_head.errors import MilkspecError

log = logging.getLogger(__name__)


def version_of(connection: Connection) -> int | None:
    """None for a database that has no tables yet."""
    if not inspect(connection).has_table(schema.versions.name):
        return None
    version: int | None = connection.scalar(
        select(schema.versions.c.version).filter_by(part="records")
    )
    return version


def bring_up_to_date(connection: Connection) -> None:
    """Call in the writers' transaction, so that a failure or a power cut changes nothing."""
    found = version_of(connection)
    if found == schema.VERSION:
        return  # another process was quicker
    if found is None:
        schema.metadata.create_all(connection)
    elif found > schema.VERSION:
        raise MilkspecError("A newer milkspec wrote this database: upgrade milkspec to open it.")
    else:
        is_sqlite = connection.dialect.name == "sqlite"
        copy = (_copy_file if is_sqlite else _copy_tables)(connection, found)
        log.warning("Upgrading the records. A copy of them as they were is in %s.", copy)
        _migrate(connection, found)
    connection.execute(schema.versions.delete())
    connection.execute(insert(schema.versions).values(part="records", version=schema.VERSION))


def _migrate(connection: Connection, found: int) -> None:
    from alembic import command  # slow to import, and needed once in a release
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "milkspec.records:migrations")
    # Every release reads `versions`, so Alembic's own table exists only during the upgrade.
    command.stamp(config, str(found) if found > 1 else "base")
    command.upgrade(config, str(schema.VERSION))
    connection.exec_driver_sql("DROP TABLE alembic_version")


def _copy_file(connection: Connection, version: int) -> str:
    path = Path(str(connection.engine.url.database))
    copy = path.with_stem(f"{path.stem}-version-{version}")
    copy.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise MilkspecError(
            f"The records need an upgrade, but cannot first be copied to {copy} ({error}). "
            "They are unchanged."
        ) from error
    return str(copy)


def _copy_tables(connection: Connection, version: int) -> str:
    name = f"milkspec_version_{version}"
    connection.exec_driver_sql(f"CREATE SCHEMA {name}")
    for table in set(inspect(connection).get_table_names()) & set(schema.metadata.tables):
        connection.exec_driver_sql(f"CREATE TABLE {name}.{table} AS TABLE {table}")
    return f"the schema {name}"
