"""What the pages work with: the home, the records, and the heads as they are now."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Thread
from typing import Any

from milkspec.connection import Connection, Message
from milkspec.console.head_view import HeadView, Job, Outcome, Screen, UnavailableError
from milkspec.fleet.arrivals import decode
from milkspec.fleet.home import Home
from milkspec.fleet.keyring import Keyring
from milkspec.fleet.remote import RemoteHead, reach
from milkspec.fleet.results import Result
from milkspec.records.collector import Collector
from milkspec.records.record import Record
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import sample_details, topic_of

TOPICS = tuple(topic_of("+", topic) for topic in ("availability", "status", "latest"))
_ANSWER_S = 8
_OUTAGE_S = 3600  # for so long, a head that fell silent is asked what became of a measurement


class ConsoleState:
    def __init__(self, home: Home, store: Store, shifts: Shifts | None = None) -> None:
        self.home = home
        self.store = store
        self.shifts = shifts or Shifts()
        self.connection: Connection | None = None
        self.collector: Collector | None = None
        self.broker_problem: str | None = "Connecting to the broker."
        self._keyring = Keyring(home)
        self._views: dict[str, HeadView] = {}

    @property
    def problem(self) -> str | None:
        """Why results are not being collected just now, if they are not."""
        if self.broker_problem:
            return f"{self.broker_problem} New results wait on the heads."
        return self.collector.problem if self.collector else None

    def screen(self, head: str) -> Screen:
        return self._view(head).screen(is_connected=self.broker_problem is None)

    def screens(self) -> list[Screen]:
        return [self.screen(head) for head in self.home.heads()]

    def measure(self, head: str, **details: Any) -> Thread:
        sample_details(details)

        def work(remote: RemoteHead) -> str | None:
            result = remote.measure(work_s=_OUTAGE_S, **details)
            self._view(head).hear_answer(result)
            return None if result["verdict"] else _check_in_words(result)

        return self.start(
            head, Job("measure", details.get("supplier") or "", details=details), work
        )

    def is_repeat(self, head: str, details: dict[str, Any], was_scanned: bool) -> bool:
        return self._view(head).is_repeat(details, was_scanned)

    def read_white(self, head: str, set_up: bool = False) -> Thread:
        def work(remote: RemoteHead) -> str:
            change_pct = remote.read_white(set_up)
            return f"White standard read: no band moved more than {change_pct:.1f} %."

        return self.start(head, Job("reference"), work)

    def require_idle(self, head: str) -> None:
        self._connection_to(head)
        self._view(head).require_idle()

    def reach(self, head: str) -> AbstractContextManager[RemoteHead]:
        """For work that a request waits for. Refused at once if the head is known to be away."""
        return reach(self.home, self._connection_to(head), head, _ANSWER_S)

    def start(self, head: str, job: Job, work: Callable[[RemoteHead], str | None]) -> Thread:
        """Return at once. What `work` says, or why it failed, shows on the head's screen."""
        reaching, view = self.reach(head), self._view(head)

        def run() -> None:
            outcome: Outcome | None = Outcome(job.action, "The console failed: see its log.", True)
            try:
                with reaching as remote:
                    words = work(remote)
                outcome = Outcome(job.action, words) if words else None
            except (MilkspecError, OSError) as error:
                outcome = Outcome(job.action, str(error).removeprefix(f"{head}: "), failed=True)
            finally:
                view.finish(outcome)

        view.begin(job)
        thread = Thread(target=run, name=f"{job.action} {head}", daemon=True)
        thread.start()
        return thread

    def forget(self, head: str) -> None:
        """After a new key, nothing that was heard under the old one holds."""
        self._views.pop(head, None)

    def lose_broker(self, problem: str) -> None:
        self.broker_problem = problem
        for view in list(self._views.values()):
            view.lose_touch()

    def hear(self, message: Message) -> None:
        """Takes what is published on `TOPICS`, on the connection's thread."""
        self._keyring.look_again()
        try:
            head, topic, is_enrolled, body = decode(message, self._keyring)
        except (MilkspecError, OSError):
            _, head, topic = message.topic.split("/")
            if topic == "latest" and head in self._views:
                self._views[head].hear_latest(None)  # a fault's notice, or something unreadable
            return
        if not is_enrolled:
            return
        if topic == "availability":
            self._view(head).hear_availability(body["online"], message.retain)
        elif topic == "status":
            self._view(head).hear_status(body, message.retain)
        elif not message.retain:
            self._view(head).hear_latest(body)

    def hear_record(self, record: Record) -> None:
        if record.verified:
            self._view(record.head).hear_record(record)

    def _connection_to(self, head: str) -> Connection:
        screen, connection = self.screen(self.home.choose_head(head)), self.connection
        if connection is None or self.broker_problem:
            raise UnavailableError("The broker is away, so no head can be reached.")
        if screen.state == "offline":
            raise UnavailableError(f"{head} is offline: check its power and its network.")
        return connection

    def _view(self, head: str) -> HeadView:
        return self._views.setdefault(head, HeadView(head))


def _check_in_words(result: Result) -> str:
    """A check that did not pass is raised, so that it never shows as good news."""
    name = f"The check sample {result['sample_id'] or ''}".rstrip()
    if set(result["findings"]) - {"old"}:
        raise MilkspecError(f"{name} did not pass. {result['reason']}")
    return f"{name} read within its limits."
