"""The last status of each head."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from milkspec.fleet.results import Result, Status
from milkspec.records.database import upsert
from milkspec.records.dating import TOLERANCE, note_uptime
from milkspec.records.gaps import Ledgers
from milkspec.records.record import believable, now
from milkspec.records.schema import heads

MAX_UNVERIFIED_HEADS = 500  # anyone who can reach the broker can invent these
_CLOCK_SLACK = timedelta(minutes=1)
_OVERTAKEN_WITHIN = timedelta(seconds=5)
_TWINS_SHOWN_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class Report:
    """A head's status, or the broker's report of whether it is online."""

    head: str
    verified: bool
    status: Status | None = None
    online: bool | None = None
    heard: datetime | None = None
    """When it arrived, if it arrived live. None for a message that the broker had retained."""


@dataclass
class HeadState:
    name: str
    verified: bool
    online: bool | None
    """As the broker last said; None if it has not said since the collector connected."""
    status: Status | None
    heard: datetime
    """When its latest status arrived."""
    is_live: bool = False
    """That status arrived live, so `heard` is also when it was true."""
    twins_seen: datetime | None = None
    """When two heads last took turns under this name and key."""
    awaited: int = 0
    """Results that it has made, and that are still to arrive."""
    lost: int = 0

    @property
    def has_twin(self) -> bool:
        return self.twins_seen is not None and now() - self.twins_seen < _TWINS_SHOWN_FOR

    @property
    def clock_error(self) -> timedelta | None:
        """How far its clock is ahead of this computer's, if that is enough to matter."""
        said = self.status.get("time") if self.status and self.is_live else None
        error = datetime.fromisoformat(said) - self.heard if said else None
        return error if error and abs(error) > _CLOCK_SLACK else None

    @property
    def needs_the_time(self) -> bool:
        """Whether to send it a command, which sets its clock and gets its time in the reply."""
        if (status := self.status) is None:
            return False
        is_unchecked = status.get("boot") is not None and not self.is_live
        is_wrong = self.clock_error is not None and not status.get("clock_synchronised")
        return not status["clock_set"] or is_unchecked or is_wrong

    @property
    def doubt(self) -> str | None:
        """A sentence on a problem that needs attention although all results are being stored."""
        if self.has_twin:
            return (
                f"Two heads are using the name and key of {self.name}. Switch one off, and enrol "
                "it under another name."
            )
        is_far = abs(self.clock_error or timedelta()) > TOLERANCE
        has_network_time = self.status and self.status.get("clock_synchronised")
        if is_far and has_network_time and self.verified and self.online:
            return f"This computer's clock differs from the network time of {self.name}: set it."
        return None

    def not_before(self, result: Result) -> datetime | None:
        """A result that the head had not yet made at its last status cannot be older than that."""
        status = self.status if self.is_live else None
        if not status or result.get("boot") or status["journal"] != result["journal"]:
            return None
        return self.heard if result["sequence"] > status["last_sequence"] else None


def read_heads(connection: Connection, names: set[str] | None = None) -> dict[str, HeadState]:
    """Enrolled ones first."""
    query = select(heads).order_by(~heads.c.verified, heads.c.name)
    rows = connection.execute(query if names is None else query.where(heads.c.name.in_(names)))
    return {row.name: HeadState(**row._asdict()) for row in rows}


def note_heads(connection: Connection, reports: Sequence[Report]) -> None:
    """In the order in which they came."""
    if not reports:
        return
    states = read_heads(connection, {report.head for report in reports})
    strangers = select(func.count()).select_from(heads).where(~heads.c.verified)
    room = MAX_UNVERIFIED_HEADS - connection.execute(strangers).scalar_one()
    signed = [report.status for report in reports if report.verified and report.status]
    ledgers = Ledgers(connection, (status["head"] for status in signed))
    ledgers.look_up([*signed, *(state.status for state in states.values() if state.status)])
    for report in reports:
        state = states.get(report.head)
        if state is None and not report.verified and (room := room - 1) < 0:
            continue
        if state is None or state.verified != report.verified:  # unsigned state is kept apart
            online = state.online if state else None
            state = states[report.head] = HeadState(
                report.head, report.verified, online, None, now()
            )
        if report.status is None:
            state.online = report.online
            # A status that an outage held up is sent on reconnecting, just before this.
            state.is_live &= report.heard is None
        elif not _is_outdated(ledgers, state, report.status, report.heard):
            if report.verified:
                _note_signed(connection, ledgers, state, report.status, report.heard)
            if report.heard or report.status != state.status:
                state.status, state.heard = report.status, report.heard or now()
                state.is_live = report.heard is not None
    ledgers.save()
    rows = [{c.name: getattr(state, c.name) for c in heads.c} for state in states.values()]
    upsert(connection, heads, rows)


def _is_outdated(
    ledgers: Ledgers, state: HeadState, status: Status, heard: datetime | None
) -> bool:
    """A broker may send what it has retained just after the status that replaces it."""
    if not (state.verified and state.status and status.get("boot")):
        return False
    uptime_s = status.get("uptime_s") or 0
    if status["boot"] == state.status.get("boot"):
        return bool(uptime_s < (state.status.get("uptime_s") or 0))
    if heard is None:
        return state.is_live and now() - state.heard < _OVERTAKEN_WITHIN
    boot = ledgers.boot_of(status)
    return bool(boot and boot.uptime_s is not None and uptime_s <= boot.uptime_s)


def _note_signed(
    connection: Connection,
    ledgers: Ledgers,
    state: HeadState,
    status: Status,
    heard: datetime | None,
) -> None:
    before = state.status or status
    is_same_journal = before["journal"] == status["journal"]
    is_back = not is_same_journal and ledgers.knows_journal(status)
    went_back = is_same_journal and status["last_sequence"] < before["last_sequence"]
    ledgers.note_status(status, went_back)
    if heard is None:
        return
    boot, uptime_s = ledgers.boot_of(status), status.get("uptime_s")
    if boot and uptime_s is not None:
        # A boot never resumes, so one that reports again after another boot is a second head.
        other = ledgers.boot_of(before)
        ours, theirs = boot.last_heard, other.last_heard if other and other is not boot else None
        is_back = bool(ours and theirs and theirs >= ours)
        own_time = believable(status.get("time")) if status.get("clock_synchronised") else None
        note_uptime(connection, boot, uptime_s, own_time or heard)
    if is_back:
        state.twins_seen = heard
