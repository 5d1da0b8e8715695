"""Puts a head on hold and clears it, with a log of who did so and why.

An entry is written before the command is sent, so that every change has a name. It appears in the
log only after a status from the head confirms it, however much later that is.
"""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from milkspec.fleet.remote import RemoteHead
from milkspec.fleet.results import Status
from milkspec.records.accountability import checked_who_and_why
from milkspec.records.adjustments import confirm_adjustment
from milkspec.records.database import Database
from milkspec.records.record import Record, now
from milkspec.records.schema import holds
from milkspec_head.errors import MilkspecError
from milkspec_head.rules import NOT_TRANSFERRED

THE_HEAD = "the head"
MAX_CHARACTERS = 500


@dataclass(frozen=True)
class HoldEntry:
    head: str
    cleared: bool
    """False where the hold began."""
    who: str
    why: str
    journal: str
    sequence: int
    """The head's last result at the time."""
    time: datetime = field(default_factory=now)

    @property
    def restarts_rules(self) -> bool:
        """False for a hold that ended by itself, as on a wiped head: nothing was repaired."""
        return self.cleared and self.who != THE_HEAD

    def follows(self, record: Record) -> bool:
        if record.journal == self.journal:
            return record.sequence <= self.sequence
        return record.time <= self.time


def hold_log(database: Database, head: str) -> list[HoldEntry]:
    """Newest first."""
    query = select(*(holds.c[part.name] for part in fields(HoldEntry)))
    query = query.filter_by(head=head, confirmed=True).order_by(holds.c.number.desc())
    with database.reading() as connection:
        return [HoldEntry(*row) for row in connection.execute(query)]


def logged_hold(database: Database, head: str) -> str | None:
    """Why the head is on hold, as far as the log knows."""
    with database.reading() as connection:
        return _hold_of(_newest(connection, head, confirmed=True))


def lacks_transfer(status: Status) -> bool:
    return bool(status["hold"] == NOT_TRANSFERRED.format(status["model"]))


def read_status(database: Database, head: RemoteHead) -> Status:
    """Get the head's status, and update the logs of holds and adjustments to match it."""
    with database.reading() as connection:
        before = _log_state(connection, head.name)
    status = head.status()
    confirm_adjustment(database, head.name, status["adjustment"])
    with database.writing() as connection:
        if _log_state(connection, head.name) == before:  # otherwise this status may be outdated
            _follow(connection, status)
    return status


def put_on_hold(database: Database, head: RemoteHead, status: Status, why: str) -> None:
    """Refused if the head's hold, model or adjustment is no longer as in `status`."""
    _change(database, head, status, _entry(status, False, "the run rules", why))


def clear_hold(
    database: Database, head: RemoteHead, who: str, why: str, hold: str | None = None
) -> str:
    """Let the head judge milk again, and restart its run rules. Return why it was held.

    If `hold` is given, only that hold is cleared, and not one that the user has not seen.
    """
    who, why = checked_who_and_why(who, why)
    status = read_status(database, head)
    if not status["hold"]:
        raise MilkspecError(f"{head.name} is not on hold.")
    if hold not in (None, status["hold"]):
        raise MilkspecError(
            f"Nothing was cleared, because {head.name} is now on hold for another reason. "
            f"{status['hold']}"
        )
    _change(database, head, status, _entry(status, True, who, why))
    return str(status["hold"])


def _change(database: Database, head: RemoteHead, status: Status, entry: HoldEntry) -> None:
    with database.writing() as connection:
        connection.execute(insert(holds), vars(entry) | {"confirmed": False})
    expect = {key: status[key] for key in ("hold", "model", "adjustment")}
    head.configure(hold=None if entry.cleared else entry.why, expect=expect)
    read_status(database, head)


def _follow(connection: Connection, status: Status) -> None:
    name, hold = status["head"], status["hold"]
    logged, asked = _newest(connection, name, confirmed=True), _newest(connection, name)
    if hold == _hold_of(logged):
        return
    # A clearing can uncover the hold for a missing transfer, which waits behind any other.
    reached = (hold, None) if lacks_transfer(status) else (hold,)
    if asked and not asked.confirmed and _hold_of(asked) in reached:
        connection.execute(update(holds).filter_by(number=asked.number).values(confirmed=True))
        logged = asked
    if hold != _hold_of(logged):
        entry = _entry(status, not hold, THE_HEAD, hold or "The reason for the hold has gone.")
        connection.execute(insert(holds), vars(entry) | {"confirmed": True})


def _entry(status: Status, cleared: bool, who: str, why: str) -> HoldEntry:
    return HoldEntry(status["head"], cleared, who, why, status["journal"], status["last_sequence"])


def _newest(connection: Connection, head: str, **more: bool) -> Row[Any] | None:
    query = select(holds).filter_by(head=head, **more).order_by(holds.c.number.desc())
    return connection.execute(query.limit(1)).first()


def _hold_of(entry: Row[Any] | None) -> str | None:
    return None if entry is None or entry.cleared else entry.why


def _log_state(connection: Connection, head: str) -> tuple[int, ...]:
    counts = select(func.count(), func.count().filter(holds.c.confirmed))
    return tuple(connection.execute(counts.where(holds.c.head == head)).one())
