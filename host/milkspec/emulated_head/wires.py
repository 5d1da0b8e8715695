"""Runs on MicroPython's Unix port: replaces `machine` and `network`, then starts the firmware.

Pins and I²C go over a socket to the emulated chip, so the chip uses none of the board's heap.
"""

import gc
import json
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

I2C_READ, I2C_WRITE, PIN_READ, PIN_WRITE, PLACE = range(5)
REQUEST = "<BHII"  # signal, two arguments, and how long the driver has slept since the last one
ANSWER = "<hq"  # a value, and the chip's time
NO_ACKNOWLEDGEMENT = -1


class Wire:
    """Also the driver's clock, which is the chip's virtual one."""

    stream: "IO[bytes]"
    _chip_us: int = 0
    _slept_us: int = 0

    def signal(self, signal: int, first: int, second: int = 0, body: bytes = b"") -> int:
        self.stream.write(struct.pack(REQUEST, signal, first, second, self._slept_us) + body)
        answer = self.stream.read(10)
        if not answer:
            sys.exit()  # the host has gone
        numbers: tuple[int, int] = struct.unpack(ANSWER, answer)
        value, self._chip_us = numbers
        self._slept_us = 0
        if value == NO_ACKNOWLEDGEMENT:
            raise OSError(5)
        return value

    def now_us(self) -> int:
        return self._chip_us + self._slept_us

    def sleep_us(self, duration_us: int) -> None:
        self._slept_us += duration_us

    def utc(self) -> None:
        return None


wire = Wire()


class Machine:
    class Pin:
        IN, OUT, PULL_UP = range(3)

        def __init__(self, number: int, *_: int, value: int = 1) -> None:
            self._number, self._level = number, -1
            self._drive(value)

        def value(self) -> int:
            return wire.signal(PIN_READ, self._number)

        def irq(self, *_: "Any", **__: "Any") -> None:
            pass  # a process has no interrupts, and the firmware looks at the pin as well

        def on(self) -> None:
            self._drive(1)

        def off(self) -> None:
            self._drive(0)

        def _drive(self, level: int) -> None:
            if level != self._level:
                self._level = level
                wire.signal(PIN_WRITE, self._number, level)

    class I2C:
        def __init__(self, *_: int, **__: "Any") -> None:
            pass

        def readfrom_mem_into(self, address: int, register: int, byte: bytearray) -> None:
            byte[0] = wire.signal(I2C_READ, address << 8 | register)

        def writeto_mem(self, address: int, register: int, byte: bytearray) -> None:
            wire.signal(I2C_WRITE, address << 8 | register, byte[0])

    class Inert:
        """What a process has no use for: its clock is set, and it has no scanner."""

        def __init__(self, *_: int, **__: "Any") -> None:
            pass

        def feed(self, *_: "Any") -> None:
            pass

        datetime = read = feed

    WDT = Timer = RTC = UART = Inert


class Network:
    STA_IF = 0

    class WLAN(Machine.Inert):
        def active(self, _: bool) -> None:
            pass

        def isconnected(self) -> bool:
            return True


def place(sample: "dict[str, Any]") -> None:
    body = json.dumps(sample).encode()
    gc.collect()
    wire.signal(PLACE, len(body), gc.mem_alloc(), body)  # type: ignore[attr-defined]


def main(descriptor: int) -> None:
    modules: dict[str, Any] = sys.modules
    modules["machine"], modules["network"] = Machine, Network
    wire.stream = open(descriptor, "r+b")  # noqa: SIM115

    import firmware

    firmware.is_ip = lambda host: True  # the system resolves names here
    firmware.run(".", wire, place)
