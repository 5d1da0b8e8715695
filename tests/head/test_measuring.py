from dataclasses import replace

import numpy as np
import pytest

from milkspec.fleet.results import parse_result
from milkspec.simulator.appearance import reflectance_of
from milkspec.simulator.milk import Milk
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from milkspec_head.signing import Signer
from tests.heads import SETTINGS, Bench, quick_model

MILK = Milk.natural(np.random.default_rng(3))
RICH = reflectance_of(MILK.with_fat(5.5))
WILD = [0.05, 0.9] * 9


@pytest.fixture
def bench():
    return Bench().set_up()


def measure(bench, tube, **details):
    bench.holder.tubes.append(tube)
    return bench.remote.measure(**details)


def test_a_result_is_the_hosts_prediction_for_its_own_reflectance(bench):
    result = measure(bench, RICH, supplier="Köy 7", litres=12.5)
    spectrum = np.array([result["measurement"]["reflectance"]])
    predicted = quick_model().predict(spectrum)
    for i, target in enumerate(quick_model().targets):
        near = {"abs": target.rmse / 20}
        assert result["values"][target.name] == pytest.approx(predicted.values[0, i], **near)
        assert result["intervals"][target.name][1] == pytest.approx(predicted.high[0, i], **near)
    assert spectrum[0] == pytest.approx(RICH, abs=0.02)
    assert (result["verdict"], result["flags"]) == ("pass", ["simulated"])


def test_what_is_published_is_signed_and_fits_the_schema(bench):
    result = measure(bench, RICH)
    bench.settle()
    [payload] = [payload for topic, payload, _ in bench.pipe.published if topic == "result"]
    parsed = parse_result("desk", payload, Signer(bytes.fromhex(SETTINGS["key"])))
    assert parsed == result | {"signature": parsed["signature"]}


def test_an_unknown_sample_has_no_numbers_and_never_passes(bench):
    first, second = measure(bench, WILD), measure(bench, WILD, retest_of=1)
    assert set(first["values"].values()) == set(first["intervals"].values()) == {None}
    assert "unknown_sample" in first["flags"]
    assert (first["verdict"], second["verdict"]) == ("retest", "send_to_lab")


def test_an_unusable_target_is_null_and_a_model_of_nothing_else_is_refused(bench):
    model = quick_model()
    unusable = tuple(replace(target, grade="unusable") for target in model.targets)
    bench.push(replace(model, targets=model.targets[:1] + unusable[1:]))
    values = measure(bench, RICH)["values"]
    assert [name for name, value in values.items() if value is not None] == ["fat_pct"]
    with pytest.raises(MilkspecError, match="graded unusable"):
        bench.push(replace(model, targets=unusable))


def test_a_fault_is_no_result_and_replaces_the_last_farmers_numbers(bench):
    measure(bench, RICH)
    bench.holder.chip.faults.unplugged = True
    with pytest.raises(FaultError) as caught:
        measure(bench, RICH)
    bench.settle()
    assert len(bench.pipe.on("result")) == 1
    assert set(bench.pipe.on("latest")[-1]["values"].values()) == {None}
    assert bench.remote.status()["fault"]["code"] == caught.value.code == "no_sensor"
    bench.holder.chip.faults.unplugged = False
    assert measure(bench, RICH)["sequence"] == 2
    assert bench.remote.status()["fault"] is None


def test_a_new_head_needs_a_reference_but_collects_without_a_model():
    bench = Bench()
    with pytest.raises(FaultError, match="white standard first"):
        bench.remote.measure()
    bench.remote.read_white()
    collected = bench.remote.measure(kind="calibration", sample_id="mix-1")
    assert (collected["values"], collected["verdict"]) == ({}, None)
    assert bench.remote.measure()["verdict"] == "send_to_lab"


def test_it_asks_for_a_reference_when_old_after_a_reboot_or_drifted(bench):
    assert bench.remote.status()["needs"] == []
    bench.holder.clock.sleep_us(5 * 3600 * 10**6)
    assert "reference_old" in measure(bench, RICH)["flags"]
    bench.remote.read_white()
    bench.boot()
    assert bench.remote.status()["needs"] == ["reference"]
    bench.remote.read_white()
    bench.holder.chip.converter.temperature_c += 10
    drifted = measure(bench, RICH)
    assert (drifted["verdict"], drifted["findings"]) == ("retest", ["drifted"])
    assert bench.remote.status()["needs"] == ["reference"]


def test_milk_is_not_taken_for_the_white_standard(bench):
    kept = bench.analyser.white.measurement
    bench.holder.chip.place(RICH)
    with pytest.raises(FaultError, match="from the last reference"):
        bench.analyser.white.read(bench.holder.sensor, None, set_up=False)
    assert bench.analyser.white.measurement == kept


def test_a_failed_check_marks_later_results_until_cleared(bench):
    fat = measure(bench, RICH)["values"]["fat_pct"]
    assert measure(bench, RICH, kind="check", expected={"fat_pct": fat})["findings"] == []
    failed = measure(bench, RICH, kind="check", expected={"fat_pct": fat - 3})
    assert failed["findings"] == ["off:fat_pct"]
    bench.boot()
    held = measure(bench, RICH)
    assert held["verdict"] == "send_to_lab" and "check_failed" in held["flags"]
    bench.remote.configure(hold=None)
    assert measure(bench, RICH)["verdict"] == "pass"


def test_a_target_with_no_limit_never_holds_the_head(bench):
    checked = measure(bench, RICH, kind="check", expected={"protein_pct": 30.0})
    assert checked["findings"] == [] and bench.remote.status()["hold"] is None


def test_a_command_is_refused_if_what_it_names_has_changed(bench):
    bench.remote.configure(hold="the later hold")
    with pytest.raises(FaultError, match="hold has changed"):
        bench.remote.configure(hold=None, expect={"hold": "the earlier hold"})
    assert bench.remote.configure(hold=None, expect={"hold": "the later hold"})["hold"] is None


def test_the_hold_for_a_missing_transfer_ends_with_its_cause(bench):
    def transfer():
        model = bench.remote.status()["model"]
        lines = {"id": model, "model": model, "targets": {}, "bands": [[0, 1, 0, 0]] * 18}
        return bench.remote.configure(adjustment=lines)["hold"]

    assert transfer() is None
    new = bench.push(quick_model(1))
    bench.boot()
    assert f"{new} has not been transferred" in bench.remote.status()["hold"]
    bench.remote.roll_back()
    assert bench.remote.status()["hold"] is None
    bench.remote.roll_back()
    assert bench.remote.status()["hold"] and transfer() is None


def test_an_adjustment_applies_to_its_own_model_only(bench):
    before = measure(bench, RICH)
    adjustment = {"id": "a1", "model": before["model"], "targets": {"snf_pct": [1, 20]}}
    bench.remote.configure(adjustment=adjustment)
    adjusted = measure(bench, RICH)
    assert adjusted["adjustment"] == "a1"
    assert adjusted["values"]["snf_pct"] == pytest.approx(before["values"]["snf_pct"] + 20, abs=1)
    bench.push(quick_model(1))
    other = measure(bench, RICH)
    assert other["adjustment"] is None and other["values"]["snf_pct"] < 15


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"kind": "unstated"}, "does not say"),
        ({"kind": "counts", "exposure": DEFAULT_EXPOSURE | {"gain": 1}}, "another exposure"),
        ({"wavelengths_nm": tuple(range(18))}, "other than the sensor's"),
        ({"holder": "Z"}, "holder Z"),
    ],
)
def test_a_model_for_other_inputs_is_refused(bench, inputs, words):
    model, live = quick_model(), bench.remote.status()["model"]
    with pytest.raises(FaultError, match=words):
        bench.push(replace(model, inputs=replace(model.inputs, **inputs)))
    assert bench.remote.status()["model"] == live


@pytest.mark.parametrize(
    "details",
    [{"supplier": "a" * 41}, {"supplier": "a\nb"}, {"litres": -1}, {"retest_of": 9}, {"kind": "x"}],
)
def test_bad_details_are_refused_by_the_head_itself(bench, details):
    with pytest.raises(FaultError) as caught:
        bench.remote.ask("measure", **details)
    assert (caught.value.code, bench.analyser.journal.last) == ("bad_request", 0)


def test_with_no_clock_the_time_is_null_until_a_host_speaks(bench):
    bench.boot()
    assert bench.analyser.measure({})["time"] is None
    assert measure(bench, RICH)["time"].startswith("20")


def test_a_backlog_is_sent_when_the_network_is_back_and_gaps_on_request(bench):
    bench.pipe.session = 0
    for _ in range(5):
        bench.analyser.measure({})
        bench.settle()
    bench.boot()
    bench.head.step()  # the first goes out, and the connection drops before it is acknowledged
    bench.pipe.session = 2
    bench.settle()
    bench.remote.resend(2, 3)
    bench.settle()
    assert [result["sequence"] for result in bench.pipe.on("result")] == [1, 1, 2, 3, 4, 5, 2, 3]
    assert bench.remote.status()["backlog"] == 0


def test_a_head_whose_sensor_is_missing_still_boots_and_says_so():
    bench = Bench()
    bench.holder.chip.faults.unplugged = True
    bench.holder.sensor.close()  # as both ports do first
    with pytest.raises(FaultError) as caught:
        bench.remote.read_white()
    assert caught.value.code == "no_sensor"
