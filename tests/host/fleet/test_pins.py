"""Wiring that `enrol` accepts, and what the Pi's installer does about it."""

import os
import subprocess

import pytest

from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.pins import SCANNER_PIN
from milkspec_head.errors import MilkspecError

ON_THE_HEADER = {"sensor": "uart", "sensor_device": "/dev/serial0"}


@pytest.mark.parametrize(
    ("board", "changes", "words"),
    [
        ("pico", {"pins": {"sda": 2, "scl": 3}}, "pin 2 for sda: choose from 0, 4, 8, 16, 20"),
        ("pico", {"pins": {"scanner": 9}}, "pin 9 for scanner: choose from 1, 13, 17"),
        ("pico", {"pins": {"sda": 0, "scl": 1}, "sensor": "uart"}, "pin 0 for sda"),
        ("pico", {"pins": {"pass": 25}}, "pin 25 for pass"),
        ("pico", {"pins": {"scanner": 13, "button": 0}}, "scanner's serial port and button"),
        ("pico", {"scanner": "/dev/ttyUSB0"}, "--pin scanner=1"),
        ("esp32", {"pins": {"button": 6}}, "pin 6 for button"),
        ("esp32", {"pins": {"button": 34}}, "pin 34 for button"),
        ("esp32", {"pins": {"pass": 99}}, "pin 99 for pass"),
        ("pi", {"pins": {"reset": 3}}, "pin 3 for reset"),
        ("pi", {"pins": {"reset": 14}} | ON_THE_HEADER, "pin 14 for reset"),
    ],
)
def test_pins_that_cannot_work_are_refused_and_nothing_is_written(tmp_path, board, changes, words):
    with pytest.raises(MilkspecError, match=words):
        enrol_head(Home(tmp_path), "a", board, **changes)
    assert Home(tmp_path).heads() == []


@pytest.mark.parametrize("board", SCANNER_PIN)
def test_the_scanner_pin_that_is_offered_goes_with_the_usual_wiring(tmp_path, board):
    pins = {"scanner": SCANNER_PIN[board]}
    assert pins.items() < enrol_head(Home(tmp_path), "a", board, pins=pins)["pins"].items()


@pytest.mark.parametrize(
    ("changes", "is_needed"),
    [({}, False), ({"scanner": "/dev/ttyUSB0"}, False), (ON_THE_HEADER, True)],
)
def test_the_installer_sets_up_the_serial_port_only_for_a_head_that_uses_it(
    tmp_path, changes, is_needed
):
    home = Home(tmp_path / "home")
    enrol_head(home, "a", **changes)
    (tmp_path / "raspi-config").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "raspi-config").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    said = subprocess.check_output(["sh", home.head_folder("a") / "uart.sh"], env=path, text=True)
    assert said.splitlines()[:2] == ["nonint do_serial_hw 0", "nonint do_serial_cons 1"] * is_needed
