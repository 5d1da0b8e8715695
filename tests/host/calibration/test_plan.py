import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.calibration.plan import Mix, default_plan, extend_plan, planned_mixes
from milkspec.fleet.home import Home
from milkspec.records.store import Store
from tests.centre import Dairy

MILK = {"fat_pct": 4.0, "snf_pct": 8.8, "density_g_ml": 1.03, "freezing_point_c": -0.54}


def test_the_default_plan_has_few_pours_and_bottles_and_many_cans(store):
    plan = extend_plan(store, 14)
    assert plan == default_plan()
    assert sum(mix.milk_ml < 100 for mix in plan) == 42
    assert len({bottle for mix in plan for bottle in mix.bottles}) == 28
    assert sum(mix.is_can for mix in plan) == 200


@pytest.mark.parametrize("mixes", [3, 8])
def test_fat_and_water_vary_apart(store, mixes):
    dairy, plan = Dairy(), extend_plan(store, 10, mixes, cans=0)
    for mix in plan:
        dairy.pour(mix)
    values = [dairy.values(mix.sample_id) for mix in plan]
    fat, water = (np.array([v[name] for v in values]) for name in ("fat_pct", "added_water_pct"))
    assert abs(np.corrcoef(fat / (100 - water), water)[0, 1]) < 0.4
    assert fat[water == 0].min() < 2.5 and fat.max() > 4.8 and water.max() == 50
    assert 0.35 < np.mean(water == 0) <= 0.5


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(mixes=st.integers(0, 12), ml=st.integers(50, 5000), water=st.floats(2, 75))
def test_any_plan_can_be_poured(tmp_path_factory, mixes, ml, water):
    with Store(Home(tmp_path_factory.mktemp("home"))) as store:
        for mix in extend_plan(store, 3, mixes, ml, water):
            parts = [mix.milk_ml, mix.skim_ml, mix.cream_ml, mix.water_ml]
            assert min(parts) >= 0 and sum(parts) == ml
            assert mix.water_ml <= ml * water / 100 + 0.5


def test_a_plan_only_grows_and_takes_no_id_that_is_in_use(store):
    keep_lab_values(store, {"M02-cream": MILK}, "an earlier lab")
    first = extend_plan(store, 2)
    assert extend_plan(store, 1) == first
    assert extend_plan(store, 3)[: len(first)] == first
    assert {mix.milk for mix in planned_mixes(store) if not mix.is_can} == {"M01", "M03", "M04"}


def test_a_dilution_follows_the_papers_equation_but_for_the_density():
    labels = Mix("M-1", "M", 75, water_ml=25).labels({"M": MILK})
    milk_g, water_g = 75 * 1.03, 25 * 0.9982
    assert labels["fat_pct"] == pytest.approx(4.0 * milk_g / (milk_g + water_g))
    assert labels["fat_pct"] == pytest.approx(4.0 * (1 - 0.25), rel=0.01)
    assert labels["density_g_ml"] == pytest.approx((milk_g + water_g) / 100)
    serum_g = milk_g * (1 - 0.128)
    assert labels["freezing_point_c"] == pytest.approx(-0.54 * serum_g / (serum_g + water_g), 1e-5)
    assert labels["added_water_pct"] == 25


def test_only_what_the_lab_measured_is_labelled():
    creamed = Mix("M-1", "M", 90, cream_ml=10)
    assert creamed.labels({"M": MILK}) == {}
    lab = {"M": {"fat_pct": 4.0}, "M-cream": {"fat_pct": 20.0, "protein_pct": 2.7}}
    assert creamed.labels(lab) == {"fat_pct": pytest.approx(5.57, abs=0.01), "added_water_pct": 0}
    assert creamed.labels(lab | {"M-1": {"fat_pct": 5.5}})["fat_pct"] == 5.5


def test_the_fat_of_skim_and_cream_is_enough_for_every_label(store):
    dairy = Dairy()
    for mix in extend_plan(store, 2, cans=0):
        dairy.pour(mix)
        lab = {name: {"fat_pct": dairy.values(name)["fat_pct"]} for name in mix.bottles}
        lab[mix.milk] = dairy.values(mix.milk)
        assert mix.labels(lab) == pytest.approx(dairy.values(mix.sample_id), abs=1e-5)
