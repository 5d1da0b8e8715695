"""Printing the records and adding them up."""

from json import dumps, loads
from typing import Literal

from milkspec.cli.options.selection import SelectionOptions
from milkspec.output.terminal import say
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec.records.tables import (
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
from milkspec_models.wording import listed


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
