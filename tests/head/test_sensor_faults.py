"""Whatever goes wrong, and whenever: the right counts or a named error, with the LEDs off."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milkspec.emulator.behaviour import Quirks
from milkspec.simulator.appearance import EMPTY_TUBE
from milkspec_head.errors import SensorError
from tests.head.test_sensor import any_quirks, either_bus
from tests.sensor_rig import Rig

HEALTHY = Rig(noise=False).counts()


def fault_of(rig, **changes):
    with pytest.raises(SensorError) as caught:
        rig.measure(**changes)
    return caught.value


def assert_healthy(rig):
    assert rig.counts() == pytest.approx(HEALTHY, rel=0.012)
    assert not rig.chip.lit
    assert rig.chip.registers.factory_resets == 0


def setting(**faults):
    return lambda rig: vars(rig.faults).update(faults)


def for_a_while(begin, end, duration_us):
    def mishap(rig):
        begin(rig)
        rig.clock.after(duration_us, lambda: end(rig))

    return mishap


def leaking(counts):
    return lambda rig: rig.chip.leak(counts)


PASSING_MISHAPS = {
    "hang": setting(hung=True),
    "never ready": setting(never_ready=True),
    "lost die": setting(lost_dies=(2,)),
    "lost die that claims presence": setting(lost_dies=(2,), dies_claim_presence=True),
    "missed transfer": setting(failing_transfers=1),
    "brown-out": lambda rig: rig.chip.brown_out(),
    "loose cable": for_a_while(setting(unplugged=True), setting(unplugged=False), 300_000),
    "flash during one bank": for_a_while(leaking(3000), leaking(0), 100_000),
    "flickering LED": for_a_while(setting(dead_leds=(0,)), setting(dead_leds=()), 150_000),
}


@either_bus
@pytest.mark.parametrize("mishap", PASSING_MISHAPS)
@settings(max_examples=30)
@given(quirks=any_quirks, after_us=st.integers(0, 1_500_000))
def test_a_passing_mishap_at_any_moment_costs_only_a_retry(bus, mishap, quirks, after_us):
    rig = Rig(bus, quirks=quirks)
    rig.sensor.start()
    rig.clock.after(after_us, lambda: PASSING_MISHAPS[mishap](rig))
    expected = HEALTHY * (1 if quirks.extra_cycle else 49 / 50)
    assert rig.counts() == pytest.approx(expected, rel=0.012)
    assert rig.chip.registers.factory_resets == 0


@pytest.mark.parametrize(("before", "after"), [(0, 500), (500, 0)])
def test_a_lid_that_opens_or_shuts_at_any_moment_gives_no_wrong_number(before, after):
    for after_us in range(0, 1_500_000, 20_000):
        rig = Rig()
        rig.sensor.start()
        rig.chip.leak(before)
        rig.clock.after(after_us, lambda rig=rig: rig.chip.leak(after))
        try:
            assert rig.counts() == pytest.approx(HEALTHY, rel=0.012)
        except SensorError as fault:
            assert fault.code == "stray_light"


@either_bus
@pytest.mark.parametrize(
    ("mishap", "code"),
    [
        (setting(unplugged=True), "no_sensor"),
        (setting(broken_dies=(1,)), "missing_die"),
        (setting(broken_dies=(2,)), "missing_die"),
        (setting(dead_leds=(0, 1, 2)), "no_light"),
        (setting(dead_thermometers=(0, 1, 2)), "thermometer"),
        (leaking(100), "stray_light"),
        (leaking(100_000), "stray_light"),
    ],
)
def test_a_lasting_fault_is_named_within_seconds(bus, mishap, code):
    rig = Rig(bus)
    mishap(rig)
    assert fault_of(rig).code == code
    assert rig.clock.now_us() < 13_000_000
    assert not rig.chip.lit


@pytest.mark.parametrize("sample", [np.ones(18), np.linspace(0.5, 0.8, 18), EMPTY_TUBE])
@pytest.mark.parametrize("white_ma", [12.5, 50, 100])
@pytest.mark.parametrize(("led", "name"), [(0, "white"), (1, "IR"), (2, "UV")])
def test_a_dead_led_is_named_even_on_an_empty_tube(led, name, white_ma, sample):
    rig = Rig()
    rig.chip.place(sample)
    rig.faults.dead_leds = (led,)
    fault = fault_of(rig, white_ma=white_ma)
    assert fault.code == "dead_led"
    assert f"The {name} LED" in str(fault)


@either_bus
@pytest.mark.parametrize("cleared_by", ["data_read", "configuration_write", "trigger"])
def test_a_chip_that_stops_converting_never_passes_off_the_last_sample(bus, cleared_by):
    rig = Rig(bus, quirks=Quirks(ready_cleared_by=cleared_by))
    rig.chip.place(np.full(18, 0.5))
    rig.measure()
    rig.faults.never_ready = True
    rig.chip.place(np.ones(18))
    assert_healthy(rig)


def test_a_gain_error_is_reported_and_not_echoed_as_a_reset():
    rig = Rig()
    rig.faults.gain_error = True
    assert fault_of(rig).code == "settings_lost"
    assert rig.chip.registers.boots == rig.sensor.resets


def test_one_dead_thermometer_does_not_spoil_the_temperature():
    rig = Rig()
    rig.faults.dead_thermometers = (0,)
    assert rig.measure()["chip_temperature_c"] == 27


@either_bus
def test_old_firmware_is_refused(bus):
    assert fault_of(Rig(bus, quirks=Quirks(firmware=(10, 1, 0)))).code == "old_firmware"


def test_another_chip_at_the_same_address_is_refused():
    rig = Rig()
    read = rig.chip.registers.read
    as7262 = {0x01: 0x3E, 0x4F: 0}
    rig.chip.registers.read = lambda address: as7262.get(address, read(address))
    assert fault_of(rig).code == "wrong_sensor"


@pytest.mark.parametrize("mark", [float("nan"), 2.0**32])
def test_the_chips_marks_never_become_factory_factors(mark):
    rig = Rig()
    rig.chip.registers.calibrated = lambda die, slot: mark
    with pytest.raises(SensorError, match="factory calibration"):
        rig.sensor.factory_factors()


@either_bus
def test_ctrl_c_at_any_moment_leaves_the_leds_off(bus):
    def interrupt():
        raise KeyboardInterrupt

    for after_us in [*range(0, 30_000, 700), *range(30_000, 1_300_000, 90_000)]:
        rig = Rig(bus)
        rig.sensor.start()
        rig.clock.after(after_us, interrupt)
        with pytest.raises(KeyboardInterrupt):
            rig.measure()
        assert not rig.chip.lit
        assert rig.chip.registers.boots == 0


@pytest.mark.parametrize("damage", [b"", b"7", b"\xff", b"x" * 600])
def test_a_damaged_uart_reply_is_asked_for_again(damage):
    rig = Rig("uart")
    rig.sensor.start()
    read, damages = rig.link.read, [damage]

    def read_badly(size):
        reply = read(size)
        return damages.pop() + reply[1:] if len(reply) > 50 and damages else reply

    rig.link.read = read_badly
    assert_healthy(rig)
    assert rig.sensor.resets == 1


@either_bus
def test_closing_puts_out_leds_that_a_crash_left_on(bus):
    rig = Rig(bus)
    for die in range(3):
        rig.chip.registers.set_leds(die, 0x09)
    rig.sensor.close()
    assert not rig.chip.lit
