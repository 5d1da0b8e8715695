import re
from dataclasses import replace

import numpy as np
import pytest

from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.report.outlook import outlook
from milkspec.simulator.season import simulated_season, skims, waters
from milkspec_head.errors import MilkspecError
from milkspec_models.intake.samples import is_ordinary
from milkspec_models.training import train
from tests.calibration import first_release_calibration, only, simulated_milk
from tests.queues import final_verdicts, is_within_limits

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SUPPLIERS = 150


@pytest.fixture(scope="module")
def calibration():
    return simulated_calibration()


@pytest.fixture(scope="module")
def model(calibration):
    return train(calibration)


def season(practice=None):
    practices = dict.fromkeys(range(SUPPLIERS), practice) if practice else None
    return simulated_season(SUPPLIERS, 12, 7, practices)


def predicted(model, milk):
    return model.predict(np.vstack(milk.read()))


def test_honest_milk_shows_no_water_and_its_usual_snf(model):
    honest = season()
    found, snf = predicted(model, honest), honest.true_values("snf_pct").ravel()
    assert np.mean(found["added_water_pct"] > 6.5) <= 0.05
    assert abs(np.mean(found["snf_pct"] - snf)) <= 0.2
    assert np.sqrt(np.mean((found["snf_pct"] - snf) ** 2)) <= 1.5 * snf.std()
    first, last = final_verdicts(model, honest)
    within = is_within_limits(honest)
    assert np.mean(first[within] == "retest") <= 0.05
    assert np.mean(last[within] == "send_to_lab") <= 0.015


def test_heavy_watering_goes_to_the_lab(model):
    assert np.mean(final_verdicts(model, season(waters(40, 0)))[1] == "send_to_lab") >= 0.88


@pytest.fixture(scope="module")
def three_models(model):
    """One calibration's fourteen milks show the error in fat only roughly."""
    return [model, *(train(simulated_calibration(seed)) for seed in (1, 2))]


@pytest.mark.parametrize("water_pct", [0, 10, 20, 40])
def test_intervals_cover_at_every_dilution(three_models, water_pct):
    milk, shares = season(waters(water_pct, 0)), []
    for model in three_models:
        found = predicted(model, milk)
        true = np.column_stack([milk.true_values(name).ravel() for name in found.targets])
        shares.append(((found.low <= true + 1e-9) & (true <= found.high + 1e-9)).mean(axis=0))
        assert ((found.low <= found.values) & (found.values <= found.high)).all()
    assert np.mean(shares, axis=0).min() >= 0.87 and np.min(shares) >= 0.75


def test_a_table_of_rich_mixes_and_no_cans_serves_an_intake_too():
    model = train(first_release_calibration(40, seed=0))
    honest, watered = season(), predicted(model, season(waters(40, 0)))
    snf = honest.true_values("snf_pct").ravel()
    assert np.sqrt(np.mean((predicted(model, honest)["snf_pct"] - snf) ** 2)) <= 1.3 * snf.std()
    assert np.mean((watered.low[:, -1] <= 40) & (watered.high[:, -1] >= 40)) >= 0.85
    assert not model.targets[0].is_range_only


def test_skimmed_milk_is_low_in_fat_and_not_watered(model):
    found = predicted(model, season(skims(50, 0)))
    assert np.median(found["fat_pct"]) < 2.8
    assert np.median(found["added_water_pct"]) == 0


def test_what_only_follows_water_is_given_as_a_range(model):
    ranges = [target["name"] for target in head_targets(model) if target.get("range_only")]
    assert ranges == [target.name for target in model.targets[1:]]
    assert {target.grade for target in model.targets} == {"screening"}
    assert not any(target.figures["doubtful"] for target in model.targets)


def test_the_outlook_is_what_a_queue_will_see(model, tmp_path):
    stops, catches = outlook(model, Home(tmp_path))
    stopped = np.mean(final_verdicts(model, season())[0] != "pass")
    assert int(stops.split()[4]) == pytest.approx(100 * stopped, abs=5)
    assert re.search("from about (35|40|45) %", catches)
    poor = train(only(simulated_milk(40), "added_water_pct"), learners=["ridge"])
    assert "read 200 ordinary cans" in outlook(poor, Home(tmp_path))[-1]


def test_a_mistyped_lab_value_is_named_and_not_learnt(calibration, model):
    labels = {name: calibration.labels[name].copy() for name in ("fat_pct", "added_water_pct")}
    labels["fat_pct"][4], labels["added_water_pct"][100] = 36.0, 90.0
    spoilt = train(replace(calibration, labels=labels))
    assert [target.figures["doubtful"] for target in spoilt.targets] == [["M02"], ["C045"]]
    cans = calibration.rows[56:]
    assert spoilt.predict(cans)["fat_pct"] == pytest.approx(model.predict(cans)["fat_pct"], abs=0.3)


def test_the_share_of_unwatered_milk_is_an_option():
    table = only(simulated_milk(100), "added_water_pct")
    honest = np.vstack(season().read()[:2])
    shown = [
        train(table, learners=["ridge"], unwatered_pct=share).predict(honest).values.mean()
        for share in (90, 30, 0)
    ]
    assert shown[0] < 1.5 < shown[1] and shown[2] > 3
    with pytest.raises(MilkspecError, match="from 0 to under 100"):
        train(table, unwatered_pct=100)


def test_a_diluted_milks_skim_and_cream_are_not_ordinary():
    water, fat = np.array([0, 0, 0, 30, 0, 0, np.nan]), np.array([1, 3.7, 6, 2.6, 3.5, np.nan, 4])
    assert np.flatnonzero(is_ordinary(water, fat, np.array([0, 0, 0, 0, 1, 1, 2]))).tolist() == [
        1,
        4,
        5,
    ]
