"""A Pi's own path, with gpiozero's mock pins and the emulated chip in place of the kernel's bus."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import serial
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from milkspec.emulator.behaviour import Quirks
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec.emulator.uart import EmulatedUart
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec_head.errors import FaultError, SensorError
from milkspec_head.ports import linux
from milkspec_head.ports.serial_port import open_serial
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from tests.support import free_port, wait_until


@pytest.fixture
def pins(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    yield Device.pin_factory
    Device.pin_factory.close()


@pytest.fixture
def settings(tmp_path):
    broker = {"host": "127.0.0.1", "port": free_port()}
    settings = enrol_head(Home(tmp_path / "home"), "pi")
    (tmp_path / "i2c").touch()
    return settings | {
        "broker": settings["broker"] | broker,
        "sensor_device": str(tmp_path / "i2c"),
        "scanner": str(tmp_path / "unplugged"),
        "exposure": DEFAULT_EXPOSURE | {"integration": 9},
    }


def wire_up(chip, monkeypatch):
    def open_bus(path):
        chip.fd = os.open(path, os.O_RDWR)
        return chip

    monkeypatch.setattr(linux, "SMBus", open_bus)


@contextmanager
def running(settings, data):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        head = thread.submit(linux.run, settings, data, stop)
        try:
            yield
        finally:
            stop.set()
            head.result()


def test_the_button_takes_a_reference_and_measures_and_a_light_shows_the_verdict(
    pins, settings, tmp_path, monkeypatch, capsys
):
    chip = EmulatedChip(linux.SystemClock(), quirks=Quirks(handshake_us=0))
    wire_up(chip, monkeypatch)
    button, reset, retest, to_lab = (
        pins.pin(settings["pins"][name]) for name in ("button", "reset", "retest", "send_to_lab")
    )
    said = []

    def press(seconds, words):
        button.drive_low()
        time.sleep(seconds)
        button.drive_high()
        wait_until(lambda: said.append(capsys.readouterr().out) or words in "".join(said))

    with running(settings, tmp_path / "data"):
        wait_until(lambda: retest.state)  # it blinks to ask for the white standard
        press(2.1, "White reference stored")
        chip.place([0.7] * 18)
        press(0.1, "SEND TO LAB")  # as it has no model
        assert (to_lab.state, retest.state, reset.state) == (True, False, True)
    assert not chip.lit


@pytest.mark.parametrize("bus", ["i2c", "uart"])
def test_a_hung_sensor_is_reset_by_its_pin(bus, pins, settings, monkeypatch):
    clock = VirtualClock()
    chip = EmulatedChip(clock)
    wire_up(chip, monkeypatch)
    monkeypatch.setattr(serial, "Serial", lambda *_, **__: EmulatedUart(chip))
    sensor = linux.open_sensor(settings | {"sensor": bus}, clock)
    reset = pins.pin(settings["pins"]["reset"])
    change_state = reset._change_state

    def drive_rst(level):
        (chip.reset_pin.on if level else chip.reset_pin.off)()
        return change_state(level)

    monkeypatch.setattr(reset, "_change_state", drive_rst)
    chip.faults.hung = True
    assert min(sensor.measure(DEFAULT_EXPOSURE)["lit"][0]) > 100
    assert chip.registers.boots == 1


def test_a_bus_that_is_off_or_in_use_is_named(settings, tmp_path, monkeypatch):
    with pytest.raises(SensorError, match="enable I²C"):
        linux.open_bus(str(tmp_path / "missing"))
    wire_up(EmulatedChip(VirtualClock()), monkeypatch)
    linux.open_bus(settings["sensor_device"])
    with pytest.raises(FaultError, match="Another program"):
        linux.open_bus(settings["sensor_device"])


@pytest.mark.parametrize(("leads_to", "opened"), [("ttyS0", "serial0"), ("ttyAMA10", "ttyAMA0")])
def test_serial0_means_the_headers_pins_on_a_pi_5_too(leads_to, opened, monkeypatch):
    monkeypatch.setattr(serial, "Serial", lambda path, *_, **__: path)
    with monkeypatch.context() as links:
        links.setattr(os.path, "realpath", lambda path: f"/dev/{leads_to}")
        assert open_serial("/dev/serial0") == f"/dev/{opened}"
