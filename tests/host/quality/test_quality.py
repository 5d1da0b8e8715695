import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.calibration.plan import extend_plan
from milkspec.fleet.deployment import push_model
from milkspec.quality import adjustment
from milkspec.quality.adjustment import Change
from milkspec.quality.charts import control_charts
from milkspec.quality.checks import check_values, parse_values, register_check_sample
from milkspec.quality.enforcement import enforce_rules
from milkspec.quality.holds import clear_hold, hold_log, read_status
from milkspec.quality.log import head_log
from milkspec.quality.run_rules import (
    CHECK_DECISION_SEP,
    LAB_DECISION_SEP,
    changes_from_first,
    drifts,
)
from milkspec.records.adjustments import adjustment_log
from milkspec.records.store import Store
from milkspec.simulator.appearance import reflectance_of
from milkspec.simulator.bottles import milk_with
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Target
from tests.centre import Station
from tests.heads import quick_model
from tests.records import PostgreSQL


def sep():
    return quick_model().targets[0].rmse


@pytest.mark.parametrize(
    ("differences", "side"),
    [
        ([0.9] * 100, None),
        ([40, 40], None),
        ([2.5, -2.5] * 20, None),
        ([2] * 12, "high"),
        ([0] * 50 + [-3] * 6, "low"),
    ],
)
def test_a_large_bias_adds_up_and_a_small_one_or_a_swapped_bottle_does_not(differences, side):
    assert drifts(differences, LAB_DECISION_SEP)[-1] == side


def drift_in_checks(differences, samples):
    return drifts(changes_from_first(differences, samples), CHECK_DECISION_SEP)


@given(st.lists(st.floats(-4, 4), max_size=30))
def test_the_rule_favours_no_side_and_never_looks_ahead(differences):
    samples = [place % 3 for place in range(len(differences))]
    sides = drift_in_checks(differences, samples)
    mirrored = drift_in_checks([-x for x in differences], samples)
    assert list(map(bool, sides)) == list(map(bool, mirrored))
    assert sides[:-1] == drift_in_checks(differences[:-1], samples[:-1])


def test_one_milks_own_error_is_no_drift_but_its_change_is():
    assert not any(drift_in_checks([2.4, 2.6] * 10 + [-2] * 20, ["a"] * 20 + ["b"] * 20))
    assert drift_in_checks([-0.8] * 10 + [1.2] * 3, ["a"] * 13)[-1] == "high"


@pytest.mark.parametrize("place", range(6))
def test_one_wrong_tube_among_checks_holds_nothing(place):
    assert not any(drift_in_checks([3.0 * (n == place) for n in range(20)], ["a"] * 20))


def test_a_drift_on_a_check_sample_holds_again_if_it_was_cleared_unmended(desk, home, store):
    def checks(fat_pct, count):
        for _ in range(count):
            tube = reflectance_of(milk.with_fat(fat_pct))
            result = desk.read("uht", tube, kind="check", expected={"fat_pct": known})
            assert result["findings"] == []
        return enforce_rules(home, store, desk.remote)

    milk = milk_with({})
    known = milk.composition.fat_pct
    assert checks(known, 4) is None
    for _ in range(2):
        assert "lower than it first did" in checks(known - 2.5 * sep(), 5)
        clear_hold(store, desk.remote, "A", "nothing")


def test_a_check_sample_is_registered_once(store):
    values = parse_values(["Fat = 3,6", "density=1029.5", "FPD=540"], [])
    assert values == {"fat_pct": 3.6, "density_g_ml": 1.0295, "freezing_point_c": -0.54}
    register_check_sample(store, "uht", values)
    with pytest.raises(MilkspecError, match="new batch"):
        register_check_sample(store, "uht", {"fat_pct": 3.5})
    assert check_values(store, "uht") == values


def run_of_lab_results(desk, **details):
    for number in range(6):
        desk.read_and_analyse(f"d{number}", 2.5 * sep(), **details)
    return enforce_rules(desk.home, desk.store, desk.remote)


def logged(store):
    return [(line.what.split(" (")[0], line.who) for line in reversed(head_log(store, "desk"))]


def test_a_drift_holds_the_head_until_it_is_cleared_and_then_starts_afresh(desk, home, store):
    why = run_of_lab_results(desk)
    assert re.search(r"Fat keeps reading too high .* sample d\d .* Fat read [\d.]+ %, but", why)
    held = desk.read("while held")
    assert "check_failed" in held["flags"] and held["verdict"] == "send_to_lab"
    assert "on hold" in held["reason"]
    assert clear_hold(store, desk.remote, "görevli", "new\ntube") == why

    # The lab's word on a milk that was read before the repair comes after it.
    keep_lab_values(store, {"while held": {"fat_pct": 0.1}}, "")
    desk.read_and_analyse("after", 2.5 * sep())
    assert enforce_rules(home, store, desk.remote) is None
    (chart,) = control_charts(home, store, "desk")
    assert (chart.kind, chart.broken, chart.simulated) == ("lab", None, True)
    assert [point.drift for point in chart.points[-2:]] == ["high", None]
    assert logged(store) == [("held", "the run rules"), ("hold cleared", "görevli")]
    with pytest.raises(MilkspecError, match="not on hold"):
        clear_hold(store, desk.remote, "görevli", "again")


def test_a_value_with_no_limit_watered_milk_and_the_plans_bottles_hold_nothing(desk, home, store):
    for number, mix in enumerate(extend_plan(store, 2)[:8]):
        desk.read_and_analyse(mix.sample_id, 5 * sep(), kind="calibration")
        desk.read(f"p{number}")
        desk.read_and_analyse(f"w{number}", 5 * sep())
        found = {f"p{number}": {"protein_pct": 9.0}, f"w{number}": {"added_water_pct": 15.0}}
        keep_lab_values(store, found, "")
    assert enforce_rules(home, store, desk.remote) is None
    (chart,) = control_charts(home, store, "desk")
    assert (chart.target, chart.is_controlled) == ("protein_pct", False)


@pytest.mark.parametrize("arrives", [False, True])
def test_a_clearing_whose_link_drops_is_logged_only_if_the_head_took_it(desk, store, arrives):
    run_of_lab_results(desk)
    configure = desk.remote.configure

    def drop(**changes):
        if arrives:
            configure(**changes)
        raise MilkspecError("no answer")

    desk.remote.configure = drop
    with pytest.raises(MilkspecError, match="no answer"):
        clear_hold(store, desk.remote, "A", "cleaned")
    assert logged(store) == [("held", "the run rules")]
    assert bool(read_status(store, desk.remote)["hold"]) != arrives
    assert logged(store)[1:] == [("hold cleared", "A")] * arrives


def test_a_clearing_is_refused_if_the_hold_is_not_the_one_that_was_shown(desk, store):
    shown = run_of_lab_results(desk)
    clear_hold(store, desk.remote, "A", "cleaned", shown)
    desk.read("uht", kind="check", expected={"fat_pct": 9.0})
    with pytest.raises(MilkspecError, match=r"another reason\. Check sample uht"):
        clear_hold(store, desk.remote, "B", "cleaned", shown)
    assert desk.remote.status()["hold"] and logged(store)[-1] == ("held", "the head")


def test_an_adjustment_is_refused_and_not_logged_once_the_model_has_changed(desk, home, store):
    change = Change(desk.remote.status()["model"], None, {"targets": {"fat_pct": [1, 0.5]}})
    push_model(home, desk.remote, quick_model(1))
    with pytest.raises(MilkspecError, match="model has changed"):
        adjustment.send_adjustment(store, desk.remote, change, "A", "lab")
    read_status(store, desk.remote)
    assert logged(store) == []


def test_unknown_checks_hold_only_if_the_model_knew_that_sample_at_first(desk, home, store):
    def check(name, tube):
        desk.read(name, tube, kind="check", expected={"fat_pct": 3.6})
        return enforce_rules(home, store, desk.remote)

    sound = reflectance_of(milk_with({}))
    odd = sound[::-1] / 3
    assert not any([check("tea", odd), check("tea", odd), check("uht", sound), check("uht", odd)])
    assert "twice in a row" in check("uht", odd)


def test_a_heads_own_hold_is_logged_once(desk, home, store):
    desk.read("uht", kind="check", expected={"fat_pct": 9.0})
    for _ in range(2):
        assert "Check sample uht (result 1): Fat read" in enforce_rules(home, store, desk.remote)
    assert [entry.who for entry in hold_log(store, "desk")] == ["the head"]


def test_an_earlier_models_errors_do_not_hold_a_new_one(desk, home, store):
    for number in range(6):
        desk.read_and_analyse(f"d{number}", 4 * sep())
    push_model(home, desk.remote, quick_model(1))
    assert enforce_rules(home, store, desk.remote) is None


def test_postgresql_gives_the_same_charts_and_findings(home):
    with PostgreSQL() as server, Store(home, server.new_database()) as store:
        desk = Station(home, store, "desk", quick_model())
        assert "too high" in run_of_lab_results(desk)
        for number in range(4):
            desk.read_and_analyse(f"more{number}", 2 * sep())
        fat = adjustment.examine(home, store, desk.remote.status())[0]
        assert fat.bias == pytest.approx(2.3 * sep())


def weighed(count, bias=0.0, slope=1.0, spread=1.0, seed=0, swapped=0):
    random = np.random.default_rng(seed)
    values = random.normal(4, spread, count)
    known = 4 + slope * (values - 4) - bias + random.normal(0, 0.1, count)
    known[:swapped] += 3
    return adjustment.assess_bias("fat_pct", 0.1, values, known, list(map(str, range(count))))


def test_a_sound_head_is_corrected_one_time_in_twenty():
    assert 0.02 < np.mean([weighed(15, seed=seed).line is not None for seed in range(300)]) < 0.08


def test_bias_and_slope_each_need_their_samples():
    assert weighed(9, bias=1).line is None
    assert weighed(10, bias=0.3).line == pytest.approx((1, -0.3), abs=0.08)
    assert weighed(19, slope=1.2).slope is None
    assert weighed(20, slope=1.2).line == pytest.approx((1.2, -0.8), abs=0.2)
    assert weighed(40, slope=1.2, spread=0.1).slope is None


def test_a_swapped_bottle_moves_nothing():
    finding = weighed(12, swapped=1, seed=1)
    assert (finding.strays, finding.line) == (("0",), None)


@pytest.mark.parametrize(("bias_sep", "is_offered"), [(0.6, False), (2, True)])
def test_a_range_only_value_is_corrected_only_if_far_off(desk, monkeypatch, bias_sep, is_offered):
    monkeypatch.setattr(Target, "is_range_only", True)
    for number in range(10):
        desk.read_and_analyse(f"d{number}", (bias_sep + number % 2 / 10) * sep())
    tests = adjustment.examine(desk.home, desk.store, desk.remote.status())
    assert [bool(test.line) for test in tests if test.target == "fat_pct"] == [True] * is_offered


def test_corrections_add_up_on_the_head_and_can_be_removed(desk, home, store):
    tube = desk.dairy.tube("probe")
    plain = desk.read("probe", tube)["values"]["fat_pct"]
    for batch, total_pct in enumerate((0.5, 0.8)):
        for number in range(10):
            desk.read_and_analyse(f"d{batch}{number}", (0.5, 0.3)[batch] + 0.05 * (-1) ** number)
        status = desk.remote.status()
        findings = adjustment.examine(home, store, status, last=10)
        change = adjustment.correction(store, status, findings)
        made = adjustment.send_adjustment(store, desk.remote, change, "A", "lab")
        result = desk.read("probe", tube)
        assert result["adjustment"] == made
        assert result["values"]["fat_pct"] == pytest.approx(plain - total_pct, abs=0.12)
    removal = adjustment.removal(desk.remote.status())
    adjustment.send_adjustment(store, desk.remote, removal, "B", "new lamp")
    assert desk.read("probe", tube)["adjustment"] is None
    assert [entry.who for entry in adjustment_log(store, "desk")] == ["B", "A", "A"]
