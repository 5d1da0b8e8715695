"""The chip on I²C, with firmware 11 or later (AS7265x datasheet v1-04, pages 23-39).

The bus reaches three registers only. All the others are virtual: their addresses and values
pass through those three a byte at a time, with a handshake and no checksum.
"""

import struct

from milkspec_head.errors import SensorError
from milkspec_head.sensor.checks import missing_die, old_firmware
from milkspec_head.sensor.exposure import conversion_us
from milkspec_head.sensor.reset import Resetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from milkspec_head.interfaces import Bus, Clock, Pin

ADDRESS = 0x49

# Harmless differences from the datasheet. No log of a real chip confirms these points, so they are
# only noted. The frame checks still detect an LED that does not respond.
IDENTITY, VERSION, LED_READ_BACK, INTEGRATION_READ_BACK = range(4)

_STATUS = 0x00
_WRITE = 0x01
_READ = 0x02
_TX_VALID = 0x02
_RX_VALID = 0x01
_WRITE_FLAG = 0x80

_DEVICE_TYPE = 0x00
_HARDWARE_VERSION = 0x01
_FIRMWARE_HIGH = 0x02
_FIRMWARE_LOW = 0x03
_CONFIGURATION = 0x04
_INTEGRATION = 0x05
_TEMPERATURE = 0x06
_LEDS = 0x07
_RAW = 0x08
_CALIBRATED = 0x14
_SELECT = 0x4F

_SOFT_RESET = 0x80
_GAIN_AND_ITS_ERROR = 0xB0
_ONE_SHOT = 0x0C
_DATA_READY = 0x02
_BULB_ON = 0x08
_LED_STATE = 0x39
_LED_ERROR = 0x80
_BOTH_SLAVES = 0x30
_UNLIT_AT_25_MA = 0x10
_SOME_INTEGRATION = 21  # not the default

_POLL_US = 250
_HANDSHAKE_US = 100_000  # a healthy chip takes under 3 ms
_STRAGGLER_US = 10_000
_LATE_FRAME_US = 200_000


class I2CChip:
    """Wire SDA, SCL, 3.3 V and ground, and if possible RST to an output pin."""

    def __init__(self, bus: "Bus", clock: "Clock", reset_pin: "Pin | None" = None) -> None:
        self._bus = bus
        self._clock = clock
        self._resetter = Resetter(clock, reset_pin)
        self._in_step = False  # whether the last exchange was finished
        self._gain_bits = 0
        self._integration = 0
        self._led_bits = 0  # the LED bits that the chip is known to read back
        self.oddities: list[int] = []

    def start(self) -> str:
        self._in_step = False
        self._resetter.await_boot(
            lambda: self._transfer(_STATUS), "its jumpers are set for I²C (JP2 open)"
        )
        self.oddities = []
        # Real logs confirm the slaves' bits, which no other chip and no old firmware has.
        has_slaves = self._has_slaves()
        if (self._read(_DEVICE_TYPE), self._read(_HARDWARE_VERSION)) != (0x40, 0x41):
            if not has_slaves:
                raise SensorError(
                    "wrong_sensor", "The device at address 0x49 is not an AS7265x: connect one."
                )
            self.oddities.append(IDENTITY)
        major = self._firmware_part(1)
        if major == 0 and has_slaves:
            self.oddities.append(VERSION)
        elif major < 11:
            raise old_firmware()
        firmware = f"{major}.{self._firmware_part(2)}.{self._firmware_part(3)}"
        self._try_led_read_back()
        self.light((None, None, None))
        if not has_slaves:
            raise missing_die()
        self._try_integration_read_back()
        # A frame in progress may make the chip miss the next trigger, so take one and discard it.
        self.convert()
        return firmware

    def reset(self) -> None:
        self._resetter.reset(lambda: self._write(_CONFIGURATION, _SOFT_RESET))
        self._in_step = False

    def configure(self, gain_code: int, integration: int) -> None:
        self._gain_bits = gain_code << 4  # goes out with each trigger
        self._integration = integration
        self._write(_INTEGRATION, integration)

    def is_intact(self) -> bool:
        return (
            self._read(_CONFIGURATION) & _GAIN_AND_ITS_ERROR == self._gain_bits
            and (
                INTEGRATION_READ_BACK in self.oddities
                or self._read(_INTEGRATION) == self._integration
            )
            and self._has_slaves()
        )

    def light(self, current_codes: "Sequence[int | None]") -> None:
        refused = False
        for die, code in enumerate(current_codes):
            self._write(_SELECT, die)
            setting = 0 if code is None else code << 4 | _BULB_ON
            # Carry on after a refusal: the other LEDs may be waiting to be switched off.
            refused |= (self._read_back(_LEDS, setting) ^ setting) & self._led_bits != 0
        if refused:
            raise SensorError(
                "led_control", "An LED does not respond: switch the sensor's power off and on."
            )

    def convert(self) -> list[int]:
        # Never write a value that was read back: bit 7 means error when read, reset when written.
        self._write(_CONFIGURATION, self._gain_bits | _ONE_SHOT)
        self._await(_TX_VALID, 0)
        # It is not documented what clears the ready flag, so only the time proves a frame new.
        self._clock.sleep_us(conversion_us(self._integration))
        deadline_us = self._clock.now_us() + _LATE_FRAME_US
        while not self._read(_CONFIGURATION) & _DATA_READY:
            if self._clock.now_us() > deadline_us:
                raise self._resetter.timeout()
            self._clock.sleep_us(_STRAGGLER_US)
        return self._read_dies(_RAW, ">6H")

    def calibrated(self) -> list[float]:
        return self._read_dies(_CALIBRATED, ">6f")

    def temperatures_c(self) -> list[int]:
        return self._read_dies(_TEMPERATURE, "b")

    def _try_led_read_back(self) -> None:
        self._write(_SELECT, 0)
        first, second = self._read_back(_LEDS, _UNLIT_AT_25_MA), self._read_back(_LEDS, 0)
        self._led_bits = 0 if first == second else _LED_STATE | ~second & _LED_ERROR
        if self._led_bits != _LED_STATE | _LED_ERROR:
            self.oddities.append(LED_READ_BACK)

    def _try_integration_read_back(self) -> None:
        before = self._read(_INTEGRATION)
        after = self._read_back(_INTEGRATION, _SOME_INTEGRATION)
        self._integration = max(before, _SOME_INTEGRATION)
        # A chip that repeats its earlier setting has not taken the new one, which is a fault.
        if after != _SOME_INTEGRATION and (after != before or after in (0, 255)):
            self.oddities.append(INTEGRATION_READ_BACK)
            self._integration = 255

    def _read_back(self, register: int, value: int) -> int:
        self._write(register, value)
        return self._read(register)

    def _has_slaves(self) -> bool:
        return self._read(_SELECT) & _BOTH_SLAVES == _BOTH_SLAVES

    def _firmware_part(self, part: int) -> int:
        # The datasheet says that either register will do. SparkFun's library writes both.
        self._write(_FIRMWARE_HIGH, part)
        self._write(_FIRMWARE_LOW, part)
        return self._read(_FIRMWARE_HIGH) << 8 | self._read(_FIRMWARE_LOW)

    def _read_dies(self, register: int, layout: str) -> "list[Any]":
        size = struct.calcsize(layout)
        values: list[Any] = []
        for die in range(3):
            self._write(_SELECT, die)
            data = bytes(self._read(register + offset) for offset in range(size))
            values.extend(struct.unpack(layout, data))
        return values

    def _read(self, register: int) -> int:
        self._begin(register)
        self._await(_RX_VALID, _RX_VALID)
        value = self._transfer(_READ)
        self._in_step = True
        return value

    def _write(self, register: int, value: int) -> None:
        self._begin(register | _WRITE_FLAG)
        self._send(value)
        self._in_step = True

    def _begin(self, address: int) -> None:
        if not self._in_step:
            # The chip may be waiting for the value of a write that was cut short, and would take
            # an address for it, with both reset bits set. Zero is harmless as either.
            self._resetter.keep_quiet()
            self._send(0)
            self._await(_TX_VALID, 0)
            self._clock.sleep_us(_STRAGGLER_US)
        self._in_step = False
        self._send(address)

    def _send(self, byte: int) -> None:
        if self._await(_TX_VALID, 0) & _RX_VALID:
            self._transfer(_READ)  # a leftover reply would be mistaken for the next one
        self._transfer(_WRITE, byte)

    def _await(self, flag: int, wanted: int) -> int:
        # Polls are counted, not timed: a head that was held up must not blame the chip, and
        # reading a board's clock takes as long as a transfer.
        for _ in range(_HANDSHAKE_US // _POLL_US):
            status = self._transfer(_STATUS)
            if status & flag == wanted:
                return status
            self._clock.sleep_us(_POLL_US)
        raise self._resetter.timeout()

    def _transfer(self, register: int, byte: "int | None" = None) -> int:
        try:
            if byte is None:
                return self._bus.read_byte_data(ADDRESS, register)
            self._bus.write_byte_data(ADDRESS, register, byte)
            return byte
        except OSError:
            self._in_step = False
            raise SensorError(
                "bus_error", "The link to the sensor keeps breaking: check its cable and supply."
            )
