"""The driver on a healthy chip, whichever way the datasheet's open points turn out."""

import io
import json
import os
import select
import threading
import tty

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.doctor import trace
from milkspec.doctor.sparkfun import read_frame, sparkfun_driver
from milkspec.emulator.behaviour import Quirks
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.optics import Optics
from milkspec.emulator.uart import EmulatedUart
from milkspec.simulator.appearance import EMPTY_TUBE, PLAIN_WATER
from milkspec_head.errors import SensorError
from milkspec_head.ports.linux import SystemClock
from milkspec_head.ports.serial_port import open_serial
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, full_scale
from milkspec_head.sensor.spectrum import mean_counts, reflectance, spread_counts
from milkspec_head.sensor.triad import Triad
from milkspec_head.sensor.uart import UartChip
from tests.sensor_rig import Rig, driver_heap_bytes, sparkfun_measurement
from tests.support import run_micropython

SAMPLE = np.linspace(0.5, 0.9, 18)
either_bus = pytest.mark.parametrize("bus", ["i2c", "uart"])

any_quirks = st.builds(
    Quirks,
    handshake_us=st.integers(0, 3000),
    ready_cleared_by=st.sampled_from(["data_read", "configuration_write", "trigger"]),
    trigger_restarts_shot=st.booleans(),
    extra_cycle=st.booleans(),
    cycle_us=st.sampled_from([2780 * 0.98, 2780, 2780 * 1.02]),
    saturation_is_marked=st.booleans(),
    idle_reply=st.sampled_from([None, 0, 255]),
    survives_reset=st.sets(st.sampled_from(["configuration", "integration", "leds"])).map(tuple),
    boot_us=st.integers(660_000, 4_000_000),
    hangs_if_rushed=st.booleans(),
    uart_echo=st.booleans(),
    uart_line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)


@either_bus
@given(quirks=any_quirks)
def test_reflectance_is_right_under_every_quirk_and_after_a_reset(bus, quirks):
    rig = Rig(bus, quirks=quirks)
    rig.chip.brown_out()
    white = rig.measure()
    rig.chip.place(SAMPLE)
    assert reflectance(rig.measure(), white) == pytest.approx(SAMPLE, rel=0.012)
    assert rig.sensor.resets == 0
    rig.faults.hung = True
    assert reflectance(rig.measure(), white) == pytest.approx(SAMPLE, rel=0.012)
    assert not rig.chip.lit
    assert rig.chip.registers.factory_resets == 0


@either_bus
def test_a_measurement_is_plain_data_with_its_settings(bus):
    rig = Rig(bus)
    rig.chip.converter.temperature_c = -5
    measurement = rig.measure()
    assert json.loads(json.dumps(measurement)) == measurement
    assert np.shape([measurement["dark"], *measurement["lit"]]) == (4, 18)
    assert measurement["exposure"] == DEFAULT_EXPOSURE
    assert (measurement["chip_temperature_c"], measurement["firmware"]) == (-5, "12.0.0")


def test_mean_spread_and_reflectance():
    sample = {"dark": [2, 0], "lit": [[11, 5], [12, 5], [13, 5]], "exposure": {"gain": 1}}
    white = {"dark": [0, 0], "lit": [[20, 25]] * 3, "exposure": {"gain": 1}}
    assert mean_counts(sample) == [10, 5]
    assert spread_counts(sample) == [1, 0]
    assert reflectance(sample, white) == [0.5, 0.2]
    with pytest.raises(SensorError, match="dark in some band"):
        reflectance(sample, white | {"dark": [0, 25]})


@pytest.mark.parametrize(
    "change",
    [
        *({"uv_ma": ma} for ma in (25, 100, 0, "12.5")),
        *({"ir_ma": 100}, {"white_ma": 150}, {"white_ma": None}, {"gain": 2}, {"gain": True}),
        *({"integration": n} for n in (0, 256, 49.0, True)),
        {"colour": "red"},
    ],
)
def test_an_unsafe_or_impossible_exposure_never_reaches_the_chip(change):
    rig = Rig()
    for use in (rig.sensor.measure, rig.sensor.frame):
        with pytest.raises(SensorError) as refusal:
            use(DEFAULT_EXPOSURE | change)
        assert refusal.value.code == "bad_exposure"
    assert rig.chip.transfers == 0


@pytest.mark.parametrize("brightness", [0.15, 0.3, 0.6, 1, 1.4, 3, 10, 60])
@pytest.mark.parametrize("marked", [True, False])
def test_the_chosen_exposure_fills_the_range_on_dim_and_bright_heads(brightness, marked):
    rig = Rig(optics=Optics(brightness=brightness), quirks=Quirks(saturation_is_marked=marked))
    exposure = rig.sensor.choose_exposure()
    fill = rig.counts(**exposure).max() / full_scale(exposure["integration"])
    assert 0.35 < fill < 0.87
    assert (exposure["integration"] == 49) == (brightness >= 1)


def test_no_exposure_is_chosen_on_an_empty_tube():
    rig = Rig()
    rig.chip.place(EMPTY_TUBE)
    with pytest.raises(SensorError, match="put the white standard in"):
        rig.sensor.choose_exposure()


@pytest.mark.parametrize(
    "sample", [EMPTY_TUBE, PLAIN_WATER, np.full(18, 0.002), np.repeat([0.01, 0.3, 0.9], 6)]
)
def test_a_weak_or_coloured_sample_is_measured_and_blames_no_led(sample):
    rig = Rig()
    white = rig.measure()
    rig.chip.place(sample)
    assert reflectance(rig.measure(), white) == pytest.approx(sample, rel=0.012, abs=0.002)


@either_bus
def test_factory_factors_are_the_chips_own(bus):
    head = Optics.of_head(3)
    assert Rig(bus, optics=head).sensor.factory_factors() == pytest.approx(
        head.factory_factors, rel=1e-5
    )


def test_sparkfuns_package_reads_the_same_values():
    # Two chips alike, so that each driver does its own setting up, lighting and triggering.
    ours, theirs = Rig(noise=False), Rig(noise=False)
    for rig in (ours, theirs):
        rig.chip.place(SAMPLE)
    measurement = ours.measure(white_ma=12.5, ir_ma=12.5)
    with sparkfun_driver(theirs.chip, theirs.clock) as driver:
        assert driver.begin()
        driver.disable_indicator()
        read_frame(driver)  # or the ready flag that `begin` leaves set gives a stale frame
        dark, *lit = sparkfun_measurement(driver)
        calibrated = read_frame(driver, calibrated=True)
        assert driver.get_temperature() == measurement["chip_temperature_c"]
        assert driver.get_major_firmware_version() == 12
    assert dark == measurement["dark"]
    assert lit[0] == pytest.approx(measurement["lit"][0], rel=2e-4, abs=1)  # the LEDs' warmth
    assert calibrated == pytest.approx(np.multiply(lit[2], ours.sensor.factory_factors()))


def test_the_uart_mode_through_a_pty():
    clock, stop = SystemClock(), threading.Event()
    chip = EmulatedChip(clock)
    uart = EmulatedUart(chip)
    far_end, near_end = os.openpty()
    tty.setraw(near_end)

    def serve():
        while not stop.is_set():
            if select.select([far_end], [], [], 0.002)[0]:
                uart.write(os.read(far_end, 100))
            os.write(far_end, uart.read(7))  # in pieces, as a real line delivers

    server = threading.Thread(target=serve)
    server.start()
    try:
        with open_serial(os.ttyname(near_end)) as line:
            sensor = Triad(UartChip(line, clock), clock)
            exposure = DEFAULT_EXPOSURE | {"integration": 9}
            white = sensor.measure(exposure)
            chip.place(SAMPLE)
            assert reflectance(sensor.measure(exposure), white) == pytest.approx(SAMPLE, rel=0.02)
    finally:
        stop.set()
        server.join()
        os.close(far_end)
        os.close(near_end)


REPLAY_ON_MICROPYTHON = """
import json, sys
from milkspec_head.sensor.triad import Triad
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.uart import UartChip
from milkspec_head.sensor.spectrum import reflectance, spread_counts

class Player:
    def sleep_us(self, duration_us):
        pass
    def __getattr__(self, name):
        def call(*arguments):
            wanted, given, answer = json.loads(sys.stdin.readline())
            assert wanted == name
            assert given == [a.hex() if isinstance(a, bytes) else a for a in arguments]
            if isinstance(answer, dict):
                raise OSError(answer["errno"])
            return bytes.fromhex(answer) if name == "read" else answer
        return call

driver = I2CChip if json.loads(sys.stdin.readline())["bus"] == "i2c" else UartChip
sensor = Triad(driver(Player(), Player(), Player()), Player())
exposure = sensor.choose_exposure()
white, sample = sensor.measure(exposure), sensor.measure(exposure)
print(json.dumps([sample, reflectance(sample, white), spread_counts(sample)]))
"""


@either_bus
def test_micropython_makes_the_same_calls_and_gets_the_same_numbers(bus):
    rig, recording = Rig(bus, optics=Optics(brightness=2)), io.StringIO()
    wiring = trace.record(rig.wiring, recording)
    sensor = Triad(wiring.chip(), wiring.clock)
    exposure = sensor.choose_exposure()
    white = sensor.measure(exposure)
    rig.chip.place(SAMPLE)
    rig.clock.after(400_000, rig.chip.brown_out)
    sample = sensor.measure(exposure)
    assert sensor.resets == 1

    answer = json.loads(run_micropython(REPLAY_ON_MICROPYTHON, input=recording.getvalue()))
    assert answer[0] == sample
    assert answer[1] == pytest.approx(reflectance(sample, white))
    assert answer[2] == pytest.approx(spread_counts(sample))


@either_bus
def test_the_driver_leaves_most_of_a_boards_heap_free(bus):
    assert driver_heap_bytes(bus) < 25_000
