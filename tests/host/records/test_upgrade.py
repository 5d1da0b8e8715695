"""The frozen database of the first release, opened on SQLite and on PostgreSQL."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, insert, select, text

from milkspec.fleet.home import Home
from milkspec.fleet.results import parse_result
from milkspec.records import schema
from milkspec.records.corrections import Amendment, correct_delivery
from milkspec.records.migrations import upgrade
from milkspec.records.record import Arrival
from milkspec.records.store import Store
from tests.support import ROOT


def restore(name, home, url=None, then=""):
    """Put a frozen database where the store will look for it."""
    path = home.private_folder() / ("frozen.sqlite" if url else "records.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript((ROOT / "tests" / "frozen" / name).read_text() + then)
    if url:
        _copy_to_postgresql(path, url)


def _copy_to_postgresql(path, url):
    source = create_engine(f"sqlite:///{path}")
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    tables = MetaData()
    tables.reflect(source)
    for table in tables.tables.values():
        for column in table.c:
            is_key = column.name in ("id", "number", "record") and column.type.python_type is int
            column.type = schema.Key if is_key else column.type.as_generic()
            if isinstance(column.type, schema.JSON):
                column.type = schema.Document
        for index in table.indexes:
            index.dialect_options["postgresql"]["where"] = index.dialect_options["sqlite"]["where"]
    with source.connect() as old, target.begin() as new:
        tables.create_all(new)
        for table in tables.sorted_tables:
            if rows := old.execute(select(table)).mappings().all():
                new.execute(insert(table), rows)
    source.dispose()
    target.dispose()


@pytest.mark.parametrize("then", ["", "DROP TABLE holds; DROP TABLE mixes; DROP TABLE lab_values;"])
def test_an_upgraded_database_has_the_tables_of_a_new_one(then, home, database_url):
    restore("records.sql", home, database_url, then)
    with Store(home, database_url) as store, store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert store.count() == 6


def test_a_copy_is_kept_as_the_records_were(home, database_url, caplog):
    restore("records.sql", home, database_url)
    question = "SELECT max(version), (SELECT count(*) FROM {0}results) FROM {0}versions"
    with Store(home, database_url) as store, store.reading() as connection:
        if database_url:
            kept = connection.execute(text(question.format("milkspec_version_1."))).one()
        else:
            with closing(sqlite3.connect(home.path / "records-version-1.sqlite")) as copy:
                kept = copy.execute(question.format("")).fetchone()
    assert tuple(kept) == (1, 6) and "A copy of them" in caplog.text


def test_an_upgrade_that_is_cut_short_is_done_again(home, database_url, monkeypatch):
    restore("records.sql", home, database_url)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):

        def interrupt(*_):
            raise KeyboardInterrupt

        patched.setattr(upgrade, "insert", interrupt)  # its very last step
        Store(home, database_url)
    with Store(home, database_url) as store:
        assert store.count() == 6


def test_only_an_upgrade_imports_alembic(home):
    program = (
        "import sys; from milkspec.cli import main; main(['plan']); main(['records']);"
        "assert 'alembic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_earlier_retests_and_spellings_become_the_deliveries_that_they_would_today(
    home, database_url, tmp_path
):
    def deliveries(store):
        return [
            (d.time, d.supplier, d.litres, [(t.sequence, t.superseded, t.litres) for t in d.tests])
            for d in store.deliveries()
        ]

    restore("retests.sql", home, database_url)
    with Store(home, database_url) as upgraded, Store(Home(tmp_path / "new")) as new:
        sent = [payload for _, payload in upgraded.with_payloads()]
        arrivals = [Arrival(parse_result("desk", each, None), each, True) for each in sent]
        assert upgraded.add(arrivals) == [] and len(new.add(arrivals)) == 9
        assert deliveries(upgraded) == deliveries(new)
        totals = [(name, t.deliveries, t.litres) for name, t in upgraded.supplier_summaries()]
        assert totals == [("8", 1, 40), ("9", 2, 10), ("F017", 3, 23.5)]
        correct_delivery(upgraded, upgraded.find("desk", "j", 4), Amendment(litres=4), "A", "B")
        assert upgraded.supplier_summaries()[0][1].litres == 4
