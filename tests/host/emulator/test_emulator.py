"""The emulated chip against the datasheet, register by register, with no driver between."""

import csv
import struct
from datetime import datetime

import numpy as np
import pytest

from milkspec.emulator.behaviour import ChipDamageError, Quirks
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec.emulator.optics import CENTRES_NM, Optics
from milkspec.emulator.playback import as_reflectances, bands_of
from milkspec.emulator.readings import as_measured
from milkspec.emulator.uart import EmulatedUart
from milkspec.simulator.samples import simulated_samples
from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.spectrum import reflectance
from tests.sensor_rig import Rig

ADDRESS, STATUS, WRITE, READ = 0x49, 0, 1, 2


def instant_chip(**quirks):
    return EmulatedChip(VirtualClock(), noise=False, quirks=Quirks(handshake_us=0, **quirks))


def put(chip, register, value):
    chip.write_byte_data(ADDRESS, WRITE, register | 0x80)
    chip.write_byte_data(ADDRESS, WRITE, value)


def get(chip, register, size=1):
    data = []
    for address in range(register, register + size):
        chip.write_byte_data(ADDRESS, WRITE, address)
        data.append(chip.read_byte_data(ADDRESS, READ))
    return bytes(data)


def test_the_power_on_state():
    chip = instant_chip()
    assert get(chip, 0x00, 2) + get(chip, 0x04, 2) + get(chip, 0x4F) == b"\x40\x41\x18\x14\x30"
    assert np.isnan(struct.unpack(">f", get(chip, 0x14, 4)))
    with pytest.raises(OSError):
        chip.read_byte_data(0x48, STATUS)


def test_a_byte_is_answered_only_after_the_handshake():
    chip = EmulatedChip(VirtualClock())
    chip.write_byte_data(ADDRESS, WRITE, 0x01)
    assert chip.read_byte_data(ADDRESS, STATUS) == 0x82
    chip.clock.sleep_us(1000)
    assert [chip.read_byte_data(ADDRESS, r) for r in (STATUS, READ, STATUS)] == [0x81, 0x41, 0x80]


def test_a_shot_takes_two_integrations_and_early_darkness_spoils_the_second_bank():
    chip = instant_chip()
    put(chip, 0x05, 49)
    put(chip, 0x07, 0x08)
    put(chip, 0x04, 0x3C)
    chip.clock.sleep_us(139_000)
    put(chip, 0x07, 0)
    chip.clock.sleep_us(137_000)
    assert get(chip, 0x04) == b"\x3c"
    chip.clock.sleep_us(2_000)
    assert get(chip, 0x04) == b"\x3e"
    at_610, at_680 = struct.unpack(">2H", get(chip, 0x08, 4))
    assert at_610 < 20 < 1000 < at_680


@pytest.mark.parametrize(("marked", "count"), [(True, 65535), (False, 21503)])
def test_saturation_in_continuous_mode_after_a_long_wait(marked, count):
    chip = instant_chip(saturation_is_marked=marked)
    chip.leak(1e7)
    chip.clock.sleep_us(10**12)
    assert struct.unpack(">H", get(chip, 0x08, 2)) == (count,)
    assert (struct.unpack(">f", get(chip, 0x14, 4)) == (2.0**32,)) == marked


def test_an_address_after_half_a_write_resets_the_chip():
    chip = instant_chip()
    chip.write_byte_data(ADDRESS, WRITE, 0x84)
    with pytest.raises(OSError):
        put(chip, 0x4F, 0)
    assert chip.registers.factory_resets == 1


@pytest.mark.parametrize(("die", "register", "value"), [(2, 7, 0x28), (1, 7, 0x38), (0, 0x55, 0)])
def test_what_would_harm_a_board_fails_loudly(die, register, value):
    chip = instant_chip()
    put(chip, 0x4F, die)
    with pytest.raises(ChipDamageError):
        put(chip, register, value)


def test_at_commands():
    chip = instant_chip()
    uart = EmulatedUart(chip)
    uart.write(b"ATGAIN=0x3\r\nATGAIN\rATGAIN=4\nATNONE\nATVERHW\n")
    chip.clock.sleep_us(10_000)
    assert b"".join(uart.read(4) for _ in range(20)) == b"OK\n3 OK\nERROR\nERROR\n0x4041 OK\n"
    with pytest.raises(ChipDamageError):
        uart.write(b"ATSCL3=1\n")


@pytest.mark.parametrize(("low_us", "boots"), [(50_000, 0), (101_000, 1)])
def test_the_reset_pin_needs_a_long_pulse(low_us, boots):
    chip = instant_chip()
    chip.reset_pin.off()
    chip.clock.sleep_us(low_us)
    chip.reset_pin.on()
    assert chip.registers.boots == boots


def test_the_clock_knows_the_date_only_when_told():
    clock = VirtualClock(datetime(2027, 1, 2, 5, 30))
    clock.sleep_us(61_000_000)
    assert (clock.utc(), VirtualClock().utc()) == ("2027-01-02T05:31:01Z", None)


def test_a_seed_fixes_the_noise():
    assert Rig(seed=1).measure() == Rig(seed=1).measure() != Rig(seed=2).measure()


def test_heads_differ_in_ways_that_a_white_reference_does_not_cancel():
    milk = next(simulated_samples()).reflectance
    assert Optics().seen(milk) == pytest.approx(milk)
    for seed in range(10):
        head = Optics.of_head(seed)
        assert head.seen(np.ones(18)) == pytest.approx(1)
        assert 0.003 < np.abs(head.seen(milk) / milk - 1).max() < 0.08


def test_bulk_readings_have_the_bias_and_noise_of_the_driver_on_the_chip():
    head, milk = Optics.of_head(1), next(simulated_samples()).reflectance
    rig = Rig(optics=head, quirks=Quirks(handshake_us=0))
    exposure = rig.sensor.choose_exposure()
    slow = []
    for _ in range(150):
        rig.chip.place(np.ones(18))
        white = rig.sensor.measure(exposure)
        rig.chip.place(milk)
        slow.append(reflectance(rig.sensor.measure(exposure), white))
    fast = as_measured([milk] * 2000, head=head)
    assert fast.mean(0) == pytest.approx(np.mean(slow, 0), abs=1e-3)
    assert fast.std(0) == pytest.approx(np.std(slow, 0), rel=0.25)
    # Differences between neighbours hide the LEDs' wander, and show the converter's own noise.
    assert np.diff(fast).std(0) == pytest.approx(np.diff(slow).std(0), rel=0.25)


def test_a_table_of_any_scale_order_and_subset_is_played_in_proportion():
    rows = np.array([[4e4, 0.002, 7], [2e4, 0.001, np.nan], [3e4, 2.0**32, 7]])
    played = as_reflectances(rows, [940, 410, 565])
    assert played[:, 17] == pytest.approx([0.9, 0.45, 0.675])
    assert played[1] == pytest.approx(np.full(18, 0.45))
    assert played[2, 0] == 1.15


@pytest.mark.parametrize(
    ("rows", "wavelengths", "problem"),
    [([[1, 1]], [410, 1450], "1450"), ([[1, 1]], [410, 412], "412"), ([[0, 1]], [410, 435], "410")],
)
def test_a_column_that_cannot_be_played_is_named(rows, wavelengths, problem):
    with pytest.raises(MilkspecError, match=f"{problem} nm"):
        as_reflectances(rows, wavelengths)


@pytest.mark.parametrize(
    "name",
    ["milk_reflectance", "milk_transmittance", "milk_water", "milk_inline", "leaf_rice", "tomato"],
)
def test_real_tables_neither_saturate_nor_drown(real_data, name):
    with (real_data / f"{name}.csv").open() as file:
        table = list(csv.DictReader(file))
    wavelengths = [int(column) for column in table[0] if column.isdigit()]
    rows = [[float(row[str(nm)] or "nan") for nm in wavelengths] for row in table]
    played = as_reflectances(rows, wavelengths)
    assert CENTRES_NM[bands_of(wavelengths)] == pytest.approx(wavelengths, abs=5)
    assert np.median(played) > 0.25
    rig = Rig()
    white = rig.sensor.measure(rig.sensor.choose_exposure())
    for row in played[[*played.argmin(0), *played.argmax(0)]]:
        rig.chip.place(row)
        measured = reflectance(rig.sensor.measure(white["exposure"]), white)
        assert measured == pytest.approx(row, rel=0.012, abs=0.002)
