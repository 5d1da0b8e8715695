"""A centre in service, for faults to be done to: `milkspec serve` and Mosquitto as processes, and
real heads on real sockets whose flash can be copied, damaged and cut from power.
"""

import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

import httpx
from pydantic_core import from_json
from sqlalchemy import select

from milkspec.connection import Broker
from milkspec.fleet.home import Home
from milkspec.records.schema import results
from milkspec.records.store import Store
from milkspec_head.analyser import Analyser
from milkspec_head.head import Head
from milkspec_head.messages import topic_of
from milkspec_head.ports.linux import SystemClock
from milkspec_head.ports.paho_transport import PahoTransport, new_client
from tests.console import client_of
from tests.fleet import Replay, enrol_many, ready_flash
from tests.heads import Flash
from tests.support import Mosquitto, free_port, wait_until


class ServedCentre:
    def __init__(self, folder, heads):
        self.home, self.log = Home(folder / "home"), folder / "serve.log"
        self.mosquitto = Mosquitto(folder, "allow_anonymous true\nmax_queued_messages 10000")
        self.names = enrol_many(self.home, Broker.from_url(self.mosquitto.url), heads)
        self.files = ready_flash()
        self.running = []
        self._port = free_port()

    def __enter__(self):
        self.mosquitto.start()
        self.store, self.client = Store(self.home), client_of(f"http://127.0.0.1:{self._port}")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        for head in list(self.running):
            head.switch_off()
        self.mosquitto.kill()
        self.client.close()
        self.store.__exit__()

    def start(self):
        options = ["--home", self.home.path, "--port", self._port, "--broker", self.mosquitto.url]
        command = [sys.executable, "-m", "milkspec", "serve", *map(str, options)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        wait_until(self.page)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def page(self, path="shifts"):
        try:
            return self.client.get(path).text
        except httpx.TransportError:
            return ""

    def fill_disk(self, is_full=True):
        """For the process, which can then write to neither its database nor its log."""
        limit = 0 if is_full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def flood(self, head, until):
        """Junk at QoS 0 on a head's topic, as fast as one client can send it."""
        client = new_client(asdict(Broker.from_url(self.mosquitto.url)), f"flood-{head}")
        with suppress(OSError):  # the broker may be down as well
            client.connect("127.0.0.1", self.mosquitto.port)
        while not until():
            for _ in range(500):
                client.publish(topic_of(head, "result"), bytes(1000))
            if client.loop(0):
                time.sleep(0.1)  # the broker has gone
        client.disconnect()

    def labels(self):
        with self.store.reading() as connection:
            return set(connection.scalars(select(results.c.sample_id)))

    def stored(self):
        """Each record, with what tells its measurement from every other."""
        return [
            (from_json(payload)["sample_id"], record)
            for record, payload in self.store.with_payloads()
        ]


class LiveHead:
    """`made` is the ledger: the label of each measurement, with its number, true time and boot."""

    def __init__(self, centre, name, files=None):
        self.name, self.made = name, {}
        self.flash = Flash(files or centre.files)
        self._centre, self._settings = centre, centre.home.settings_of(name)
        self._sensor, self._turn = Replay(f"{name} {len(centre.running)}"), threading.Lock()
        self._thread = None
        self.boot()

    def boot(self, files=None, online=True):
        self.switch_off()
        self.flash = Flash(files) if files else self.flash
        self.clock = SystemClock()
        self.analyser = Analyser(self._settings, self._sensor, self.clock, self.flash, lambda _: 0)
        self.journal = self.analyser.journal
        if online:
            self.connect()

    def connect(self):
        self._wake, self._stop = threading.Event(), threading.Event()
        self._transport = PahoTransport(self._settings, self._wake)
        head = Head(self._settings, self.analyser, self.clock, [self._transport])
        self._thread = threading.Thread(target=self._run, args=[head], daemon=True)
        self._thread.start()
        self._centre.running.append(self)

    def switch_off(self):
        if self._thread:
            self._stop.set()
            self._thread.join()
            self._transport.close()
            self._centre.running.remove(self)
            self._thread = None

    def image(self):
        with self._turn:
            return dict(self.flash.files)

    def measure(self, count=1):
        for _ in range(count):
            label = f"{id(self):x}-{len(self.made)}"
            with self._turn:
                record = self.analyser.measure({"sample_id": label, "supplier": "7", "litres": 1})
            self.made[label] = record["sequence"], time.time(), self.journal.origin[1]

    def _run(self, head):
        while not self._stop.is_set():
            self._wake.clear()
            with self._turn:
                busy = head.step()
            if busy:
                time.sleep(0.0002)  # so that `measure` gets its turn
            else:
                self._wake.wait(0.05)
