"""The log of adjustments. A result names its adjustment by ID, and an audit looks it up here."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from sqlalchemy import insert, select, update

from milkspec.records.database import Database
from milkspec.records.record import now
from milkspec.records.schema import adjustments
from milkspec_head.errors import MilkspecError
from milkspec_models.options import with_terminal_hint


class UnknownAdjustmentError(MilkspecError):
    pass


@dataclass(frozen=True)
class LoggedAdjustment:
    head: str
    adjustment: dict[str, Any]
    """As the head takes it: see `milkspec_head.rules.Rules`."""
    who: str
    why: str
    time: datetime = field(default_factory=now)


def log_adjustment(database: Database, entry: LoggedAdjustment, confirmed: bool = True) -> None:
    """Call before sending it to the head, so that no result names an unknown adjustment.

    Unless `confirmed`, it stays out of the log until `confirm_adjustment` sees it on the head.
    """
    name = entry.adjustment["id"]
    with database.writing() as connection:
        earlier = connection.scalar(select(adjustments.c.adjustment).filter_by(id=name).limit(1))
        connection.execute(insert(adjustments), vars(entry) | {"id": name, "confirmed": confirmed})
        # Both are read back, so that they compare in the form that JSON gives them.
        newest = select(adjustments.c.adjustment).order_by(adjustments.c.number.desc()).limit(1)
        if earlier not in (None, connection.scalar(newest)):
            raise MilkspecError(f"Another adjustment has the ID {name}: give this one its own.")


def confirm_adjustment(database: Database, head: str, live: str | None) -> None:
    """`live` is the ID in the head's status. An adjustment with no lines is a removal."""
    query = select(adjustments).filter_by(head=head).order_by(adjustments.c.number.desc())
    with database.writing() as connection:
        sent = connection.execute(query.limit(1)).first()
        if sent is None or sent.confirmed:
            return
        has_lines = sent.adjustment["targets"] or sent.adjustment["bands"]
        if live == (sent.id if has_lines else None):
            confirming = update(adjustments).filter_by(number=sent.number)
            connection.execute(confirming.values(confirmed=True))


def find_adjustment(database: Database, adjustment_id: str | None) -> dict[str, Any]:
    """The one that a result or a status names; empty if it names none."""
    if adjustment_id is None:
        return {}
    with database.reading() as connection:
        query = select(adjustments.c.adjustment).filter_by(id=adjustment_id).limit(1)
        adjustment: dict[str, Any] | None = connection.scalar(query)
    if adjustment is None:
        raise with_terminal_hint(
            UnknownAdjustmentError(f"Adjustment {adjustment_id!r} is not in these records."),
            "Give the --home that made it.",
        )
    return adjustment


def adjustment_log(database: Database, head: str | None = None) -> list[LoggedAdjustment]:
    """Newest first."""
    query = select(*(adjustments.c[part.name] for part in fields(LoggedAdjustment)))
    query = query.filter_by(confirmed=True)
    if head is not None:
        query = query.filter_by(head=head)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(adjustments.c.number.desc()))
        return [LoggedAdjustment(*row) for row in rows]
