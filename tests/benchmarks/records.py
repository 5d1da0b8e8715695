"""The collector under kills and in a rush, and queries on a million records.

The collector is a process of its own, on a real Mosquitto. The broker is killed a tenth of the way
through, and the collector half-way. The rush is 50,000 signed results into SQLite. The queries are
the median of five, on a simulated year of 200 heads and 1,400 suppliers.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import asdict
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic_core import from_json
from sqlalchemy import func, select

from milkspec.connection import Broker
from milkspec.fleet.home import Home
from milkspec.records.record import now
from milkspec.records.schema import results
from milkspec.records.selection import Selection
from milkspec.records.store import Store
from milkspec_head.messages import topic_of
from milkspec_head.ports.paho_transport import new_client
from tests.fleet import Fleet, enrol_many
from tests.records import PostgreSQL, fill
from tests.support import Mosquitto, wait_until

SUPPLIERS_PER_HEAD = 7


def start_collector(home):
    command = [sys.executable, "-m", "milkspec", "collect", "--home", home.path]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "Collecting" in (said := process.stderr.readline()), said
    return process


def stored(store):
    with store.reading() as connection:
        return connection.scalar(select(func.max(results.c.id))) or 0


def wait_for(store, count):
    wait_until(lambda: time.sleep(0.03) or stored(store) >= count, 600)


def run_heads(home, names, each, pipe):
    """In a process of its own: measure, say what was measured, then deliver until told to stop."""
    fleet, made = Fleet(home, names), set()
    for name in names:
        fleet.clocks[name].set_utc(int(time.time()))
        for number in range(each):
            supplier = f"{name}/{number % SUPPLIERS_PER_HEAD}"
            record = fleet.measure(name, supplier=supplier, litres=10)
            made.add((name, record["sequence"], *record["measurement"]["lit"][0]))
    pipe.send(made)
    pipe.recv()
    with fleet:
        pipe.recv()


def deliver_through_kills(folder, heads, each, processes=2):
    """Return how many results were lost and doubled, how many were set aside, and the seconds."""
    home, total = Home(folder / "home"), heads * each
    spawn = multiprocessing.get_context("spawn")
    with Mosquitto(folder) as broker, Store(home) as store:
        names = enrol_many(home, Broker.from_url(broker.url), heads)
        pipes = [spawn.Pipe() for _ in range(processes)]
        fleets = [
            spawn.Process(target=run_heads, args=[home, names[i::processes], each, theirs])
            for i, (_, theirs) in enumerate(pipes)
        ]
        collector = start_collector(home)
        try:
            for fleet in fleets:
                fleet.start()
            made = set().union(*(ours.recv() for ours, _ in pipes))
            started = time.monotonic()
            for ours, _ in pipes:
                ours.send("deliver")
            wait_for(store, total // 10)
            broker.kill()
            broker.start()
            wait_for(store, total // 2)
            collector.kill()
            collector.communicate()
            collector = start_collector(home)
            wait_for(store, total)
            seconds = time.monotonic() - started
            wait_until(lambda: not store.gaps())
        finally:
            for process in (collector, *fleets):
                process.kill()
            collector.communicate()
            for fleet in fleets:
                fleet.join()
        kept = [
            (record.head, record.sequence, *from_json(payload)["measurement"]["lit"][0])
            for record, payload in store.with_payloads()
        ]
        return len(made - set(kept)), len(kept) - len(set(kept)), store.set_aside_count(), seconds


def rush(folder, count):
    """Play the stored messages to a new collector, as fast as it stores them."""
    home = Home(folder / "home")
    with Store(home) as store:
        messages = [(r.head, payload) for r, payload in islice(store.with_payloads(), count)]
    for path in home.path.glob("records.sqlite*"):
        path.unlink()
    settings = f"allow_anonymous true\nmax_queued_messages {count}"
    with Mosquitto(folder, settings) as broker, Store(home) as store:
        home.save_broker(Broker.from_url(broker.url))
        collector = start_collector(home)
        try:
            client = new_client(asdict(home.broker()), "rush")
            client.connect("127.0.0.1", broker.port)
            client.loop_start()
            started, cpu_s = time.monotonic(), _cpu_s(collector)
            for number, (head, payload) in enumerate(messages, 1):
                client.publish(topic_of(head, "result"), payload, qos=1)
                if number % 1000 == 0:
                    wait_for(store, number - 4000)
            wait_for(store, len(messages))
            stored_s, cpu_s = time.monotonic() - started, _cpu_s(collector) - cpu_s
            client.disconnect()
            client.loop_stop()
            peak_mb = _peak_mb(collector)
        finally:
            collector.kill()
            collector.communicate()
    return *(len(messages) / seconds for seconds in (stored_s, cpu_s)), peak_mb


def _cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def page_queries(store):
    month = Selection(since=now() - timedelta(days=30))
    middle = store.count() // 2
    return {
        "Latest results": store.records,
        "A page half-way back": lambda: store.records(before=middle),
        "One result, with raw counts": lambda: (store.record(middle), store.message(middle)),
        "A head's deliveries": lambda: store.records(Selection(head="head-7", kind="sample")),
        "A head's checks": lambda: store.records(Selection(head="head-7", kind="check")),
        "A sample ID": lambda: store.records(Selection(sample_id="B21")),
        "Departures": lambda: store.records(Selection(departed=True, kind="sample")),
        "A filter that nothing meets": lambda: store.records(Selection(source="real")),
        "A supplier's history": lambda: store.deliveries(Selection(supplier="S7"), 120),
        "The last 14 shifts": store.shift_summaries,
        "25 suppliers over 30 days": lambda: store.supplier_summaries(month),
        "25 suppliers over the year": lambda: store.supplier_summaries(
            Selection(source="simulated")
        ),
        "A head's suppliers over the year": lambda: store.supplier_summaries(
            Selection(head="head-7")
        ),
        "200 heads, gaps, set aside": lambda: (store.heads(), store.set_aside_count()),
    }


def time_pages(store):
    """Milliseconds for each query on a million records: the median of five."""
    fill(store)
    return {
        name: 1000 * np.median(timeit.repeat(query, number=1, repeat=5))
        for name, query in page_queries(store).items()
    }


def time_export(home):
    command = [sys.executable, "-m", "milkspec", "records", "--home", home.path]
    started, lines = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for lines, _ in enumerate(process.stdout):
            if lines % 10_000 == 0 and lines < 1_000_000:
                peak_mb = _peak_mb(process)
    seconds = time.monotonic() - started
    return f"`milkspec records`: {lines:,} rows in {seconds:.0f} s, {peak_mb:.0f} MB."


def run(data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lost, doubled, set_aside, seconds = deliver_through_kills(folder, heads=200, each=500)
        yield (
            f"200 simulated heads, 100,000 results, broker and collector killed: {lost} lost, "
            f"{doubled} doubled, {set_aside} set aside, in {seconds:.0f} s."
        )
        yield (
            "\nIn a rush the collector stores {:,.0f} a second ({:,.0f} a second of its CPU), "
            "in {:.0f} MB.\n"
        ).format(*rush(folder, 50_000))
        home = Home(folder / "million")
        with Store(home) as store:
            on_sqlite = time_pages(store)
        with PostgreSQL() as server, Store(home, server.new_database()) as store:
            on_postgresql = time_pages(store)
        yield "| Query on a million records | SQLite | PostgreSQL |"
        yield "|---|---|---|"
        for name, sqlite_ms in on_sqlite.items():
            yield f"| {name} | {sqlite_ms:.0f} ms | {on_postgresql[name]:.0f} ms |"
        yield "\n" + time_export(home)
