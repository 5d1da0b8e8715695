"""Puts a head on hold when a run rule is broken: after a command, or as results arrive.

with rules_enforced(home, store, connection) as hear:
    collector.subscribe(hear)
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from milkspec.alerts.screening import settle_alerts
from milkspec.connection import Connection
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead, reach
from milkspec.quality.charts import control_charts, newest_checks
from milkspec.quality.holds import (
    MAX_CHARACTERS,
    HoldEntry,
    hold_log,
    logged_hold,
    put_on_hold,
    read_status,
)
from milkspec.records.record import Record
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CHECK

Reach = Callable[[str], AbstractContextManager[RemoteHead]]

_log = logging.getLogger(__name__)
_ANSWER_S = 5
_TICK_S = 2
# Lab results may break a rule while the head is offline, so each head is checked again this often.
_LOOK_AGAIN_S = 300


def breaks_a_rule(home: Home, store: Store, head: str) -> bool:
    """Check from the records alone, so that the head is contacted only when needed."""
    newest = store.records(Selection(head=head), limit=1)
    return any(_cause(home, store, head, r.model, r.adjustment) for r in newest)


def enforce_rules(home: Home, store: Store, head: RemoteHead) -> str | None:
    """Put the head on hold if a rule is broken. Return why it is on hold, if it is."""
    # The status comes first: a hold that is cleared after it is then in the charts' log.
    status = read_status(store, head)
    if status["hold"]:
        return str(status["hold"])
    if why := _cause(home, store, head.name, status["model"], status["adjustment"]):
        put_on_hold(store, head, status, why)
    return why


def after_lab_results(
    home: Home,
    store: Store,
    reach: Reach,
    shifts: Shifts = Shifts(),  # noqa: B008 (it is frozen)
) -> list[str]:
    """Settle alerts and hold each head that has drifted. Return a sentence for each action."""
    done, failures = settle_alerts(home, store, shifts), []
    for name in home.heads():
        if breaks_a_rule(home, store, name):
            try:
                with reach(name) as head:
                    if why := enforce_rules(home, store, head):
                        done.append(f"{name} is on hold. {why}")
            except MilkspecError as error:
                failures.append(f"{name} has drifted, but could not be put on hold ({error})")
    if failures:
        advice = "Enter the results again when the head answers, or leave the console running."
        raise MilkspecError(" ".join(["The results are stored.", *done, *failures, advice]))
    return done


@contextmanager
def rules_enforced(
    home: Home, store: Store, connection: Connection
) -> Iterator[Callable[[Record], None]]:
    """Yield a subscriber for the collector. It returns at once; a thread does the work."""
    enforcer = _Enforcer(home, store, lambda name: reach(home, connection, name, _ANSWER_S))
    thread = threading.Thread(target=enforcer.run, name="run rules", daemon=True)
    thread.start()
    try:
        yield enforcer.hear
    finally:
        enforcer.stop()
        thread.join()


class _Enforcer:
    def __init__(self, home: Home, store: Store, reach: Reach) -> None:
        self._home, self._store, self._reach = home, store, reach
        self._due: set[str] = set()
        self._looked: dict[str, tuple[float, str | None]] = {}  # when, and at which model
        self._holds: dict[str, str | None] = {}  # as each head last published it
        self._wake = threading.Event()
        self._is_stopped = False

    def hear(self, record: Record) -> None:
        at_s, model = self._looked.get(record.head, (-math.inf, None))
        is_stale = model != record.model or time.monotonic() - at_s > _LOOK_AGAIN_S
        if record.verified and (record.kind == CHECK or is_stale):
            self._looked[record.head] = time.monotonic(), record.model
            self._due.add(record.head)
            self._wake.set()

    def stop(self) -> None:
        self._is_stopped = True
        self._wake.set()

    def run(self) -> None:
        while not self._is_stopped:
            self._wake.wait(_TICK_S)
            self._wake.clear()
            try:
                self._notice_holds()
                while self._due and not self._is_stopped:
                    self._look_at(self._due.pop())
            except (MilkspecError, OSError) as error:
                _log.warning("The run rules could not be applied: %s", error)

    def _notice_holds(self) -> None:
        """Update the log for holds that a head began or ended by itself."""
        for head in self._store.heads():
            if not (head.verified and head.online and head.status):
                self._holds.pop(head.name, None)
            elif self._holds.get(head.name, "") != head.status["hold"]:
                self._holds[head.name] = head.status["hold"]
                if head.status["hold"] != logged_hold(self._store, head.name):
                    self._due.add(head.name)

    def _look_at(self, name: str) -> None:
        logged = logged_hold(self._store, name)
        if self._holds.get(name, logged) != logged or breaks_a_rule(self._home, self._store, name):
            looked = self._looked.pop(name, None)  # if this fails, its next result is another try
            with self._reach(name) as head:
                enforce_rules(self._home, self._store, head)
            self._looked[name] = looked or (-math.inf, None)


def _cause(
    home: Home, store: Store, head: str, model: str | None, adjustment: str | None
) -> str | None:
    """Why a head that runs this model with this adjustment should be held, in words."""
    for chart in control_charts(home, store, head):
        if chart.broken and (chart.model, chart.adjustment) == (model, adjustment):
            return chart.broken[:MAX_CHARACTERS]  # a board's messages are small
    # Such checks have no values to chart. One alone may be a bubble, or the wrong tube.
    log, checks = hold_log(store, head), newest_checks(store, head)
    unknown = [c for c in checks[-2:] if _is_unknown(c) and _stands(c, model, adjustment, log)]
    if len(unknown) < 2:
        return None
    first, second = unknown
    # A milk that was unknown to the model from the start is only a poor check sample.
    readings = [check for check in checks if check.sample_id == second.sample_id]
    if _is_unknown(readings[0]):
        return None
    return (
        f"Check sample {second.sample_id or 'with no name'} was unlike the calibration's milk "
        f"twice in a row (results {first.sequence} and {second.sequence})."
    )


def _is_unknown(check: Record) -> bool:
    return "unknown_sample" in check.flags


def _stands(check: Record, model: str | None, adjustment: str | None, log: list[HoldEntry]) -> bool:
    is_cleared = any(entry.restarts_rules and entry.follows(check) for entry in log)
    return (check.model, check.adjustment) == (model, adjustment) and not is_cleared
