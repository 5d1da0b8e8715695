"""A rehearsal from a calibrated head to a caught supplier, and what it leaves behind."""

import re

from milkspec.calibration.suggestions import suggestions
from milkspec.connection import Broker
from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.emulated_head.suppliers import WATERED
from milkspec.fleet.deployment import push_model
from milkspec.fleet.home import Home
from milkspec.records.lookups import find_supplier
from milkspec.records.standings import alerts_of
from milkspec_models.training import train
from tests.console import logged_in
from tests.support import wait_until


def test_a_simulated_supplier_is_caught_confirmed_and_forgotten(tmp_path, mosquitto):
    home, button = Home(tmp_path / "home"), "Simulate five weeks"
    home.save_broker(Broker.from_url(mosquitto.url))
    with logged_in(home) as (state, client):
        store, client.follow_redirects, client.timeout = state.store, True, 300
        assert button not in client.post("setup/rehearse").text + client.get("suppliers").text
        wait_until(lambda: "white standard by" in client.get("setup/heads/rehearsal").text)
        with state.reach("rehearsal") as remote:
            push_model(home, remote, train(simulated_calibration(), board="pico"))
            remote.measure(supplier="17")  # the past must be believed even after this
        wait_until(lambda: button in client.get("suppliers").text)

        page = client.post("setup/simulate-deliveries").text
        assert "wanted from 1 supplier" in page and button not in page
        assert [(each.supplier, each.alert) for each in alerts_of(store)] == [(WATERED, "water")]
        count = store.count()
        client.post("setup/simulate-deliveries")
        assert store.count() == count and not store.gaps()

        first, *others = (each for each in suggestions(store) if each.record.supplier == WATERED)
        assert "thinner" in first.why and all(e.record.verdict == "send_to_lab" for e in others)
        preview = client.post("calibrate/lab/simulated")
        previewed = re.search(r'name="previewed" value="(\w+)"', preview.text)[1]
        stored = client.post(preview.url, data={"previewed": previewed}).text
        assert "The lab confirmed the alert" in stored and "added water 15" in stored

        assert "SNF" not in client.get("checks/rehearsal/bias").text  # it is only a range

        assert "Retired" not in client.post("setup/end-rehearsal").text
        assert store.count() == 0 and not alerts_of(store) and not find_supplier(store, WATERED)
