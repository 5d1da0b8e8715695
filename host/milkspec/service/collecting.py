"""The collector and all that listens to it, kept running. `collect` and `serve` both use this.

with Store(home) as store, Collecting(home, store, home.broker):
    threading.Event().wait()
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol, Self

from milkspec.alerts.service import alerts_kept
from milkspec.connection import Broker, Connection
from milkspec.fleet.home import Home
from milkspec.quality.enforcement import rules_enforced
from milkspec.records.collector import Collector
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec.service.home_assistant import Announcer
from milkspec_head.errors import MilkspecError
from milkspec_models.options import told_at_a_terminal

log = logging.getLogger(__name__)

_RETRY_S = 2
_LOOK_S = 0.1


class Listener(Protocol):
    """The console, which shares the collector's connection."""

    def joined(self, line: Connection, collector: Collector) -> AbstractContextManager[object]:
        """Entered before the collector starts, and left when it has stopped."""

    def broker_is(self, problem: str | None) -> None:
        """Told why the broker is away, and None once it is back."""


class Collecting:
    """Starts the collector again if it stops, and moves it if `address` names another broker."""

    def __init__(
        self,
        home: Home,
        store: Store,
        address: Callable[[], Broker],
        home_assistant: bool = True,
        listener: Listener | None = None,
        shifts: Shifts = Shifts(),  # noqa: B008 (it is frozen)
    ) -> None:
        self._home, self._store, self._address = home, store, address
        self._home_assistant = home_assistant
        self._listener, self._shifts = listener, shifts
        self._stop, self._tried = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._failure: str | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(20)

    def wait_until_started(self) -> None:
        """Wait for the first attempt and raise its error, for callers that should not retry."""
        self._tried.wait()
        if failure := self._failure:
            raise MilkspecError(failure)

    def _supervise(self) -> None:
        while not self._stop.is_set():
            try:
                self._collect(self._address())
            except (MilkspecError, OSError) as error:
                self._fail(error)
            except Exception as error:
                log.exception("The collector failed.")
                failure = f"The collector failed ({type(error).__name__}): see its log."
                self._fail(MilkspecError(failure))
            self._stop.wait(_RETRY_S)

    def _collect(self, broker: Broker) -> None:
        lost = f"The connection to the broker at {broker} is lost."
        with self._running(broker, lambda: self._tell(lost)) as (line, collector):
            if self._failure:
                log.warning("Collecting from %s.", broker)
            self._failure = None
            while not self._stop.is_set() and self._address() == broker:
                if not collector.is_alive():
                    raise MilkspecError("The collector stopped, and is being started again.")
                self._tell(None if line.is_connected() else lost)
                self._tried.set()
                self._stop.wait(_LOOK_S)

    @contextmanager
    def _running(
        self, broker: Broker, on_loss: Callable[[], None]
    ) -> Iterator[tuple[Connection, Collector]]:
        home, store, listener = self._home, self._store, self._listener
        with (
            Connection(broker, on_loss) as line,
            rules_enforced(home, store, line) as enforce,
            alerts_kept(home, store, line, self._shifts),
        ):
            collector = Collector(home, store, line)
            collector.subscribe(enforce)
            if self._home_assistant:
                collector.subscribe_to_reports(Announcer(line).hear)
            with listener.joined(line, collector) if listener else nullcontext(), collector:
                yield line, collector

    def _fail(self, error: Exception) -> None:
        failure = told_at_a_terminal(error)
        if failure != self._failure and (self._listener or self._tried.is_set()):
            log.warning("%s New results wait on the heads.", failure)
        self._failure = failure
        self._tell(str(error))
        self._tried.set()

    def _tell(self, problem: str | None) -> None:
        if self._listener:
            self._listener.broker_is(problem)
