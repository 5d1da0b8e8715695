from dataclasses import replace

import numpy as np
import pytest

from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.emulator.optics import Optics
from milkspec.fleet.deployment import push_model
from milkspec.quality.adjustment import Change, send_adjustment
from milkspec.quality.enforcement import enforce_rules
from milkspec.quality.holds import clear_hold
from milkspec.quality.transfer import fit_transfer, plan_transfer
from milkspec_head.assessment import standardised
from milkspec_head.errors import MilkspecError
from milkspec_models.training import train
from tests.benchmarks.transfer import errors_on, shared_readings
from tests.calibration import only
from tests.centre import Station
from tests.heads import quick_model

NAMES = [f"t{number}" for number in range(10)]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_new_head_comes_near_the_first(number):
    model, optics = quick_model(), Optics.of_head(number)
    lines = fit_transfer(model, NAMES, *shared_readings(optics, number)).lines
    first, before, after = (
        errors_on(model, *head)[0] for head in ((Optics(), {}), (optics, {}), (optics, lines))
    )
    assert (after / first).mean() < min(1.3, (before / first).mean())


def test_the_water_that_a_new_head_finds_in_milk_is_shown_and_removed():
    model = train(simulated_calibration(), board="pico")
    transfer = fit_transfer(model, NAMES, *shared_readings(Optics.of_head(2), 2))
    water = next(each for each in transfer.agreements if each.target == "added_water_pct")
    assert water.before > 2 * water.sep and 0 < water.after < water.sep


def test_a_difference_of_a_kind_that_was_not_foreseen_is_still_corrected():
    first, new = shared_readings(Optics(), 1)
    gains = np.random.default_rng(0).normal(1, 0.03, 18)
    lines = fit_transfer(quick_model(), NAMES, first, new * gains).lines
    usual = first.mean(axis=0)
    assert np.std(standardised(list(usual * gains), lines["bands"]) / usual) < 0.004


def test_heads_that_are_alike_are_left_alone():
    assert fit_transfer(quick_model(), NAMES, *shared_readings(Optics(), 1)).lines == {}


def test_a_wrong_tube_is_left_out_and_wrong_milks_are_refused():
    first, new = shared_readings(Optics.of_head(1), 1)
    mistaken = new.copy()
    mistaken[0] = new[2]
    assert fit_transfer(quick_model(), NAMES, first, mistaken).left_out == ["t0"]
    with pytest.raises(MilkspecError, match="same milk"):
        fit_transfer(quick_model(), NAMES, first, np.roll(new, 1, axis=0))
    counts = replace(quick_model(), inputs=replace(quick_model().inputs, kind="counts"))
    with pytest.raises(MilkspecError, match="reflectance"):
        fit_transfer(counts, NAMES, first, new)


def test_a_board_takes_the_lines_with_the_first_heads_bias(desk, home, store):
    annex = Station(home, store, "annex", quick_model(), desk.dairy)
    model, bias = desk.remote.status()["model"], {"fat_pct": [1, 0.25]}
    send_adjustment(store, desk.remote, Change(model, None, {"targets": bias}), "A", "lab")
    for name in NAMES:
        desk.read(name, kind="calibration")
        annex.read(name, Optics.of_head(2).seen(desk.dairy.tube(name)), kind="calibration")
    found = plan_transfer(home, store, "desk", annex.remote.status())
    assert found.samples == NAMES and found.lines["targets"] == bias
    made = send_adjustment(
        store, annex.remote, found.change(annex.remote.status()), "A", "new head"
    )
    assert annex.read("t0")["adjustment"] == made

    # The lines end with the model, and the head is held until somebody has seen to that.
    assert enforce_rules(home, store, annex.remote) is None
    push_model(home, annex.remote, quick_model(1))
    assert "check_failed" in annex.read("t0")["flags"]
    assert "not been transferred" in enforce_rules(home, store, annex.remote)
    clear_hold(store, annex.remote, "A", "the model learnt from this head too")
    assert enforce_rules(home, store, annex.remote) is None


def test_a_model_from_another_head_judges_no_milk_before_a_transfer(desk, home, store):
    annex = Station(home, store, "annex", quick_model(), desk.dairy)
    table = simulated_calibration()
    table = replace(table, sample_ids=tuple(f"{name}@desk" for name in table.sample_ids))
    model = train(only(table, "fat_pct"), learners=["ridge"], board="pico")
    for station in (desk, annex):
        push_model(home, station.remote, model)
        for name in NAMES:
            station.read(name, kind="calibration")
    assert "check_failed" not in desk.read("t0")["flags"]
    assert "check_failed" in annex.read("t0")["flags"]

    status = annex.remote.status()
    found = plan_transfer(home, store, "desk", status)
    assert not found.lines  # they have the same optics, and the hold ends all the same
    send_adjustment(store, annex.remote, found.change(status), "A", "new head")
    assert "check_failed" not in annex.read("t0")["flags"]
    assert found.change(annex.remote.status()) is None
