"""An alert from the records to MQTT, the head and the console, and back through the lab."""

import json
import re

from playwright.sync_api import expect

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.connection import Connection
from milkspec.console.figures import history_figures
from milkspec.fleet.home import Home
from milkspec.records.selection import Selection
from milkspec.records.store import Store
from tests.console import Site
from tests.intake import WATERER, keep_model, season_results, trained_model
from tests.support import wait_until


def published(site):
    with Connection(site.broker) as connection, connection.listen("milkspec/desk/alerts") as inbox:
        message = inbox.get(timeout=30)
    assert site.home.signer_of("desk").is_genuine("alerts", message.payload)
    return json.loads(message.payload)["alerts"]


def test_an_alert_reaches_everybody_and_ends_with_a_clear_lab_result(tmp_path, page):
    def lists():
        return [site.state.screen(head).status["lab_samples"] for head in ("desk", "gate")]

    def with_label(shift, supplier):
        return {"sample_id": f"{supplier}-{shift}"}

    with Site(tmp_path, ("desk", "gate")) as site:
        model = keep_model(site.home, trained_model())
        site.store.add(season_results(model, change=with_label, flags=["simulated"]))
        (alert,) = wait_until(lambda: published(site))
        assert (alert["supplier"], alert["alert"], alert["flags"]) == (
            WATERER,
            "water",
            ["simulated"],
        )
        wait_until(lambda: all(lists()))
        assert "lab_sample_wanted" in site.measure(name="gate", supplier=WATERER.lower()).flags
        assert "lab_sample_wanted" not in site.measure(name="gate", supplier="S001").flags

        page.goto(site.url + "suppliers")
        expect(page.locator("tbody tr").first).to_contain_text("Lab sample wanted")
        page.locator("tbody a").first.click()
        expect(page.locator("h1")).to_contain_text(WATERER)
        expect(page.locator(".task")).to_contain_text("has looked thinner than usual")
        expect(page.locator("figure", has_text="Evidence").first.locator(".dots")).to_have_count(1)
        page.wait_for_load_state()  # of the style sheets
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        keep_lab_values(site.store, {f"{WATERER}-49": {"freezing_point_c": -0.53}}, "")
        wait_until(lambda: not published(site) and not any(lists()))
        page.reload()
        expect(page.locator(".task")).to_contain_text(f"In sample {WATERER}-49, the lab found")


def test_a_suppliers_charts_go_on_to_the_last_delivery_even_if_it_gave_no_values(tmp_path):
    def unknown(shift, supplier):
        return {"flags": ["unknown_sample"]} if shift >= 14 else {}

    with Store(Home(tmp_path)) as store:
        store.add(season_results("m", range(20), unknown))
        records = store.records(Selection(supplier=WATERER))
    fat = history_figures(records)[0].svg
    assert re.search('class="dots other" d="([^"]*)"', fat)[1].count("h0") == 6
