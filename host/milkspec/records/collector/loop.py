"""Keeps what the heads publish.

with Store(home) as store, Connection(home.broker()) as connection:
    with Collector(home, store, connection) as collector:
        collector.subscribe(print)
        collector.wait()
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from milkspec.connection import Connection, Message
from milkspec.fleet.home import Home
from milkspec.fleet.keyring import Keyring
from milkspec.fleet.results import MAX_RESULT_BYTES
from milkspec.readers.home_assistant import Announcer
from milkspec.records.collector.backfill import Backfill
from milkspec.records.collector.batch import Batch, read_batch
from milkspec.records.collector.queue import BoundedQueue
from milkspec.records.collector.status_refresh import StatusRefresh
from milkspec.records.database import DatabaseError
from milkspec.records.record import Record
from milkspec.records.store import Store
from milkspec.terminal import say
from milkspec_head.messages import topic_of

_TOPICS = ("result", "status", "availability", "reply")
_BATCH = 2000
_GATHER_S = 0.05  # one transaction for all that comes in this time
_BACKFILL_S = 0.1
_IDLE_S = 1.0
_RETRY_S = 1.0
_RUSH = 100  # messages waiting

Subscriber = Callable[[Record], object]


class Collector:
    """Collects from entry to exit, through outages of the broker and of the database."""

    def __init__(
        self, home: Home, store: Store, connection: Connection, home_assistant: bool = True
    ) -> None:
        self._store = store
        self._connection = connection
        self._keyring = Keyring(home)
        self._backfill = Backfill(home, store, connection)
        self._announcer = Announcer(connection) if home_assistant else None
        # Apart, so that a flood from strangers crowds out nothing from an enrolled head.
        self._enrolled, self._strangers = BoundedQueue(), BoundedQueue()
        self._subscribers: list[Subscriber] = []
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="collector", daemon=True)
        self._running = ExitStack()
        self._refresh = StatusRefresh(store, connection)
        self._batch: Batch | None = None
        self._untold: list[int] = []
        self._asked_s = 0.0
        self._unreviewed = True
        self.problem: str | None = None
        """Why nothing is being stored just now, if that is so."""

    def __enter__(self) -> Self:
        self._refresh.start()
        topics = (topic_of("+", topic) for topic in _TOPICS)
        self._running.enter_context(self._connection.follow(self._hear, *topics))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
        self._stop.set()
        self._wake.set()
        self._thread.join()

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """Have it called with each new record, on the collector's thread, so it must be quick.

        Returns the function that ends the subscription.
        """
        self._subscribers.append(subscriber)
        return lambda: self._subscribers.remove(subscriber)

    def wait(self) -> None:
        """Block until Ctrl-C."""
        self._thread.join()

    def _hear(self, message: Message) -> None:
        """On the connection's thread, which must never wait for the database."""
        _, head, topic = message.topic.split("/")
        if len(message.payload) > MAX_RESULT_BYTES:
            message = message._replace(payload=message.payload[: MAX_RESULT_BYTES + 1])
        if topic == "reply":
            self._backfill.hear(head, message)
            return
        fits = (self._enrolled if head in self._keyring else self._strangers).put(message)
        if not message.retain:
            self._refresh.note(dropped=not fits)
        if not self._wake.is_set():
            self._wake.set()

    def _run(self) -> None:
        while True:
            is_last = self._stop.is_set() and not self._waiting()
            try:
                self._round()
                self._report(None)
            except DatabaseError as error:
                self._report(f"{error} Results wait on the heads until it is back.")
                is_last = self._stop.wait(_RETRY_S)
            except Exception as error:  # noqa: BLE001 (one bad batch must not end the records)
                self._report(f"Could not store some messages ({type(error).__name__}).")
                self._batch, self._untold = None, []
                self._refresh.note(dropped=True)
                is_last = self._stop.wait(_RETRY_S)
            if is_last:
                return

    def _round(self) -> None:
        if not (self._waiting() or self._unreviewed or self._batch or self._stop.is_set()):
            self._wake.wait(_BACKFILL_S if self._backfill.is_busy else _IDLE_S)
        self._wake.clear()
        if 0 < self._waiting() < _BATCH:
            self._stop.wait(_GATHER_S)
        self._tell()  # in case the database went away just after the last batch
        self._refresh.forget_if_away()
        self._keep(self._enrolled.take, _BATCH)
        self._keep(self._strangers.take, _BATCH // 10 if self._enrolled else _BATCH)
        self._review(0)
        is_due = time.monotonic() - self._asked_s > _BACKFILL_S and len(self._enrolled) < _BATCH
        if is_due and not self._stop.is_set():
            self._refresh.refresh_if_due()
            self._backfill.ask_for_gaps()
            self._asked_s = time.monotonic()

    def _waiting(self) -> int:
        return len(self._enrolled) + len(self._strangers)

    def _keep(self, take: Callable[[int], list[Message]], most: int) -> None:
        """A batch that the database refuses is held, and offered again before any other."""
        batch = self._batch = self._batch or read_batch(take(most), self._keyring)
        if not batch:
            return
        ids = self._store.add(batch.arrivals, batch.reports, batch.refused, review=False)
        self._batch = None
        self._unreviewed |= bool(ids)
        for head, report in batch.reports.items():
            if "online" in report:
                self._backfill.welcome(head)
            if self._announcer and report["verified"]:
                self._announcer.announce(head, report.get("status"), "online" in report)
        self._untold = ids if self._subscribers else []
        self._tell()

    def _review(self, new: int) -> None:
        """In a rush, storing comes first; the comparison with history follows when it is over."""
        if self._unreviewed and new + self._waiting() < _RUSH:
            self._unreviewed = self._store.review(_BATCH)

    def _tell(self) -> None:
        if not self._untold:
            return
        self._review(len(self._untold))
        records, self._untold = self._store.with_ids(self._untold), []
        for record in records:
            for subscriber in list(self._subscribers):
                try:
                    subscriber(record)
                except Exception as error:  # noqa: BLE001 (the others are still to be told)
                    say(f"A reader of new results failed: {error!r}")

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            say(problem or "Results are being stored again.")
            self.problem = problem
