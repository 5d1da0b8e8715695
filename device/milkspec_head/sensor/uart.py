"""The chip on a UART at 115200 baud (AS7265x datasheet v1-04, pages 41-47).

No transcript of a real one is published, so this accepts any spacing, line ending and echo.
"""

from milkspec_head.errors import SensorError
from milkspec_head.sensor.checks import missing_die, old_firmware
from milkspec_head.sensor.exposure import conversion_us
from milkspec_head.sensor.reset import Resetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    from milkspec_head.interfaces import Clock, Pin, SerialLine

    T = TypeVar("T")

_CURRENT_COMMANDS = ("ATLEDC", "ATLEDD", "ATLEDE")
_POLL_US = 500
_REPLY_US = 500_000
_SETTLE_US = 50_000
_LATE_FRAME_US = 5_000
_MAX_REPLY_BYTES = 512


class UartChip:
    """On the Triad, close jumper JP2 and open JP1. Its TX goes to the head's RX."""

    def __init__(self, line: "SerialLine", clock: "Clock", reset_pin: "Pin | None" = None) -> None:
        self._line = line
        self._clock = clock
        self._resetter = Resetter(clock, reset_pin)
        self._in_step = False  # whether the last exchange was finished
        self._gain_code = 0
        self._integration = 0

    def start(self) -> str:
        self._in_step = False
        self._resetter.await_boot(
            lambda: self._ask("AT"), "its jumpers are set for UART (JP2 closed, JP1 open)"
        )
        version = self._values("ATVERSW", int, 3, ".")
        if version[0] < 11:
            raise old_firmware()
        self.light((None, None, None))
        if not self._has_slaves():
            raise missing_die()
        # A frame in progress may make the chip miss the next trigger, so take one and discard it.
        self._integration = self._values("ATINTTIME", int, 1)[0]
        self.convert()
        return ".".join(map(str, version))

    def reset(self) -> None:
        self._resetter.reset(lambda: self._send("\nATSRST\n"))
        self._in_step = False

    def configure(self, gain_code: int, integration: int) -> None:
        self._gain_code, self._integration = gain_code, integration
        self._ask(f"ATGAIN={gain_code}")
        self._ask(f"ATINTTIME={integration}")

    def is_intact(self) -> bool:
        settings = self._values("ATGAIN", int, 1) + self._values("ATINTTIME", int, 1)
        return settings == [self._gain_code, self._integration] and self._has_slaves()

    def light(self, current_codes: "Sequence[int | None]") -> None:
        for die, code in enumerate(current_codes):
            self._ask(f"ATLED{2 * die}=0")
            if code is not None:
                self._ask(f"{_CURRENT_COMMANDS[die]}=0x{code << 4:02X}")
            self._ask(f"ATLED{2 * die + 1}={int(code is not None)}")

    def convert(self) -> list[int]:
        # There is no ready flag to ask for. A stale frame shows, as lit and dark ones alternate.
        self._ask("ATTCSMD=3")
        self._clock.sleep_us(conversion_us(self._integration) + _LATE_FRAME_US)
        return self._values("ATDATA", int, 18)

    def calibrated(self) -> list[float]:
        return self._values("ATCDATA", float, 18)

    def temperatures_c(self) -> list[int]:
        return self._values("ATTEMP", int, 3)

    def _has_slaves(self) -> bool:
        # The current datasheet has dropped this command; without it, twin dies show in a frame.
        return self._exchange("ATPRES") in ("3", None)

    def _values(
        self, command: str, kind: "Callable[[str], T]", count: int, separator: str = ","
    ) -> "list[T]":
        reply = self._ask(command)
        fields = reply.replace(separator, " ").split()
        try:
            # The line has no checksum, and a lost digit leaves a plausible number: so ask twice.
            if len(fields) == count and reply == self._ask(command):
                return [kind(field) for field in fields]
        except ValueError:
            pass
        raise _garbled()

    def _ask(self, command: str) -> str:
        reply = self._exchange(command)
        if reply is None:
            raise _garbled()
        return reply

    def _exchange(self, command: str) -> "str | None":
        """What came before OK, or None if the chip said ERROR."""
        if not self._in_step:
            # End any half-sent command, and any stream of frames that another program began.
            self._resetter.keep_quiet()
            self._send("\nATBURST=0\n")
            self._clock.sleep_us(_SETTLE_US)
        self._in_step = False
        for _ in range(16):  # a line that never falls silent must not hold the head
            if not self._receive():
                break
        self._send(command + "\n")
        reply = self._await_reply()
        self._in_step = True
        return None if reply.endswith("ERROR") else reply[:-2].replace(command, "", 1).strip()

    def _await_reply(self) -> str:
        deadline_us = self._clock.now_us() + _REPLY_US
        reply = ""
        while True:
            late = self._clock.now_us() > deadline_us
            reply += self._receive()
            words = reply.rstrip()
            if words != reply and (words[-2:] == "OK" or words[-5:] == "ERROR"):
                return words
            if len(reply) > _MAX_REPLY_BYTES or (late and words):
                raise _garbled()
            if late:
                raise self._resetter.timeout()
            self._clock.sleep_us(_POLL_US)

    def _send(self, text: str) -> None:
        try:
            self._line.write(text.encode())
        except OSError:
            raise _garbled()

    def _receive(self) -> str:
        try:
            return (self._line.read(_MAX_REPLY_BYTES) or b"").decode()
        except (OSError, UnicodeError):
            raise _garbled()


def _garbled() -> SensorError:
    return SensorError("bus_error", "The sensor's replies are garbled: check its cable and supply.")
