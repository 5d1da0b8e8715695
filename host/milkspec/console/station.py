"""One head as its operator should see it now. A verdict shows only while it is surely current."""

import threading
import time
from dataclasses import dataclass
from typing import Any, Literal

from milkspec.records.record import Record
from milkspec_head.errors import MilkspecError

Message = dict[str, Any]
Action = Literal["measure", "reference", "push", "rollback", "clear"]
State = Literal["unreachable", "offline", "busy", "fault", "verdict", "ready"]

SHOWN_S = 30  # as long as the head's own light: any longer, and it passes for the next farmer's
_AT_THE_INTAKE = ("measure", "reference")
_JUDGES_BY = ("model", "hold", "adjustment")


@dataclass
class Job:
    action: Action
    subject: str = ""  # the supplier, or the model
    share: float | None = None


@dataclass(frozen=True)
class Outcome:
    action: Action
    words: str
    failed: bool = False


@dataclass(frozen=True)
class Screen:
    head: str
    state: State
    status: Message | None = None
    job: Job | None = None
    outcome: Outcome | None = None
    fault: str | None = None
    result: Message | None = None
    record: Record | None = None
    """The result as it was stored, once it has been."""


class Station:
    """Thread-safe. Signatures are checked before anything is told to it."""

    def __init__(self, head: str) -> None:
        self.head = head
        self._lock = threading.Lock()
        self._online = False
        self._is_replaying = False
        self._status: Message | None = None
        self._job: Job | None = None
        self._outcome: Outcome | None = None
        self._result: Message | None = None
        self._result_s = 0.0
        self._record: Record | None = None

    def screen(self, is_connected: bool) -> Screen:
        with self._lock:
            status, job, outcome = self._status, self._job, self._outcome
            if not is_connected:
                return Screen(self.head, "unreachable")
            if not self._online or status is None:
                return Screen(self.head, "offline", status, job, outcome)
            if job:
                return Screen(self.head, "busy", status, job)
            if outcome and outcome.failed and outcome.action in _AT_THE_INTAKE:
                return Screen(self.head, "fault", status, outcome=outcome, fault=outcome.words)
            if fault := status["fault"]:
                return Screen(self.head, "fault", status, outcome=outcome, fault=fault["reason"])
            result, record = self._result, self._record
            if result is None or time.monotonic() - self._result_s > SHOWN_S:
                return Screen(self.head, "ready", status, outcome=outcome)
            key = result["journal"], result["sequence"]
            if record and (record.journal, record.sequence) != key:
                record = None
            return Screen(self.head, "verdict", status, None, outcome, None, result, record)

    def begin(self, job: Job) -> None:
        with self._lock:
            if self._job:
                raise MilkspecError(f"{self.head} is busy: wait until it has finished.")
            self._job, self._outcome, self._result = job, None, None

    def finish(self, outcome: Outcome | None) -> None:
        with self._lock:
            self._job, self._outcome = None, outcome

    def lose_touch(self) -> None:
        with self._lock:
            self._online, self._result = False, None

    def hear_availability(self, online: bool, retained: bool) -> None:
        with self._lock:
            if online and retained:
                self._online = True
                return
            # A head that reconnects repeats its last result, however old, and then its status.
            self._online, self._is_replaying, self._result = online, online, None
            self._forget_failure()

    def hear_status(self, status: Message, retained: bool) -> None:
        with self._lock:
            if self._status and self._status["fault"] and not status["fault"]:
                self._forget_failure()
            if self._status and any(self._status[key] != status[key] for key in _JUDGES_BY):
                self._outcome = None  # it was about a state that the head has left
            self._status = status
            self._is_replaying &= retained
            if (result := self._result) and _is_overtaken(result, status):
                self._result = None

    def hear_latest(self, result: Message | None) -> None:
        """What the head has just published as its latest; None for a fault."""
        with self._lock:
            status = self._status
            if result is None:
                self._result = None
            elif status and not self._is_replaying and _follows(result, status):
                self._show(result)

    def hear_answer(self, result: Message) -> None:
        """The result that this console asked for."""
        with self._lock:
            if not (self._status and _is_overtaken(result, self._status)):
                self._show(result)

    def hear_record(self, record: Record) -> None:
        """An old result that fills a gap must not take the note off the one on show."""
        with self._lock:
            last = self._record
            if not (last and last.journal == record.journal and last.sequence > record.sequence):
                self._record = record

    def _show(self, result: Message) -> None:
        self._result = result if result["verdict"] else None
        self._result_s = time.monotonic()
        if self._outcome and self._outcome.action in _AT_THE_INTAKE:
            self._outcome = None

    def _forget_failure(self) -> None:
        if self._outcome and self._outcome.failed and self._outcome.action in _AT_THE_INTAKE:
            self._outcome = None


def _follows(result: Message, status: Message) -> bool:
    """A head publishes a new result before the status that counts it, so any other is a repeat."""
    is_new = result["sequence"] > status["last_sequence"]
    return bool(is_new and result["journal"] == status["journal"])


def _is_overtaken(result: Message, status: Message) -> bool:
    is_old = result["sequence"] < status["last_sequence"]
    return bool(is_old or result["journal"] != status["journal"])
