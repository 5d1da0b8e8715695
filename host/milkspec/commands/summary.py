"""`milkspec summary`"""

from typing import Literal

from milkspec.commands.selection_options import SelectionOptions
from milkspec.records.shifts import Shifts
from milkspec.records.tables import shifts_table, suppliers_table
from milkspec.terminal import say


def summary(
    by: Literal["shifts", "suppliers"] = "shifts",
    *,
    evening_from: str = "12:00",
    options: SelectionOptions = SelectionOptions(),
) -> None:
    """Print deliveries, litres and litre-weighted means as CSV.

    A retested delivery counts once. Real, simulated and unverified results get separate rows.

    Args:
        by: A row for each shift, or for each supplier.
        evening_from: When the morning shift ends, on the 24-hour clock.
    """
    shifts = Shifts.changing_at(evening_from, options.time_zone())
    selection = options.selection()
    with options.reading() as store:
        if by == "shifts":
            table = shifts_table(store, selection, shifts)
        else:
            table = suppliers_table(store, selection)
        options.write(table)
        sources = {row[table.header.index("source")] for row in table.rows}
        if not selection.source and sources - {"real"}:
            say("Some rows are simulated or unverified: `--source real` leaves them out.")
