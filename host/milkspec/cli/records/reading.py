"""Printing the records, adding them up and auditing them."""

from collections import Counter
from collections.abc import Iterator
from json import dumps, loads
from typing import Literal

from milkspec.cli.options.selection import SelectionOptions
from milkspec.output.terminal import say
from milkspec.records.audit import Auditor
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec.records.tables import (
    Table,
    corrections_table,
    deliveries_table,
    gaps_table,
    milk_table,
    records_table,
    set_aside_table,
    shifts_table,
    suppliers_table,
)
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.wording import listed

_HEADER = ("head", "journal", "sequence", "outcome", *MILK_TARGET_NAMES, "detail")


def records(
    *,
    deliveries: bool = False,
    corrections: bool = False,
    json: bool = False,
    gaps: bool = False,
    set_aside: bool = False,
    options: SelectionOptions = SelectionOptions(),
) -> None:
    """Print the stored results as CSV, oldest first.

    Args:
        deliveries: List instead the deliveries that count, one to a row. Their litres add up.
        corrections: List instead who corrected which delivery, and why.
        json: Print each whole result on a line, with its raw counts and its `source`.
        gaps: List instead the results that heads have made and that are not stored.
        set_aside: List instead the latest messages that were malformed or wrongly signed.
    """
    if deliveries + corrections + json + gaps + set_aside > 1:
        raise MilkspecError(
            "Choose one of --deliveries, --corrections, --json, --gaps, --set-aside."
        )
    if json and options.out:
        raise MilkspecError("--json is printed, so it takes no --out.")
    selection, zone = options.selection(), options.time_zone()
    with options.reading() as store:
        if json:
            _print_whole(store, selection)
        elif deliveries:
            options.write(deliveries_table(store, selection, zone))
        elif corrections:
            options.write(corrections_table(store, selection, zone))
        elif gaps:
            options.write(gaps_table(store))
        elif set_aside:
            options.write(set_aside_table(store, zone))
        else:
            options.write(records_table(store, selection, zone))


def _print_whole(store: Store, selection: Selection) -> None:
    damaged = []
    for record, payload in store.with_payloads(selection):
        if payload:
            print(dumps(loads(payload) | {"source": record.source}))
        else:
            damaged.append(record.name)
    if damaged:
        raise MilkspecError(f"Left out, as their stored messages are damaged: {listed(damaged)}.")


def summary(
    by: Literal["shifts", "suppliers", "milk"] = "shifts",
    *,
    evening_from: str = "12:00",
    options: SelectionOptions = SelectionOptions(),
) -> None:
    """Add up deliveries and litres by shift or by supplier, as CSV.

    A retested delivery counts once. Real, simulated and unverified results get separate rows.

    Args:
        by: A row for each shift, for each supplier, or for each kind of milk in each shift.
        evening_from: When the morning shift ends, on the 24-hour clock.
    """
    shifts = Shifts.changing_at(evening_from, options.time_zone())
    selection = options.selection()
    with options.reading() as store:
        if by == "suppliers":
            table = suppliers_table(store, selection)
        else:
            table = (shifts_table if by == "shifts" else milk_table)(store, selection, shifts)
        options.write(table)
        if by == "shifts" and (changed := sum(row[-1] is not None for row in table.rows)):
            say(f"Shifts that changed after they closed: {changed}. See `changed_after_close`.")
        sources = {row[table.header.index("source")] for row in table.rows}
        if not selection.source and sources - {"real"}:
            say("Some rows are simulated or unverified: `--source real` leaves them out.")


def audit(*, options: SelectionOptions = SelectionOptions()) -> None:
    """Work stored results out again from their raw counts.

    The command fails unless all of them agree.
    Prints CSV: each result's outcome, and the values that were worked out here.
    """
    selection = options.selection()
    outcomes: Counter[str] = Counter()
    with options.reading() as store:
        auditor = Auditor(options.open_home(), store)

        def rows() -> Iterator[tuple[object, ...]]:
            for record, payload in store.with_payloads(selection):
                found = auditor.audit(record, payload)
                outcomes[found.outcome] += 1
                readings = map(found.readings.get, MILK_TARGET_NAMES)
                values = (reading[0] if reading else None for reading in readings)
                yield (
                    record.head,
                    record.journal,
                    record.sequence,
                    found.outcome,
                    *values,
                    found.detail,
                )

        options.write(Table(_HEADER, rows()))
    if not outcomes:
        raise MilkspecError("No stored result matches, so nothing was audited.")
    if outcomes["agrees"] < outcomes.total():
        raise MilkspecError(
            f"Of {outcomes.total()} results, {outcomes['differs']} differ and "
            f"{outcomes['unchecked']} could not be checked: see the column `detail`."
        )
    say(f"Results audited: {outcomes.total()}. All agree.")
