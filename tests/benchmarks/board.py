"""The memory and flash that a board's firmware needs.

The whole firmware runs on MicroPython's 64-bit Unix port, through a push of the default six-target
model and 1,000 measurements of simulated milk. The heap includes the stand-in for `machine`, but
not the TLS buffers, which the Unix port keeps outside it. A real board's objects are smaller.
"""

from dataclasses import asdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from milkspec.connection import Broker, Connection
from milkspec.demo.milks import simulated_milks
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_micropython import HEAP_KB, MicroPythonHead
from milkspec.emulator.behaviour import Quirks
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.remote import reach
from milkspec_models.training import train
from tests.support import Mosquitto

MEASUREMENTS = 1000


def run(data):
    model = train(simulated_milks().training)
    with TemporaryDirectory() as folder, Mosquitto(folder) as mosquitto:
        home, broker = Home(Path(folder)), Broker.from_url(mosquitto.url)
        enrol_head(home, "pico", "pico", broker=asdict(broker), wifi={"name": "w", "password": ""})
        # An instant handshake only spares the socket some polls; the heap is the same.
        holder = Holder(quirks=Quirks(handshake_us=0))
        with (
            MicroPythonHead(home, "pico", holder) as board,
            Connection(broker) as connection,
            reach(home, connection, "pico") as head,
        ):
            head.read_white()
            push_model(home, head, model)
            for number in range(MEASUREMENTS):
                last = head.measure(supplier=f"F{number * 37 % 400:04}", litres=5 + number % 30 / 2)
            push_model(home, head, model)
        heap = board.heap_bytes
        journal = sum(path.stat().st_size for path in board.flash.glob("data/*.journal"))
        [packed] = [p.stat().st_size for p in board.flash.glob("data/*.packed")]
        firmware = (board.flash / "firmware.mpy").stat().st_size

    yield f"{last['sequence']} measurements of six targets over Mosquitto, in {HEAP_KB} KB of heap."
    yield ""
    yield "| | Bytes |"
    yield "|---|---|"
    yield f"| Heap in use, measurements 101-200 (median) | {median(heap[101:201]):,.0f} |"
    yield f"| Heap in use, the last 100 (median) | {median(heap[-100:]):,.0f} |"
    yield f"| Flash: firmware | {firmware:,} |"
    yield f"| Flash: the default model | {packed:,} |"
    yield f"| Flash: a result | {journal / MEASUREMENTS:.0f} |"
