"""The store, on SQLite and on PostgreSQL."""

import json
import random
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, time, timedelta
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

from milkspec.records import heads, schema, summaries, writer
from milkspec.records.adjustments import (
    LoggedAdjustment,
    adjustment_log,
    find_adjustment,
    log_adjustment,
)
from milkspec.records.gaps import Ledger
from milkspec.records.record import now
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec.records.writer import SetAside
from milkspec_head.errors import MilkspecError
from tests.benchmarks.records import page_queries
from tests.records import MORNING, arrival, fill, measured, report

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def sequences(records):
    return [record.sequence for record in records]


def gaps(store):
    return [(gap.journal, gap.first, gap.last, gap.lost) for gap in store.gaps()]


def test_a_result_is_kept_once_and_a_reflashed_head_does_not_collide(any_store):
    first = arrival(1, supplier="O'Neil; --", values={"lactose_pct": 4.7})
    assert len(any_store.add([first, first, arrival(2)])) == 2
    assert len(any_store.add([arrival(2), arrival(1, journal="wiped", time=MORNING + DAY)])) == 1
    assert any_store.add([arrival(2, journal="renamed")]) == []
    record = any_store.find("desk", "j", 1)
    assert (record.supplier, record.time, record.source) == ("O'Neil; --", MORNING, "real")
    assert record.values == first.result["values"]
    assert list(record.intervals["fat_pct"]) == first.result["intervals"]["fat_pct"]
    assert any_store.message(record.id) == json.loads(first.payload)
    assert (any_store.count(), any_store.set_aside_count()) == (3, 0)


def test_two_collectors_on_one_database_double_nothing(home, database_url):
    def collect(seed):
        arrivals = random.Random(seed).sample(made, len(made))
        with Store(home, database_url) as store:
            return sum(len(store.add(arrivals[i : i + 10])) for i in range(0, len(made), 10))

    made = [arrival(sequence) for sequence in range(1, 101)]
    with ThreadPoolExecutor() as threads:
        assert sum(threads.map(collect, range(2))) == 100
    with Store(home, database_url) as store:
        assert (store.count(), store.gaps()) == (100, [])


def test_another_measurement_under_a_used_number_is_stored_too(any_store):
    other = arrival(1, measurement=measured(101)[0][1]["measurement"])
    any_store.add([arrival(1)])
    assert [len(any_store.add([other, arrival(1)])) for _ in range(2)] == [1, 0]


def test_a_stranger_takes_no_number_and_closes_no_gap(any_store):
    next_year = datetime.now(UTC) + 365 * DAY
    any_store.add([arrival(n, verified=False, supplier="7", time=next_year) for n in (1, 2, 9)])
    any_store.add([arrival(2, supplier="7"), arrival(3, verified=False, retest_of=2)])
    assert gaps(any_store) == [("j", 1, 1, False)]
    assert [d.test.sequence for d in any_store.deliveries(Selection(source="real"))] == [2]
    assert any_store.find("desk", "j", 9, verified=False).time_is_arrival
    rows = any_store.supplier_summaries(Selection(supplier="7"))
    assert [(t.source, t.deliveries) for _, t in rows] == [("real", 1), ("unverified", 3)]


def test_what_strangers_can_store_is_bounded(any_store, monkeypatch):
    for limit in ("MAX_SET_ASIDE", "MAX_UNVERIFIED_RESULTS"):
        monkeypatch.setattr(writer, limit, 3)
    monkeypatch.setattr(heads, "MAX_UNVERIFIED_HEADS", 3)
    for n in range(1, 7):
        stranger = [heads.Report(f"s{n}", False, online=True)]
        any_store.add([arrival(n, verified=False)], stranger, [SetAside("t", "bad", b"\0\xff")])
    any_store.add([arrival(1)], report(last=1))
    assert (any_store.count(), any_store.set_aside_count(), len(any_store.set_aside())) == (4, 9, 3)
    assert [head.name for head in any_store.heads()] == ["desk", "s1", "s2", "s3"]


def test_a_result_without_a_believable_date_takes_its_arrival(store):
    made = [arrival(1, time=None), arrival(2, time=datetime(1970, 1, 1, tzinfo=UTC), arrived=now())]
    for record in store.with_ids(store.add(made)):
        assert record.time_is_arrival and abs(record.time - made[0].arrived) < HOUR
    assert store.shift_summaries()[0][1].undated == 2


def test_lists_are_filtered_and_paged_through_equal_times(any_store):
    any_store.add(
        [arrival(n, time=MORNING + n // 3 * HOUR, supplier="ab"[n % 2]) for n in range(1, 10)]
    )
    any_store.add([arrival(1, head="other", kind="check", verdict=None, sample_id="C1")])
    pages = [any_store.records(Selection(head="desk"), limit=2)]
    while pages[-1]:
        pages.append(any_store.records(Selection(head="desk"), limit=2, before=pages[-1][-1].id))
    assert [n for page in pages for n in sequences(page)] == list(range(9, 0, -1))
    hour = Selection(supplier="b", kind="sample", since=MORNING + HOUR, until=MORNING + 3 * HOUR)
    assert sequences(any_store.records(hour)) == [7, 5, 3]
    assert [r.head for r in any_store.records(Selection(kind="check", sample_id="C1"))] == ["other"]
    assert any_store.records(Selection(supplier="%\0")) == [] and any_store.record(2**70) is None


def test_a_retested_delivery_counts_once_in_whatever_order_its_tests_arrive(any_store):
    for number, order in enumerate(permutations(range(3))):
        who = {"journal": f"j{number}", "head": f"h{number}"}
        tests = [
            arrival(1, supplier="7", litres=20, values={"fat_pct": 3.0}, verdict="retest", **who),
            arrival(2, retest_of=1, values={"fat_pct": 3.5}, **who),
            arrival(3, retest_of=1 + number % 2, values={"fat_pct": 4.0}, **who),
        ]
        for index in order:
            any_store.add([tests[index]])
        [(supplier, totals)] = any_store.supplier_summaries(Selection(head=who["head"]))
        assert (supplier, totals.deliveries, totals.litres) == ("7", 1, 20)
        assert (totals.means["fat_pct"], totals.verdicts) == (4.0, {"pass": 1})
    assert any_store.count() == 18


def test_a_retest_that_names_another_suppliers_result_takes_nothing_from_them(store):
    store.add([arrival(1, supplier="7"), arrival(2, supplier="8", retest_of=1)])
    store.add([arrival(3, retest_of=3), arrival(4, retest_of=5), arrival(5, retest_of=4)])
    assert [record.sequence for record in store.records() if record.superseded] == [4]


def test_means_are_weighted_by_litres_and_leave_out_what_cannot_be_trusted(any_store):
    deliveries = [
        {"litres": 30, "values": {"fat_pct": 4.0}},
        {"litres": 10, "values": {"fat_pct": 3.0}},
        {"litres": None, "values": {"fat_pct": 5.0}},
        {"litres": 20, "values": {"fat_pct": None}, "verdict": "send_to_lab"},
        {"litres": 20, "values": {"fat_pct": 9.0}, "flags": ["check_failed"]},
        {"litres": 1e-29, "values": {"fat_pct": 1e-300}, "flags": ["simulated"]},
        {"litres": 99, "kind": "check", "verdict": None},
    ]
    any_store.add([arrival(n, **delivery) for n, delivery in enumerate(deliveries, 1)])
    (_, real), (_, simulated) = any_store.shift_summaries()
    assert (real.deliveries, real.litres, real.without_litres) == (5, 80, 1)
    assert real.means["fat_pct"] == pytest.approx((30 * 4 + 10 * 3 + 20 * 5) / 60)
    assert (real.verdicts["send_to_lab"], simulated.source) == (1, "simulated")


def test_shifts_follow_local_time_through_a_change_of_the_clocks(any_store):
    zone = ZoneInfo("Europe/London")
    hours = [(27, 23, 59), (28, 0, 0), (28, 14, 29), (28, 14, 30), (29, 0, 30)]
    times = [datetime(2027, 3, *hour, tzinfo=zone) for hour in hours]
    any_store.add([arrival(n, time=moment) for n, moment in enumerate(times, 1)])
    rows = any_store.shift_summaries(shifts=Shifts(time(14, 30), zone))
    assert [(shift.day.day, shift.name, totals.deliveries) for shift, totals in rows] == [
        (29, "morning", 1),
        (28, "evening", 1),
        (28, "morning", 2),
        (27, "evening", 1),
    ]


@pytest.mark.parametrize("narrow_rows", [1, 1000])
def test_suppliers_come_in_pages(any_store, monkeypatch, narrow_rows):
    monkeypatch.setattr(summaries, "_NARROW_ROWS", narrow_rows)
    any_store.add([arrival(n, supplier=name) for n, name in enumerate([*"cabad", None], 1)])
    first = any_store.supplier_summaries(limit=2)
    rest = any_store.supplier_summaries(limit=5, after=first[-1][0])
    assert [(name, t.deliveries) for name, t in first] == [(None, 1), ("a", 2), ("b", 1)]
    assert first + rest == any_store.supplier_summaries(limit=None)
    any_store.add([arrival(9, supplier="0", time=MORNING + DAY)])
    assert any_store.supplier_summaries(Selection(until=MORNING + DAY), 2) == first


def test_gaps_are_found_at_the_tail_and_are_lost_once_the_head_lacks_them(any_store):
    any_store.add([arrival(4), arrival(6)], report(first=3, last=8))
    assert gaps(any_store) == [
        ("j", 1, 2, True),
        *(("j", *g, False) for g in [(3, 3), (5, 5), (7, 8)]),
    ]
    any_store.add([arrival(n) for n in (1, 3, 5, 7)], report(last=1, journal="wiped"))
    assert gaps(any_store) == [("j", 2, 2, True), ("j", 8, 8, True), ("wiped", 1, 1, False)]
    [head] = any_store.heads()
    assert (head.awaited, head.lost, head.status["journal"]) == (1, 2, "wiped")


numbers = st.integers(1, 40)


@given(st.lists(st.lists(numbers, min_size=1)), numbers, numbers, numbers)
def test_the_ledger_agrees_with_plain_sets(batches, announced, kept_from, refused):
    ledger = Ledger("desk", "j")
    ledger.expect(announced)
    ledger.give_up([(refused, refused + 3)])
    for batch in batches:
        ledger.receive(batch)
    received = {number for batch in batches for number in batch}
    expected = [
        (n, n < kept_from or refused <= n <= min(refused + 3, announced))
        for n in range(1, max(received | {announced}) + 1)
        if n not in received
    ]
    found = ledger.gaps(kept_from, [])
    assert sorted((n, g.lost) for g in found for n in range(g.first, g.last + 1)) == expected


def test_an_adjustments_id_never_changes_its_meaning(any_store):
    first = {"id": "a1", "model": "m", "targets": {"fat_pct": (1, 0.1)}, "bands": None}
    for head in ("desk", "other"):
        log_adjustment(any_store, LoggedAdjustment(head, first, "Asha", "bias on 20 samples"))
    with pytest.raises(MilkspecError, match="Another adjustment"):
        log_adjustment(any_store, LoggedAdjustment("desk", first | {"model": "n"}, "Asha", "why"))
    assert find_adjustment(any_store, "a1")["targets"] == {"fat_pct": [1, 0.1]}
    assert [(entry.head, entry.who) for entry in adjustment_log(any_store, "desk")] == [
        ("desk", "Asha")
    ]


def test_a_later_releases_database_is_refused(any_store, home, database_url):
    with any_store.writing() as connection:
        connection.execute(update(schema.versions).values(version=schema.VERSION + 1))
    with pytest.raises(MilkspecError, match="newer milkspec"):
        Store(home, database_url)


def test_the_records_are_private(store, home):
    store.add([arrival()])
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.path.glob("records*")} == {0o600}


def test_every_page_query_answers_on_a_filled_store(any_store):
    fill(any_store, 3000)
    empty = [name for name, query in page_queries(any_store).items() if not query()]
    assert any_store.count() == 3000 and set(empty) <= {
        "A filter that nothing meets",
        "A head's checks",
    }


def test_a_mean_leaves_out_values_that_were_given_only_as_a_range(store):
    measured_snf = arrival(1, values={"fat_pct": 3.0, "snf_pct": 8.0})
    average_snf = arrival(2, values={"fat_pct": 5.0, "snf_pct": 9.0}, range_only=["snf_pct"])
    store.add([measured_snf, average_snf])
    ((_, totals),) = store.shift_summaries()
    assert (totals.deliveries, totals.means["fat_pct"], totals.means["snf_pct"]) == (2, 4.0, 8.0)
