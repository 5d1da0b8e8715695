"""Records and summaries as rows, for CSV and spreadsheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from sqlalchemy import Label, case, func, select

from milkspec.output.spreadsheet import ExportTable
from milkspec.records.corrections import correction_log
from milkspec.records.record import READING_COLUMNS
from milkspec.records.register import merges, registered
from milkspec.records.schema import deliveries, results
from milkspec.records.selection import DELIVERIES, Selection
from milkspec.records.shifts import Shift, Shifts
from milkspec.records.store import Store
from milkspec.records.summaries import Totals
from milkspec.records.suppliers import names_of
from milkspec_head.targets import MILK_TARGET_NAMES, MILK_TARGETS
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB

_MAX_OTHER_TARGETS = 100
_VERDICTS = (PASS, RETEST, SEND_TO_LAB)
_RECORD_COLUMNS = (
    *("time", "head", "sequence", "source", "kind", "supplier", "litres", "sample_id", "verdict"),
    *(column for reading in READING_COLUMNS for column in reading),
    *("reason", "flags", "departure", "retest_of", "superseded", "time_is_arrival"),
    *("model", "adjustment", "journal"),
    *("delivery", "milk", "entered_supplier", "entered_litres", "time_is_estimate", "range_only"),
)
_TOTALS_COLUMNS = (
    *("source", "deliveries", "litres", *MILK_TARGET_NAMES, *_VERDICTS),
    *("departures", "without_litres", "undated", "corrected", "voided"),
)


def records_table(store: Store, selection: Selection, zone: tzinfo | None = None) -> ExportTable:
    """Oldest first. The rows are read as they are used, so any number takes little memory."""
    others = _other_targets(store, selection)
    # With a prefix, so that no target's name can be mistaken for one of our own columns.
    titles = [f"other_{name}{end}" for name in others for end in ("", "_low", "_high")]
    return ExportTable([*_RECORD_COLUMNS, *titles], _record_rows(store, selection, others, zone))


def _other_targets(store: Store, selection: Selection) -> list[str]:
    query = select(results.c.other_readings).where(*selection.conditions())
    query = query.where(results.c.other_readings.is_not(None), results.c.verified)
    with store.reading() as connection:
        found = connection.scalars(query.execution_options(yield_per=2000))
        return sorted({name for readings in found for name in readings})[:_MAX_OTHER_TARGETS]


def _record_rows(
    store: Store, selection: Selection, others: list[str], zone: tzinfo | None
) -> Iterator[Sequence[object]]:
    query = select(*(results.c[name] for name in (*_RECORD_COLUMNS, "other_readings")))
    query = query.where(*selection.conditions()).order_by(results.c.time, results.c.id)
    with store.reading() as connection:
        for time, *cells, readings in connection.execute(query.execution_options(yield_per=2000)):
            for name in others:
                cells += (readings or {}).get(name, (None, None, None))
            yield time.astimezone(zone), *cells


def deliveries_table(store: Store, selection: Selection, zone: tzinfo | None = None) -> ExportTable:
    """A row for each delivery that counts, oldest first, with what its last test measured."""
    tests = results.alias("tests")
    count = select(func.count()).where(tests.c.delivery == deliveries.c.id).scalar_subquery()
    query = select(
        *deliveries.c["time", "supplier", "litres", "milk", "source"],
        results.c.verdict,
        *map(_if_measured, MILK_TARGET_NAMES),
        *results.c["sound", "head", "sequence"],
        *(count.label("tests"), deliveries.c.corrected, results.c.time_is_estimate),
        deliveries.c.id.label("delivery"),
    )
    query = query.select_from(DELIVERIES).where(
        *selection.delivery_conditions(), ~deliveries.c.void
    )
    query = query.order_by(deliveries.c.time, deliveries.c.id).execution_options(yield_per=2000)
    names = names_of(store)

    def rows() -> Iterator[Sequence[object]]:
        with store.reading() as connection:
            for time, supplier, *cells in connection.execute(query):
                yield time.astimezone(zone), supplier, names.get(supplier), *cells

    return ExportTable(("time", "supplier", "name", *query.selected_columns.keys()[2:]), rows())


def _if_measured(target: str) -> Label[float]:
    is_range = (";" + results.c.range_only + ";").contains(f";{target};", autoescape=True)
    return case((~is_range, results.c[target])).label(target)


def corrections_table(
    store: Store, selection: Selection, zone: tzinfo | None = None
) -> ExportTable:
    rows = [
        (each.time.astimezone(zone), each.head, each.sequence, each.change, each.who, each.why)
        for each in correction_log(store, selection)
    ]
    return ExportTable(("time", "head", "sequence", "change", "who", "why"), rows)


def shifts_table(store: Store, selection: Selection, shifts: Shifts) -> ExportTable:
    rows = [
        (shift.day, shift.name, *_cells(totals), _changed_after(shift, totals, shifts.zone))
        for shift, totals in reversed(store.shift_summaries(selection, None, shifts))
    ]
    return ExportTable(("day", "shift", *_TOTALS_COLUMNS, "changed_after_close"), rows)


def _changed_after(shift: Shift, totals: Totals, zone: tzinfo | None) -> datetime | None:
    return totals.changed.astimezone(zone) if shift.closed_before(totals.changed) else None


def milk_table(store: Store, selection: Selection, shifts: Shifts) -> ExportTable:
    summaries = sorted(store.milk_summaries(selection, shifts), key=lambda row: row[0].since)
    rows = [(shift.day, shift.name, milk, *_cells(totals)) for shift, milk, totals in summaries]
    return ExportTable(("day", "shift", "milk", *_TOTALS_COLUMNS), rows)


def suppliers_table(store: Store, selection: Selection) -> ExportTable:
    names = names_of(store)
    rows = [
        (supplier, *_cells(totals), names.get(supplier or ""))
        for supplier, totals in store.supplier_summaries(selection, None)
    ]
    return ExportTable(("supplier", *_TOTALS_COLUMNS, "name"), rows)


def register_table(store: Store) -> ExportTable:
    """It can be imported again."""
    other_ids = defaultdict(list)
    for merge in merges(store):
        other_ids[merge.into].append(merge.id)
    rows = [(s.id, s.name, s.milk, "; ".join(other_ids[s.id])) for s in registered(store)]
    return ExportTable(("id", "name", "milk", "merged_ids"), rows)


def gaps_table(store: Store) -> ExportTable:
    rows = [
        (g.head, g.journal, g.first, g.last, g.size, "lost" if g.lost else "awaited", g.boot)
        for g in store.gaps()
    ]
    return ExportTable(("head", "journal", "first", "last", "results", "state", "boot"), rows)


def set_aside_table(store: Store, zone: tzinfo | None = None) -> ExportTable:
    rows = [
        # As Python writes bytes, so that nothing in one can act on a terminal.
        (message.arrived.astimezone(zone), message.topic, message.reason, repr(message.payload))
        for message in reversed(store.set_aside(limit=None))
    ]
    return ExportTable(("arrived", "topic", "reason", "payload"), rows)


def _cells(totals: Totals) -> tuple[Any, ...]:
    means = (
        None if (mean := totals.means[name]) is None else round(mean, decimals + 1)
        for name, _, _, decimals in MILK_TARGETS
    )
    return (
        *(totals.source, totals.deliveries, round(float(totals.litres), 3), *means),
        *(totals.verdicts[verdict] for verdict in _VERDICTS),
        *(totals.departures, totals.without_litres, totals.undated),
        *(totals.corrected, totals.voided),
    )
