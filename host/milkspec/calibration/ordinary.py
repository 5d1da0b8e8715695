"""Ordinary milk without lab values, which shows a model how honest milks vary."""

from dataclasses import replace

from sqlalchemy import or_, select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import can_ids
from milkspec.calibration.readings import LabelledReading, readings_where
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.standings import alerts_of
from milkspec.records.store import Store
from milkspec_head.messages import SAMPLE

_MAX_DELIVERIES = 400  # more teach little, and slow training down
_PLAINLY_WATERED_PCT = 20


def ordinary_readings(store: Store, head: str | None) -> list[LabelledReading]:
    """The plan's cans and the newest deliveries, labelled as unwatered: nearly all of them are."""
    on_head = [equals("head", head, indexed=False)] if head else []
    deliveries = results.c.id.in_(ordinary_deliveries(store, head, _MAX_DELIVERIES))
    readings = readings_where(store, or_(lab.has_one_of(can_ids()), deliveries), *on_head)
    last = {reading.name: reading for reading in readings if not reading.labels}
    return [replace(reading, labels={"added_water_pct": 0.0}) for reading in last.values()]


def ordinary_deliveries(store: Store, head: str | None, most: int) -> list[int]:
    """The IDs of the newest deliveries, without any that might be watered."""
    doubted = {alert.supplier for alert in alerts_of(store)}
    query = select(results.c.id).where(
        equals("kind", SAMPLE, indexed=head is None),
        *([equals("head", head, indexed=True)] if head else []),
        lab.IS_A_READING,
        results.c.sound,
        or_(results.c.supplier.is_(None), results.c.supplier.not_in(doubted)),
        or_(results.c.added_water_pct.is_(None), results.c.added_water_pct < _PLAINLY_WATERED_PCT),
    )
    with store.reading() as connection:
        return list(connection.scalars(query.order_by(results.c.time.desc()).limit(most)))
