"""Putting a head on hold and clearing it, with a log of who did so and why."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from sqlalchemy import insert, select

from milkspec.fleet.remote import RemoteHead
from milkspec.records.database import Database
from milkspec.records.record import Record, now
from milkspec.records.schema import holds
from milkspec_head.errors import MilkspecError

_MOST_CHARACTERS = 500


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

    def follows(self, record: Record) -> bool:
        if record.journal == self.journal:
            return record.sequence <= self.sequence
        return record.time <= self.time


def hold_log(database: Database, head: str) -> list[HoldEntry]:
    """Newest first."""
    query = select(*(holds.c[part.name] for part in fields(HoldEntry))).filter_by(head=head)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(holds.c.number.desc()))
        return [HoldEntry(*row) for row in rows]


def put_on_hold(database: Database, head: RemoteHead, why: str) -> None:
    _log(database, head.configure(hold=why), False, "the run rules", why)


def note_own_hold(database: Database, status: dict[str, Any]) -> None:
    """Log a hold that a head has put on itself, unless it is in the log already."""
    newest = next(iter(hold_log(database, status["head"])), None)
    if status["hold"] and (newest is None or newest.cleared):
        _log(database, status, False, "the head", status["hold"])


def clear_hold(database: Database, head: RemoteHead, who: str, why: str) -> str:
    """Let the head judge milk again, and start its run rules afresh. Return why it was held."""
    who, why = accounted_for(who, why)
    status = head.status()
    if not status["hold"]:
        raise MilkspecError(f"{head.name} is not on hold.")
    note_own_hold(database, status)
    # Logged first, so that no hold ever ends without a name on it.
    _log(database, status, True, who, why)
    head.configure(hold=None)
    return str(status["hold"])


def accounted_for(who: str, why: str) -> tuple[str, str]:
    """A name and a reason that are fit for a log: there, and on one line."""
    who, why = (" ".join(text.split()) for text in (who, why))
    if not who or not why:
        raise MilkspecError("Say who you are and why you do this: both go in the log.")
    if max(len(who), len(why)) > _MOST_CHARACTERS or not (who + why).isprintable():
        raise MilkspecError(f"Give who and why in up to {_MOST_CHARACTERS} printable characters.")
    return who, why


def _log(database: Database, status: dict[str, Any], cleared: bool, who: str, why: str) -> None:
    entry = HoldEntry(status["head"], cleared, who, why, status["journal"], status["last_sequence"])
    with database.writing() as connection:
        connection.execute(insert(holds), vars(entry))
