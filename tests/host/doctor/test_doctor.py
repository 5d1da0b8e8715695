import io

import pytest

from milkspec.connection import Broker
from milkspec.doctor import trace
from milkspec.doctor.examination import examine_broker, examine_sensor
from milkspec.emulator.behaviour import Quirks
from milkspec.emulator.optics import Optics
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from tests.sensor_rig import Rig
from tests.support import run_milkspec


def complaints(rig):
    findings = list(examine_sensor(rig.wiring))
    assert not rig.chip.lit
    return {f.check: f.outcome for f in findings if f.outcome in ("FAULT", "warning")}


@pytest.mark.parametrize("bus", ["i2c", "uart"])
@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ({}, {}),
        ({"unplugged": True}, {"wiring": "FAULT"}),
        ({"hung": True}, {"wiring": "warning"}),
        ({"broken_dies": (2,)}, {"dies": "FAULT"}),
        ({"dead_thermometers": (1,)}, {"dies": "warning"}),
        ({"dead_leds": (1,)}, {"IR LED": "FAULT", "exposure": "FAULT"}),
    ],
)
def test_each_fault_is_laid_at_the_right_door(bus, faults, expected):
    rig = Rig(bus)
    vars(rig.faults).update(faults)
    assert complaints(rig) == expected


@pytest.mark.parametrize("registers", [(0x00, 0x01), (0x02, 0x03), (0x05,), (0x07,)])
def test_a_chip_that_departs_harmlessly_from_the_datasheet_measures_and_is_reported(registers):
    odd = Rig(quirks=Quirks(reads_as_zero=registers), noise=False)
    odd.sensor.wake()
    assert odd.measure()["lit"] == Rig(noise=False).measure()["lit"]
    assert complaints(odd) == {"datasheet": "warning"}


@pytest.mark.parametrize("stuck", [0x00, 0x18])
def test_a_stuck_led_gives_no_reading_even_where_its_setting_cannot_be_read(stuck):
    rig = Rig(quirks=Quirks(reads_as_zero=(0x07,)))
    set_leds = rig.chip.registers.set_leds
    rig.chip.registers.set_leds = lambda die, value: set_leds(die, value if die else stuck)
    with pytest.raises(MilkspecError, match=r"gives no light|Light gets into"):
        rig.measure()


def test_old_firmware_noise_and_stray_light():
    assert complaints(Rig(quirks=Quirks(firmware=(10, 0, 0)))) == {"firmware": "FAULT"}
    weak_940 = Optics(sensitivities=Optics().sensitivities * ([1] * 17 + [0.03]))
    assert complaints(Rig(optics=weak_940)) == {"noise": "warning"}
    rig = Rig()
    rig.chip.leak(300)
    assert any("close the lid" in finding.detail for finding in examine_sensor(rig.wiring))


def test_a_reset_pin_that_is_missing_or_leads_nowhere():
    assert complaints(Rig(reset_pin=False)) == {"reset pin": "warning"}
    rig = Rig()
    rig.chip.reset_pin.off = lambda: None
    assert complaints(rig) == {"reset pin": "FAULT"}


def test_the_second_opinion_catches_a_wrong_band_table(monkeypatch):
    from milkspec_head.sensor import triad

    bands = list(triad.BANDS)
    bands[8], bands[9] = bands[9], bands[8]
    monkeypatch.setattr(triad, "BANDS", bands)
    assert complaints(Rig()) == {"second opinion": "FAULT"}


@pytest.mark.parametrize("bus", ["i2c", "uart"])
def test_a_trace_replays_to_the_same_findings_failures_included(bus):
    rig, file = Rig(bus), io.StringIO()
    rig.faults.dead_leds = (2,)
    rig.clock.after(2_000_000, rig.chip.brown_out)
    found = list(examine_sensor(trace.record(rig.wiring, file)))
    assert {"UV LED", "wiring"} <= {finding.check for finding in found if finding.outcome != "ok"}
    assert list(examine_sensor(trace.replay(io.StringIO(file.getvalue())))) == found
    with pytest.raises(MilkspecError, match="cut short"):
        list(examine_sensor(trace.replay(io.StringIO(file.getvalue()[:20_000]))))


@pytest.mark.parametrize("text", ["", "a,b\n", "[]\n", '{"bus": "spi"}\n', "[" * 100_000])
def test_other_files_are_not_taken_for_traces(text):
    with pytest.raises(MilkspecError, match="not a trace"):
        trace.replay(io.StringIO(text))


def test_a_broker_that_has_stopped(mosquitto):
    mosquitto.kill()
    finding = examine_broker(Broker.from_url(mosquitto.url))
    assert finding.outcome == "FAULT"
    assert "milkspec broker" in finding.detail


def test_the_command_records_and_replays(tmp_path, mosquitto):
    common = ("doctor", "--home", tmp_path, "--broker", mosquitto.url)
    recorded = run_milkspec(*common, "--emulate", "--trace", tmp_path / "trace.jsonl").stdout
    assert {line.split()[0] for line in recorded.splitlines()} == {"ok"}
    assert "emulated" in recorded
    assert run_milkspec(*common, "--replay", tmp_path / "trace.jsonl").stdout == recorded


def test_with_no_sensor_it_says_what_to_check_and_goes_on_to_the_heads_broker(tmp_path, mosquitto):
    broker = vars(Broker.from_url(mosquitto.url))
    enrol_head(Home(tmp_path), "intake", sensor_device=str(tmp_path / "i2c-1"), broker=broker)
    done = run_milkspec("doctor", "--home", tmp_path, check=False)
    wiring, broker = done.stdout.splitlines()
    assert done.returncode == 1
    assert wiring.startswith("FAULT") and "enable I²C" in wiring
    assert broker.startswith("ok") and mosquitto.url in broker
