"""The supplier screen, on a log from outside the records."""

from datetime import datetime, time
from pathlib import Path

from milkspec.cli.options.table import SampleOptions, with_notes_said
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.records.shifts import Shifts
from milkspec_head.suppliers import supplier_key
from milkspec_models.model.file import load_model
from milkspec_models.supplier_screen import Assessment, Directions, screen_log
from milkspec_models.tables.reading import read_log
from milkspec_models.wording import counted, folded, named

_HEADER = ("sample_id", "supplier", "time", "alert", "evidence", "change_pct", "deliveries")


def screen(
    model: Path,
    table: Path,
    /,
    *,
    evening_from: str = "12:00",
    options: SampleOptions = SampleOptions(),
) -> None:
    """Look for watering and skimming in a log of deliveries.

    It prints a CSV row for each delivery.
    Each delivery is compared with its supplier's own past and with the rest of its shift. An
    alert asks for a lab sample, and stands until the supplier's milk is as it was before.

    Args:
        model: A file from `milkspec train`.
        table: A CSV, TSV or Excel file with `supplier`, `time` and the model's bands.
        evening_from: When the morning shift ends, on the 24-hour clock.
    """
    change = Shifts.changing_at(evening_from).evening_from
    loaded = load_model(model)
    directions = Directions.of(loaded)
    deliveries, suppliers, times = read_log(table, loaded.inputs, layout=options.layout)
    ids = with_notes_said(deliveries).sample_ids
    keys = {supplier: supplier_key(folded(supplier)) for supplier in set(suppliers)}
    shifts = {
        row: _shift_number(moment, change)
        for row, moment in enumerate(times)
        if moment and keys[suppliers[row]]
    }
    if unplaced := [name for row, name in enumerate(ids) if row not in shifts]:
        say(f"These rows have no supplier or no time, and were not screened: {named(unplaced)}.")
    if "water" not in directions.alerts:
        say("This model measures only fat, so it reports watered milk as skimmed.")

    owners, bands = [keys[suppliers[row]] for row in shifts], deliveries.rows[list(shifts)]
    assessed = screen_log(directions, owners, list(shifts.values()), bands)
    found = dict(zip(shifts, assessed, strict=True))
    write_csv(
        _HEADER,
        (
            [name, supplier, moment.isoformat() if moment else "", *_cells(found.get(row))]
            for row, (name, supplier, moment) in enumerate(zip(ids, suppliers, times, strict=True))
        ),
    )
    alerted = {owner for owner, each in zip(owners, assessed, strict=True) if each.alert}
    say(f"Of {counted(len(set(owners)), 'supplier')}, {len(alerted)} had an alert at some time.")


def _shift_number(moment: datetime, evening_from: time) -> int:
    """By the clock that the log itself shows, wherever this computer is."""
    return 2 * moment.toordinal() + (moment.time() >= evening_from)


def _cells(found: Assessment | None) -> list[object]:
    if found is None:
        return [""] * 4
    details = [round(found.change_pct), found.deliveries] if found.alert else ["", ""]
    return [found.alert or "", round(found.evidence, 2), *details]
