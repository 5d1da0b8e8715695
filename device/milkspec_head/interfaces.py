"""What a port passes to the head. For type checking only: never imported on a board."""

from collections.abc import Iterable
from typing import IO, Any, Literal, NotRequired, Protocol, TypedDict

# By target: its `resolution`, and `min`, `max` or both.
TargetLimits = dict[str, dict[str, float]]


class Limits(TypedDict):
    """limits.toml, as a head keeps it."""

    id: str
    targets: TargetLimits
    kinds: NotRequired[dict[str, TargetLimits]]
    """For each kind of milk, the targets in which it differs."""
    milk: NotRequired[str]
    """The kind to assume."""


class Settings(TypedDict):
    """What `milkspec enrol` writes for a head."""

    head: str
    board: Literal["pi", "pico", "esp32"]
    key: str
    broker: dict[str, Any]
    sensor: Literal["i2c", "uart"]
    pins: dict[str, int]
    exposure: dict[str, float] | None
    """None lets the head choose."""
    holder: str
    limits: Limits
    """Until the head is sent others."""
    enrolled_unix_s: int
    max_message_bytes: int
    window: int
    """How many results may be unacknowledged."""
    journal_records: int
    # Only a Pi has these.
    sensor_device: NotRequired[str]
    scanner: NotRequired[str | None]
    cable: NotRequired[str | None]
    # Only a board has these.
    wifi: NotRequired[Any]
    time_server: NotRequired[str | None]
    scanner_uart: NotRequired[int]


class Bus(Protocol):
    """An I²C bus, with smbus2's method names. A transfer that fails raises OSError."""

    def read_byte_data(self, address: int, register: int, /) -> int: ...

    def write_byte_data(self, address: int, register: int, value: int, /) -> None: ...


class SerialLine(Protocol):
    """A UART or USB cable. `read` returns at once with what has arrived, if anything."""

    def read(self, size: int, /) -> bytes | None: ...

    def write(self, data: bytes, /) -> int | None: ...


class Pin(Protocol):
    """An output pin."""

    def on(self) -> None: ...

    def off(self) -> None: ...


class PushButton(Protocol):
    is_double: bool
    """Whether the last press closely followed the one before."""

    def take_press(self) -> int:
        """For how many milliseconds the last press was held, once; 0 if there has been none."""


class Clock(Protocol):
    """Time in whole numbers, since a board's floats have only seven digits."""

    def now_us(self) -> int:
        """Microseconds since some moment; never goes back or wraps."""

    def sleep_us(self, duration_us: int, /) -> None: ...

    def utc(self) -> str | None:
        """Such as `2027-01-02T05:30:00Z`, or None while the date is not known to be right."""


class WallClock(Clock, Protocol):
    def set_utc(self, unix_s: int, /) -> None:
        """Set the time from a host. Ignored once a time server has set the clock."""

    def is_synchronised(self) -> bool:
        """Whether it has its time from a time server."""


class Storage(Protocol):
    """A flat folder. A change is on flash when its call returns; a failure raises OSError."""

    def names(self) -> list[str]: ...

    def size(self, name: str, /) -> int:
        """Zero if there is no such file."""

    def reader(self, name: str, /) -> IO[bytes]: ...

    def append(self, name: str, data: bytes, /) -> None:
        """A power cut may leave any first part of `data`."""

    def replace(self, name: str, data: bytes, /) -> None:
        """A power cut leaves the old content or the new, whole."""

    def remove(self, name: str, /) -> None: ...

    def free_bytes(self) -> int: ...

    def import_module(self, name: str, /) -> Any:
        """Run a compiled file, which MicroPython can do only by importing it."""


class Transport(Protocol):
    """The way to the host. Topics are relative to `milkspec/<head>/`. No call waits long."""

    session: int
    """Zero while there is no connection, and a new number for each connection."""

    def receive(self) -> Iterable[tuple[str, bytes, bool]]:
        """Keep the connection alive; yield topic, payload and retain flag of what has arrived."""

    def ready(self) -> bool:
        """Whether all that was published has been acknowledged, on a live connection."""

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Send at QoS 1. It is lost if the connection ends before `ready` is true again."""

    def close(self) -> None: ...


class Sensor(Protocol):
    """The sensor as the head uses it, whichever bus it is on. A fault raises SensorError."""

    def wake(self) -> None:
        """Switch off any LED that a crash left on, and start the chip before the first sample.

        A fault is left for the first measurement to report.
        """

    def measure(self, exposure: dict[str, Any]) -> dict[str, Any]:
        """One dark and three lit frames, starting or recovering the chip first if need be.

        `exposure` has `gain`, `integration`, `white_ma`, `ir_ma` and `uv_ma`. The answer has
        `dark` (18 counts in wavelength order), `lit` (three such lists), `exposure`,
        `chip_temperature_c` and `firmware`.
        """

    def choose_exposure(self) -> dict[str, Any]:
        """The exposure that fills the range on the white standard, which is in the holder."""

    def factory_factors(self) -> list[float]:
        """What the chip multiplies each band's count by to give its calibrated value."""

    def close(self) -> None:
        """Switch every LED off."""
