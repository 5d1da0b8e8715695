"""What the lab found, by sample ID. A corrected value is marked as replaced, and stays."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    func,
    insert,
    select,
    update,
)

from milkspec.fleet.home import Home
from milkspec.records import schema
from milkspec.records.database import Database
from milkspec.records.record import Record, now
from milkspec.records.schema import in_seconds, results
from milkspec_head.messages import CHECK

Values = dict[str, float]

# Milk spoils, so an ID that is used again after this time must be another bottle.
KEEPS = timedelta(days=3)
_KEEPS_S = int(KEEPS.total_seconds())
# A reading against a drifted reference says nothing about the milk or the head.
IS_STEADY = results.c.verified & ~results.c.flags.contains("reference_drifted")
IS_A_READING = IS_STEADY & (results.c.kind != CHECK) & ~results.c.superseded
_table = schema.lab_values


@dataclass(frozen=True)
class Conflict:
    sample_id: str
    target: str
    stored: float
    given: float

    def __str__(self) -> str:
        return f"{self.target} of {self.sample_id!r} from {self.stored:g} to {self.given:g}"


def lab_values(database: Database, only: Collection[str] | None = None) -> dict[str, Values]:
    """The current values of every sample, or of `only` these."""
    query = select(_table.c.sample_id, _table.c.target, _table.c.value).where(~_table.c.replaced)
    if only is not None:
        query = query.where(_table.c.sample_id.in_(only))
    found: dict[str, Values] = defaultdict(dict)
    with database.reading() as connection:
        for sample_id, target, value in connection.execute(query.order_by(_table.c.number)):
            found[sample_id][target] = value
    return dict(found)


def keep_lab_values(
    database: Database,
    samples: Mapping[str, Values],
    origin: str,
    replace: bool = False,
    record_ids: Mapping[str, int] | None = None,
) -> tuple[int, list[Conflict]]:
    """Return how many values were stored, and those that differ from earlier ones.

    If any differ, nothing at all is stored without `replace`.
    """
    with database.writing() as connection:
        standing = connection.execute(select(_table).where(~_table.c.replaced))
        earlier = {(row.sample_id, row.target): row for row in standing}
        rows: list[dict[str, object]] = []
        conflicts, replaced = [], []
        for sample_id, values in samples.items():
            for target, value in values.items():
                row = earlier.get((sample_id, target))
                if row and row.value != value:
                    conflicts.append(Conflict(sample_id, target, row.value, value))
                    replaced.append(row.number)
                if not row or row.value != value:
                    bottle = {"sample_id": sample_id, "record": (record_ids or {}).get(sample_id)}
                    rows.append(bottle | {"target": target, "value": value})
        if not rows or (conflicts and not replace):
            return 0, conflicts
        for number in replaced:
            connection.execute(update(_table).filter_by(number=number).values(replaced=True))
        connection.execute(insert(_table).values(origin=origin, time=now()), rows)
    return len(rows), conflicts


def simulated_lab_mark(home: Home) -> Path:
    """A file that marks a home with simulated lab values, which must not label real milk."""
    return home.path / "simulated-lab"


def bottle_of(record: Record) -> str:
    """The ID for a record's lab values. A milk measured by the button has no sample ID."""
    return record.sample_id or f"{record.head}#{record.sequence}/{record.journal}"


def bottle_ids() -> Select[Any]:
    """A query for the samples that have lab values."""
    return select(_table.c.sample_id).correlate(None)


def is_analysed() -> ColumnElement[bool]:
    """An SQL condition on the results: the lab has values for this same milk."""
    # A value that was here long before the reading is of an earlier milk with the same ID.
    in_time = select(_table.c.number).where(
        _table.c.sample_id == results.c.sample_id,
        in_seconds(_table.c.time) >= in_seconds(results.c.time) - _KEEPS_S,
    )
    by_number = results.c.id.in_(select(_table.c.record).where(_table.c.record.is_not(None)))
    return (has_one_of(bottle_ids()) & in_time.exists()) | by_number


def has_one_of(sample_ids: Select[Any]) -> ColumnElement[bool]:
    return results.c.sample_id.in_(sample_ids) & results.c.sample_id.not_in(reused(sample_ids))


def reused(sample_ids: Select[Any]) -> Select[Any]:
    """A query for the IDs that were used for several milks, so a lab value could be for any."""
    span_s = func.max(in_seconds(results.c.time)) - func.min(in_seconds(results.c.time))
    return (
        select(results.c.sample_id)
        .where(results.c.sample_id.in_(sample_ids), IS_A_READING)
        .group_by(results.c.sample_id)
        .having((span_s > _KEEPS_S) | (func.count(results.c.supplier.distinct()) > 1))
        .correlate(None)
    )
