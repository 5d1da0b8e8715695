"""Restarting the chip, and leaving it alone while it boots."""

from milkspec_head.errors import SensorError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from milkspec_head.interfaces import Clock, Pin

_PULSE_US = 120_000  # the datasheet's page 22 asks for more than 100 ms
_QUIET_US = 1_000_000  # a chip that is addressed sooner can hang
_BOOT_US = 3_500_000  # on top of the quiet time; the slowest boot reported took 4 s
_RETRY_US = 250_000


class Resetter:
    """Uses the reset pin if it is wired, since only that cures a chip that has hung."""

    def __init__(self, clock: "Clock", pin: "Pin | None") -> None:
        self._clock = clock
        self._pin = pin
        if pin is not None:
            pin.on()
        # The chip may have got its power at the same moment as the head.
        self._quiet_until_us = clock.now_us() + _QUIET_US

    def reset(self, ask_chip: "Callable[[], object]") -> None:
        if self._pin is not None:
            self._pin.off()
            try:
                self._clock.sleep_us(_PULSE_US)
            finally:
                self._pin.on()
        else:
            try:
                ask_chip()
            except SensorError:
                pass  # the next start reports what is wrong
        self._quiet_until_us = self._clock.now_us() + _QUIET_US

    def keep_quiet(self) -> None:
        left_us = self._quiet_until_us - self._clock.now_us()
        if left_us > 0:
            self._clock.sleep_us(left_us)

    def await_boot(self, greet: "Callable[[], object]", jumpers: str) -> None:
        self.keep_quiet()
        deadline_us = self._clock.now_us() + _BOOT_US
        while self._clock.now_us() < deadline_us:
            try:
                greet()
                return
            except SensorError:
                self._clock.sleep_us(_RETRY_US)
        raise SensorError(
            "no_sensor",
            f"The sensor does not answer: check its cable, its 3.3 V supply and that {jumpers}; "
            "a blue LED that keeps blinking means that it cannot read its firmware.",
        )

    def timeout(self) -> SensorError:
        cure = "check its supply" if self._pin is not None else "wire its RST pin to the head"
        return SensorError(
            "timeout",
            "The sensor stopped answering: switch the power off and on. If it happens again, "
            f"{cure}.",
        )
