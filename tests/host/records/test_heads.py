"""What statuses show of a head's clock and of its twin, in orders that a broker can produce."""

from datetime import timedelta

import pytest

from milkspec.records.heads import Report
from milkspec.records.record import now
from tests.records import MORNING, arrival, report

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def status(boot, uptime_s, heard, **changes):
    return report(boot=boot, boot_first=1, uptime_s=uptime_s, heard=heard, **changes)


def made(sequence, uptime_s, time, arrived):
    return arrival(sequence, boot="a", boot_first=1, uptime_s=uptime_s, time=time, arrived=arrived)


def dates(store):
    records = sorted(store.records(), key=lambda record: record.sequence)
    return [(record.time, record.time_is_estimate) for record in records]


def test_an_old_status_that_comes_late_is_no_twin(any_store):
    start = now()
    any_store.add(reports=status("a", 9, start - HOUR) + status("b", 0, start))
    for late in (status("a", 9, start), status("a", 60, None)):
        any_store.add(reports=late + status("b", 1, start))
    assert not any_store.heads()[0].has_twin
    any_store.add(reports=status("a", 3610, start))
    assert any_store.heads()[0].has_twin


def test_results_that_came_before_any_status_are_dated_once_one_does(any_store):
    noon, wrong = MORNING + 6 * HOUR, MORNING - 20 * DAY
    any_store.add([made(1, 0, None, noon), made(2, 3600, wrong, noon)])
    any_store.add([made(3, 7200, MORNING + 2 * HOUR, noon)], status("a", 6 * 3600, noon, last=3))
    assert dates(any_store) == [(MORNING + n * HOUR, n < 2) for n in range(3)]
    [(shift, totals)] = any_store.shift_summaries()
    assert (totals.deliveries, totals.redated, totals.undated) == (3, 2, 0)
    assert shift.since <= MORNING < shift.until


def test_a_wrong_clock_here_moves_no_date_that_was_borne_out_and_is_undone(store):
    store.add([made(1, 0, MORNING, MORNING)], status("a", 1, MORNING, last=1))
    store.add(reports=status("a", 3600, MORNING + DAY, last=1))
    store.add([made(2, 7200, MORNING + 2 * HOUR, MORNING + DAY + HOUR)])
    assert dates(store) == [(MORNING, False), (MORNING + DAY + HOUR, True)]
    store.add(reports=status("a", 3 * 3600, MORNING + 3 * HOUR, last=2))
    assert dates(store) == [(MORNING, False), (MORNING + 2 * HOUR, False)]


def test_a_head_with_network_time_is_believed_over_this_computer(store):
    stale, said = MORNING - 20 * DAY, {"time": "2027-01-04T06:00:00Z", "clock_synchronised": True}
    store.add(reports=[Report("desk", True, online=True), *status("a", 0, stale, **said)])
    store.add([made(1, 0, MORNING, stale)])
    assert dates(store) == [(MORNING, False)]
    assert "This computer's clock" in store.heads()[0].doubt


def test_earlier_firmware_cannot_date_a_result_before_it_was_made_or_after_it_came(store):
    store.add(reports=report(last=1, heard=MORNING))
    times = [MORNING - 20 * DAY, MORNING - 20 * DAY, MORNING + 365 * DAY, MORNING + HOUR]
    later = MORNING + 2 * HOUR
    store.add([arrival(n, time=time, arrived=later) for n, time in enumerate(times, 1)])
    assert dates(store) == [(times[0], False), (later, True), (later, True), (times[3], False)]


@pytest.mark.parametrize("stored_earlier", [0, 1])
def test_a_boot_that_was_never_heard_cannot_be_older_than_the_one_before(store, stored_earlier):
    after = {"boot": "b", "boot_first": 2, "previous_boot": "a", "arrived": MORNING + DAY}
    results = [made(1, 0, MORNING, MORNING)]
    results += [arrival(2, time=MORNING - DAY, **after), arrival(3, time=MORNING + HOUR, **after)]
    store.add(results[:stored_earlier])
    store.add(results[stored_earlier:])
    assert dates(store) == [(MORNING, False), (MORNING + DAY, True), (MORNING + HOUR, False)]
