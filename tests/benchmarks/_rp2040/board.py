"""A Pico W in rp2040js, with the emulated chip on its I²C bus. Its time passes only in `run`."""

import json
import shutil
import struct
import subprocess
from base64 import b64encode
from pathlib import Path

RP2040JS = "rp2040js@1.4.1"
_FLASH_BYTES, _XIP_BASE = 2 << 20, 0x10000000


def prepare(folder, firmware, boot_rom):
    """Lay out the emulator, and a flash that holds MicroPython's .uf2 file and nothing else."""
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, RP2040JS], check=True)
    shutil.copy(Path(__file__).with_name("board.mjs"), folder)
    shutil.copy(boot_rom, folder / "rom")
    flash, blocks = bytearray(b"\xff" * _FLASH_BYTES), firmware.read_bytes()
    for block in range(0, len(blocks), 512):
        address, size = struct.unpack_from("<2I", blocks, block + 12)
        start = address - _XIP_BASE
        flash[start : start + size] = blocks[block + 32 : block + 32 + size]
    (folder / "flash").write_bytes(flash)


class Board:
    """Entering it switches the power on, and leaving it off. It also serves as its USB port."""

    port = "an emulated Pico W"

    def __init__(self, folder, holder, reset_pin=None):
        self._folder = folder
        self._holder = holder
        self._reset_pin = reset_pin

    def __enter__(self):
        command = ["node", "board.mjs", "rom", "flash"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._node = subprocess.Popen(command, cwd=self._folder, text=True, **pipes)
        self._powered_at_us = self._holder.clock.now_us()
        self._holder.chip.brown_out()
        self._received = b""
        self.now_us = 0
        self.raised_at_us = {}  # when each output pin last went high
        return self

    def __exit__(self, *_):
        self._node.communicate()

    def run(self, duration_us):
        self._order(run_us=duration_us)

    def run_until(self, condition, limit_s=60):
        deadline_us = self.now_us + limit_s * 1_000_000
        while not condition():
            assert self.now_us < deadline_us, f"the board only said {self._received[-2000:]}"
            self.run(5_000)

    def has_said(self, words):
        return words in self._received

    def press(self, pin, held_us=100_000):
        self._order(pin={"number": pin, "high": False}, run_us=held_us)
        self._order(pin={"number": pin, "high": True})

    def execute(self, code):
        """Run code in MicroPython's raw REPL, and return what it prints."""
        self.run(max(0, 500_000 - self.now_us))
        self.write(b"\r\x03")
        self.run(300_000)
        self.write(b"\x01")
        self.run_until(lambda: self._received.endswith(b"to exit\r\n>"))
        self.reset_input_buffer()
        self.write(code.encode() + b"\x04")
        self.run_until(lambda: self._received.endswith(b"\x04>"), limit_s=600)
        printed, error, _ = self._received.decode().removeprefix("OK").split("\x04")
        self.reset_input_buffer()
        assert not error, printed + error
        return printed

    def copy(self, name, content):
        for start in range(0, len(content), 12_000):
            piece = b64encode(content[start : start + 12_000])
            self.execute(
                f"import binascii\nwith open({name!r}, {'ab' if start else 'wb'!r}) as file:\n"
                f"    file.write(binascii.a2b_base64({piece!r}))"
            )

    def write(self, data):
        self._order(usb=list(data))

    def read(self, size):
        if not self._received:
            self.run(5_000)
        data, self._received = self._received[:size], self._received[size:]
        return data

    def reset_input_buffer(self):
        self._received = b""

    def _order(self, **order):
        print(json.dumps(order), file=self._node.stdin, flush=True)
        while True:
            event = json.loads(self._node.stdout.readline())
            self.now_us = event["us"]
            clock = self._holder.clock
            clock.sleep_us(max(0, self._powered_at_us + self.now_us - clock.now_us()))
            match event:
                case {"event": "done"}:
                    return
                case {"event": "usb", "bytes": data}:
                    self._received += bytes(data)
                case {"event": "i2c", "address": address, "written": written}:
                    self._transfer(address, written)
                case {"event": "pin", "number": self._reset_pin, "high": high}:
                    pin = self._holder.chip.reset_pin
                    (pin.on if high else pin.off)()
                case {"event": "pin", "number": number, "high": True}:
                    self.raised_at_us[number] = self.now_us

    def _transfer(self, address, written):
        chip, clock = self._holder.chip, self._holder.clock
        started_us = clock.now_us()
        try:
            transfer = chip.read_byte_data if len(written) == 1 else chip.write_byte_data
            value = transfer(address, *written) or 0
        except OSError:
            value = None
        answer = {"value": value, "took_us": clock.now_us() - started_us}
        print(json.dumps(answer), file=self._node.stdin, flush=True)
