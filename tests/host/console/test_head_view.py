"""When a verdict counts as current, in orders of messages that a broker makes only rarely."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from milkspec.console import head_view
from milkspec.console.head_view import HeadView, Job, Outcome
from milkspec_head.errors import MilkspecError


def status(last, journal="j"):
    unset = dict.fromkeys(("fault", "model", "hold", "adjustment"))
    return {"journal": journal, "last_sequence": last} | unset


def result(sequence, verdict="pass", time=None):
    return {"journal": "j", "sequence": sequence, "verdict": verdict, "time": time}


def state(view):
    return view.screen(is_connected=True).state


@pytest.fixture
def view():
    """It shows result 5."""
    view = HeadView("desk")
    view.hear_status(status(4), retained=True)
    view.hear_availability(True, retained=True)
    view.hear_latest(result(5))
    view.hear_status(status(5), retained=False)
    assert state(view) == "verdict"
    return view


def test_a_verdict_goes_out_with_the_heads_light(view, monkeypatch):
    monkeypatch.setattr(head_view, "SHOWN_S", 0)
    assert state(view) == "ready"


def test_a_late_result_does_not_hide_the_departure_of_the_one_on_show(view):
    shown, late = (SimpleNamespace(journal="j", sequence=number) for number in (5, 2))
    view.hear_record(shown)
    view.hear_record(late)
    assert view.screen(is_connected=True).record is shown


def test_what_was_measured_offline_is_not_news(view):
    view.hear_availability(True, retained=False)
    view.hear_status(status(5), retained=True)
    view.hear_latest(result(9))
    assert state(view) == "ready"
    view.hear_status(status(9), retained=False)
    view.hear_latest(result(9))
    assert state(view) == "ready"
    view.hear_latest(result(10))
    assert state(view) == "verdict"


@pytest.mark.parametrize("later", [status(6), status(0, journal="wiped")])
def test_a_result_that_was_missed_ends_the_one_before(view, later):
    view.hear_status(later, retained=False)
    assert state(view) == "ready"
    view.hear_answer(result(5))
    assert state(view) == "late"


def test_an_answer_that_arrives_before_the_head_says_it_is_back_is_shown(view):
    view.lose_touch()
    view.hear_answer(result(6))
    view.hear_latest(result(6))
    view.hear_availability(True, retained=False)
    assert state(view) == "verdict"


def test_a_result_that_a_stalled_network_held_up_is_not_news(view):
    view.hear_latest(result(6, time=f"{datetime.now(UTC) - timedelta(minutes=1):%FT%TZ}"))
    assert state(view) == "ready"


def test_the_same_can_twice_is_one_measurement_unless_the_first_failed(view):
    can = {"supplier": "F17", "litres": 10, "delivery": "a"}
    view.begin(Job("measure", "F17", details=can))
    assert view.is_repeat({"supplier": "f017", "delivery": "b"}, was_scanned=True)
    assert not view.is_repeat(can | {"litres": 6, "delivery": "b"}, was_scanned=True)
    assert not view.is_repeat(can | {"delivery": "b"}, was_scanned=False)
    assert not view.is_repeat(can | {"retest_of": 6}, was_scanned=False)
    assert view.is_repeat(can, was_scanned=False)
    view.finish(Outcome("measure", "The lid is open.", failed=True))
    assert not view.is_repeat(can, was_scanned=True)


@pytest.mark.parametrize("later", [None, result(6, verdict=None)])
def test_a_fault_or_a_check_ends_it(view, later):
    view.hear_latest(later)
    assert state(view) == "ready"


def test_a_head_that_does_not_answer_shows_no_result(view):
    view.begin(Job("measure", "17"))
    assert state(view) == "busy"
    with pytest.raises(MilkspecError, match="busy"):
        view.begin(Job("measure", "18"))
    view.finish(Outcome("measure", "It does not answer.", failed=True))
    screen = view.screen(is_connected=True)
    assert (screen.state, screen.fault, screen.result) == ("fault", "It does not answer.", None)
