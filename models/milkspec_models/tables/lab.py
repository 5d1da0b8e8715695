"""Lab values and groups: from the table of spectra, or from a second file joined by sample ID."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.arrays import Floats, Indices
from milkspec_models.options import option
from milkspec_models.tables.column_report import SAMPLE_ID, ColumnReport, ColumnsError
from milkspec_models.tables.files import read_table
from milkspec_models.tables.identifiers import (
    column_matching,
    likely_id_column,
    match_ids,
    named_id_column,
    possible_id_columns,
)
from milkspec_models.tables.layout import DEFAULT_LAYOUT, Layout
from milkspec_models.tables.samples import Samples, group_rows
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.targets import find_target, milk_target, read_labels, target_of
from milkspec_models.wording import counted, named, quoted


@dataclass(frozen=True, eq=False)
class LabValues:
    samples: Samples
    targets: dict[str, int]  # the column of each

    @property
    def meanings(self) -> dict[int, str]:
        return self.samples.meanings | {column: name for name, column in self.targets.items()}

    def by_sample(self, notes: list[str]) -> dict[str, dict[str, float]]:
        """The values of each sample that has an ID and a value."""
        samples, table = self.samples, self.samples.table
        try:
            columns = {
                target: samples.label(column, read_labels(table, column, notes)).tolist()
                for target, column in self.targets.items()
            }
        except MilkspecError as error:
            raise ColumnsError(str(error), ColumnReport.of(table, self.meanings)) from None
        found, nameless, empty = {}, [], []
        for at, label in enumerate(samples.text(samples.id_column or 0)):
            values = {name: each[at] for name, each in columns.items() if math.isfinite(each[at])}
            if values and label and label.isprintable():
                found[label] = values
            elif values:
                nameless.append(samples.ids[at])
            elif label:
                empty.append(label)
        if nameless:
            notes.append(f"Left out values with no usable sample ID: {named(nameless)}.")
        if empty:
            notes.append(f"{table.name} gives no value for {named(empty)}.")
        return found


def read_lab_values(
    path: Path,
    targets: Sequence[str] = (),
    layout: Layout = DEFAULT_LAYOUT,
    known_ids: Collection[str] = (),
) -> LabValues:
    """Read a lab's file: the columns named in `targets`, or else every milk target in it.

    If no heading names the sample IDs, they are in the column that holds `known_ids`.
    """
    asked = set(map(plain, [*targets, *layout.meanings, *filter(None, [layout.sample_id])]))
    table = read_table(
        path,
        expected=lambda title: bool(milk_target(title)) or plain(title) in asked,
        sheet=layout.sheet,
        decimal=layout.decimal,
        meanings=layout.meanings,
    )
    held = {c: target for c in range(len(table.header)) if (target := target_of(table, c))}
    try:
        id_column = named_id_column(table, layout.sample_id)
        if id_column is None:
            id_column = likely_id_column(table, possible_id_columns(table, held), known_ids)
        if id_column is not None:
            held[id_column] = SAMPLE_ID
        found = find_targets(table, targets)
        if id_column is None:
            raise _no_ids(table, option("meanings", {"HEADING": SAMPLE_ID}))
    except MilkspecError as error:
        raise ColumnsError(str(error), ColumnReport.of(table, held)) from None
    return LabValues(group_rows(table, id_column), found)


def parse_lab_value(name: str, text: str, notes: list[str]) -> tuple[str, float]:
    """Parse one typed value by the same rules as a lab's column. Returns its target and value."""
    # Typed by hand, 1.029 and 1,029 both have decimals.
    table = Table("What was typed", (name,), ((text.replace(",", "."),),), (1,), decimal=".")
    return milk_target(name) or name, float(read_labels(table, 0, notes)[0])


@dataclass(frozen=True, eq=False)
class Source:
    """A table's columns, in the order of the samples that have spectra."""

    samples: Samples
    places: Indices  # of each of those among `samples`, or -1

    @property
    def table(self) -> Table:
        return self.samples.table

    def labels(self, column: int, notes: list[str]) -> Floats:
        values = self.samples.label(column, read_labels(self.table, column, notes))
        return np.append(values, np.nan)[self.places]

    def arrange(self, cells: Sequence[str]) -> list[str]:
        return [cells[place] if place >= 0 else "" for place in self.places.tolist()]


def join_lab(
    table: Table,
    bands: Collection[int],
    path: Path,
    targets: Sequence[str],
    layout: Layout,
    notes: list[str],
) -> tuple[Samples, Source]:
    """The samples of a table of spectra, and the lab's file in their order."""
    id_column = named_id_column(table, layout.sample_id)
    candidates = possible_id_columns(table, bands) if id_column is None else [id_column]
    known_ids = {cell for column in candidates for cell in table.columns[column] if cell}
    # The lab's file may or may not head its IDs as the logger does.
    meanings = dict.fromkeys(filter(None, [layout.sample_id]), SAMPLE_ID) | dict(layout.meanings)
    lab_layout = replace(layout, sample_id=None, meanings=meanings)
    lab = read_lab_values(path, targets, lab_layout, known_ids).samples
    notes += lab.table.notes
    if id_column is None and (id_column := column_matching(table, candidates, lab.ids)) is None:
        raise _no_ids(table, option("sample_id"))

    spectra = group_rows(table, id_column)
    places = match_ids(spectra.ids, lab.ids)
    places[[not cell for cell in spectra.text(id_column)]] = -1
    if (places < 0).all():
        heading = lab.table.title(lab.id_column or 0)
        raise MilkspecError(
            f"No sample in column {quoted(heading)} of {lab.table.name} ({named(lab.ids, 3)}) is "
            f"in {table.name} ({named(spectra.ids, 3)}): use the same IDs in both, or name the "
            f"right column with {option('meanings', {'HEADING': SAMPLE_ID})}."
        )
    if spare := [lab.ids[place] for place in np.setdiff1d(np.arange(len(lab.ids)), places)]:
        notes.append(
            f"No spectrum for {counted(len(spare), 'sample')} of {lab.table.name}: {named(spare)}."
        )
    return spectra, Source(lab, places)


def _no_ids(table: Table, advice: str) -> MilkspecError:
    return MilkspecError(
        f"{table.name} has no sample IDs that milkspec can recognise among {named(table.titles)}: "
        f"add a sample_id column, or name yours with {advice}."
    )


def find_targets(table: Table, asked: Sequence[str], otherwise: str = "") -> dict[str, int]:
    """The column of each target that is asked for, or else of each milk target that is there."""
    found: dict[str, int] = {}
    for name in asked or MILK_TARGET_NAMES:
        column = find_target(table, name)
        if column is None and not asked:
            continue
        column = table.require(name) if column is None else column
        target = target_of(table, column) or name
        if found.setdefault(target, column) != column:
            raise MilkspecError(f"{quoted(name)} is a second column for {target}: choose one.")
    if not found:
        raise MilkspecError(
            f"{table.name} has no lab values of milk among {named(table.titles)}: {otherwise}"
            f"name another quantity with {option('targets')}, or "
            f"{how_to_give_a_meaning(MILK_TARGET_NAMES)}."
        )
    return found


def how_to_give_a_meaning(targets: Sequence[str], heading: str = "HEADING") -> str:
    return (
        f"say what a column means with {option('meanings', {heading: 'NAME'})}, where NAME is "
        f"{' or '.join(filter(None, (', '.join(targets[:-1]), *targets[-1:])))}"
    )


def find_groups(
    sources: Sequence[Source], asked: str | None
) -> tuple[tuple[str, ...] | None, Source | None]:
    """Each sample's group or a blank, and the first source that fills in the column."""
    found = [(s, column) for s in sources if (column := s.table.find(asked or "group")) is not None]
    if asked and not found:
        sources[0].table.require(asked)
    for source, column in found:
        if any(groups := source.arrange(source.samples.category(column))):
            return tuple(groups), source
    return ("",) * len(sources[0].places) if asked else None, None
