"""The intake screen in Chromium, with Mosquitto and an emulated head behind it."""

import re
import subprocess
import sys
import time
from dataclasses import asdict
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from milkspec.connection import Broker
from milkspec.console import head_view
from milkspec.console.pages import intake
from milkspec.fleet.enrolment import enrol_head
from milkspec.records.lookups import Supplier
from milkspec.records.register import list_suppliers
from milkspec_head import white
from milkspec_head.errors import FaultError
from milkspec_head.rules import Rules
from tests.console import SOUND, WATERED
from tests.relay import Relay
from tests.support import running_milkspec, wait_until

ODD = [0.05, 0.9] * 9  # unlike any milk, so that the head asks for a retest


@pytest.fixture
def page(page, site):
    list_suppliers(site.store, [Supplier(str(n)) for n in (1, 2, 3, 4, 5, 17, 18, 101, 4711)])
    return page


@pytest.fixture
def slow_page(page, site):
    """With a head that takes its real time."""
    site.holders["desk"].clock.is_real_time = True
    page.goto(site.url + "intake")
    shows(page, "Ready")
    return page


def scan(page, site, supplier, tube=SOUND):
    site.holders["desk"].tubes.clear()
    site.holders["desk"].tubes.append(tube)
    page.keyboard.type(supplier + "\n")


def shows(page, word, supplier=None):
    if supplier:
        expect(page.locator("#screen .who b")).to_have_text(supplier)
    title = re.compile(rf"^\s*{re.escape(word)}( but not judged)?\s*$")
    expect(page.locator("#screen .word")).to_have_text(title)


def asks(page, words):
    expect(page.get_by_role("alertdialog")).to_contain_text(words)


def stored(site, tests):
    """Each delivery's supplier, litres and number of tests, once the head has made no more."""
    wait_until(lambda: site.store.count() == tests)
    with site.remote() as remote:
        assert remote.status()["last_sequence"] == tests
    return [(d.supplier, d.litres, len(d.tests)) for d in reversed(site.store.deliveries())]


def mid_measurement(site):
    wait_until(lambda: not site.holders["desk"].tubes)


def test_a_queue_with_second_cans_and_late_retests_adds_up(site, slow_page):
    page = slow_page
    site.holders["desk"].tubes.append(ODD)
    page.get_by_label("Supplier ID").fill("17")
    page.get_by_label("Litres").fill("12,5")
    page.get_by_role("button", name="Measure").click()
    shows(page, "Retest", "17")
    scan(page, site, "017*6")
    shows(page, "Pass", "17")
    expect(page.locator(".offers")).to_contain_text("17 · 12.5")

    page.get_by_label("Supplier ID").blur()  # a scanner cannot click first
    page.keyboard.type("1")
    shows(page, "Ready")  # the last verdict is not this farmer's
    scan(page, site, "8", WATERED)
    shows(page, "Send to lab", "18")

    scan(page, site, "17*12.5")
    asks(page, "Is this the same can?")
    scan(page, site, "*retest")
    shows(page, "Pass", "17")
    expect(page.locator("#screen")).to_contain_text("The first test said: Retest")
    expect(page.locator(".offers")).to_have_count(0)
    assert stored(site, 4) == [("17", 12.5, 2), ("17", 6, 1), ("18", None, 1)]


def test_a_dispute_is_asked_about_and_leaves_the_first_verdict_on_show(site, page, monkeypatch):
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    monkeypatch.setattr(Rules, "wants_lab_sample", lambda _, supplier: supplier == "18")
    page.goto(site.url + "intake")
    scan(page, site, "18", WATERED)
    shows(page, "Send to lab", "18")
    expect(page.locator(".wanted")).to_contain_text("Keep a sample of this milk for the lab.")
    site.holders["desk"].tubes.append(SOUND)
    page.locator("#screen").get_by_role("button", name="Retest").click()
    shows(page, "Pass", "18")
    assert "Is the milk of 18 in the holder?" in asked[0]
    expect(page.locator("#screen")).to_contain_text("The first test said: Send to lab")
    expect(page.locator(".earlier")).to_contain_text("First test: Send to lab")


def test_a_slow_phone_loses_no_key_and_shows_no_verdict_beside_another_id(site, slow_page):
    page = slow_page
    phone = page.context.new_cdp_session(page)
    phone.send("Emulation.setCPUThrottlingRate", {"rate": 4})
    slow = {"offline": False, "latency": 400, "downloadThroughput": -1, "uploadThroughput": -1}
    phone.send("Network.enable")
    phone.send("Network.emulateNetworkConditions", slow)
    page.evaluate("""() => new MutationObserver(() => {
        if (document.forms.delivery.supplier.value && document.querySelector("#screen .banner"))
            window.wasBeside = true;
    }).observe(document.body, { childList: true, subtree: true })""")

    scan(page, site, "17\n17", WATERED)  # the barcode is read twice
    page.keyboard.type("4711", delay=150)
    expect(page.locator(".passed-over")).to_contain_text("17. That can needs a lab test.")
    expect(page.get_by_label("Supplier ID")).to_have_value("4711")
    assert not page.evaluate("window.wasBeside")

    scan(page, site, "")
    page.keyboard.type("18\n")  # too soon: the tube in the holder is not theirs
    expect(page.get_by_role("alert")).to_contain_text("18 has not been measured yet")
    expect(page.get_by_label("Supplier ID")).to_have_value("18")
    assert stored(site, 2) == [("17", None, 1), ("4711", None, 1)]


def test_slips_are_questioned_and_never_pass_to_the_next_farmer(site, page):
    page.goto(site.url + "intake")
    shows(page, "Ready")
    page.get_by_label("Litres").click()
    page.keyboard.type("12", delay=200)
    site.holders["desk"].tubes.append(SOUND)
    keys = page.context.new_cdp_session(page)
    now_s = time.time()
    for n, key in enumerate("101\r101\r"):  # a scanner's pace, however busy this computer is
        event = {"key": "Enter" if key == "\r" else key, "text": key, "timestamp": now_s + n / 100}
        keys.send("Input.dispatchKeyEvent", event | {"type": "keyDown"})
    shows(page, "Pass", "101")

    scan(page, site, "2*12101")
    asks(page, "12,101 L is a lot")
    page.get_by_role("button", name="No, change it").click()
    expect(page.get_by_label("Supplier ID")).to_have_value("2*12101")
    scan(page, site, "98")
    asks(page, "No supplier has the ID 98")
    scan(page, site, "99")
    expect(page.get_by_role("alert")).to_contain_text("98 was not measured")
    asks(page, "No supplier has the ID 99")
    page.get_by_role("button", name="Yes, measure").click()
    shows(page, "Pass", "99")

    page.get_by_label("Litres").fill("38")
    page.get_by_label("Supplier ID").fill("x" * 42)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("1 to 40")
    scan(page, site, "3")
    shows(page, "Pass", "3")
    scan(page, site, "*white")
    expect(page.locator("#screen")).to_contain_text("White standard read")
    assert stored(site, 3) == [("101", 12, 1), ("99", None, 1), ("3", None, 1)]


def test_a_can_that_is_sent_to_the_lab_is_given_its_bottles_label(site, page):
    page.goto(site.url + "intake")
    shows(page, "Ready")
    record = site.measure(WATERED, supplier="9")
    record = site.measure(WATERED, retest_of=record.sequence)
    shows(page, "Send to lab", "9")
    expect(page.locator(".wanted .label")).to_have_text(f"desk#{record.sequence}")


def test_a_suppliers_usual_kind_of_milk_is_assumed(site):
    list_suppliers(site.store, [Supplier("B1", "Asha", "buffalo")])
    for number, form in enumerate([{"supplier": "b01"}, {"supplier": "B1*cow"}], 1):
        wait_until(lambda: site.state.screen("desk").state != "busy")
        assert site.client.post("intake/desk/measure", data=form).status_code == 303
        wait_until(lambda n=number: site.store.count() == n)
    cow, buffalo = site.store.records()
    assert (buffalo.milk, cow.milk) == ("buffalo", "cow")
    assert "milk_not_learnt" in buffalo.flags and "milk_not_learnt" not in cow.flags
    wait_until(lambda: site.state.screen("desk").status["usual_milks"])
    with site.remote() as remote:  # which, like the head's own desk, has no register
        assert [remote.measure(supplier=each)["milk"] for each in ("b 01", "B11")] == [
            "buffalo",
            None,
        ]


def test_a_request_that_the_phones_network_held_up_measures_nothing(site, slow_page, monkeypatch):
    monkeypatch.setattr(intake, "_MAX_DELAY_S", 0.5)
    slow_page.route("**/measure", lambda route: time.sleep(0.6) or route.continue_())
    scan(slow_page, site, "17")
    expect(slow_page.get_by_role("alert")).to_contain_text("17 has not been measured")
    assert stored(site, 0) == []


def test_a_broker_that_restarts_in_a_measurement_costs_and_doubles_nothing(site, slow_page):
    scan(slow_page, site, "17*10")
    mid_measurement(site)
    site.mosquitto.kill()
    expect(slow_page.locator("#screen")).to_contain_text("The result for 17 may be stored")
    site.mosquitto.start()
    expect(slow_page.locator("#screen [data-result]")).to_contain_text("Pass")
    assert stored(site, 1) == [("17", 10, 1)]


def test_an_answer_that_was_held_up_is_not_shown_as_current(site, slow_page, monkeypatch):
    monkeypatch.setattr(head_view, "LATE_S", 2)
    with Relay(site.mosquitto.port) as relay:
        site.power["desk"].close()
        enrol_head(site.home, "desk", broker=asdict(Broker.from_url(relay.url)))
        site.switch_on()
        shows(slow_page, "Ready")
        scan(slow_page, site, "17*10")
        mid_measurement(site)
        relay.flowing.clear()
        shows(slow_page, "No answer yet")
        relay.flowing.set()
        shows(slow_page, "Stored earlier")
        expect(slow_page.locator("#screen .banner")).to_have_count(0)
        assert stored(site, 1) == [("17", 10, 1)]


def test_a_head_that_is_killed_in_a_measurement_does_not_measure_the_next_tube(site, page):
    site.power["desk"].close()
    page.goto(site.url + "intake")
    shows(page, "Head offline")
    arguments = ["head", "--emulate", "--home", str(site.home.path)]
    command = [sys.executable, "-m", "milkspec", *arguments, "--real-time"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as head:
        try:
            shows(page, "Ready")
            page.keyboard.type("17*10\n")
            wait_until(lambda: site.state.screen("desk").job)
            time.sleep(0.3)
        finally:
            head.kill()
    expect(page.locator("#screen")).to_contain_text("The result for 17 may be stored")
    site.holders["desk"].tubes.append(SOUND)
    site.switch_on(state="fault")
    expect(page.locator("#screen")).to_contain_text("No result for 17: measure again")
    assert stored(site, 0) == []
    page.get_by_role("button", name="Measure 17 again").click()
    shows(page, "Pass", "17")
    assert stored(site, 1) == [("17", 10, 1)]


def test_no_failure_leaves_a_verdict_on_show(site, page):
    def pass_then(supplier, failure, word):
        shows(page, "Ready")
        scan(page, site, supplier)
        shows(page, "Pass", supplier)
        failure()
        shows(page, word)
        expect(page.locator("#screen .readings")).to_have_count(0)

    page.goto(site.url + "intake")
    pass_then("1", site.power["desk"].close, "Head offline")
    site.switch_on()  # and it repeats its last result
    pass_then("2", site.mosquitto.kill, "Heads not connected")
    site.mosquitto.start()
    pass_then("3", site.console.close, "No connection")
    site.serve(urlsplit(site.url).port)

    def blind_the_sensor():
        site.holders["desk"].tubes.append(np.full(18, 30.0))
        with site.remote() as remote, pytest.raises(FaultError):
            remote.measure(supplier="5")

    pass_then("4", blind_the_sensor, "No result")
    expect(page.locator("#screen")).to_contain_text(site.state.screen("desk").fault)
    scan(page, site, "5")
    shows(page, "Pass", "5")


def test_a_mistake_keeps_what_was_typed_and_measures_nothing(site, page):
    page.goto(site.url + "intake")
    page.get_by_label("Supplier ID").fill("17")
    for litres, words in (("a can", "as a number"), ("1,200", "two ways"), ("-3", "above 0")):
        page.get_by_label("Litres").fill(litres)
        page.get_by_role("button", name="Measure").click()
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_label("Supplier ID")).to_have_value("17")
    assert site.state.screen("desk").status["last_sequence"] == 0


def test_the_white_standard_is_asked_for_and_read(site, page, monkeypatch):
    monkeypatch.setattr(white, "_OLD_AFTER_SAMPLES", 1)
    page.goto(site.url + "intake")
    site.measure(supplier="17")
    shows(page, "Pass", "17")
    page.locator(".need").get_by_role("button", name="Read the white standard").click()
    expect(page.locator("#screen")).to_contain_text("White standard read")
    expect(page.locator(".need")).to_have_count(0)


def test_the_heads_own_button_shows_live_on_its_own_screen_only(site, page):
    enrol_head(site.home, "gate", broker=asdict(site.broker))
    page.goto(site.url + "intake")
    page.get_by_role("link", name="gate").click()
    shows(page, "Head offline")
    with running_milkspec("head", "gate", "--emulate", "--home", site.home.path) as head:
        shows(page, "Not ready")
        print("77*9", file=head.stdin, flush=True)
        shows(page, "Send to lab", "77")
        expect(page.locator("#screen")).to_contain_text("The head has no model to judge by.")
        assert site.state.screen("desk").state == "ready"
    page.goto(site.url + "intake")
    expect(page.locator(".tabs [aria-current]")).to_have_text("gate")
