"""The port for a Raspberry Pi: `python3 -m milkspec_head.ports.linux FOLDER`."""

import fcntl
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import serial
from smbus2 import SMBus

from milkspec_head.analyser import Analyser
from milkspec_head.errors import FaultError, MilkspecError, SensorError
from milkspec_head.head import Head
from milkspec_head.interfaces import Clock, Pin, Sensor, SerialLine, Settings, Transport
from milkspec_head.panel import Panel
from milkspec_head.ports.button import Button
from milkspec_head.ports.cable import CableTransport
from milkspec_head.ports.calendar import Calendar, format_utc
from milkspec_head.ports.folder import Folder
from milkspec_head.ports.paho_transport import PahoTransport
from milkspec_head.ports.serial_port import open_serial
from milkspec_head.ports.signals import stop_on_signal
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.triad import Triad
from milkspec_head.sensor.uart import UartChip
from milkspec_head.settings import load_settings
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB

_IDLE_S = 0.02
# A Pi boots with the last date it saw, which looks valid. systemd marks when it is correct.
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class SystemClock:
    def __init__(self) -> None:
        self._calendar = Calendar()

    def now_us(self) -> int:
        return time.monotonic_ns() // 1000

    def sleep_us(self, duration_us: int) -> None:
        time.sleep(duration_us / 1e6)

    def utc(self) -> str | None:
        if self.is_synchronised():
            return format_utc(int(time.time()))
        return self._calendar.utc(self.now_us())

    def set_utc(self, unix_s: int) -> None:
        self._calendar.set(unix_s, self.now_us())

    def is_synchronised(self) -> bool:
        return _SYNCHRONISED.exists()


class _Terminal:
    """Standard input as a line that never waits. USB scanners type there."""

    def read(self, size: int) -> bytes | None:
        if os.isatty(0) and not _is_in_foreground():
            return None  # reading would make the shell suspend a head that was started with `&`
        return os.read(0, size) if select.select([0], [], [], 0)[0] else None

    def write(self, data: bytes) -> int:
        return sys.stdout.buffer.write(data)


class ReconnectingSerial:
    """A serial port that may be unplugged and plugged in again while the head keeps measuring."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._port: serial.Serial | None = None
        self._is_reported = False

    def read(self, size: int) -> bytes | None:
        try:
            self._port = self._port or open_serial(self._path)
            self._is_reported = False
            return self._port.read(size)
        except (FaultError, OSError) as error:
            if not self._is_reported:
                print(error, file=sys.stderr)
            self._is_reported = True
            self.close()
            return None

    def write(self, data: bytes) -> int | None:
        return self._port.write(data) if self._port else None

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # not this session's terminal, so there is no job control
        return True


def open_bus(path: str) -> SMBus:
    """An I²C bus for this process alone: two handshakes at once would corrupt each other."""
    try:
        bus = SMBus(path)
    except OSError as error:
        raise SensorError(
            "no_bus", f"Cannot open {path} ({error.strerror}): enable I²C with raspi-config."
        ) from error
    _lock(bus.fd, f"Another program is using {path}: stop the head's service first.")
    return bus


def open_reset_pin(number: int | None) -> Pin | None:
    pin: Pin | None = None if number is None else _gpio().OutputDevice(number, initial_value=True)
    return pin


def open_sensor(settings: Settings, clock: Clock) -> Sensor:
    reset = partial(open_reset_pin, settings["pins"].get("reset"))
    if settings["sensor"] == "uart":
        return Triad(UartChip(open_serial(settings["sensor_device"]), clock, reset()), clock)
    return Triad(I2CChip(open_bus(settings["sensor_device"]), clock, reset()), clock)


def _gpio() -> Any:
    try:
        import gpiozero
    except ImportError as error:
        raise FaultError("no_gpio", "The head's pins need gpiozero: install it.") from error
    return gpiozero


def _open_button(number: int) -> Button:
    pin = _gpio().Button(number)
    button = Button(lambda: bool(pin.is_pressed), lambda: time.monotonic_ns() // 1_000_000)
    pin.when_pressed = pin.when_released = button.on_edge
    return button


def _open_panel(settings: Settings, clock: Clock) -> Panel:
    pins = settings["pins"]
    lights = {v: _gpio().LED(pins[v]) for v in (PASS, RETEST, SEND_TO_LAB) if v in pins}
    button = _open_button(pins["button"]) if "button" in pins else None
    keyboard: SerialLine = (
        ReconnectingSerial(settings["scanner"]) if settings["scanner"] else _Terminal()
    )
    return Panel(clock, partial(print, flush=True), keyboard, button, lights)


def _lock(descriptor: Any, refusal: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise FaultError("in_use", refusal) from error


def run(
    settings: Settings,
    data: Path,
    stop: threading.Event,
    *,
    emulated: tuple[Sensor, Callable[[dict[str, Any]], None]] | None = None,
    attended: bool = True,
) -> None:
    """Run a head that keeps its journal, models and reference in `data`, until `stop` is set."""
    clock, wake = SystemClock(), threading.Event()
    with ExitStack() as stack:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(data, os.O_RDONLY)  # the folder itself, as the card may be read-only
        stack.callback(os.close, lock)
        _lock(lock, f"The head {settings['head']} is running already.")
        sensor, place = emulated or (open_sensor(settings, clock), None)
        sensor.wake()
        stack.callback(sensor.close)
        analyser = Analyser(settings, sensor, clock, Folder(str(data)), place)
        if emulated:
            with suppress(OSError):  # the head reports its storage by itself
                analyser.read_white()  # nobody is there to put the standard in
        network = stack.enter_context(closing(PahoTransport(settings, wake)))
        transports: list[Transport] = [network]
        if settings["cable"]:
            line = stack.enter_context(closing(ReconnectingSerial(settings["cable"])))
            transports.append(CableTransport(line, clock, settings["max_message_bytes"]))
        panel = _open_panel(settings, clock) if attended else None
        head = Head(settings, analyser, clock, transports, panel)
        reported = None
        while not stop.is_set():
            wake.clear()
            problem = network.problem
            if problem != reported and attended:
                news = f"No broker: {problem}. Results wait here." if problem else "On the broker."
                print(news, file=sys.stderr)
            reported = problem
            if not head.step():
                wake.wait(_IDLE_S)


if __name__ == "__main__":
    try:
        run(load_settings(Folder(sys.argv[1])), Path(sys.argv[1], "data"), stop_on_signal())
    except MilkspecError as error:
        sys.exit(str(error))
