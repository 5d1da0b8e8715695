"""A table of spectra as a `Dataset`: to train on, or for a model to predict."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.model import InputKind, Inputs
from milkspec_models.options import option
from milkspec_models.preprocessing.cleaning import clean_dataset
from milkspec_models.tables import kinds
from milkspec_models.tables.bands import no_bands
from milkspec_models.tables.classes import column_asked, find_classes
from milkspec_models.tables.column_report import FEATURE, GROUP, SAMPLE_ID, SETTING, ColumnReport
from milkspec_models.tables.exposure import check_replicates_alike
from milkspec_models.tables.identifiers import named_id_column, names_each_row, possible_id_columns
from milkspec_models.tables.lab import join, open_lab
from milkspec_models.tables.layout import DEFAULT_LAYOUT, Layout
from milkspec_models.tables.samples import Samples, group_rows
from milkspec_models.tables.spectra import open_spectra, read_columns, take_bands, take_features
from milkspec_models.tables.table import TextTable
from milkspec_models.tables.targets import no_targets, read_labels, take_targets
from milkspec_models.tables.times import read_times
from milkspec_models.wording import quoted


def read_dataset(
    path: Path,
    *,
    targets: Sequence[str] = (),
    classify: Sequence[str] | None = None,
    group: str | None = None,
    features: Sequence[str] = (),
    lab: Path | None = None,
    lab_sheet: str | None = None,
    kind: InputKind | None = None,
    exposure: dict[str, Any] | None = None,
    layout: Layout = DEFAULT_LAYOUT,
    for_a_head: bool = True,
) -> Dataset:
    """Read samples to learn from.

    `targets` default to the milk targets that the table has, and `group` to a column of that
    name. `features` are names or globs of further inputs. With a `lab` file, all labels come from
    it, since those beside the spectra may be a head's own predictions.

    `classify` names columns to read as classes, and lets targets that hold text be classes too.
    It is None for a caller that can only use amounts. `for_a_head` notes what a head would refuse.
    """
    asked = [*targets, *map(column_asked, classify or ())]
    table = results = open_spectra(path, layout, [*asked, *features, group])
    if lab:  # it may or may not head its IDs as the logger does
        meanings = {**dict.fromkeys(filter(None, [layout.sample_id]), SAMPLE_ID), **layout.meanings}
        results = open_lab(lab, asked, replace(layout, sheet=lab_sheet, meanings=meanings))

    # Columns that are named come first, so that none of them is taken for a band.
    id_column = _take_named_ids(table, layout)
    target_columns = take_targets(results, asked)
    grouped = _take_group([table, results], group)
    feature_columns = take_features(table, features)
    if not lab and (both := set(feature_columns) & set(target_columns.values())):
        raise MilkspecError(
            f"{quoted(table.header[min(both)])} is both a feature and a target: choose the "
            f"targets with {option('targets')}."
        )
    wavelengths_nm, bands = take_bands(table, layout.reduce)
    if not wavelengths_nm and not feature_columns:
        raise no_bands(table)
    if not target_columns:
        raise no_targets(results, "" if lab else f"give the lab's results with {option('lab')}, ")

    sources = join(table, id_column, results) if lab else (_find_samples(table, id_column),)
    samples, labelled = sources[0], sources[-1]
    if samples.id_column is None:
        table.notes.append(f"{table.name} has no sample_id, so each row is a sample of its own.")
    classes = {}
    if classify is not None:
        as_they_are = take_targets(results, targets) if targets else {}
        classes = find_classes(labelled, as_they_are, classify)
    labels = {name: places for name, (_, places) in classes.items()} or {
        name: labelled.label(column, read_labels(results, column))
        for name, column in target_columns.items()
    }
    groups = next((s.category(grouped[1]) for s in sources if s.table is grouped[0]), None)

    check_replicates_alike(samples, bands)
    inputs = kinds.describe_inputs(table, wavelengths_nm, bands, kind, exposure or {})
    inputs = replace(inputs, features=tuple(table.header[column] for column in feature_columns))
    if for_a_head and not classes:  # no head runs a classifier
        kinds.note_what_a_head_refuses(table, inputs)
    dataset = replace(
        _dataset(inputs, np.hstack([bands, read_columns(table, feature_columns)]), sources),
        labels=labels,
        groups=tuple(groups) if groups else None,
        classes={name: tuple(names) for name, (names, _) in classes.items()},
    )
    return clean_dataset(dataset, table.name, targets_asked=bool(asked))


def read_samples(path: Path, inputs: Inputs, *, layout: Layout = DEFAULT_LAYOUT) -> Dataset:
    """Read what a model takes: every sample, in the table's order, with gaps left as NaN."""
    samples, readings = _read_inputs(path, inputs, (), layout)
    check_replicates_alike(samples, readings[:, : len(inputs.wavelengths_nm)])
    return _dataset(inputs, readings, [samples])


def read_log(
    path: Path, inputs: Inputs, *, layout: Layout = DEFAULT_LAYOUT
) -> tuple[Dataset, tuple[str, ...], list[datetime | None]]:
    """Read deliveries, with their suppliers and times. Rows with one sample ID stay apart."""
    samples, readings = _read_inputs(path, inputs, ("supplier", "time"), layout)
    table, ids = samples.table, tuple(samples.ids[sample] for sample in samples.of_row.tolist())
    dataset = _dataset(inputs, readings, [replace(samples, ids=ids, of_row=np.arange(len(ids)))])
    suppliers = table.columns[table.require("supplier")]
    return dataset, suppliers, read_times(table, table.require("time"))


def _read_inputs(
    path: Path, inputs: Inputs, columns: Sequence[str], layout: Layout
) -> tuple[Samples, Floats]:
    table = open_spectra(path, layout, [*inputs.features, *columns])
    kinds.check_suits(table, inputs)
    id_column = _take_named_ids(table, layout)
    features = list(map(table.require, inputs.features))
    table.taken |= dict.fromkeys(features, FEATURE) | {table.require(c): c for c in columns}
    readings = read_columns(table, features)
    if inputs.wavelengths_nm:
        _, bands = take_bands(table, layout.reduce, inputs.wavelengths_nm)
        readings = np.hstack([bands, readings])
    return _find_samples(table, id_column), readings


def _take_named_ids(table: TextTable, layout: Layout) -> int | None:
    if (column := named_id_column(table, layout.sample_id)) is not None:
        table.taken[column] = SAMPLE_ID
    return column


def _take_group(tables: Sequence[TextTable], asked: str | None) -> tuple[TextTable | None, int]:
    """The first table that fills in the column of groups, and that column."""
    for table in tables:
        if (column := table.find(asked or GROUP)) is not None and any(table.columns[column]):
            table.taken.setdefault(column, GROUP)
            return table, column
    return (tables[0], tables[0].require(asked)) if asked else (None, -1)


def _find_samples(table: TextTable, id_column: int | None) -> Samples:
    """Group rows by sample ID. A first column with no heading counts if its IDs are unique.

    Pandas and R save IDs that way. As it is only a guess, it must not cause rows to be averaged.
    """
    if id_column is None and not table.heading(0) and names_each_row(table, 0):
        id_column = 0 if 0 in possible_id_columns(table) else None
    return group_rows(table, id_column)


def _dataset(inputs: Inputs, readings: Floats, sources: Sequence[Samples]) -> Dataset:
    """The mean reading of each sample of the first source, with the account of every source."""
    samples, table, rows, replicates = sources[0], sources[0].table, readings, []
    kinds.take_settings(table)
    if len(samples.ids) < len(readings):
        rows, replicates = samples.mean(readings), samples.split(readings)
        title = quoted(table.titles[samples.id_column or 0])
        table.notes.append(f"Averaged {len(readings):,} rows by {title} into {len(rows):,}.")
    others = {
        title: source.text(column)
        for source in reversed(sources)
        for column, title in enumerate(source.table.header)
        if title and source.table.taken.get(column) in (None, GROUP, SETTING)
    }
    return Dataset(
        inputs,
        samples.ids,
        rows,
        labels={},
        replicates=tuple(replicates),
        columns=others,
        simulated=kinds.is_simulated(table),
        notes=tuple(note for source in sources for note in source.table.notes),
        column_reports=tuple(ColumnReport.of(source.table) for source in sources),
    )
