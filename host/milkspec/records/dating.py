"""Dates a result whose head did not know the date, or had the wrong one.

A head always knows its uptime. A status that arrives live links that uptime to this computer's
clock, and so dates every result of the same boot.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from milkspec.records.gaps import Boot
from milkspec.records.schema import messages, results
from milkspec.records.settling import settle

# More than clocks drift or messages wait, and less than a wrong time zone.
TOLERANCE = timedelta(minutes=15)


class Dated(NamedTuple):
    time: datetime
    time_is_arrival: bool
    time_is_estimate: bool


def date_of(
    head_time: datetime | None,
    arrived: datetime,
    by_uptime: datetime | None = None,
    not_before: datetime | None = None,
) -> Dated:
    """Use the head's own date unless there is evidence against it."""
    if by_uptime:
        if head_time and abs(head_time - by_uptime) <= TOLERANCE:
            return Dated(head_time, False, False)
        return Dated(min(by_uptime, arrived), False, True)
    if head_time and (not_before or head_time) - TOLERANCE <= head_time <= arrived + TOLERANCE:
        return Dated(head_time, False, False)
    return Dated(arrived, True, True)


def by_uptime(boot: Boot | None, uptime_s: int | None) -> datetime | None:
    if boot is None or boot.started is None or uptime_s is None:
        return None
    return boot.started + timedelta(seconds=uptime_s)


def date_of_result(connection: Connection, head: str, boot: str, sequence: int) -> datetime | None:
    """If it is stored and its date is known. Whatever follows it cannot be older."""
    key = {"head": head, "sequence": sequence, "boot": boot, "verified": True}
    query = select(results.c.time).filter_by(**key, time_is_arrival=False)
    time: datetime | None = connection.scalar(query)
    return time


def note_uptime(connection: Connection, boot: Boot, uptime_s: int, moment: datetime) -> None:
    """Record that the head's uptime was `uptime_s` at `moment`, and correct affected dates."""
    earlier, confirmed_s = boot.started, boot.uptime_s
    boot.started, boot.uptime_s = moment - timedelta(seconds=uptime_s), uptime_s
    if earlier and abs(boot.started - earlier) < TOLERANCE / 3:
        return
    # Keep dates that an earlier status confirmed: this computer's clock may be wrong now.
    is_open = results.c.time_is_estimate | (results.c.uptime_s > (confirmed_s or -1))
    columns = results.c[("id", "delivery", "head_time", "uptime_s", *Dated._fields)]
    query = (
        select(*columns, messages.c.arrived)
        .join_from(results, messages)
        .where(
            results.c.head == boot.head,
            results.c.sequence >= boot.first,
            results.c.boot == boot.boot,
            results.c.verified,
            is_open,
        )
    )
    changes: list[dict[str, Any]] = []
    moved = set()
    for row in connection.execute(query):
        dated = date_of(row.head_time, row.arrived, by_uptime(boot, row.uptime_s))
        if dated != (row.time, row.time_is_arrival, row.time_is_estimate):
            changes.append(dated._asdict() | {"number": row.id})
            moved.add(row.delivery)
    if changes:
        connection.execute(update(results).filter_by(id=bindparam("number")), changes)
        settle(connection, moved - {None}, moment)
