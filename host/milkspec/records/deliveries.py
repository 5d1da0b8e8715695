"""A delivery: one can, from one supplier, with every test that was made of it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, select

from milkspec.records.record import Record, Source
from milkspec.records.schema import results


@dataclass(frozen=True, kw_only=True)
class Delivery:
    id: int
    head: str
    source: Source
    time: datetime
    """Of its first test. This decides its shift, however much later it is tested again."""
    supplier: str | None
    litres: float | None
    milk: str | None
    """The kind of milk, if it was stated."""
    void: bool
    """It counts in no total."""
    corrected: bool
    changed: datetime
    """When it was stored, or last retested or corrected."""
    revision: int
    """Rises with every change to any delivery, so a reader can ask what is new to it."""
    tests: list[Record]
    """In the order in which they were made."""

    @property
    def test(self) -> Record:
        """The last test, which is the one that counts."""
        return self.tests[-1]


def fetch_deliveries(connection: Connection, query: Select[Any]) -> list[Delivery]:
    """For a query on all the columns of `schema.deliveries`, of up to a few thousand rows."""
    rows = [row._asdict() for row in connection.execute(query)]
    theirs = select(results).where(results.c.delivery.in_([row["id"] for row in rows]))
    tests = defaultdict(list)
    for test in connection.execute(theirs.order_by(results.c.sequence, results.c.id)):
        tests[test.delivery].append(Record.from_row(test))
    for row in rows:
        del row["test"]
    # One that has no tests was joined to another between the two queries.
    return [Delivery(**row, tests=tests[row["id"]]) for row in rows if row["id"] in tests]
