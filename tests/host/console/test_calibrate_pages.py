"""Pouring, the lab's results and training, where they go wrong."""

import re

import pytest
from playwright.sync_api import expect

from milkspec.calibration.headings import load_meanings
from milkspec.calibration.lab_values import lab_values
from milkspec.calibration.plan import extend_plan
from milkspec_head import white
from tests.console import Site
from tests.support import wait_until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("calibrate")) as running:
        running.plan = extend_plan(running.store, 3)
        yield running


def test_a_tube_is_read_once_unless_it_is_asked_for_again(site):
    form = {"sample_id": site.plan[0].sample_id}
    assert site.client.post("calibrate/pour/desk/read", data=form).is_redirect
    assert "read already" in site.client.post("calibrate/pour/desk/read", data=form).text
    assert site.client.post("calibrate/pour/desk/read", data=form | {"again": True}).is_redirect
    assert site.store.count() == 2
    assert f"Read {site.plan[1].sample_id}<" in site.client.get("calibrate/pour").text
    skipped = site.client.get("calibrate/pour", params={"after": site.plan[1].sample_id})
    assert f"Read {site.plan[2].sample_id}<" in skipped.text


def test_a_tube_read_after_the_sensor_warmed_is_asked_for_again(site, monkeypatch):
    sample_id = site.plan[1].sample_id
    monkeypatch.setattr(white, "_DRIFTED_AT_C", 0)
    answer = site.client.post("calibrate/pour/desk/read", data={"sample_id": sample_id})
    monkeypatch.undo()
    assert f"Keep the tube of {sample_id}" in site.client.get(answer.headers["location"]).text
    answer = site.client.post("calibrate/pour/desk/white", data={"tube": sample_id})
    assert f"Read {sample_id}<" in site.client.get(answer.headers["location"]).text


def test_a_mix_is_of_the_kind_of_its_parent_milk(site):
    mix = next(mix for mix in reversed(site.plan) if mix.sample_id != mix.milk)
    for form in ({"sample_id": mix.milk, "milk": "buffalo"}, {"sample_id": mix.sample_id}):
        assert site.client.post("calibrate/pour/desk/read", data=form).is_redirect
    assert [record.milk for record in site.store.records(limit=2)] == ["buffalo"] * 2


def test_typed_results_survive_a_refusal_and_are_previewed_first(site, page):
    page.goto(site.url + "calibrate/lab")
    page.get_by_text("Or type the results").click()
    bottle = page.get_by_role("group", name="M01", exact=True)
    bottle.get_by_label("Fat").fill("3,85")
    bottle.get_by_label("SNF").fill("eight")
    page.get_by_role("button", name="Preview what I typed").click()
    expect(page.get_by_role("alert")).to_contain_text("M01")
    expect(bottle.get_by_label("Fat")).to_have_value("3,85")
    bottle.get_by_label("SNF").fill("8.6")
    page.get_by_role("button", name="Preview what I typed").click()
    page.get_by_role("link", name="Change what I typed").click()
    bottle.get_by_label("SNF").fill("8.7")
    page.get_by_role("button", name="Preview what I typed").click()
    expect(page.locator(".found dd")).to_have_text(["3.85 %", "8.7 %"])
    assert "M01" not in lab_values(site.store)
    page.get_by_role("button", name="Store these results").click()
    expect(page.get_by_role("status")).to_contain_text("Stored 2 new values")
    assert lab_values(site.store)["M01"] == {"fat_pct": 3.85, "snf_pct": 8.7}


def test_an_unknown_heading_is_given_a_meaning_and_a_change_is_asked_about(site, page):
    def upload(text):
        page.goto(site.url + "calibrate/lab")
        file = {"name": "lab.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.get_by_label("An Excel or CSV file").set_input_files(file)
        page.get_by_role("button", name="Preview the file").click()

    upload("sample;Gerber\nm02;4,1\nM2O;3,9\n")
    expect(page.get_by_role("alert")).not_to_contain_text(re.compile("--|NAME|="))
    page.get_by_label("Gerber").select_option("Fat")
    expect(page.locator(".found li").first).to_contain_text("No such bottle")
    page.get_by_role("button", name="Store these results").click()
    expect(page.get_by_role("status")).to_contain_text("Stored 2")
    assert load_meanings(site.home) == {"Gerber": "fat_pct"}

    upload("sample;Gerber\nM02;4,4\n")
    expect(page.locator("main")).to_contain_text("from 4.1 to 4.4")
    page.get_by_label("Replace the earlier values").check()
    page.get_by_role("button", name="Store these results").click()
    expect(page.get_by_role("status")).to_contain_text("Stored 1")
    assert lab_values(site.store)["M02"] == {"fat_pct": 4.4}


def test_the_list_for_the_lab_can_be_filled_in_and_sent_back(site):
    header, *rows = site.client.get("calibrate/bottles.csv").text.splitlines()
    filled = "\n".join([header, *(row.replace(",", ",4.0", 1) for row in rows)])
    answer = site.client.post("calibrate/lab/upload", files={"file": ("../..", filled)})
    preview = site.client.get(answer.headers["location"]).text
    assert f"{len(rows)} bottles found" in preview and "No such bottle" not in preview
    stale = site.client.post(answer.headers["location"], data={"previewed": "another"})
    assert "has changed" in stale.text


def test_training_that_cannot_work_says_why_and_only_one_runs(site):
    assert site.client.post("calibrate/train", data={"name": "Early"}).is_redirect
    assert "being trained" in site.client.post("calibrate/train", data={"name": "Other"}).text
    wait_until(lambda: "No model was made" in site.client.get("calibrate/training").text, 300)
    assert "memory" not in site.client.get("calibrate/training").text


def test_the_pages_and_their_navigation_fit_a_phone_with_large_text(site, page):
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 26}})
    model = site.state.screen("desk").status["model"]
    for path in (
        *("setup", "setup/limits", "setup/heads/desk", "models", f"models/{model}"),
        *("calibrate", "calibrate/pour", "calibrate/lab", "calibrate/labels"),
    ):
        page.goto(site.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        expect(page.locator(".more summary")).to_be_in_viewport(ratio=0.95)


def test_a_delivery_counts_as_one_of_the_ordinary_cans(site):
    assert "0 of 200 ordinary cans read" in site.client.get("calibrate").text
    site.measure(supplier="17")
    assert "1 of 200 ordinary cans read" in site.client.get("calibrate/pour/desk/progress").text
