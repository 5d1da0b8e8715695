"""`milkspec summary`"""

from typing import Literal

from milkspec.cli.options.selection import SelectionOptions
from milkspec.output.terminal import say
from milkspec.records.shifts import Shifts
from milkspec.records.tables import milk_table, shifts_table, suppliers_table


def summary(
    by: Literal["shifts", "suppliers", "milk"] = "shifts",
    *,
    evening_from: str = "12:00",
    options: SelectionOptions = SelectionOptions(),
) -> None:
    """Print deliveries, litres and litre-weighted means as CSV.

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
