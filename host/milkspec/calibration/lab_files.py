"""A file of results as a lab sends it, matched to the bottles by their labels."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import planned_mixes
from milkspec.records.corrections import result_named
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.options import option
from milkspec_models.tables.column_report import ColumnReport, ColumnsError
from milkspec_models.tables.identifiers import lab_id_column, match_ids
from milkspec_models.tables.lab import no_ids, open_lab
from milkspec_models.tables.layout import DEFAULT_LAYOUT, Layout
from milkspec_models.tables.samples import Samples, group_rows
from milkspec_models.tables.targets import (
    how_to_give_a_meaning,
    no_targets,
    read_labels,
    take_targets,
)
from milkspec_models.wording import counted, listed, named


@dataclass(frozen=True)
class LabFile:
    name: str
    samples: dict[str, lab.Values]
    notes: list[str]
    column_report: ColumnReport


@dataclass(frozen=True)
class Matching:
    """What importing a file would store."""

    bottles: dict[str, lab.Values]
    record_ids: dict[str, int]
    matched: list[str]
    unmatched: list[str]
    conflicts: list[lab.Conflict]


@dataclass(frozen=True)
class Imported:
    stored: int
    """Values that were new or corrected."""
    matched: list[str]
    unmatched: list[str]
    """Their values are stored, and are used once a reading with that ID arrives."""
    reused: list[str]
    replaced: list[lab.Conflict]


def read_lab_file(
    path: Path,
    targets: Sequence[str] = (),
    layout: Layout = DEFAULT_LAYOUT,
    known_ids: Collection[str] = (),
) -> LabFile:
    """The columns that `targets` name, or else the milk targets that the file has.

    If no heading names the sample IDs, they are in the column that holds `known_ids`.
    """
    table = open_lab(path, targets, layout)
    try:
        columns = take_targets(table, targets)
        if (id_column := lab_id_column(table, layout.sample_id, known_ids)) is None:
            raise no_ids(table) if columns else no_targets(table)
        samples = _values_by_label(group_rows(table, id_column), columns)
    except MilkspecError as error:
        raise ColumnsError(str(error), ColumnReport.of(table)) from None
    notes, column_report = table.notes, ColumnReport.of(table)
    absent = [name for name in MILK_TARGET_NAMES if name not in columns]
    if own := [name for name in columns if name not in MILK_TARGET_NAMES]:
        notes.append(
            f"No limit applies to {named(own)}, which milkspec does not know as a value of milk. "
            f"If it is one, {how_to_give_a_meaning(absent, own[0])}."
        )
    elif absent and column_report.unused_number_columns and not targets:
        notes.append(f"If a value of milk was missed, {how_to_give_a_meaning(absent)}.")
    return LabFile(table.name, samples, notes, column_report)


def _values_by_label(samples: Samples, columns: dict[str, int]) -> dict[str, lab.Values]:
    table = samples.table
    if not columns:
        raise no_targets(table)
    read = {name: samples.label(c, read_labels(table, c)).tolist() for name, c in columns.items()}
    found, nameless, empty = {}, [], []
    for at, label in enumerate(samples.text(samples.id_column or 0)):
        values = {name: each[at] for name, each in read.items() if math.isfinite(each[at])}
        if values and label and label.isprintable():
            found[label] = values
        elif values:
            nameless.append(samples.ids[at])
        elif label:
            empty.append(label)
    if nameless:
        table.notes.append(f"Left out values with no usable sample ID: {named(nameless)}.")
    if empty:
        table.notes.append(f"{table.name} gives no value for {named(empty)}.")
    return found


def match_lab_file(store: Store, file: LabFile) -> Matching:
    labels, known = list(file.samples), known_ids(store)
    bottles: dict[str, lab.Values] = {}
    record_ids = {}
    matched, unmatched = list[str](), list[str]()
    for label, place in zip(labels, match_ids(labels, known).tolist(), strict=True):
        bottle = known[place] if place >= 0 else label
        record = _numbered(store, label) if place < 0 else None
        if record:
            bottle = lab.bottle_of(record)
            record_ids[bottle] = record.id
        (matched if place >= 0 or record else unmatched).append(label)
        if bottles.setdefault(bottle, file.samples[label]) != file.samples[label]:
            raise MilkspecError(
                f"{file.name} has the milk of {label!r} under a second label too, with different "
                "values: keep one."
            )
    earlier = lab.lab_values(store)
    conflicts = [
        lab.Conflict(bottle, target, before, value)
        for bottle, values in bottles.items()
        for target, value in values.items()
        if (before := earlier.get(bottle, {}).get(target, value)) != value
    ]
    return Matching(bottles, record_ids, matched, unmatched, conflicts)


def import_lab_file(store: Store, file: LabFile, replace: bool = False) -> Imported:
    """Store all of the file, or none if it contradicts stored values and `replace` is not set."""
    found = match_lab_file(store, file)
    bottles = found.bottles
    stored, conflicts = lab.keep_lab_values(store, bottles, file.name, replace, found.record_ids)
    if conflicts and not replace:
        raise MilkspecError(
            f"Nothing was stored, as {file.name} would change "
            f"{counted(len(conflicts), 'earlier value')} ({listed(list(map(str, conflicts)), 3)}): "
            f"correct the file, or give {option('replace', True)}."
        )
    with store.reading() as connection:
        reused = [
            name for name in connection.scalars(lab.reused(lab.bottle_ids())) if name in bottles
        ]
    return Imported(stored, found.matched, found.unmatched, reused, conflicts)


def known_ids(store: Store) -> list[str]:
    planned = [name for mix in planned_mixes(store) for name in (mix.sample_id, *mix.bottles)]
    query = select(results.c.sample_id).where(results.c.sample_id > "", results.c.verified)
    with store.reading() as connection:
        return list(dict.fromkeys([*planned, *connection.scalars(query)]))


def _numbered(store: Store, label: str) -> Record | None:
    """The last test of the delivery that a label such as `desk#12` names."""
    record = result_named(store, label)
    delivery = record and store.delivery_of(record)
    return delivery.test if delivery else record
