"""The collector's thread: from what the broker delivers to what the database holds.

with Store(home) as store, Connection(home.broker()) as connection:
    with Collector(home, store, connection) as collector:
        collector.subscribe(print)
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self, TypeVar

from milkspec.connection import Connection, Message
from milkspec.fleet.home import Home
from milkspec.fleet.keyring import Keyring
from milkspec.fleet.results import MAX_RESULT_BYTES
from milkspec.records import health
from milkspec.records.collector.backfill import Backfill
from milkspec.records.collector.batch import BatchReader, MessageBatch, set_aside
from milkspec.records.collector.host_clock import HostClock
from milkspec.records.collector.queue import BoundedQueue, Heard
from milkspec.records.collector.status_refresh import StatusRefresh
from milkspec.records.collector.watchdog import PROBE, Watchdog
from milkspec.records.database import DatabaseError
from milkspec.records.heads import Report
from milkspec.records.record import Record, now
from milkspec.records.store import Store
from milkspec_head.messages import topic_of

log = logging.getLogger(__name__)

_TOPICS = ("result", "status", "availability", "reply")
_MAX_BATCH = 2000
_GATHER_S = 0.05  # one transaction for all that comes in this time
_BACKFILL_S = 0.1
_IDLE_S = 1.0
_RETRY_S = 1.0
_STUCK_S = 60
_MAX_PROBLEMS = 3  # said at once
_WAITING = "New results wait on the heads."

News = TypeVar("News")


class Collector:
    """Collects from entry to exit, through outages of the broker and of the database."""

    def __init__(self, home: Home, store: Store, connection: Connection) -> None:
        self._store = store
        self._connection = connection
        self._keyring = Keyring(home)
        self._reader = BatchReader(self._keyring)
        self._backfill = Backfill(home, store, connection)
        self._refresh = StatusRefresh(store, connection)
        self._watchdog = Watchdog(home, connection)
        self._clock = HostClock(health.last_heartbeat(store))
        # Two queues, so that a flood from unknown heads displaces nothing from enrolled ones.
        self._enrolled, self._unenrolled = BoundedQueue(), BoundedQueue()
        self._subscribers: list[Callable[[Record], object]] = []
        self._report_subscribers: list[Callable[[Report], object]] = []
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="collector", daemon=True)
        self._running = ExitStack()
        self._unstored: list[Heard] = []
        self._untold: list[int] = []
        self._doubts: list[str] = []
        self._failure: str | None = None
        self._logged: str | None = None
        self._round_s = time.monotonic()
        self._asked_s = self._heartbeat_s = -float("inf")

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
        with suppress(DatabaseError):  # its heartbeat will run out
            health.note_stopped(self._store)

    def subscribe(self, subscriber: Callable[[Record], object]) -> None:
        """Have it called with each new record, on the collector's thread, so it must be quick."""
        self._subscribers.append(subscriber)

    def subscribe_to_reports(self, subscriber: Callable[[Report], object]) -> None:
        """As `subscribe`, for each status and availability."""
        self._report_subscribers.append(subscriber)

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def problem(self) -> str | None:
        """A sentence on whatever is not being stored now or cannot be trusted, or None."""
        if self._failure:
            return self._failure
        if time.monotonic() - self._round_s > _STUCK_S:
            return f"The collector is not responding. {_WAITING}"
        found = self._watchdog.problems
        if not (found or self._connection.is_connected()):
            found.append(f"The connection to the broker is lost. {_WAITING}")
        for head, why in sorted(self._reader.refusing.copy().items()):
            if head not in self._watchdog.ignored:
                found.append(f"The last message from {head} was not stored: {why}.")
        return " ".join([*found, *self._doubts][:_MAX_PROBLEMS]) or None

    def _hear(self, message: Message) -> None:
        """On the connection's thread, which must never wait for the database."""
        _, head, topic = message.topic.split("/")
        if len(message.payload) > MAX_RESULT_BYTES:
            message = message._replace(payload=message.payload[: MAX_RESULT_BYTES + 1])
        self._watchdog.hear(head, message)
        # The reply to our own command holds a status whose time of sending is known.
        if topic == "reply" and (head == PROBE or not self._backfill.hear(head, message)):
            return
        queue = self._enrolled if head in self._keyring else self._unenrolled
        fits = queue.put(Heard(message, now()))
        if not (message.retain and fits):
            self._refresh.note(dropped=not fits)
        if not self._wake.is_set():
            self._wake.set()

    def _run(self) -> None:
        while True:
            is_last = self._stop.is_set() and not self._waiting()
            self._round_s = time.monotonic()
            try:
                self._round()
                self._failure = None
            except Exception as error:  # noqa: BLE001 (the collector must keep running)
                self._note_failure(error)
                is_last = self._stop.wait(_RETRY_S)
            self._report()
            if is_last:
                return

    def _note_failure(self, error: Exception) -> None:
        if isinstance(error, DatabaseError):
            self._failure = f"{error} {_WAITING}"
            return
        if not self._failure:
            log.error("The collector failed, and will try again.", exc_info=error)
        self._failure = f"The collector failed ({type(error).__name__}): see its log. {_WAITING}"

    def _round(self) -> None:
        if not (self._waiting() or self._unstored or self._stop.is_set()):
            self._wake.wait(_BACKFILL_S if self._backfill.is_busy else _IDLE_S)
        self._wake.clear()
        if 0 < self._waiting() < _MAX_BATCH:
            self._stop.wait(_GATHER_S)
        if not self._stop.is_set():
            self._watchdog.check()
        self._tell()  # in case the database went away just after the last batch
        self._refresh.forget_if_away()
        self._keep(self._enrolled, _MAX_BATCH)
        self._keep(self._unenrolled, _MAX_BATCH // 10 if self._enrolled else _MAX_BATCH)
        is_due = time.monotonic() - self._asked_s > _BACKFILL_S and len(self._enrolled) < _MAX_BATCH
        if is_due and not self._stop.is_set():
            self._refresh.refresh_if_due(in_doubt=bool(self._reader.refusing))
            heads, of_clock = self._store.heads(), self._clock.doubt()
            self._doubts = list(filter(None, (of_clock, *(head.doubt for head in heads))))
            unheard = self._watchdog.ignored
            heard = [head for head in heads if head.name not in unheard]
            self._backfill.ask_for_gaps(heard, may_set_clocks=not of_clock)
            self._asked_s = time.monotonic()
        if self._failure or time.monotonic() - self._heartbeat_s > health.HEARTBEAT_S:
            self._failure, self._heartbeat_s = None, time.monotonic()
            health.note_collecting(self._store, self.problem)

    def _waiting(self) -> int:
        return len(self._enrolled) + len(self._unenrolled)

    def _keep(self, queue: BoundedQueue, most: int) -> None:
        """Store a batch. If the database is unavailable, keep the batch and retry it first."""
        messages = self._unstored = self._unstored or queue.take(most)
        if messages:
            self._store_or_set_aside(messages)
            self._unstored = []
            self._tell()

    def _store_or_set_aside(self, messages: list[Heard]) -> None:
        """Bisect to find a message that cannot be stored, so that no other is lost with it."""
        try:
            self._add(self._reader.read(messages))
        except DatabaseError:
            raise
        except Exception as error:
            if half := len(messages) // 2:
                self._store_or_set_aside(messages[:half])
                self._store_or_set_aside(messages[half:])
            else:
                log.exception("A message could not be stored, and is set aside.")
                reason = f"it could not be stored ({type(error).__name__})"
                self._add(MessageBatch(refused=[set_aside(messages[0], reason)]))

    def _add(self, batch: MessageBatch) -> None:
        if not batch:
            return
        ids = self._store.add(batch.arrivals, batch.reports, batch.refused)
        self._untold += ids if self._subscribers else []
        for report in batch.reports:
            if report.status is None:
                self._backfill.welcome(report.head)
            _tell_each(self._report_subscribers, report)

    def _tell(self) -> None:
        if self._untold:
            records, self._untold = self._store.with_ids(self._untold), []
            for record in records:
                _tell_each(self._subscribers, record)

    def _report(self) -> None:
        if (problem := self.problem) != self._logged:
            log.warning(problem or "Results are being stored again.")
            self._logged, self._heartbeat_s = problem, -float("inf")


def _tell_each(subscribers: list[Callable[[News], object]], news: News) -> None:
    for subscriber in subscribers:
        try:
            subscriber(news)
        except Exception as error:  # noqa: BLE001 (the others are still to be told)
            log.error("A subscriber of the collector failed: %r", error)
