import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.fleet.deployment import push_model
from milkspec.quality import adjustment
from milkspec.quality.charts import control_charts
from milkspec.quality.checks import check_values, parse_values, register_check_sample
from milkspec.quality.enforcement import enforce_rules
from milkspec.quality.holds import clear_hold, hold_log
from milkspec.quality.run_rules import ONE_SIDED, PAST_ACTION, PAST_WARNING, broken_rules
from milkspec.records.adjustments import adjustment_log
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from tests.centre import Station
from tests.heads import quick_model
from tests.records import PostgreSQL


def sep():
    return quick_model().targets[0].rmse


@pytest.mark.parametrize(
    ("differences", "rule"),
    [
        ([3.0], None),
        ([-3.1], PAST_ACTION),
        ([2.1, 0, 2.1], PAST_WARNING),
        ([2.1, 0, 0, 2.1], None),
        ([2.1, -2.1], None),
        ([0.1] * 8, None),
        ([-0.1] * 9, ONE_SIDED),
        ([0.1] * 4 + [0] + [0.1] * 8, None),
    ],
)
def test_each_rule_breaks_at_its_point_and_no_sooner(differences, rule):
    *before, last = broken_rules(differences, range(len(differences)))
    assert last == rule and not any(before)


@given(st.lists(st.floats(-4, 4), max_size=30))
def test_the_rules_favour_no_side_and_never_look_ahead(differences):
    milks = [place % 3 for place in range(len(differences))]
    rules = broken_rules(differences, milks)
    assert rules == broken_rules([-x for x in differences], milks)
    assert rules[:-1] == broken_rules(differences[:-1], milks[:-1])


def test_one_milks_own_error_is_no_run_but_its_drift_is():
    assert not any(broken_rules([0.9, 1.1] * 20, ["uht"] * 40))
    assert broken_rules([0.2] + [1.5] * 9, ["uht"] * 10)[-1] == ONE_SIDED


def test_a_check_sample_is_registered_once(store):
    values = parse_values(["Fat = 3,6", "density=1029.5", "FPD=540"], [])
    assert values == {"fat_pct": 3.6, "density_g_ml": 1.0295, "freezing_point_c": -0.54}
    register_check_sample(store, "uht", values)
    with pytest.raises(MilkspecError, match="new batch"):
        register_check_sample(store, "uht", {"fat_pct": 3.5})
    assert check_values(store, "uht") == values


def run_of_lab_results(desk):
    for number in range(9):
        assert enforce_rules(desk.home, desk.store, desk.remote) is None
        desk.read_and_analyse(f"d{number}", 0.5 * sep())
    return enforce_rules(desk.home, desk.store, desk.remote)


def test_a_run_holds_the_head_until_it_is_cleared_and_then_starts_afresh(desk, home, store):
    assert ONE_SIDED in run_of_lab_results(desk)
    held = desk.read("while held")
    assert "check_failed" in held["flags"] and held["verdict"] == "send_to_lab"
    assert ONE_SIDED in clear_hold(store, desk.remote, "görevli", "new\ntube")

    # The lab's word on a milk that was read before the repair comes after it.
    keep_lab_values(store, {"while held": {"fat_pct": 9.0}}, "")
    desk.read_and_analyse("after", 0.5 * sep())
    assert enforce_rules(home, store, desk.remote) is None
    (chart,) = control_charts(home, store, "desk")
    assert (chart.kind, chart.sep, chart.broken, chart.simulated) == ("lab", sep(), [], True)
    assert [point.rule for point in chart.points[-3:]] == [ONE_SIDED, PAST_ACTION, None]
    entries = [(entry.cleared, entry.who) for entry in hold_log(store, "desk")]
    assert entries == [(True, "görevli"), (False, "the run rules")]
    with pytest.raises(MilkspecError, match="not on hold"):
        clear_hold(store, desk.remote, "görevli", "again")


def test_a_heads_own_hold_is_logged_once(desk, home, store):
    desk.read("uht", kind="check", expected={"fat_pct": 9.0})
    for _ in range(2):
        assert "Check sample uht (result 1): Fat read" in enforce_rules(home, store, desk.remote)
    assert [entry.who for entry in hold_log(store, "desk")] == ["the head"]
    assert control_charts(home, store, "desk")[0].broken == [PAST_ACTION]


def test_an_earlier_models_errors_do_not_hold_a_new_one(desk, home, store):
    desk.read_and_analyse("d", 4 * sep())
    push_model(home, desk.remote, quick_model(1))
    assert enforce_rules(home, store, desk.remote) is None


def test_postgresql_gives_the_same_charts_and_findings(home):
    with PostgreSQL() as server, Store(home, server.new_database()) as store:
        desk = Station(home, store, "desk", quick_model())
        assert ONE_SIDED in run_of_lab_results(desk)
        desk.read_and_analyse("tenth", 0.6 * sep())
        fat = adjustment.examine(home, store, desk.remote.status())[0]
        assert fat.bias == pytest.approx(0.51 * sep())


def weighed(count, bias=0.0, slope=1.0, spread=1.0, seed=0, swapped=0):
    random = np.random.default_rng(seed)
    values = random.normal(4, spread, count)
    known = 4 + slope * (values - 4) - bias + random.normal(0, 0.1, count)
    known[:swapped] += 3
    return adjustment.weigh("fat_pct", 0.1, values, known, list(map(str, range(count))))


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


def test_corrections_add_up_on_the_head_and_can_be_removed(desk, home, store):
    tube = desk.dairy.tube("probe")
    plain = desk.read("probe", tube)["values"]["fat_pct"]
    for batch, total_pct in enumerate((0.5, 0.8)):
        for number in range(10):
            desk.read_and_analyse(f"d{batch}{number}", (0.5, 0.3)[batch] + 0.05 * (-1) ** number)
        status = desk.remote.status()
        findings = adjustment.examine(home, store, status, last=10)
        lines = adjustment.corrected(adjustment.adjustment_of(store, status), findings)
        made = adjustment.send_adjustment(store, desk.remote, status["model"], lines, "A", "lab")
        result = desk.read("probe", tube)
        assert result["adjustment"] == made
        assert result["values"]["fat_pct"] == pytest.approx(plain - total_pct, abs=0.12)
    adjustment.remove_adjustment(store, desk.remote, "B", "new lamp")
    assert desk.read("probe", tube)["adjustment"] is None
    assert [entry.who for entry in adjustment_log(store, "desk")] == ["B", "A", "A"]
