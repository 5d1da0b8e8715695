"""The firmware's virtual registers (AS7265x datasheet v1-04, pages 28-39)."""

import struct

from milkspec.emulator.behaviour import ChipDamageError, Faults, Quirks
from milkspec.emulator.converter import Converter
from milkspec.emulator.optics import BAND_OF_CHANNEL, CURRENTS_MA
from milkspec_head.interfaces import Clock

CONFIGURATION, INTEGRATION, TEMPERATURE, LEDS = 0x04, 0x05, 0x06, 0x07
RAW, CALIBRATED, SELECT = 0x08, 0x14, 0x4F
_PERMANENT = (*range(0x48, 0x4C), *range(0x50, 0x56), *range(0x60, 0x64))
_RATED_MA = (120, 65, 30)  # the white, IR and UV LED
_FACTORY_RESET_US = 2_000_000
_SLOTS: list[list[int]] = BAND_OF_CHANNEL.tolist()


class Registers:
    """The registers that both the I²C and the UART interface use."""

    def __init__(self, clock: Clock, converter: Converter, quirks: Quirks, faults: Faults) -> None:
        self._clock, self._converter, self._quirks, self._faults = clock, converter, quirks, faults
        self.leds = [0, 0, 0]
        self.boots = self.factory_resets = 0
        self._load_defaults(keep=())
        # It has had power for a while.
        self.reset_at_us = self.awake_at_us = clock.now_us() - 10_000_000

    def reboot(self, factory: bool = False) -> None:
        self._converter.catch_up()
        self._load_defaults(keep=() if factory else self._quirks.survives_reset)
        self._faults.never_ready, self._faults.lost_dies = False, ()
        self.boots += 1
        self.factory_resets += factory
        self.reset_at_us = self._clock.now_us()
        boot_us = _FACTORY_RESET_US if factory else self._quirks.boot_us
        self.awake_at_us = self.reset_at_us + boot_us

    def _load_defaults(self, keep: tuple[str, ...]) -> None:
        converter = self._converter
        self._selected = self._firmware_part = 0
        self._latched = (-1, b"")
        if "configuration" not in keep:
            self._interrupt_bit, converter.gain_code, converter.mode = 0, 1, 2
        if "integration" not in keep:
            converter.integration = 20
        if "leds" not in keep:
            for die in range(3):
                self.set_leds(die, 0x02)
        converter.restart()

    def read(self, address: int) -> int:
        converter = self._converter
        if RAW <= address < CALIBRATED:
            return self._data_byte(address, RAW, 2)
        if CALIBRATED <= address < CALIBRATED + 24:
            return self._data_byte(address, CALIBRATED, 4)
        if address == CONFIGURATION:
            converter.catch_up()
            settings = self._interrupt_bit | converter.gain_code << 4 | converter.mode << 2
            return self._faults.gain_error << 7 | settings | converter.ready << 1
        if address == LEDS:
            return self.leds[self.answering(self._selected)]
        if address == TEMPERATURE:
            return self.temperature_c(self._selected) & 0xFF
        if address == SELECT:
            return self.slaves_present() << 4 | self._selected
        version = (0, *self._quirks.firmware)[self._firmware_part]
        constants = (0x40, 0x41, version >> 8, version & 0xFF, 0, converter.integration)
        return constants[address] if address < len(constants) else 0

    def write(self, address: int, value: int) -> None:
        if address in _PERMANENT:
            raise ChipDamageError(f"Register {address:#x} holds firmware or factory calibration.")
        if address == CONFIGURATION:
            self._configure(value)
        elif address == INTEGRATION:
            self._converter.catch_up()
            self._converter.integration = value
        elif address == LEDS:
            self.set_leds(self.answering(self._selected), value)
        elif address == SELECT and value < 3:  # real firmware fails on a read-modify-write
            self._selected = value
        elif address in (0x02, 0x03):
            self._firmware_part = value if value <= 3 else 0

    def _configure(self, value: int) -> None:
        if value & 0x81:
            self.reboot(factory=bool(value & 0x01))
            return
        converter = self._converter
        mode = value >> 2 & 3
        converter.set_mode(mode)
        self._interrupt_bit, converter.gain_code = value & 0x40, value >> 4 & 3
        cleared_by = self._quirks.ready_cleared_by
        if cleared_by == "configuration_write":
            converter.ready = bool(value & 0x02)
        elif cleared_by == "trigger" and mode == 3:
            converter.ready = False

    def set_leds(self, die: int, value: int) -> None:
        current_code = value >> 4 & 3 if value & 0x08 else None
        if current_code is not None and CURRENTS_MA[current_code] > _RATED_MA[die]:
            raise ChipDamageError(f"{CURRENTS_MA[current_code]:g} mA burns out LED {die}.")
        self.leds[die] = value & 0x3F
        self._converter.switch_bulb(die, current_code)

    def answering(self, die: int) -> int:
        """The die that answers for this one. The master answers in place of a missing die."""
        return 0 if die in self._faults.lost_dies or die in self._faults.broken_dies else die

    def slaves_present(self) -> int:
        if self._faults.dies_claim_presence:
            return 3
        return (self.answering(1) == 1) | (self.answering(2) == 2) << 1

    def temperature_c(self, die: int) -> int:
        return -128 if die in self._faults.dead_thermometers else self._converter.temperature_c

    def raw(self, die: int, slot: int) -> int:
        converter = self._converter
        converter.catch_up()
        if self._quirks.ready_cleared_by == "data_read":
            converter.ready = False
        return converter.counts[_SLOTS[self.answering(die)][slot]] if converter.counts else 0

    def calibrated(self, die: int, slot: int) -> float:
        count = self.raw(die, slot)
        if self._converter.counts is None:
            return float("nan")
        factor = self._converter.optics.factory_factors[_SLOTS[self.answering(die)][slot]]
        return 2.0**32 if count == 65535 else count * float(factor)

    def _data_byte(self, address: int, base: int, size: int) -> int:
        """Reading a value's first byte freezes the rest of that value (page 23)."""
        slot, offset = divmod(address - base, size)
        if offset == 0 or self._latched[0] != address - offset:
            if base == RAW:
                data = self.raw(self._selected, slot).to_bytes(2)
            else:
                data = struct.pack(">f", self.calibrated(self._selected, slot))
            self._latched = (address - offset, data)
        return self._latched[1][offset]
