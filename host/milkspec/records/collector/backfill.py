"""Asks heads for the results that never arrived, and keeps their clocks right."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from milkspec.connection import Connection, Inbox, Message
from milkspec.fleet.home import Home
from milkspec.fleet.links import BrokerLink
from milkspec.fleet.remote import RemoteHead
from milkspec.fleet.results import Status
from milkspec.records.gaps import Gap
from milkspec.records.heads import HeadState
from milkspec.records.ranges import Ranges, joined
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError

# Mosquitto drops what it cannot queue for a client, which by default is past 1,000 messages.
_MAX_IN_FLIGHT = 1000
_MAX_AT_ONCE = 250
_MAX_RANGES = 8  # a head remembers 16
_MAX_REPLIES = 32
_ANSWER_S = 5
_PATIENCE_S = 2.0  # doubles each time that asking brings nothing
_MAX_WAIT_S = 60
_MAX_FAILED_REQUESTS = 4
_RETRY_LOST_S = 3600


@dataclass
class _Request:
    """The last thing that one head was asked."""

    ranges: Ranges = field(default_factory=list)
    replies: Inbox = field(default_factory=Inbox)
    thread: threading.Thread | None = None
    answered: bool = False
    left: int = 0  # of `ranges`, when last looked at
    moved_s: float = 0  # when it was asked, or last sent something
    failures: int = 0
    in_vain: int = 0
    retry_lost_s: float = 0

    @property
    def is_running(self) -> bool:
        return self.thread is not None and self.thread.is_alive()


class Backfill:
    """Requests missing results. Each head has its own thread, so a silent one delays no other."""

    def __init__(self, home: Home, store: Store, connection: Connection) -> None:
        self._home = home
        self._store = store
        self._connection = connection
        self._requests: dict[str, _Request] = defaultdict(_Request)

    @property
    def is_busy(self) -> bool:
        return any(_in_flight(request) for request in self._requests.values())

    def hear(self, head: str, reply: Message) -> bool:
        """Return whether an answer was awaited."""
        request = self._requests.get(head)
        if not (request and request.is_running and request.replies.qsize() < _MAX_REPLIES):
            return False
        request.replies.put(reply)
        return True

    def welcome(self, head: str) -> None:
        """The head has reconnected, so forget its earlier failures."""
        if request := self._requests.get(head):
            request.failures = request.in_vain = 0

    def ask_for_gaps(self, heads: list[HeadState], may_set_clocks: bool) -> None:
        """Call often, once all that has arrived is stored."""
        gaps = defaultdict(list)
        for gap in self._store.gaps():
            gaps[gap.head].append(gap)
        heard = [(head, head.status) for head in heads if head.verified and head.status]
        heard.sort(key=lambda pair: self._requests[pair[0].name].moved_s)
        due = [
            (head, status) for head, status in heard if self._is_due(head, status, gaps[head.name])
        ]
        room = _MAX_IN_FLIGHT - sum(map(_in_flight, self._requests.values()))
        for head, status in due:
            request = self._requests[head.name]
            ranges = _wanted(status, gaps[head.name], time.monotonic() > request.retry_lost_s)
            size = sum(last - first + 1 for first, last in ranges)
            if size <= room and (ranges or (may_set_clocks and head.needs_the_time)):
                room -= size
                self._ask(head.name, request, ranges, size)

    def _is_due(self, head: HeadState, status: Status, gaps: list[Gap]) -> bool:
        """Check the progress of the head's last request, and say whether to send another."""
        request = self._requests[head.name]
        gaps = [gap for gap in gaps if gap.journal == status["journal"]]
        left = sum(
            max(0, min(gap.last, last) - max(gap.first, first) + 1)
            for gap in gaps
            for first, last in request.ranges
        )
        if left < request.left:
            request.moved_s, request.failures, request.in_vain = time.monotonic(), 0, 0
        request.left = left
        if request.is_running or head.online is False:
            return False
        if request.ranges and not left:
            return True
        patience_s = min(_PATIENCE_S * 2 ** min(request.failures, 10), _MAX_WAIT_S)
        if time.monotonic() - request.moved_s < patience_s:
            return False
        # A head sends its backlog before what it is asked for.
        if left and request.answered and not status["backlog"]:
            request.in_vain, request.answered = request.in_vain + 1, False
            if request.in_vain >= _MAX_FAILED_REQUESTS:
                self._store.give_up(head.name, status["journal"], request.ranges)
                self._requests[head.name] = _Request(retry_lost_s=time.monotonic() + _RETRY_LOST_S)
                return False
        return True

    def _ask(self, name: str, request: _Request, ranges: Ranges, size: int) -> None:
        is_done = request.ranges and not request.left
        request.failures = 0 if is_done or not request.thread else request.failures + 1
        request.ranges, request.left, request.answered = ranges, size, False
        request.moved_s = time.monotonic()
        request.thread = threading.Thread(target=self._run, args=[name, request], daemon=True)
        request.thread.start()

    def _run(self, name: str, request: _Request) -> None:
        link = BrokerLink(self._connection, name, request.replies)
        try:
            head = RemoteHead(self._home.settings_of(name), link, _ANSWER_S)
            for first, last in request.ranges:
                head.resend(first, last)
            if not request.ranges:
                head.status(set_clock=True)
            request.answered = True
        except (MilkspecError, OSError):
            pass  # it is asked again later, and its gaps show until then


def _in_flight(request: _Request) -> int:
    """How many requested results are in flight. A head that has gone quiet has none."""
    quiet_s = time.monotonic() - request.moved_s
    return request.left if quiet_s < (_PATIENCE_S if request.answered else 0.25) else 0


def _wanted(status: Status, gaps: list[Gap], retry_lost: bool) -> Ranges:
    """The next few missing results that the head has already sent and still holds."""
    sent = status["last_sequence"] - status["backlog"]
    ranges: Ranges = []
    room = _MAX_AT_ONCE
    for gap in sorted(gaps, key=lambda gap: gap.lost):
        first = max(gap.first, status["first_sequence"])
        last = min(gap.last, sent, first + room - 1)
        if gap.boot not in (None, status.get("boot")):  # its own boot has the numbers from here
            last = min(last, (status.get("boot_first") or 0) - 1)
        if gap.journal == status["journal"] and first <= last and (retry_lost or not gap.lost):
            ranges.append((first, last))
            room -= last - first + 1
    return joined(ranges[:_MAX_RANGES])
