"""Results made to order or by the million, and a PostgreSQL to hold them."""

import csv
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from unittest import mock

from sqlalchemy import Column, Integer, MetaData, String, Table, case, cast, insert, literal, select

from milkspec.emulated_head.programs import find_program
from milkspec.records import schema
from milkspec.records.grouping import _open_deliveries
from milkspec.records.heads import Report
from milkspec.records.record import Arrival
from milkspec.records.schema import results
from milkspec.records.suppliers import register_new
from tests.heads import Bench
from tests.support import free_port

MORNING = datetime(2027, 1, 4, 6, tzinfo=UTC)


@cache
def measured(count=1):
    """What a real head on the emulated sensor says: its results, and then its status."""
    bench = Bench().set_up()
    return [bench.remote.measure() for _ in range(count)], bench.remote.status()


def result(sequence=1, time=MORNING, values=None, **changes):
    """A real head's result with other details: by default not simulated, nor of a named can."""
    template = measured()[0][0]
    return template | {
        "sequence": sequence,
        "journal": "j",
        "time": time and time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "values": template["values"] | (values or {}),
        "verdict": "pass",
        "flags": [],
        **dict.fromkeys(("delivery", "boot", "boot_first", "previous_boot", "uptime_s")),
        **changes,
    }


def arrival(sequence=1, verified=True, arrived=None, **changes):
    """By default a signed result arrives as soon as it is made."""
    made = result(sequence, **changes)
    arrived = arrived or (changes.get("time", MORNING) if verified else None)
    return Arrival(made, json.dumps(made).encode(), verified, arrived)


def rows(printed):
    return list(csv.DictReader(printed.out.splitlines()))


def report(first=1, last=0, heard=None, **changes):
    """For `Store.add`: a head's status."""
    status = measured()[1] | {"journal": "j", "first_sequence": first, "last_sequence": last}
    status |= {"boot": None, "boot_first": None, "previous_boot": None} | changes
    return [Report(status["head"], True, status, heard=heard)]


def fill(store, count=1_000_000, heads=200, suppliers=1400, days=365):
    """Fill an empty store with simulated deliveries, spread evenly over the `days` up to now.

    Heads are `head-0` on, suppliers `S0` on, and sample IDs `B1` on. The database multiplies 101
    real results, so a record's raw message has the details of the one that it was copied from.
    """
    pool, _ = measured(101)
    store.add([Arrival(made, json.dumps(made).encode(), True) for made in pool])
    scratch = MetaData()
    copies = [
        Table(
            f"pool_{table.name}",
            scratch,
            *(Column(c.name, c.type, primary_key=c.primary_key) for c in table.c),
        )
        for table in (results, schema.messages)
    ]
    with store.writing() as connection:
        scratch.create_all(connection)
        for copy, table in zip(copies, (results, schema.messages), strict=True):
            connection.execute(insert(copy).from_select(table.c.keys(), select(table)))
        for table in (schema.messages, results, schema.journals, schema.boots, schema.deliveries):
            connection.execute(table.delete())
        for index in results.indexes:
            index.drop(connection)
    for first in range(1, count + 1, 20_000):
        numbers = _numbers(first, min(first + 19_999, count))
        n = numbers.c.n
        details = _details(n, count, heads, suppliers, days)
        changes = (details, {"id": n, "arrived": details["time"]})
        with store.writing() as connection:
            for copy, table, new in zip(copies, (results, schema.messages), changes, strict=True):
                rows = select(*(new.get(column.name, column) for column in copy.c))
                rows = rows.join_from(numbers, copy, copy.c.id == n % len(pool) + 1, isouter=True)
                connection.execute(insert(table).from_select(table.c.keys(), rows))
    with store.writing() as connection:
        for index in results.indexes:
            index.create(connection)
        _open_deliveries(connection, 1)
        register_new(connection, [f"S{number}" for number in range(suppliers)])
        scratch.drop_all(connection)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as its autovacuum would have done by now
    for name in (f"head-{number}" for number in range(heads)):
        store.add(reports=[*report(head=name), Report(name, True, online=True)])


def _numbers(first, last):
    numbers = select(literal(first, schema.Key).label("n")).cte(recursive=True)
    return numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < last))


def _details(n, count, heads, suppliers, days):
    def named(prefix, number):
        return literal(prefix) + cast(number, String)

    start = int((datetime.now(UTC) - timedelta(days=days)).timestamp())
    is_delivery = n % 97 != 0
    entered = {
        "supplier": case((is_delivery, named("S", n % suppliers))),
        "litres": case((is_delivery, n % 37 + 4)),
        "milk": case((is_delivery & (n % 5 == 0), "buffalo"), (is_delivery, "cow")),
    }
    return {
        **entered,
        **{f"entered_{name}": value for name, value in entered.items()},
        "delivery": case((is_delivery, n)),
        "can": case((is_delivery, named("c", n * 7919 % 1_000_003))),
        "id": n,
        "head": named("head-", n % suppliers % heads),
        "sequence": cast(n, Integer),
        "time": start + n * (days * 86_400) // count,
        "kind": case((is_delivery, "sample"), else_="check"),
        "sample_id": case((n % 20 == 1, named("B", n))),
        "departure": case((n % 997 == 0, "Unlike this supplier's recent milk.")),
    }


class PostgreSQL:
    """A server on loopback that can be killed and started again."""

    def __enter__(self):
        # It refuses to run as root, and nobody else may read what is in root's own cache.
        is_root = os.geteuid() == 0
        with mock.patch.dict(os.environ, {"XDG_CACHE_HOME": "/var/cache"} if is_root else {}):
            self._programs = find_program("postgres", "postgresql").resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="milkspec-postgres-"))
        self._as_user = {"cwd": self._folder}
        if is_root:
            nobody = pwd.getpwnam("nobody")
            self._as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        self._port = free_port()
        self._databases = 0
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "milk", "-E", "UTF8", "--locale=C")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "-o", options, "-l", "log")

    def kill(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        self._databases += 1
        server = f"postgresql://milk@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE records{self._databases}")
        return f"{server}/records{self._databases}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self._as_user)
        assert done.returncode == 0, done.stdout + done.stderr
