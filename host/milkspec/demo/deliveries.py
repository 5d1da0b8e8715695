"""A simulated collection centre, with weeks of past deliveries and new ones arriving."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

from milkspec.alerts.screening import screen_deliveries
from milkspec.connection import Connection
from milkspec.console.state import ConsoleState
from milkspec.demo.heads import DemoHead, demo_head
from milkspec.demo.history import measure_past
from milkspec.demo.milks import DemoTube
from milkspec.demo.suppliers import NEWCOMERS, ROUNDS
from milkspec.records.schema import deliveries
from milkspec.records.store import Store
from milkspec.simulator.herds import Herd, shift_of
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Model

_BACKLOG_S = 60
_ARRIVAL_S = 20
_LEFT_TO_VISITOR_S = 120


class DeliverySimulator:
    """`first` is the head that the demo began with. With `tubes`, it goes on measuring those."""

    def __init__(
        self, console: ConsoleState, first: DemoHead, tubes: Iterator[DemoTube] | None
    ) -> None:
        self._console = console
        self._first = first.remote.name
        self._tubes = tubes
        self._heads = {self._first: first}
        self._turns = dict.fromkeys((*ROUNDS, self._first), 0)

    @contextmanager
    def with_history(self, connection: Connection, models: Sequence[Model]) -> Iterator[None]:
        """Start the other heads, once they have measured their past and it has been screened."""
        home, store = self._console.home, self._console.store
        with ExitStack() as stack:
            for name, suppliers in ROUNDS.items():
                with demo_head(home, connection, name, "pi", models):
                    pass  # it has its models, and now leaves the network
                measure_past(home, name, suppliers)
                self._heads[name] = stack.enter_context(demo_head(home, connection, name, "pi"))
            deadline = time.monotonic() + _BACKLOG_S
            for name in ROUNDS:
                status = self._heads[name].remote.status()
                last = name, status["journal"], status["last_sequence"]
                while not store.find(*last) and time.monotonic() < deadline:
                    time.sleep(0.1)
            _as_if_collected_on_time(store)
            screen_deliveries(home, store, self._console.shifts)
            yield

    def go_on(self) -> None:
        """Bring milk to each head for ever, except to one that a visitor is using."""
        due_s = dict.fromkeys(self._turns, 0.0)
        seen = {name: self._last_result(name) for name in self._turns}
        while True:
            self._refill()
            for name in self._turns:
                if self._last_result(name) > seen[name]:
                    due_s[name] = time.monotonic() + _LEFT_TO_VISITOR_S
                    seen[name] = self._last_result(name)
                elif time.monotonic() >= due_s[name]:
                    due_s[name] = time.monotonic() + _ARRIVAL_S
                    with suppress(MilkspecError):  # it is busy with a push, say
                        seen[name] = self._deliver(name)
            time.sleep(0.5)

    def _last_result(self, name: str) -> int:
        status = self._console.screen(name).status
        return int(status["last_sequence"]) if status else 0

    def _deliver(self, name: str) -> int:
        """Return the result's number."""
        suppliers, head = ROUNDS.get(name, NEWCOMERS), self._heads[name]
        supplier = suppliers[self._turns[name] % len(suppliers)]
        self._turns[name] += 1
        litres = Herd(supplier).litres(shift_of(datetime.now()))
        return int(head.measure(None, supplier=supplier, litres=litres)["sequence"])

    def _refill(self) -> None:
        waiting = self._heads[self._first].holder.tubes
        if self._tubes and not waiting and (tube := next(self._tubes).reflectance) is not None:
            waiting.append(tube)


def _as_if_collected_on_time(store: Store) -> None:
    """The past arrives all at once, which would mark every shift as changed after it closed."""
    untouched = deliveries.update().where(deliveries.c.head.in_(ROUNDS), ~deliveries.c.corrected)
    with store.writing() as connection:
        connection.execute(untouched.values(changed=deliveries.c.time))
