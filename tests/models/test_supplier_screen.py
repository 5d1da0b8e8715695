import csv
from datetime import datetime, timedelta

import numpy as np
import pytest

from milkspec.simulator.appearance import EMPTY_TUBE
from milkspec.simulator.season import simulated_season, skims, waters
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.dilution import fit_dilution
from milkspec_models.model.file import load_model
from milkspec_models.supplier_screen import Assessment, Directions, SupplierScreen, screen_log
from milkspec_models.training import train
from tests.calibration import only, simulated_milk
from tests.queues import wandering
from tests.support import ROOT, run_milkspec

START = 50
TEN, TWENTY, SKIMMED, ALWAYS, HONEST = (
    slice(*ends) for ends in ((0, 10), (10, 20), (20, 25), (25, 27), (27, None))
)


@pytest.fixture(scope="module")
def model():
    return train(only(simulated_milk(200), "fat_pct", "added_water_pct"), learners=["ridge"])


@pytest.fixture(scope="module")
def directions(model):
    return Directions.of(model)


@pytest.fixture(scope="module")
def readings():
    practices = [waters(10, START)] * 10 + [waters(20, START)] * 10 + [skims(40, START)] * 5
    return simulated_season(120, 70, 1, dict(enumerate(practices + [waters(45, 0)] * 2))).read()


def names(readings):
    return [f"S{number}" for number in range(readings.shape[1])]


def alerts_of(screen, readings):
    """By shift and supplier."""
    shifts = [screen.add_shift(names(readings), shift) for shift in readings]
    return np.array([[found.alert or "" for found in shift] for shift in shifts])


@pytest.fixture(scope="module")
def alerts(directions, readings):
    return alerts_of(SupplierScreen(directions), readings)


def test_those_who_water_or_skim_are_caught_and_stay_so(alerts):
    assert (alerts[START : START + 28, TEN] == "water").any(axis=0).sum() >= 8
    assert (alerts[START : START + 6, TWENTY] == "water").any(axis=0).sum() >= 8
    assert (alerts[START + 14, SKIMMED] == "skimmed").sum() >= 4
    assert (alerts[19:, ALWAYS] == "water").all()
    assert (alerts[-1, TWENTY] == "water").all()  # their baseline has not absorbed it


def test_honest_suppliers_get_less_than_an_alert_a_year(alerts):
    raised = alerts[:, HONEST] != ""
    supplier_years = raised[19:].size / 730
    assert (raised[1:] & ~raised[:-1]).sum() <= supplier_years


def test_herds_that_wander_widely_get_less_than_an_alert_a_year_too(directions):
    readings = wandering(wandering(simulated_season(200, 100, 3).read()))
    raised = alerts_of(SupplierScreen(directions), readings) != ""
    assert (raised[1:] & ~raised[:-1]).sum() <= raised[19:].size / 730


def test_a_third_who_start_at_once_do_not_hide_one_another(directions):
    readings = simulated_season(60, 40, 2, dict.fromkeys(range(20), waters(10, START))).read()
    caught = (alerts_of(SupplierScreen(directions), readings)[START:] == "water").any(axis=0)
    assert caught[:20].sum() >= 17 and caught[20:].sum() <= 3


def test_an_alert_ends_with_the_watering_or_by_the_lab(directions):
    honest = simulated_season(8, 60, 3).read()
    watered = simulated_season(8, 60, 3, dict.fromkeys((0, 1, 2), waters(30, 40))).read()
    screen = SupplierScreen(directions)
    assert alerts_of(screen, watered[:60])[-1].tolist() == ["water"] * 3 + [""] * 5
    found = screen.add_shift(names(watered), watered[60])[0]
    assert (found.change_pct, found.deliveries) == (
        pytest.approx(30, abs=7),
        pytest.approx(21, abs=2),
    )
    screen.clear("S1")
    watered[:, 0] = honest[:, 0]
    assert (alerts_of(screen, watered[61:])[-30:, :3] == ["", "", "water"]).all()


@pytest.mark.parametrize("shift", [0, 1, 30])
def test_a_tube_that_holds_no_milk_accuses_nobody(directions, readings, alerts, shift):
    spoilt, quiet = readings[:60].copy(), np.flatnonzero((alerts == "").all(axis=0))[:10]
    spoilt[shift, quiet[:8]] = EMPTY_TUBE
    spoilt[shift, quiet[8], 3], spoilt[shift, quiet[9]] = np.nan, 0
    assert (alerts_of(SupplierScreen(directions), spoilt)[:, quiet] == "").all()


def test_it_goes_on_through_a_restart_a_new_model_and_a_new_white_standard(
    directions, readings, alerts
):
    screen = SupplierScreen(directions)
    alerts_of(screen, readings[:START])
    again = SupplierScreen.from_bytes(screen.to_bytes(), directions)
    assert (alerts_of(again, readings[START:]) == alerts[START:]).all()

    newer = train(
        only(simulated_milk(150, seed=5), "fat_pct", "added_water_pct"), learners=["ridge"]
    )
    screen.follow(Directions.of(newer))
    later = alerts_of(screen, readings[START : START + 14] * np.linspace(0.9, 1.1, 18))
    assert (later[-1, TWENTY] == "water").all() and (later[-1, HONEST] != "").sum() <= 3
    with pytest.raises(MilkspecError, match="damaged"):
        SupplierScreen.from_bytes(screen.to_bytes()[:-40], directions)


def test_a_suppliers_cans_in_one_shift_are_one_delivery(directions, readings):
    once, twice = SupplierScreen(directions), SupplierScreen(directions)
    for shift in readings[:20, :8]:
        ids = names(shift[None])
        assert twice.add_shift(ids * 2, np.vstack([shift, shift])) == once.add_shift(ids, shift) * 2
    assert once.add_shift(["S0"], np.full((1, 18), np.nan)) == [Assessment()]


def test_a_log_in_any_order_is_answered_from_its_past_alone(directions, readings):
    some = readings[:70, 5:35]
    shifts, suppliers = np.repeat(np.arange(70), 30), np.tile(names(some), 70)
    order = np.random.default_rng(0).permutation(len(shifts))
    early = order[shifts[order] < 58]
    whole, cut = (
        screen_log(directions, suppliers[rows].tolist(), shifts[rows], np.vstack(some)[rows])
        for rows in (order, early)
    )
    assert cut == [found for found, shift in zip(whole, shifts[order], strict=True) if shift < 58]
    assert any(found.alert for found in cut)


def test_a_released_model_serves_too():
    assert Directions.of(load_model(ROOT / "tests" / "frozen" / "gp.model")).alerts


def test_the_command_answers_every_row_in_order(model, readings, alerts, tmp_path):
    rows, first = [], datetime(2027, 3, 1, 6)
    for number, shift in enumerate(readings[:70]):
        when = first + timedelta(hours=12 * number)
        for place, bands in enumerate(shift):
            supplier = f"s{place:03}" if number % 2 else f"S{place}"
            rows.append([f"d{len(rows)}", supplier, when.isoformat(), *bands.tolist()])
    rows.append(["stray", "", first.isoformat(), *readings[0, 0].tolist()])
    with (tmp_path / "log.csv").open("w") as file:
        csv.writer(file).writerows([["sample_id", "Supplier", "Time", *WAVELENGTHS_NM], *rows])
    model.save(tmp_path / "model")
    done = run_milkspec("screen", tmp_path / "model", tmp_path / "log.csv")
    found = list(csv.DictReader(done.stdout.splitlines()))
    assert [[row["sample_id"], row["supplier"]] for row in found] == [row[:2] for row in rows]
    assert [row["alert"] for row in found] == [*alerts[:70].ravel(), ""]
    assert "were not screened: stray" in done.stderr.replace("'", "").replace('"', "")


def test_real_cows_are_left_alone(real_data, tmp_path):
    log, model = real_data / "milk_robot.csv", tmp_path / "model"
    targets = [f"--target={name}_pct" for name in ("fat", "protein", "lactose")]
    run_milkspec(
        "train", log, *targets, "--group=supplier", "--learner=pls", "--no-report", "--out", model
    )
    found = list(csv.DictReader(run_milkspec("screen", model, log).stdout.splitlines()))
    assert len(found) == 1224
    assert len({row["supplier"] for row in found if row["alert"]}) <= 1


def test_fat_that_is_known_only_where_water_is_not_shows_no_direction():
    table, is_early = simulated_milk(100), np.arange(100) < 50
    labels = {
        "added_water_pct": np.where(is_early, table.labels["added_water_pct"], np.nan),
        "fat_pct": np.where(is_early, np.nan, table.labels["fat_pct"]),
    }
    found = fit_dilution(np.log(table.rows), labels, np.arange(100) // 5)
    assert found.fat is None and found.water.mean() < 0
