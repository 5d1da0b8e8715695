"""Deliveries, their corrections and the supplier register, on SQLite and on PostgreSQL."""

import os
import time
from datetime import UTC, date, datetime, timedelta
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import text

from milkspec.fleet.home import Home
from milkspec.records import grouping, register
from milkspec.records.corrections import Amendment, correct_delivery
from milkspec.records.lookups import (
    Supplier,
    are_absurd_litres,
    find_supplier,
    home_records,
    question,
)
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shifts
from milkspec_head.errors import MilkspecError
from tests.records import MORNING, arrival, rows

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
LOG = ("--who", "Asha", "--why", "A slip")


def litres_by_supplier(store, **chosen):
    totals = store.supplier_summaries(Selection(**chosen), None)
    return {supplier: (each.deliveries, each.litres) for supplier, each in totals}


def correct(store, sequence, **changes):
    return correct_delivery(
        store, store.find("desk", "j", sequence), Amendment(**changes), "A", "B"
    )


def test_a_cans_tests_are_one_delivery_in_the_shift_where_it_arrived(any_store):
    for number, order in enumerate(permutations(range(4))):
        can = {"head": f"h{number}", "supplier": "7", "litres": 40}
        tests = [
            arrival(1, delivery="a", verdict="retest", **can),
            arrival(2, delivery="b", **can | {"litres": 6}),
            arrival(3, delivery="a", verdict="retest", time=MORNING + HOUR, **can),
            arrival(4, delivery="a", retest_of=3, time=MORNING + DAY, **can),
        ]
        for index in order:
            any_store.add([tests[index]])
        found = {d.litres: d for d in any_store.deliveries(Selection(head=can["head"]))}
        assert [test.sequence for test in found[40].tests] == [1, 3, 4] and len(found) == 2
        assert [test.superseded for test in found[40].tests] == [True, True, False]
    [(shift, totals)] = any_store.shift_summaries()
    assert (totals.litres, totals.verdicts) == (24 * 46, {"pass": 48})
    assert shift.since <= MORNING < shift.until and shift.closed_before(totals.changed)


def test_a_second_can_that_earlier_firmware_took_for_a_retest_counts(store):
    store.add(
        [
            arrival(1, supplier="K1", litres=10, verdict="retest"),
            arrival(2, supplier="K1", litres=6, retest_of=1),
            arrival(3, supplier="K2", litres=10, verdict="retest"),
            arrival(4, supplier="K2", litres=10, retest_of=3),
            arrival(5, kind="check", verdict=None),
            arrival(6, supplier="K3", litres=5, retest_of=5),
        ]
    )
    assert litres_by_supplier(store) == {"K1": (2, 16), "K2": (1, 10), "K3": (1, 5)}


def test_a_stranger_cannot_join_a_signed_delivery_or_make_one_without_end(store, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_TESTS", 3)
    store.add([arrival(1, delivery="a", supplier="7", litres=10)])
    store.add([arrival(n, verified=False, delivery="a", supplier="new") for n in range(2, 7)])
    assert litres_by_supplier(store, source="real") == {"7": (1, 10)}
    assert max(len(delivery.tests) for delivery in store.deliveries()) == 3
    assert find_supplier(store, "new") is None


def test_a_correction_outlasts_a_later_retest_and_a_late_first_test(any_store):
    can = {"delivery": "a", "supplier": "71", "litres": 12500}
    any_store.add([arrival(2, **can)])
    assert correct(any_store, 2, litres=12.5, supplier="17") == (
        "supplier 71 to 17, litres 12500 to 12.5"
    )
    any_store.add([arrival(1, **can), arrival(3, retest_of=2, **can)])
    assert litres_by_supplier(any_store) == {"17": (1, 12.5)}
    assert {(r.supplier, r.litres, r.entered_litres) for r in any_store.records()} == {
        ("17", 12.5, 12500)
    }
    assert find_supplier(any_store, "71") is None
    correct(any_store, 1, void=True)
    assert litres_by_supplier(any_store) == {} and any_store.shift_summaries()[0][1].voided == 1
    assert all(record.superseded for record in any_store.records())
    correct(any_store, 3, void=False)
    assert litres_by_supplier(any_store) == {"17": (1, 12.5)}


def test_a_closed_shift_says_that_it_changed_and_who_changed_it(milkspec, store):
    long_ago = datetime(2026, 1, 5, 6, tzinfo=UTC)
    store.add([arrival(n, time=long_ago + n * DAY, supplier="7", litres=9) for n in (1, 2)])
    assert [row["changed_after_close"] for row in rows(milkspec("summary"))] == ["", ""]
    said = milkspec("correct", "Desk #2", "--litres", 19, "--milk", "Buffalo", *LOG).err
    assert "litres 9 to 19, milk none to buffalo" in said
    summary = milkspec("summary")
    assert [(r["litres"], bool(r["changed_after_close"])) for r in rows(summary)] == [
        ("9.0", False),
        ("19.0", True),
    ]
    assert "changed after they closed: 1" in summary.err
    assert [row["milk"] for row in rows(milkspec("summary", "milk"))] == ["", "buffalo"]
    [entry] = rows(milkspec("records", "--corrections"))
    assert (entry["sequence"], entry["who"], entry["why"]) == ("2", "Asha", "A slip")
    milkspec("correct", "desk#1", "--void", *LOG)
    assert [row["litres"] for row in rows(milkspec("records", "--deliveries"))] == ["19.0"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["desk#1", *LOG], "Say what to change"),
        (["desk#1", "--void"], "--who and --why"),
        (["desk#9", "--void", *LOG], "No result"),
        (["desk#3", "--void", *LOG], "No result"),
        (["desk#2", "--void", *LOG], "a check sample"),
        (["desk#1", "--litres", "10", "--supplier", "07", *LOG], "change nothing"),
        (["desk#1", "--litres", "0", *LOG], "above 0"),
        (["desk#1", "--litres", "nan", *LOG], "above 0"),
        (["desk#1", "--supplier", " ", *LOG], "An ID must"),
        (["desk#1", "--milk", "yak", *LOG], "not a kind of milk"),
    ],
)
def test_a_mistaken_correction_changes_nothing(milkspec, store, arguments, words):
    store.add([arrival(1, supplier="7", litres=10), arrival(2, kind="check", verdict=None)])
    store.add([arrival(3, verified=False)])
    assert words in milkspec("correct", *arguments, status=1).err
    assert not any(delivery.corrected for delivery in store.deliveries())


def test_spellings_are_one_supplier_and_a_merge_can_be_undone(any_store):
    typed = ["F017", "f017", "F17", "F017 ", "X9", "F170"]
    any_store.add([arrival(n, supplier=each, litres=n) for n, each in enumerate(typed, 1)])
    assert litres_by_supplier(any_store) == {"F017": (4, 10), "F170": (1, 6), "X9": (1, 5)}
    register.merge_suppliers(any_store, "x09", "f170", "A", "B")
    register.merge_suppliers(any_store, "F170", "f17", "A", "B")
    any_store.add([arrival(7, supplier="X9", litres=7)])
    register.list_suppliers(any_store, [Supplier("F-17"), Supplier("F0017", "Meena", "cow")])
    assert litres_by_supplier(any_store, supplier="x9") == {"F0017": (7, 28)}
    assert any_store.count(Selection(supplier="f 17")) == 7
    assert find_supplier(any_store, "x9") == Supplier("F0017", "Meena", "cow")
    for pair, words in [(("x9", "f17"), "already"), (("x9", "F-17"), "first"), (("q", "x9"), "No")]:
        with pytest.raises(MilkspecError, match=words):
            register.merge_suppliers(any_store, *pair, "A", "B")
    register.separate_supplier(any_store, "X9")
    assert litres_by_supplier(any_store) == {"F0017": (5, 16), "X9": (2, 12)}


def test_an_unknown_id_and_absurd_litres_are_questioned(any_store):
    assert question(any_store, "first", 12) is None
    any_store.add([arrival(n, supplier="17", litres=10 + n) for n in (1, 2, 3)])
    register.list_suppliers(any_store, [Supplier("18")])
    for ordinary in [("017", 30), ("17", 3), ("17", None), ("18", 150), (None, 12)]:
        assert question(any_store, *ordinary) is None
    assert question(any_store, "17", 121) == "17 usually brings about 12 L, not 121 L."
    assert "usually" in question(any_store, "17", 1.2)
    assert question(any_store, "71", 12101) == (
        "No supplier has the ID 71. 12,101 L is a lot for one delivery."
    )


def test_litres_are_absurd_only_far_beyond_what_the_supplier_or_the_centre_usually_has(store):
    def absurd(supplier):
        known = find_supplier(store, supplier)
        return [n for n in (125, 1250, 5000, 60_000) if are_absurd_litres(store, known, n)]

    assert absurd("new") == [5000, 60_000]
    store.add([arrival(n, supplier="can", litres=12) for n in (1, 2, 3)])
    store.add([arrival(n, supplier="tanker", litres=4000) for n in (4, 5, 6, 7)])
    assert (absurd("can"), absurd("tanker")) == ([1250, 5000, 60_000], [60_000])
    assert absurd("new") == [60_000]


def test_the_file_read_directly_gives_the_same_answers_and_is_never_made(home, store, tmp_path):
    store.add([arrival(n, supplier="F17", litres=10 + n) for n in (1, 2, 3)])
    register.list_suppliers(store, [Supplier("F17", "Meena", "buffalo")])
    with home_records(home) as direct:
        assert find_supplier(direct, "f017") == Supplier("F17", "Meena", "buffalo")
        assert question(direct, "f17", 121) == "F17 (Meena) usually brings about 12 L, not 121 L."
        assert question(direct, "71", 900) == question(store, "71", 900) is not None
    with pytest.raises(MilkspecError, match="Cannot read"), home_records(Home(tmp_path)):
        pass
    assert not list(tmp_path.glob("*.sqlite"))


def test_a_register_is_imported_as_people_save_it(milkspec, store, tmp_path):
    store.add([arrival(1, supplier="f17", litres=5)])
    sheet = tmp_path / "members.csv"
    sheet.write_text(
        "Members\n\nNo;Farmer Name;Member ID;Milk Type\n1;Zoë;F017;Buffalo\n2;=A;007;\n"
    )
    assert "imported: 2" in milkspec("suppliers", sheet).err
    listed = milkspec("suppliers").out
    assert listed.splitlines()[1:] == ["007,'=A,,", "F017,Zoë,buffalo,"]
    [row] = rows(milkspec("summary", "suppliers"))
    assert (row["supplier"], row["name"]) == ("F017", "Zoë")
    for content, words in [
        ("id,name\n5,Ana\n05,Ben", "line 3: 05 (Ben) has the same ID as 5 (Ana)"),
        ("id,milk\n5,cow\n6,yak", "line 3: 'yak' is not a kind"),
        ("id,name\n5,Ana\n,Ben", "line 3: An ID must"),
        ("name,village\nAna,X", "no column of IDs"),
    ]:
        sheet.write_text(content)
        assert words in milkspec("suppliers", sheet, status=1).err
    sheet.write_text(listed)
    milkspec("suppliers", sheet)
    assert milkspec("suppliers").out == listed and find_supplier(store, "7").name == "=A"


@pytest.fixture
def local_zone(request):
    before = os.environ.get("TZ")
    os.environ["TZ"] = request.param
    time.tzset()
    yield ZoneInfo(request.param)
    os.environ.pop("TZ") if before is None else os.environ.update(TZ=before)
    time.tzset()


@pytest.mark.parametrize(
    "local_zone", ["America/Santiago", "Africa/Cairo", "America/Havana"], indirect=True
)
def test_shifts_leave_no_minute_out_where_the_clocks_change_at_midnight(local_zone):
    for shifts in (Shifts(), Shifts(zone=local_zone)):
        year = [date(2026, 1, 1) + number * DAY for number in range(365)]
        ends = [shifts.named(day, name) for day in year for name in ("morning", "evening")]
        for shift in ends:
            first, last = (
                datetime.fromtimestamp(s, UTC)
                for s in (shift.since.timestamp(), shift.until.timestamp() - 1)
            )
            assert first.astimezone(local_zone).date() == shift.day
            assert last.astimezone(local_zone).date() == shift.day
            assert shifts.at(first).name == shifts.at(last).name == shift.name


def test_an_audit_agrees_with_corrections_but_not_with_edits(milkspec, day, store):
    milkspec("correct", "desk#3", "--litres", 20, "--supplier", "8", *LOG)
    milkspec("correct", "desk#4", "--void", *LOG)
    milkspec("suppliers", "--merge", "7", "--into", "8", *LOG)
    assert "All agree" in milkspec("audit").err
    with store.writing() as connection:
        connection.execute(text("UPDATE deliveries SET litres = 99 WHERE id = 5"))
    assert "delivery's litres" in milkspec("audit", status=1).out
