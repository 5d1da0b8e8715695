"""The records of a collection centre, and the questions that its pages and commands ask of them.

with Store(home) as store:
    for record in store.records(Selection(supplier="17"), limit=10):
        print(record.time, record.values["fat_pct"], record.verdict)
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import islice
from typing import Any

from sqlalchemy import Select, func, select

from milkspec.fleet.results import Result
from milkspec.records import schema, summaries, writer
from milkspec.records.database import Database
from milkspec.records.deliveries import Delivery, fetch_deliveries
from milkspec.records.gaps import Gap, Ledgers
from milkspec.records.heads import HeadState, Report, note_heads, read_heads
from milkspec.records.ranges import Ranges
from milkspec.records.record import Arrival, Record
from milkspec.records.schema import deliveries, results
from milkspec.records.selection import DELIVERIES, Selection
from milkspec.records.shifts import Shift, Shifts
from milkspec.records.summaries import Totals
from milkspec.records.writer import SetAside
from milkspec_head.errors import MilkspecError

EVERYTHING = Selection()
_PAGE = 500


class DamagedError(MilkspecError):
    """What was stored cannot be read back."""


class Store(Database):
    def add(
        self,
        arrivals: Sequence[Arrival] = (),
        reports: Sequence[Report] = (),
        refused: Sequence[SetAside] = (),
    ) -> list[int]:
        """Keep all of it or none. Return the IDs of the results that were new."""
        with self.writing() as connection:
            ids = writer.add_results(connection, arrivals)
            note_heads(connection, reports)
            writer.put_aside(connection, refused)
        return ids

    def records(
        self, selection: Selection = EVERYTHING, limit: int = 50, before: int | None = None
    ) -> list[Record]:
        """Newest first. For the next page, pass the last record's ID as `before`."""
        query = select(results).where(*selection.conditions())
        if before is not None:
            if (edge := self.record(before)) is None:
                return []
            is_older = (results.c.time < edge.time) | (results.c.id < edge.id)
            query = query.where(results.c.time <= edge.time, is_older)
        return self.fetch(query.order_by(results.c.time.desc(), results.c.id.desc()).limit(limit))

    def record(self, record_id: int) -> Record | None:
        return next(iter(self.with_ids([record_id])), None)

    def with_ids(self, ids: Sequence[int]) -> list[Record]:
        wanted = results.c.id.in_([number for number in ids if 0 < number < 2**31])
        return self.fetch(select(results).where(wanted).order_by(results.c.id))

    def find(self, head: str, journal: str, sequence: int, verified: bool = True) -> Record | None:
        """The last to arrive, if the head's storage was restored and two have this number."""
        key = {"head": head, "journal": journal, "sequence": sequence, "verified": verified}
        query = select(results).filter_by(**key).order_by(results.c.id.desc())
        return next(iter(self.fetch(query)), None)

    def deliveries(
        self, selection: Selection = EVERYTHING, limit: int = 50, before: Delivery | None = None
    ) -> list[Delivery]:
        """Newest first, void ones included. For the next page, pass the last one as `before`."""
        query = select(deliveries).select_from(DELIVERIES).where(*selection.delivery_conditions())
        if before:
            is_older = (deliveries.c.time < before.time) | (deliveries.c.id < before.id)
            query = query.where(deliveries.c.time <= before.time, is_older)
        query = query.order_by(deliveries.c.time.desc(), deliveries.c.id.desc()).limit(limit)
        with self.reading() as connection:
            return fetch_deliveries(connection, query)

    def delivery_of(self, record: Record) -> Delivery | None:
        """None for a check or a calibration sample."""
        its_own = select(results.c.delivery).filter_by(id=record.id).scalar_subquery()
        with self.reading() as connection:
            found = fetch_deliveries(connection, select(deliveries).filter_by(id=its_own))
        return next(iter(found), None)

    def void_among(self, records: Sequence[Record]) -> set[int]:
        """The IDs of their deliveries that are void."""
        theirs = deliveries.c.id.in_([record.delivery for record in records])
        with self.reading() as connection:
            return set(connection.scalars(select(deliveries.c.id).where(theirs, deliveries.c.void)))

    def message(self, record_id: int) -> Result:
        """A stored result as its head sent it, with its raw counts."""
        if not (payload := self.payload(record_id)):
            name = (record := self.record(record_id)) and record.name
            raise DamagedError(
                f"The stored message of {name} is damaged, so its raw counts cannot be read. Its "
                "values and litres still count. A backup may have an undamaged copy."
            )
        message: Result = json.loads(payload)
        return message

    def payload(self, record_id: int) -> bytes:
        """Empty if it is damaged."""
        with self.reading() as connection:
            query = select(schema.messages.c.payload).filter_by(id=record_id)
            return _decompressed(connection.scalar(query))

    def with_payloads(self, selection: Selection = EVERYTHING) -> Iterator[tuple[Record, bytes]]:
        """Every selected record with its `payload`, oldest first, in little memory."""
        query = select(results, schema.messages.c.payload).outerjoin(schema.messages)
        query = query.where(*selection.conditions()).order_by(results.c.time, results.c.id)
        with self.reading() as connection:
            for row in connection.execute(query.execution_options(yield_per=_PAGE)):
                yield Record.from_row(row), _decompressed(row.payload)

    def count(self, selection: Selection = EVERYTHING) -> int:
        with self.reading() as connection:
            query = select(func.count()).select_from(results).where(*selection.conditions())
            return connection.execute(query).scalar_one()

    def shift_summaries(
        self,
        selection: Selection = EVERYTHING,
        limit: int | None = 14,
        shifts: Shifts = Shifts(),  # noqa: B008 (it is frozen)
    ) -> list[tuple[Shift, Totals]]:
        """The newest `limit` shifts, with a row for each source in each."""
        with self.reading() as connection:
            newest = islice(summaries.by_shift(connection, selection, shifts), limit)
            return [(shift, totals) for shift, sources in newest for totals in sources]

    def milk_summaries(
        self, selection: Selection, shifts: Shifts
    ) -> list[tuple[Shift, str | None, Totals]]:
        """Newest first, with a row for each kind of milk and each source in each shift."""
        with self.reading() as connection:
            return list(summaries.by_shift_and_milk(connection, selection, shifts))

    def supplier_summaries(
        self, selection: Selection = EVERYTHING, limit: int | None = 25, after: str | None = None
    ) -> list[tuple[str | None, Totals]]:
        """A row for each source of each supplier. For the next page, pass the last as `after`."""
        with self.reading() as connection:
            return summaries.by_supplier(connection, selection, after, limit)

    def heads(self) -> list[HeadState]:
        """Every head that has been heard from, enrolled ones first."""
        with self.reading() as connection:
            heads = read_heads(connection)
        for gap in self.gaps():
            if head := heads.get(gap.head):
                head.lost += gap.size * gap.lost
                head.awaited += gap.size * (not gap.lost)
        return list(heads.values())

    def forget_availability(self) -> None:
        with self.writing() as connection:
            connection.execute(schema.heads.update().values(online=None, is_live=False))

    def gaps(self) -> list[Gap]:
        with self.reading() as connection:
            return Ledgers(connection).gaps()

    def give_up(self, head: str, journal: str, ranges: Ranges) -> None:
        """Record that the head does not send these when asked. They are still kept if they come."""
        with self.writing() as connection:
            ledgers = Ledgers(connection, [head])
            ledgers.give_up(head, journal, ranges)
            ledgers.save()

    def set_aside_count(self) -> int:
        with self.reading() as connection:
            return connection.scalar(select(func.max(schema.set_aside.c.number))) or 0

    def set_aside(self, limit: int | None = 50) -> list[SetAside]:
        """Newest first."""
        table = schema.set_aside
        query = select(*(table.c[part.name] for part in fields(SetAside)))
        with self.reading() as connection:
            rows = connection.execute(query.order_by(table.c.number.desc()).limit(limit))
            return [SetAside(*row) for row in rows]

    def fetch(self, query: Select[Any]) -> list[Record]:
        """For a query of your own on all the columns of `schema.results`."""
        with self.reading() as connection:
            return [Record.from_row(row) for row in connection.execute(query)]


def _decompressed(stored: bytes | None) -> bytes:
    try:
        return zlib.decompress(stored or b"")
    except zlib.error:
        return b""
