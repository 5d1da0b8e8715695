"""The port for MicroPython boards: a Pico W or an ESP32."""

import gc
import select
import sys
import time

import machine

from milkspec_head.analyser import Analyser
from milkspec_head.head import Head
from milkspec_head.panel import Panel
from milkspec_head.ports.button import Button
from milkspec_head.ports.cable import CableTransport
from milkspec_head.ports.calendar import EPOCH_UNIX_S, Calendar
from milkspec_head.ports.folder import Folder
from milkspec_head.ports.mqtt import MqttTransport
from milkspec_head.ports.wifi import Wifi
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.triad import Triad
from milkspec_head.sensor.uart import UartChip
from milkspec_head.settings import load_settings
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Clock, Sensor, Settings, Transport

_IDLE_US = 5_000
_WATCHDOG_MS = 8_000  # an RP2040 allows no more
_MAX_JOB_S = 120  # checking a large model can outlast the watchdog, so a timer feeds it
# A watchdog cannot be stopped, and would reset the board under mpremote. The delay leaves time to
# connect.
_WATCHDOG_AFTER_US = 30_000_000

_TLS_BYTES = 20_000
_SPARE_US = 100_000  # a wait that is long enough to hide a collection

# For the functions that only MicroPython has.
_ticks: "Any" = time
_micro_gc: "Any" = gc


class BoardClock:
    """Adds up the ticks, which wrap every 18 minutes. Each sleep also keeps the watchdog fed."""

    def __init__(self, enrolled_unix_s: int) -> None:
        self._tick = _ticks.ticks_us()
        self._now_us: int = 0
        self._calendar = Calendar()
        self._enrolled_unix_s = enrolled_unix_s
        self._is_synchronised = False
        self._watchdog: Any = None
        self._busy_s = 0
        # TLS needs some date to check a certificate against. Results never get this one.
        if int(time.time()) + EPOCH_UNIX_S < enrolled_unix_s:
            _set_rtc(enrolled_unix_s)

    def now_us(self) -> int:
        tick = _ticks.ticks_us()
        self._now_us += int(_ticks.ticks_diff(tick, self._tick))
        self._tick = tick
        return self._now_us

    def sleep_us(self, duration_us: int) -> None:
        if self._watchdog is None and self.now_us() > _WATCHDOG_AFTER_US:
            self._watchdog = machine.WDT(timeout=_WATCHDOG_MS)
            number = 0 if sys.platform == "esp32" else -1  # an RP2040 has virtual timers only
            self._timer = machine.Timer(number, period=1000, callback=self._feed)
        self._busy_s = 0
        if duration_us >= _SPARE_US:
            end_us = self.now_us() + duration_us
            gc.collect()
            # An ESP32 spins in `sleep_us`, and lets its other tasks run only in `sleep_ms`.
            _ticks.sleep_ms(max(0, end_us - self.now_us()) // 1000)
            duration_us = max(0, end_us - self.now_us())
        _ticks.sleep_us(duration_us)

    def _feed(self, _: object) -> None:
        self._busy_s += 1  # this may run in an interrupt, so it allocates nothing
        if self._busy_s < _MAX_JOB_S:
            self._watchdog.feed()

    def utc(self) -> "str | None":
        return self._calendar.utc(self.now_us())

    def set_utc(self, unix_s: int, from_time_server: bool = False) -> None:
        if from_time_server or not self._is_synchronised:
            self._calendar.set(unix_s, self.now_us())
            self._is_synchronised = from_time_server
            # With a date before its certificates, TLS would refuse the host that could correct it.
            _set_rtc(max(unix_s, self._enrolled_unix_s))

    def is_synchronised(self) -> bool:
        return self._is_synchronised


def _set_rtc(unix_s: int) -> None:
    year, month, day, hour, minute, second, weekday = time.gmtime(unix_s - EPOCH_UNIX_S)[:7]
    machine.RTC().datetime((year, month, day, weekday, hour, minute, second, 0))


class _I2CBus:
    def __init__(self, pins: "dict[str, int]") -> None:
        scl, sda = machine.Pin(pins["scl"]), machine.Pin(pins["sda"])
        self._i2c = machine.I2C(0, scl=scl, sda=sda, freq=400_000)
        self._byte = bytearray(1)

    def read_byte_data(self, address: int, register: int) -> int:
        self._i2c.readfrom_mem_into(address, register, self._byte)
        return self._byte[0]

    def write_byte_data(self, address: int, register: int, value: int) -> None:
        self._byte[0] = value
        self._i2c.writeto_mem(address, register, self._byte)


class _UsbLine:
    """The port that the REPL is on."""

    def __init__(self) -> None:
        self._poller: Any = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)

    def read(self, size: int) -> bytes:
        """Byte by byte, since the console cannot say how many are waiting."""
        data, byte, poll = bytearray(), bytearray(1), self._poller.ipoll
        read_into = sys.stdin.buffer.readinto  # type: ignore[union-attr]
        for _ in range(size):
            event = next(poll(0), None)
            if not (event and event[1] & select.POLLIN and read_into(byte)):
                break
            data.extend(byte)
        return bytes(data)

    def write(self, data: bytes) -> int:
        return sys.stdout.buffer.write(data)


def _open_sensor(settings: "Settings", clock: "Clock") -> "Sensor":
    pins = settings["pins"]
    reset_pin = machine.Pin(pins["reset"], machine.Pin.OUT, value=1) if "reset" in pins else None
    if settings["sensor"] == "uart":
        # The two I²C pins serve as UART 1, with their wires swapped at the sensor.
        tx, rx = machine.Pin(pins["sda"]), machine.Pin(pins["scl"])
        uart = machine.UART(1, 115_200, tx=tx, rx=rx, rxbuf=512)
        return Triad(UartChip(uart, clock, reset_pin), clock)
    return Triad(I2CChip(_I2CBus(pins), clock, reset_pin), clock)


def _open_button(number: int) -> Button:
    pin = machine.Pin(number, machine.Pin.IN, machine.Pin.PULL_UP)
    is_esp32 = sys.platform == "esp32"  # which has no hard interrupts
    button = Button(lambda: not pin.value(), _ticks.ticks_ms, late_edges=is_esp32)
    if is_esp32:
        pin.irq(button.on_edge)
    else:
        pin.irq(button.on_edge, hard=True)
    return button


def _open_panel(settings: "Settings", clock: "Clock") -> Panel:
    pins, pin = settings["pins"], machine.Pin
    lights = {v: pin(pins[v], pin.OUT, value=0) for v in (PASS, RETEST, SEND_TO_LAB) if v in pins}
    button = _open_button(pins["button"]) if "button" in pins else None
    scanner = None
    if "scanner" in pins:
        scanner = machine.UART(settings["scanner_uart"], 9600, rx=pin(pins["scanner"]))
    return Panel(clock, print, scanner, button, lights)


def _collect_garbage() -> None:
    """Collect garbage now, and again whenever half of the spare heap has been used.

    The collector does not compact. Objects made among garbage fragment the heap, and TLS then finds
    no large enough buffer. But each collection takes over 10 ms on an RP2040.
    """
    gc.collect()
    _micro_gc.threshold(max(4_000, (_micro_gc.mem_free() - _TLS_BYTES) // 2))


def run(
    root: str = "",
    sensor_clock: "Clock | None" = None,
    place: "Callable[[dict[str, Any]], None] | None" = None,
) -> None:
    """Run the head that is installed in `root`. The other arguments are for an emulated sensor."""
    _collect_garbage()
    settings = load_settings(Folder(root))
    clock = BoardClock(settings["enrolled_unix_s"])
    sensor = _open_sensor(settings, sensor_clock or clock)
    panel = _open_panel(settings, clock)  # early, so that it keeps a press made during the start
    transports: list[Transport] = [CableTransport(_UsbLine(), clock, settings["max_message_bytes"])]
    wifi = None
    if settings["wifi"]:
        wifi = Wifi(settings, clock)
        transports.append(MqttTransport(settings, clock, wifi.locate_broker))
    analyser = Analyser(settings, sensor, clock, Folder(root + "/data").create(), place)
    head = Head(settings, analyser, clock, transports, panel)
    try:
        sensor.wake()  # last, since the chip must be left alone for its first second anyway
        _collect_garbage()
        while True:
            if wifi:
                wifi.poll()
            if head.step():
                _collect_garbage()
                clock.sleep_us(0)
            else:
                clock.sleep_us(_IDLE_US)
    finally:
        sensor.close()


def main() -> None:
    """Run the head. After an unexpected error, print it and restart the board."""
    try:
        run()
    except Exception as error:  # noqa: BLE001
        print("The head stopped:", repr(error))
        time.sleep(5)
        machine.reset()
