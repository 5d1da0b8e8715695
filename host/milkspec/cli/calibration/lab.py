"""Importing a lab's file."""

import dataclasses
from pathlib import Path
from typing import Literal

from milkspec.calibration.headings import (
    check_headings_exist,
    load_meanings,
    parse_meanings,
    remember_meanings,
)
from milkspec.calibration.lab_files import import_lab_file, known_ids, read_lab_file
from milkspec.cli.options.fleet import BrokerOptions, HeadOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.cli.options.table import SampleOptions
from milkspec.output.terminal import say
from milkspec.quality.enforcement import after_lab_results
from milkspec_models.wording import counted, listed, named

_MAX_NAMED = 50


def lab(
    file: Path,
    /,
    *,
    target: tuple[str, ...] = (),
    column: tuple[str, ...] = (),
    replace: bool = False,
    sample_id: str | None = None,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    options: BrokerOptions = BrokerOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Import the lab's results by sample ID.

    If they show that a head reads wrongly, that head is put on hold.

    Args:
        file: A CSV, TSV or Excel file, as the lab sent it.
        target: A column to import; repeat for more. By default, the milk targets that it has.
        column: What a heading means, such as 'Fett %=fat_pct', 'Flasche=sample_id' or
            'Fat B=ignore'; repeat for more. The home remembers it.
        replace: Let it correct values that were imported before.
        sample_id: The column with the bottles' labels, if it is not found by itself.
        sheet: The sheet of a workbook to read.
        decimal: The decimal mark, for a file in which 1.234 or 1,234 could be read two ways.
    """
    home, said = options.open_home(), parse_meanings(column)
    layout = SampleOptions(sample_id=sample_id, sheet=sheet, decimal=decimal).layout
    layout = dataclasses.replace(layout, meanings=load_meanings(home) | said)
    with records.open_store(home) as store:
        results = read_lab_file(file, target, layout, known_ids(store))
        check_headings_exist(said, [results.column_report])
        remember_meanings(home, said)
        for note in (*results.column_report.sentences(), *results.notes):
            say(note)
        imported = import_lab_file(store, results, replace)
        print(
            f"Matched {len(imported.matched)} of {counted(len(results.samples), 'sample')}, and "
            f"stored {counted(imported.stored, 'new value')}."
        )
        if imported.replaced:
            say(f"Corrected: {listed(list(map(str, imported.replaced)), _MAX_NAMED)}.")
        if imported.unmatched:
            labels = named(imported.unmatched, _MAX_NAMED)
            say(
                f"No reading or planned bottle is labelled {labels}. The values are kept: correct "
                "any mistyped ID and import the file again."
            )
        if imported.reused:
            say(
                f"{named(imported.reused, _MAX_NAMED)} cannot be used: each of these IDs "
                "was given to milk of several days or suppliers."
            )
        for sentence in after_lab_results(
            home, store, lambda name: HeadOptions(**vars(options), head=name).reach()
        ):
            print(sentence)
