"""Opening a serial port, at a Pi's end of a cable or at the host's."""

import os

import serial

from milkspec_head.errors import FaultError

BAUD = 115_200


def open_serial(path: str) -> serial.Serial:
    # On a Pi 5 that name leads to the debug connector, and not to the header's pins.
    if path == "/dev/serial0" and os.path.realpath(path) == "/dev/ttyAMA10":
        path = "/dev/ttyAMA0"
    try:
        return serial.Serial(path, BAUD, timeout=0, write_timeout=5, exclusive=True)
    except serial.SerialException as error:
        raise FaultError(
            "no_port", f"Cannot open {path}: is it plugged in, and not in use? ({error})"
        ) from error
