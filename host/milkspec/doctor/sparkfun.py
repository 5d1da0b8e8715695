"""SparkFun's own package on our bus: a second opinion that shares no code with our driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import qwiic_as7265x

from milkspec_head.interfaces import Bus, Clock

# Datasheet v1-04, page 13. Not taken from the driver's table, which this is here to check.
_LETTERS_BY_WAVELENGTH = "abcdefghrisjtuvwkl"


@contextmanager
def sparkfun_driver(bus: Bus, clock: Clock) -> Iterator[Any]:
    """SparkFun's unmodified `QwiicAS7265x`, made to sleep on `clock`."""

    def is_connected(address: int) -> bool:
        try:
            bus.read_byte_data(address, 0)
        except OSError:
            return False
        return True

    adapter = SimpleNamespace(
        isDeviceConnected=is_connected, read_byte=bus.read_byte_data, write_byte=bus.write_byte_data
    )
    real_time = qwiic_as7265x.time
    qwiic_as7265x.time = SimpleNamespace(sleep=lambda seconds: clock.sleep_us(round(seconds * 1e6)))
    try:
        yield qwiic_as7265x.QwiicAS7265x(i2c_driver=adapter)
    finally:
        qwiic_as7265x.time = real_time


def read_frame(driver: Any, calibrated: bool = False) -> list[float]:
    """The frame that the chip holds, in wavelength order."""
    prefix = "get_calibrated_" if calibrated else "get_"
    return [getattr(driver, prefix + letter)() for letter in _LETTERS_BY_WAVELENGTH]
