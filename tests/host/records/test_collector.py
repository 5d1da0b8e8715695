"""The collector, with real heads on a real Mosquitto."""

import json
import time
from datetime import timedelta

import pytest

from milkspec.broker.embedded import embedded_broker
from milkspec.connection import Broker, Connection, Message
from milkspec.records import health, schema
from milkspec.records.collector import Collector, backfill, host_clock, queue, watchdog
from milkspec.records.record import now
from milkspec.records.selection import Selection
from milkspec.records.store import Store
from milkspec.service.collecting import Collecting
from milkspec_head.ports import linux
from tests.benchmarks.records import deliver_through_kills
from tests.fleet import Fleet, enrol_many
from tests.records import report, result
from tests.support import wait_until


@pytest.fixture
def connection(mosquitto, home):
    with Connection(Broker.from_url(mosquitto.url)) as opened:
        enrol_many(home, opened.broker, 1)
        yield opened


def publish(connection, head, topic, message, signer=None, retain=False):
    if signer:
        message = signer.seal(topic, message)
    payload = message if isinstance(message, bytes) else json.dumps(message).encode()
    assert connection.deliver(f"milkspec/{head}/{topic}", payload, retain)


def test_nothing_is_lost_or_doubled_when_the_broker_and_the_collector_are_killed(tmp_path):
    assert deliver_through_kills(tmp_path, heads=10, each=300, processes=1)[:3] == (0, 0, 0)


def test_a_host_whose_clock_went_back_says_so_and_sets_no_heads_clock(
    home, store, connection, monkeypatch
):
    monkeypatch.setattr(linux.SystemClock, "is_synchronised", lambda _: False)
    health.note_collecting(store, None)
    with store.writing() as writing:
        writing.execute(schema.collectors.update().values(alive=now() + timedelta(days=20)))
    with (
        Collector(home, store, connection) as collector,
        connection.listen("milkspec/head-0/command") as commands,
        Fleet(home, ["head-0"]),
    ):
        wait_until(lambda: any(head.status for head in store.heads()))
        wait_until(lambda: "clock has gone back" in (health.collecting_problem(store) or ""))
        assert commands.empty()
        monkeypatch.setattr(host_clock, "_DOUBTED_S", 0)
        wait_until(lambda: collector.problem is None)
        assert json.loads(commands.get(timeout=60).payload)["set_clock"]


def test_bad_messages_are_set_aside_and_good_ones_still_arrive(home, store, connection):
    good, signer = result(head="head-0"), home.signer_of("head-0")
    stray = result(head="stranger")
    bad = [
        ("head-0", "result", good, "not signed"),
        ("head-0", "status", report(head="head-0", last=99)[0].status, "not signed"),
        ("head-0", "availability", b"maybe", "neither online"),
        ("stranger", "result", good, "another head"),
        ("stranger", "result", b"\xff{", "not JSON"),
        ("stranger", "result", b"[" * 30_000, "not JSON"),
        ("stranger", "result", b" " * 1_000_000, "past the limit"),
        ("stranger", "result", stray | {"time": "2027-02-30T06:00:00Z"}, "'time'"),
        ("stranger", "result", stray | {"supplier": "a\0"}, "'supplier'"),
        ("stranger", "result", stray | {"values": {"fat_pct": 1e308}}, "'values.fat_pct'"),
        ("stranger", "result", stray | {"values": {"fat_pct": float("nan")}}, "not JSON"),
        ("stranger", "status", [], "'status'"),
        ("..", "result", stray, "names no head"),
    ]
    told = []
    with Collector(home, store, connection) as collector:
        collector.subscribe(lambda record: 1 / 0)
        collector.subscribe(told.append)
        for head, topic, message, _ in bad:
            publish(connection, head, topic, message)
        publish(connection, "stranger", "result", stray)
        for _ in range(2):
            publish(connection, "head-0", "result", good, signer)
        wait_until(lambda: len(told) == 2)
    assert {(r.head, r.source) for r in told} == {("head-0", "real"), ("stranger", "unverified")}
    assert (store.count(), store.set_aside_count(), store.gaps()) == (2, len(bad), [])
    for (*_, words), message in zip(bad, reversed(store.set_aside()), strict=True):
        assert words in message.reason


def test_a_head_that_is_enrolled_meanwhile_is_verified_from_then_on(home, store, connection):
    late = result(head="head-1")
    with Collector(home, store, connection):
        publish(connection, "head-1", "result", late)
        wait_until(store.count)
        enrol_many(home, connection.broker, 2)
        publish(connection, "head-1", "result", late, home.signer_of("head-1"))
        wait_until(lambda: store.count() == 2)
    assert [record.source for record in store.records()] == ["real", "unverified"]


def test_silent_heads_hold_up_no_other_and_the_date_is_set(home, store, connection, monkeypatch):
    monkeypatch.setattr(linux, "_SYNCHRONISED", home.path / "absent")
    *silent, live, idle = enrol_many(home, connection.broker, 22)
    for name in silent:
        status = report(head=name, last=500)[0].status
        publish(connection, name, "status", status, home.signer_of(name), retain=True)
    with Fleet(home, [live, idle]) as fleet:
        fleet.measure(live, 300)
        wait_until(lambda: not fleet.backlog())  # the broker took them, and nobody was listening
        with Collector(home, store, connection):
            wait_until(lambda: store.count() == 300 and fleet.clocks[idle].utc())
            fleet.measure(idle)
            wait_until(lambda: store.count() == 301)
    dated = [record.head for record in store.records(limit=301) if not record.time_is_estimate]
    assert dated == [idle] and not any(r.time_is_arrival for r in store.records(limit=301))
    assert {(gap.head, gap.lost) for gap in store.gaps()} == {(name, False) for name in silent}


def test_what_a_head_has_dropped_or_cannot_read_shows_as_lost(home, store, connection, monkeypatch):
    monkeypatch.setattr(backfill, "_PATIENCE_S", 0.1)
    with Fleet(home, ["head-0"], journal_records=150) as fleet:
        for count in (200, 100):
            fleet.measure("head-0", count)
            wait_until(lambda: not fleet.backlog())
        files = fleet.analysers["head-0"].journal._storage.files
        files["000000101.journal"] = files["000000101.journal"][:-1]
        with Collector(home, store, connection):
            wait_until(lambda: [(h.awaited, h.lost) for h in store.heads()] == [(0, 101)])
    assert [(gap.first, gap.last) for gap in store.gaps()] == [(1, 100), (200, 200)]
    assert store.count() == 199


def test_it_outlasts_the_database_in_bounded_memory(home, connection, postgresql, monkeypatch):
    monkeypatch.setattr(queue, "_MAX_BYTES", 200_000)
    with (
        Store(home, postgresql.new_database()) as store,
        Collector(home, store, connection) as collector,
        Fleet(home, ["head-0"]) as fleet,
    ):
        fleet.measure("head-0")
        wait_until(lambda: store.count() and fleet.clocks["head-0"].utc())
        postgresql.kill()
        try:
            fleet.measure("head-0", 200)
            wait_until(lambda: collector.problem and not fleet.backlog())
            time.sleep(0.2)
        finally:
            postgresql.start()
        wait_until(lambda: not collector.problem)
        wait_until(lambda: store.count(Selection(head="head-0")) == 201 and not store.gaps())


def test_a_head_that_a_restarted_broker_has_not_seen_is_not_online(
    home, store, connection, mosquitto
):
    with Collector(home, store, connection):
        publish(connection, "head-0", "availability", b"online", retain=True)
        wait_until(lambda: [head.online for head in store.heads()] == [True])
        mosquitto.kill()
        mosquitto.start()
        wait_until(lambda: [head.online for head in store.heads()] == [None])


def test_a_backlog_is_fetched_through_the_embedded_broker_too(home, store):
    with embedded_broker() as broker, Fleet(home, enrol_many(home, broker, 1)) as fleet:
        fleet.measure("head-0", 30)
        wait_until(lambda: not fleet.backlog())
        with Connection(broker) as connection, Collector(home, store, connection):
            wait_until(lambda: store.count() == 30)


def test_a_subscription_that_delivers_nothing_is_noticed_and_made_anew(
    home, store, connection, monkeypatch, caplog
):
    monkeypatch.setattr(watchdog, "_QUIET_S", 0.2)
    monkeypatch.setattr(watchdog, "_DEAF_S", 1)
    with Collector(home, store, connection) as collector, Fleet(home, ["head-0"]) as fleet:
        connection._client.unsubscribe(list(connection._topics()))  # the connection stays up
        fleet.measure("head-0", 3)
        wait_until(lambda: store.count() == 3 and not collector.problem)
    assert "stopped delivering" in caplog.text


def test_a_collector_whose_thread_ends_is_started_again(home, store, connection, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Collector, "_run", lambda _: patched.undo())
        with Collecting(home, store, home.broker), Fleet(home, ["head-0"]) as fleet:
            fleet.measure("head-0")
            wait_until(store.count)


def test_a_message_that_breaks_the_store_takes_no_other_with_it(
    home, store, connection, monkeypatch
):
    def add(arrivals, *rest):
        assert all(arrival.result["sequence"] != 3 for arrival in arrivals)
        return Store.add(store, arrivals, *rest)

    monkeypatch.setattr(store, "add", add)
    with Collector(home, store, connection):
        for number in range(1, 8):
            publish(connection, "other", "result", result(number, head="other"))
        wait_until(lambda: (store.count(), store.set_aside_count()) == (6, 1))


def test_the_broker_is_found_though_the_first_heads_settings_are_empty(home, connection):
    enrol_many(home, connection.broker, 2)
    (home.head_folder("head-0") / "settings.json").write_text("")
    assert home.broker() == connection.broker


def test_the_queue_drops_what_does_not_fit(monkeypatch):
    monkeypatch.setattr(queue, "_MAX_BYTES", 10_000)
    waiting, message = queue.BoundedQueue(), queue.Heard(Message("t", bytes(4000), False), None)
    assert [waiting.put(message) for _ in range(3)] == [True, True, False]
    assert waiting.take(1) == [message] and waiting.put(message)
