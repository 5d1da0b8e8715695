"""A lab's file of results, and how it joins a table of spectra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.options import option
from milkspec_models.tables import identifiers
from milkspec_models.tables.column_report import SAMPLE_ID
from milkspec_models.tables.files import read_table
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.samples import Samples, group_rows
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.tables.targets import milk_target, read_labels
from milkspec_models.wording import counted, named, quoted

_SAY_WHICH = {"HEADING": SAMPLE_ID}


def open_lab(path: Path, targets: Sequence[str], layout: Layout) -> TextTable:
    asked = set(map(plain, [*targets, *layout.meanings, *filter(None, [layout.sample_id])]))
    table = read_table(path, layout, expected=lambda t: milk_target(t) or plain(t) in asked)
    headed = set(filter(milk_target, table.header))
    for title, cells in zip(table.header, table.columns[:10], strict=False):
        if headed <= {title} and len({*map(milk_target, (title, *cells[:50]))} - {None}) > 1:
            raise MilkspecError(
                f"The quantities in {table.name} run down the file, one to a line: give each "
                "quantity a column, and each sample a row."
            )
    return table


def no_ids(table: TextTable, advice: str = "") -> MilkspecError:
    return MilkspecError(
        f"{table.name} has no sample IDs that milkspec can recognise among "
        f"{named([*table.titles.values()])}: add a sample_id column, or name yours with "
        f"{advice or option('meanings', _SAY_WHICH)}."
    )


def parse_lab_value(name: str, text: str, notes: list[str]) -> tuple[str, float]:
    """Parse one typed value by the same rules as a lab's column. Returns its target and value."""
    cell = text.replace(",", ".")  # typed by hand, 1.029 and 1,029 both have decimals
    table = TextTable("What was typed", (name,), ((cell,),), (1,), decimal=".", notes=notes)
    return milk_target(name) or name, float(read_labels(table, 0)[0])


def join(table: TextTable, id_column: int | None, lab: TextTable) -> tuple[Samples, Samples]:
    """The samples of a table of spectra, and the same samples among the rows of the lab's file."""
    possible = identifiers.possible_id_columns(table) if id_column is None else [id_column]
    known = {cell for column in possible for cell in table.columns[column] if cell}
    if (lab_column := identifiers.lab_id_column(lab, None, known)) is None:
        raise no_ids(lab)
    results = group_rows(lab, lab_column)
    if id_column is None:
        id_column = identifiers.column_matching(table, possible, results.ids)
    if id_column is None:
        raise no_ids(table, option("sample_id"))

    spectra = group_rows(table, id_column)
    places = identifiers.match_ids(results.ids, spectra.ids)
    places[[not cell for cell in results.text(lab_column)]] = -1
    if (places < 0).all():
        raise MilkspecError(
            f"No sample in column {quoted(lab.titles[lab_column])} of {lab.name} "
            f"({named(results.ids, 3)}) is in {table.name} ({named(spectra.ids, 3)}): use the same "
            f"IDs in both, or name the right column with {option('meanings', _SAY_WHICH)}."
        )
    if spare := [results.ids[place] for place in np.flatnonzero(places < 0)]:
        lab.notes.append(
            f"No spectrum for {counted(len(spare), 'sample')} of {lab.name}: {named(spare)}."
        )
    return spectra, Samples(lab, lab_column, spectra.ids, places[results.of_row])
