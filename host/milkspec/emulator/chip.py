"""An emulated Triad board on an I²C bus."""

import errno
from collections.abc import Callable

from numpy.typing import ArrayLike

from milkspec.emulator.behaviour import Faults, Quirks
from milkspec.emulator.converter import Converter
from milkspec.emulator.optics import Optics
from milkspec.emulator.registers import Registers
from milkspec_head.interfaces import Clock

_ADDRESS = 0x49
_STATUS, _WRITE, _READ = 0, 1, 2
_CLOCKS_PER_READ, _CLOCKS_PER_WRITE = 39, 29


class ResetPin:
    """RST, which resets the chip if it is low for more than 100 ms (page 22)."""

    def __init__(self, clock: Clock, reset: Callable[[], None]) -> None:
        self._clock, self._reset = clock, reset
        self.low_since_us: int | None = None

    def off(self) -> None:
        if self.low_since_us is None:
            self.low_since_us = self._clock.now_us()

    def on(self) -> None:
        if self.low_since_us is not None and self._clock.now_us() - self.low_since_us > 100_000:
            self._reset()
        self.low_since_us = None


class EmulatedChip:
    """A `Bus` with an AS7265x on it, which starts with the white standard in its holder.

        clock = VirtualClock()
        chip = EmulatedChip(clock)
        sensor = Triad(I2CChip(chip, clock, chip.reset_pin), clock)
        chip.place([0.7] * 18)

    `seed` picks the noise. `optics=Optics.of_head(n)` picks a head other than the nominal one.
    Each transfer takes its time on `clock`, as it would on a bus of `bus_hz`.
    """

    def __init__(
        self,
        clock: Clock,
        seed: int = 0,
        *,
        optics: Optics | None = None,
        quirks: Quirks | None = None,
        noise: bool = True,
        bus_hz: int = 400_000,
    ) -> None:
        self.clock = clock
        self.quirks = quirks or Quirks()
        self.faults = Faults()
        self.converter = Converter(clock, optics or Optics(), self.quirks, self.faults, seed, noise)
        self.registers = Registers(clock, self.converter, self.quirks, self.faults)
        self.reset_pin = ResetPin(clock, self.brown_out)
        self.transfers = 0
        self._read_us = _CLOCKS_PER_READ * 1_000_000 // bus_hz
        self._write_us = _CLOCKS_PER_WRITE * 1_000_000 // bus_hz
        self._written: int | None = None
        self._taken_at_us = 0
        self._address_to_write: int | None = None
        self._reply = 0
        self._reply_waits = False

    def place(self, reflectance: ArrayLike) -> None:
        """Put in a sample: 18 reflectances in wavelength order, where the white standard is 1."""
        self.converter.place(reflectance)

    def leak(self, counts: ArrayLike) -> None:
        """Let in stray light: counts at gain 64 and integration 49, for all bands or for each."""
        self.converter.leak(counts)

    def brown_out(self) -> None:
        """Restart the chip, as a dip in the power supply or the reset pin does."""
        self.faults.hung = self._reply_waits = False
        self._written = self._address_to_write = None
        self.registers.reboot()

    @property
    def lit(self) -> bool:
        """Whether any LED is on, the blue indicator included."""
        self._take_byte()
        return any(setting & 0x09 for setting in self.registers.leds)

    def is_listening(self) -> bool:
        """Whether traffic that arrives now is noticed."""
        faults, now_us = self.faults, self.clock.now_us()
        if faults.unplugged or self.reset_pin.low_since_us is not None:
            return False
        if self.quirks.hangs_if_rushed and now_us < self.registers.reset_at_us + 1_000_000:
            faults.hung = True
        if faults.failing_transfers:
            faults.failing_transfers -= 1
            return False
        return now_us >= self.registers.awake_at_us

    def read_byte_data(self, address: int, register: int, /) -> int:
        self._transfer(address, self._read_us)
        if register == _STATUS:
            # Real parts set bit 7, which the datasheet does not mention.
            if self.faults.hung:
                return 0x82
            return 0x80 | (self._written is not None) << 1 | self._reply_waits
        if register != _READ:
            return 0
        waited, self._reply_waits = self._reply_waits, False
        return self._reply if waited or self.quirks.idle_reply is None else self.quirks.idle_reply

    def write_byte_data(self, address: int, register: int, value: int, /) -> None:
        self._transfer(address, self._write_us)
        if register == _WRITE:
            self._written = value  # over a byte that the firmware has not taken yet, if any
            self._taken_at_us = self.clock.now_us() + self.quirks.handshake_us
            self._take_byte()

    def _transfer(self, address: int, duration_us: int) -> None:
        self.transfers += 1
        self.clock.sleep_us(duration_us)
        self._take_byte()
        if address != _ADDRESS or not self.is_listening():
            raise OSError(errno.EIO, "No acknowledgement on the I²C bus")

    def _take_byte(self) -> None:
        """The firmware's side of the handshake (pages 24-26)."""
        byte = self._written
        if byte is None or self.faults.hung or self.clock.now_us() < self._taken_at_us:
            return
        self._written = None
        if self._address_to_write is not None:
            address, self._address_to_write = self._address_to_write, None
            self.registers.write(address, byte)
        elif byte & 0x80:
            self._address_to_write = byte & 0x7F
        else:
            self._reply = 0 if byte in self.quirks.reads_as_zero else self.registers.read(byte)
            self._reply_waits = True
