"""Deliveries added up by shift and by supplier."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, case, func, select

from milkspec.records.record import Source
from milkspec.records.schema import deliveries, in_seconds, results
from milkspec.records.selection import DELIVERIES, Selection, Unindexed
from milkspec.records.shifts import Shift, Shifts
from milkspec_head.targets import MILK_TARGET_NAMES


@dataclass(frozen=True)
class Totals:
    """Of the deliveries from one source. A retested delivery counts once, by its last test."""

    source: Source
    deliveries: int
    litres: float
    without_litres: int
    verdicts: Counter[str]
    departures: int
    undated: int
    """Placed by their arrival, as the head did not know the date."""
    redated: int
    """Placed by other evidence than the head's own date, which was missing or wrong."""
    corrected: int
    voided: int
    """These are in no other figure."""
    changed: datetime
    """When the last of them was stored, retested or corrected."""
    means: dict[str, float | None]
    """Weighted by litres; a delivery without litres weighs as much as the others do on average.

    A value that a head gave only as a range is in no mean.
    """


_NARROW_ROWS = 20_000
_WEIGHT = func.coalesce(deliveries.c.litres, 1.0)
_HAS_LITRES = deliveries.c.litres.is_not(None)


def by_shift(
    connection: Connection, selection: Selection, shifts: Shifts
) -> Iterator[tuple[Shift, list[Totals]]]:
    """The shifts that have deliveries, newest first."""
    for shift, conditions in _shifts(connection, selection, shifts):
        yield shift, _totals(connection.execute(_sums(conditions)).all())


def by_shift_and_milk(
    connection: Connection, selection: Selection, shifts: Shifts
) -> Iterator[tuple[Shift, str | None, Totals]]:
    for shift, conditions in _shifts(connection, selection, shifts):
        rows = connection.execute(_sums(conditions, deliveries.c.milk)).all()
        for milk, totals in _by_first_column(rows):
            yield shift, milk, totals


def _shifts(
    connection: Connection, selection: Selection, shifts: Shifts
) -> Iterator[tuple[Shift, list[ColumnElement[bool]]]]:
    times = select(deliveries.c.time).select_from(DELIVERIES).order_by(deliveries.c.time.desc())
    while newest := connection.scalar(times.where(*selection.delivery_conditions()).limit(1)):
        shift = shifts.at(newest)
        since = max(shift.since, selection.since or shift.since)
        until = min(shift.until, selection.until or shift.until)
        yield shift, replace(selection, since=since, until=until).delivery_conditions()
        selection = replace(selection, until=shift.since)


def by_supplier(
    connection: Connection, selection: Selection, after: str | None, limit: int | None
) -> list[tuple[str | None, Totals]]:
    """In order of ID. Deliveries that name no supplier come first, on the first page."""
    supplier = deliveries.c.supplier
    rows: list[Row[Any]] = []
    if limit is None or selection.supplier is not None:
        pages = [selection.delivery_conditions()]
    else:
        wanted = selection.delivery_conditions(indexed=False)
        names = _suppliers(connection, selection, after or "", limit)
        pages = [[*wanted, supplier.is_(None)]] * (after is None)
        pages.append([*wanted, supplier.in_(names)])
    for conditions in pages:
        rows += connection.execute(_sums(conditions, supplier)).all()
    return _by_first_column(rows)


def of_suppliers(
    connection: Connection, selection: Selection, ids: Sequence[str]
) -> list[tuple[str | None, Totals]]:
    """In the order given."""
    conditions = [*selection.delivery_conditions(indexed=False), deliveries.c.supplier.in_(ids)]
    rows = _by_first_column(connection.execute(_sums(conditions, deliveries.c.supplier)).all())
    return sorted(rows, key=lambda row: ids.index(row[0]))


def _suppliers(connection: Connection, selection: Selection, after: str, limit: int) -> list[str]:
    # A narrow selection is quickest by its own index, and a wide one in the suppliers' order.
    named = select(deliveries.c.supplier).select_from(DELIVERIES)
    beyond = named.where(*selection.delivery_conditions()).offset(_NARROW_ROWS).limit(1)
    is_narrow = connection.execute(beyond).first() is None
    if selection.until and not is_narrow:
        # Given both ends of a period, SQLite would read all of it by time. A sum has no index.
        named = named.where(in_seconds(deliveries.c.time) + 0 < int(selection.until.timestamp()))
        selection = replace(selection, until=None)
    theirs = named.where(*selection.delivery_conditions(is_narrow), ~deliveries.c.void)
    # The limit cuts nothing off. It keeps the database from merging the two queries.
    supplier = (theirs.limit(_NARROW_ROWS) if is_narrow else theirs).subquery().c.supplier
    names = select(supplier).where(supplier > after.replace("\0", "")).distinct()
    return list(connection.scalars(names.order_by(supplier).limit(limit)))


def _sums(conditions: list[ColumnElement[bool]], *keys: ColumnElement[Any]) -> Select[Any]:
    groups = {key.name: key for key in keys} | {
        "source": deliveries.c.source,
        "void": deliveries.c.void,
        "verdict": Unindexed(results.c.verdict),
        "sound": results.c.sound,
        "range_only": results.c.range_only,
        "has_litres": _HAS_LITRES,
    }
    sums = [
        func.count().label("deliveries"),
        func.sum(deliveries.c.litres).label("litres"),
        func.count(results.c.departure).label("departures"),
        func.count(case((results.c.time_is_arrival, 1))).label("undated"),
        func.count(case((results.c.time_is_estimate, 1))).label("redated"),
        func.count(case((deliveries.c.corrected, 1))).label("corrected"),
        func.max(deliveries.c.changed).label("changed"),
    ]
    for name in MILK_TARGET_NAMES:
        value = results.c[name]
        sums.append(func.sum(value * _WEIGHT).label(name))
        sums.append(func.sum(case((value.is_not(None), _WEIGHT))).label(f"{name}_weight"))
    query = select(*(group.label(label) for label, group in groups.items()), *sums)
    query = query.select_from(DELIVERIES).where(*conditions).group_by(*groups.values())
    return query.order_by(*(key.nulls_first() for key in keys))


def _by_first_column(rows: Sequence[Row[Any]]) -> list[tuple[str | None, Totals]]:
    return [
        (key, totals)
        for key, theirs in groupby(rows, lambda row: row[0])
        for totals in _totals(list(theirs))
        if totals.deliveries
    ]


def _totals(rows: Sequence[Row[Any]]) -> list[Totals]:
    sources = sorted({row.source for row in rows})
    return [_added([row._asdict() for row in rows if row.source == s]) for s in sources]


def _added(all_parts: list[dict[str, Any]]) -> Totals:
    parts = [part for part in all_parts if not part["void"]]

    def total(name: str) -> Any:
        return sum(part[name] or 0 for part in parts)

    weighed = sum(part["deliveries"] for part in parts if part["has_litres"])
    usual_litres = total("litres") / weighed if weighed else 1
    sound = [(part, 1 if part["has_litres"] else usual_litres) for part in parts if part["sound"]]
    means: dict[str, float | None] = {}
    for name in MILK_TARGET_NAMES:
        measured = [each for each in sound if name not in each[0]["range_only"].split(";")]
        amount = sum((part[name] or 0) * scale for part, scale in measured)
        weight = sum((part[f"{name}_weight"] or 0) * scale for part, scale in measured)
        means[name] = amount / weight if weight else None
    verdicts: Counter[str] = Counter()
    for part in parts:
        verdicts[part["verdict"]] += part["deliveries"]
    return Totals(
        source=all_parts[0]["source"],
        deliveries=total("deliveries"),
        litres=total("litres"),
        without_litres=total("deliveries") - weighed,
        verdicts=verdicts,
        departures=total("departures"),
        undated=total("undated"),
        redated=total("redated"),
        corrected=total("corrected"),
        voided=sum(part["deliveries"] for part in all_parts if part["void"]),
        changed=max(part["changed"] for part in all_parts),
        means=means,
    )
