"""A board's firmware on MicroPython's Unix port, wired to an emulated chip in this process."""

import inspect
import json
import os
import shutil
import socket
import struct
import subprocess
import threading
from contextlib import suppress
from typing import Any, Self

from milkspec.emulated_head import wires
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.programs import find_program
from milkspec.fleet.firmware.build import compile_for_board
from milkspec.fleet.home import Home, save_private
from milkspec_head import settings as head_settings
from milkspec_head.errors import MilkspecError

HEAP_KB = 160  # about what a Pico W has left with Wi-Fi up


class MicroPythonHead:
    """Entering it installs the enrolled folder and powers the board; leaving cuts the power.

    `usb` is a descriptor to use as the board's USB port.
    """

    def __init__(self, home: Home, name: str, holder: Holder, usb: int | None = None) -> None:
        self._home = home
        self._name = name
        self._holder = holder
        self._usb = usb
        self._settings = home.settings_of(name)
        if self._settings["board"] == "pi":
            raise MilkspecError(f"{name} is a Pi: enrol a pico or an esp32 to use MicroPython.")
        if self._settings["sensor"] != "i2c":
            raise MilkspecError(
                f"An emulated board reads its sensor over I²C, and {name} does not."
            )
        self.flash = home.private_folder("emulated", name)
        self.log = self.flash / "console.log"
        self.pins: dict[int, int] = {}
        self.heap_bytes: list[int] = []  # in use at the start of each measurement

    def __enter__(self) -> Self:
        shutil.copytree(self._home.head_folder(self._name), self.flash, dirs_exist_ok=True)
        # An emulated board asks nobody on the internet for the time.
        settings = self._settings | {"time_server": None}
        save_private(self.flash / head_settings.NAME, settings)
        ours, theirs = socket.socketpair()
        (self.flash / "wires.mpy").write_bytes(compile_for_board(inspect.getsource(wires), "wires"))
        script = f"import wires; wires.main({theirs.fileno()})"
        command = [find_program("micropython"), "-X", f"heapsize={HEAP_KB}k"]
        with theirs, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*map(str, command), "-c", script],
                cwd=self.flash,
                env=os.environ | {"MICROPYPATH": ":.frozen"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL if self._usb is None else self._usb,
                stdout=log if self._usb is None else self._usb,
                stderr=log,
            )
        self._wiring = threading.Thread(target=self._serve, args=[ours], daemon=True)
        self._wiring.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.process.kill()
        self.process.wait()
        self._wiring.join()

    def _serve(self, wire: socket.socket) -> None:
        size = struct.calcsize(wires.REQUEST)
        with wire, suppress(ConnectionError):
            while len(request := wire.recv(size, socket.MSG_WAITALL)) == size:
                signal, first, second, slept_us = struct.unpack(wires.REQUEST, request)
                self._holder.clock.sleep_us(slept_us)
                if signal == wires.PLACE:
                    self._holder.place(json.loads(wire.recv(first, socket.MSG_WAITALL)))
                try:
                    value = self._answer(signal, first, second)
                except OSError:
                    value = wires.NO_ACKNOWLEDGEMENT
                wire.sendall(struct.pack(wires.ANSWER, value, self._holder.clock.now_us()))

    def _answer(self, signal: int, first: int, second: int) -> int:
        chip = self._holder.chip
        if signal == wires.I2C_READ:
            return chip.read_byte_data(first >> 8, first & 0xFF)
        if signal == wires.PIN_READ:
            return self.pins.get(first, 1)
        if signal == wires.I2C_WRITE:
            chip.write_byte_data(first >> 8, first & 0xFF, second)
        elif signal == wires.PIN_WRITE:
            self.pins[first] = second
            if first == self._settings["pins"].get("reset"):
                (chip.reset_pin.on if second else chip.reset_pin.off)()
        elif signal == wires.PLACE:
            self.heap_bytes.append(second)
        return 0
