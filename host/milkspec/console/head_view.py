"""One head as its operator should see it now. A verdict shows only while it is surely current."""

import threading
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from milkspec.fleet.results import Result, Status
from milkspec.records.record import Record
from milkspec_head.deliveries import is_same_can
from milkspec_head.errors import MilkspecError

Message = dict[str, Any]
Action = Literal["measure", "reference", "push"]
State = Literal["unreachable", "offline", "busy", "fault", "late", "verdict", "ready"]

SHOWN_S = 30  # as long as the head's own light: any longer, and it passes for the next farmer's
LATE_S = 15  # a result that takes longer to get here may not be of the tube in the holder
_OUTCOME_S = 120
_DOUBLE_READ_S = 1
_AT_THE_INTAKE = ("measure", "reference")
_JUDGES_BY = ("model", "hold", "adjustment")


class UnavailableError(MilkspecError):
    """The head cannot take a job just now. The same request may well work in a moment."""


@dataclass
class Job:
    action: Action
    subject: str = ""  # the supplier, or the model
    share: float | None = None
    details: Message = field(default_factory=dict)  # of a measurement, as they go to the head
    started_s: float = field(default_factory=time.monotonic)

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self.started_s > LATE_S


@dataclass(frozen=True)
class Outcome:
    action: Action
    words: str
    failed: bool = False
    job: Job | None = None
    made_s: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Screen:
    head: str
    state: State
    status: Status | None = None
    job: Job | None = None
    outcome: Outcome | None = None
    fault: str | None = None
    result: Result | None = None
    record: Record | None = None
    """The result as it was stored, once it has been."""


class HeadView:
    """Thread-safe. Signatures are checked before anything is told to it."""

    def __init__(self, head: str) -> None:
        self.head = head
        self._lock = threading.Lock()
        self._online = False
        self._is_replaying = False
        self._status: Status | None = None
        self._job: Job | None = None
        self._last_job: Job | None = None  # unless it failed
        self._outcome: Outcome | None = None
        self._result: Result | None = None
        self._answer: Result | None = None  # the last result that this console asked for
        self._result_s = 0.0
        self._is_late = False
        self._record: Record | None = None

    def screen(self, is_connected: bool) -> Screen:
        with self._lock:
            status, job, outcome = self._status, self._job, self._current_outcome()
            if not is_connected:
                return Screen(self.head, "unreachable", job=job)
            if not self._online or status is None:
                return Screen(self.head, "offline", status, job, outcome)
            if job:
                return Screen(self.head, "busy", status, job)
            ready = Screen(self.head, "ready", status, outcome=outcome)
            if outcome and outcome.failed and outcome.action in _AT_THE_INTAKE:
                return replace(ready, state="fault", fault=outcome.words)
            if fault := status["fault"]:
                return replace(ready, state="fault", fault=fault["reason"])
            result, record = self._result, self._record
            shown_s = _OUTCOME_S if self._is_late else SHOWN_S
            if result is None or time.monotonic() - self._result_s > shown_s:
                return ready
            key = result["journal"], result["sequence"]
            if record and (record.journal, record.sequence) != key:
                record = None
            state: State = "late" if self._is_late else "verdict"
            return replace(ready, state=state, result=result, record=record)

    def is_repeat(self, details: Message, was_scanned: bool) -> bool:
        """Whether this is the last measurement again, as when a barcode is read twice."""
        with self._lock:
            job = self._last_job
            last = job.details if job else {}
            if not job or details.get("retest_of") != last.get("retest_of"):
                return False
            if details.get("delivery") and details["delivery"] == last.get("delivery"):
                return True
            is_recent = self._job or time.monotonic() - job.started_s < _DOUBLE_READ_S
            is_named = details.get("supplier") and last.get("supplier")
            return bool(was_scanned and is_recent and is_named and is_same_can(last, details))

    def require_idle(self) -> None:
        if self._job:
            raise UnavailableError(f"{self.head} is busy: wait until it has finished.")

    def begin(self, job: Job) -> None:
        with self._lock:
            self.require_idle()
            self._job = self._last_job = job
            self._outcome = self._result = None

    def finish(self, outcome: Outcome | None) -> None:
        with self._lock:
            self._outcome = outcome and replace(outcome, job=self._job)
            self._job = None
            if outcome and outcome.failed:
                self._last_job = None

    def lose_touch(self) -> None:
        with self._lock:
            self._online = False
            self._end_verdict()

    def hear_availability(self, online: bool, retained: bool) -> None:
        with self._lock:
            self._online = online
            if not (online and retained):
                # A head that reconnects repeats its last result, however old, and then its status.
                # The answer to a command can get here before it says that it is back.
                self._is_replaying = online
                if not (online and self._is_answer(self._result)):
                    self._end_verdict()

    def hear_status(self, status: Status, retained: bool) -> None:
        with self._lock:
            earlier, self._status = self._status or status, status
            is_mended = earlier["fault"] and not status["fault"]
            if is_mended or any(earlier.get(key) != status.get(key) for key in _JUDGES_BY):
                self._outcome = None  # it was about a state that the head has left
            self._is_replaying &= retained
            if self._result and _is_overtaken(self._result, status):
                self._end_verdict()

    def hear_latest(self, result: Result | None) -> None:
        """What the head has just published as its latest; None for a fault."""
        with self._lock:
            status, is_news = self._status, not (self._is_replaying or self._is_answer(result))
            if result is None:
                self._end_verdict()
            elif status and is_news and _follows(result, status):
                self._show(result if _age_s(result) < LATE_S else None)

    def hear_answer(self, result: Result) -> None:
        """The result that this console asked for. However late it is, the operator must know."""
        with self._lock:
            self._answer = result
            is_overtaken = bool(self._status and _is_overtaken(result, self._status))
            self._show(result, is_overtaken or bool(self._job and self._job.is_overdue))

    def hear_record(self, record: Record) -> None:
        """An old result that fills a gap must not take the place of the one on show."""
        with self._lock:
            last = self._record
            if not (last and last.journal == record.journal and last.sequence > record.sequence):
                self._record = record

    def _show(self, result: Result | None, is_late: bool = False) -> None:
        self._result = result if result and result["verdict"] else None
        self._result_s, self._is_late = time.monotonic(), is_late
        if self._outcome and self._outcome.action in _AT_THE_INTAKE:
            self._outcome = None

    def _is_answer(self, result: Result | None) -> bool:
        keys, answer = ("journal", "boot", "sequence"), self._answer
        return bool(result and answer and all(result.get(key) == answer.get(key) for key in keys))

    def _end_verdict(self) -> None:
        """A late result claims to be no more than stored, which stays true."""
        if not self._is_late:
            self._result = None

    def _current_outcome(self) -> Outcome | None:
        outcome = self._outcome
        is_old = outcome and time.monotonic() - outcome.made_s > _OUTCOME_S
        return None if outcome and is_old and outcome.action in _AT_THE_INTAKE else outcome


def _follows(result: Result, status: Status) -> bool:
    """A head publishes a new result before the status that counts it, so any other is a repeat."""
    is_new = result["sequence"] > status["last_sequence"]
    return is_new and result["journal"] == status["journal"]


def _is_overtaken(result: Result, status: Status) -> bool:
    is_old = result["sequence"] < status["last_sequence"]
    return is_old or result["journal"] != status["journal"]


def _age_s(result: Result) -> float:
    """A network that stalls without breaking delivers old results as if they were new."""
    return time.time() - datetime.fromisoformat(result["time"]).timestamp() if result["time"] else 0
