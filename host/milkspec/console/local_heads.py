"""The heads that need this computer: emulated ones, and boards on its USB ports."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from milkspec.connection import Connection
from milkspec.console.own_broker import OwnBroker
from milkspec.console.periodic import periodically
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.on_cpython import run_emulated
from milkspec.emulator.optics import Optics
from milkspec.fleet.bridge import relay
from milkspec.fleet.home import Home
from milkspec.fleet.links import cable_link
from milkspec.fleet.membership import local_places, set_local_place
from milkspec_head.errors import MilkspecError

EMULATED = "emulated"
_LOOK_S = 0.5
_RETRY_S = 2


class LocalHeads:
    """Keeps each running, through a pulled cable, a new key or another broker."""

    def __init__(self, home: Home, broker: OwnBroker) -> None:
        self._home = home
        self._broker = broker
        self._lock = threading.Lock()
        self._runs: dict[str, tuple[object, threading.Event, threading.Thread]] = {}
        self.problems: dict[str, str] = {}

    def place_of(self, head: str) -> str | None:
        """`EMULATED`, a serial port, or None for a head that reaches the broker by itself."""
        return local_places(self._home).get(head)

    def emulated(self) -> list[str]:
        places = local_places(self._home)
        return [head for head in self._home.heads() if places.get(head) == EMULATED]

    def put(self, head: str, place: str | None) -> None:
        """None lets the head go, and returns once it has stopped."""
        with self._lock:
            set_local_place(self._home, head, place)
            self._follow(local_places(self._home))

    @contextmanager
    def switched_off(self, head: str) -> Iterator[None]:
        with self._lock:
            places = local_places(self._home)
            self._follow({name: at for name, at in places.items() if name != head})
            yield  # `running` starts it again

    @contextmanager
    def running(self) -> Iterator[None]:
        def look() -> None:
            with self._lock, suppress(MilkspecError):  # the pages report a damaged list
                self._follow(local_places(self._home))

        try:
            with periodically(look, _LOOK_S):
                yield
        finally:
            with self._lock:
                self._follow({})

    def _follow(self, places: dict[str, str]) -> None:
        wanted = {
            head: edition for head, at in places.items() if (edition := self._edition(head, at))
        }
        for head, (edition, stop, thread) in list(self._runs.items()):
            if wanted.get(head) != edition:
                stop.set()
                thread.join()
                del self._runs[head]
                self.problems.pop(head, None)
        for head in wanted.keys() - self._runs.keys():
            stop = threading.Event()
            arguments = head, places[head], stop
            thread = threading.Thread(target=self._run, args=arguments, name=head, daemon=True)
            self._runs[head] = wanted[head], stop, thread
            thread.start()

    def _edition(self, head: str, place: str) -> object:
        try:
            return place, self._broker.address, self._home.settings_of(head)
        except MilkspecError:
            return None  # it has been retired

    def _run(self, head: str, place: str, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if place == EMULATED:
                    self._emulate(head, stop)
                else:
                    self._relay(head, place, stop)
            except (MilkspecError, OSError) as error:
                self.problems[head] = str(error)
            stop.wait(_RETRY_S)

    def _emulate(self, head: str, stop: threading.Event) -> None:
        # No two sensors read alike, so `rehearsal-2` has a transfer to rehearse.
        number = head.rpartition("-")[2]
        optics = Optics.of_head(int(number)) if number.isdigit() else None
        holder = DairyHolder(self._home, head, optics=optics)
        self.problems.pop(head, None)
        run_emulated(self._home, self._home.settings_of(head), holder, stop, attended=False)

    def _relay(self, head: str, port: str, stop: threading.Event) -> None:
        with cable_link(port) as link, Connection(self._broker.address) as connection:
            self.problems.pop(head, None)
            relay(link, connection, head, self._home.signer_of(head), stop)
