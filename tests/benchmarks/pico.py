"""The time from button to verdict on MicroPython's own Pico W firmware.

The firmware runs in the rp2040js emulator at 125 MHz, with a model of 200 simulated milks. The
emulated sensor is on its I²C bus, at integration 49 with a 1 ms handshake. A press is timed from
the start of a 0.1 s tap until the verdict's light comes on, by when the result is on flash. The
journal starts with 98 results. Flash takes the chip's typical 45 ms a sector and 0.4 ms a page.

A real board will be somewhat slower, as the emulator has no misses in its flash cache and no radio.
The network code is loaded, but joining Wi-Fi and a TLS handshake are not timed.

It needs Node.js and two files. `$MILKSPEC_PICO_UF2` names the RPI_PICO_W firmware, and
`$MILKSPEC_PICO_ROM` names the RP2040's boot ROM as 16 KB of binary.
"""

import ast
import json
import os
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from milkspec.demo.milks import simulated_milks
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.firmware.build import compile_for_board
from milkspec.fleet.firmware.bundler import bundle
from milkspec.fleet.firmware.viper import prefer_viper
from milkspec.fleet.home import Home
from milkspec.fleet.links import CableLink
from milkspec.fleet.remote import RemoteHead
from milkspec_export.packed import pack
from milkspec_head.journal import SEGMENT_RECORDS
from milkspec_head.packed import PackedModel
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB
from milkspec_models.training import train
from tests.benchmarks._rp2040.board import Board, prepare
from tests.heads import Bench

PRESSES = 12  # the journal does more at every tenth result, and at every hundredth
# The emulator has no radio. With this, the firmware loads its network code and is out of range.
NO_RADIO = b"""import gc, sys
class network:
    STA_IF = 0
    class WLAN:
        def __init__(self, *_): pass
        active = disconnect = isconnected = __init__
        def connect(self, *_):
            gc.collect()
            network.heap = gc.mem_alloc(), gc.mem_free()
sys.modules["network"] = network
"""


def run(data):
    files = [os.environ.get(f"MILKSPEC_PICO_{name}") for name in ("UF2", "ROM")]
    if not all(files):
        yield "Skipped: name the files in MILKSPEC_PICO_UF2 and MILKSPEC_PICO_ROM."
        return
    with TemporaryDirectory() as folder:
        prepare(Path(folder), *map(Path, files))
        yield from measure(Path(folder), train(simulated_milks().training))


def measure(folder, model):
    home = Home(folder / "home")
    wifi = {"name": "dairy", "password": ""}
    broker = {"host": "127.0.0.1", "port": 1883, "tls": False}
    settings = enrol_head(home, "pico", "pico", wifi=wifi, broker=broker, time_server=None)
    # A head starts most slowly when its journal's last file is nearly full.
    used = Bench(**settings).set_up()
    for _ in range(SEGMENT_RECORDS - 2):
        used.remote.measure()
    used.settle()
    board = Board(folder, used.holder, settings["pins"]["reset"])
    with board:
        version = install(board, home.head_folder("pico"), used.flash.files)

    with board:
        head = connect(board, settings)
        started_us = board.now_us
        push_model(home, head, model)
        push_s = (board.now_us - started_us) / 1e6

    with board:
        head = connect(board, settings)
        ready_s = board.now_us / 1e6
        times_s, after_retest_s, light = [], [], None
        for _ in range(PRESSES):
            used.holder.place({"kind": "sample"})
            series = after_retest_s if light == RETEST else times_s
            time_s, light = button_to_verdict(board, settings["pins"])
            series.append(time_s)
            board.run(1_000_000)
        head = connect(board, settings)
        started_us = board.now_us
        head.measure()
        command_s = (board.now_us - started_us) / 1e6
        used_bytes, free_bytes = map(int, board.execute("print(*network.heap)").split())
        prediction_s, error = predict(board, model)

    yield f"{version}, with the default model of {len(model.targets)} targets."
    yield ""
    yield "| | Measured |"
    yield "|---|---|"
    yield f"| Power-on to the first answer | {ready_s:.2f} s |"
    yield f"| Button to verdict, median of {len(times_s)} | {median(times_s):.2f} s |"
    yield f"| The first of them, and the slowest | {times_s[0]:.2f} s, {max(times_s):.2f} s |"
    if after_retest_s:
        yield f"| The slowest after a Retest | {max(after_retest_s):.2f} s |"
    yield f"| A prediction | {prediction_s:.2f} s |"
    yield f"| Its largest difference from the host's | {error:.2%} of the RMSE |"
    yield f"| `measure` by cable, to the whole result | {command_s:.2f} s |"
    yield f"| `push` by cable, {len(pack(model)) / 1000:.0f} KB | {push_s:.0f} s |"
    yield f"| Heap in use | {used_bytes:,} of {used_bytes + free_bytes:,} bytes |"


def install(board, firmware, data):
    for path in firmware.iterdir():
        board.copy(path.name, NO_RADIO * (path.name == "main.py") + path.read_bytes())
    board.execute("import os; os.mkdir('data')")
    for name, content in data.items():
        board.copy(f"data/{name}", content)
    return board.execute("import sys; print(sys.version.split('; ')[1].split(' on ')[0], end='')")


def connect(board, settings):
    """Return once the head has answered. The host's own waits are real time, so they are long."""
    board.run(max(0, 500_000 - board.now_us))
    head = RemoteHead(settings, CableLink(board), answer_s=3600, repeat_s=600)
    head.status()
    return head


def button_to_verdict(board, pins):
    """From the start of a tap of 0.1 s, until a light comes on and stays on; and which light."""
    pressed_us = board.now_us
    board.reset_input_buffer()
    board.press(pins["button"])
    board.run_until(lambda: board.has_said(b"pico #"))
    lights = (PASS, RETEST, SEND_TO_LAB)
    lit_us, light = max((board.raised_at_us.get(pins[light], 0), light) for light in lights)
    assert lit_us > pressed_us
    return (lit_us - pressed_us) / 1e6, light


def predict(board, model):
    """The time of a prediction, and the largest difference from the host's values in RMSEs.

    The head's code is still in the heap, and the collector as the head has set it.
    """
    tree = bundle((PackedModel.__module__, PackedModel.__name__))
    prefer_viper(tree)
    board.copy("reader.mpy", compile_for_board(ast.unparse(tree), "reader"))
    board.copy("model", pack(model))
    rows = model.examples[:5]
    code = f"""
import gc, json, reader, time
for row in {rows.tolist()}:
    gc.collect()
    started = time.ticks_us()
    outputs = reader.PackedModel(open("model", "rb")).outputs(row)
    print(json.dumps([time.ticks_diff(time.ticks_us(), started)] + outputs))
"""
    printed = np.array([json.loads(line) for line in board.execute(code).splitlines()])
    errors = np.abs(printed[:, 1:] - model.program.run(rows))[:, :-1]
    rmse = np.repeat([target.rmse for target in model.targets], 3)
    return np.median(printed[:, 0]) / 1e6, (errors / rmse).max()
