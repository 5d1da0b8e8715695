"""Holds and the week's tasks, from a phone."""

import re

import pytest
from playwright.sync_api import expect

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.emulator.optics import Optics
from milkspec.fleet.deployment import push_model
from milkspec.quality.log import head_log
from tests.centre import Dairy
from tests.console import SOUND, Site
from tests.heads import quick_model
from tests.support import wait_until

MARKUP = "<img src=x onerror=a()>"


@pytest.fixture
def pair(tmp_path):
    with Site(tmp_path, ("desk", "gate")) as site:
        yield site


def sign(page, button, who="A"):
    form = page.locator("form", has=page.get_by_role("button", name=button))
    form.locator("[name=who]").fill(who)
    form.locator("[name=why]").fill("A reason")
    form.get_by_role("button").click()


def task(page, title):
    return page.locator(".task", has=page.get_by_role("heading", name=title, exact=True))


def fits_a_phone(page):
    """With large text, and with no table that hides a column behind its edge."""
    page.wait_for_load_state()  # of the style sheets
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 26}})
    return page.locator("html, .sheet").evaluate_all(
        "all => all.every(each => each.scrollWidth <= each.clientWidth)"
    )


def test_the_page_follows_a_hold_from_a_failed_check_to_its_clearing(pair, page):
    page.goto(pair.url + "checks?head=gate")
    expect(task(page, "Check sample")).to_contain_text("To do")
    page.get_by_role("link", name="Read a check sample").click()
    page.get_by_label("Name of the batch").fill(MARKUP)
    page.get_by_role("button", name="Read the check sample").click()
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"first time that you read it\.$"))
    page.get_by_label("Fat, %").fill("much")
    page.get_by_role("button", name="Read the check sample").click()
    expect(page.get_by_role("alert")).to_contain_text("not a number")
    page.get_by_label("Fat, %").fill("9,5")
    assert fits_a_phone(page)
    pair.holders["gate"].tubes.append(SOUND)
    page.get_by_role("button", name="Read the check sample").click()
    expect(page.locator(".hold")).to_contain_text(f"Check sample {MARKUP} (result 1): Fat read")
    expect(task(page, "Check sample")).to_contain_text("Far off")

    page.goto(pair.url + "checks")
    expect(page.locator(".hold h2")).to_have_text("The head gate is on hold")
    shown = page.locator("[name=hold]").input_value()
    assert fits_a_phone(page) and page.locator("main img").count() == 0
    sign(page, "Clear the hold", MARKUP)
    expect(page.locator(".log li").first).to_contain_text(f"Hold cleared by {MARKUP}")
    expect(page.locator("main")).to_contain_text("gate is not on hold")

    # A later hold replaces the green notice by itself, and the old form cannot clear it.
    pair.measure(name="gate", kind="check", sample_id=MARKUP, expected={"fat_pct": 9.5})
    expect(page.locator(".hold")).to_contain_text("result 2")
    expect(page.locator(".notice.good")).to_have_count(0)
    late = pair.client.post("checks/gate/clear", data={"hold": shown, "who": "B", "why": "x"})
    assert late.status_code == 400 and pair.measure(name="gate").verdict == "send_to_lab"


def test_lab_samples_are_listed_and_a_bias_is_corrected_as_it_was_shown(site, page):
    def analyse(number):
        record = site.measure(supplier=f"F{number}", sample_id=f"d{number}")
        found = record.values["fat_pct"] - (0.7 + number % 3 / 10) * quick_model().targets[0].rmse
        return {f"d{number}": {"fat_pct": found}}

    bottles = [analyse(number) for number in range(11)]
    page.goto(site.url + "checks")
    task(page, "Lab samples").get_by_role("link").click()
    expect(page.locator(".rows li")).to_have_count(6)
    assert fits_a_phone(page)
    for bottle in bottles[:10]:
        keep_lab_values(site.store, bottle, "")
    page.goto(site.url + "checks")
    expect(task(page, "Bias")).to_contain_text("above the lab")
    task(page, "Bias").get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("Bias")
    keep_lab_values(site.store, bottles[10], "")
    sign(page, "Make the corrections")
    expect(page.get_by_role("alert")).to_contain_text("have changed")
    page.reload()
    assert fits_a_phone(page)
    sign(page, "Make the corrections")
    expect(page.locator(".log li").first).to_contain_text("(Fat) by A")
    expect(task(page, "Bias")).not_to_contain_text("To do")
    task(page, "Bias").get_by_role("link").click()
    page.get_by_text("Remove the present adjustment").click()
    sign(page, "Remove it")
    expect(page.locator(".log li").first).to_contain_text("Adjustment removed by A")


def test_a_transfer_is_made_and_its_hold_ends_at_a_rollback(tmp_path, page):
    dairy, optics = Dairy(), {"desk": Optics(), "gate": Optics.of_head(2)}
    with Site(tmp_path, ("desk", "gate")) as site:
        page.goto(site.url + "checks/gate/transfer?day=2027-01-02")  # the day names the milks
        forms = page.locator(".shared form").evaluate_all(
            "forms => forms.map(form => Object.fromEntries(new FormData(form)))"
        )
        assert len(forms) == 20
        for form in forms:
            if "reference" in site.state.screen(form["on"]).status["needs"]:
                site.client.post("checks/gate/white", data=form | {"task": "transfer"})
            tube = dairy.tube(form["sample"].replace("-", ""))
            site.holders[form["on"]].tubes.append(optics[form["on"]].seen(tube))
            assert site.client.post("checks/gate/transfer/read", data=form).status_code == 303
        page.reload()
        expect(page.get_by_text("1 of 3 done")).to_have_count(20)
        assert fits_a_phone(page)
        sign(page, "Make the transfer")
        expect(page.locator(".log li").first).to_contain_text("(transfer) by A")

        with site.remote("gate") as gate:
            push_model(site.home, gate, quick_model(1))
            expect(page.locator(".hold")).to_contain_text("has not been transferred")
            expect(task(page, "Transfer")).to_contain_text("To do")
            wait_until(lambda: head_log(site.store, "gate")[0].what == "held")
            gate.roll_back()
        expect(page.locator(".log li").first).to_contain_text("Hold ended by the head")
        expect(page.locator(".hold")).to_have_count(0)
