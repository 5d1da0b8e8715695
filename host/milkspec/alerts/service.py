"""Keeps the screen up to date while results arrive, and tells the heads and MQTT of its alerts.

It also keeps each head's list of the suppliers' usual kinds of milk up to date.

with alerts_kept(home, store, connection):
    collector.wait()
"""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from milkspec.alerts.checkpoints import Seen, newest_changes
from milkspec.alerts.screening import screen_deliveries
from milkspec.connection import Connection
from milkspec.fleet.home import Home
from milkspec.fleet.remote import reach
from milkspec.fleet.results import Status
from milkspec.records.shifts import Shifts
from milkspec.records.standings import Standing, alerts_of
from milkspec.records.store import Store
from milkspec.records.suppliers import spellings_of, usual_milks
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import SCHEMA, topic_of
from milkspec_head.rules import MAX_LAB_SAMPLES

_log = logging.getLogger(__name__)
_TICK_S = 1.5
_MAX_WAIT_S = 60  # for a pause in results, and between checks of an open shift
_ANSWER_S = 5
_RETRY_S = 15
_MAX_LIST_BYTES = 3000  # a board reads messages of 4,096
_MAX_PI_LIST_BYTES = 300_000


@contextmanager
def alerts_kept(
    home: Home,
    store: Store,
    connection: Connection,
    shifts: Shifts = Shifts(),  # noqa: B008 (it is frozen)
) -> Iterator[None]:
    service = _AlertService(home, store, connection, shifts)
    thread = threading.Thread(target=service.run, name="supplier screen", daemon=True)
    thread.start()
    try:
        yield
    finally:
        service.stop.set()
        thread.join()


class _AlertService:
    def __init__(self, home: Home, store: Store, connection: Connection, shifts: Shifts) -> None:
        self._home, self._store, self._connection, self._shifts = home, store, connection, shifts
        self.stop = threading.Event()
        self._changes: Seen | None = None
        self._screened: Seen | None = None
        self._screened_s = time.monotonic()
        self._published: dict[str, dict[str, Any]] = {}
        self._sent: dict[tuple[str, str], tuple[str | None, float]] = {}  # which list, and when

    def run(self) -> None:
        problem = None
        while not self.stop.wait(_RETRY_S if problem else _TICK_S):
            try:
                self._screen()
                self._tell()
                problem = None
            except Exception as error:  # noqa: BLE001 (the screen must outlast a full disk)
                if problem != (problem := str(error)):
                    _log.warning("The supplier screen has stopped, and will try again: %s", error)

    def _screen(self) -> None:
        """Screen when results pause, so that storing comes first and a backlog replays once."""
        with self._store.reading() as connection:
            before, self._changes = self._changes, newest_changes(connection)
        has_news = before == self._changes != self._screened
        if has_news or time.monotonic() - self._screened_s > _MAX_WAIT_S:
            screen_deliveries(self._home, self._store, self._shifts, self.stop.is_set)
            self._screened, self._screened_s = self._changes, time.monotonic()

    def _tell(self) -> None:
        alerts, enrolled = alerts_of(self._store), self._home.heads()
        for name in enrolled:
            with suppress(MilkspecError):  # its key is damaged, which the collector reports
                self._publish(name, [each for each in alerts if each.head == name])
        # Every head is told, since a supplier may come to any. A rehearsal's list is kept apart.
        real, simulated = (self._list_of(alerts, source) for source in ("real", "simulated"))
        for head in self._store.heads():
            status = (
                head.status if head.name in enrolled and head.verified and head.online else None
            )
            # The first release's firmware has no such list.
            if status and "lab_samples" in status and not self.stop.is_set():
                wish = simulated if status["simulated"] else real
                self._send(head.name, status, "lab_samples", wish)
                self._send(head.name, status, "usual_milks", self._usual_milks(head.name, status))

    def _usual_milks(self, head: str, status: Status) -> dict[str, Any] | None:
        room = _MAX_PI_LIST_BYTES if status["board"] == "pi" else _MAX_LIST_BYTES
        wish, left_out = usual_milks(self._store, status["milks"][0], room)
        if left_out and wish and wish["id"] != self._sent.get((head, "usual_milks"), [None])[0]:
            _log.warning("%s has no room for the kind of milk of %d suppliers.", head, left_out)
        return wish

    def _publish(self, head: str, alerts: list[Standing]) -> None:
        message = {"schema": SCHEMA, "head": head, "alerts": list(map(_as_published, alerts))}
        if message != self._published.get(head):
            payload = self._home.signer_of(head).seal("alerts", message)
            if self._connection.deliver(topic_of(head, "alerts"), payload, retain=True):
                self._published[head] = message

    def _send(self, head: str, status: Status, name: str, wish: dict[str, Any] | None) -> None:
        list_id = wish["id"] if wish else None
        sent_id, sent_s = self._sent.get((head, name), ("", 0.0))
        is_on_its_way = sent_id == list_id and time.monotonic() - sent_s < _RETRY_S
        if status.get(name, list_id) == list_id or is_on_its_way:
            return
        self._sent[head, name] = list_id, time.monotonic()
        try:
            with reach(self._home, self._connection, head, _ANSWER_S) as remote:
                remote.configure(**{name: wish})
        except MilkspecError as error:
            _log.warning(
                "%s does not yet have its list of %s: %s", head, name.replace("_", " "), error
            )

    def _list_of(self, alerts: list[Standing], source: str) -> dict[str, Any] | None:
        suppliers = [
            each.supplier for each in alerts if each.wants_sample and each.source == source
        ]
        ids = spellings_of(self._store, suppliers)[:MAX_LAB_SAMPLES]
        while len(json.dumps(ids)) > _MAX_LIST_BYTES:
            ids.pop()
        digest = hashlib.sha256(json.dumps(sorted(ids)).encode()).hexdigest()[:8]
        return {"id": digest, "suppliers": ids} if ids else None


def _as_published(standing: Standing) -> dict[str, Any]:
    return {
        "supplier": standing.supplier,
        "milk": standing.milk,
        "alert": standing.alert,
        "since": standing.since and f"{standing.since:%Y-%m-%dT%H:%M:%SZ}",
        "evidence": round(standing.evidence, 2),
        "wants_sample": standing.wants_sample,
        "reason": standing.reason,
        "lab": standing.finding,
        "flags": ["simulated"] if standing.source == "simulated" else [],
    }
