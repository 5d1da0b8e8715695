"""How a sensor is connected to this computer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.uart import EmulatedUart
from milkspec_head.interfaces import Clock, Pin, Settings
from milkspec_head.ports.linux import SystemClock, open_bus, open_reset_pin
from milkspec_head.ports.serial_port import open_serial
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.uart import UartChip

Kind = Literal["i2c", "uart"]


@dataclass(frozen=True)
class Wiring:
    kind: Kind
    link: Any  # a Bus or a SerialLine, as `kind` says
    clock: Clock
    reset_pin: Pin | None = None
    simulated: bool = False

    @classmethod
    def of_emulator(cls, chip: EmulatedChip, kind: Kind = "i2c") -> Self:
        link = chip if kind == "i2c" else EmulatedUart(chip)
        return cls(kind, link, chip.clock, chip.reset_pin, simulated=True)

    def chip(self) -> I2CChip | UartChip:
        driver = I2CChip if self.kind == "i2c" else UartChip
        return driver(self.link, self.clock, self.reset_pin)


@dataclass(frozen=True)
class SensorPlace:
    kind: Kind = "i2c"
    device: str = "/dev/i2c-1"
    reset_gpio: int | None = None


def sensor_place(
    head: Settings | None, i2c: str | None, uart: str | None, reset_gpio: int | None
) -> SensorPlace | None:
    """Where the sensor is, by the options or else the head's settings. None if on a board."""
    place = SensorPlace()
    if head and head["board"] == "pi":
        place = SensorPlace(head["sensor"], head["sensor_device"], head["pins"].get("reset"))
    if device := i2c or uart:
        place = replace(place, kind="uart" if uart else "i2c", device=device)
    elif head and head["board"] != "pi":
        return None
    return place if reset_gpio is None else replace(place, reset_gpio=reset_gpio)


@contextmanager
def open_wiring(place: SensorPlace) -> Iterator[Wiring]:
    link = open_bus(place.device) if place.kind == "i2c" else open_serial(place.device)
    try:
        yield Wiring(place.kind, link, SystemClock(), open_reset_pin(place.reset_gpio))
    finally:
        link.close()
