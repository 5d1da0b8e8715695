"""A simulated collection centre, with weeks of past deliveries and new ones arriving."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

from milkspec.connection import Connection
from milkspec.console.state import ConsoleState
from milkspec.demo.heads import DemoHead, demo_head
from milkspec.demo.milks import NEWCOMERS, DemoTube
from milkspec.emulated_head.history import measure_past, screen_past
from milkspec.emulated_head.suppliers import ROUND, Suppliers
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Model

_ROUNDS = {"demo-dock": ROUND, "demo-hill": ("201", "202", "203", "204")}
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
        self._turns = dict.fromkeys((*_ROUNDS, self._first), 0)

    @contextmanager
    def with_history(self, connection: Connection, models: Sequence[Model]) -> Iterator[None]:
        """Start the other heads, once they have measured their past and it has been screened."""
        home, store = self._console.home, self._console.store
        with ExitStack() as stack:
            for name, suppliers in _ROUNDS.items():
                with demo_head(home, connection, name, "pi", models):
                    pass  # it has its models, and now leaves the network
                last = measure_past(home, name, suppliers)
                self._heads[name] = stack.enter_context(demo_head(home, connection, name, "pi"))
                screen_past(home, store, self._console.shifts, last)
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
        suppliers, head = _ROUNDS.get(name, NEWCOMERS), self._heads[name]
        supplier = suppliers[self._turns[name] % len(suppliers)]
        self._turns[name] += 1
        litres = Suppliers(self._console.home, name).litres(supplier, datetime.now())
        return int(head.measure(None, supplier=supplier, litres=litres)["sequence"])

    def _refill(self) -> None:
        waiting = self._heads[self._first].holder.tubes
        if self._tubes and not waiting and (tube := next(self._tubes).reflectance) is not None:
            waiting.append(tube)
