"""When a verdict counts as current, in orders of messages that a broker makes only rarely."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from milkspec.console import station as module
from milkspec.console.station import Job, Outcome, Station
from milkspec_head.errors import MilkspecError


def status(last, journal="j"):
    unset = dict.fromkeys(("fault", "model", "hold", "adjustment"))
    return {"journal": journal, "last_sequence": last} | unset


def result(sequence, verdict="pass", time=None):
    return {"journal": "j", "sequence": sequence, "verdict": verdict, "time": time}


def state(station):
    return station.screen(is_connected=True).state


@pytest.fixture
def station():
    """It shows result 5."""
    station = Station("desk")
    station.hear_status(status(4), retained=True)
    station.hear_availability(True, retained=True)
    station.hear_latest(result(5))
    station.hear_status(status(5), retained=False)
    assert state(station) == "verdict"
    return station


def test_a_verdict_goes_out_with_the_heads_light(station, monkeypatch):
    monkeypatch.setattr(module, "SHOWN_S", 0)
    assert state(station) == "ready"


def test_a_late_result_does_not_hide_the_departure_of_the_one_on_show(station):
    shown, late = (SimpleNamespace(journal="j", sequence=number) for number in (5, 2))
    station.hear_record(shown)
    station.hear_record(late)
    assert station.screen(is_connected=True).record is shown


def test_what_was_measured_offline_is_not_news(station):
    station.hear_availability(True, retained=False)
    station.hear_status(status(5), retained=True)
    station.hear_latest(result(9))
    assert state(station) == "ready"
    station.hear_status(status(9), retained=False)
    station.hear_latest(result(9))
    assert state(station) == "ready"
    station.hear_latest(result(10))
    assert state(station) == "verdict"


@pytest.mark.parametrize("later", [status(6), status(0, journal="wiped")])
def test_a_result_that_was_missed_ends_the_one_before(station, later):
    station.hear_status(later, retained=False)
    assert state(station) == "ready"
    station.hear_answer(result(5))
    assert state(station) == "late"


def test_an_answer_that_arrives_before_the_head_says_it_is_back_is_shown(station):
    station.lose_touch()
    station.hear_answer(result(6))
    station.hear_latest(result(6))
    station.hear_availability(True, retained=False)
    assert state(station) == "verdict"


def test_a_result_that_a_stalled_network_held_up_is_not_news(station):
    station.hear_latest(result(6, time=f"{datetime.now(UTC) - timedelta(minutes=1):%FT%TZ}"))
    assert state(station) == "ready"


def test_the_same_can_twice_is_one_measurement_unless_the_first_failed(station):
    can = {"supplier": "F17", "litres": 10, "delivery": "a"}
    station.begin(Job("measure", "F17", details=can))
    assert station.is_repeat({"supplier": "f017", "delivery": "b"}, was_scanned=True)
    assert not station.is_repeat(can | {"litres": 6, "delivery": "b"}, was_scanned=True)
    assert not station.is_repeat(can | {"delivery": "b"}, was_scanned=False)
    assert not station.is_repeat(can | {"retest_of": 6}, was_scanned=False)
    assert station.is_repeat(can, was_scanned=False)
    station.finish(Outcome("measure", "The lid is open.", failed=True))
    assert not station.is_repeat(can, was_scanned=True)


@pytest.mark.parametrize("later", [None, result(6, verdict=None)])
def test_a_fault_or_a_check_ends_it(station, later):
    station.hear_latest(later)
    assert state(station) == "ready"


def test_a_head_that_does_not_answer_shows_no_result(station):
    station.begin(Job("measure", "17"))
    assert state(station) == "busy"
    with pytest.raises(MilkspecError, match="busy"):
        station.begin(Job("measure", "18"))
    station.finish(Outcome("measure", "It does not answer.", failed=True))
    screen = station.screen(is_connected=True)
    assert (screen.state, screen.fault, screen.result) == ("fault", "It does not answer.", None)
