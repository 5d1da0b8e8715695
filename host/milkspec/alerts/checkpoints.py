"""Checkpoints of the screen's state, from which it resumes, or replays after a change.

A late backlog, a correction, a merge and a lab result are all handled the same way: every
checkpoint after the earliest affected delivery is deleted. So alerts depend only on what the
records say, and not on the order in which they arrived.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, update

from milkspec.records.database import Database, read_counter, write_counter
from milkspec.records.record import Source, now
from milkspec.records.schema import (
    deliveries,
    lab_values,
    results,
    screen_checkpoints,
    screen_points,
)
from milkspec.records.selection import Unindexed

FIRST_RUN_REACHES_BACK = timedelta(days=120)
_MAX_SPACING = 64  # shifts
_KEPT_OF_EACH_SPACING = 3
_SEEN = ("screen_next_revision", "screen_next_lab_value")  # counters
_table = screen_checkpoints


class Stream(NamedTuple):
    """Each head has its own optics, and sources never mix, so each pair has its own screen."""

    head: str
    source: Source

    def rows_of(self, table: Table) -> ColumnElement[bool]:
        return (table.c.head == self.head) & (Unindexed(table.c.source) == self.source)


class Seen(NamedTuple):
    """The first delivery revision and the first lab value that are not yet processed."""

    revision: int
    lab_value: int


@dataclass(frozen=True)
class Checkpoint:
    number: int
    """How many shifts it covers."""
    until: datetime
    seen: Seen


def newest_changes(connection: Connection) -> Seen:
    last_lab_value = connection.scalar(select(func.max(lab_values.c.number))) or 0
    return Seen(read_counter(connection, "revision") + 1, last_lab_value + 1)


def drop_outdated(database: Database) -> list[Stream]:
    """Delete checkpoints that changes have made outdated. Return the streams that need work."""
    with database.reading() as connection:
        seen, newest = _seen(connection), newest_changes(connection)
        changes = _changes(connection, seen) if newest != seen else None
    if changes is not None:
        with database.writing() as connection:
            if _seen(connection) == seen:  # or else another process has just done this
                for stream, (earliest, latest) in changes.items():
                    _go_back(connection, stream, earliest, latest)
                for counter, value in zip(_SEEN, newest, strict=True):
                    write_counter(connection, counter, value)
    streams = select(_table.c.head, _table.c.source).group_by(_table.c.head, _table.c.source)
    with database.reading() as connection:
        behind = streams.having(func.count().filter(_table.c.is_current) == 0)
        return [Stream(*row) for row in connection.execute(behind)]


def newest_checkpoint(connection: Connection, stream: Stream) -> Checkpoint:
    query = select(_table.c.number, _table.c.until).where(stream.rows_of(_table))
    number, until = connection.execute(query.order_by(_table.c.number.desc()).limit(1)).one()
    return Checkpoint(number, until, _seen(connection))


def state_at(connection: Connection, stream: Stream, checkpoint: Checkpoint) -> bytes | None:
    """None before the first shift."""
    query = select(_table.c.state).where(
        stream.rows_of(_table), _table.c.number == checkpoint.number
    )
    state: bytes | None = connection.scalar(query)
    return state


def is_kept(number: int, newest: int) -> bool:
    """Whether to keep a checkpoint. Older ones are spaced more widely.

    At most 15 are kept, and the oldest is two to three months old.
    """
    spacing = min(number & -number or _MAX_SPACING, _MAX_SPACING)
    return newest - number < _KEPT_OF_EACH_SPACING * spacing


def save(
    connection: Connection,
    stream: Stream,
    states: list[tuple[int, datetime, bytes]],
    is_current: bool,
) -> None:
    """Add checkpoints, oldest first. If `is_current`, nothing more waits for the stream."""
    for number, until, state in states:
        row = {"number": number, "until": until, "state": state, "is_current": False}
        connection.execute(insert(_table), stream._asdict() | row)
    theirs = stream.rows_of(_table)
    numbers = list(connection.scalars(select(_table.c.number).where(theirs)))
    thinned = [number for number in numbers if not is_kept(number, max(numbers))]
    connection.execute(delete(_table).where(theirs, _table.c.number.in_(thinned)))
    newest = update(_table).where(theirs, _table.c.number == max(numbers))
    connection.execute(newest.values(is_current=is_current))


def start_afresh(connection: Connection, stream: Stream, latest: datetime) -> None:
    connection.execute(delete(_table).where(stream.rows_of(_table)))
    until = min(latest, now()) - FIRST_RUN_REACHES_BACK
    row = {"number": 0, "until": until, "state": None, "is_current": False}
    connection.execute(insert(_table), stream._asdict() | row)


def _seen(connection: Connection) -> Seen:
    return Seen(*(read_counter(connection, counter) for counter in _SEEN))


def _changes(connection: Connection, seen: Seen) -> dict[Stream, tuple[datetime, datetime]]:
    """The times of the first and last delivery that has changed, in each stream that has any."""
    points, is_changed = screen_points.c, deliveries.c.revision >= seen.revision
    is_new_value = lab_values.c.number >= seen.lab_value
    by_label = results.c.sample_id.in_(select(lab_values.c.sample_id).where(is_new_value))
    by_number = results.c.id.in_(select(lab_values.c.record).where(is_new_value))
    samples = select(*results.c["supplier", "time"]).where(by_label | by_number).subquery()
    was_alerted = (points.supplier == samples.c.supplier) & points.alert.is_not(None)
    queries = (
        select(*deliveries.c["head", "source", "time"]).where(is_changed),
        # Their old dates too, in case the date was corrected.
        select(*points["head", "source", "time"]).where(
            points.delivery.in_(select(deliveries.c.id).where(is_changed))
        ),
        # A lab result settles its supplier's alert, at whichever head that was raised.
        select(points.head, points.source, samples.c.time).where(was_alerted),
    )
    spans: dict[Stream, tuple[datetime, datetime]] = {}
    for rows in (query.subquery() for query in queries):
        key = Unindexed(rows.c.head), Unindexed(rows.c.source)
        query = select(*key, func.min(rows.c.time), func.max(rows.c.time)).group_by(*key)
        for head, source, first, last in connection.execute(query):
            if source != "unverified":
                earliest, latest = spans.get(
                    stream := Stream(head, cast(Source, source)), (first, last)
                )
                spans[stream] = min(earliest, first), max(latest, last)
    return spans


def _go_back(connection: Connection, stream: Stream, earliest: datetime, latest: datetime) -> None:
    """Delete the checkpoints after `earliest`. The oldest stays, so older changes are ignored."""
    theirs = stream.rows_of(_table)
    oldest = connection.scalar(select(func.min(_table.c.number)).where(theirs))
    if oldest is None:
        start_afresh(connection, stream, latest)
        return
    is_outdated = (_table.c.until > earliest) & (_table.c.number > oldest)
    connection.execute(delete(_table).where(theirs, is_outdated))
    connection.execute(update(_table).where(theirs).values(is_current=False))
