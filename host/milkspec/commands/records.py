"""`milkspec records`"""

from json import dumps, loads

from milkspec.commands.selection_options import SelectionOptions
from milkspec.records.tables import (
    corrections_table,
    deliveries_table,
    gaps_table,
    records_table,
    set_aside_table,
)
from milkspec_head.errors import MilkspecError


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
            for record, payload in store.with_payloads(selection):
                print(dumps(loads(payload) | {"source": record.source}))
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
